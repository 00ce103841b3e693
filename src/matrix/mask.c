#include "matrix/mask.h"

#include "core/scalar.h"
#include "core/scratch.h"
#include "matrix/arrays.h"
#include "matrix/steps.h"

#include <inttypes.h>
#include <nonzero/batch.h>

nz_status nz_context_set_mask(nz_context *ctx, nz_device device, int64_t members,
                              const uint8_t *skip)
{
    NZ_ENTER(ctx, true);
    if (skip && members < 2)
        return nz_fail(ctx, NZ_ERR_SHAPE, "a mask needs a batch of 2 or more, not of %" PRId64,
                       members);
    if (skip && device != NZ_CPU && (device != ctx->device || !ctx->backend->reaches(ctx, skip)))
        return nz_fail(ctx, NZ_ERR_INVALID,
                       "the mask lies neither in host memory nor on the context's device");
    ctx->mask = skip ? (nz_mask){skip, device, members} : (nz_mask){0};
    return NZ_OK;
}

nz_status nz_check_mask(nz_context *ctx, int64_t members)
{
    if (ctx->mask.skip && members > 1 && members != ctx->mask.members)
        return nz_fail(ctx, NZ_ERR_SHAPE,
                       "the mask is for a batch of %" PRId64 ", not for one of %" PRId64,
                       ctx->mask.members, members);
    return NZ_OK;
}

static void *take_beside(nz_context *ctx, nz_spared *spared, int64_t count, size_t size)
{
    return spared->output.device == ctx->device ? nz_scratch(ctx, count, size)
                                                : nz_take(ctx, &spared->pool, count, size);
}

/* A GPU takes all members in one launch, and the host only visits those that it copies. */
nz_status nz_copy_members(nz_context *ctx, const uint8_t *only, nz_dense from, nz_dense to)
{
    enum { ENTRIES_IN_SHARE = 16 };
    nz_copy_marked_job job = {{from, to}, only, nz_ceil_div(to.rows * to.cols, ENTRIES_IN_SHARE)};
    if (to.device != NZ_CPU)
        return NZ_RUN(ctx, to.device, nz_copy_marked, job.shares * to.batch, &job);
    for (int64_t first = 0, past; first < to.batch; first = past + 1) {
        for (past = first; past < to.batch && only[past];)
            past++;
        if (past > first)
            RETURN_IF_FAILED(nz_queue_copy(ctx, nz_member_range(from, first, past - first),
                                           nz_member_range(to, first, past - first)));
    }
    return NZ_OK;
}

nz_status nz_set_aside(nz_context *ctx, nz_dense output, nz_spared *spared)
{
    const nz_mask *mask = &ctx->mask;
    *spared = (nz_spared){.output = output};
    RETURN_IF_FAILED(nz_check_mask(ctx, output.batch));
    if (!mask->skip || output.batch < 2 || nz_scalars_in(output) == 0)
        return NZ_OK;
    bool beside = mask->device == output.device;
    uint8_t *skip = beside ? (uint8_t *)mask->skip : take_beside(ctx, spared, mask->members, 1);
    void *kept = take_beside(ctx, spared, nz_scalars_in(output), nz_type_size(output.type));
    if (!skip || !kept)
        return nz_out_of_memory(ctx);
    spared->kept = nz_packed_like(output, output.device, kept);
    if (!beside)
        RETURN_IF_FAILED(nz_copy_bytes(ctx, output.device, skip, mask->device, mask->skip,
                                       (size_t)mask->members));
    RETURN_IF_FAILED(nz_copy_members(ctx, skip, output, spared->kept));
    spared->skip = skip;
    return NZ_OK;
}

nz_status nz_put_back(nz_context *ctx, nz_spared *spared, nz_status status)
{
    nz_status own =
        spared->skip ? nz_copy_members(ctx, spared->skip, spared->kept, spared->output) : NZ_OK;
    spared->skip = NULL;
    if (spared->pool.last)
        nz_pool_free(&spared->pool);
    return status == NZ_OK ? own : status;
}
