/* The pivot search, against dense elimination in the order that it finds and LAPACK's eigenvalues.
 */
#include "analysis/pivot_search.h"
#include "core/scalar.h"
#include "support/budget.h"
#include "support/patterns.h"

#include <complex.h>
#include <lapacke.h>
#include <math.h>
#include <stdlib.h>

typedef double complex scalar;

typedef struct {
    nz_kind kind;
    nz_type type;
    nz_csr a;
    scalar *dense; /* row-major */
    nz_found_pivots found;
} problem;

static scalar random_scalar(uint64_t *seed, bool is_complex)
{
    float size = (float)pow(10, random_uniform(seed, -2, 0));
    float re = size * (float)random_uniform(seed, -1, 1);
    float im = is_complex ? size * (float)random_uniform(seed, -1, 1) : 0;
    return CMPLX(re, im);
}

static problem random_problem(uint64_t *seed, nz_kind kind, nz_type type, nz_csr a)
{
    size_t n = (size_t)a.rows;
    problem p = {kind, type, a, calloc(n * n + 1, sizeof(scalar)),
                 .found = {calloc(n + 1, sizeof(int32_t)), calloc(n + 1, sizeof(int32_t))}};
    for (size_t i = 0; i < n; i++) {
        for (int64_t k = a.start[i]; k < a.start[i + 1]; k++) {
            size_t j = (size_t)a.col[k];
            scalar x = random_scalar(seed, nz_is_complex(type) && (i != j || kind != NZ_KIND_LDLH));
            p.dense[i * n + j] = x;
            if (kind != NZ_KIND_LU)
                p.dense[j * n + i] = kind == NZ_KIND_LDLH ? conj(x) : x;
        }
    }
    return p;
}

static void problem_free(problem *p)
{
    pattern_free(&p->a);
    free(p->dense), free(p->found.order), free(p->found.match);
}

static void *typed_values(const problem *p)
{
    int parts = nz_is_complex(p->type) ? 2 : 1;
    void *values = calloc((size_t)p->a.start[p->a.rows] + 1, nz_type_size(p->type));
    for (int32_t i = 0; i < p->a.rows; i++) {
        for (int64_t k = p->a.start[i] * parts; k < p->a.start[i + 1] * parts; k++) {
            scalar x = p->dense[i * p->a.rows + p->a.col[k / parts]];
            if (nz_is_single(p->type))
                ((float *)values)[k] = (float)(k % parts ? cimag(x) : creal(x));
            else
                ((double *)values)[k] = k % parts ? cimag(x) : creal(x);
        }
    }
    return values;
}

static nz_status search(nz_context *ctx, problem *p, nz_pivoting pivoting)
{
    nz_symbolic *symbolic = NULL;
    void *values = typed_values(p);
    nz_analysis_request request = {.kind = p->kind, .cost = &cpu_like_cost};
    nz_status status = analyze_pattern(ctx, &p->a, &request, &symbolic);
    if (status == NZ_OK)
        status = nz_search_pivots(ctx, symbolic, p->kind, p->type, values, &pivoting, &p->found);
    nz_symbolic_destroy(symbolic);
    free(values);
    return status;
}

/* Eliminates pivots k..end - 1 of the n by n matrix b, and gives the largest multiplier. */
static double eliminate(scalar *b, int32_t n, int32_t k, int32_t end)
{
    const scalar *u = b + k * n, *v = b + (end - 1) * n;
    scalar determinant = u[k] * v[end - 1] - u[end - 1] * v[k];
    double largest = 0;
    for (scalar *row = b + end * n; row < b + n * n; row += n) {
        scalar x = row[k] / u[k], y = 0;
        if (u != v) {
            x = (row[k] * v[k + 1] - row[k + 1] * v[k]) / determinant;
            y = (row[k + 1] * u[k] - row[k] * u[k + 1]) / determinant;
        }
        assert_true(isfinite(cabs(x) + cabs(y)));
        largest = fmax(largest, fmax(cabs(x), cabs(y)));
        for (int32_t j = end; (x != 0 || y != 0) && j < n; j++)
            row[j] -= x * u[j] + y * v[j];
    }
    return largest;
}

/* Analyzes the found order anew, and factors each stage with just the planned pivots. */
static double replay(nz_context *ctx, const problem *p, double *growth)
{
    bool lu = p->kind == NZ_KIND_LU;
    nz_analysis_request request = {.kind = p->kind,
                                   .cost = &cpu_like_cost,
                                   .ordering = NZ_ORDERING_GIVEN,
                                   .given = p->found.order,
                                   .matched_row = lu ? p->found.match : NULL,
                                   .partner = lu ? NULL : p->found.match,
                                   .keep_order = true};
    nz_symbolic *s;
    assert_ok(ctx, analyze_pattern(ctx, &p->a, &request, &s));
    scalar *b = calloc((size_t)s->n * s->n + 1, sizeof *b);
    double largest = 0;
    *growth = 0;
    for (int32_t stage = 0; stage < s->stages; stage++) {
        int32_t first = s->pivot_start[s->stage_start[stage]];
        int32_t n = s->pivot_start[s->stage_start[stage + 1]] - first;
        for (int32_t k = 0; k < n * n; k++)
            b[k] = p->dense[s->row_order[first + k / n] * s->n + s->col_order[first + k % n]];
        for (int32_t k = 0, end; k < n; k = end) {
            end = k + 1 + (s->paired && s->paired[k]);
            largest = fmax(largest, eliminate(b, n, k, end));
            *growth = fmax(*growth, cabs(b[k * n + k]));
        }
    }
    free(b);
    nz_symbolic_destroy(s);
    return largest;
}

/* Counts the negative eigenvalues, and those within `unclear` of zero. */
static void count_eigenvalues(const problem *p, double unclear, int *negative, int *zero)
{
    int32_t n = p->a.rows;
    double *eigenvalues = calloc((size_t)n + 1, sizeof *eigenvalues);
    assert_int_equal(LAPACKE_zheev(LAPACK_COL_MAJOR, 'N', 'L', n, p->dense, n, eigenvalues), 0);
    *negative = *zero = 0;
    for (int32_t i = 0; i < n; i++) {
        *negative += eigenvalues[i] < -unclear;
        *zero += fabs(eigenvalues[i]) <= unclear;
    }
    free(eigenvalues);
}

/* Regular, but with few diagonal entries: it holds a random cycle. */
static nz_csr awkward_pattern(uint64_t *seed, int32_t n, double per_row, bool symmetric)
{
    entry_bag bag = {0};
    int32_t *cycle = calloc((size_t)n, sizeof *cycle);
    void (*add)(entry_bag *, int32_t, int32_t) = symmetric ? bag_add_both : bag_add;
    random_permutation(seed, n, cycle);
    for (int32_t i = 0; i < n; i++)
        add(&bag, cycle[i], cycle[(i + 1) % n]);
    for (int k = 0; k < n * per_row; k++)
        add(&bag, (int32_t)random_below(seed, n), (int32_t)random_below(seed, n));
    free(cycle);
    return bag_to_pattern(&bag, n);
}

static void found_orders_are_stable(void **state)
{
    (void)state;
    nz_context *ctx = test_context(NULL);
    uint64_t seed = 1;
    int64_t delayed = 0;
    for (int round = 0; round < 600; round++) {
        nz_type type = (nz_type)(round % 4);
        nz_kind kind = (nz_kind)(NZ_KIND_LDLH + round % 3);
        double threshold = round % 5 < 2 ? 0.5 : 0.05;
        int32_t n = 1 + (int32_t)random_below(&seed, round % 29 == 0 ? 300 : 60);
        nz_csr a = awkward_pattern(&seed, n, random_uniform(&seed, 0.5, 4), kind != NZ_KIND_LU);
        problem p = random_problem(&seed, kind, type, a);
        assert_ok(ctx, search(ctx, &p, (nz_pivoting){.threshold = threshold}));
        assert_int_equal(p.found.zero, 0);
        assert_int_equal(p.found.first_zero, -1);
        double growth;
        assert_true(replay(ctx, &p, &growth) <= 1.02 / threshold);
        delayed += p.found.delayed;
        if (kind == NZ_KIND_LDLH) {
            int negative, unclear;
            count_eigenvalues(&p, 100 * nz_epsilon(type), &negative, &unclear);
            assert_in_range(p.found.negative, negative, negative + unclear);
        }
        problem_free(&p);
    }
    assert_true(delayed > 1000);
    test_context_close(ctx);
}

static void singular_matrices_show_their_rank(void **state)
{
    (void)state;
    nz_context *ctx = test_context(NULL);
    uint64_t seed = 2;
    for (int round = 0; round < 400; round++) {
        int32_t n = 1 + (int32_t)random_below(&seed, 50);
        nz_csr a = random_pattern(&seed, n, random_uniform(&seed, 0, 5), 0.2, true);
        problem p = random_problem(&seed, NZ_KIND_LDLH, NZ_FLOAT64, a);
        for (int32_t k = 0; k < n * n; k++) /* small integers cancel exactly, or nearly */
            p.dense[k] = (creal(p.dense[k]) > 0) - (creal(p.dense[k]) < 0);
        nz_pivoting pivoting = {.threshold = 0.1, .tiny = 1e-11};
        assert_ok(ctx, search(ctx, &p, pivoting));
        nz_found_pivots symmetric = p.found;
        p.kind = NZ_KIND_LU;
        assert_ok(ctx, search(ctx, &p, pivoting));
        int negative, zero;
        count_eigenvalues(&p, 1e-11, &negative, &zero);
        assert_int_equal(symmetric.negative, negative);
        assert_int_equal(symmetric.zero, zero);
        assert_true((symmetric.first_zero >= 0) == (zero > 0));
        assert_true(zero > 0 ? p.found.zero >= zero : p.found.zero == 0);
        problem_free(&p);
    }
    test_context_close(ctx);
}

static void rook_pivoting_tames_wilkinsons_matrix(void **state)
{
    (void)state;
    enum { N = 80 };
    nz_context *ctx = test_context(NULL);
    uint64_t seed = 3;
    problem p = random_problem(&seed, NZ_KIND_LU, NZ_FLOAT64, grid_pattern(1, N));
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++)
            p.dense[i * N + j] = i == j || j == N - 1 ? 1 : -(j < i);
    assert_ok(ctx, search(ctx, &p, (nz_pivoting){.threshold = 0.5}));
    double growth;
    assert_true(replay(ctx, &p, &growth) <= 2 && growth < N);
    problem_free(&p);
    test_context_close(ctx);
}

static void large_fronts_do_not_depend_on_threads(void **state)
{
    (void)state;
    for (nz_kind kind = NZ_KIND_LDLH; kind <= NZ_KIND_LU; kind += 2) {
        problem p[2];
        for (int k = 0; k < 2; k++) {
            nz_context *ctx = test_context(&(nz_context_options){.threads = 1 + 3 * k});
            uint64_t seed = 4;
            p[k] = random_problem(&seed, kind, NZ_FLOAT64, awkward_pattern(&seed, 900, 12, true));
            assert_ok(ctx, search(ctx, &p[k], (nz_pivoting){.threshold = 0.1}));
            double growth;
            assert_true(k == 0 || replay(ctx, &p[k], &growth) <= 10.01);
            test_context_close(ctx);
        }
        assert_memory_equal(p[0].found.order, p[1].found.order, 900 * sizeof(int32_t));
        assert_memory_equal(p[0].found.match, p[1].found.match, 900 * sizeof(int32_t));
        problem_free(&p[0]), problem_free(&p[1]);
    }
}

static nz_status search_as_usual(nz_context *ctx, void *p)
{
    return search(ctx, p, (nz_pivoting){.threshold = 0.1});
}

static void any_allocation_may_fail(void **state)
{
    (void)state;
    uint64_t seed = 5;
    problem p = random_problem(&seed, NZ_KIND_LU, NZ_COMPLEX128, awkward_pattern(&seed, 80, 2, 0));
    fail_each_allocation(search_as_usual, &p);
    problem_free(&p);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(found_orders_are_stable),
        cmocka_unit_test(singular_matrices_show_their_rank),
        cmocka_unit_test(rook_pivoting_tames_wilkinsons_matrix),
        cmocka_unit_test(large_fronts_do_not_depend_on_threads),
        cmocka_unit_test(any_allocation_may_fail),
    };
    return RUN_TESTS(tests);
}
