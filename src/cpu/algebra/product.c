/* The values of a sparse product, and how both of its phases divide their work. */
#include "cpu/algebra/product.h"

#include "core/parallel.h"
#include "core/processor.h"
#include "core/scalar.h"
#include "core/scratch.h"
#include "cpu/algebra/script.h"
#include "cpu/backend.h"

#include <omp.h>
#include <stdatomic.h>
#include <string.h>

enum { NARROWEST = 64, RANGES_PER_THREAD = 64, RANGE_WORK = 20000 };

int64_t nz_product_work(const nz_terms *terms)
{
    double per_entry = 1 + (double)terms->b.rows.map.cells / NZ_MAX(terms->b.rows.csr.rows, 1);
    double products = NZ_MIN(per_entry * (double)terms->a.rows.map.cells, 1e12);
    return (int64_t)products + terms->d.rows.map.cells + terms->a.rows.csr.rows;
}

nz_windows nz_fit_windows(const nz_context *ctx, int64_t work, int64_t widest,
                          double bytes_per_column)
{
    double columns = (double)nz_spare_bytes(ctx) / bytes_per_column;
    int threads = nz_threads_for(ctx, work);
    threads = (int)NZ_MAX(1, NZ_MIN(threads, columns / NARROWEST));
    int64_t width = (int64_t)NZ_MAX(NARROWEST, NZ_MIN((double)widest, columns / threads));
    int64_t turns = NZ_MIN(2 + work / threads / RANGE_WORK, RANGES_PER_THREAD);
    return (nz_windows){threads, (int32_t)nz_round_up(width, NARROWEST), threads * turns};
}

nz_status nz_share_rows(nz_context *ctx, nz_windows team, int64_t count, const char *phase,
                        nz_numbered_body *body, void *job)
{
    int threads = team.threads;
    bool reports = phase && ctx->progress;
    if (threads == 1 && !reports) {
        body(job, 0, 0, count);
        return NZ_OK;
    }
    int64_t step = NZ_MAX(1, nz_ceil_div(count, team.ranges));
    _Atomic nz_status status = NZ_OK;
#pragma omp parallel for num_threads(threads) schedule(dynamic) if (threads > 1)
    for (int64_t begin = 0; begin < count; begin += step) {
        int thread = omp_get_thread_num();
        if (reports && thread == 0 && status == NZ_OK)
            status = nz_progress(ctx, phase, (double)begin / (double)count);
        if (status == NZ_OK)
            body(job, thread, begin, NZ_MIN(count, begin + step));
    }
    return status;
}

typedef struct {
    const nz_terms *terms;
    const nz_sparse_view *c;
    const nz_product_script *script; /* may be NULL */
    int32_t width;
    void *sums; /* `width` cells for each thread */
} product_job;

/* Consecutive cells of a row of C that fit a window. */
typedef struct {
    int64_t set;
    int32_t row;
    int64_t begin, end;
    int32_t low, past; /* columns */
    bool whole;
} piece;

typedef struct {
    int64_t begin, end;
} span;

static inline piece next_piece(const product_job *job, int64_t set, int32_t row, int64_t begin)
{
    const nz_csr *c = &job->c->rows.csr;
    int64_t end = c->start[row + 1];
    int32_t low = c->col[begin];
    if (c->col[end - 1] - low >= job->width)
        end = nz_csr_find(c, row, low + job->width);
    bool whole = end - begin == c->start[row + 1] - c->start[row];
    return (piece){set, row, begin, end, low, c->col[end - 1] + 1, whole};
}

/* The entries of row k that fall into the piece. */
static inline span clip(const nz_csr *b, int32_t k, const piece *p)
{
    if (p->whole)
        return (span){b->start[k], b->start[k + 1]};
    return (span){nz_csr_find(b, k, p->low), nz_csr_find(b, k, p->past)};
}

/* Returns the first row from i on that is left to do. */
static inline int32_t follow_script(const product_job *job, int64_t set, int32_t i, int32_t past)
{
#if defined(__x86_64__)
    if (job->script && i < past && job->script->count[i])
        return nz_follow_script_avx512(job->script, job->terms, job->c, set, i, past);
#endif
    (void)job, (void)set, (void)past;
    return i;
}

/* The sizes of a product of blocks, which are constants where its loops are unrolled. */
typedef struct {
    int rows, inner, cols;
} block_sizes;

#define NZ_BODY "cpu/algebra/product.inc"
#include "core/each_stored_type.h"

static nz_status compute(nz_context *ctx, const nz_terms *terms, const void *plan,
                         const nz_sparse_view *c)
{
    static nz_numbered_body *const multiply_rows[] = NZ_BY_STORED_TYPE(multiply_rows);
    const int64_t scalars = nz_block_size(c->rows.blocks);
    const size_t size = NZ_MAX(nz_type_size(c->type), sizeof(float)) * scalars;
    const double per_cell = (double)c->batch * (double)scalars * terms->a.rows.blocks.cols;
    int64_t work = (int64_t)NZ_MIN((double)nz_product_work(terms) * per_cell, 1e12);
    nz_windows windows = nz_fit_windows(
        ctx, work, NZ_MIN(c->rows.csr.cols, NZ_WIDEST_WINDOW / scalars), (double)size);
    product_job job = {terms, c, nz_suits_script(terms) ? plan : NULL, windows.width,
                       nz_scratch(ctx, (int64_t)windows.threads * windows.width, size)};
    if (!job.sums)
        return nz_out_of_memory(ctx);
    return nz_share_rows(ctx, windows, c->rows.csr.rows * c->batch, NULL, multiply_rows[c->type],
                         &job);
}

const nz_algebra_ops nz_cpu_sparse_product = {.find_structure = nz_cpu_product_structure,
                                              .compute = compute,
                                              .rehearse = nz_cpu_rehearse_product};
