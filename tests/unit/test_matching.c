/* The matchings, against a search over all subsets of rows. */
#include "analysis/matching.h"
#include "core/scalar.h"
#include "support/patterns.h"
#include "support/test.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Costs are rounded to an eighth of an octave or better, and each scale to a power of two. */
static const double COST_ERROR = 0.15, SCALE_ERROR = 1.35;

typedef struct {
    nz_csr a;
    double *magnitude;
    nz_matching found;
} problem;

static problem problem_on(nz_csr a)
{
    size_t n = (size_t)a.rows + 1;
    return (problem){
        a,
        calloc((size_t)a.start[a.rows] + 1, sizeof(double)),
        {calloc(n, sizeof(int32_t)), calloc(n, sizeof(double)), calloc(n, sizeof(double)), -1}};
}

static void problem_free(problem *p)
{
    pattern_free(&p->a);
    free(p->magnitude), free(p->found.match), free(p->found.row_scale), free(p->found.col_scale);
}

static void match_rows(nz_context *ctx, problem *p)
{
    nz_transpose transpose = pattern_transpose(&p->a);
    assert_ok(ctx, nz_match_rows(ctx, &p->a, &transpose, p->magnitude, &p->found));
    transpose_free(&p->a, &transpose);
}

static double entry(const problem *p, int32_t i, int32_t j)
{
    for (int64_t k = p->a.start[i]; k < p->a.start[i + 1]; k++)
        if (p->a.col[k] == j)
            return p->magnitude[k];
    return 0;
}

/* Up to `decades` either side of 1, with a few stored zeros. */
static void fill_randomly(problem *p, uint64_t *seed, double decades, bool symmetric)
{
    for (int32_t i = 0; i < p->a.rows; i++) {
        for (int64_t k = p->a.start[i]; k < p->a.start[i + 1]; k++) {
            double fresh = pow(10, random_uniform(seed, -decades, decades));
            fresh = random_below(seed, 20) == 0 ? 0 : fresh;
            p->magnitude[k] = symmetric && p->a.col[k] < i ? entry(p, p->a.col[k], i) : fresh;
        }
    }
}

/* Each matched entry earns a prize that outweighs any product, so size comes first. */
static const double PRIZE = 1e5;

static double worth(double magnitude)
{
    return magnitude > 0 ? PRIZE + log2(magnitude) : 0;
}

static double best_worth(const problem *p)
{
    double best[1 << 10] = {0};
    unsigned all = (1U << p->a.rows) - 1;
    for (unsigned rows = 1; rows <= all; rows++)
        for (int i = 0; i < p->a.rows; i++)
            if (rows >> i & 1)
                best[rows] = fmax(best[rows], best[rows ^ 1U << i] +
                                                  worth(entry(p, i, __builtin_popcount(rows) - 1)));
    return best[all];
}

static double scaled_log(const problem *p, const double *col_scale, int32_t i, int32_t j)
{
    return log2(entry(p, i, j)) + log2(p->found.row_scale[i]) + log2(col_scale[j]);
}

static void check_scales(const problem *p, const double *col_scale)
{
    for (int32_t i = 0; i < p->a.rows; i++) {
        int exponent;
        assert_true(frexp(p->found.row_scale[i], &exponent) == 0.5 && abs(exponent) < 1010);
        assert_true(frexp(col_scale[i], &exponent) == 0.5 && abs(exponent) < 1010);
        for (int64_t k = p->a.start[i]; k < p->a.start[i + 1]; k++)
            assert_true(scaled_log(p, col_scale, i, p->a.col[k]) <= SCALE_ERROR);
    }
}

static void rows_match_as_well_as_any(void **state)
{
    (void)state;
    nz_context *ctx = test_context(NULL);
    uint64_t seed = 1;
    const double decades[] = {0, 0.3, 2, 20, 300};
    for (int round = 0; round < 5000; round++) {
        int32_t n = (int32_t)random_below(&seed, 10);
        bool symmetric = round % 3 == 0;
        problem p =
            problem_on(random_pattern(&seed, n, random_uniform(&seed, 0, 8), 0.8, symmetric));
        fill_randomly(&p, &seed, decades[round % 5], symmetric);
        match_rows(ctx, &p);
        check_scales(&p, p.found.col_scale);

        double best = best_worth(&p), total = 0;
        unsigned used = 0;
        for (int32_t j = 0; j < n; j++) {
            used |= 1U << p.found.match[j];
            total += worth(entry(&p, p.found.match[j], j));
            if (p.found.rank == n && round % 5 < 4)
                assert_true(scaled_log(&p, p.found.col_scale, p.found.match[j], j) >= -SCALE_ERROR);
        }
        assert_int_equal(used, (1U << n) - 1);
        assert_int_equal(p.found.rank, lround(best / PRIZE));
        assert_int_equal(p.found.rank, lround(total / PRIZE));
        assert_true(p.found.rank < n || total >= best - COST_ERROR * n);
        problem_free(&p);
    }
    test_context_close(ctx);
}

static void pairs_are_sound_and_needed(void **state)
{
    (void)state;
    nz_context *ctx = test_context(NULL);
    uint64_t seed = 2;
    for (int round = 0; round < 3000; round++) {
        int32_t n = (int32_t)random_below(&seed, 10);
        problem p = problem_on(random_pattern(&seed, n, random_uniform(&seed, 0, 8), 0.5, true));
        fill_randomly(&p, &seed, round % 3 == 0 ? 300 : 1, true);
        assert_ok(ctx, nz_match_pairs(ctx, &p.a, p.magnitude, &p.found));
        const double *scale = p.found.row_scale;
        check_scales(&p, scale);
        assert_int_equal(p.found.rank, lround(best_worth(&p) / PRIZE));
        for (int32_t i = 0; i < n; i++) {
            double largest = -INFINITY;
            for (int32_t k = 0; k < n; k++)
                largest = fmax(largest, scaled_log(&p, scale, i, k));
            assert_true(largest >= -SCALE_ERROR || p.found.rank < n || round % 3 == 0);
            int32_t j = p.found.match[i];
            if (j < 0)
                continue;
            assert_int_equal(p.found.match[j], i);
            double weaker = fmin(scaled_log(&p, scale, i, i), scaled_log(&p, scale, j, j));
            assert_true(scaled_log(&p, scale, i, j) >= -SCALE_ERROR || p.found.rank < n ||
                        round % 3 == 0);
            assert_true(weaker < scaled_log(&p, scale, i, j) - 3);
        }
        problem_free(&p);
    }
    test_context_close(ctx);
}

static void every_constraint_gets_a_partner(void **state)
{
    (void)state;
    enum { VARIABLES = 30000, CONSTRAINTS = 10000 };
    nz_context *ctx = test_context(&(nz_context_options){.threads = 3});
    uint64_t seed = 3;
    entry_bag bag = {0};
    for (int32_t i = 0; i < VARIABLES; i++) {
        bag_add(&bag, i, i);
        bag_add_both(&bag, i, VARIABLES + i % CONSTRAINTS);
        bag_add_both(&bag, i, VARIABLES + (int32_t)random_below(&seed, CONSTRAINTS));
    }
    problem p = problem_on(bag_to_pattern(&bag, VARIABLES + CONSTRAINTS));
    for (int32_t i = 0; i < p.a.rows; i++)
        for (int64_t k = p.a.start[i]; k < p.a.start[i + 1]; k++)
            p.magnitude[k] = 2 + sin((double)i * p.a.col[k]);
    assert_ok(ctx, nz_match_pairs(ctx, &p.a, p.magnitude, &p.found));
    check_scales(&p, p.found.row_scale);
    for (int32_t i = VARIABLES; i < p.a.rows; i++)
        assert_in_range(p.found.match[i], 0, VARIABLES - 1);
    problem_free(&p);
    test_context_close(ctx);
}

/* Scales under which the matched entries are 1 and none is larger prove a matching the best. Among
 * ties they may be an octave less. */
static void long_searches_among_ties_are_right(void **state)
{
    (void)state;
    nz_context *ctx = test_context(NULL);
    uint64_t seed = 4;
    for (int round = 0; round < 12; round++) {
        bool symmetric = round % 2;
        problem p = problem_on(grid_pattern(40 + round, 1));
        for (int32_t i = 0; i < p.a.rows; i++) {
            for (int64_t k = p.a.start[i]; k < p.a.start[i + 1]; k++) {
                int32_t j = p.a.col[k];
                double fresh = i == j ? 1e-3 : 1 << random_below(&seed, 1 + round % 3);
                p.magnitude[k] = symmetric && j < i ? entry(&p, j, i) : fresh;
            }
        }
        match_rows(ctx, &p);
        assert_int_equal(p.found.rank, p.a.rows);
        check_scales(&p, p.found.col_scale);
        bool *used = calloc((size_t)p.a.rows, sizeof *used);
        for (int32_t j = 0; j < p.a.rows; j++) {
            assert_true(scaled_log(&p, p.found.col_scale, p.found.match[j], j) >= -SCALE_ERROR - 1);
            assert_false(used[p.found.match[j]]);
            used[p.found.match[j]] = true;
        }
        free(used);
        problem_free(&p);
    }
    test_context_close(ctx);
}

/* A grid without its diagonal pairs the black points with the white, of which an odd side leaves
 * one over. Shuffled and in random units, it hides its ties from a plain search. */
static void hidden_ties_are_matched(void **state)
{
    (void)state;
    nz_context *ctx = test_context(NULL);
    uint64_t seed = 5;
    for (int round = 0; round < 8; round++) {
        int32_t side = 70 + round / 2, n = side * side, *name = calloc((size_t)n, sizeof *name);
        random_permutation(&seed, n, name);
        entry_bag bag = {0};
        for (int32_t i = 0; i < n; i++) {
            if (i % side > 0)
                bag_add_both(&bag, name[i], name[i - 1]);
            if (i >= side)
                bag_add_both(&bag, name[i], name[i - side]);
        }
        problem p = problem_on(bag_to_pattern(&bag, n));
        for (int32_t i = 0; i < n; i++)
            for (int64_t k = p.a.start[i]; k < p.a.start[i + 1]; k++)
                p.magnitude[k] = exp(9 * sin(i)) * exp((round % 2 ? 9 : 5) * sin(p.a.col[k]));
        if (round % 2)
            assert_ok(ctx, nz_match_pairs(ctx, &p.a, p.magnitude, &p.found));
        else
            match_rows(ctx, &p);
        const double *col_scale = round % 2 ? p.found.row_scale : p.found.col_scale;
        check_scales(&p, col_scale);
        assert_int_equal(p.found.rank, n - side % 2);
        for (int32_t j = 0; j < n && p.found.rank == n; j++)
            assert_true(scaled_log(&p, col_scale, p.found.match[j], j) >= -SCALE_ERROR - 1);
        free(name);
        problem_free(&p);
    }
    test_context_close(ctx);
}

/* The diagonal is 1, with `above` over it and `below` under it; then the rows are reversed. */
static double widest_scale_of_tridiagonal(double below, double above)
{
    enum { N = 5000 };
    nz_context *ctx = test_context(NULL);
    entry_bag bag = {0};
    for (int32_t i = 0; i < N; i++)
        for (int32_t j = NZ_MAX(i - 1, 0); j < NZ_MIN(i + 2, N); j++)
            bag_add(&bag, N - 1 - i, j);
    problem p = problem_on(bag_to_pattern(&bag, N));
    for (int32_t row = 0; row < N; row++)
        for (int64_t k = p.a.start[row]; k < p.a.start[row + 1]; k++)
            p.magnitude[k] = (double[]){below, 1, above}[p.a.col[k] - (N - 1 - row) + 1];
    match_rows(ctx, &p);
    check_scales(&p, p.found.col_scale);
    double widest = 0;
    for (int32_t j = 0; j < N; j++) {
        assert_int_equal(p.found.match[j], N - 1 - j);
        widest = fmax(widest, fabs(log2(p.found.row_scale[j])));
        widest = fmax(widest, fabs(log2(p.found.col_scale[j])));
    }
    problem_free(&p);
    test_context_close(ctx);
    return widest;
}

static void scales_do_not_drift(void **state)
{
    (void)state;
    assert_true(widest_scale_of_tridiagonal(0.25, 0.25) <= 1);
    assert_true(widest_scale_of_tridiagonal(0, 0.5) <= 8);
    assert_true(widest_scale_of_tridiagonal(1, 0) <= 8);
    assert_true(widest_scale_of_tridiagonal(0, 2) <= 8);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_match_as_well_as_any),
        cmocka_unit_test(pairs_are_sound_and_needed),
        cmocka_unit_test(every_constraint_gets_a_partner),
        cmocka_unit_test(long_searches_among_ties_are_right),
        cmocka_unit_test(hidden_ties_are_matched),
        cmocka_unit_test(scales_do_not_drift),
    };
    return RUN_TESTS(tests);
}
