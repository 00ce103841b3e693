/* Sorts entries: atomics deal their keys out to the rows in any order, and then each row is sorted.
 * The keys all differ, so the result does not depend on that order, and a key's place in a merge is
 * just the number of smaller ones. */
#include "cuda/formats/cells.cuh"

/* A short row is sorted by counting. A longer one is cut into tiles, each sorted by a block, and
 * then merged. */
enum { SHORT_ROW = 96, TILE = 2048, TILE_THREADS = 256 };

struct tile {
    int32_t row, number;
};

struct sort_report {
    int64_t tiles, longest_row;
    int64_t entries, duplicates;
};

struct sorting {
    nz_entries in;
    int bits; /* below a key's column */
    const int64_t *start;
    uint64_t *key, *source; /* until a row is unpacked, its sources are room for merges */
    int32_t *col;
    tile *tiles;
    sort_report *report;
};

static __global__ void count_entries(sorting s, int64_t *count)
{
    FOR_EACH_ITEM (k, s.in.count)
        if (int64_t bucket = nz_entry_row(&s.in, k); bucket >= 0)
            atomic_add(&count[bucket], 1);
}

/* A row's cursor ends as the next row's start. Rows that come as rows need none. */
static __global__ void deal_keys(sorting s, int64_t *cursor)
{
    FOR_EACH_ITEM (k, s.in.count) {
        const uint64_t key = (uint64_t)nz_entry_col(&s.in, k) << s.bits | k;
        if (!cursor)
            s.key[k] = key;
        else if (int64_t bucket = nz_entry_row(&s.in, k); bucket >= 0)
            s.key[atomic_add(&cursor[bucket], 1)] = key;
    }
}

static __global__ void list_tiles(sorting s)
{
    if (blockIdx.x == 0 && threadIdx.x == 0)
        s.report->entries = s.start[s.in.rows];
    FOR_EACH_ITEM (i, s.in.rows) {
        int64_t length = s.start[i + 1] - s.start[i], count = (length + TILE - 1) / TILE;
        if (length <= SHORT_ROW)
            continue;
        tile *listed = s.tiles + atomic_add(&s.report->tiles, count);
        for (int32_t number = 0; number < count; number++)
            listed[number] = {(int32_t)i, number};
        nz_raise_shared(&s.report->longest_row, length);
    }
}

DEVICE void unpack(const sorting &s, int64_t p, uint64_t key)
{
    s.col[p] = (int32_t)(key >> s.bits);
    s.source[p] = 2 * (key & (((uint64_t)1 << s.bits) - 1));
}

DEVICE void report_duplicates(const sorting &s, int own)
{
    const int of_warp = __reduce_add_sync(ALL_LANES, own);
    if (of_warp && threadIdx.x % WARP == 0)
        atomic_add(&s.report->duplicates, of_warp);
}

static __global__ void sort_short_rows(sorting s)
{
    int duplicates = 0;
    for_each_cell(s.start, s.in.rows, s.start[s.in.rows], [&](int32_t i, int64_t p) {
        int64_t first = s.start[i], length = s.start[i + 1] - first;
        if (length > SHORT_ROW)
            return;
        const uint64_t *__restrict__ row = s.key + first, key = s.key[p];
        const uint32_t col = (uint32_t)(key >> s.bits);
        int smaller = 0, in_earlier_columns = 0;
        for (int k = 0; k < (int)length; k++) {
            smaller += row[k] < key;
            in_earlier_columns += row[k] < (uint64_t)col << s.bits;
        }
        duplicates += smaller != in_earlier_columns;
        unpack(s, first + smaller, key);
    });
    report_duplicates(s, duplicates);
}

/* Unpacks key p of a sorted row, and tells whether it repeats the column before. */
DEVICE bool unpack_sorted(const sorting &s, int64_t row_start, const uint64_t *keys, int64_t p)
{
    unpack(s, row_start + p, keys[p]);
    return p > 0 && (keys[p] ^ keys[p - 1]) >> s.bits == 0;
}

/* Where key p goes when sorted runs of `width`, a power of two, are merged in pairs. */
template <typename Int>
DEVICE Int merged_place(const uint64_t *keys, Int count, Int width, Int p)
{
    Int other = (p ^ width) & -width, smaller = 0;
    uint64_t key = keys[p];
    for (Int step = width; step > 0; step /= 2)
        if (Int next = smaller + step; next <= width && other + next <= count)
            smaller = keys[other + next - 1] < key ? next : smaller;
    return (p & ~width) + smaller;
}

struct tile_range {
    int64_t row_start, row_length, first;
    int count;
};

DEVICE tile_range range_of(const sorting &s)
{
    tile mine = s.tiles[blockIdx.x];
    int64_t start = s.start[mine.row], length = s.start[mine.row + 1] - start;
    int64_t first = (int64_t)mine.number * TILE;
    return {start, length, first, (int)NZ_MIN(length - first, (int64_t)TILE)};
}

/* Merges go back and forth between the two arrays, and end in `key`. This one holds runs of
 * `width`. */
DEVICE uint64_t *runs_of(const sorting &s, const tile_range &range, int64_t width)
{
    bool odd = false;
    for (; width < range.row_length; width *= 2)
        odd = !odd;
    return (odd ? s.source : s.key) + range.row_start;
}

static __global__ void sort_tiles(sorting s)
{
    __shared__ uint64_t keys[2][TILE];
    tile_range range = range_of(s);
    for (int p = threadIdx.x; p < range.count; p += blockDim.x)
        keys[0][p] = s.key[range.row_start + range.first + p];
    int side = 0;
    for (int width = 1; width < range.count; width *= 2, side ^= 1) {
        __syncthreads();
        for (int p = threadIdx.x; p < range.count; p += blockDim.x)
            keys[side ^ 1][merged_place(keys[side], range.count, width, p)] = keys[side][p];
    }
    __syncthreads();
    uint64_t *runs = runs_of(s, range, TILE) + range.first;
    int duplicates = 0;
    for (int p = threadIdx.x; p < range.count; p += blockDim.x)
        if (range.row_length <= TILE)
            duplicates += unpack_sorted(s, range.row_start, keys[side], p);
        else
            runs[p] = keys[side][p];
    report_duplicates(s, duplicates);
}

/* A row is unpacked in the round after its last merge. */
static __global__ void merge_tiles(sorting s, int64_t width)
{
    tile_range range = range_of(s);
    if (range.row_length <= NZ_MAX(width / 2, (int64_t)TILE))
        return;
    const uint64_t *from = runs_of(s, range, width);
    uint64_t *to = runs_of(s, range, 2 * width);
    int duplicates = 0;
    for (int64_t p = range.first + threadIdx.x; p < range.first + range.count; p += blockDim.x)
        if (range.row_length <= width)
            duplicates += unpack_sorted(s, range.row_start, from, p);
        else
            to[merged_place(from, range.row_length, width, p)] = from[p];
    report_duplicates(s, duplicates);
}

/* `start` has rows + 2 places. */
static nz_status deal(nz_context *ctx, const sorting &s, int64_t *start)
{
    launch_shape shape = shape_for(ctx, s.in.count);
    size_t bytes = ((size_t)s.in.rows + 1) * sizeof *start;
    if (s.in.start) {
        RETURN_IF_FAILED(ctx->backend->copy(ctx, start, s.in.start, bytes));
        return launch(ctx, deal_keys, shape, s, (int64_t *)nullptr);
    }
    RETURN_IF_FAILED(ctx->backend->zero(ctx, start, bytes));
    RETURN_IF_FAILED(launch(ctx, count_entries, shape, s, start + 1));
    RETURN_IF_FAILED(nz_cuda_prefix_sums(ctx, start + 1, s.in.rows));
    return launch(ctx, deal_keys, shape, s, start + 1);
}

static nz_status sort_rows(nz_context *ctx, sorting &s, sort_report *report)
{
    RETURN_IF_FAILED(take_report(ctx, &s.report));
    RETURN_IF_FAILED(launch(ctx, list_tiles, shape_for(ctx, s.in.rows), s));
    RETURN_IF_FAILED(launch(ctx, sort_short_rows, shape_for(ctx, s.in.count), s));
    RETURN_IF_FAILED(fetch(ctx, report, s.report));
    if (report->tiles == 0)
        return NZ_OK;
    launch_shape shape = {report->tiles, TILE_THREADS};
    RETURN_IF_FAILED(launch(ctx, sort_tiles, shape, s));
    for (int64_t width = TILE; report->longest_row > NZ_MAX(width / 2, (int64_t)TILE); width *= 2)
        RETURN_IF_FAILED(launch(ctx, merge_tiles, shape, s, width));
    return fetch(ctx, report, s.report);
}

/* Leaves duplicates, and the keys' memory for the caller to reuse: in.count + 1 places. */
static nz_status sort(nz_context *ctx, sorting &s, nz_pool *scratch, nz_sorted *out,
                      int64_t *duplicates)
{
    s.bits = nz_index_bits(s.in.cols);
    int64_t *start = take<int64_t>(ctx, out->csr_pool, (int64_t)s.in.rows + 2);
    s.start = start;
    s.col = take<int32_t>(ctx, out->csr_pool, s.in.count);
    s.source = take<uint64_t>(ctx, out->map_pool, s.in.count);
    s.key = take<uint64_t>(ctx, scratch, s.in.count + 1);
    s.tiles = take<tile>(ctx, scratch, s.in.count / SHORT_ROW);
    if (!start || !s.col || !s.source || !s.key || !s.tiles)
        return nz_out_of_memory(ctx);
    out->csr = {s.in.rows, s.in.cols, s.start, s.col};
    sort_report report;
    RETURN_IF_FAILED(deal(ctx, s, start));
    RETURN_IF_FAILED(sort_rows(ctx, s, &report));
    out->map = {report.entries, nullptr, (const int64_t *)s.source};
    *duplicates = report.duplicates;
    return NZ_OK;
}

static __global__ void mark_firsts(nz_csr a, int64_t count, int64_t *first)
{
    for_each_cell(a.start, a.rows, count, [&](int32_t i, int64_t p) {
        first[p] = p == a.start[i] || a.col[p] != a.col[p - 1];
    });
}

static __global__ void keep_firsts(nz_csr a, int64_t count, const int64_t *cell, int64_t *start,
                                   int32_t *col, int64_t *source_start)
{
    FOR_EACH_ITEM (p, count + 1) {
        if (p < count && cell[p] == cell[p + 1])
            continue;
        source_start[cell[p]] = p;
        if (p < count)
            col[cell[p]] = a.col[p];
    }
    FOR_EACH_ITEM (i, (int64_t)a.rows + 1)
        start[i] = cell[a.start[i]];
}

/* The map's cells are still its sources. `cell` has a place for each, and one more. */
static nz_status merge_duplicates(nz_context *ctx, int64_t cells, int64_t *cell, nz_sorted *out)
{
    nz_csr a = out->csr;
    int64_t count = out->map.cells;
    int64_t *start = take<int64_t>(ctx, out->csr_pool, (int64_t)a.rows + 1);
    int32_t *col = take<int32_t>(ctx, out->csr_pool, cells);
    int64_t *source_start = take<int64_t>(ctx, out->map_pool, cells + 1);
    if (!start || !col || !source_start)
        return nz_out_of_memory(ctx);
    out->csr = {a.rows, a.cols, start, col};
    out->map = {cells, source_start, out->map.source};
    RETURN_IF_FAILED(launch(ctx, mark_firsts, shape_for(ctx, count), a, count, cell));
    RETURN_IF_FAILED(nz_cuda_prefix_sums(ctx, cell, count));
    RETURN_IF_FAILED(launch(ctx, keep_firsts, shape_for(ctx, NZ_MAX(count, a.rows)), a, count, cell,
                            start, col, source_start));
    return ctx->backend->wait(ctx);
}

nz_status nz_cuda_compress(nz_context *ctx, const nz_entries *in, nz_sorted *out)
{
    nz_status status;
    nz_pool scratch = {}, arrays = {}, *csr_pool = out->csr_pool;
    sorting s = {};
    int64_t duplicates = 0;
    s.in = *in;
    out->csr_pool = &arrays;
    status = sort(ctx, s, &scratch, out, &duplicates);
    out->csr_pool = csr_pool;
    TRY(status);
    if (duplicates)
        TRY(merge_duplicates(ctx, out->map.cells - duplicates, (int64_t *)s.key, out));
    else
        nz_pool_absorb(csr_pool, &arrays);
done:
    nz_pool_free(&scratch);
    nz_pool_free(&arrays);
    return status;
}
