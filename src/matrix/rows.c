/* Rows with a map to the entries, as a solver wants them, other than those that a pattern was made
 * in: on another device, transposed, and with its blocks spelled out, derived in that order. */
#include "matrix/arrays.h"
#include "matrix/pattern.h"
#include "matrix/steps.h"

typedef struct {
    nz_pattern *pattern;
    nz_device device;
    bool transposed; /* with respect to the pattern's home */
    bool expanded;
} form;

static nz_status get_form(nz_context *ctx, form wanted, nz_rows *out);

/* From one card to another it goes through the host. */
static nz_status ship(nz_context *ctx, form wanted, nz_pool *pool, nz_rows *out)
{
    if (ctx->device == NZ_CPU)
        return nz_fail(ctx, NZ_ERR_INVALID,
                       "the pattern lies on a GPU: bring its matrix over with nz_sparse_copy");
    nz_rows from = wanted.pattern->home;
    nz_shipment shipment = {ctx, wanted.device == NZ_CPU ? ctx->device : NZ_CPU, wanted.device,
                            pool, NZ_OK};
    if (wanted.device != NZ_CPU)
        RETURN_IF_FAILED(get_form(ctx, (form){.pattern = wanted.pattern}, &from));
    int64_t sources, cells = from.map.cells;
    RETURN_IF_FAILED(nz_count_sources(ctx, shipment.from, &from.map, &sources));
    *out = from;
    out->csr = nz_ship_csr(&shipment, from.csr, cells);
    out->map.start = nz_ship(&shipment, from.map.start, cells + 1, sizeof(int64_t));
    out->map.source = nz_ship(&shipment, from.map.source, sources, sizeof(int64_t));
    return shipment.status;
}

/* `map` leads to the scalars of the cells of `old`, `size` each, and is to lead to the entries. Its
 * sources lie in `chosen`, which `pool` takes over if they are kept. */
static nz_status compose(nz_context *ctx, nz_device device, const nz_entry_map *old, int64_t size,
                         nz_pool *chosen, nz_pool *pool, nz_entry_map *map)
{
    nz_compose_job job = {*old, size, (int64_t *)map->source, NULL, NULL};
    if (!old->start) {
        nz_pool_absorb(pool, chosen);
        return old->source ? NZ_RUN(ctx, device, nz_compose, map->cells, &job) : NZ_OK;
    }
    int64_t sources;
    RETURN_IF_FAILED(nz_count_sources(ctx, device, old, &sources));
    int64_t *start = nz_take_on(ctx, pool, device, map->cells + 1, sizeof *start);
    int64_t *source = nz_take_on(ctx, pool, device, sources * size, sizeof *source);
    if (!start || !source)
        return nz_out_of_memory(ctx);
    *map = (nz_entry_map){map->cells, job.start = start, source};
    RETURN_IF_FAILED(NZ_RUN(ctx, device, nz_compose, map->cells, &job));
    RETURN_IF_FAILED(nz_backend_on(ctx, device)->formats->prefix_sums(ctx, start, map->cells));
    job.source = source;
    return NZ_RUN(ctx, device, nz_compose, map->cells, &job);
}

static nz_status transpose(nz_context *ctx, nz_device device, const nz_rows *from, nz_pool *chosen,
                           nz_pool *pool, nz_rows *out)
{
    nz_sorted sorted = {.csr_pool = pool, .map_pool = chosen};
    RETURN_IF_FAILED(
        nz_backend_on(ctx, device)->formats->transpose(ctx, &from->csr, from->map.cells, &sorted));
    *out = (nz_rows){sorted.csr, sorted.map, nz_transposed_blocks(from->blocks), from->members};
    return compose(ctx, device, &from->map, 1, chosen, pool, &out->map);
}

nz_status nz_spell_out(nz_context *ctx, nz_device device, const nz_rows *blocks, int64_t *start,
                       int32_t *col, int64_t *source, nz_rows *out)
{
    const nz_blocks shape = blocks->blocks;
    const nz_csr scalars = {blocks->csr.rows * shape.rows, blocks->csr.cols * shape.cols, start,
                            col};
    const int64_t cells = blocks->map.cells * nz_block_size(shape);
    nz_grain_job job = {scalars, blocks->csr, shape, start, source, .col = col};
    *out = (nz_rows){scalars, {cells, NULL, source}, {1, 1, false}, blocks->members};
    RETURN_IF_FAILED(NZ_RUN(ctx, device, nz_expand_row, (int64_t)scalars.rows + 1, &job));
    return NZ_RUN(ctx, device, nz_expand_cell, cells, &job);
}

static nz_status expand(nz_context *ctx, nz_device device, const nz_rows *from, nz_pool *chosen,
                        nz_pool *pool, nz_rows *out)
{
    int64_t rows = (int64_t)from->csr.rows * from->blocks.rows;
    int64_t size = nz_block_size(from->blocks), cells = from->map.cells * size;
    int64_t *start = nz_take_on(ctx, pool, device, rows + 1, sizeof *start);
    int64_t *source = nz_take_on(ctx, chosen, device, cells, sizeof *source);
    int32_t *col = nz_take_on(ctx, pool, device, cells, sizeof *col);
    if (!start || !source || !col)
        return nz_out_of_memory(ctx);
    RETURN_IF_FAILED(nz_spell_out(ctx, device, from, start, col, source, out));
    return compose(ctx, device, &from->map, size, chosen, pool, &out->map);
}

static nz_status build(nz_context *ctx, const void *argument, nz_pool *pool, void *plan)
{
    form wanted = *(const form *)argument, simpler = wanted;
    if (!wanted.expanded && !wanted.transposed)
        return ship(ctx, wanted, pool, plan);
    *(wanted.expanded ? &simpler.expanded : &simpler.transposed) = false;
    nz_rows from;
    RETURN_IF_FAILED(get_form(ctx, simpler, &from));
    nz_pool chosen = {0};
    nz_scratch_enter(ctx);
    nz_status status =
        (wanted.expanded ? expand : transpose)(ctx, wanted.device, &from, &chosen, pool, plan);
    nz_scratch_leave(ctx);
    nz_pool_free(&chosen);
    return status;
}

static nz_status get_form(nz_context *ctx, form wanted, nz_rows *out)
{
    static const nz_plan_kind kind = {.size = sizeof(nz_rows), .build = build};
    nz_pattern *pattern = wanted.pattern;
    nz_plan_key key = {&kind, 2 * wanted.transposed + wanted.expanded, wanted.device};
    void *rows = &pattern->home;
    if (key.variant || key.device != pattern->device ||
        (key.device != NZ_CPU && ctx->gpu != pattern->gpu))
        RETURN_IF_FAILED(nz_plan_get(ctx, &pattern->plans, key, &wanted, &rows));
    *out = *(const nz_rows *)rows;
    return NZ_OK;
}

nz_status nz_pattern_rows(nz_context *ctx, nz_pattern *pattern, nz_device device, bool transposed,
                          nz_grain grain, nz_rows *out)
{
    form wanted = {pattern, device, nz_must_turn(pattern, transposed),
                   grain == NZ_BY_SCALARS && nz_block_size(pattern->home.blocks) > 1};
    return get_form(ctx, wanted, out);
}
