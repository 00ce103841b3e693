/* Counting sorts in which each part of the input has its own cursors: stable, and without atomics.
 */
#include "cpu/formats/sort.h"

#include "core/parallel.h"
#include "core/scalar.h"
#include "matrix/steps/access.h"

typedef struct {
    nz_entries in;
    bool by_column; /* the input has offsets, and its columns are the buckets */
    int64_t parts, buckets;
    int64_t *cursor; /* parts by buckets + 1; the first of a part's is for row -1 */
    int64_t *start;
    int32_t *col;
    uint64_t *key; /* sources, if by column */
} distribution;

static int64_t part_start(const distribution *d, int64_t part)
{
    return NZ_MIN(d->in.count, part * nz_ceil_div(d->in.count, d->parts));
}

static int64_t *cursors_of(const distribution *d, int64_t part)
{
    return d->cursor + part * (d->buckets + 1) + 1;
}

static void count_parts(void *job, int64_t begin, int64_t end)
{
    const distribution d = *(const distribution *)job;
    const void *bucket = d.by_column ? d.in.col : d.in.row;
    for (int64_t part = begin; part < end; part++) {
        int64_t *count = cursors_of(&d, part), past = part_start(&d, part + 1);
        memset(count - 1, 0, (size_t)(d.buckets + 1) * sizeof *count);
        for (int64_t k = part_start(&d, part); k < past; k++)
            count[nz_read_index(bucket, d.in.wide, k, d.in.base)]++;
    }
}

static void total_buckets(void *job, int64_t begin, int64_t end)
{
    const distribution d = *(const distribution *)job;
    for (int64_t b = begin; b < end; b++) {
        int64_t total = 0;
        for (int64_t part = 0; part < d.parts; part++)
            total += cursors_of(&d, part)[b];
        d.start[b] = total;
    }
}

static void set_cursors(void *job, int64_t begin, int64_t end)
{
    const distribution d = *(const distribution *)job;
    for (int64_t b = begin; b < end; b++)
        for (int64_t part = 0, next = d.start[b]; part < d.parts; part++) {
            int64_t count = cursors_of(&d, part)[b];
            cursors_of(&d, part)[b] = next;
            next += count;
        }
}

/* There are no more cursors than entries, unless one part has more. */
static nz_status prepare(nz_context *ctx, distribution *d, nz_pool *cursors, nz_pool *csr_pool)
{
    int64_t count = d->in.count;
    d->parts = NZ_MAX(1, NZ_MIN(nz_threads_for(ctx, count), count / (d->buckets + 1)));
    d->cursor = nz_take(ctx, cursors, d->parts * (d->buckets + 1), sizeof *d->cursor);
    d->start = nz_take(ctx, csr_pool, d->buckets + 1, sizeof *d->start);
    if (!d->cursor || !d->start)
        return nz_out_of_memory(ctx);
    nz_parallel_for(ctx, d->parts, count, count_parts, d);
    nz_parallel_for(ctx, d->buckets, d->parts * d->buckets, total_buckets, d);
    nz_prefix_sums(d->start, d->buckets);
    nz_parallel_for(ctx, d->buckets, d->parts * d->buckets, set_cursors, d);
    return NZ_OK;
}

/* Scattered writes wait for memory one by one unless their lines are asked for ahead. */
enum { AHEAD = 16 };

static void place_by_column(void *job, int64_t begin, int64_t end)
{
    const distribution d = *(const distribution *)job;
    const int32_t *col = d.in.col;
    for (int64_t part = begin; part < end; part++) {
        int64_t *cursor = cursors_of(&d, part);
        int64_t p = part_start(&d, part), past = part_start(&d, part + 1);
        for (int32_t i = nz_search_row(d.in.start, d.in.rows, 0, p); p < past; i++)
            for (int64_t row_end = NZ_MIN(past, d.in.start[i + 1]); p < row_end; p++) {
                int64_t q = cursor[col[p]]++, later = cursor[col[NZ_MIN(p + AHEAD, past - 1)]];
                __builtin_prefetch(d.col + later, 1);
                __builtin_prefetch(d.key + later, 1);
                d.col[q] = i;
                d.key[q] = 2 * (uint64_t)p;
            }
    }
}

nz_status nz_cpu_transpose(nz_context *ctx, const nz_csr *a, int64_t cells, nz_sorted *out)
{
    nz_status status;
    nz_pool cursors = {0}, arrays = {0};
    distribution d = {{a->rows, a->cols, cells, a->start, .col = a->col}, true, .buckets = a->cols};
    d.col = nz_take(ctx, &arrays, cells, sizeof *d.col);
    d.key = nz_take(ctx, out->map_pool, cells, sizeof *d.key);
    TRY(d.col && d.key ? prepare(ctx, &d, &cursors, &arrays) : nz_out_of_memory(ctx));
    nz_parallel_for(ctx, d.parts, cells, place_by_column, &d);
    out->map = (nz_entry_map){cells, NULL, (const int64_t *)d.key};
    out->csr = *a;
    if (!nz_csr_equal(a, &(nz_csr){a->cols, a->rows, d.start, d.col})) {
        out->csr = (nz_csr){a->cols, a->rows, d.start, d.col};
        nz_pool_absorb(out->csr_pool, &arrays);
    }
done:
    nz_pool_free(&cursors);
    nz_pool_free(&arrays);
    return status;
}

static inline uint64_t key_of(const nz_entries *in, int64_t k)
{
    return (uint64_t)nz_entry_col(in, k) << nz_index_bits(in->cols) | (uint64_t)k;
}

static void place_by_row(void *job, int64_t begin, int64_t end)
{
    const distribution d = *(const distribution *)job;
    for (int64_t part = begin; part < end; part++) {
        int64_t *cursor = cursors_of(&d, part), past = part_start(&d, part + 1);
        for (int64_t k = part_start(&d, part); k < past; k++) {
            int64_t i = nz_entry_row(&d.in, k);
            if (k + 2 * AHEAD < past) {
                __builtin_prefetch(cursor + nz_entry_row(&d.in, k + 2 * AHEAD), 1);
                __builtin_prefetch(d.key + cursor[nz_entry_row(&d.in, k + AHEAD)], 1);
            }
            if (i >= 0)
                d.key[cursor[i]++] = key_of(&d.in, k);
        }
    }
}

typedef struct {
    nz_entries in;
    const int64_t *key_start;
    uint64_t *key; /* in the end, sources */
    int64_t *start, *source_start;
    int32_t *col;
} merger;

/* Also counts each row's cells. */
static void sort_rows(void *job, int64_t begin, int64_t end)
{
    const merger m = *(const merger *)job;
    int bits = nz_index_bits(m.in.cols);
    for (int64_t i = begin; i < end; i++) {
        int64_t first = m.key_start[i], past = m.key_start[i + 1], cells = past > first;
        for (int64_t k = first; m.in.start && k < past; k++)
            m.key[k] = key_of(&m.in, k);
        nz_sort_keys(m.key + first, past - first);
        for (int64_t p = first + 1; p < past; p++)
            cells += (m.key[p] ^ m.key[p - 1]) >> bits != 0;
        m.start[i] = cells;
    }
}

/* Goes backwards, so that of a cell's keys the first is the last to be written. */
static void unpack_rows(void *job, int64_t begin, int64_t end)
{
    const merger m = *(const merger *)job;
    int bits = nz_index_bits(m.in.cols);
    for (int64_t i = begin; i < end; i++) {
        int64_t cell = m.start[i + 1];
        int32_t previous = -1;
        for (int64_t p = m.key_start[i + 1] - 1; p >= m.key_start[i]; p--) {
            int32_t j = (int32_t)(m.key[p] >> bits);
            cell -= j != previous;
            m.col[cell] = previous = j;
            m.key[p] = 2 * (m.key[p] & (((uint64_t)1 << bits) - 1));
            if (m.source_start)
                m.source_start[cell] = p;
        }
    }
}

static nz_status merge(nz_context *ctx, merger *m, nz_sorted *out)
{
    int32_t rows = m->in.rows;
    int64_t keys = m->key_start[rows];
    nz_parallel_for(ctx, rows, 4 * keys + rows, sort_rows, m);
    nz_prefix_sums(m->start, rows);
    int64_t cells = m->start[rows];
    m->col = nz_take(ctx, out->csr_pool, cells, sizeof *m->col);
    if (cells < keys)
        m->source_start = nz_take(ctx, out->map_pool, cells + 1, sizeof *m->source_start);
    if (!m->col || (cells < keys && !m->source_start))
        return nz_out_of_memory(ctx);
    nz_parallel_for(ctx, rows, keys + rows, unpack_rows, m);
    if (m->source_start)
        m->source_start[cells] = keys;
    out->csr = (nz_csr){rows, m->in.cols, m->start, m->col};
    out->map = (nz_entry_map){cells, m->source_start, (const int64_t *)m->key};
    return NZ_OK;
}

nz_status nz_cpu_compress(nz_context *ctx, const nz_entries *in, nz_sorted *out)
{
    nz_status status = NZ_OK;
    nz_pool scratch = {0};
    distribution d = {*in, .buckets = in->rows};
    if (!in->start)
        TRY(prepare(ctx, &d, &scratch, &scratch));
    merger m = {*in, .key_start = in->start ? in->start : d.start};
    m.key = d.key = nz_take(ctx, out->map_pool, m.key_start[in->rows], sizeof *m.key);
    m.start = nz_take(ctx, out->csr_pool, (int64_t)in->rows + 1, sizeof *m.start);
    TRY(m.key && m.start ? NZ_OK : nz_out_of_memory(ctx));
    if (!in->start)
        nz_parallel_for(ctx, d.parts, in->count, place_by_row, &d);
    TRY(merge(ctx, &m, out));
done:
    nz_pool_free(&scratch);
    return status;
}
