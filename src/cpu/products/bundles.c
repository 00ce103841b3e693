/* Cuts the rows into bundles. */
#include "core/parallel.h"
#include "core/scalar.h"
#include "core/scratch.h"
#include "cpu/products/plan.h"

#include <stdlib.h>
#include <string.h>

enum { NO_SHIFT = 255, FEWEST_ENTRIES = 4096, SAMPLES = 1024 };

typedef struct {
    const nz_csr *a;
    uint8_t *shift; /* what turns the columns of the row before into this one's */
    int threads;
    nz_bundle_plan plan;
    int64_t listed, runs, shared; /* the last counts the entries of rows that are not plain */
} planner;

static void find_shifts(void *argument, int64_t begin, int64_t end)
{
    const planner *p = argument;
    const int64_t *start = p->a->start;
    for (int64_t i = begin; i < end; i++) {
        const int32_t *col = p->a->col + start[i];
        int64_t length = start[i + 1] - start[i];
        bool same = i > 0 && length > 0 && start[i] - start[i - 1] == length;
        int32_t shift = same ? col[0] - col[-length] : -1;
        same = shift >= 0 && shift < NO_SHIFT;
        int32_t differs = 0;
        for (int64_t k = 0; k < (same ? length : 0); k++)
            differs |= (col[k] - col[k - length]) ^ shift;
        p->shift[i] = same && !differs ? (uint8_t)shift : NO_SHIFT;
    }
}

static int32_t length_of(const nz_csr *a, int64_t i)
{
    return (int32_t)(a->start[i + 1] - a->start[i]);
}

/* The rows from i on that can be multiplied together, or 1. */
static int rows_alike(const planner *p, int64_t i)
{
    const int64_t left = p->a->rows - i;
    const int shift = left > 1 ? p->shift[i + 1] : NO_SHIFT;
    if (shift > 1 || (shift == 0 && length_of(p->a, i) < NZ_PACK))
        return 1;
    int rows = 2;
    while (rows < NZ_MIN(left, shift ? NZ_MOST_BUNDLED : NZ_MOST_TWINS) &&
           p->shift[i + rows] == shift)
        rows++;
    return shift && rows < NZ_FEWEST_SHIFTED ? 1 : rows;
}

/* The rows and entries up to the end of the thread's part that has row i. */
static int64_t end_of_part(const planner *p, int64_t i)
{
    const nz_csr *a = p->a;
    const int64_t items = a->rows + a->start[a->rows];
    return nz_ceil_div((a->start[i] + i + 1) * p->threads, items) * items / p->threads;
}

/* Plain rows may be cut anywhere without changing a bit, and so end with a thread's part. */
static void add_plain_rows(planner *p, nz_bundle *next)
{
    const nz_csr *a = p->a;
    uint64_t lengths = 0;
    int64_t i = next->row;
    const int64_t end = end_of_part(p, i);
    do
        lengths |= 1ULL << NZ_MIN(length_of(a, i), NZ_ANY_LONGER);
    while (++i < a->rows && a->start[i] + i < end && i - next->row < NZ_MOST_BUNDLED &&
           a->start[i] - next->entry < NZ_MOST_PLAIN_ENTRIES && rows_alike(p, i) == 1);
    next->rows = (uint16_t)(i - next->row);
    next->list = p->runs;
    p->runs += __builtin_popcountll(lengths);
}

/* A bundle that continues the one before shares its list. */
static void add_alike_rows(planner *p, const nz_bundle *last, nz_bundle *next)
{
    next->kind = p->shift[next->row + 1] ? NZ_SHIFTED_ROWS : NZ_TWIN_ROWS;
    next->length = length_of(p->a, next->row);
    p->shared += (int64_t)next->rows * next->length;
    if (last->kind != NZ_PLAIN_ROWS && p->shift[next->row] != NO_SHIFT) {
        next->list = last->list;
        next->offset = last->offset + (last->kind == NZ_SHIFTED_ROWS ? last->rows - 1 : 0) +
                       p->shift[next->row];
        return;
    }
    next->list = p->listed;
    p->listed += next->length;
    if (p->plan.lists)
        memcpy(p->plan.lists + next->list, p->a->col + next->entry, next->length * sizeof(int32_t));
}

/* Only counts while there is no room yet. */
static void make_bundles(planner *p)
{
    nz_bundle last = {0};
    p->plan.count = p->listed = p->runs = p->shared = 0;
    for (int32_t i = 0; i < p->a->rows; i += last.rows) {
        nz_bundle next = {p->a->start[i], .row = i, .rows = (uint16_t)rows_alike(p, i)};
        if (next.rows == 1)
            add_plain_rows(p, &next);
        else
            add_alike_rows(p, &last, &next);
        if (p->plan.bundles)
            p->plan.bundles[p->plan.count] = next;
        p->plan.count++;
        last = next;
    }
}

/* A counting sort. */
static void sort_into_runs(const int64_t *start, int rows, nz_run *run, nz_plain_row *sorted)
{
    uint16_t next[NZ_ANY_LONGER + 1] = {0}, total = 0;
    for (int r = 0; r < rows; r++)
        next[NZ_MIN(start[r + 1] - start[r], NZ_ANY_LONGER)]++;
    for (int length = 0; total < rows; length++) {
        const uint16_t count = next[length];
        if (count)
            *run++ = (nz_run){(uint16_t)length, count};
        next[length] = total;
        total += count;
    }
    for (int r = 0; r < rows; r++)
        sorted[next[NZ_MIN(start[r + 1] - start[r], NZ_ANY_LONGER)]++] =
            (nz_plain_row){(uint16_t)(start[r] - start[0]), (uint16_t)r};
}

static void sort_plain_rows(void *argument, int64_t begin, int64_t end)
{
    const planner *p = argument;
    for (const nz_bundle *own = p->plan.bundles + begin; own < p->plan.bundles + end; own++)
        if (own->kind == NZ_PLAIN_ROWS)
            sort_into_runs(p->a->start + own->row, own->rows, p->plan.runs + own->list,
                           p->plan.plain + own->row);
}

static bool is_scattered(const nz_csr *a, int64_t entries)
{
    int far = 0;
    for (int64_t k = 0; k < SAMPLES; k++) {
        const int32_t *col = a->col + (entries - SAMPLES) / SAMPLES * k;
        far += llabs((int64_t)col[SAMPLES / 4] - col[0]) > a->cols / 8;
    }
    return 2 * far > SAMPLES;
}

nz_status nz_plan_bundles(nz_context *ctx, const nz_product_job *job, nz_pool *pool,
                          const void **out)
{
    const nz_csr *a = &job->a.rows.csr;
    const int64_t entries = job->a.rows.map.cells;
    if (entries < FEWEST_ENTRIES)
        return NZ_OK;
    planner p = {
        .a = a, .threads = ctx->threads, .shift = nz_scratch(ctx, a->rows, sizeof *p.shift)};
    if (!p.shift)
        return nz_out_of_memory(ctx);
    nz_parallel_for(ctx, a->rows, entries, find_shifts, &p);
    make_bundles(&p);
    if (p.shared > 0 && p.shared < entries / 2) {
        memset(p.shift, NO_SHIFT, a->rows);
        make_bundles(&p);
    }
    if (p.shared == 0 && entries > 2 * NZ_ANY_LONGER * (int64_t)a->rows)
        return NZ_OK; /* the ends of such long rows cost little */
    nz_bundle_plan *plan = nz_take(ctx, pool, 1, sizeof *plan);
    p.plan.bundles = nz_take(ctx, pool, p.plan.count + 1, sizeof *plan->bundles);
    p.plan.lists = nz_take(ctx, pool, p.listed, sizeof *plan->lists);
    p.plan.runs = nz_take(ctx, pool, p.runs, sizeof *plan->runs);
    p.plan.plain = nz_take(ctx, pool, p.runs ? a->rows : 0, sizeof *plan->plain);
    if (pool->failed)
        return nz_out_of_memory(ctx);
    make_bundles(&p);
    p.plan.bundles[p.plan.count] = (nz_bundle){entries, .row = a->rows};
    nz_parallel_for(ctx, p.plan.count, 8 * (int64_t)a->rows, sort_plain_rows, &p);
    *plan = p.plan;
    plan->is_scattered = p.shared == 0 && is_scattered(a, entries);
    *out = plan;
    return NZ_OK;
}

const nz_bundle *nz_bundle_from(const nz_bundle_plan *plan, int64_t row)
{
    int64_t low = 0, high = plan->count;
    while (low < high) {
        int64_t middle = (low + high) / 2;
        if (plan->bundles[middle].row < row)
            low = middle + 1;
        else
            high = middle;
    }
    return plan->bundles + low;
}
