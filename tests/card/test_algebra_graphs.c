/* Kept products and sums and triangular solves, replayed as one CUDA graph. */
#include "card.h"
#include "support/rows.h"

#include <stdlib.h>

typedef struct {
    nz_context *ctx;
    nz_sparse *a, *product, *sum;
    nz_dense b, x, singular_row;
} pipeline;

/* Solves with the lower triangle of A^T A + A, where A has a large diagonal. */
static void queue_work(pipeline *p)
{
    const nz_scalar one = nz_real(1);
    nz_triangular_options lower = {NZ_LOWER, .singular_row = p->singular_row.data,
                                   .asynchronous = true};
    assert_ok(p->ctx, nz_sparse_multiply_into(p->ctx, one, NZ_OP_TRANSPOSE, p->a, NZ_OP_NONE, p->a,
                                              one, NULL, p->product));
    assert_ok(p->ctx, nz_sparse_add_into(p->ctx, one, p->product, one, p->a, p->sum));
    assert_ok(p->ctx, nz_triangular_solve(p->ctx, &lower, one, p->sum, p->b, p->x));
}

static void draw_values(pipeline *p, uint64_t *seed, plain_rows *rows)
{
    for (int64_t i = 0; i < rows->rows; i++)
        for (int64_t k = rows->start[i]; k < rows->start[i + 1]; k++)
            rows->value[k] = random_uniform(seed, 0, 0.01) + (rows->col[k] == i);
    nz_dense values = nz_vector(NZ_CPU, NZ_FLOAT64, rows->start[rows->rows], rows->value);
    assert_ok(p->ctx, nz_sparse_set_values(p->ctx, p->a, values));
    assert_ok(p->ctx, nz_dense_copy(p->ctx, nz_row_range(values, 0, rows->rows), p->b));
}

static void a_graph_gives_the_bits_of_plain_calls(void **state)
{
    (void)state;
    uint64_t seed = 5;
    const int64_t n = test_is_brief() ? 2500 : 30000;
    cudaStream_t stream;
    assert_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    pipeline p = {.ctx = test_context(&(nz_context_options){.stream = stream})};
    nz_context *ctx = p.ctx;
    plain_rows rows = rows_create(n, n, 4 * n);
    for (int64_t i = 0, k = 0; i < n; rows.start[++i] = k)
        for (int64_t j = i, left = 4; left-- > 0 && j < n; j += 1 + random_below(&seed, 900))
            rows.col[k++] = j;
    p.a = sparse_of_rows(ctx, &rows);
    assert_ok(ctx, nz_dense_create(ctx, NZ_CUDA, NZ_FLOAT64, n, 1, &p.b));
    assert_ok(ctx, nz_dense_create(ctx, NZ_CUDA, NZ_FLOAT64, n, 1, &p.x));
    assert_ok(ctx, nz_dense_create(ctx, NZ_CUDA, NZ_FLOAT64, 1, 1, &p.singular_row));
    assert_ok(ctx, nz_sparse_multiply(ctx, nz_real(1), NZ_OP_TRANSPOSE, p.a, NZ_OP_NONE, p.a,
                                      nz_real(0), NULL, &p.product));
    assert_ok(ctx, nz_sparse_add(ctx, nz_real(1), p.product, nz_real(1), p.a, &p.sum));
    queue_work(&p);

    cudaGraph_t graph;
    cudaGraphExec_t replay;
    assert_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    queue_work(&p);
    assert_cuda(cudaStreamEndCapture(stream, &graph));
    assert_cuda(cudaGraphInstantiate(&replay, graph, 0));
    double *replayed = malloc(2 * n * sizeof *replayed), *called = replayed + n;
    for (int round = 0; round < test_samples(2, 20); round++) {
        int64_t row = 0;
        draw_values(&p, &seed, &rows);
        assert_cuda(cudaGraphLaunch(replay, stream));
        assert_ok(ctx, nz_dense_copy(ctx, p.x, nz_vector(NZ_CPU, NZ_FLOAT64, n, replayed)));
        assert_ok(ctx, nz_dense_copy(ctx, p.singular_row, nz_vector(NZ_CPU, NZ_FLOAT64, 1, &row)));
        assert_int_equal(row, -1);
        queue_work(&p);
        assert_ok(ctx, nz_dense_copy(ctx, p.x, nz_vector(NZ_CPU, NZ_FLOAT64, n, called)));
        assert_memory_equal(replayed, called, n * sizeof *called);
    }
    free(replayed);
    assert_cuda(cudaGraphExecDestroy(replay));
    assert_cuda(cudaGraphDestroy(graph));
    nz_dense_destroy(&p.b);
    nz_dense_destroy(&p.x);
    nz_dense_destroy(&p.singular_row);
    DESTROY_ALL(p.a, p.product, p.sum);
    rows_free(&rows);
    test_context_close(ctx);
    assert_cuda(cudaStreamDestroy(stream));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_graph_gives_the_bits_of_plain_calls)};
    return RUN_TESTS(tests);
}
