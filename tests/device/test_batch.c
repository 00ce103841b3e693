/* Batches in the solver, member by member against dense LAPACK. */
#include "core/scalar.h"
#include "cpu/engine/engine.h"
#include "cpu/lanes/lanes.h"
#include "support/batches.h"
#include "support/budget.h"

#include <math.h>
#include <string.h>

static const nz_type types[] = {NZ_FLOAT64, NZ_COMPLEX64, NZ_FLOAT32, NZ_COMPLEX128};

typedef struct {
    nz_context *ctx;
    nz_solver *solver;
    nz_type type;
    models a;
    uint64_t seed;
} rig;

static rig open_rig(nz_type type, nz_method method)
{
    rig r = {test_context(NULL), .type = type, .seed = 7 + type};
    assert_ok(r.ctx, nz_solver_create(r.ctx, &(nz_solver_options){.method = method}, &r.solver));
    return r;
}

static void close_rig(rig *r)
{
    models_free(&r->a);
    nz_solver_destroy(r->solver);
    test_context_close(r->ctx);
}

static nz_status factor(rig *r)
{
    nz_sparse *a = batch_from(r->ctx, &r->a, r->type);
    nz_status status = nz_factor(r->ctx, r->solver, a);
    nz_sparse_destroy(a);
    return status;
}

/* Solves in place. A member must be right if its status says so, and otherwise untouched. */
static nz_status solve_and_check(rig *r, nz_op op, int cols, double condition)
{
    models b = random_right_sides(&r->seed, r->type, r->a.count, r->a.of[0].rows, cols);
    nz_dense x = dense_batch_from(r->ctx, &b, r->type);
    nz_status status = nz_solve_op(r->ctx, r->solver, op, x, x);
    for (int m = 0; m < b.count; m++) {
        nz_member_stats stats = member_stats(r->ctx, r->solver, m);
        assert_true(stats.backward_error <= 45 * nz_epsilon(r->type));
        assert_true(stats.status == NZ_OK || status != NZ_OK);
        if (stats.status <= NZ_NEAR_SINGULAR)
            assert_solves(r->ctx, r->a.of[m], op, b.of[m], nz_member(x, m),
                          stats.status == NZ_OK ? condition : INFINITY);
        else
            assert_unchanged(r->ctx, nz_member(x, m), b.of[m]);
    }
    nz_dense_destroy(&x);
    models_free(&b);
    return status;
}

static int count_alone(rig *r)
{
    int alone = 0;
    for (int m = 0; m < r->a.count; m++)
        alone += member_stats(r->ctx, r->solver, m).alone;
    return alone;
}

static void assert_inertias(rig *r)
{
    for (int m = 0; m < r->a.count; m++) {
        nz_inertia inertia = member_stats(r->ctx, r->solver, m).inertia;
        assert_int_equal(inertia.negative, negative_eigenvalues_of(r->a.of[m]));
        assert_int_equal(inertia.positive + inertia.negative, r->a.of[m].rows);
    }
}

static void negate_some_of_the_diagonal(rig *r)
{
    for (int m = 0; m < r->a.count; m++)
        for (int i = m % 3; i < r->a.of[m].rows; i += 2 + m)
            AT(r->a.of[m], i, i) *= -1;
}

/* Variants 0 to 4: definite, indefinite with 1x1 and with 2x2 pivots, complex symmetric, and LU. */
static void solve_similar_members(rig *r, int variant, int members)
{
    const nz_method made[] = {NZ_METHOD_CHOLESKY, NZ_METHOD_CHOLESKY, NZ_METHOD_LDLT,
                              NZ_METHOD_CHOLESKY, NZ_METHOD_LU};
    bool transpose_only = variant == 3 && nz_is_complex(r->type);
    r->a = similar_matrices(&r->seed, r->type, members, test_is_brief() ? 9 : 37, made[variant],
                            variant == 3 ? NZ_SYMMETRIC : NZ_HERMITIAN);
    if (variant == 1)
        negate_some_of_the_diagonal(r);
    assert_ok(r->ctx, factor(r));
    assert_int_equal(nz_solver_members(r->solver), members);
    if (variant < 4 && !transpose_only)
        assert_inertias(r);
    for (nz_op op = NZ_OP_NONE; op <= NZ_OP_ADJOINT; op++)
        assert_ok(r->ctx, solve_and_check(r, op, op == NZ_OP_NONE ? 1 : 1 + (int)op, 10));
    nz_member_stats last = member_stats(r->ctx, r->solver, members - 1);
    assert_int_equal(last.method, variant == 1 || transpose_only ? NZ_METHOD_LDLT : made[variant]);
    assert_true(last.backward_error > 0 && last.condition > 0.3 && last.condition < 100);
    assert_int_equal(count_alone(r), 0);
    assert_int_equal(nz_solver_statistics(r->solver).analyses, 1);
}

static void similar_members_share_one_analysis(void **state)
{
    (void)state;
    for (int k = 0; k < 20; k++) {
        for (int members = 2; members <= (test_is_brief() ? 2 : 11); members += 9) {
            rig r = open_rig(types[k % 4], NZ_METHOD_AUTO);
            solve_similar_members(&r, k / 4, members);
            close_rig(&r);
        }
    }
}

static const nz_lanes *chosen_lanes;

static const nz_lanes *find_chosen_lanes(void)
{
    return chosen_lanes;
}

static void narrower_instruction_sets_serve_too(void **state)
{
    (void)state;
    if (test_device() != NZ_CPU)
        skip();
    for (int k = 0; k < 40; k++) {
        chosen_lanes = &nz_baseline_lanes;
#if defined(__x86_64__)
        if (k >= 20 && nz_widest_isa() >= NZ_ISA_AVX2)
            chosen_lanes = &nz_avx2_lanes;
#endif
        rig r = open_rig(types[k % 4], NZ_METHOD_AUTO);
        nz_backend backend = *r.ctx->backend;
        nz_engine engine = *backend.engine;
        engine.find_lanes = find_chosen_lanes;
        backend.engine = &engine;
        r.ctx->backend = &backend;
        solve_similar_members(&r, k / 4 % 5, 5);
        close_rig(&r);
    }
}

static void assert_statuses(rig *r, const nz_status *expected)
{
    for (int m = 0; m < r->a.count; m++)
        assert_int_equal(member_stats(r->ctx, r->solver, m).status, expected[m]);
}

static void bad_members_leave_the_others_right(void **state)
{
    (void)state;
    for (int k = 0; k < 4; k++) {
        rig r = open_rig(types[k], NZ_METHOD_CHOLESKY);
        r.a = similar_matrices(&r.seed, r.type, 10, 8, NZ_METHOD_CHOLESKY, NZ_HERMITIAN);
        for (int m = 0; m < 10; m++) {
            model_set(r.a.of[m], 6, 1, m == 7 ? 1 : 0.25);
            model_set(r.a.of[m], 1, 6, 0.25);
        }
        double complex kept = AT(r.a.of[0], 3, 3);
        AT(r.a.of[0], 3, 3) = NAN;
        AT(r.a.of[4], 5, 5) *= -1;
        AT(r.a.of[9], 2, 2) = INFINITY;
        nz_status expected[10] = {[0] = NZ_ERR_NOT_FINITE,
                                  [4] = NZ_ERR_NOT_POSITIVE_DEFINITE,
                                  [7] = NZ_ERR_NOT_SYMMETRIC,
                                  [9] = NZ_ERR_NOT_FINITE};
        assert_status(r.ctx, NZ_ERR_NOT_FINITE, factor(&r));
        assert_non_null(strstr(nz_context_message(r.ctx), "member 0 (from 0): row 3"));
        assert_statuses(&r, expected);
        assert_int_equal(member_stats(r.ctx, r.solver, 4).failed_column, 5);
        assert_status(r.ctx, NZ_ERR_NOT_FINITE, solve_and_check(&r, NZ_OP_NONE, 1, 10));
        assert_statuses(&r, expected);

        AT(r.a.of[0], 3, 3) = kept;
        expected[0] = NZ_OK;
        assert_status(r.ctx, NZ_ERR_NOT_POSITIVE_DEFINITE, factor(&r));
        assert_status(r.ctx, NZ_ERR_NOT_POSITIVE_DEFINITE, solve_and_check(&r, NZ_OP_NONE, 2, 10));
        assert_statuses(&r, expected);
        assert_int_equal(nz_solver_statistics(r.solver).analyses, 1);
        close_rig(&r);
    }
}

static void singular_members_are_told_apart(void **state)
{
    (void)state;
    const double values[5][4] = {{4, 1, 2, 3},
                                 {1, 2, 2, 4},
                                 {0.1, 0.3, 0.3, 0.9 + 2e-16},
                                 {1e-18, 2, 3, 1e-18},
                                 {0, 0, 0, 0}};
    rig r = open_rig(NZ_FLOAT64, NZ_METHOD_AUTO);
    for (; r.a.count < 5; r.a.count++)
        r.a.of[r.a.count] = model_of(2, 2, values[r.a.count]);
    assert_status(r.ctx, NZ_ERR_SINGULAR, factor(&r));
    assert_status(r.ctx, NZ_ERR_SINGULAR, solve_and_check(&r, NZ_OP_NONE, 1, 10));
    assert_statuses(
        &r, (nz_status[]){NZ_OK, NZ_ERR_SINGULAR, NZ_NEAR_SINGULAR, NZ_OK, NZ_ERR_SINGULAR});
    close_rig(&r);
}

/* The large entries of each family lie on another band, and the other families' there are zero or
 * tiny. Symmetric families pair the unknowns in different ways. */
static model of_family(rig *r, int n, int family, bool symmetric)
{
    model a = model_create(n, n);
    for (int i = 0; i < n; i++) {
        for (int band = 0; band < 8; band++) {
            int j = symmetric ? i ^ band : (i + band) % n;
            double complex value = band == family
                                       ? 4 + random_value(&r->seed, r->type)
                                       : band % 2 * 1e-3 * random_value(&r->seed, r->type);
            model_set(a, i, j, value);
            if (symmetric)
                model_set(a, j, i, i == j ? creal(value) : conj(value));
        }
    }
    model_round(a, r->type);
    return a;
}

static void members_get_the_pivots_that_they_need(void **state)
{
    (void)state;
    for (int k = 0; k < (test_is_brief() ? 2 : 8); k++) {
        bool symmetric = k % 2;
        rig r = open_rig(types[k / 2], NZ_METHOD_AUTO);
        for (int round = 0; round < (test_is_brief() ? 2 : 4); round++) {
            models_free(&r.a);
            for (int m = 0; m < (test_is_brief() ? 12 : 40); m++)
                r.a.of[r.a.count++] = of_family(&r, test_is_brief() ? 8 : 80,
                                                (m < 30 ? m % 2 * 2 + round : m) % 8, symmetric);
            assert_ok(r.ctx, factor(&r));
            if (symmetric)
                assert_inertias(&r);
            assert_ok(r.ctx, solve_and_check(&r, round % 3, 1, 10));
            /* A GPU has a dense plan for all, if its shared memory holds them. */
            bool dense = test_device() != NZ_CPU && r.type != NZ_COMPLEX128;
            assert_true(count_alone(&r) < (dense ? 2 : 15));
        }
        close_rig(&r);
    }
}

/* These factors look fine, so that only the solve finds the members out. */
static void a_solve_renews_unstable_pivots(void **state)
{
    (void)state;
    enum { N = 130 };
    rig r = open_rig(NZ_FLOAT64, NZ_METHOD_LU);
    nz_solver_destroy(r.solver);
    assert_ok(r.ctx, nz_solver_create(r.ctx, &(nz_solver_options){.ordering = NZ_ORDERING_NATURAL},
                                      &r.solver));
    for (int m = 0; m < (test_is_brief() ? 2 : 9); m++) {
        model a = r.a.of[r.a.count++] = growth_matrix(&r.seed, N);
        for (int i = 0; i < N && m % 3 == 0; i++)
            AT(a, i, i) *= N;
    }
    assert_ok(r.ctx, factor(&r));
    assert_int_equal(nz_solver_statistics(r.solver).pivot_searches, 0);
    assert_ok(r.ctx, solve_and_check(&r, NZ_OP_NONE, 1, 1000));
    assert_true(nz_solver_statistics(r.solver).pivot_searches > 0);
    assert_ok(r.ctx, solve_and_check(&r, NZ_OP_NONE, 1, 1000));
    close_rig(&r);
}

static void members_are_scaled_each_for_itself(void **state)
{
    (void)state;
    for (nz_method method = NZ_METHOD_CHOLESKY; method <= NZ_METHOD_LU; method++) {
        rig r = open_rig(NZ_FLOAT64, method);
        r.a = similar_matrices(&r.seed, r.type, 6, 10, method, NZ_HERMITIAN);
        for (int m = 1; m < 6; m++)
            for (int k = 0; k < 100; k++)
                r.a.of[m].values[k] *= ldexp(1, m % 2 ? 150 * m : -3 * m * (k / 10 % 2 + k % 2));
        assert_ok(r.ctx, factor(&r));
        assert_ok(r.ctx, solve_and_check(&r, NZ_OP_NONE, 1, INFINITY));
        assert_int_equal(count_alone(&r), 0);
        close_rig(&r);
    }
}

/* In single precision a condition of 1e4 leaves doubt, which the whole batch must settle at once.
 */
static void ill_conditioned_members_stay_in_the_batch(void **state)
{
    (void)state;
    for (int k = 0; k < 4; k++) {
        rig r = open_rig(k % 2 ? NZ_COMPLEX64 : NZ_FLOAT32, k < 2 ? NZ_METHOD_AUTO : NZ_METHOD_LU);
        for (int m = 0; m < 4; m++) {
            model a = r.a.of[r.a.count++] = model_create(6, 6);
            for (int i = 0; i < 36; i++)
                model_set(a, i / 6, i % 6, 1 + (i % 7 ? 0 : m == 2 ? 0x1p-23 : 0x1p-12 * (1 + m)));
        }
        assert_ok(r.ctx, factor(&r));
        assert_status(r.ctx, NZ_NEAR_SINGULAR, solve_and_check(&r, NZ_OP_NONE, 1, 3e4));
        assert_statuses(&r, (nz_status[]){NZ_OK, NZ_OK, NZ_NEAR_SINGULAR, NZ_OK});
        assert_int_equal(count_alone(&r), 1);
        assert_true(member_stats(r.ctx, r.solver, 3).condition > 1e3);
        close_rig(&r);
    }
}

static void a_bad_right_side_spoils_only_its_member(void **state)
{
    (void)state;
    enum { COLS = 35 }; /* more than one block */
    rig r = open_rig(NZ_FLOAT64, NZ_METHOD_AUTO);
    r.a = similar_matrices(&r.seed, r.type, 4, 7, NZ_METHOD_LU, NZ_GENERAL);
    models b = random_right_sides(&r.seed, r.type, 4, 7, COLS);
    AT(b.of[2], 3, COLS - 1) = INFINITY;
    nz_dense x = dense_batch_from(r.ctx, &b, r.type);
    assert_ok(r.ctx, factor(&r));
    assert_status(r.ctx, NZ_ERR_NOT_FINITE, nz_solve(r.ctx, r.solver, x, x));
    assert_statuses(&r, (nz_status[]){NZ_OK, NZ_OK, NZ_ERR_NOT_FINITE, NZ_OK});
    assert_unchanged(r.ctx, nz_member(x, 2), b.of[2]);
    assert_solves(r.ctx, r.a.of[3], NZ_OP_NONE, b.of[3], nz_member(x, 3), 10);
    assert_ok(r.ctx, solve_and_check(&r, NZ_OP_NONE, 1, 10));
    nz_dense_destroy(&x);
    models_free(&b);
    close_rig(&r);
}

static void repeated_calls_allocate_nothing(void **state)
{
    (void)state;
    rig r = open_rig(NZ_FLOAT64, NZ_METHOD_AUTO);
    r.a = similar_matrices(&r.seed, r.type, 9, 12, NZ_METHOD_LU, NZ_GENERAL);
    models b = random_right_sides(&r.seed, r.type, 9, 12, 1);
    nz_sparse *a = batch_from(r.ctx, &r.a, r.type);
    nz_dense x = dense_batch_from(r.ctx, &b, r.type);
    int64_t before = 0;
    for (int round = 0; round < 3; round++) {
        assert_ok(r.ctx, nz_factor(r.ctx, r.solver, a));
        assert_ok(r.ctx, nz_solve(r.ctx, r.solver, x, x));
        assert_true(round == 0 || test_allocations(r.ctx) == before);
        before = test_allocations(r.ctx);
    }
    nz_sparse_destroy(a);
    nz_dense_destroy(&x);
    models_free(&b);
    close_rig(&r);
}

static void threads_change_no_bit(void **state)
{
    (void)state;
    enum { MEMBERS = 48 };
    if (test_device() != NZ_CPU)
        skip();
    model first = {0};
    for (int threads = 1; threads <= 3; threads++) {
        rig r = {test_context(&(nz_context_options){.threads = threads}), .type = NZ_FLOAT64,
                 .seed = 3};
        for (int m = 0; m < MEMBERS; m++)
            r.a.of[r.a.count++] = of_family(&r, 200, m % 5 ? 0 : m / 5 % 8, false);
        models b = random_right_sides(&r.seed, r.type, MEMBERS, 200, 1);
        nz_sparse *a = batch_from(r.ctx, &r.a, r.type);
        nz_dense x = dense_batch_from(r.ctx, &b, r.type);
        nz_dense all = nz_column_major(NZ_CPU, r.type, 200, MEMBERS, x.data);
        assert_ok(r.ctx, nz_solve_once(r.ctx, NULL, a, x, x, NULL));
        if (threads == 1)
            first = model_from(r.ctx, all);
        assert_unchanged(r.ctx, all, first);
        nz_sparse_destroy(a);
        nz_dense_destroy(&x);
        models_free(&b);
        close_rig(&r);
    }
    model_free(first);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(similar_members_share_one_analysis),
        cmocka_unit_test(narrower_instruction_sets_serve_too),
        cmocka_unit_test(bad_members_leave_the_others_right),
        cmocka_unit_test(singular_members_are_told_apart),
        cmocka_unit_test(members_get_the_pivots_that_they_need),
        cmocka_unit_test(a_solve_renews_unstable_pivots),
        cmocka_unit_test(members_are_scaled_each_for_itself),
        cmocka_unit_test(ill_conditioned_members_stay_in_the_batch),
        cmocka_unit_test(a_bad_right_side_spoils_only_its_member),
        cmocka_unit_test(repeated_calls_allocate_nothing),
        cmocka_unit_test(threads_change_no_bit),
    };
    return RUN_TESTS(tests);
}
