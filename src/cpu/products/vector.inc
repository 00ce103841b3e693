/* Sparse matrix times vector. */

INLINE void FN(multiply_rows)(const nz_product_part *part, nz_type format, const FN(scaling) * by,
                              bool fetches_unknowns)
{
    const int64_t *start = part->start, step = part->job->c.row_stride;
    const int32_t *col = part->col;
    const void *values = part->values, *x = part->b;
    const REAL sign = part->job->conjugate_left ? -1 : 1;
    /* A pack may overlap earlier rows too, and then most short ones take no branch. */
    const bool in_packs =
        !IS_COMPLEX && !nz_is_half(format) &&
        part->job->a.rows.map.cells > LEAST_PACKED_MEAN * (int64_t)part->job->a.rows.csr.rows;
    const fetching lead = {.is_on = part->fit.is_large};
    const int64_t fetched = fetches_unknowns ? part->job->a.rows.map.cells - UNKNOWNS_AHEAD : 0;
    for (int64_t i = part->first; i < part->past; i++) {
        const void *row = FN(entry_at)(format, values, start[i]);
        const int64_t length = start[i + 1] - start[i];
        T sum = 0;
        if (start[i + 1] < fetched && in_packs && start[i + 1] >= NZ_PACK)
            FN(long_sums)
        (format, row, col + start[i], x, length, 1, (fetching){true, 0, true}, (REAL *)&sum);
        else if (in_packs && start[i + 1] >= NZ_PACK)
            FN(long_sums)(format, row, col + start[i], x, length, 1, lead, (REAL *)&sum);
        else sum = FN(row_sum)(format, row, col + start[i], x, length, lead, sign);
        FN(finish)(format, by, sum, part->c, i * step);
    }
}

/* A bundle's arrays from its own start, and its rows' sums. */
typedef struct {
    const void *values, *x;
    const int32_t *col;
    REAL sign;
    T *sums;
    bool is_large;
} FN(bundle);

/* The rows' own order would defeat the processor's prefetching, so each asks for as many entries
 * as it has, from `ahead` on. */
INLINE void FN(sum_run)(nz_type format, const FN(bundle) own, const nz_plain_row *row, int rows,
                        int64_t length, bool is_short, int64_t ahead)
{
    for (const nz_plain_row *past = row + rows; row < past; row++, ahead += length) {
        const void *values = FN(entry_at)(format, own.values, row->entry);
        const int32_t *col = own.col + row->entry;
        const fetching lead = {own.is_large, .entries = ahead - row->entry};
        if (is_short)
            FN(fetch_entries)(format, values, col, lead, 0, length, 1);
        own.sums[row->row] = is_short
                                 ? FN(short_sum)(values, col, own.x, (int)length)
                                 : FN(row_sum)(format, values, col, own.x, length, lead, own.sign);
    }
}

INLINE void FN(sum_plain_rows)(const nz_product_part *part, nz_type format, const nz_bundle *bundle,
                               const FN(bundle) own)
{
    const nz_bundle_plan *plan = part->job->plan;
    const nz_plain_row *row = plan->plain + bundle->row, *past = row + bundle->rows;
    const nz_run *run = plan->runs + bundle->list;
    int64_t ahead = NZ_MIN(bundle[1].entry - bundle->entry, NZ_MOST_PLAIN_ENTRIES);
    for (; row < past && run->length < NZ_ANY_LONGER;
         ahead += (int64_t)run->rows * run->length, row += run++->rows) {
#define OF_LENGTH(n)                                                                               \
    case n:                                                                                        \
        FN(sum_run)(format, own, row, run->rows, n, true, ahead);                                  \
        break;
        switch (IS_COMPLEX || nz_is_half(format) ? -1 : run->length) {
            EACH_SHORT_LENGTH(OF_LENGTH)
        default:
            FN(sum_run)(format, own, row, run->rows, run->length, false, ahead);
        }
#undef OF_LENGTH
    }
    for (const int64_t *start = part->start + bundle->row; row < past; row++) {
        const int64_t length = start[row->row + 1] - start[row->row];
        FN(sum_run)(format, own, row, 1, length, false, ahead);
        ahead += length;
    }
}

INLINE void FN(sum_alike_rows)(nz_type format, const nz_bundle *bundle, const FN(bundle) own)
{
    const fetching lead = {.is_on = own.is_large};
    const bool is_shifted = bundle->kind == NZ_SHIFTED_ROWS;
    const int64_t length = bundle->length, rows = bundle->rows;
    if (!IS_COMPLEX && is_shifted)
        for (int64_t next = 0; next < rows; next += LANES) {
            const int64_t r = NZ_MIN(next, rows - LANES);
            *(reals *)(own.sums + r) =
                FN(shifted_sums)(format, FN(entry_at)(format, own.values, r * length), own.col,
                                 FN(entry_at)(format, own.x, r), length);
        }
    else if (IS_COMPLEX || nz_is_half(format))
        for (int64_t r = 0; r < rows; r++)
            own.sums[r] =
                FN(row_sum)(format, FN(entry_at)(format, own.values, r * length), own.col,
                            FN(entry_at)(format, own.x, r * is_shifted), length, lead, own.sign);
    else if (rows == 2)
        FN(long_sums)(format, own.values, own.col, own.x, length, 2, lead, (REAL *)own.sums);
    else if (rows == 3)
        FN(long_sums)(format, own.values, own.col, own.x, length, 3, lead, (REAL *)own.sums);
    else
        FN(long_sums)(format, own.values, own.col, own.x, length, 4, lead, (REAL *)own.sums);
}

INLINE void FN(multiply_bundles)(const nz_product_part *part, nz_type format,
                                 const FN(scaling) * by)
{
    const nz_bundle_plan *plan = part->job->plan;
    const int64_t step = part->job->c.row_stride;
    const REAL sign = part->job->conjugate_left ? -1 : 1;
    const bool is_direct =
        !nz_is_half(format) && !IS_COMPLEX && by->alpha == 1 && !by->reads && step == 1;
    T sums[NZ_MOST_BUNDLED];
    const nz_bundle *past = nz_bundle_from(plan, part->past);
    for (const nz_bundle *bundle = nz_bundle_from(plan, part->first); bundle < past; bundle++) {
        const bool is_plain = bundle->kind == NZ_PLAIN_ROWS;
        const FN(bundle) own = {FN(entry_at)(format, part->values, bundle->entry),
                                FN(entry_at)(format, part->b, bundle->offset),
                                is_plain ? part->col + bundle->entry : plan->lists + bundle->list,
                                sign,
                                is_direct ? (T *)part->c + bundle->row : sums,
                                part->fit.is_large};
        if (is_plain && part->fit.is_large)
            for (int64_t r = bundle->row; r < bundle[1].row; r += 64 / sizeof(T)) {
                FN(fetch_stream)(part->c, FN(bytes)(format, r * step * PARTS));
                FN(fetch_stream)(part->b, FN(bytes)(format, r * PARTS));
                FN(fetch_stream)(plan->plain, r * (int64_t)sizeof *plan->plain);
            }
        if (is_plain)
            FN(sum_plain_rows)(part, format, bundle, own);
        else
            FN(sum_alike_rows)(format, bundle, own);
        for (int64_t r = 0; !is_direct && r < bundle->rows; r++)
            FN(finish)(format, by, sums[r], part->c, (bundle->row + r) * step);
    }
}

/* Rows [down, down + rows) of a row of blocks. */
INLINE void FN(multiply_block_strip)(const nz_product_part *part, nz_type format,
                                     const FN(scaling) * by, nz_blocks blocks, int64_t block_row,
                                     int down, int rows)
{
    const int64_t size = nz_block_size(blocks), below = nz_in_block(blocks, 1, 0);
    const int64_t beside = nz_in_block(blocks, 0, 1);
    const REAL sign = part->job->conjugate_left ? -1 : 1;
    T sum[NZ_MOST_TWINS] = {0};
    for (int64_t p = part->start[block_row], end = part->start[block_row + 1]; p < end; p++) {
        const char *x = FN(entry_at)(format, part->b, (int64_t)part->col[p] * blocks.cols);
        const char *block = FN(entry_at)(format, part->values, p * size);
        for (int64_t at = 0; at < FN(bytes)(format, rows * blocks.cols * PARTS); at += 64)
            FN(fetch_stream)(block, FN(bytes)(format, down * blocks.cols * PARTS) + at);
        T terms[NZ_MOST_TWINS];
        UNROLLED_FOR (int r = 0; r < rows; r++)
            terms[r] = FN(term)(format, block, (down + r) * below, x, 0, sign);
#pragma GCC unroll 2
        for (int64_t j = 1; j < blocks.cols; j++)
            UNROLLED_FOR (int r = 0; r < rows; r++)
                terms[r] += FN(term)(format, block, (down + r) * below + j * beside, x, j, sign);
        UNROLLED_FOR (int r = 0; r < rows; r++)
            sum[r] += terms[r];
    }
    const int64_t first = block_row * blocks.rows + down;
    UNROLLED_FOR (int r = 0; r < rows; r++)
        FN(finish)(format, by, sum[r], part->c, (first + r) * part->job->c.row_stride);
}

INLINE void FN(multiply_block_rows)(const nz_product_part *part, nz_type format,
                                    const FN(scaling) * by, nz_blocks blocks)
{
    for (int64_t i = part->first; i < part->past; i++)
        for (int down = 0; down < blocks.rows; down += NZ_MOST_TWINS)
            if (blocks.rows - down >= 4)
                FN(multiply_block_strip)(part, format, by, blocks, i, down, 4);
            else if (blocks.rows - down == 3)
                FN(multiply_block_strip)(part, format, by, blocks, i, down, 3);
            else if (blocks.rows - down == 2)
                FN(multiply_block_strip)(part, format, by, blocks, i, down, 2);
            else
                FN(multiply_block_strip)(part, format, by, blocks, i, down, 1);
}

INLINE void FN(multiply_vector)(const nz_product_part *part, nz_type format)
{
    const FN(scaling) by = FN(scaling_of)(part->job);
    const nz_blocks blocks = part->job->a.rows.blocks;
    const nz_bundle_plan *plan = part->job->plan;
    /* Waiting for scattered unknowns then hides the wrong branches. */
    const bool is_far = FN(bytes)(format, part->job->b.rows * PARTS) >= NEAR_VECTOR_BYTES;
    const int side =
        blocks.rows == blocks.cols && !IS_COMPLEX && !nz_is_half(format) ? blocks.rows : 0;
    if (side == 2)
        FN(multiply_block_rows)(part, format, &by, (nz_blocks){2, 2, blocks.column_major});
    else if (side == 3)
        FN(multiply_block_rows)(part, format, &by, (nz_blocks){3, 3, blocks.column_major});
    else if (nz_block_size(blocks) > 1)
        FN(multiply_block_rows)(part, format, &by, blocks);
    else if (plan && !(plan->is_scattered && is_far))
        FN(multiply_bundles)(part, format, &by);
    else
        FN(multiply_rows)(part, format, &by, plan && nz_shared_cache_is_slow());
}
