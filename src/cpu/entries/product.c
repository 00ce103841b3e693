/* The entries are cut into parts, and each part adds its terms up in scratch. Only if none met a
 * faulty index are the sums combined into C. Parts of CSR have rows of their own. Others may meet
 * in a row, so each has its own sums, and their number depends on the matrix alone. */
#include "cpu/entries/product.h"

#include "core/parallel.h"
#include "core/processor.h"
#include "core/scalar.h"
#include "core/scratch.h"
#include "matrix/format_ops.h"

#define VECTOR_BYTES 16 /* for simd.inc, of which only the scalars are used */
#include "cpu/kernels/vectors.h"

enum { MOST_PARTS = 16, LEAST_PART = 8192, ENTRIES_PER_SUM = 8 };
enum { ENTRY_WORK = 2, WIDEST_STRIP = 8, TILE = 256, TURNS = 4 };
enum { PIECE = 1600 }; /* entries that are checked together, and then still lie in the cache */

/* The rows of its sums that a part has cleared so far. It grows as the entries need. */
typedef struct {
    void *sums;
    int64_t first, past;
    bool faulty;
} window;

typedef struct {
    const nz_entries_job *job;
    int64_t width; /* of a row of sums, in scalars of A's type */
    int parts;
    window windows[MOST_PARTS];
} product;

/* Entries, and the rows of CSR or the columns of CSC that hold them. */
typedef struct {
    int64_t begin, end, first, past;
} share;

/* From the least index to past the greatest. With a negative one it ends beyond any matrix. */
typedef struct {
    int64_t first, past;
} span;

NZ_CLONED static span span_of(const void *indices, bool wide, int64_t begin, int64_t end)
{
    uint32_t least = UINT32_MAX, most = 0;
    uint64_t high = 0;
    if (wide)
        for (const uint64_t *index = (const uint64_t *)indices + begin; begin < end;
             begin++, index++)
            least = NZ_MIN(least, (uint32_t)*index), most = NZ_MAX(most, (uint32_t)*index),
            high |= *index;
    else
        for (const uint32_t *index = (const uint32_t *)indices + begin; begin < end;
             begin++, index++)
            least = NZ_MIN(least, *index), most = NZ_MAX(most, *index);
    return (span){least, high >> 32 ? INT64_MAX : (int64_t)most + 1};
}

/* Checks the rows of some entries, at least one, and clears the sums that are new to the window. */
static bool admit_rows(const nz_entries_job *job, window *w, int64_t begin, int64_t end)
{
    const span rows = span_of(job->row, job->wide, begin, end);
    if (rows.past > job->rows)
        return false;
    const int64_t bytes = job->c.cols * (int64_t)nz_type_size(job->c.type);
    if (w->first == w->past)
        w->first = w->past = rows.first;
    const int64_t first = NZ_MIN(rows.first, w->first), past = NZ_MAX(rows.past, w->past);
    memset((char *)w->sums + first * bytes, 0, (size_t)((w->first - first) * bytes));
    memset((char *)w->sums + w->past * bytes, 0, (size_t)((past - w->past) * bytes));
    w->first = first, w->past = past;
    return true;
}

/* A negative index becomes a large one. */
INLINE uint64_t index_at(const void *array, bool wide, uint64_t k)
{
    return (uint64_t)nz_read_index(array, wide, (int64_t)k, 0);
}

#define NZ_BODY "cpu/entries/product.inc"
#include "core/each_type.h"

static int64_t lines_of(const nz_entries_job *job)
{
    return job->format == NZ_CSR ? job->rows : job->cols;
}

static uint64_t offset_of(const nz_entries_job *job, int64_t line)
{
    return index_at(job->format == NZ_CSR ? job->row : job->col, job->wide, line);
}

/* The first line that starts at or after an entry. It grows with the entry, whatever the offsets.
 */
static int64_t line_at(const nz_entries_job *job, int64_t entry)
{
    int64_t low = 0, high = entry ? lines_of(job) : 0;
    if (entry == job->values.rows)
        return high;
    while (low < high) {
        const int64_t middle = (low + high) / 2;
        if (offset_of(job, middle) < (uint64_t)entry)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void sum_parts(void *argument, int64_t begin, int64_t end)
{
    static bool (*const sum[])(const product *, share, window *) = NZ_BY_TYPE(sum_share);
    product *p = argument;
    const nz_entries_job *job = p->job;
    for (int64_t k = begin; k < end; k++) {
        share own = {.begin = job->values.rows * k / p->parts,
                     .end = job->values.rows * (k + 1) / p->parts};
        if (job->format != NZ_COO)
            own.first = line_at(job, own.begin), own.past = line_at(job, own.end);
        window w = p->windows[k];
        w.faulty = !sum[job->values.type](p, own, &w);
        p->windows[k] = w;
    }
}

static int parts_for(const nz_entries_job *job, int64_t work)
{
    int64_t most = NZ_MIN(work / ENTRY_WORK / LEAST_PART, MOST_PARTS);
    if (job->format != NZ_CSR) /* each may have to clear and add sums for all rows */
        most = NZ_MIN(most, NZ_MAX(job->values.rows / job->rows / ENTRIES_PER_SUM, 2));
    int parts = 1;
    while (2 * parts <= most)
        parts *= 2;
    return parts;
}

nz_status nz_cpu_multiply_entries(nz_context *ctx, const nz_entries_job *job, bool *faulty)
{
    static nz_range_body *const finish[] = NZ_BY_TYPE(finish_rows);
    const int64_t entries = job->values.rows, scalars = job->rows * job->c.cols;
    *faulty = job->format != NZ_COO &&
              (offset_of(job, 0) != 0 || offset_of(job, lines_of(job)) != (uint64_t)entries);
    if (*faulty)
        return NZ_OK;

    const int64_t width = job->c.cols * (job->c.type == job->values.type ? 1 : 2);
    const int64_t work = ENTRY_WORK * entries * (1 + width / 4);
    product p = {job, width, .parts = parts_for(job, work)};
    for (int k = 0; k < p.parts; k++) {
        p.windows[k].sums = k > 0 && job->format == NZ_CSR
                                ? p.windows[0].sums
                                : nz_scratch(ctx, scalars, nz_type_size(job->c.type));
        if (!p.windows[k].sums)
            return nz_out_of_memory(ctx);
    }
    nz_parallel_for(ctx, p.parts, work, sum_parts, &p);
    for (int k = 0; k < p.parts; k++)
        *faulty |= p.windows[k].faulty;
    if (!*faulty)
        nz_parallel_for(ctx, job->rows, p.parts > 1 ? work : scalars, finish[job->c.type], &p);
    return NZ_OK;
}
