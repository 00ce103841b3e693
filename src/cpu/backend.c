#include "cpu/backend.h"

#include "cpu/host_memory.h"

#include <string.h>

static bool reaches(nz_context *ctx, const void *data)
{
    (void)ctx, (void)data;
    return true;
}

static size_t free_bytes(nz_context *ctx)
{
    (void)ctx;
    return nz_host_memory();
}

static nz_status copy(nz_context *ctx, void *to, const void *from, size_t bytes)
{
    (void)ctx;
    if (bytes)
        memmove(to, from, bytes);
    return NZ_OK;
}

static nz_status zero(nz_context *ctx, void *data, size_t bytes)
{
    (void)ctx;
    if (bytes)
        memset(data, 0, bytes);
    return NZ_OK;
}

static nz_status wait_for_nothing(nz_context *ctx)
{
    (void)ctx;
    return NZ_OK;
}

const nz_backend nz_cpu_backend = {
    .reaches = reaches,
    .free_bytes = free_bytes,
    .upload = copy,
    .download = copy,
    .copy = copy,
    .zero = zero,
    .wait = wait_for_nothing,
    .dense = &nz_cpu_dense_ops,
    .formats = &nz_cpu_format_ops,
    .matrix = &nz_cpu_matrix_ops,
    .products = &nz_cpu_product_ops,
    .engine = &nz_cpu_engine,
    .factors = &nz_cpu_factor_ops,
    .sparse_product = &nz_cpu_sparse_product,
    .sparse_sum = &nz_cpu_sparse_sum,
    .triangular = &nz_cpu_triangular,
};
