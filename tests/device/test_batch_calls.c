/* The ways of calling with a batch: masks, shifts, odd operands and changes of size. */
#include "core/backend.h"
#include "support/batches.h"

#include <math.h>
#include <string.h>

enum { MEMBERS = 10, N = 6 };

static const uint8_t skips[MEMBERS] = {1, 0, 0, 1, 1, 0, 0, 0, 0, 7};

typedef struct {
    nz_context *ctx;
    nz_solver *solver;
    uint64_t seed;
    models a, b;
    nz_sparse *matrix;
    nz_dense x; /* starts as b */
} rig;

static rig open_rig(nz_method made, nz_solver_options options, int members, nz_type b_type,
                    int cols)
{
    rig r = {test_context(NULL), .seed = 11};
    r.a = similar_matrices(&r.seed, NZ_FLOAT64, members, N, made, NZ_HERMITIAN);
    r.b = random_right_sides(&r.seed, b_type, members, N, cols);
    r.matrix = batch_from(r.ctx, &r.a, NZ_FLOAT64);
    r.x = dense_batch_from(r.ctx, &r.b, b_type);
    assert_ok(r.ctx, nz_solver_create(r.ctx, &options, &r.solver));
    return r;
}

static rig usual_rig(void)
{
    return open_rig(NZ_METHOD_LU, (nz_solver_options){0}, MEMBERS, NZ_FLOAT64, 1);
}

static void close_rig(rig *r)
{
    models_free(&r->a);
    models_free(&r->b);
    nz_sparse_destroy(r->matrix);
    nz_dense_destroy(&r->x);
    nz_solver_destroy(r->solver);
    test_context_close(r->ctx);
}

static void assert_solved(rig *r, nz_dense x, const uint8_t *skipped)
{
    for (int m = 0; m < r->a.count; m++) {
        if (skipped && skipped[m])
            assert_unchanged(r->ctx, nz_member(x, m), r->b.of[m]);
        else
            assert_solves(r->ctx, r->a.of[m], NZ_OP_NONE, r->b.of[m], nz_member(x, m), 10);
    }
}

/* `skips` in the memory of `device`, until the result is destroyed. */
static nz_dense set_mask(nz_context *ctx, nz_device device)
{
    enum { WORDS = (MEMBERS + 3) / 4 };
    float words[WORDS] = {0};
    nz_dense bytes;
    memcpy(words, skips, sizeof skips);
    assert_ok(ctx, nz_dense_create(ctx, device, NZ_FLOAT32, WORDS, 1, &bytes));
    assert_ok(ctx, nz_backend_on(ctx, device)->upload(ctx, bytes.data, words, sizeof words));
    assert_ok(ctx, nz_context_set_mask(ctx, device, MEMBERS, bytes.data));
    return bytes;
}

static void remove_mask(nz_context *ctx, nz_dense *bytes)
{
    assert_ok(ctx, nz_context_set_mask(ctx, NZ_CPU, 0, NULL));
    nz_dense_destroy(bytes);
}

static void skipped_members_keep_their_factors(void **state)
{
    (void)state;
    for (nz_method made = NZ_METHOD_CHOLESKY; made <= NZ_METHOD_LU; made++) {
        rig r = open_rig(made, (nz_solver_options){0}, MEMBERS, NZ_FLOAT64, 1);
        assert_ok(r.ctx, nz_factor(r.ctx, r.solver, r.matrix));
        models next = {.count = MEMBERS};
        for (int m = 0; m < MEMBERS; m++) {
            for (int k = 0; k < N * N && !skips[m]; k++)
                r.a.of[m].values[k] *= 1000;
            next.of[m] = model_op(r.a.of[m], NZ_OP_NONE);
            for (int k = 0; k < N * N && skips[m]; k++)
                next.of[m].values[k] = NAN;
        }
        nz_sparse *changed = batch_from(r.ctx, &next, NZ_FLOAT64);
        nz_dense mask = set_mask(r.ctx, made == NZ_METHOD_LU ? NZ_CPU : test_device());
        assert_ok(r.ctx, nz_factor(r.ctx, r.solver, changed));
        remove_mask(r.ctx, &mask);
        assert_ok(r.ctx, nz_solve(r.ctx, r.solver, r.x, r.x));
        assert_solved(&r, r.x, NULL);
        assert_int_equal(member_stats(r.ctx, r.solver, 0).refinements, 0);
        nz_sparse_destroy(changed);
        models_free(&next);
        close_rig(&r);
    }
}

static void members_that_were_always_skipped_have_no_factor(void **state)
{
    (void)state;
    rig r = usual_rig();
    nz_dense mask = set_mask(r.ctx, test_device());
    assert_ok(r.ctx, nz_solve_once(r.ctx, NULL, r.matrix, r.x, r.x, NULL));
    assert_solved(&r, r.x, skips);
    assert_ok(r.ctx, nz_factor(r.ctx, r.solver, r.matrix));
    remove_mask(r.ctx, &mask);
    assert_status(r.ctx, NZ_ERR_STATE, nz_solve(r.ctx, r.solver, r.x, r.x));
    assert_int_equal(member_stats(r.ctx, r.solver, 1).status, NZ_OK);
    assert_int_equal(member_stats(r.ctx, r.solver, 3).status, NZ_ERR_STATE);
    assert_unchanged(r.ctx, nz_member(r.x, 3), r.b.of[3]);
    close_rig(&r);
}

/* Each skipped member of `output` is as before, and each other one `factor` times that. */
static void assert_scaled(nz_context *ctx, nz_dense output, model *before, double factor)
{
    for (int m = 0; m < MEMBERS; m++) {
        for (int k = 0; k < before[m].rows * before[m].cols && !skips[m]; k++)
            before[m].values[k] *= factor;
        assert_unchanged(ctx, nz_member(output, m), before[m]);
    }
}

static void sums_products_and_copies_obey_the_mask(void **state)
{
    (void)state;
    rig r = usual_rig();
    nz_context *ctx = r.ctx;
    nz_scalar one = nz_real(1), zero = nz_real(0);
    models values = {.count = MEMBERS}, identity = {1, {model_create(N, N)}};
    for (int i = 0; i < N; i++)
        model_set(identity.of[0], i, i, 1);
    for (int m = 0; m < MEMBERS; m++)
        values.of[m] = model_from(ctx, nz_member(nz_sparse_values(r.matrix), m));
    nz_sparse *unit = batch_from(ctx, &identity, NZ_FLOAT64), *sum = NULL;
    nz_dense mask = set_mask(ctx, test_device()), stored = nz_sparse_values(r.matrix);

    assert_ok(ctx, nz_multiply(ctx, NULL, one, unit, r.x, one, r.x));
    assert_scaled(ctx, r.x, r.b.of, 2);
    assert_ok(ctx, nz_dense_scale(ctx, nz_real(-4), r.x));
    assert_scaled(ctx, r.x, r.b.of, -4);
    assert_ok(ctx, nz_sparse_add(ctx, one, r.matrix, zero, r.matrix, &sum));
    assert_ok(ctx, nz_sparse_add_into(ctx, one, sum, one, sum, r.matrix));
    assert_scaled(ctx, stored, values.of, 2);
    assert_ok(ctx, nz_sparse_multiply_into(ctx, nz_real(4), NZ_OP_NONE, unit, NZ_OP_NONE, sum, zero,
                                           NULL, r.matrix));
    assert_scaled(ctx, stored, values.of, 2);

    double host[MEMBERS][N * N] = {{0}};
    nz_dense zeros =
        nz_batch(nz_vector(NZ_CPU, NZ_FLOAT64, stored.rows, host), MEMBERS, (int64_t)N * N);
    assert_ok(ctx, nz_sparse_set_values(ctx, r.matrix, zeros));
    assert_scaled(ctx, stored, values.of, 0);
    assert_ok(ctx, nz_dense_copy(ctx, r.x, nz_row_range(zeros, 0, N)));
    assert_true(host[0][1] == 0 && host[1][1] == creal(r.b.of[1].values[1]));
    assert_status(ctx, NZ_ERR_SHAPE, nz_dense_scale(ctx, one, nz_batch(r.x, 3, N)));

    remove_mask(ctx, &mask);
    assert_ok(ctx, nz_solve_once(ctx, NULL, sum, r.x, r.x, NULL)); /* a new matrix is whole */
    assert_solved(&r, r.x, NULL);
    nz_sparse_destroy(unit);
    nz_sparse_destroy(sum);
    models_free(&values);
    models_free(&identity);
    close_rig(&r);
}

static void each_member_has_its_own_shift(void **state)
{
    (void)state;
    rig r = open_rig(NZ_METHOD_LDLT, (nz_solver_options){.mixed_precision = true}, MEMBERS,
                     NZ_FLOAT64, 1);
    assert_ok(r.ctx, nz_factor(r.ctx, r.solver, r.matrix));
    float shifts[MEMBERS];
    for (int m = 0; m < MEMBERS; m++) {
        shifts[m] = m % 3 ? 64.0F * (float)(m % 3 * 2 - 3) : 0.5F;
        for (int i = 0; i < N; i++)
            AT(r.a.of[m], i, i) += shifts[m];
    }
    nz_dense shift = nz_batch(nz_vector(NZ_CPU, NZ_FLOAT32, N, shifts), MEMBERS, 1);
    shift.row_stride = 0;
    assert_ok(r.ctx, nz_factor_shifted(r.ctx, r.solver, r.matrix, shift));
    for (int m = 0; m < MEMBERS; m++)
        assert_int_equal(member_stats(r.ctx, r.solver, m).inertia.negative,
                         negative_eigenvalues_of(r.a.of[m]));
    assert_ok(r.ctx, nz_solve(r.ctx, r.solver, r.x, r.x));
    assert_solved(&r, r.x, NULL);
    assert_status(r.ctx, NZ_ERR_SHAPE,
                  nz_factor_shifted(r.ctx, r.solver, r.matrix, nz_batch(shift, 2, 1)));
    close_rig(&r);
}

static void operands_may_be_complex_strided_and_on_the_host(void **state)
{
    (void)state;
    enum { COLS = 2 };
    rig r = open_rig(NZ_METHOD_LU, (nz_solver_options){0}, MEMBERS, NZ_COMPLEX128, COLS);
    double complex host[N][COLS][MEMBERS];
    nz_dense x = {
        &host[N - 1], NZ_COMPLEX128,    NZ_CPU,           N, COLS, -(int64_t)COLS * MEMBERS,
        MEMBERS,      .batch = MEMBERS, .batch_stride = 1};
    assert_ok(r.ctx, nz_dense_copy(r.ctx, r.x, x));
    assert_ok(r.ctx, nz_analyze_pattern(r.ctx, r.solver, nz_sparse_pattern(r.matrix), NZ_FLOAT64));
    assert_ok(r.ctx, nz_factor(r.ctx, r.solver, r.matrix));
    assert_ok(r.ctx, nz_context_set_mask(r.ctx, NZ_CPU, MEMBERS, skips));
    assert_ok(r.ctx, nz_solve(r.ctx, r.solver, r.x, x));
    assert_solved(&r, x, skips);
    assert_ok(r.ctx, nz_context_set_mask(r.ctx, NZ_CPU, 0, NULL));
    assert_ok(r.ctx, nz_solve(r.ctx, r.solver, nz_member(r.x, 2), r.x));
    for (int m = 0; m < MEMBERS; m++)
        assert_solves(r.ctx, r.a.of[m], NZ_OP_NONE, r.b.of[2], nz_member(r.x, m), 10);
    close_rig(&r);
}

static void a_solver_goes_between_batches_and_single_systems(void **state)
{
    (void)state;
    rig r = usual_rig();
    nz_sparse *first = NULL;
    nz_solver *copy = NULL;
    assert_ok(r.ctx,
              nz_sparse_on_pattern(r.ctx, nz_sparse_pattern(r.matrix),
                                   nz_member(nz_sparse_values(r.matrix), 0), NZ_BORROW, &first));
    assert_ok(r.ctx, nz_analyze(r.ctx, r.solver, r.matrix));
    assert_int_equal(member_stats(r.ctx, r.solver, 0).status, NZ_ERR_STATE);
    assert_ok(r.ctx, nz_factor(r.ctx, r.solver, r.matrix));
    nz_dense one = nz_member(r.x, 0);
    assert_status(r.ctx, NZ_ERR_SHAPE, nz_solve(r.ctx, r.solver, one, one));
    assert_status(r.ctx, NZ_ERR_SHAPE, nz_solver_copy_member(r.ctx, r.solver, MEMBERS, &copy));
    assert_ok(r.ctx, nz_solver_copy_member(r.ctx, r.solver, 9, &copy));
    assert_ok(r.ctx, nz_solve(r.ctx, copy, nz_member(r.x, 9), nz_member(r.x, 9)));
    assert_solves(r.ctx, r.a.of[9], NZ_OP_NONE, r.b.of[9], nz_member(r.x, 9), 10);

    assert_ok(r.ctx, nz_factor(r.ctx, r.solver, first));
    assert_int_equal(nz_solver_members(r.solver), 1);
    assert_int_equal(member_stats(r.ctx, r.solver, 0).status, NZ_OK);
    assert_ok(r.ctx, nz_context_set_mask(r.ctx, NZ_CPU, MEMBERS, skips));
    assert_ok(r.ctx, nz_solve(r.ctx, r.solver, r.x, r.x));
    assert_unchanged(r.ctx, nz_member(r.x, 4), r.b.of[4]);
    assert_solves(r.ctx, r.a.of[0], NZ_OP_NONE, r.b.of[5], nz_member(r.x, 5), 10);
    assert_int_equal(nz_solver_statistics(r.solver).analyses, 1);
    nz_solver_destroy(copy);
    nz_sparse_destroy(first);
    close_rig(&r);
}

static void members_may_be_rectangular_or_empty(void **state)
{
    (void)state;
    for (int cols = 0; cols <= 3; cols += 3) {
        nz_context *ctx = test_context(NULL);
        uint64_t seed = 2;
        int rows = 2 * cols;
        models a = random_right_sides(&seed, NZ_FLOAT64, 5, rows, cols);
        models b = random_right_sides(&seed, NZ_FLOAT64, 5, rows, 1);
        models room = random_right_sides(&seed, NZ_FLOAT64, 5, cols, 1);
        nz_sparse *matrix = batch_from(ctx, &a, NZ_FLOAT64);
        nz_dense sides = dense_batch_from(ctx, &b, NZ_FLOAT64),
                 x = dense_batch_from(ctx, &room, NZ_FLOAT64);
        assert_ok(ctx, nz_solve_once(ctx, NULL, matrix, sides, x, NULL));
        for (int m = 0; m < 5 && cols > 0; m++)
            assert_solves(ctx, a.of[m], NZ_OP_NONE, b.of[m], nz_member(x, m), 1000);
        nz_sparse_destroy(matrix);
        nz_dense_destroy(&sides);
        nz_dense_destroy(&x);
        models_free(&a);
        models_free(&b);
        models_free(&room);
        test_context_close(ctx);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(skipped_members_keep_their_factors),
        cmocka_unit_test(members_that_were_always_skipped_have_no_factor),
        cmocka_unit_test(sums_products_and_copies_obey_the_mask),
        cmocka_unit_test(each_member_has_its_own_shift),
        cmocka_unit_test(operands_may_be_complex_strided_and_on_the_host),
        cmocka_unit_test(a_solver_goes_between_batches_and_single_systems),
        cmocka_unit_test(members_may_be_rectangular_or_empty),
    };
    return RUN_TESTS(tests);
}
