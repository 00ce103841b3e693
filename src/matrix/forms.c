#include "matrix/forms.h"

#include "core/parallel.h"
#include "core/scalar.h"
#include "matrix/arrays.h"
#include "matrix/pattern.h"
#include "matrix/steps.h"

typedef struct {
    nz_form *form;
    nz_pool *leftovers;
} request;

static nz_status transpose(nz_context *ctx, const void *argument, nz_pool *pool, void *plan)
{
    const request *wanted = argument;
    const nz_rows *home = &wanted->form->home;
    nz_sorted sorted = {.csr_pool = pool, .map_pool = wanted->leftovers};
    RETURN_IF_FAILED(ctx->backend->formats->transpose(ctx, &home->csr, home->map.cells, &sorted));
    *(nz_csr *)plan = sorted.csr;
    wanted->form->source = sorted.map.source;
    return NZ_OK;
}

static nz_status turn_rows(nz_context *ctx, nz_pattern *pattern, nz_pool *leftovers, nz_form *form)
{
    static const nz_plan_kind kind = {.size = sizeof(nz_csr), .build = transpose};
    void *kept;
    RETURN_IF_FAILED(nz_plan_get(ctx, &pattern->plans, (nz_plan_key){&kind, 0, ctx->device},
                                 &(request){form, leftovers}, &kept));
    form->whole.csr = *(const nz_csr *)kept;
    form->whole.blocks = nz_transposed_blocks(form->home.blocks);
    return NZ_OK;
}

static nz_status spell_out(nz_context *ctx, nz_form *form)
{
    const nz_rows *whole = &form->whole;
    int64_t rows = (int64_t)whole->csr.rows * whole->blocks.rows;
    int64_t *start = nz_scratch(ctx, rows + 1, sizeof *start);
    int32_t *col = nz_scratch(ctx, whole->map.cells * nz_block_size(whole->blocks), sizeof *col);
    return start && col ? nz_spell_out(ctx, ctx->device, whole, start, col, NULL, &form->rows)
                        : nz_out_of_memory(ctx);
}

nz_status nz_pattern_form(nz_context *ctx, nz_pattern *pattern, bool transposed, nz_grain grain,
                          nz_pool *leftovers, nz_form *out)
{
    RETURN_IF_FAILED(
        nz_pattern_rows(ctx, pattern, ctx->device, pattern->by_columns, NZ_BY_BLOCKS, &out->home));
    out->whole = out->home;
    out->whole.map = (nz_entry_map){.cells = out->home.map.cells};
    out->turned = nz_must_turn(pattern, transposed);
    out->ranks = (nz_ranks){0};
    out->source = NULL;
    if (out->turned)
        RETURN_IF_FAILED(turn_rows(ctx, pattern, leftovers, out));
    out->rows = out->whole;
    return grain == NZ_BY_SCALARS && nz_block_size(out->whole.blocks) > 1 ? spell_out(ctx, out)
                                                                          : NZ_OK;
}

/* A row of `home` meets the rows of the transpose in order, so a cursor in it replaces the
 * searches, whose cache misses a CPU cannot overlap. Each part has its own. */
typedef struct {
    nz_turn_job job;
    int64_t *cursors;
} cursor_walk;

static void walk_part(void *argument, nz_part part)
{
    const nz_turn_job job = ((const cursor_walk *)argument)->job;
    int64_t *cursor =
        ((const cursor_walk *)argument)->cursors + (int64_t)part.index * job.home.rows;
    for (int32_t i = 0; i < job.home.rows; i++)
        cursor[i] = part.begin ? nz_csr_find(&job.home, i, part.begin) : job.home.start[i];
    for (int64_t p = job.over.start[part.begin], past = job.over.start[part.end]; p < past; p++)
        nz_turn_cell(&job, p, cursor[job.over.col[p]]++);
}

static nz_status turn_by_cursors(nz_context *ctx, int64_t cells, const nz_turn_job *job)
{
    enum { CELLS_PER_CURSOR = 2 };
    const int64_t rows = job->home.rows, most = cells / (CELLS_PER_CURSOR * rows + 1);
    const int parts = (int)NZ_MAX(1, NZ_MIN(nz_threads_for(ctx, cells), most));
    cursor_walk walk = {*job, nz_scratch(ctx, parts * rows, sizeof *walk.cursors)};
    if (!walk.cursors)
        return nz_out_of_memory(ctx);
    nz_for_parts(parts, job->over.rows, walk_part, &walk);
    return NZ_OK;
}

nz_status nz_turn(nz_context *ctx, const nz_form *form, nz_turn_job job)
{
    const int64_t cells = form->home.map.cells;
    job.over = form->whole.csr;
    job.home = form->home.csr;
    job.known = form->source;
    job.ranks = form->ranks;
    if (job.known)
        return NZ_RUN(ctx, ctx->device, nz_turn_by_source, cells, &job);
    if (job.ranks.of_cell)
        return NZ_RUN(ctx, ctx->device, nz_turn_by_rank, cells, &job);
    return ctx->device == NZ_CPU ? turn_by_cursors(ctx, cells, &job)
                                 : NZ_RUN(ctx, ctx->device, nz_turn_by_search, cells, &job);
}

/* A symmetric pattern is its own transpose. */
static bool shares_rows(const nz_form *form)
{
    return form->whole.csr.start == form->home.csr.start;
}

typedef struct {
    nz_form form;
    int most_bytes;
} ranking;

static nz_status rank_cells(nz_context *ctx, const void *argument, nz_pool *pool, void *plan)
{
    ranking wanted = *(const ranking *)argument;
    const nz_rows *home = &wanted.form.home;
    nz_entry_findings longest;
    nz_measure_row_job measure = {.start = home->csr.start};
    RETURN_IF_FAILED(nz_clear_findings(ctx, ctx->device, &longest, &measure.found));
    RETURN_IF_FAILED(NZ_RUN(ctx, ctx->device, nz_measure_row, home->csr.rows, &measure));
    RETURN_IF_FAILED(nz_fetch_findings(ctx, &longest, measure.found));
    const int bytes = longest.bound == 0 ? 1 : longest.bound <= UINT16_MAX + 1 ? 2 : 4;
    if (bytes > wanted.most_bytes)
        return NZ_OK;
    nz_turn_job job = {.output = NZ_TURN_RANKS,
                       .to = nz_take_on(ctx, pool, ctx->device, home->map.cells, bytes)};
    *(nz_ranks *)plan = (nz_ranks){job.to, wanted.form.ranks.bytes = bytes};
    return job.to ? nz_turn(ctx, &wanted.form, job) : nz_out_of_memory(ctx);
}

nz_status nz_add_ranks(nz_context *ctx, const nz_sparse *a, bool values_kept, nz_form *form)
{
    static const nz_plan_kind kind = {.size = sizeof(nz_ranks), .build = rank_cells};
    if (!form->turned || (values_kept && !shares_rows(form)))
        return NZ_OK;
    const int most_bytes = nz_is_half(a->values.type) && !shares_rows(form) ? 2 : 4;
    void *kept;
    RETURN_IF_FAILED(nz_plan_get(ctx, &a->pattern->plans,
                                 (nz_plan_key){&kind, most_bytes, ctx->device},
                                 &(ranking){*form, most_bytes}, &kept));
    form->ranks = *(const nz_ranks *)kept;
    return NZ_OK;
}

static int64_t pattern_bytes(const nz_rows *rows)
{
    const int64_t per_cell = sizeof *rows->csr.col + (rows->map.source ? sizeof(int64_t) : 0);
    return rows->csr.rows * (int64_t)sizeof *rows->csr.start + rows->map.cells * per_cell;
}

/* By which a copy of one value set, in the order of the cells, is larger than that set. */
static int64_t excess_of_copy(const nz_sparse *a)
{
    return (a->pattern->info.nnz - a->values.rows) * (int64_t)nz_type_size(a->values.type);
}

int64_t nz_room_beside(const nz_sparse *a, const nz_form *form)
{
    int64_t room = pattern_bytes(&form->home);
    if (form->turned)
        room -= shares_rows(form) ? form->home.map.cells * form->ranks.bytes
                                  : pattern_bytes(&form->whole);
    return nz_is_in_order(form) ? room + a->values.rows * (int64_t)nz_type_size(a->values.type)
                                : room - excess_of_copy(a);
}

/* A triangle has more cells than entries, so the copies of many sets would be too much. */
bool nz_keeps_values(const nz_sparse *a, const nz_form *form)
{
    return a->ownership == NZ_COPY && !nz_is_spelled_out(form) &&
           (a->values.batch == 1 || excess_of_copy(a) <= 0);
}
