#include "support/failing.h"

#include <stdatomic.h>
#include <stdlib.h>

static void *allocate_until(void *left, size_t bytes, void *stream)
{
    (void)stream;
    return atomic_fetch_sub((atomic_int *)left, 1) == 0 ? NULL : malloc(bytes);
}

static void release(void *left, void *data, size_t bytes)
{
    (void)left, (void)bytes;
    free(data);
}

/* Each block on a GPU has a header on the host, so the host's hooks reach them all. */
void fail_each_allocation(nz_status (*work)(nz_context *ctx))
{
    atomic_int left = -1;
    nz_context *ctx =
        test_context(&(nz_context_options){.host_allocator = {allocate_until, release, &left}});
    for (int failing = 0; left < 0; failing++) {
        nz_context_trim(ctx);
        left = failing;
        nz_status status = work(ctx);
        assert_status(ctx, left < 0 ? NZ_ERR_MEMORY : NZ_OK, status);
    }
    left = -1;
    test_context_close(ctx);
}
