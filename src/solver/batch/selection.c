/* Which members of its slice a crew works on, and what the host fetches of them from a GPU. */
#include "core/processor.h"
#include "core/scratch.h"
#include "matrix/steps.h"
#include "solver/batch/batch.h"

NZ_CLONED static nz_member_flags unite(const nz_member_flags *flags, int32_t count,
                                       nz_having wanted)
{
    nz_member_flags any = 0;
    for (int32_t k = 0; k < count; k++)
        any |= nz_has(flags[k], wanted) ? flags[k] : 0;
    return any;
}

NZ_CLONED static void skip_others(const nz_member_flags *flags, int32_t count, nz_having wanted,
                                  uint8_t *restrict skip)
{
    for (int32_t k = 0; k < count; k++)
        skip[k] = !nz_has(flags[k], wanted);
}

NZ_CLONED static void change_unskipped(nz_member_flags *restrict flags, int32_t count,
                                       const uint8_t *skip, nz_member_flags cleared,
                                       nz_member_flags set)
{
    for (int32_t k = 0; k < count; k++)
        flags[k] = skip[k] ? flags[k] : (flags[k] & ~cleared) | set;
}

NZ_CLONED static int32_t count_skipped(const uint8_t *skip, int32_t count)
{
    int32_t skipped = 0;
    for (int32_t k = 0; k < count; k++)
        skipped += skip[k];
    return skipped;
}

nz_member_flags nz_flags_among(const nz_crew *crew, nz_having wanted)
{
    return unite(crew->flags, crew->count, wanted);
}

void nz_select(nz_crew *crew, nz_having wanted)
{
    skip_others(crew->flags, crew->count, wanted, crew->skip);
}

void nz_change_selected(nz_crew *crew, nz_member_flags cleared, nz_member_flags set)
{
    change_unskipped(crew->flags, crew->count, crew->skip, cleared, set);
}

int32_t nz_count_selected(const nz_crew *crew)
{
    return crew->count - count_skipped(crew->skip, crew->count);
}

nz_status nz_confine(nz_crew *crew)
{
    nz_context *ctx = &crew->ctx;
    crew->live = nz_count_selected(crew);
    ctx->slice.skip = crew->live < crew->count ? crew->device_skip : NULL;
    if (ctx->device == NZ_CPU || !ctx->slice.skip || crew->live == 0)
        return NZ_OK;
    return ctx->backend->upload(ctx, crew->device_skip, crew->skip, (size_t)crew->count);
}

nz_status nz_confine_to(nz_crew *crew, nz_having wanted)
{
    nz_select(crew, wanted);
    return nz_confine(crew);
}

nz_status nz_narrow_down(nz_crew *crew, const nz_sieve *sieve)
{
    nz_context *ctx = &crew->ctx;
    const nz_lanes *lanes = crew->batch->solver->system.backend->engine->find_lanes();
    RETURN_IF_FAILED(lanes->sift(ctx, sieve, crew->device_skip));
    RETURN_IF_FAILED(
        ctx->backend->download(ctx, crew->skip, crew->device_skip, (size_t)crew->count));
    crew->live = nz_count_selected(crew);
    ctx->slice.skip = crew->device_skip;
    return NZ_OK;
}

/* Only the selected members' structs cross to the host, packed as the rows of a matrix. */
static nz_status fetch_some(nz_crew *crew, char *host, const void *device, size_t bytes,
                            int32_t count)
{
    nz_context *ctx = &crew->ctx;
    int64_t words = (int64_t)(bytes / sizeof(double)), listed = 0;
    RETURN_IF_FAILED(
        nz_buffer_reserve(ctx, &crew->fetched, NZ_CPU, count * (sizeof(int64_t) + bytes)));
    int64_t *list = crew->fetched.data, *on_device = nz_scratch(ctx, count, sizeof *on_device);
    char *packed = (char *)(list + count);
    nz_copy_row_job job = {
        nz_row_major(ctx->device, NZ_FLOAT64, crew->count, words, device),
        nz_row_major(ctx->device, NZ_FLOAT64, count, words, nz_scratch(ctx, count, bytes)),
        on_device, .count = count, .across = true};
    if (!on_device || !job.out.data)
        return nz_out_of_memory(ctx);
    FOR_SELECTED (k, crew)
        list[listed++] = k;
    RETURN_IF_FAILED(ctx->backend->upload(ctx, on_device, list, count * sizeof *list));
    RETURN_IF_FAILED(NZ_RUN(ctx, ctx->device, nz_copy_row_entry, count * words, &job));
    RETURN_IF_FAILED(ctx->backend->download(ctx, packed, job.out.data, count * bytes));
    for (int32_t k = 0; k < count; k++)
        memcpy(host + list[k] * bytes, packed + k * bytes, bytes);
    return NZ_OK;
}

/* Each member has a struct of `bytes` in both arrays. A GPU's slice is the whole batch. */
static nz_status fetch(nz_crew *crew, void *host, const void *device, size_t bytes)
{
    enum { BYTES_WORTH_PACKING = 200000, LARGEST_SHARE = 4 };
    nz_context *ctx = &crew->ctx;
    if (ctx->device == NZ_CPU)
        return NZ_OK;
    int32_t count = nz_count_selected(crew);
    if (count == 0)
        return NZ_OK;
    if (count > crew->count / LARGEST_SHARE || crew->count * bytes < BYTES_WORTH_PACKING)
        return ctx->backend->download(ctx, host, device, crew->count * bytes);
    nz_scratch_enter(ctx);
    nz_status status = fetch_some(crew, host, device, bytes, count);
    nz_scratch_leave(ctx);
    return status;
}

nz_status nz_read_findings(nz_crew *crew)
{
    const nz_batch_state *batch = crew->batch;
    RETURN_IF_FAILED(fetch(crew, batch->found, batch->findings, sizeof *batch->found));
    return fetch(crew, batch->reported, batch->reports, sizeof *batch->reported);
}

nz_status nz_read_checks(nz_crew *crew)
{
    const nz_batch_state *batch = crew->batch;
    return fetch(crew, batch->checked.data, batch->checks.data, nz_check_bytes(batch->check_width));
}

void nz_look_at(nz_crew *crew, int32_t k)
{
    const nz_batch_state *batch = crew->batch;
    nz_system *system = &crew->window.system;
    system->found = batch->found[crew->first + k];
    system->found.report = nz_report_of_member(batch, crew->first + k);
    if (!system->two_sided)
        system->found.columns = (nz_survey){0};
    crew->window.drifting = crew->flags[k] & NZ_RESCALED;
    crew->window.makeshift = crew->flags[k] & NZ_MAKESHIFT;
    crew->window.stats.failed_column = -1;
}
