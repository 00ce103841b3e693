#include "support/budget.h"

#include <stdlib.h>

static void *allocate(void *user, size_t bytes, void *stream)
{
    (void)stream;
    return ((test_budget *)user)->left-- > 0 ? malloc(bytes) : NULL;
}

static void release(void *user, void *data, size_t bytes)
{
    (void)user, (void)bytes;
    free(data);
}

nz_context *test_context_on(test_budget *budget)
{
    budget->left = INT64_MAX;
    return test_context(&(nz_context_options){.host_allocator = {allocate, release, budget}});
}

int64_t test_allocations(const nz_context *ctx)
{
    return nz_context_memory(ctx, NZ_CPU).allocations + nz_context_memory(ctx, NZ_CUDA).allocations;
}
