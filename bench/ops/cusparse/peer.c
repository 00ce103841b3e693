#include "peer.h"

const nz_device peer_device = NZ_CUDA;
cusparseHandle_t handle;

static void *take_from_pool(void *user, size_t bytes, void *stream)
{
    (void)user;
    void *data = NULL;
    return cudaMallocAsync(&data, bytes, stream) == cudaSuccess ? data : NULL;
}

static void return_to_pool(void *user, void *data, size_t bytes)
{
    (void)user, (void)bytes;
    CHECK(cudaFreeAsync(data, 0));
}

const nz_allocator peer_allocator = {take_from_pool, return_to_pool, NULL};

void peer_open(void)
{
    cudaMemPool_t pool;
    CHECK(cusparseCreate(&handle));
    CHECK(cudaDeviceGetDefaultMemPool(&pool, 0));
    CHECK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &(uint64_t){UINT64_MAX}));
}

peer_type peer_type_of(nz_type type)
{
    static const double doubles[] = {1, 0};
    static const float floats[] = {1, 0};
    if (type == NZ_FLOAT64)
        return (peer_type){CUDA_R_64F, CUDA_R_64F, doubles, doubles + 1};
    cudaDataType half = type == NZ_FLOAT16 ? CUDA_R_16F : CUDA_R_16BF;
    return (peer_type){type == NZ_FLOAT32 ? CUDA_R_32F : half, CUDA_R_32F, floats, floats + 1};
}

cusparseDnVecDescr_t peer_vector(nz_dense view)
{
    cusparseDnVecDescr_t vector;
    CHECK(cusparseCreateDnVec(&vector, view.rows, view.data, peer_type_of(view.type).stored));
    return vector;
}

cusparseDnMatDescr_t peer_dense(nz_dense view)
{
    cusparseDnMatDescr_t matrix;
    CHECK(cusparseCreateDnMat(&matrix, view.rows, view.cols, view.row_stride, view.data,
                              peer_type_of(view.type).stored, CUSPARSE_ORDER_ROW));
    return matrix;
}

void *peer_buffer(size_t bytes)
{
    void *buffer = NULL;
    CHECK(cudaMallocAsync(&buffer, bytes + 1, 0));
    return buffer;
}
