/* Makes a pattern from the caller's index arrays, where they lie, trusting none of them. CSC is
 * taken as the CSR of the transpose, so "row" here means the caller's column then. */
#include "core/scalar.h"
#include "matrix/arrays.h"
#include "matrix/indices.h"
#include "matrix/mirror.h"
#include "matrix/pattern.h"
#include "matrix/steps.h"

#include <inttypes.h>

typedef struct {
    nz_context *ctx;
    const nz_indices *given;
    nz_device device;
    nz_shares shares;
    const void *offsets;
    nz_entries entries;
    nz_pool kept; /* what the pattern keeps if the entries turn out to be sorted */
    nz_pool scratch;
    nz_entry_findings report, *found;
} intake;

static nz_status report_offset(const intake *in)
{
    nz_context *ctx = in->ctx;
    int64_t rows = in->shares.rows, k = in->shares.members * (rows + 1) - in->report.offset_fault;
    int64_t member = k / (rows + 1), offset;
    nz_shares shares = {.entries = in->shares.entries, .start = in->given->batch_start};
    int64_t count = nz_share_start(&shares, member + 1) - nz_share_start(&shares, member);
    int base = in->entries.base;
    RETURN_IF_FAILED(nz_peek(ctx, in->device, in->offsets, in->entries.wide, k, &offset));
    if (k % (rows + 1) == 0 && offset != base)
        return nz_fail(ctx, NZ_ERR_INVALID,
                       "offset %" PRId64 " is a first one, but not the base, %d", k, base);
    if (k % (rows + 1) == rows && offset >= base)
        return nz_fail(ctx, NZ_ERR_INVALID,
                       "the offsets cover %" PRId64 " entries, but there are %" PRId64,
                       offset - base, count);
    return nz_fail(ctx, NZ_ERR_INVALID, "offset %" PRId64 " %s", k,
                   offset > count + base ? "points past the last entry"
                                         : "is less than the one before it");
}

/* The row of entry k, as the caller counts. */
static nz_status find_row(const intake *in, int64_t k, int64_t *row)
{
    const nz_entries *entries = &in->entries;
    if (!entries->start)
        return nz_peek(in->ctx, in->device, entries->row, entries->wide, k, row);
    int64_t low = 0;
    for (int64_t high = entries->rows, start; high - low > 1;) {
        int64_t middle = (low + high) / 2;
        RETURN_IF_FAILED(nz_peek(in->ctx, in->device, entries->start, true, middle, &start));
        *(start <= k ? &low : &high) = middle;
    }
    *row = low % in->shares.rows + entries->base;
    return NZ_OK;
}

static nz_status report_entry(const intake *in)
{
    const nz_indices *given = in->given;
    int64_t k = in->entries.count - in->report.entry_fault, i, j;
    RETURN_IF_FAILED(find_row(in, k, &i));
    RETURN_IF_FAILED(nz_peek(in->ctx, in->device, in->entries.col, in->entries.wide, k, &j));
    bool inside = i >= given->base && i - given->base < in->shares.rows && j >= given->base &&
                  j - given->base < in->shares.cols;
    bool swapped = nz_by_columns(given->format);
    const char *region = !inside                       ? ""
                         : given->triangle == NZ_LOWER ? "lower triangle of the "
                                                       : "upper triangle of the ";
    return nz_fail(in->ctx, NZ_ERR_INVALID,
                   "entry %" PRId64 ", at (%" PRId64 ", %" PRId64 "), lies outside the %s%" PRId32
                   " by %" PRId32 " matrix%s (base %d)",
                   k, swapped ? j : i, swapped ? i : j, region,
                   swapped ? in->shares.cols : in->shares.rows,
                   swapped ? in->shares.rows : in->shares.cols,
                   nz_has_blocks(given->format) ? " of blocks" : "", given->base);
}

static nz_status judge(intake *in)
{
    RETURN_IF_FAILED(nz_fetch_findings(in->ctx, &in->report, in->found));
    if (in->report.offset_fault)
        return report_offset(in);
    return in->report.entry_fault ? report_entry(in) : NZ_OK;
}

static int64_t *take_offsets(intake *in, nz_pool *pool)
{
    return nz_take_on(in->ctx, pool, in->device, (int64_t)in->entries.rows + 1, sizeof(int64_t));
}

static nz_status read_offsets(intake *in, nz_pool *pool)
{
    nz_read_offset_job job = {
        in->shares, in->offsets, in->entries.wide, in->entries.base, take_offsets(in, pool),
        in->found};
    in->entries.start = job.start;
    if (!job.start)
        return nz_out_of_memory(in->ctx);
    return NZ_RUN(in->ctx, in->device, nz_read_offset,
                  (int64_t)in->entries.rows + in->shares.members, &job);
}

static nz_triangle triangle_by_rows(const nz_indices *given)
{
    if (given->triangle == NZ_BOTH || !nz_by_columns(given->format))
        return given->triangle;
    return given->triangle == NZ_LOWER ? NZ_UPPER : NZ_LOWER;
}

/* Replaces the entries of a batch or of a triangle by checked coordinates in the whole matrix. */
static nz_status unfold(intake *in)
{
    nz_context *ctx = in->ctx;
    nz_triangle triangle = triangle_by_rows(in->given);
    nz_entries old = in->entries;
    int64_t count = triangle == NZ_BOTH ? old.count : 2 * old.count;
    nz_unfold_entry_job job = {
        .over = {old.rows, old.cols, old.start, NULL},
        .in = old,
        .shares = in->shares,
        .triangle = triangle,
        .ignore_other_triangle = in->given->ignore_other_triangle,
        .row = nz_take_on(ctx, &in->scratch, in->device, count, sizeof(int32_t)),
        .col = nz_take_on(ctx, &in->scratch, in->device, count, sizeof(int32_t)),
        .found = in->found,
    };
    if (!job.row || !job.col)
        return nz_out_of_memory(ctx);
    RETURN_IF_FAILED(NZ_RUN(ctx, in->device, nz_unfold_entry, old.count, &job));
    RETURN_IF_FAILED(judge(in));
    in->entries = (nz_entries){old.rows, old.cols, count, .row = job.row, .col = job.col};
    return NZ_OK;
}

static nz_status sort_triangle(intake *in, nz_sorted *out)
{
    int64_t sources;
    RETURN_IF_FAILED(nz_compress(in->ctx, in->device, &in->entries, out));
    RETURN_IF_FAILED(nz_count_sources(in->ctx, in->device, &out->map, &sources));
    nz_fold_source_job job = {(int64_t *)out->map.source, in->given->symmetry == NZ_HERMITIAN};
    return NZ_RUN(in->ctx, in->device, nz_fold_source, sources, &job);
}

/* Entries that are in order need no more than the pass that checks them. */
static nz_status sort_if_needed(intake *in, bool borrow, nz_sorted *out)
{
    nz_context *ctx = in->ctx;
    const nz_entries *entries = &in->entries;
    int32_t *col =
        borrow ? NULL : nz_take_on(ctx, &in->kept, in->device, entries->count, sizeof *col);
    if (!borrow && !col)
        return nz_out_of_memory(ctx);
    RETURN_IF_FAILED(
        nz_backend_on(ctx, in->device)->formats->inspect(ctx, entries, col, in->found));
    RETURN_IF_FAILED(judge(in));
    if (in->report.descents) {
        if (!entries->start)
            nz_pool_free(&in->kept);
        return nz_compress(ctx, in->device, entries, out);
    }
    out->csr = (nz_csr){entries->rows, entries->cols, entries->start, borrow ? entries->col : col};
    out->map = (nz_entry_map){.cells = entries->count};
    if (!entries->start) {
        nz_start_rows_job job = {*entries, take_offsets(in, &in->kept)};
        out->csr.start = job.start;
        RETURN_IF_FAILED(job.start
                             ? NZ_RUN(ctx, in->device, nz_start_rows, entries->count + 1, &job)
                             : nz_out_of_memory(ctx));
    }
    nz_pool_absorb(out->csr_pool, &in->kept);
    return NZ_OK;
}

/* One thread that only mirrors does the work of four to twelve that sort. */
static bool may_mirror(const intake *in)
{
    return in->device == NZ_CPU && in->given->triangle != NZ_BOTH && in->shares.members == 1 &&
           in->entries.start && !in->found->offset_fault;
}

static nz_status sort(intake *in, nz_sorted *out)
{
    const nz_indices *given = in->given;
    bool plain = in->shares.members == 1 && given->triangle == NZ_BOTH;
    nz_shipment shipment = {in->ctx, NZ_CPU, in->device, &in->scratch, NZ_OK};
    in->shares.start = nz_ship(&shipment, given->batch_start, in->shares.members + 1, 8);
    RETURN_IF_FAILED(shipment.status);
    RETURN_IF_FAILED(nz_clear_findings(in->ctx, in->device, &in->report, &in->found));
    if (given->format != NZ_COO)
        RETURN_IF_FAILED(read_offsets(in, plain ? &in->kept : &in->scratch));
    if (may_mirror(in))
        RETURN_IF_FAILED(nz_mirror_triangle(in->ctx, &in->entries,
                                            triangle_by_rows(given) == NZ_UPPER,
                                            given->symmetry == NZ_HERMITIAN, out));
    if (out->csr.start)
        return NZ_OK;
    if (!plain)
        RETURN_IF_FAILED(unfold(in));
    if (given->triangle != NZ_BOTH)
        return sort_triangle(in, out);
    bool borrow = plain && given->ownership == NZ_BORROW && given->index_type == NZ_INT32 &&
                  given->base == 0 && given->entries > 0;
    return sort_if_needed(in, borrow, out);
}

static intake describe(nz_context *ctx, const nz_indices *given, nz_blocks blocks)
{
    bool swapped = nz_by_columns(given->format);
    int32_t members = (int32_t)NZ_MAX(given->batch, 1);
    int32_t rows = (int32_t)(swapped ? given->cols : given->rows) / blocks.rows;
    int32_t cols = (int32_t)(swapped ? given->rows : given->cols) / blocks.cols;
    return (intake){
        .ctx = ctx,
        .given = given,
        .device = given->device,
        .shares = {members, rows, cols, given->entries / members, NULL},
        .offsets = swapped ? given->col : given->row,
        .entries = {members * rows, members * cols, given->entries, .row = given->row,
                    .col = swapped ? given->row : given->col, .wide = given->index_type == NZ_INT64,
                    .base = given->base},
    };
}

nz_status nz_pattern_create(nz_context *ctx, const nz_indices *indices, nz_pattern **out)
{
    NZ_ENTER(ctx, indices && out);
    RETURN_IF_FAILED(nz_check_indices(ctx, indices));
    nz_pattern *pattern = nz_pattern_allocate(ctx, indices->device);
    if (!pattern)
        return nz_out_of_memory(ctx);
    bool swapped = nz_by_columns(indices->format);
    nz_blocks blocks =
        nz_plain_blocks(indices->blocks.rows, indices->blocks.cols, indices->blocks.column_major);
    blocks = swapped ? nz_transposed_blocks(blocks) : blocks;
    intake in = describe(ctx, indices, blocks);
    nz_sorted sorted = {.csr_pool = &pattern->pool, .map_pool = &pattern->pool};
    nz_status status;
    nz_scratch_enter(ctx);
    TRY(sort(&in, &sorted));
    TRY(nz_backend_on(ctx, in.device)->wait(ctx));
    nz_pattern_settle(pattern, &(nz_rows){sorted.csr, sorted.map, blocks, in.shares.members},
                      swapped);
    pattern->info.entries = indices->entries * nz_block_size(blocks);
    pattern->info.symmetry = indices->symmetry;
    pattern->mirrored = indices->triangle != NZ_BOTH;
    pattern->triangle = indices->triangle;
    pattern->skewed = in.report.skew != 0 && !sorted.map.source;
    pattern->borrowed = sorted.csr.col == in.entries.col;
    *out = pattern;
    pattern = NULL;
done:
    nz_scratch_leave(ctx);
    nz_pattern_destroy(pattern);
    nz_pool_free(&in.kept);
    nz_pool_free(&in.scratch);
    return status;
}
