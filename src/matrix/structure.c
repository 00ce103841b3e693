/* What a pattern makes on demand: its transpose, and its copies on GPUs. */
#include "core/parallel.h"
#include "matrix/compress.h"
#include "matrix/pattern.h"

typedef struct nz_gpu_structure {
    struct nz_gpu_structure *next;
    int gpu;
    nz_structure structure;
} nz_gpu_structure;

/* Pairs each entry below the diagonal with its mirror image. If all have one, and there are as many
 * above the diagonal as below, the pattern is symmetric. */
typedef struct {
    const nz_csr *csr;
    int32_t *offset;
    _Atomic int64_t excess; /* entries below the diagonal less those above */
    atomic_bool unpaired;
} pairing;

static void pair_rows(void *job, int64_t begin, int64_t end)
{
    pairing *pairs = job;
    const nz_csr a = *pairs->csr;
    int64_t excess = 0;
    for (int32_t i = (int32_t)begin; i < end && !pairs->unpaired; i++) {
        int64_t p = a.start[i], past = a.start[i + 1];
        for (; p < past && a.col[p] <= i; p++) {
            int32_t j = a.col[p];
            int64_t q = j == i ? p : nz_csr_find(&a, j, i);
            if (q == a.start[j + 1] || a.col[q] != i) {
                pairs->unpaired = true;
                return;
            }
            pairs->offset[p] = (int32_t)(q - a.start[j]);
            pairs->offset[q] = (int32_t)(p - a.start[i]);
            excess += j < i;
        }
        excess -= past - p;
    }
    pairs->excess += excess;
}

static bool pair_entries(const nz_context *ctx, const nz_structure *host, int32_t *offset)
{
    pairing pairs = {.csr = &host->csr, .offset = offset};
    if (host->csr.rows != host->csr.cols)
        return false;
    nz_parallel_for(ctx, host->csr.rows, host->map.cells, pair_rows, &pairs);
    return !pairs.unpaired && pairs.excess == 0;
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
        int64_t place = in->source ? in->source[p] / 2 : p;
        in->offset[p] = (int32_t)(place - in->start[in->transposed_col[p]]);
    }
}

/* The rows of a matrix are the columns of its transpose. */
static nz_status sort_by_column(nz_context *ctx, const nz_structure *host, nz_pool *pool,
                                nz_csr *transposed, int32_t *offset)
{
    const nz_csr *a = &host->csr;
    nz_lines columns = {{.format = NZ_CSC,
                         .rows = a->cols,
                         .cols = a->rows,
                         .entries = host->map.cells,
                         .row = a->col,
                         .col = a->start},
                        .wide_offsets = true};
    nz_pool sources = {0};
    nz_entry_map map;
    nz_status status = nz_compress(ctx, &columns, pool, &sources, transposed, &map);
    if (status == NZ_OK)
        nz_parallel_for(ctx, map.cells, map.cells, locate_entries,
                        &(locating){a->start, map.source, transposed->col, offset});
    nz_pool_free(&sources);
    return status;
}

static nz_status transpose(nz_context *ctx, nz_pattern *pattern)
{
    nz_structure *host = &pattern->host;
    nz_status status;
    nz_pool pool = {0};
    nz_csr transposed = host->csr;
    int32_t *offset = nz_take(ctx, &pool, host->map.cells, sizeof *offset);
    TRY(offset ? NZ_OK : nz_out_of_memory(ctx));
    if (!pair_entries(ctx, host, offset))
        TRY(sort_by_column(ctx, host, &pool, &transposed, offset));
    host->transposed = transposed;
    host->offset = offset;
    nz_pool_absorb(&pattern->pool, &pool);
done:
    nz_pool_free(&pool);
    return status;
}

/* Uploads that succeed or fail together. */
typedef struct {
    nz_context *ctx;
    nz_pool pool;
    nz_status status;
} shipment;

static const void *ship(shipment *batch, const void *host, int64_t count, size_t size)
{
    nz_context *ctx = batch->ctx;
    if (!host || batch->status != NZ_OK)
        return NULL;
    void *copy = nz_take_on(ctx, &batch->pool, ctx->device, count, size);
    batch->status =
        copy ? ctx->backend->upload(ctx, copy, host, (size_t)count * size) : nz_out_of_memory(ctx);
    return copy;
}

static nz_csr ship_csr(shipment *batch, nz_csr csr, int64_t nnz)
{
    csr.start = ship(batch, csr.start, (int64_t)csr.rows + 1, sizeof *csr.start);
    csr.col = ship(batch, csr.col, nnz, sizeof *csr.col);
    return csr;
}

/* Uploads what `gpu` lacks, and waits, because other streams may use it next. */
static nz_status complete_on_gpu(nz_context *ctx, nz_pattern *pattern, bool with_transpose,
                                 nz_structure *gpu)
{
    const nz_structure *host = &pattern->host;
    int64_t nnz = host->map.cells;
    shipment batch = {.ctx = ctx};
    nz_structure made = *gpu;
    if (!made.csr.start) {
        int64_t sources = host->map.start ? host->map.start[nnz] : nnz;
        made.csr = ship_csr(&batch, host->csr, nnz);
        made.map.cells = nnz;
        made.map.start = ship(&batch, host->map.start, nnz + 1, sizeof(int64_t));
        made.map.source = ship(&batch, host->map.source, sources, sizeof(int64_t));
    }
    if (with_transpose && !made.offset) {
        made.transposed =
            nz_is_symmetric_structure(host) ? made.csr : ship_csr(&batch, host->transposed, nnz);
        made.offset = ship(&batch, host->offset, nnz, sizeof(int32_t));
    }
    if (batch.status == NZ_OK && batch.pool.last)
        batch.status = ctx->backend->wait(ctx);
    if (batch.status == NZ_OK) {
        *gpu = made;
        nz_pool_absorb(&pattern->pool, &batch.pool);
    }
    nz_pool_free(&batch.pool);
    return batch.status;
}

static nz_structure *structure_on_gpu(const nz_context *ctx, nz_pattern *pattern)
{
    for (nz_gpu_structure *copy = pattern->gpu_structures; copy; copy = copy->next)
        if (copy->gpu == ctx->gpu)
            return &copy->structure;
    nz_gpu_structure *copy = nz_take(ctx, &pattern->pool, 1, sizeof *copy);
    if (!copy)
        return NULL;
    *copy = (nz_gpu_structure){.next = pattern->gpu_structures, .gpu = ctx->gpu};
    pattern->gpu_structures = copy;
    return &copy->structure;
}

nz_status nz_pattern_structure(nz_context *ctx, nz_pattern *pattern, nz_device device,
                               bool with_transpose, nz_structure *out)
{
    nz_status status = NZ_OK;
    nz_structure *structure = &pattern->host;
    pthread_mutex_lock(&pattern->lock);
    if (with_transpose && !structure->offset)
        TRY(transpose(ctx, pattern));
    if (device != NZ_CPU) {
        structure = structure_on_gpu(ctx, pattern);
        TRY(structure ? complete_on_gpu(ctx, pattern, with_transpose, structure)
                      : nz_out_of_memory(ctx));
    }
    *out = *structure;
done:
    pthread_mutex_unlock(&pattern->lock);
    return status;
}
