/* A counting sort by row, then a sort of each row by column and source. The second makes the result
 * independent of the order in which threads filled the row. */
#include "matrix/compress.h"

#include "core/parallel.h"

#include <stdatomic.h>

typedef struct {
    const nz_lines *lines;
    bool shared;    /* several threads are at work */
    int64_t *start; /* rows + 2: counts, then cursors, and in the end the rows' starts */
    int32_t *col;   /* NULL while counting */
    int64_t *source;
    atomic_bool has_duplicates, has_moved;
} buckets;

/* start[row + 1] counts the row. After the prefix sums it is the cursor, and ends at the row's end.
 */
static inline void place(const buckets *to, int64_t row, int64_t col, int64_t source)
{
    int64_t *cursor = &to->start[row + 1];
    int64_t p = to->shared ? __atomic_fetch_add(cursor, 1, __ATOMIC_RELAXED) : (*cursor)++;
    if (to->col) {
        to->col[p] = (int32_t)col;
        to->source[p] = source;
    }
}

static void place_lines(void *job, int64_t begin, int64_t end)
{
    const buckets to = *(const buckets *)job;
    const nz_lines lines = *to.lines;
    const nz_indices *in = &lines.indices;
    for (int64_t line = begin; line < end; line++) {
        int64_t past = nz_line_start(&lines, line + 1);
        for (int64_t k = nz_line_start(&lines, line); k < past; k++) {
            int64_t i = nz_entry_row(in, line, k), j = nz_entry_col(in, line, k);
            if (nz_in_other_triangle(in, i, j))
                continue;
            place(&to, i, j, 2 * k);
            if (in->triangle != NZ_BOTH && i != j)
                place(&to, j, i, 2 * k + (in->symmetry == NZ_HERMITIAN));
        }
    }
}

static inline bool precedes(int32_t col, int64_t source, int32_t other_col, int64_t other_source)
{
    return col < other_col || (col == other_col && source < other_source);
}

/* Shell's sort with Sedgewick's gaps 4^k + 3 2^(k-1) + 1: in place, O(n^(4/3)) at worst, and a
 * plain insertion sort for short rows. */
static void sort_row(int32_t *col, int64_t *source, int64_t count)
{
    int k = 0;
    while ((int64_t)16 << 2 * k < count)
        k++;
    for (; k >= 0; k--) {
        int64_t gap = k ? ((int64_t)1 << 2 * k) + ((int64_t)3 << (k - 1)) + 1 : 1;
        for (int64_t p = gap; p < count; p++) {
            int32_t moving_col = col[p];
            int64_t moving_source = source[p], q = p;
            for (; q >= gap && precedes(moving_col, moving_source, col[q - gap], source[q - gap]);
                 q -= gap) {
                col[q] = col[q - gap];
                source[q] = source[q - gap];
            }
            col[q] = moving_col;
            source[q] = moving_source;
        }
    }
}

static void sort_rows(void *job, int64_t begin, int64_t end)
{
    buckets *rows = job;
    bool duplicate = false, moved = false;
    for (int64_t i = begin; i < end; i++) {
        int64_t first = rows->start[i], past = rows->start[i + 1];
        sort_row(rows->col + first, rows->source + first, past - first);
        for (int64_t p = first; p < past; p++) {
            duplicate |= p > first && rows->col[p] == rows->col[p - 1];
            moved |= rows->source[p] != 2 * p;
        }
    }
    if (duplicate)
        rows->has_duplicates = true;
    if (moved)
        rows->has_moved = true;
}

typedef struct {
    const buckets *sorted;
    int64_t *start;
    int32_t *col; /* NULL while counting */
    int64_t *source_start;
} merged_rows;

static void merge_rows(void *job, int64_t begin, int64_t end)
{
    const merged_rows *to = job;
    const buckets *from = to->sorted;
    for (int64_t i = begin; i < end; i++) {
        int64_t cell = to->col ? to->start[i] : 0;
        for (int64_t p = from->start[i]; p < from->start[i + 1]; p++) {
            if (p > from->start[i] && from->col[p] == from->col[p - 1])
                continue;
            if (to->col) {
                to->col[cell] = from->col[p];
                to->source_start[cell] = p;
            }
            cell++;
        }
        if (!to->col)
            to->start[i] = cell;
    }
}

static nz_status merge_duplicates(nz_context *ctx, const buckets *sorted, nz_pool *csr_pool,
                                  nz_pool *map_pool, nz_csr *csr, nz_entry_map *map)
{
    int64_t rows = csr->rows, placed = sorted->start[rows];
    merged_rows merged = {sorted, nz_take(ctx, csr_pool, rows + 1, sizeof(int64_t)), NULL, NULL};
    if (!merged.start)
        return nz_out_of_memory(ctx);
    nz_parallel_for(ctx, rows, placed, merge_rows, &merged);
    nz_prefix_sums(merged.start, rows);
    int64_t cells = merged.start[rows];
    merged.col = nz_take(ctx, csr_pool, cells, sizeof(int32_t));
    merged.source_start = nz_take(ctx, map_pool, cells + 1, sizeof(int64_t));
    if (!merged.col || !merged.source_start)
        return nz_out_of_memory(ctx);
    nz_parallel_for(ctx, rows, placed, merge_rows, &merged);
    merged.source_start[cells] = placed;
    csr->start = merged.start;
    csr->col = merged.col;
    *map = (nz_entry_map){cells, merged.source_start, sorted->source};
    return NZ_OK;
}

nz_status nz_compress(nz_context *ctx, const nz_lines *lines, nz_pool *csr_pool, nz_pool *map_pool,
                      nz_csr *csr, nz_entry_map *map)
{
    const nz_indices *in = &lines->indices;
    int64_t line_count = nz_line_count(in), work = in->entries + line_count;
    nz_status status = NZ_OK;
    nz_pool index_pool = {0}, source_pool = {0};
    buckets rows = {.lines = lines, .shared = nz_threads_for(ctx, work) > 1};

    rows.start = nz_take_zero(ctx, &index_pool, in->rows + 2, sizeof(int64_t));
    TRY(rows.start ? NZ_OK : nz_out_of_memory(ctx));
    nz_parallel_for(ctx, line_count, work, place_lines, &rows);
    nz_prefix_sums(rows.start + 1, in->rows);
    int64_t placed = rows.start[in->rows + 1];
    rows.col = nz_take(ctx, &index_pool, placed, sizeof(int32_t));
    rows.source = nz_take(ctx, &source_pool, placed, sizeof(int64_t));
    TRY(rows.col && rows.source ? NZ_OK : nz_out_of_memory(ctx));
    nz_parallel_for(ctx, line_count, work, place_lines, &rows);
    nz_parallel_for(ctx, in->rows, placed, sort_rows, &rows);

    *csr = (nz_csr){(int32_t)in->rows, (int32_t)in->cols, rows.start, rows.col};
    *map = (nz_entry_map){placed, NULL, rows.has_moved ? rows.source : NULL};
    if (rows.has_duplicates)
        TRY(merge_duplicates(ctx, &rows, csr_pool, map_pool, csr, map));
    else
        nz_pool_absorb(csr_pool, &index_pool);
    if (map->source)
        nz_pool_absorb(map_pool, &source_pool);
done:
    nz_pool_free(&index_pool);
    nz_pool_free(&source_pool);
    return status;
}
