/* Deals the cells of sorted rows out to their columns, which come out sorted too. */
#include "core/parallel.h"
#include "core/processor.h"
#include "cpu/fetch.h"
#include "cpu/formats/buckets.h"
#include "cpu/formats/sort.h"
#include "matrix/steps/access.h"

enum { CACHED_ENTRIES = 1 << 20 }; /* for which asking ahead only costs */
enum { PLACES_AHEAD = 8 };         /* a column soon needs its next line */
enum { PIECE = 1024, GROUP = 4 };

/* Each cell leaves its row, and its value or else its source. */
typedef struct {
    nz_distribution d;
    int32_t *row;
    char *loads;
    const char *values; /* NULL for sources */
    size_t size;        /* of a load */
} dealing;

static dealing dealing_of(const nz_csr *a)
{
    nz_entries in = {a->rows, a->cols, a->start[a->rows], a->start, .col = a->col};
    return (dealing){{in, true, .buckets = a->cols}, .size = sizeof(int64_t)};
}

/* Deals `count` cells from p on, and returns the last one's row. All places are found first,
 * since a processor may hold a cursor's load back until it knows where earlier stores go. */
INLINE int32_t deal_cells(const dealing w, int64_t *cursor, int64_t p, int count,
                          const int32_t *mark, int32_t i, size_t size, bool sources, bool fetching)
{
    const int32_t *col = w.d.in.col;
    int64_t place[GROUP];
    UNROLLED_FOR (int k = 0; k < count; k++) {
        place[k] = col[p + k];
        if (fetching) {
            const int64_t later = cursor[col[p + k + NZ_AHEAD]] + PLACES_AHEAD;
            nz_fetch(w.row, later * (int64_t)sizeof *w.row);
            nz_fetch(w.loads, later * (int64_t)size);
        }
    }
    UNROLLED_FOR (int k = 0; k < count; k++)
        place[k] = cursor[place[k]]++;
    UNROLLED_FOR (int k = 0; k < count; k++) {
        const int64_t source = 2 * (p + k);
        w.row[place[k]] = i = NZ_MAX(i, mark[k]);
        memcpy(w.loads + place[k] * size,
               sources ? (const char *)&source : w.values + (p + k) * size, size);
    }
    return i;
}

/* No branch asks where a row ends. In each piece the rows mark their starts, and a cell's row is
 * the highest mark so far, which those of earlier pieces never are. */
INLINE void deal_rows(const dealing w, int64_t *cursor, int64_t p, int64_t past, size_t size,
                      bool sources, bool fetching)
{
    const int64_t *start = w.d.in.start;
    int32_t mark[PIECE], i = nz_search_row(start, w.d.in.rows, 0, p);
    memset(mark, 0, NZ_MIN(past - p, PIECE) * sizeof *mark);
    for (int64_t next = i + 1; p < past;) {
        const int64_t first = p, end = NZ_MIN(past, p + PIECE);
        for (; start[next] < end; next++)
            mark[start[next] - first] = (int32_t)next;
        for (; p + GROUP <= end; p += GROUP)
            i = deal_cells(w, cursor, p, GROUP, mark + (p - first), i, size, sources, fetching);
        for (; p < end; p++)
            i = deal_cells(w, cursor, p, 1, mark + (p - first), i, size, sources, false);
    }
}

INLINE void deal_part(const dealing *job, int64_t part, size_t size, bool sources)
{
    int64_t *cursor = nz_cursors_of(&job->d, part);
    const int64_t p = nz_entries_before(&job->d, part), past = nz_entries_before(&job->d, part + 1);
    const int64_t fetched = job->d.in.count > CACHED_ENTRIES ? NZ_MAX(p, past - NZ_AHEAD) : p;
    deal_rows(*job, cursor, p, fetched, size, sources, true);
    deal_rows(*job, cursor, fetched, past, size, sources, false);
}

static void deal_parts(void *argument, int64_t begin, int64_t end)
{
    const dealing *job = argument;
    for (int64_t part = begin; part < end; part++)
        if (!job->values)
            deal_part(job, part, sizeof(int64_t), true);
        else if (job->size == 2)
            deal_part(job, part, 2, false);
        else if (job->size == 4)
            deal_part(job, part, 4, false);
        else if (job->size == 8)
            deal_part(job, part, 8, false);
        else
            deal_part(job, part, 16, false);
}

static nz_status transpose(nz_context *ctx, dealing *job, nz_pool *pool, nz_csr *out)
{
    nz_pool cursors = {0};
    nz_status status = nz_prepare_buckets(ctx, &job->d, &cursors, pool);
    if (status == NZ_OK)
        nz_parallel_for(ctx, job->d.parts, job->d.in.count, deal_parts, job);
    *out = (nz_csr){job->d.in.cols, job->d.in.rows, job->d.start, job->row};
    nz_pool_free(&cursors);
    return status;
}

nz_status nz_cpu_transpose(nz_context *ctx, const nz_csr *a, int64_t cells, nz_sorted *out)
{
    nz_status status;
    nz_pool arrays = {0};
    dealing job = dealing_of(a);
    job.loads = nz_take(ctx, out->map_pool, cells, job.size);
    job.row = nz_take(ctx, &arrays, cells, sizeof *job.row);
    TRY(job.row && job.loads ? transpose(ctx, &job, &arrays, &out->csr) : nz_out_of_memory(ctx));
    out->map = (nz_entry_map){cells, NULL, (const int64_t *)job.loads};
    if (nz_csr_equal(a, &out->csr))
        out->csr = *a;
    else
        nz_pool_absorb(out->csr_pool, &arrays);
done:
    nz_pool_free(&arrays);
    return status;
}

nz_status nz_cpu_transpose_values(nz_context *ctx, nz_csr *a, nz_dense values, nz_pool *pool,
                                  int32_t *col, void *moved)
{
    dealing job = dealing_of(a);
    job.row = col;
    job.loads = moved;
    job.values = values.data;
    job.size = nz_type_size(values.type);
    return transpose(ctx, &job, pool, a);
}
