/* Compares patterns with each other and with index arrays, on the device where they lie. */
#include "matrix/arrays.h"
#include "matrix/indices.h"
#include "matrix/pattern.h"
#include "matrix/steps.h"

/* Arrays are compared one after another, and the answer is fetched once. */
typedef struct {
    nz_context *ctx;
    nz_device device;
    nz_status status;
    nz_entry_findings report, *found;
} comparison;

static void begin_comparison(nz_context *ctx, nz_device device, comparison *c)
{
    *c = (comparison){.ctx = ctx, .device = device};
    nz_scratch_enter(ctx);
    c->status = nz_clear_findings(ctx, device, &c->report, &c->found);
}

static void compare(comparison *c, nz_index_list a, nz_index_list b, int64_t count)
{
    if (c->status != NZ_OK || c->report.entry_fault || !a.array || count == 0)
        return;
    nz_compare_job job = {a, b, c->found};
    if (c->device == NZ_CPU && a.wide == b.wide && a.base == b.base)
        c->report.entry_fault = memcmp(a.array, b.array, (size_t)count * (a.wide ? 8 : 4)) != 0;
    else
        c->status = NZ_RUN(c->ctx, c->device, nz_compare_index, count, &job);
}

static nz_status end_comparison(comparison *c, bool *same)
{
    if (c->status == NZ_OK)
        c->status = nz_fetch_findings(c->ctx, &c->report, c->found);
    nz_scratch_leave(c->ctx);
    *same = c->status == NZ_OK && !c->report.entry_fault;
    return c->status;
}

static nz_index_list wide(const int64_t *array)
{
    return (nz_index_list){array, .wide = true};
}

static nz_index_list narrow(const int32_t *array)
{
    return (nz_index_list){array, .wide = false};
}

static bool same_blocks(nz_blocks a, nz_blocks b)
{
    return a.rows == b.rows && a.cols == b.cols && a.column_major == b.column_major;
}

static void compare_cells(comparison *c, const nz_csr *a, const nz_csr *b, int64_t cells)
{
    compare(c, wide(a->start), wide(b->start), (int64_t)a->rows + 1);
    compare(c, narrow(a->col), narrow(b->col), cells);
}

nz_status nz_same_cells(nz_context *ctx, const nz_csr *a, const nz_csr *b, int64_t cells,
                        bool *same)
{
    comparison c;
    begin_comparison(ctx, ctx->device, &c);
    compare_cells(&c, a, b, cells);
    return end_comparison(&c, same);
}

static nz_status same_rows(nz_context *ctx, nz_device device, const nz_rows *a, const nz_rows *b,
                           bool *same)
{
    const nz_entry_map *x = &a->map, *y = &b->map;
    int64_t sources = 0, others = 0;
    *same = false;
    if (a->csr.rows != b->csr.rows || a->csr.cols != b->csr.cols || x->cells != y->cells ||
        a->members != b->members || !same_blocks(a->blocks, b->blocks) || !x->start != !y->start ||
        !x->source != !y->source)
        return NZ_OK;
    RETURN_IF_FAILED(nz_count_sources(ctx, device, x, &sources));
    RETURN_IF_FAILED(nz_count_sources(ctx, device, y, &others));
    if (sources != others)
        return NZ_OK;
    comparison c;
    begin_comparison(ctx, device, &c);
    compare_cells(&c, &a->csr, &b->csr, x->cells);
    compare(&c, wide(x->start), wide(y->start), x->cells + 1);
    compare(&c, wide(x->source), wide(y->source), sources);
    return end_comparison(&c, same);
}

static bool lies_on(const nz_context *ctx, const nz_pattern *pattern, nz_device device)
{
    return pattern->device == device &&
           (device == NZ_CPU || (device == ctx->device && pattern->gpu == ctx->gpu));
}

static bool are_declared_alike(const nz_pattern *a, const nz_pattern *b)
{
    return a->info.entries == b->info.entries && a->info.symmetry == b->info.symmetry &&
           a->triangle == b->triangle;
}

/* Whether they were made from the same indices, which takes no other form of either. */
static nz_status are_twins(nz_context *ctx, const nz_pattern *a, const nz_pattern *b, bool *twins)
{
    *twins = false;
    if (!lies_on(ctx, a, a->device) || !lies_on(ctx, b, a->device) ||
        a->by_columns != b->by_columns || !are_declared_alike(a, b))
        return NZ_OK;
    return same_rows(ctx, a->device, &a->home, &b->home, twins);
}

static nz_status get_host_rows(nz_context *ctx, nz_pattern *a, nz_pattern *b, nz_rows of[2])
{
    RETURN_IF_FAILED(nz_pattern_rows(ctx, a, NZ_CPU, false, NZ_BY_SCALARS, &of[0]));
    return nz_pattern_rows(ctx, b, NZ_CPU, false, NZ_BY_SCALARS, &of[1]);
}

nz_status nz_pattern_equal(nz_context *ctx, nz_pattern *a, nz_pattern *b, bool *equal)
{
    *equal = a == b;
    if (a == b || a->info.nnz != b->info.nnz || a->info.batch != b->info.batch)
        return NZ_OK;
    RETURN_IF_FAILED(are_twins(ctx, a, b, equal));
    if (*equal)
        return NZ_OK;
    nz_rows of[2];
    RETURN_IF_FAILED(get_host_rows(ctx, a, b, of));
    *equal = nz_csr_equal(&of[0].csr, &of[1].csr);
    return NZ_OK;
}

nz_status nz_pattern_stored_alike(nz_context *ctx, nz_pattern *a, nz_pattern *b, bool *alike)
{
    RETURN_IF_FAILED(are_twins(ctx, a, b, alike));
    if (*alike || !are_declared_alike(a, b))
        return NZ_OK;
    nz_rows of[2];
    RETURN_IF_FAILED(get_host_rows(ctx, a, b, of));
    return same_rows(ctx, NZ_CPU, &of[0], &of[1], alike);
}

/* Such indices can match only by being the pattern's own arrays. */
static bool can_be_read_off(const nz_context *ctx, const nz_pattern *pattern, const nz_indices *in)
{
    return lies_on(ctx, pattern, in->device) && !pattern->home.map.source && in->batch <= 1 &&
           in->triangle == NZ_BOTH && pattern->by_columns == nz_by_columns(in->format) &&
           same_blocks(pattern->info.blocks, nz_plain_blocks(in->blocks.rows, in->blocks.cols,
                                                             in->blocks.column_major)) &&
           pattern->home.map.cells == in->entries;
}

static nz_status read_off(nz_context *ctx, const nz_pattern *pattern, const nz_indices *in,
                          bool *same)
{
    const nz_csr *csr = &pattern->home.csr;
    bool is_wide = in->index_type == NZ_INT64;
    nz_index_list major = {pattern->by_columns ? in->col : in->row, is_wide, in->base};
    nz_index_list minor = {pattern->by_columns ? in->row : in->col, is_wide, in->base};
    comparison c;
    begin_comparison(ctx, in->device, &c);
    if (in->format != NZ_COO)
        compare(&c, major, wide(csr->start), (int64_t)csr->rows + 1);
    else if (c.status == NZ_OK)
        c.status = NZ_RUN(ctx, in->device, nz_compare_row, in->entries,
                          (&(nz_compare_row_job){major, *csr, c.found}));
    compare(&c, minor, narrow(csr->col), in->entries);
    return end_comparison(&c, same);
}

static nz_status match_by_making(nz_context *ctx, nz_pattern *pattern, const nz_indices *indices,
                                 bool *same)
{
    nz_pattern *made = NULL;
    nz_status status = nz_pattern_create(ctx, indices, &made);
    if (status == NZ_OK)
        status = nz_pattern_stored_alike(ctx, pattern, made, same);
    nz_pattern_destroy(made);
    return status;
}

nz_status nz_pattern_matches(nz_context *ctx, nz_pattern *pattern, const nz_indices *indices,
                             bool *matches)
{
    NZ_ENTER(ctx, pattern && indices && matches);
    RETURN_IF_FAILED(nz_check_indices(ctx, indices));
    const nz_pattern_info *info = &pattern->info;
    bool same = info->rows == indices->rows && info->cols == indices->cols &&
                info->batch == (indices->batch > 1 ? indices->batch : 1) &&
                info->symmetry == indices->symmetry && pattern->triangle == indices->triangle;
    if (same)
        RETURN_IF_FAILED((can_be_read_off(ctx, pattern, indices)
                              ? read_off(ctx, pattern, indices, &same)
                              : match_by_making(ctx, pattern, indices, &same)));
    *matches = same;
    return NZ_OK;
}
