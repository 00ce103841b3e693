/* A back end's engine, without the solver's refinement and fallbacks to hide its faults. */
#include "core/backend.h"
#include "core/scalar.h"
#include "cpu/engine/engine.h"
#include "support/engine_case.h"
#include "support/test.h"

#include <math.h>
#include <stdlib.h>

/* Backward errors, in units of epsilon. */
enum { STABLE = 40, PIVOTED = 2000 };

static const nz_pivoting usual = {.threshold = 0.1, .replacement = 1e-3};
static const nz_analysis_request by_amd = {.ordering = NZ_ORDERING_AMD};
static const nz_analysis_request in_order = {.ordering = NZ_ORDERING_NATURAL, .keep_order = true};

/* Each test runs for each of these. */
typedef struct {
    nz_context *ctx;
    nz_kind kind;
    nz_type type;
    nz_isa isa; /* on the CPU */
} variant;

static engine_case open_case(const variant *v, nz_csr a)
{
    return case_open(v->ctx, a, v->kind, v->type, 1 + v->kind + 4 * (uint64_t)a.rows);
}

static void plan(const variant *v, engine_case *c, nz_analysis_request request)
{
    case_plan(c, request);
    if (test_device() == NZ_CPU) {
        v->ctx->backend->engine->destroy(c->factors);
        assert_ok(v->ctx, nz_cpu_plan(v->ctx, c->symbolic, c->kind, c->type, v->isa, &c->factors));
    }
}

static nz_csr dense_pattern(int32_t n)
{
    return grid_pattern(1, n);
}

static nz_csr band_pattern(int32_t n, int32_t reach)
{
    entry_bag bag = {0};
    for (int32_t i = 0; i < n; i++)
        for (int32_t j = NZ_MAX(i - reach, 0); j <= i; j++)
            bag_add_both(&bag, i, j);
    return bag_to_pattern(&bag, n);
}

static nz_csr sparse_pattern(const variant *v, int32_t n, double per_row)
{
    uint64_t seed = (uint64_t)n;
    return random_pattern(&seed, n, per_row, 1, v->kind != NZ_KIND_LU);
}

/* Returns the number of negative entries, which is that of negative eigenvalues. */
static int64_t set_strong_diagonal(engine_case *c)
{
    int64_t negative = 0;
    for (int32_t i = 0; i < c->a.rows; i++) {
        double complex value = case_strong_entry(c, true);
        case_set(c, i, i, value);
        negative += creal(value) < 0;
    }
    return negative;
}

static void assert_solves(const engine_case *c, int width, double limit)
{
    for (int transposed = 0; transposed < 2; transposed++) {
        double error = case_solve(c, transposed, width, NULL);
        if (!(error <= limit))
            fail_msg("error %g eps: kind %d, type %d, n %d, width %d, transposed %d", error,
                     c->kind, c->type, c->a.rows, width, transposed);
    }
}

static void assert_regular(engine_case *c, nz_factor_report report, int64_t negative)
{
    assert_int_equal(report.breakdown, 0);
    assert_int_equal(report.tiny, 0);
    assert_true(report.max_multiplier < 100);
    if (c->kind == NZ_KIND_LDLH)
        assert_int_equal(report.negative, negative);
}

static void check_dominant(const variant *v, nz_csr a, nz_analysis_request request, int width)
{
    engine_case c = open_case(v, a);
    plan(v, &c, request);
    for (int round = 0; round < 2; round++) {
        int64_t negative = set_strong_diagonal(&c);
        assert_regular(&c, case_factor(&c, usual), negative);
    }
    assert_solves(&c, width, STABLE);
    case_close(&c);
}

static void dense_fronts(const variant *v)
{
    static const int32_t sizes[] = {1, 2, 3, 8, 9, 17, 32, 33, 70, 97, 130, 301};
    for (int i = 0; i < (test_is_brief() ? 9 : 12); i++)
        check_dominant(v, dense_pattern(sizes[i]), in_order, 1 + i % 3);
}

static void trees_and_stages(const variant *v)
{
    int32_t n = test_is_brief() ? 60 : 400;
    nz_analysis_request unmerged = {.ordering = NZ_ORDERING_AMD, .cost = &cpu_like_cost};
    check_dominant(v, sparse_pattern(v, 0, 0), by_amd, 1);
    check_dominant(v, sparse_pattern(v, n, 0), by_amd, 2);
    for (int width = 1; width <= 3; width++) {
        check_dominant(v, sparse_pattern(v, n + width, 1.5), by_amd, width);
        check_dominant(v, sparse_pattern(v, n + width, 3), by_amd, width);
    }
    check_dominant(v, sparse_pattern(v, n, 5), test_device() == NZ_CPU ? unmerged : by_amd, 5);
    check_dominant(v, grid_pattern(test_is_brief() ? 6 : 14, 3), by_amd, 1);
    if (test_is_brief())
        return;
    check_dominant(v, sparse_pattern(v, 700, 12), by_amd, 2);
    check_dominant(v, band_pattern(5000, 2), in_order, 1);
}

/* A GPU lays the updates of a slow factorization over the factor that is yet to be written. */
static void overlaid_updates(const variant *v)
{
    if (test_device() == NZ_CPU || (test_is_brief() && v->type != NZ_FLOAT64))
        return;
    const nz_engine *engine = v->ctx->backend->engine;
    engine_case c = open_case(v, grid_pattern(test_is_brief() ? 14 : 60, 4));
    set_strong_diagonal(&c);
    plan(v, &c, (nz_analysis_request){.ordering = NZ_ORDERING_ND});
    size_t apart = nz_factors_describe(c.factors)->bytes;
    engine->destroy(c.factors);
    c.symbolic->seconds = 1;
    assert_ok(v->ctx, engine->plan(v->ctx, c.symbolic, c.kind, c.type, 1, &c.factors));
    assert_true(nz_factors_describe(c.factors)->bytes < apart);
    for (int round = 0; round < 2; round++)
        case_factor(&c, usual);
    assert_solves(&c, 1, STABLE);
    case_close(&c);
}

/* Each of the other unknowns touches two of the last `hubs`. */
static nz_csr hub_pattern(int32_t n, int32_t hubs)
{
    entry_bag bag = {0};
    for (int32_t i = 0; i < n; i++) {
        bag_add(&bag, i, i);
        bag_add_both(&bag, i, n - 1 - i % hubs);
        bag_add_both(&bag, i, n - 1 - i * 7 / 3 % hubs);
    }
    return bag_to_pattern(&bag, n);
}

/* On a GPU these take relays, and the last has enough small fronts for the kernels of warps. */
static void large_families(const variant *v)
{
    if (test_is_brief() && v->type != (v->kind == NZ_KIND_LU ? NZ_COMPLEX64 : NZ_FLOAT64))
        return;
    check_dominant(v, hub_pattern(600, 3), by_amd, 2);
    check_dominant(v, hub_pattern(1500, 70), by_amd, 1);
    if (!test_is_brief() || v->kind == NZ_KIND_CHOLESKY)
        check_dominant(v, hub_pattern(14000, 1), by_amd, test_is_brief() ? 1 : 9);
}

static void every_width(const variant *v)
{
    for (int dense = 0; dense < 2; dense++) {
        engine_case c = open_case(v, dense ? grid_pattern(3, 7) : sparse_pattern(v, 50, 2));
        set_strong_diagonal(&c);
        plan(v, &c, by_amd);
        case_factor(&c, usual);
        for (int width = 1; width <= NZ_MAX_WIDTH; width += test_is_brief() ? 1 + width : 1)
            assert_solves(&c, width, STABLE);
        double complex *alone, *with_probe;
        case_solve(&c, false, 1, &alone);
        case_solve(&c, false, 2, &with_probe);
        for (int32_t p = 0; p < c.a.rows; p++)
            if (alone[p] != with_probe[2 * p])
                fail_msg("width 2 differs: kind %d, type %d, isa %d", v->kind, v->type, v->isa);
        free(alone);
        free(with_probe);
        case_close(&c);
    }
}

/* Of each `group` unknowns, the first is a 1x1 pivot and the others are pairs with a zero diagonal,
 * so pairs fall across every multiple of a block's size. */
static void check_pairs(const variant *v, nz_csr a, int32_t group, nz_analysis_request request)
{
    engine_case c = open_case(v, a);
    int32_t *partner = malloc(c.a.rows * sizeof *partner);
    for (int32_t i = 0; i < c.a.rows; i++) {
        partner[i] = i % group == 0 ? -1 : i % group % 2 ? i + 1 : i - 1;
        if (partner[i] < i)
            case_set(&c, i, partner[i] < 0 ? i : partner[i], case_strong_entry(&c, partner[i] < 0));
    }
    request.partner = partner;
    plan(v, &c, request);
    int64_t negative =
        v->kind == NZ_KIND_LDLH && c.a.rows < 200 ? case_negative_eigenvalues(&c) : -1;
    for (int width = 1; width <= 3; width++) {
        nz_factor_report report = case_factor(&c, width == 1 ? (nz_pivoting){0} : usual);
        assert_regular(&c, report, negative < 0 ? report.negative : negative);
        assert_solves(&c, width, STABLE);
    }
    free(partner);
    case_close(&c);
}

static void planned_pairs(const variant *v)
{
    if (v->kind != NZ_KIND_LDLH && v->kind != NZ_KIND_LDLT)
        return;
    check_pairs(v, dense_pattern(3), 3, in_order);
    check_pairs(v, dense_pattern(71), 71, in_order);
    check_pairs(v, grid_pattern(test_is_brief() ? 4 : 7, 3), 3, by_amd);
    check_pairs(v, band_pattern(90, 1), 3, by_amd);
    check_pairs(v, band_pattern(60, 3), 5, in_order);
    if (!test_is_brief())
        check_pairs(v, grid_pattern(2, 101), 101, by_amd);
}

/* Pairs that were planned for other values: nearly singular ones, and diagonal ones. */
static void needless_pairs(const variant *v)
{
    for (int dense = 0; dense < 2 && (v->kind == NZ_KIND_LDLH || v->kind == NZ_KIND_LDLT);
         dense++) {
        enum { N = 40 };
        engine_case c = open_case(v, dense ? dense_pattern(N) : band_pattern(N, 1));
        int32_t partner[N];
        for (int32_t i = 0; i < N; i++)
            partner[i] = i ^ 1;
        nz_analysis_request request = in_order;
        request.partner = partner;
        plan(v, &c, request);
        for (int round = 0; round < 3; round++) {
            for (int32_t i = 0; i < N; i += 2) {
                case_set(&c, i, i, round == 0 ? 0 : 4);
                case_set(&c, i + 1, i + 1, round == 1 ? 9 : -4);
                case_set(&c, i + 1, i, round == 2 ? 0 : 5);
            }
            assert_regular(&c, case_factor(&c, usual), round == 1 ? 0 : N / 2);
            assert_solves(&c, 1, STABLE);
        }
        case_close(&c);
    }
}

/* The strong entries of each four unknowns lie off the diagonal, and the plan does not know. */
static void check_hidden_pivots(const variant *v, nz_csr a, int width)
{
    engine_case c = open_case(v, a);
    for (int32_t i = 0; i < c.a.rows; i++)
        case_set(&c, i, v->kind == NZ_KIND_LU ? (i & ~3) + (i + 1) % 4 : i ^ 3,
                 case_strong_entry(&c, false));
    plan(v, &c, in_order);
    nz_pivoting strict = {.threshold = 0.5};
    assert_regular(&c, case_factor(&c, strict), c.a.rows / 2);
    assert_solves(&c, width, STABLE);
    case_close(&c);
}

static void pivots_inside_blocks(const variant *v)
{
    if (v->kind == NZ_KIND_CHOLESKY)
        return;
    for (int32_t n = 2; n <= 32; n += test_is_brief() ? 10 : 3) {
        engine_case c = open_case(v, dense_pattern(n));
        plan(v, &c, in_order);
        assert_regular(&c, case_factor(&c, usual),
                       v->kind == NZ_KIND_LDLH ? case_negative_eigenvalues(&c) : 0);
        assert_solves(&c, 1 + n % 4, PIVOTED);
        case_close(&c);
    }
    check_hidden_pivots(v, grid_pattern(3, 12), 3);
    check_hidden_pivots(v, dense_pattern(test_is_brief() ? 72 : 280), 2);
}

/* A determinant of this pair would underflow or overflow. */
static void extreme_pairs(const variant *v)
{
    if (v->kind != NZ_KIND_LDLH && v->kind != NZ_KIND_LDLT)
        return;
    for (int sign = -1; sign <= 1; sign += 2) {
        double scale = pow(nz_is_single(v->type) ? 1e25 : 1e200, sign);
        engine_case c = open_case(v, dense_pattern(2));
        case_set(&c, 0, 0, -0.5 * scale);
        case_set(&c, 1, 0, case_strong_entry(&c, false) * scale);
        nz_analysis_request request = in_order;
        request.partner = (const int32_t[]){1, 0};
        plan(v, &c, request);
        assert_regular(&c, case_factor(&c, usual), 1);
        assert_solves(&c, 1, STABLE);
        case_close(&c);
    }
}

static void clear_unknown(engine_case *c, int32_t unknown)
{
    for (int32_t i = 0; i < c->a.rows; i++)
        for (int64_t e = c->a.start[i]; e < c->a.start[i + 1]; e++)
            if (i == unknown || c->a.col[e] == unknown)
                c->values[e] = 0;
}

static void check_bad_pivots(const variant *v, nz_csr a)
{
    engine_case c = open_case(v, a);
    set_strong_diagonal(&c);
    plan(v, &c, by_amd);
    int32_t n = c.a.rows, bad[] = {n - 1, n / 2, 3};
    for (int i = 0; i < 3; i++) {
        clear_unknown(&c, c.symbolic->col_order[bad[i]]);
        nz_factor_report report = case_factor(&c, usual);
        if (v->kind == NZ_KIND_CHOLESKY) {
            assert_int_equal(report.breakdown, n - bad[i]);
        } else {
            assert_int_equal(report.tiny, i + 1);
            assert_true(report.max_multiplier < 1 && isfinite(case_solve(&c, false, 1, NULL)));
        }
    }
    for (int i = 0; i < 3; i++) {
        int64_t negative = set_strong_diagonal(&c);
        assert_regular(&c, case_factor(&c, usual), negative);
        assert_solves(&c, 1, STABLE);
        case_set(&c, c.symbolic->col_order[bad[i]], c.symbolic->col_order[bad[i]], NAN);
        nz_factor_report report = case_factor(&c, usual);
        assert_true(v->kind == NZ_KIND_CHOLESKY ? report.breakdown == n - bad[i]
                                                : !isfinite(report.max_multiplier));
    }
    case_close(&c);
}

static void bad_pivots(const variant *v)
{
    check_bad_pivots(v, grid_pattern(test_is_brief() ? 3 : 6, 6));
    check_bad_pivots(v, sparse_pattern(v, 60, 2));
}

static void largest_multiplier(const variant *v)
{
    for (int dense = 0; dense < 2 && v->kind != NZ_KIND_CHOLESKY; dense++) {
        engine_case c = open_case(v, dense ? dense_pattern(50) : grid_pattern(3, 1));
        set_strong_diagonal(&c);
        case_set(&c, 0, 0, 1e-4);
        case_set(&c, dense ? 45 : 1, 0, 1);
        plan(v, &c, in_order);
        double largest = case_factor(&c, (nz_pivoting){0}).max_multiplier;
        assert_true(largest > 0.5e4 && largest < 2e4);
        case_close(&c);
    }
}

static void run_variants(void **state)
{
    void (*const *test)(const variant *) = *state;
    variant v = {.ctx = test_context(NULL)};
    for (v.isa = 0; v.isa <= (test_device() == NZ_CPU ? nz_widest_isa() : 0); v.isa++)
        for (v.kind = NZ_KIND_CHOLESKY; v.kind <= NZ_KIND_LU; v.kind++)
            for (v.type = NZ_FLOAT64; v.type <= NZ_COMPLEX64; v.type++)
                if ((v.kind != NZ_KIND_LDLT || nz_is_complex(v.type)) &&
                    (4 * v.kind + v.type) % test_stride() == 0)
                    (*test)(&v);
    test_context_close(v.ctx);
}

#define VARIANTS(test)                                                                             \
    {                                                                                              \
#test, run_variants, NULL, NULL, (void (*[])(const variant *))                             \
        {                                                                                          \
            test                                                                                   \
        }                                                                                          \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        VARIANTS(dense_fronts),   VARIANTS(trees_and_stages),     VARIANTS(every_width),
        VARIANTS(planned_pairs),  VARIANTS(pivots_inside_blocks), VARIANTS(extreme_pairs),
        VARIANTS(bad_pivots),     VARIANTS(needless_pairs),       VARIANTS(largest_multiplier),
        VARIANTS(large_families), VARIANTS(overlaid_updates),
    };
    return RUN_TESTS(tests);
}
