/* Memory, threads and the asynchronous mode. */
#include "support/budget.h"
#include "support/problem.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double M[] = {4, 1, 2, 3};

static size_t live_bytes(const nz_context *ctx)
{
    return nz_context_memory(ctx, NZ_CPU).bytes + nz_context_memory(ctx, NZ_CUDA).bytes;
}

static void repeated_calls_allocate_nothing(void **state)
{
    (void)state;
    nz_context *ctx = test_context(NULL);
    for (uint64_t trial = 0; trial < 8; trial += test_stride()) {
        uint64_t seed = trial;
        nz_method method = (nz_method)(NZ_METHOD_CHOLESKY + trial % 4);
        model a = random_matrix(&seed, NZ_FLOAT64, 30, method, NZ_HERMITIAN),
              b = random_vectors(&seed, NZ_COMPLEX128, 30, 2);
        nz_sparse *matrix = sparse_from(ctx, a, NZ_FLOAT64, NZ_GENERAL, &seed);
        nz_dense x = dense_from(ctx, b, NZ_COMPLEX128),
                 on_host = nz_row_major(NZ_CPU, NZ_COMPLEX128, 30, 2, b.values);
        nz_solver *solver = NULL;
        assert_ok(ctx, nz_solver_create(ctx, &(nz_solver_options){.method = method}, &solver));
        int64_t before = 0;
        for (int round = 0; round < 3; round++) {
            assert_ok(ctx, nz_factor(ctx, solver, matrix));
            assert_ok(ctx, nz_solve_op(ctx, solver, (nz_op)round, trial < 4 ? x : on_host, x));
            assert_true(round == 0 || test_allocations(ctx) == before);
            before = test_allocations(ctx);
        }
        nz_solver_destroy(solver);
        nz_dense_destroy(&x);
        nz_sparse_destroy(matrix);
        model_free(a);
        model_free(b);
    }
    test_context_close(ctx);
}

static void memory_stays_flat(void **state)
{
    (void)state;
    nz_context *ctx = test_context(NULL);
    model m = model_of(2, 2, M);
    nz_sparse *a = sparse_from(ctx, m, NZ_FLOAT64, NZ_GENERAL, NULL);
    int rounds = test_is_brief() ? 20 : test_device() == NZ_CUDA ? 1000 : 5000;
    nz_solver *solver = NULL;
    size_t settled = 0;
    for (int round = 0; round < 2 * rounds; round++) {
        double x[] = {8, 7};
        nz_dense view = nz_vector(NZ_CPU, NZ_FLOAT64, 2, x);
        if (round == 0 || round >= rounds) {
            nz_solver_destroy(solver);
            assert_ok(ctx, nz_solver_create(ctx, NULL, &solver));
        }
        assert_ok(ctx, nz_factor(ctx, solver, a));
        assert_ok(ctx, nz_solve_op(ctx, solver, NZ_OP_TRANSPOSE, view, view));
        assert_true(fabs(x[0] - 1) + fabs(x[1] - 2) < 1e-14);
        assert_true(round == 0 || live_bytes(ctx) == settled);
        settled = live_bytes(ctx);
    }
    nz_solver_destroy(solver);
    nz_sparse_destroy(a);
    model_free(m);
    test_context_close(ctx);
}

static void too_large_a_factor_is_refused_with_its_size(void **state)
{
    (void)state;
    int side = test_is_brief() ? 40 : 150;
    size_t peak = 0;
    nz_context *owner = test_context(NULL);
    nz_dense x;
    assert_ok(owner,
              nz_dense_create(owner, test_device(), NZ_FLOAT64, (int64_t)side * side, 1, &x));
    for (int round = 0; round < 3; round++) { /* without a limit, with too low a one, with enough */
        nz_context *ctx = test_context(
            &(nz_context_options){.threads = 1, .memory_limit = round == 1 ? peak * 3 / 4 : peak});
        nz_sparse *a = grid_laplacian(owner, side);
        nz_solver *solver = NULL;
        assert_ok(ctx, nz_solver_create(ctx, NULL, &solver));
        assert_ok(ctx, nz_analyze(ctx, solver, a));
        peak = nz_solver_statistics(solver).peak_bytes;
        assert_status(ctx, round == 1 ? NZ_ERR_MEMORY : NZ_OK, nz_factor(ctx, solver, a));
        if (round == 1)
            assert_int_equal(strtoull(strpbrk(nz_context_message(ctx), "123456789"), NULL, 10),
                             peak);
        else
            assert_ok(ctx, nz_solve(ctx, solver, x, x));
        assert_true(round == 1 || nz_context_memory(ctx, test_device()).bytes > peak * 10 / 11);
        nz_solver_destroy(solver);
        nz_sparse_destroy(a);
        test_context_close(ctx);
    }
    nz_dense_destroy(&x);
    test_context_close(owner);
}

/* cmocka's assertions belong to the main thread, so workers only count. */
typedef struct {
    nz_context *ctx;
    nz_sparse *matrix; /* NULL if the solver is shared */
    nz_solver *solver;
    model b, wanted;
    int rounds, wrong;
} worker;

static void *work(void *argument)
{
    worker *w = argument;
    model x = model_create(w->b.rows, 1);
    if (w->matrix)
        w->wrong +=
            nz_solver_create(w->ctx, NULL, &w->solver) || nz_factor(w->ctx, w->solver, w->matrix);
    for (int round = 0; round < w->rounds; round++) {
        w->wrong +=
            nz_solve(w->ctx, w->solver, nz_vector(NZ_CPU, NZ_COMPLEX128, x.rows, w->b.values),
                     nz_vector(NZ_CPU, NZ_COMPLEX128, x.rows, x.values)) != NZ_OK;
        for (int i = 0; i < x.rows; i++)
            w->wrong += !(cabs(x.values[i] - w->wanted.values[i]) < 1e-11);
    }
    model_free(x);
    return NULL;
}

enum { WORKERS = 8 };

static void run_workers(worker *workers)
{
    test_run_threads(work, workers, sizeof *workers, WORKERS);
    for (int k = 0; k < WORKERS; k++) {
        workers[k].rounds = 1;
        workers[k].matrix = NULL;
        work(&workers[k]);
        assert_int_equal(workers[k].wrong, 0);
        model_free(workers[k].b);
        model_free(workers[k].wanted);
        nz_context_destroy(workers[k].ctx);
    }
}

static void threads_keep_their_own_solvers(void **state)
{
    (void)state;
    worker workers[WORKERS];
    nz_sparse *matrices[WORKERS];
    for (int k = 0; k < WORKERS; k++) {
        double f = k + 1;
        model a = model_of(2, 2, (double[]){4 * f, f, 2 * f, 3 * f});
        nz_context *ctx = test_context(NULL);
        matrices[k] = sparse_from(ctx, a, NZ_FLOAT64, NZ_GENERAL, NULL);
        workers[k] = (worker){.ctx = ctx,
                              .matrix = matrices[k],
                              .b = model_of(2, 1, (double[]){6, 8}),
                              .wanted = model_of(2, 1, (double[]){1 / f, 2 / f}),
                              .rounds = test_is_brief() ? 3 : 1000};
        model_free(a);
    }
    run_workers(workers);
    for (int k = 0; k < WORKERS; k++) {
        nz_solver_destroy(workers[k].solver);
        nz_sparse_destroy(matrices[k]);
    }
}

static void threads_share_a_factor_through_its_escalation(void **state)
{
    (void)state;
    uint64_t seed = 5;
    nz_context *ctx = test_context(NULL);
    model a = growth_matrix(&seed, 130);
    nz_sparse *matrix = sparse_from(ctx, a, NZ_FLOAT64, NZ_GENERAL, NULL);
    nz_solver *solver = NULL;
    assert_ok(
        ctx, nz_solver_create(ctx, &(nz_solver_options){.ordering = NZ_ORDERING_NATURAL}, &solver));
    assert_ok(ctx, nz_factor(ctx, solver, matrix));
    assert_int_equal(nz_solver_statistics(solver).pivot_searches, 0);
    worker workers[WORKERS];
    for (int k = 0; k < WORKERS; k++) {
        model b = random_vectors(&seed, NZ_COMPLEX128, a.rows, 1);
        workers[k] = (worker){.ctx = test_context(NULL),
                              .solver = solver,
                              .b = b,
                              .wanted = least_squares_of(a, b, NZ_FLOAT64),
                              .rounds = test_is_brief() ? 1 : 50};
    }
    run_workers(workers);
    assert_in_range(nz_solver_statistics(solver).pivot_searches, 1, 2);
    nz_solver_destroy(solver);
    nz_sparse_destroy(matrix);
    model_free(a);
    test_context_close(ctx);
}

/* Queues one step for `a`, in place, and returns the verdict. Only a good x may replace b. */
static nz_status queue_step(nz_context *ctx, nz_solver *solver, nz_sparse *matrix, model a, model b)
{
    nz_sparse *source = sparse_from(ctx, a, NZ_FLOAT64, NZ_GENERAL, NULL);
    assert_ok(ctx, nz_sparse_set_values(ctx, matrix, nz_sparse_values(source)));
    nz_dense x = dense_from(ctx, b, NZ_FLOAT64);
    int64_t before = test_allocations(ctx);
    assert_ok(ctx, nz_factor_async(ctx, solver, matrix));
    assert_ok(ctx, nz_solve_async(ctx, solver, NZ_OP_NONE, x, x));
    nz_status status = nz_solver_wait(ctx, solver);
    assert_int_equal(test_allocations(ctx), before);
    model found = model_from(ctx, x);
    if (status <= NZ_NEAR_SINGULAR)
        assert_true(backward_error_of(a, found, b) <= 1e-14);
    model_free(found);
    nz_dense_destroy(&x);
    nz_sparse_destroy(source);
    return status;
}

static void queued_calls_are_checked(void **state)
{
    (void)state;
    nz_context *ctx = test_context(NULL);
    for (uint64_t trial = 0; trial < 6; trial += test_stride()) {
        uint64_t seed = trial;
        nz_method method = (nz_method)(NZ_METHOD_CHOLESKY + trial % 3);
        model a = random_matrix(&seed, NZ_FLOAT64, 25, method, NZ_HERMITIAN), x;
        model b = random_vectors(&seed, NZ_FLOAT64, 25, trial < 3 ? 1 : 35);
        nz_sparse *matrix = sparse_from(ctx, a, NZ_FLOAT64, NZ_GENERAL, NULL);
        nz_solver *solver = NULL;
        assert_ok(ctx,
                  nz_solver_create(
                      ctx, &(nz_solver_options){.method = method, .mixed_precision = trial == 3},
                      &solver));
        assert_status(ctx, NZ_ERR_STATE, nz_factor_async(ctx, solver, matrix));
        assert_ok(ctx, nz_factor(ctx, solver, matrix));
        assert_ok(ctx, solve_model(ctx, solver, NZ_OP_NONE, b, NZ_FLOAT64, 25, &x));
        for (int k = 0; k < 25 * 25; k++)
            a.values[k] *= 1000;
        assert_ok(ctx, queue_step(ctx, solver, matrix, a, b));
        AT(b, 3, b.cols - 1) = NAN;
        assert_status(ctx, NZ_ERR_NOT_FINITE, queue_step(ctx, solver, matrix, a, b));
        AT(b, 3, b.cols - 1) = 1;
        assert_ok(ctx, queue_step(ctx, solver, matrix, a, b));
        for (int k = 0; k < 25; k++)
            AT(a, 7, k) = AT(a, k, 7) = 0;
        assert_true(queue_step(ctx, solver, matrix, a, b) > NZ_NEAR_SINGULAR);
        nz_solver_destroy(solver);
        nz_sparse_destroy(matrix);
        for (int k = 0; k < 3; k++)
            model_free((model[]){a, b, x}[k]);
    }
    test_context_close(ctx);
}

static void a_waiting_solve_mends_what_a_queued_one_cannot(void **state)
{
    (void)state;
    uint64_t seed = 6;
    nz_context *ctx = test_context(NULL);
    model a = growth_matrix(&seed, 130), b = random_vectors(&seed, NZ_FLOAT64, 130, 1), x;
    nz_sparse *matrix = sparse_from(ctx, a, NZ_FLOAT64, NZ_GENERAL, NULL);
    nz_solver *solver = NULL;
    assert_ok(
        ctx, nz_solver_create(ctx, &(nz_solver_options){.ordering = NZ_ORDERING_NATURAL}, &solver));
    assert_ok(ctx, nz_factor(ctx, solver, matrix));
    assert_status(ctx, NZ_ERR_INACCURATE, queue_step(ctx, solver, matrix, a, b));
    assert_ok(ctx, solve_model(ctx, solver, NZ_OP_NONE, b, NZ_FLOAT64, 130, &x));
    assert_true(backward_error_of(a, x, b) <= 1e-14);
    assert_ok(ctx, queue_step(ctx, solver, matrix, a, b));
    nz_solver_destroy(solver);
    nz_sparse_destroy(matrix);
    for (int k = 0; k < 3; k++)
        model_free((model[]){a, b, x}[k]);
    test_context_close(ctx);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(repeated_calls_allocate_nothing),
        cmocka_unit_test(memory_stays_flat),
        cmocka_unit_test(too_large_a_factor_is_refused_with_its_size),
        cmocka_unit_test(threads_keep_their_own_solvers),
        cmocka_unit_test(threads_share_a_factor_through_its_escalation),
        cmocka_unit_test(queued_calls_are_checked),
        cmocka_unit_test(a_waiting_solve_mends_what_a_queued_one_cannot),
    };
    return RUN_TESTS(tests);
}
