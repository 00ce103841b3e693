/* What only a real card can show: the order of streams, graphs, and races between blocks. */
#include "card.h"
#include "core/context.h"
#include "support/budget.h"
#include "support/patterns.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A factored system on the card, whose matrix borrows `values`. */
typedef struct {
    nz_context *ctx;
    cudaStream_t stream;
    nz_sparse *a;
    nz_solver *solver;
    nz_dense values, b, x;
    double *host_values, *host_b, *host_x; /* pinned */
} rig;

static double *pinned(int64_t count)
{
    void *data;
    assert_cuda(cudaMallocHost(&data, count * sizeof(double)));
    return data;
}

static void send(const rig *r, nz_dense to, const double *from)
{
    assert_cuda(
        cudaMemcpyAsync(to.data, from, to.rows * sizeof *from, cudaMemcpyDefault, r->stream));
}

static void fetch(const rig *r)
{
    assert_cuda(cudaMemcpyAsync(r->host_x, r->x.data, r->x.rows * sizeof(double), cudaMemcpyDefault,
                                r->stream));
    assert_cuda(cudaStreamSynchronize(r->stream));
}

/* A dominant grid matrix that suits the method; the solution is all ones. */
static rig rig_open(int32_t side, int32_t block, nz_method method)
{
    rig r = {0};
    side = test_is_brief() ? (side + 3) / 4 : side;
    nz_csr grid = grid_pattern(side, block);
    int64_t n = grid.rows, nnz = grid.start[n], *col = malloc(nnz * sizeof *col);
    assert_cuda(cudaStreamCreateWithFlags(&r.stream, cudaStreamNonBlocking));
    r.ctx = test_context(&(nz_context_options){.stream = r.stream});
    r.host_values = pinned(nnz), r.host_b = pinned(n), r.host_x = pinned(n);
    for (int64_t i = 0; i < n; i++) {
        r.host_b[i] = 0;
        for (int64_t p = grid.start[i]; p < grid.start[i + 1]; p++) {
            int64_t j = col[p] = grid.col[p];
            double diagonal = (method == NZ_METHOD_LDLT && i % 3 == 0 ? -6 : 6) * block;
            r.host_values[p] =
                i == j ? diagonal : sin((double)(i + j + (method == NZ_METHOD_LU) * i));
            r.host_b[i] += r.host_values[p];
        }
    }
    assert_ok(r.ctx, nz_dense_create(r.ctx, NZ_CUDA, NZ_FLOAT64, nnz, 1, &r.values));
    assert_ok(r.ctx, nz_dense_create(r.ctx, NZ_CUDA, NZ_FLOAT64, n, 1, &r.b));
    assert_ok(r.ctx, nz_dense_create(r.ctx, NZ_CUDA, NZ_FLOAT64, n, 1, &r.x));
    send(&r, r.values, r.host_values);
    send(&r, r.b, r.host_b);

    nz_pattern *pattern;
    nz_indices indices = {.rows = n,
                          .cols = n,
                          .entries = nnz,
                          .row = grid.start,
                          .col = col,
                          .index_type = NZ_INT64};
    assert_ok(r.ctx, nz_pattern_create(r.ctx, &indices, &pattern));
    assert_ok(r.ctx, nz_sparse_on_pattern(r.ctx, pattern, r.values, NZ_BORROW, &r.a));
    assert_ok(r.ctx, nz_solver_create(r.ctx, &(nz_solver_options){.method = method}, &r.solver));
    assert_ok(r.ctx, nz_factor(r.ctx, r.solver, r.a));
    assert_ok(r.ctx, nz_solve(r.ctx, r.solver, r.b, r.x));
    nz_pattern_destroy(pattern);
    pattern_free(&grid);
    free(col);
    return r;
}

static void rig_close(rig *r)
{
    nz_solver_destroy(r->solver);
    nz_sparse_destroy(r->a);
    nz_dense_destroy(&r->values);
    nz_dense_destroy(&r->b);
    nz_dense_destroy(&r->x);
    test_context_close(r->ctx);
    assert_cuda(cudaFreeHost(r->host_values));
    assert_cuda(cudaFreeHost(r->host_b));
    assert_cuda(cudaFreeHost(r->host_x));
    assert_cuda(cudaStreamDestroy(r->stream));
}

static void scale_values(const rig *r, double factor)
{
    for (int64_t p = 0; p < r->values.rows; p++)
        r->host_values[p] *= factor;
    send(r, r->values, r->host_values);
}

static void assert_solution(const rig *r, double expected)
{
    fetch(r);
    for (int64_t i = 0; i < r->x.rows; i++)
        assert_true(fabs(r->host_x[i] / expected - 1) < 1e-12);
}

static void delay(void *unused)
{
    (void)unused;
    usleep(5000);
}

static void work_follows_a_stream_that_changes(void **state)
{
    (void)state;
    rig r = rig_open(10, 1, NZ_METHOD_LU);
    for (int round = 1; round <= test_samples(10, 100); round++) {
        assert_cuda(cudaStreamDestroy(r.stream));
        assert_cuda(cudaStreamCreateWithFlags(&r.stream, cudaStreamNonBlocking));
        nz_context_set_stream(r.ctx, r.stream);
        assert_cuda(cudaMemsetAsync(r.values.data, 0xff, r.values.rows * sizeof(double), r.stream));
        assert_cuda(cudaMemsetAsync(r.b.data, 0xff, r.b.rows * sizeof(double), r.stream));
        assert_cuda(cudaLaunchHostFunc(r.stream, delay, NULL));
        scale_values(&r, 2);
        send(&r, r.b, r.host_b);
        assert_ok(r.ctx, nz_factor(r.ctx, r.solver, r.a));
        assert_ok(r.ctx, nz_solve(r.ctx, r.solver, r.b, r.x));
        assert_solution(&r, ldexp(1, -round));
    }
    rig_close(&r);
}

static void a_graph_replays_refactor_and_solve(void **state)
{
    (void)state;
    for (nz_method method = NZ_METHOD_CHOLESKY; method <= NZ_METHOD_LU; method++) {
        rig r = rig_open(60, 3, method);
        cudaGraph_t graph;
        cudaGraphExec_t step;
        assert_cuda(cudaStreamBeginCapture(r.stream, cudaStreamCaptureModeGlobal));
        assert_ok(r.ctx, nz_factor_async(r.ctx, r.solver, r.a));
        assert_ok(r.ctx, nz_solve_async(r.ctx, r.solver, NZ_OP_NONE, r.b, r.x));
        assert_cuda(cudaStreamEndCapture(r.stream, &graph));
        assert_cuda(cudaGraphInstantiate(&step, graph, 0));
        for (int round = 1; round <= 3; round++) {
            scale_values(&r, 3);
            assert_cuda(cudaGraphLaunch(step, r.stream));
            assert_ok(r.ctx, nz_solver_wait(r.ctx, r.solver));
            assert_solution(&r, pow(3, -round));
        }
        scale_values(&r, NAN);
        assert_cuda(cudaGraphLaunch(step, r.stream));
        assert_status(r.ctx, NZ_ERR_NOT_FINITE, nz_solver_wait(r.ctx, r.solver));
        assert_cuda(cudaGraphExecDestroy(step));
        assert_cuda(cudaGraphDestroy(graph));
        rig_close(&r);
    }
}

static size_t free_on_card(void)
{
    size_t available = 0, total = 0;
    assert_cuda(cudaMemGetInfo(&available, &total));
    return available;
}

/* NZ_ROUNDS refactorizations and solves, by default 200 or, if brief, 2. */
static void *repeat(void *argument)
{
    const rig *r = argument;
    const char *asked = getenv("NZ_ROUNDS");
    const long usual = test_is_brief() ? 2 : 200;
    size_t bytes = r->x.rows * sizeof(double);
    assert_solution(r, 1);
    double *first = memcpy(malloc(bytes), r->host_x, bytes);
    int64_t allocations = test_allocations(r->ctx);
    for (long left = asked ? strtol(asked, NULL, 10) : usual; left > 0; left--) {
        assert_cuda(cudaMemsetAsync(r->x.data, 0xff, bytes, r->stream));
        assert_ok(r->ctx, nz_factor(r->ctx, r->solver, r->a));
        assert_ok(r->ctx, nz_solve(r->ctx, r->solver, r->b, r->x));
        fetch(r);
        assert_int_equal(memcmp(first, r->host_x, bytes), 0);
    }
    assert_int_equal(test_allocations(r->ctx), allocations);
    free(first);
    return NULL;
}

enum { METHODS = 3 };

static rig rig_for(int k)
{
    return rig_open(72 / (k + 1), k + 1, (nz_method)(NZ_METHOD_CHOLESKY + k));
}

static void bits_repeat_and_memory_stays_flat(void **state)
{
    (void)state;
    for (int k = 0; k < METHODS; k++) {
        rig r = rig_for(k);
        assert_ok(r.ctx, nz_factor(r.ctx, r.solver, r.a));
        size_t available = free_on_card();
        repeat(&r);
        if (!test_is_brief()) /* a slow tool takes memory of its own */
            assert_int_equal(free_on_card(), available);
        rig_close(&r);
    }
}

/* The three compete with one another, and with a larger solver whose stream never runs dry. */
static void bits_repeat_on_a_busy_card(void **state)
{
    (void)state;
    if (!test_threads_overlap())
        skip();
    rig rival = rig_open(100, 2, NZ_METHOD_CHOLESKY), rigs[METHODS];
    pthread_t threads[METHODS];
    for (int k = 0; k < METHODS; k++)
        rigs[k] = rig_for(k);
    for (int k = 0; k < METHODS; k++)
        assert_int_equal(pthread_create(&threads[k], NULL, repeat, &rigs[k]), 0);
    for (int k = 0; k < METHODS; k++)
        while (pthread_tryjoin_np(threads[k], NULL) != 0) {
            for (int queued = 0; queued < test_samples(5, 20); queued++)
                assert_ok(rival.ctx, nz_factor_async(rival.ctx, rival.solver, rival.a));
            assert_ok(rival.ctx, nz_solver_wait(rival.ctx, rival.solver));
        }
    for (int k = 0; k < METHODS; k++)
        rig_close(&rigs[k]);
    rig_close(&rival);
}

static bool stop_a_factorization(void *asked_at, const char *phase, double fraction)
{
    double *time = asked_at;
    bool stop = *time == 0 && strcmp(phase, "factorization") == 0 && fraction > 0.05;
    *time = stop ? nz_now_ms() : *time;
    return !stop;
}

/* An arrow whose full column comes first fills in completely. */
static void a_factorization_stops_when_cancelled(void **state)
{
    (void)state;
    enum { N = 30000, ENTRIES = 2 * N };
    if (test_is_brief())
        skip();
    static int32_t row[ENTRIES], col[ENTRIES];
    static double value[ENTRIES], x[N];
    for (int32_t i = 0; i < N; i++) {
        row[i] = col[i] = row[N + i] = i;
        value[i] = N, value[N + i] = 1;
        x[i] = i == 0 ? 2 * N : N + 1;
    }
    double asked_at = 0;
    nz_context *ctx = test_context(
        &(nz_context_options){.progress = stop_a_factorization, .progress_user = &asked_at});
    nz_indices arrow = {
        NZ_COO, N, N, ENTRIES, row, col, .symmetry = NZ_SYMMETRIC, .triangle = NZ_LOWER};
    nz_sparse *a = NULL;
    nz_solver *solver = NULL;
    nz_dense view = nz_vector(NZ_CPU, NZ_FLOAT64, N, x);
    assert_ok(ctx,
              nz_sparse_create(ctx, &arrow, nz_vector(NZ_CPU, NZ_FLOAT64, ENTRIES, value), &a));
    assert_ok(
        ctx, nz_solver_create(ctx, &(nz_solver_options){.ordering = NZ_ORDERING_NATURAL}, &solver));
    assert_status(ctx, NZ_ERR_CANCELLED, nz_factor(ctx, solver, a));
    double waited = nz_now_ms() - asked_at;
    assert_status(ctx, NZ_ERR_STATE, nz_solve(ctx, solver, view, view));
    assert_ok(ctx, nz_factor(ctx, solver, a));
    print_message("stopped after %.1f ms, of %.0f\n", waited,
                  nz_solver_statistics(solver).factor_ms);
    assert_true(waited < nz_solver_statistics(solver).factor_ms / 2);
    assert_ok(ctx, nz_solve(ctx, solver, view, view));
    for (int32_t i = 0; i < N; i++)
        assert_true(fabs(x[i] - 1) < 1e-12);
    nz_solver_destroy(solver);
    nz_sparse_destroy(a);
    test_context_close(ctx);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(work_follows_a_stream_that_changes),
        cmocka_unit_test(a_graph_replays_refactor_and_solve),
        cmocka_unit_test(bits_repeat_and_memory_stays_flat),
        cmocka_unit_test(bits_repeat_on_a_busy_card),
        cmocka_unit_test(a_factorization_stops_when_cancelled),
    };
    return RUN_TESTS(tests);
}
