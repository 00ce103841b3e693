/* The transpose as the solver uses it: with 32-bit offsets into the rows, in place of a map. */
#include "core/parallel.h"
#include "matrix/arrays.h"
#include "matrix/pattern.h"

/* Pairs each entry below the diagonal with its mirror image. If all have one, and there are as many
 * above the diagonal as below, the pattern is symmetric. */
typedef struct {
    const nz_csr *csr;
    int32_t *offset;
    int32_t *next; /* in each row, the first entry above the diagonal that is not yet paired */
    _Atomic int64_t excess; /* entries below the diagonal less those above */
    atomic_bool unpaired;
} pairing;

/* The place of the last entry of row j that is not past column i, or of its first. A hub's row is
 * asked for its entries in order, so the place after the last one found is tried first. */
static int64_t find_image(const nz_csr *a, int32_t j, int32_t i, int64_t last_found)
{
    int64_t low = a->start[j], count = a->start[j + 1] - low;
    if ((uint64_t)(last_found + 1 - low) < (uint64_t)count && a->col[last_found + 1] == i)
        return last_found + 1;
    for (; count > 1; count -= count / 2)
        low += a->col[low + count / 2] <= i ? count / 2 : 0;
    return low;
}

/* The rows of one range ask for each other's entries in order, so only those before it are
 * searched.
 */
static void pair_rows(void *job, int64_t begin, int64_t end)
{
    pairing *pairs = job;
    const nz_csr a = *pairs->csr;
    int32_t *next = pairs->next;
    int64_t excess = 0, found = 0;
    for (int32_t i = (int32_t)begin; i < end && !pairs->unpaired; i++) {
        int64_t p = a.start[i], past = a.start[i + 1];
        for (; p < past && a.col[p] < i; p++) {
            int32_t j = a.col[p];
            int64_t q = j < begin ? (found = find_image(&a, j, i, found)) : a.start[j] + next[j]++;
            if (q == a.start[j + 1] || a.col[q] != i) {
                pairs->unpaired = true;
                return;
            }
            pairs->offset[p] = (int32_t)(q - a.start[j]);
            pairs->offset[q] = (int32_t)(p - a.start[i]);
        }
        excess += p - a.start[i];
        if (p < past && a.col[p] == i) {
            pairs->offset[p] = (int32_t)(p - a.start[i]);
            p++;
        }
        next[i] = (int32_t)(p - a.start[i]);
        excess -= past - p;
    }
    pairs->excess += excess;
}

static nz_status pair_entries(nz_context *ctx, const nz_structure *host, int32_t *offset,
                              bool *symmetric)
{
    pairing pairs = {&host->csr, offset, .next = nz_alloc(ctx, host->csr.rows, sizeof *pairs.next)};
    if (!pairs.next)
        return nz_out_of_memory(ctx);
    nz_parallel_for(ctx, host->csr.rows, host->map.cells, pair_rows, &pairs);
    nz_free(pairs.next);
    *symmetric = !pairs.unpaired && pairs.excess == 0;
    return NZ_OK;
}

typedef struct {
    const int64_t *start, *source;
    const int32_t *transposed_col;
    int32_t *offset;
} locating;

static void locate_entries(void *job, int64_t begin, int64_t end)
{
    const locating *in = job;
    for (int64_t p = begin; p < end; p++) {
        int64_t place = in->source[p] / 2;
        in->offset[p] = (int32_t)(place - in->start[in->transposed_col[p]]);
    }
}

static nz_status transpose(nz_context *ctx, nz_pool *pool, nz_structure *host)
{
    int64_t cells = host->map.cells;
    int32_t *offset = nz_take(ctx, pool, cells, sizeof *offset);
    if (!offset)
        return nz_out_of_memory(ctx);
    host->offset = offset;
    host->transposed = host->csr;
    bool symmetric = false;
    if (host->csr.rows == host->csr.cols)
        RETURN_IF_FAILED(pair_entries(ctx, host, offset, &symmetric));
    if (symmetric)
        return NZ_OK;
    nz_pool sources = {0};
    nz_sorted sorted = {.csr_pool = pool, .map_pool = &sources};
    nz_status status = ctx->host->formats->transpose(ctx, &host->csr, cells, &sorted);
    if (status == NZ_OK)
        nz_parallel_for(ctx, cells, cells, locate_entries,
                        &(locating){host->csr.start, sorted.map.source, sorted.csr.col, offset});
    host->transposed = sorted.csr;
    nz_pool_free(&sources);
    return status;
}

typedef struct {
    nz_pattern *pattern;
    nz_device device;
} request;

static nz_status build(nz_context *ctx, const void *argument, nz_pool *pool, void *plan)
{
    const request *wanted = argument;
    nz_structure *structure = plan, host;
    RETURN_IF_FAILED(nz_pattern_structure(ctx, wanted->pattern, wanted->device, false, structure));
    if (wanted->device == NZ_CPU)
        return transpose(ctx, pool, structure);
    RETURN_IF_FAILED(nz_pattern_structure(ctx, wanted->pattern, NZ_CPU, true, &host));
    nz_shipment shipment = {ctx, NZ_CPU, wanted->device, pool, NZ_OK};
    structure->transposed = nz_is_symmetric_structure(&host)
                                ? structure->csr
                                : nz_ship_csr(&shipment, host.transposed, host.map.cells);
    structure->offset = nz_ship(&shipment, host.offset, host.map.cells, sizeof *host.offset);
    return shipment.status;
}

static nz_status download(nz_context *ctx, const void *on_card, nz_pool *pool, void *plan)
{
    const nz_rows *rows = on_card;
    nz_shipment shipment = {ctx, ctx->device, NZ_CPU, pool, NZ_OK};
    *(nz_csr *)plan = nz_ship_csr(&shipment, rows->csr, rows->map.cells);
    return shipment.status;
}

/* The host only analyzes for a GPU, so the map, which is twice as large, stays on the card. */
static nz_status get_rows(nz_context *ctx, nz_pattern *pattern, nz_device device, nz_rows *rows)
{
    static const nz_plan_kind kind = {.size = sizeof(nz_csr), .build = download};
    if (device == ctx->device || pattern->device == NZ_CPU || pattern->gpu != ctx->gpu)
        return nz_pattern_rows(ctx, pattern, device, false, NZ_BY_SCALARS, rows);
    void *csr;
    RETURN_IF_FAILED(nz_pattern_rows(ctx, pattern, ctx->device, false, NZ_BY_SCALARS, rows));
    RETURN_IF_FAILED(
        nz_plan_get(ctx, &pattern->plans, (nz_plan_key){&kind, 0, NZ_CPU}, rows, &csr));
    *rows = (nz_rows){*(nz_csr *)csr, .map.cells = rows->map.cells};
    return NZ_OK;
}

nz_status nz_pattern_structure(nz_context *ctx, nz_pattern *pattern, nz_device device,
                               bool with_transpose, nz_structure *out)
{
    static const nz_plan_kind kind = {.size = sizeof(nz_structure), .build = build};
    nz_plan_key key = {&kind, 0, device};
    nz_rows rows;
    RETURN_IF_FAILED(get_rows(ctx, pattern, device, &rows));
    void *structure = nz_plan_find(ctx, &pattern->plans, key);
    if (!structure && with_transpose)
        RETURN_IF_FAILED(
            nz_plan_get(ctx, &pattern->plans, key, &(request){pattern, device}, &structure));
    *out = structure ? *(const nz_structure *)structure : (nz_structure){.csr = rows.csr};
    out->map = rows.map;
    return NZ_OK;
}
