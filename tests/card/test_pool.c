/* The card's memory among several streams, threads and captures. */
#include "card.h"
#include "core/context.h"
#include "support/test.h"

#include <pthread.h>
#include <unistd.h>

enum { LENGTH = 1000 };

static cudaStream_t new_stream(unsigned flags)
{
    cudaStream_t stream;
    assert_cuda(cudaStreamCreateWithFlags(&stream, flags));
    return stream;
}

static nz_dense new_vector(nz_context *ctx, int64_t length)
{
    nz_dense vector;
    assert_ok(ctx, nz_dense_create(ctx, NZ_CUDA, NZ_FLOAT64, length, 1, &vector));
    return vector;
}

static void delay(void *unused)
{
    (void)unused;
    usleep(100000);
}

static void a_block_is_not_reused_while_a_stream_needs_it(void **state)
{
    (void)state;
    nz_context *ctx = test_context(NULL);
    cudaStream_t other = new_stream(cudaStreamNonBlocking);
    nz_dense vector = new_vector(ctx, LENGTH);
    void *address = vector.data;
    assert_cuda(cudaMemsetAsync(address, 0xff, LENGTH * sizeof(double), other));
    assert_cuda(cudaLaunchHostFunc(other, delay, NULL));
    assert_cuda(cudaMemsetAsync(address, 0xff, LENGTH * sizeof(double), other));
    for (int round = 0; round < 1000; round++) {
        nz_dense_destroy(&vector);
        vector = new_vector(ctx, LENGTH);
        if (vector.data == address)
            assert_cuda(cudaStreamQuery(other));
    }
    assert_cuda(cudaStreamQuery(other));
    nz_dense_destroy(&vector);
    assert_cuda(cudaStreamDestroy(other));
    test_context_close(ctx);
}

typedef struct {
    cudaStream_t stream;
    nz_dense orphan; /* whose context is gone */
    nz_status status;
} errand;

static void *come_and_go(void *argument)
{
    errand *work = argument;
    nz_status status;
    nz_context *ctx = NULL;
    nz_dense copy = {0};
    double host[LENGTH];
    TRY(nz_context_create(&(nz_context_options){.device = NZ_CUDA, .stream = work->stream}, &ctx));
    TRY(nz_dense_create(ctx, NZ_CUDA, NZ_FLOAT64, LENGTH, 1, &copy));
    TRY(nz_dense_copy(ctx, work->orphan, copy));
    TRY(nz_dense_copy(ctx, copy, nz_vector(NZ_CPU, NZ_FLOAT64, LENGTH, host)));
done:
    nz_dense_destroy(&work->orphan);
    nz_dense_destroy(&copy);
    nz_context_destroy(ctx);
    work->status = status;
    return NULL;
}

static void capture_beside_a_thread(unsigned stream_flags)
{
    nz_context *ctx = test_context(NULL);
    nz_dense target = new_vector(ctx, LENGTH);
    errand work = {new_stream(cudaStreamNonBlocking), new_vector(ctx, LENGTH), NZ_OK};
    nz_context_destroy(ctx);
    cudaStream_t stream = new_stream(stream_flags);
    cudaGraph_t graph;
    pthread_t thread;
    assert_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    assert_cuda(cudaMemsetAsync(target.data, 0, LENGTH * sizeof(double), stream));
    assert_int_equal(pthread_create(&thread, NULL, come_and_go, &work), 0);
    pthread_join(thread, NULL);
    assert_cuda(cudaStreamEndCapture(stream, &graph));
    assert_int_equal(work.status, NZ_OK);
    assert_cuda(cudaGraphDestroy(graph));
    assert_cuda(cudaStreamDestroy(stream));
    assert_cuda(cudaStreamDestroy(work.stream));
    nz_dense_destroy(&target);
}

static void a_capture_survives_other_threads(void **state)
{
    (void)state;
    capture_beside_a_thread(cudaStreamNonBlocking);
}

/* Such a capture is also spoilt by any use of CUDA's default stream. */
static void a_capture_of_a_blocking_stream_survives_too(void **state)
{
    (void)state;
    capture_beside_a_thread(cudaStreamDefault);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_block_is_not_reused_while_a_stream_needs_it),
        cmocka_unit_test(a_capture_survives_other_threads),
        cmocka_unit_test(a_capture_of_a_blocking_stream_survives_too),
    };
    return RUN_TESTS(tests);
}
