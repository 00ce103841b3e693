/* Most square patterns are symmetric, and then a search finds each cell's mirror image. The cells
 * of the others are in order of rows already, so a stable sort by columns is enough. */
#include "cuda/formats/radix.cuh"
#include "cuda/team.cuh"

struct transposition {
    nz_csr a;
    int64_t cells;
    const void *values; /* NULL for the cells' sources */
    size_t size;
    int *unpaired; /* set once a cell lacks its mirror image; NULL if that is known */

    int64_t *start; /* the search leaves out `start` and `col` if they are NULL */
    int32_t *col;
    void *moved;
};

template <typename Load>
static __global__ void find_mirror_images(const transposition t)
{
    if (__syncthreads_or(threadIdx.x == 0 && *(volatile int *)t.unpaired))
        return;
    bool given_up = false;
    for_each_cell(t.a.start, t.a.rows, t.cells, [&](int32_t i, int64_t p) {
        const int64_t q = given_up ? -1 : nz_csr_entry(&t.a, t.a.col[p], i);
        given_up = q < 0;
        if (given_up)
            return;
        ((Load *)t.moved)[p] = load_at<Load>(t.values, q);
        if (t.col)
            t.col[p] = t.a.col[p];
    });
    FOR_EACH_ITEM (i, t.start ? (int64_t)t.a.rows + 1 : 0)
        t.start[i] = t.a.start[i];
    if (__syncthreads_or(given_up) && threadIdx.x == 0)
        *t.unpaired = 1;
}

static nz_status try_symmetric(nz_context *ctx, transposition *t)
{
    RETURN_IF_FAILED(take_report(ctx, &t->unpaired));
    return launch(ctx, LOAD_INSTANCE(find_mirror_images, t->size),
                  shape_for_cells(ctx, NZ_MAX(t->cells, (int64_t)t->a.rows + 1)), *t);
}

static __global__ void name_rows(const transposition t, int32_t *row)
{
    if (!is_skipped(t.unpaired))
        for_each_cell(t.a.start, t.a.rows, t.cells, [&](int32_t i, int64_t p) { row[p] = i; });
}

static __global__ void start_columns(const transposition t, const int32_t *sorted_col)
{
    FOR_EACH_ITEM (j, is_skipped(t.unpaired) ? 0 : (int64_t)t.a.cols + 1)
        t.start[j] = first_at_least(sorted_col, (int64_t)0, t.cells, (int32_t)j);
}

/* From the pool, or without one from scratch. */
static void *take_bytes(nz_context *ctx, nz_pool *pool, int64_t count, size_t size)
{
    return pool ? nz_take_on(ctx, pool, NZ_CUDA, count, size) : nz_scratch(ctx, count, size);
}

/* All the memory of a sort, so that a lack of it is known before anything is written. */
static nz_status prepare_sort(nz_context *ctx, const transposition &t, nz_pool *pool,
                              radix_job *job)
{
    auto indices = [&] { return (int32_t *)take_bytes(ctx, pool, t.cells, sizeof(int32_t)); };
    job->to = {indices(), t.col, t.moved};
    job->spare = {indices(), indices(), take_bytes(ctx, pool, t.cells, t.size)};
    job->count = t.cells, job->bound = t.a.cols, job->load_size = t.size;
    job->from = {(int32_t *)t.a.col, nz_cuda_records_written_second(*job).other, (void *)t.values};
    job->counts = (int64_t *)take_bytes(ctx, pool, nz_cuda_radix_counts(t.cells), sizeof(int64_t));
    return job->to.key && job->spare.key && job->spare.other && job->spare.load && job->counts
               ? NZ_OK
               : nz_out_of_memory(ctx);
}

static nz_status sort_by_columns(nz_context *ctx, const transposition &t, radix_job job)
{
    job.needed = t.unpaired;
    RETURN_IF_FAILED(launch(ctx, name_rows, shape_for(ctx, t.cells), t, job.from.other));
    RETURN_IF_FAILED(nz_cuda_sort_records(ctx, job));
    return launch(ctx, start_columns, shape_for(ctx, (int64_t)t.a.cols + 1), t, job.to.key);
}

nz_status nz_cuda_transpose(nz_context *ctx, const nz_csr *a, int64_t cells, nz_sorted *out)
{
    transposition t = {*a, cells, nullptr, sizeof(int64_t), nullptr, nullptr, nullptr, nullptr};
    if (!(t.moved = take<int64_t>(ctx, out->map_pool, cells)))
        return nz_out_of_memory(ctx);
    out->csr = *a;
    out->map = {cells, nullptr, (const int64_t *)t.moved};
    if (a->rows == a->cols) {
        int unpaired;
        RETURN_IF_FAILED(try_symmetric(ctx, &t));
        RETURN_IF_FAILED(fetch(ctx, &unpaired, t.unpaired));
        if (!unpaired)
            return NZ_OK;
    }
    t.start = take<int64_t>(ctx, out->csr_pool, (int64_t)a->cols + 1);
    t.col = take<int32_t>(ctx, out->csr_pool, cells);
    out->csr = {a->cols, a->rows, t.start, t.col};
    nz_status status;
    nz_pool work = {};
    radix_job job;
    TRY(t.start && t.col ? prepare_sort(ctx, t, &work, &job) : nz_out_of_memory(ctx));
    TRY(sort_by_columns(ctx, t, job));
    TRY(ctx->backend->wait(ctx));
done:
    nz_pool_free(&work);
    return status;
}

/* Both ways are queued, and the card skips the second if the first succeeds. */
nz_status nz_cuda_transpose_values(nz_context *ctx, nz_csr *a, nz_dense values, nz_pool *pool,
                                   int32_t *col, void *moved)
{
    int64_t *start = (int64_t *)take_bytes(ctx, pool, (int64_t)a->cols + 1, sizeof *start);
    transposition t = {*a,      values.rows, values.data, nz_type_size(values.type),
                       nullptr, start,       col,         moved};
    radix_job job;
    RETURN_IF_FAILED(start ? prepare_sort(ctx, t, nullptr, &job) : nz_out_of_memory(ctx));
    if (a->rows == a->cols)
        RETURN_IF_FAILED(try_symmetric(ctx, &t));
    *a = {a->cols, a->rows, start, col};
    return sort_by_columns(ctx, t, job);
}
