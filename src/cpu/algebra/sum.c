/* alpha A + beta D. The symbolic phase merges the rows and notes where each cell comes from; with
 * these notes, columns and values follow without a comparison or a branch. */
#include "core/algebra_ops.h"
#include "core/parallel.h"
#include "core/scalar.h"
#include "core/scratch.h"
#include "cpu/algebra/spread.h"
#include "cpu/backend.h"

#include <string.h>

enum { FROM_A = 1, FROM_D = 2 };
enum { RANGE_ENTRIES = 8192, LEAST_REPEATED = 4 };

typedef struct {
    const nz_csr *a, *d;
    uint8_t *drafts; /* those of a range of rows, from its first row's a->start + d->start on */
    uint8_t *notes;  /* by cell */
    int64_t *start;
    int32_t *col;
    int64_t range_rows;
} merge_job;

typedef struct {
    const nz_terms *terms;
    const uint8_t *notes;
    const nz_sparse_view *c;
} sum_job;

static int64_t length_of(const nz_csr *a, int64_t i)
{
    return a->start[i + 1] - a->start[i];
}

/* Whether row i is the row before it with every column moved by `shift`. */
static bool follows(const nz_csr *a, int64_t i, int32_t shift)
{
    const int32_t *col = a->col + a->start[i];
    const int64_t length = length_of(a, i);
    int32_t differs = 0;
#pragma omp simd reduction(| : differs)
    for (int64_t k = 0; k < length; k++)
        differs |= (col[k] - col[k - length]) ^ shift;
    return !differs;
}

/* Then both rows merge as those before them did, which is usual in stencils and blocks. */
static bool repeats_merge(const merge_job *job, int64_t i)
{
    const nz_csr *a = job->a, *d = job->d;
    const int64_t length = length_of(a, i);
    if ((length < LEAST_REPEATED) | (length != length_of(a, i - 1)) |
        (length_of(d, i) != length_of(d, i - 1)))
        return false;
    const int32_t shift = a->col[a->start[i]] - a->col[a->start[i - 1]];
    return follows(a, i, shift) && follows(d, i, shift);
}

/* Returns the number of notes. */
static int64_t merge_row(const merge_job *job, int64_t i, uint8_t *first)
{
    const int32_t *a = job->a->col, *d = job->d->col;
    int64_t p = job->a->start[i], a_end = job->a->start[i + 1];
    int64_t q = job->d->start[i], d_end = job->d->start[i + 1];
    if (a_end - p == d_end - q && p < a_end && a[p] == d[q] &&
        !memcmp(a + p, d + q, (a_end - p) * sizeof *a)) {
        memset(first, FROM_A | FROM_D, a_end - p);
        return a_end - p;
    }
    uint8_t *note = first;
    while (p < a_end && q < d_end) {
        bool from_a = a[p] <= d[q], from_d = d[q] <= a[p];
        *note++ = (uint8_t)(from_a * FROM_A + from_d * FROM_D);
        p += from_a;
        q += from_d;
    }
    int64_t rest = a_end - p + d_end - q;
    memset(note, p < a_end ? FROM_A : FROM_D, rest);
    return note - first + rest;
}

static int64_t first_row(const merge_job *job, int64_t range)
{
    return NZ_MIN(range * job->range_rows, job->a->rows);
}

static uint8_t *drafts_from(const merge_job *job, int64_t i)
{
    return job->drafts + job->a->start[i] + job->d->start[i];
}

static void merge_ranges(void *argument, int64_t begin, int64_t end)
{
    const merge_job *job = argument;
    for (int64_t range = begin; range < end; range++) {
        const int64_t first = first_row(job, range), past = first_row(job, range + 1);
        uint8_t *note = drafts_from(job, first);
        for (int64_t i = first, length = 0; i < past; note += job->start[i++] = length)
            if (i > first && repeats_merge(job, i))
                memcpy(note, note - length, length);
            else
                length = merge_row(job, i, note);
    }
}

/* Where the operands' entries go does not depend on where rows end. */
static void write_columns(void *argument, int64_t begin, int64_t end)
{
    const merge_job *job = argument;
    for (int64_t range = begin; range < end; range++) {
        const int64_t i = first_row(job, range), past = job->start[first_row(job, range + 1)];
        const int32_t *a = job->a->col + job->a->start[i], *d = job->d->col + job->d->start[i];
        memcpy(job->notes + job->start[i], drafts_from(job, i), past - job->start[i]);
        for (int64_t p = job->start[i]; p < past; p += NZ_MOST_SPREAD) {
            const int count = (int)NZ_MIN(past - p, NZ_MOST_SPREAD);
            int32_t of_d[NZ_MOST_SPREAD], *col = job->col + p;
            a += nz_spread(col, a, sizeof *a, job->notes + p, FROM_A, count);
            d += nz_spread(of_d, d, sizeof *d, job->notes + p, FROM_D, count);
#pragma omp simd
            for (int k = 0; k < count; k++)
                col[k] |= of_d[k];
        }
    }
}

static nz_status find_structure(nz_context *ctx, const nz_terms *terms, nz_pool *pool,
                                nz_symbolic_result *out)
{
    const int32_t rows = terms->a.rows.csr.rows;
    const int64_t entries = terms->a.rows.map.cells + terms->d.rows.map.cells;
    merge_job job = {&terms->a.rows.csr, &terms->d.rows.csr,
                     .range_rows = 1 + RANGE_ENTRIES * (int64_t)rows / (entries + rows + 1)};
    const int64_t ranges = nz_ceil_div(rows, job.range_rows);
    job.drafts = nz_scratch(ctx, entries, sizeof *job.drafts);
    job.start = nz_take(ctx, pool, rows + 1, sizeof *job.start);
    if (!job.drafts || !job.start)
        return nz_out_of_memory(ctx);
    nz_parallel_for(ctx, ranges, 2 * (entries + rows), merge_ranges, &job);
    nz_prefix_sums(job.start, rows);
    job.notes = nz_take(ctx, pool, job.start[rows], sizeof *job.notes);
    job.col = nz_take(ctx, pool, job.start[rows], sizeof *job.col);
    if (pool->failed)
        return nz_out_of_memory(ctx);
    nz_parallel_for(ctx, ranges, entries + rows, write_columns, &job);
    *out =
        (nz_symbolic_result){{rows, job.a->cols, job.start, job.col}, job.start[rows], job.notes};
    return NZ_OK;
}

#define NZ_BODY "cpu/algebra/sum.inc"
#include "core/each_stored_type.h"

static nz_status compute(nz_context *ctx, const nz_terms *terms, const void *plan,
                         const nz_sparse_view *c)
{
    static nz_range_body *const add_rows[] = NZ_BY_STORED_TYPE(add_rows);
    nz_parallel_for(ctx, c->rows.csr.rows * c->batch,
                    c->rows.map.cells * nz_block_size(c->rows.blocks) * c->batch, add_rows[c->type],
                    &(sum_job){terms, plan, c});
    return NZ_OK;
}

const nz_algebra_ops nz_cpu_sparse_sum = {.find_structure = find_structure, .compute = compute};
