/* nz_symbolic_create, against its header's promises and against dense symbolic elimination. */
#include "analysis/symbolic.h"
#include "core/scalar.h"
#include "support/budget.h"
#include "support/patterns.h"

#include <stdlib.h>
#include <string.h>

static int32_t *inverse_of(const int32_t *permutation, int32_t n)
{
    int32_t *inverse = calloc((size_t)n + 1, sizeof *inverse);
    for (int32_t p = 0; p < n; p++)
        inverse[permutation[p]] = p;
    for (int32_t i = 0; i < n; i++)
        assert_int_equal(permutation[inverse[i]], i);
    return inverse;
}

static int32_t position_of_slot(const nz_symbolic *s, int32_t front, int32_t slot)
{
    int32_t pivots = nz_front_pivots(s, front);
    assert_in_range(slot, 0, pivots + nz_front_border(s, front) - 1);
    return slot < pivots ? s->pivot_start[front] + slot
                         : s->border[s->border_start[front] + slot - pivots];
}

static void check_forest(const nz_symbolic *s)
{
    int32_t *first = calloc((size_t)s->fronts + 1, sizeof *first), children = 0;
    assert_int_equal(s->pivot_start[0], 0);
    assert_int_equal(s->pivot_start[s->fronts], s->n);
    for (int32_t f = 0; f < s->fronts; f++) {
        assert_true(nz_front_pivots(s, f) > 0);
        first[f] = f;
        for (int32_t k = s->child_start[f + 1] - 1; k >= s->child_start[f]; k--) {
            assert_int_equal(s->child[k], first[f] - 1);
            assert_int_equal(s->parent[s->child[k]], f);
            first[f] = first[s->child[k]];
        }
        children += s->parent[f] >= 0;
        assert_true((s->parent[f] < 0) == (nz_front_border(s, f) == 0));
        int32_t previous = s->pivot_start[f + 1] - 1;
        for (int64_t k = s->border_start[f]; k < s->border_start[f + 1]; k++) {
            assert_true(s->border[k] > previous);
            previous = s->border[k];
            assert_int_equal(position_of_slot(s, s->parent[f], s->border_slot[k]), previous);
        }
        assert_true(!s->paired || !s->paired[s->pivot_start[f + 1] - 1]);
    }
    assert_int_equal(children, s->child_start[s->fronts]);
    for (int32_t stage = 0; s->n > 0 && stage < s->stages; stage++) {
        assert_true(s->stage_start[stage] < s->stage_start[stage + 1]);
        assert_int_equal(s->parent[s->stage_start[stage + 1] - 1], -1);
    }
    free(first);
}

/* Checks that the entry is B(p, q), and counts the visit. */
static void visit_entry(const nz_csr *a, const nz_symbolic *s, int64_t source, int32_t p, int32_t q,
                        int *visits)
{
    int32_t row = s->row_order[p];
    assert_true(a->start[row] <= source && source < a->start[row + 1]);
    assert_int_equal(a->col[source], s->col_order[q]);
    visits[source]++;
}

#define EACH_ENTRY(k, lists, p)                                                                    \
    for (int64_t k = (lists).start ? (lists).start[p] : 0;                                         \
         (lists).start && k < (lists).start[(p) + 1]; k++)

static void visit_lists(const nz_csr *a, const nz_symbolic *s, int32_t stage, int32_t front,
                        int *visits)
{
    int32_t stage_begin = s->pivot_start[s->stage_start[stage]];
    int32_t stage_end = s->pivot_start[s->stage_start[stage + 1]];
    int *coupled = visits + a->start[a->rows];
    for (int32_t p = s->pivot_start[front]; p < s->pivot_start[front + 1]; p++) {
        EACH_ENTRY(k, s->upper, p)
        {
            int32_t q = position_of_slot(s, front, s->upper.index[k]);
            assert_true(q >= p);
            visit_entry(a, s, s->upper.source[k], p, q, visits);
        }
        EACH_ENTRY(k, s->lower, p)
        {
            int32_t q = position_of_slot(s, front, s->lower.index[k]);
            assert_true(q > p);
            visit_entry(a, s, s->lower.source[k], q, p, visits);
        }
        EACH_ENTRY(k, s->coupling, p)
        {
            assert_true(s->coupling.index[k] < stage_begin);
            visit_entry(a, s, s->coupling.source[k], p, s->coupling.index[k], visits);
            coupled[s->coupling.source[k]]--;
        }
        EACH_ENTRY(k, s->coupling_t, p)
        {
            assert_true(s->coupling_t.index[k] >= stage_end);
            visit_entry(a, s, s->coupling_t.source[k], s->coupling_t.index[k], p, coupled);
        }
    }
}

static void check_entries(const nz_csr *a, const nz_symbolic *s, nz_kind kind)
{
    int64_t count = a->start[a->rows];
    int *visits = calloc(2 * (size_t)count + 1, sizeof *visits);
    int32_t *row_position = inverse_of(s->row_order, s->n);
    int32_t *col_position = inverse_of(s->col_order, s->n);
    for (int32_t stage = 0; stage < s->stages; stage++)
        for (int32_t f = s->stage_start[stage]; f < s->stage_start[stage + 1]; f++)
            visit_lists(a, s, stage, f, visits);
    for (int32_t i = 0; i < a->rows; i++) {
        for (int64_t k = a->start[i]; k < a->start[i + 1]; k++) {
            bool wanted = kind == NZ_KIND_LU || col_position[a->col[k]] >= row_position[i];
            assert_int_equal(visits[k], wanted);
            assert_int_equal(visits[count + k], 0);
        }
    }
    free(visits), free(row_position), free(col_position);
}

static int32_t pair_end(const nz_symbolic *s, int32_t p)
{
    return p + 1 + (s->paired && s->paired[p]);
}

static int32_t pair_begin(const nz_symbolic *s, int32_t p)
{
    return p - (s->paired && p > 0 && s->paired[p - 1]);
}

static void connect(const nz_symbolic *s, bool *filled, int32_t p, int32_t q)
{
    for (int32_t i = pair_begin(s, p); i < pair_end(s, p); i++)
        for (int32_t j = pair_begin(s, q); j < pair_end(s, q); j++)
            filled[NZ_MIN(i, j) * s->n + NZ_MAX(i, j)] = true;
}

/* filled[p * n + q] for q >= p is the pattern of the factor. */
static bool *eliminate_densely(const nz_csr *a, const nz_symbolic *s)
{
    int32_t n = s->n, *col_position = inverse_of(s->col_order, n);
    bool *filled = calloc((size_t)n * n + 1, sizeof *filled);
    for (int32_t p = 0, stage = 0; p < n; p++) {
        stage += p == s->pivot_start[s->stage_start[stage + 1]];
        connect(s, filled, p, p);
        for (int64_t k = a->start[s->row_order[p]]; k < a->start[s->row_order[p] + 1]; k++)
            if (col_position[a->col[k]] >= s->pivot_start[s->stage_start[stage]])
                connect(s, filled, p, col_position[a->col[k]]);
    }
    for (int32_t p = 0; p < n; p++)
        for (int32_t i = p + 1; i < n; i++)
            for (int32_t j = i; filled[p * n + i] && j < n; j++)
                filled[i * n + j] |= filled[p * n + j];
    free(col_position);
    return filled;
}

static void check_fill(const nz_csr *a, const nz_symbolic *s, nz_kind kind)
{
    bool *filled = eliminate_densely(a, s);
    int64_t entries = 0, squares = 0, n = s->n;
    for (int32_t p = 0; p < n; p++) {
        int64_t count = 0;
        for (int32_t q = p; q < n; q++)
            count += filled[p * n + q];
        entries += count;
        squares += count * count;
    }
    assert_int_equal(s->factor_entries, kind == NZ_KIND_LU ? 2 * entries - n : entries);
    assert_true(s->flops == (double)(kind == NZ_KIND_LU ? 2 * squares - entries : squares));
    for (int32_t f = 0; f < s->fronts; f++) {
        int64_t k = s->border_start[f];
        for (int32_t q = s->pivot_start[f + 1]; q < n; q++) {
            bool needed = false;
            for (int32_t p = s->pivot_start[f]; p < s->pivot_start[f + 1]; p++)
                needed |= filled[p * n + q];
            if (needed)
                assert_int_equal(s->border[k++], q);
        }
        assert_int_equal(k, s->border_start[f + 1]);
    }
    free(filled);
}

static nz_symbolic *analyze(nz_context *ctx, const nz_csr *a, const nz_analysis_request *request)
{
    nz_symbolic *s;
    assert_ok(ctx, analyze_pattern(ctx, a, request, &s));
    check_forest(s);
    check_entries(a, s, request->kind);
    assert_true(s->stages <= request->cost->max_stages || request->cost->stage_seconds > 0);
    for (int32_t p = 0; p < s->n; p++) {
        int32_t j = s->col_order[p];
        assert_int_equal(s->row_order[p], request->matched_row ? request->matched_row[j] : j);
        if (request->partner && request->partner[j] >= 0)
            assert_int_equal(s->col_order[s->paired[p] ? p + 1 : p - 1], request->partner[j]);
    }
    return s;
}

static void random_partners(uint64_t *seed, int32_t n, int32_t *partner)
{
    int32_t *shuffled = calloc((size_t)n + 1, sizeof *shuffled);
    random_permutation(seed, n, shuffled);
    for (int32_t k = 0; k < n; k++)
        partner[shuffled[k]] = k < n / 4 * 2 ? shuffled[k ^ 1] : -1;
    free(shuffled);
}

static void random_patterns_match_dense_elimination(void **state)
{
    (void)state;
    nz_context *ctx = test_context(NULL);
    uint64_t seed = 1;
    for (int round = 0; round < 1500; round++) {
        int32_t given[108], match[108], n = (int32_t)random_below(&seed, 100);
        nz_analysis_request request = {
            .kind = (nz_kind)random_below(&seed, 4),
            .cost = round % 2 ? &cpu_like_cost : &gpu_like_cost,
            .ordering = (nz_ordering)random_below(&seed, NZ_ORDERING_GIVEN + 1),
            .given = given,
        };
        nz_csr a = round % 7 == 0 ? grid_pattern(n % 7, 1 + n % 3)
                                  : random_pattern(&seed, n, random_uniform(&seed, 0, 4), 0.7,
                                                   request.kind != NZ_KIND_LU);
        random_permutation(&seed, a.rows, given);
        if (request.kind == NZ_KIND_LU && round % 3 == 0) {
            random_permutation(&seed, a.rows, match);
            request.matched_row = match;
        } else if (request.kind == NZ_KIND_LDLH) {
            random_partners(&seed, a.rows, match);
            request.partner = match;
        }
        nz_symbolic *s = analyze(ctx, &a, &request);
        check_fill(&a, s, request.kind);
        nz_symbolic_destroy(s);
        pattern_free(&a);
    }
    test_context_close(ctx);
}

static void check_same_on_any_threads(nz_csr a, nz_analysis_request request)
{
    nz_context *serial = test_context(&(nz_context_options){.threads = 1});
    nz_context *parallel = test_context(&(nz_context_options){.threads = 5});
    nz_symbolic *s = analyze(serial, &a, &request), *t = analyze(parallel, &a, &request);
    assert_int_equal(s->fronts, t->fronts);
    assert_true(s->seconds == t->seconds && s->flops == t->flops);
    assert_memory_equal(s->col_order, t->col_order, (size_t)s->n * sizeof(int32_t));
    assert_memory_equal(s->pivot_start, t->pivot_start, (size_t)s->fronts * sizeof(int32_t));
    assert_memory_equal(s->border, t->border, (size_t)s->border_start[s->fronts] * sizeof(int32_t));
    nz_symbolic_destroy(s), nz_symbolic_destroy(t);
    test_context_close(serial), test_context_close(parallel);
    pattern_free(&a);
}

static void threads_change_nothing(void **state)
{
    (void)state;
    enum { N = 60000 };
    static int32_t partner[N];
    uint64_t seed = 2;
    random_partners(&seed, N, partner);
    check_same_on_any_threads(grid_pattern(460, 1), (nz_analysis_request){.cost = &gpu_like_cost});
    check_same_on_any_threads(grid_pattern(100, 3), (nz_analysis_request){.cost = &cpu_like_cost});
    check_same_on_any_threads(random_pattern(&seed, N, 1.1, 1, false),
                              (nz_analysis_request){.kind = NZ_KIND_LU, .cost = &gpu_like_cost});
    check_same_on_any_threads(
        random_pattern(&seed, N, 0.8, 1, true),
        (nz_analysis_request){.kind = NZ_KIND_LDLH, .cost = &cpu_like_cost, .partner = partner});
}

/* With no hubs the matrix is diagonal, with one a star, with more an arrowhead. */
static void small_leaves_share_fronts(void **state)
{
    (void)state;
    enum { N = 20000 };
    nz_context *ctx = test_context(NULL);
    for (int32_t hubs = 0; hubs < 4; hubs++) {
        entry_bag bag = {0};
        for (int32_t i = 0; i < N; i++)
            for (int32_t hub = 0; hub < hubs; hub++)
                bag_add_both(&bag, i, hub);
        nz_csr a = bag_to_pattern(&bag, N);
        nz_symbolic *s = analyze(ctx, &a, &(nz_analysis_request){.cost = &gpu_like_cost});
        assert_in_range(s->fronts, N / 64, N / 24);
        assert_true(s->factor_entries <= (int64_t)N * (hubs + 1));
        nz_symbolic_destroy(s);
        pattern_free(&a);
    }
    test_context_close(ctx);
}

/* The hub of a star comes last by itself, and must stay there when it is matched to the first leaf.
 */
static void a_matching_does_not_pull_a_hub_forward(void **state)
{
    (void)state;
    enum { N = 2000, HUB = N - 1 };
    nz_context *ctx = test_context(NULL);
    int32_t partner[N], matched_row[N];
    entry_bag bag = {0};
    for (int32_t i = 0; i < N; i++) {
        bag_add(&bag, i, i);
        bag_add_both(&bag, i, HUB);
        partner[i] = i == 0 ? HUB : i == HUB ? 0 : -1;
        matched_row[i] = partner[i] < 0 ? i : partner[i];
    }
    nz_csr a = bag_to_pattern(&bag, N);
    const nz_analysis_request requests[] = {
        {NZ_KIND_LDLH, &cpu_like_cost, NZ_ORDERING_NATURAL, .partner = partner},
        {NZ_KIND_LDLH, &cpu_like_cost, NZ_ORDERING_COLAMD, .partner = partner},
        {NZ_KIND_LU, &cpu_like_cost, NZ_ORDERING_COLAMD, .matched_row = matched_row},
    };
    for (int k = 0; k < 3; k++) {
        nz_symbolic *s = analyze(ctx, &a, &requests[k]);
        assert_true(s->factor_entries <= 6 * N);
        nz_symbolic_destroy(s);
    }
    pattern_free(&a);
    test_context_close(ctx);
}

static void a_path_gets_narrow_fronts(void **state)
{
    (void)state;
    enum { N = 5000 };
    nz_context *ctx = test_context(NULL);
    entry_bag bag = {0};
    for (int32_t i = 1; i < N; i++)
        bag_add_both(&bag, i - 1, i);
    nz_csr a = bag_to_pattern(&bag, N);
    nz_symbolic *s = analyze(
        ctx, &a, &(nz_analysis_request){.cost = &cpu_like_cost, .ordering = NZ_ORDERING_NATURAL});
    double best = 1, work = 0;
    for (int32_t width = 1; width < 100; width++)
        best = NZ_MIN(best, cpu_like_cost.work(NZ_KIND_CHOLESKY, width, 1) * N / width);
    for (int32_t f = 0; f < s->fronts; f++)
        work += cpu_like_cost.work(NZ_KIND_CHOLESKY, nz_front_pivots(s, f), nz_front_border(s, f));
    assert_true(work < 1.5 * best);
    nz_symbolic_destroy(s);
    pattern_free(&a);
    test_context_close(ctx);
}

static void a_triangular_matrix_does_not_fill(void **state)
{
    (void)state;
    enum { N = 500 };
    nz_context *ctx = test_context(NULL);
    uint64_t seed = 3;
    int32_t rows[N], cols[N], match[N];
    random_permutation(&seed, N, rows);
    random_permutation(&seed, N, cols);
    entry_bag bag = {0};
    for (int32_t i = 0; i < N; i++) {
        match[cols[i]] = rows[i];
        for (int k = 0; k < 5; k++)
            bag_add(&bag, rows[i], cols[k == 0 ? i : random_below(&seed, i + 1)]);
    }
    nz_csr a = bag_to_pattern(&bag, N);
    nz_analysis_request request = {
        .kind = NZ_KIND_LU, .cost = &cpu_like_cost, .matched_row = match};
    nz_symbolic *s = analyze(ctx, &a, &request);
    assert_int_equal(s->factor_entries, N);
    nz_symbolic_destroy(s);
    pattern_free(&a);
    test_context_close(ctx);
}

static int32_t stages_at_a_price(nz_csr a, double price)
{
    nz_context *ctx = test_context(NULL);
    nz_cost_model cost = gpu_like_cost;
    cost.stage_seconds = price;
    nz_symbolic *s = analyze(ctx, &a, &(nz_analysis_request){.kind = NZ_KIND_LU, .cost = &cost});
    int32_t stages = s->stages;
    nz_symbolic_destroy(s);
    pattern_free(&a);
    test_context_close(ctx);
    return stages;
}

static void stages_are_weighed_against_fill(void **state)
{
    (void)state;
    enum { N = 20000 };
    uint64_t seed = 5;
    entry_bag scattered = {0}, bidiagonal = {0};
    for (int32_t i = 1; i < N; i++) {
        bag_add(&bidiagonal, i, i - 1);
        for (int k = 0; k < 8; k++)
            bag_add(&scattered, i, (int32_t)random_below(&seed, i));
    }
    assert_true(stages_at_a_price(bag_to_pattern(&scattered, N), 1e-5) > gpu_like_cost.max_stages);
    assert_int_equal(stages_at_a_price(bag_to_pattern(&bidiagonal, N), 1e-4), 1);
}

static nz_ordering automatic_choice(nz_csr a, const nz_cost_model *cost)
{
    nz_context *ctx = test_context(NULL);
    nz_symbolic *s = analyze(ctx, &a, &(nz_analysis_request){.cost = cost});
    nz_ordering ordering = s->ordering;
    nz_symbolic_destroy(s);
    pattern_free(&a);
    test_context_close(ctx);
    return ordering;
}

static void a_wide_device_dissects_sooner(void **state)
{
    (void)state;
    assert_int_equal(automatic_choice(grid_pattern(5, 1), &gpu_like_cost), NZ_ORDERING_AMD);
    assert_int_equal(automatic_choice(grid_pattern(40, 1), &gpu_like_cost), NZ_ORDERING_ND);
    assert_int_equal(automatic_choice(grid_pattern(40, 1), &cpu_like_cost), NZ_ORDERING_AMD);
}

static nz_status analyze_for_lu(nz_context *ctx, void *pattern)
{
    nz_analysis_request request = {.kind = NZ_KIND_LU, .cost = &gpu_like_cost};
    nz_symbolic *s = NULL;
    nz_status status = analyze_pattern(ctx, pattern, &request, &s);
    assert_int_equal(s != NULL, status == NZ_OK);
    nz_symbolic_destroy(s);
    return status;
}

static void any_allocation_may_fail(void **state)
{
    (void)state;
    uint64_t seed = 4;
    nz_csr a = random_pattern(&seed, 200, 2, 1, false);
    fail_each_allocation(analyze_for_lu, &a);
    pattern_free(&a);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_patterns_match_dense_elimination),
        cmocka_unit_test(threads_change_nothing),
        cmocka_unit_test(small_leaves_share_fronts),
        cmocka_unit_test(a_matching_does_not_pull_a_hub_forward),
        cmocka_unit_test(a_path_gets_narrow_fronts),
        cmocka_unit_test(a_triangular_matrix_does_not_fill),
        cmocka_unit_test(stages_are_weighed_against_fill),
        cmocka_unit_test(a_wide_device_dissects_sooner),
        cmocka_unit_test(any_allocation_may_fail),
    };
    return RUN_TESTS(tests);
}
