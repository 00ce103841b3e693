/* Deals entries out to their rows, sorts each row and merges duplicates. */
#include "cpu/formats/sort.h"

#include "core/parallel.h"
#include "cpu/formats/buckets.h"

static inline uint64_t key_of(const nz_entries *in, int64_t k)
{
    return (uint64_t)nz_entry_col(in, k) << nz_index_bits(in->cols) | (uint64_t)k;
}

typedef struct {
    nz_distribution d;
    uint64_t *key;
} dealing;

static void place_by_row(void *job, int64_t begin, int64_t end)
{
    const nz_distribution d = ((const dealing *)job)->d;
    uint64_t *key = ((const dealing *)job)->key;
    for (int64_t part = begin; part < end; part++) {
        int64_t *cursor = nz_cursors_of(&d, part), past = nz_entries_before(&d, part + 1);
        for (int64_t k = nz_entries_before(&d, part); k < past; k++) {
            int64_t i = nz_entry_row(&d.in, k);
            if (k + 2 * NZ_AHEAD < past) {
                __builtin_prefetch(cursor + nz_entry_row(&d.in, k + 2 * NZ_AHEAD), 1);
                __builtin_prefetch(key + cursor[nz_entry_row(&d.in, k + NZ_AHEAD)], 1);
            }
            if (i >= 0)
                key[cursor[i]++] = key_of(&d.in, k);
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
    nz_distribution d = {*in, .buckets = in->rows};
    if (!in->start)
        TRY(nz_prepare_buckets(ctx, &d, &scratch, &scratch));
    merger m = {*in, .key_start = in->start ? in->start : d.start};
    m.key = nz_take(ctx, out->map_pool, m.key_start[in->rows], sizeof *m.key);
    m.start = nz_take(ctx, out->csr_pool, (int64_t)in->rows + 1, sizeof *m.start);
    TRY(m.key && m.start ? NZ_OK : nz_out_of_memory(ctx));
    if (!in->start)
        nz_parallel_for(ctx, d.parts, in->count, place_by_row, &(dealing){d, m.key});
    TRY(merge(ctx, &m, out));
done:
    nz_pool_free(&scratch);
    return status;
}
