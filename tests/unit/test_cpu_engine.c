/* What is particular to the CPU's engine: teams, cancellation, memory and floating-point modes. */
#include "core/backend.h"
#include "cpu/engine/plan.h"
#include "support/budget.h"
#include "support/engine_case.h"
#include "support/test.h"

#include <fenv.h>
#include <omp.h>
#include <stdlib.h>

static const nz_pivoting usual = {.threshold = 0.1};

/* A grid with chains that hang from it; unless `symmetric`, some of their links go one way. */
static nz_csr hairy_grid(bool symmetric)
{
    enum { CHAINS = 100, LINKS = 8 };
    nz_csr grid = grid_pattern(14, 18);
    entry_bag bag = {0};
    for (int32_t i = 0; i < grid.rows; i++)
        for (int64_t e = grid.start[i]; e < grid.start[i + 1]; e++)
            bag_add(&bag, i, grid.col[e]);
    int32_t n = grid.rows;
    for (int32_t link = 0; link < CHAINS * LINKS; link++, n++) {
        int32_t previous = link % LINKS ? n - 1 : link / 100;
        bag_add(&bag, n, n);
        bag_add(&bag, n, previous);
        if (symmetric || link % 29)
            bag_add(&bag, previous, n);
    }
    pattern_free(&grid);
    return bag_to_pattern(&bag, n);
}

/* Large enough for a team, with bundles, whole fronts and shared ones; for LU, several stages. */
static engine_case open_large(nz_context *ctx, nz_kind kind, nz_type type)
{
    bool lu = kind == NZ_KIND_LU;
    nz_csr a = hairy_grid(!lu);
    engine_case c = case_open(ctx, a, kind, type, kind);
    for (int32_t i = 0; i < a.rows; i++)
        case_set(&c, i, i, case_strong_entry(&c, true));
    case_plan(&c, (nz_analysis_request){.ordering = NZ_ORDERING_AMD});
    int32_t shared = 0, bundles = 0;
    for (int32_t j = 0; j < c.factors->job_count; j++)
        shared += c.factors->jobs[j].shared;
    for (int32_t f = 0; f < c.factors->front_count; f++)
        bundles += c.factors->fronts[f].bundle != NULL;
    assert_true(shared > 1 && bundles > 0 && c.factors->segments[0].threads > 1);
    assert_true(c.factors->useful_threads > 2 && (c.symbolic->stages > 1) == lu);
    return c;
}

static void assert_same_solutions(const engine_case *a, const engine_case *b)
{
    for (int width = 1; width <= 3; width++) {
        double complex *x, *y;
        assert_true(case_solve(a, width == 2, width, &x) < 40);
        case_solve(b, width == 2, width, &y);
        assert_memory_equal(x, y, (size_t)a->a.rows * width * sizeof *x);
        free(x);
        free(y);
    }
}

static void teams_change_no_bit(void **state)
{
    (void)state;
    nz_context *one = test_context(&(nz_context_options){.threads = 1});
    nz_context *many = test_context(&(nz_context_options){.threads = 5});
    for (nz_kind kind = NZ_KIND_CHOLESKY; kind <= NZ_KIND_LU; kind++) {
        nz_type type = kind == NZ_KIND_LU ? NZ_FLOAT64 : (nz_type)(kind + 1);
        engine_case alone = open_large(one, kind, type);
        nz_factor_report expected = case_factor(&alone, usual);
        for (int planned_for_many = 0; planned_for_many < 2; planned_for_many++) {
            engine_case team = open_large(planned_for_many ? many : one, kind, type);
            team.ctx = many;
            for (int round = 0; round < 2; round++) {
                nz_factor_report report = case_factor(&team, usual);
                assert_memory_equal(&report, &expected, sizeof report);
                assert_same_solutions(&alone, &team);
            }
            case_close(&team);
        }
        case_close(&alone);
    }
    test_context_close(one);
    test_context_close(many);
}

/* Inside another parallel region, OpenMP gives the engine one thread whatever it asks for. */
static void a_smaller_team_finishes(void **state)
{
    (void)state;
    nz_context *ctx = test_context(&(nz_context_options){.threads = 4});
    engine_case c = open_large(ctx, NZ_KIND_LDLH, NZ_FLOAT64);
    int levels = omp_get_max_active_levels();
    omp_set_max_active_levels(0);
    case_factor(&c, usual);
    assert_true(case_solve(&c, false, 1, NULL) < 40);
    omp_set_max_active_levels(levels);
    case_close(&c);
    test_context_close(ctx);
}

static void a_team_finds_the_first_breakdown(void **state)
{
    (void)state;
    nz_context *ctx = test_context(&(nz_context_options){.threads = 4});
    engine_case c = open_large(ctx, NZ_KIND_CHOLESKY, NZ_FLOAT64);
    for (int32_t from_end = 1; from_end < c.a.rows; from_end += 1 + from_end / 2) {
        int32_t unknown = c.symbolic->col_order[c.a.rows - from_end];
        case_set(&c, unknown, unknown, -1);
        assert_int_equal(case_factor(&c, usual).breakdown, from_end);
    }
    case_close(&c);
    test_context_close(ctx);
}

typedef struct {
    int calls, allowed;
    double fraction;
} listener;

static bool listen(void *user, const char *phase, double fraction)
{
    (void)phase;
    listener *heard = user;
    volatile double least = DBL_MIN;
    bool as_promised = omp_get_thread_num() == 0 && least / 2 > 0 && fraction >= heard->fraction;
    heard->fraction = as_promised ? fraction : 2;
    return heard->calls++ < heard->allowed;
}

static void progress_and_cancellation(void **state)
{
    (void)state;
    for (int threads = 1; threads <= 3; threads += 2) {
        listener heard;
        nz_context *ctx = test_context(&(nz_context_options){.threads = threads});
        engine_case c = open_large(ctx, NZ_KIND_LU, NZ_COMPLEX128);
        ctx->progress = listen;
        ctx->progress_user = &heard;
        nz_factor_report report;
        heard = (listener){.allowed = 0};
        assert_status(ctx, NZ_ERR_CANCELLED, case_try_factor(&c, usual, &report));
        assert_int_equal(heard.calls, 1);
        heard = (listener){.allowed = INT32_MAX};
        case_factor(&c, usual);
        assert_true(heard.calls >= (threads == 1 ? 3 : 1) && heard.fraction <= 1);
        assert_true(case_solve(&c, false, 1, NULL) < 40);
        case_close(&c);
        test_context_close(ctx);
    }
}

static void the_callers_rounding_is_kept_and_ignored(void **state)
{
    (void)state;
    nz_context *ctx = test_context(&(nz_context_options){.threads = 3});
    engine_case c = open_large(ctx, NZ_KIND_LU, NZ_FLOAT64);
    double complex *x, *y;
    case_factor(&c, usual);
    case_solve(&c, false, 1, &x);
    fesetround(FE_UPWARD);
    case_factor(&c, usual);
    volatile double one = 1, least = DBL_MIN;
    volatile bool kept = one + least > 1 && least / 2 > 0;
    fesetround(FE_TONEAREST);
    assert_true(kept);
    case_solve(&c, false, 1, &y);
    assert_memory_equal(x, y, c.a.rows * sizeof *x);
    free(x);
    free(y);
    case_close(&c);
    test_context_close(ctx);
}

static void memory_is_known_from_the_plan(void **state)
{
    (void)state;
    nz_context *ctx = test_context(&(nz_context_options){.threads = 3});
    engine_case c = open_large(ctx, NZ_KIND_LDLH, NZ_FLOAT32);
    size_t promised = nz_factors_describe(c.factors)->bytes;
    case_factor(&c, usual);
    size_t held = nz_context_memory(ctx, NZ_CPU).bytes;
    ctx->backend->engine->destroy(c.factors);
    c.factors = NULL;
    held -= nz_context_memory(ctx, NZ_CPU).bytes;
    assert_in_range(held, promised - promised / 100, promised);
    case_close(&c);
    test_context_close(ctx);
}

static nz_status plan_and_factor(nz_context *ctx, void *unused)
{
    (void)unused;
    nz_context *sound = test_context(NULL);
    uint64_t seed = 1;
    engine_case c =
        case_open(sound, random_pattern(&seed, 200, 4, 1, true), NZ_KIND_LDLT, NZ_COMPLEX128, 1);
    case_plan(&c, (nz_analysis_request){0});
    const nz_engine *engine = ctx->backend->engine;
    nz_factors *factors = NULL;
    nz_factor_report report;
    nz_status status = engine->plan(ctx, c.symbolic, c.kind, c.type, 1, &factors);
    if (status == NZ_OK)
        status = engine->factor(ctx, factors, c.values, &usual, NULL, &report);
    if (factors) {
        assert_ok(sound, engine->factor(sound, factors, c.values, &usual, NULL, &report));
        int64_t allocations = nz_context_memory(sound, NZ_CPU).allocations;
        assert_ok(sound, engine->factor(sound, factors, c.values, &usual, NULL, &report));
        assert_int_equal(nz_context_memory(sound, NZ_CPU).allocations, allocations);
    }
    engine->destroy(factors);
    case_close(&c);
    test_context_close(sound);
    return status;
}

static void every_allocation_may_fail(void **state)
{
    (void)state;
    fail_each_allocation(plan_and_factor, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(teams_change_no_bit),
        cmocka_unit_test(a_smaller_team_finishes),
        cmocka_unit_test(a_team_finds_the_first_breakdown),
        cmocka_unit_test(progress_and_cancellation),
        cmocka_unit_test(the_callers_rounding_is_kept_and_ignored),
        cmocka_unit_test(memory_is_known_from_the_plan),
        cmocka_unit_test(every_allocation_may_fail),
    };
    return RUN_TESTS(tests);
}
