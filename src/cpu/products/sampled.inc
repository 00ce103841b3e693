/* The sampled product: inner products of one left row with a few right ones at once. */

INLINE void FN(add_terms)(nz_type format, const char *left, const char *const *right, int entries,
                          int64_t at, int count, reals *same, reals *crossed)
{
    reals u = FN(load)(format, left + FN(bytes)(format, at), count);
    reals turned = FN(shuffle)(u, u, FN(lane_numbers)() ^ 1);
    UNROLLED_FOR (int e = 0; e < entries; e++) {
        reals v = FN(load)(format, right[e] + FN(bytes)(format, at), count);
        same[e] += u * v;
        crossed[e] += turned * v;
    }
}

/* The entries have the columns `col`, and their values the places `place`. */
INLINE void FN(sample_entries)(const nz_product_part *part, nz_type format, const FN(scaling) * by,
                               const char *left, const int64_t *col, const int64_t *place,
                               int entries)
{
    const nz_product_job *job = part->job;
    const int64_t pitch = FN(bytes)(format, job->b.row_stride * PARTS), width = job->b.cols * PARTS;
    const char *right[SAMPLES];
    reals same[SAMPLES], crossed[SAMPLES];
    UNROLLED_FOR (int e = 0; e < entries; e++) {
        right[e] = (const char *)part->b + col[e] * pitch;
        same[e] = crossed[e] = (reals){0};
    }
    int64_t at = 0;
    for (; at + LANES <= width; at += LANES)
        FN(add_terms)(format, left, right, entries, at, LANES, same, crossed);
    if (at < width)
        FN(add_terms)(format, left, right, entries, at, (int)(width - at), same, crossed);
    REAL sign = job->conjugate_left ? -1 : 1;
    UNROLLED_FOR (int e = 0; e < entries; e++) {
        T sum = IS_COMPLEX ? FN(scalar)(FN(total)(same[e] * FN(signs)(-sign)),
                                        sign * FN(total)(crossed[e] * FN(signs)(sign)))
                           : FN(total)(same[e]);
        FN(finish)(format, by, sum, part->values, place[e]);
    }
}

/* Where a walk along a row of scalars has got to. */
typedef struct {
    int64_t cell;
    int32_t down, across;
} FN(walk);

INLINE void FN(sample_next)(const nz_product_part *part, nz_type format, const FN(scaling) * by,
                            nz_blocks blocks, const char *left, FN(walk) * at, int entries)
{
    const int64_t pitch = FN(bytes)(format, part->job->b.row_stride * PARTS);
    int64_t col[SAMPLES], place[SAMPLES];
    UNROLLED_FOR (int e = 0; e < entries; e++) {
        const int64_t ahead = NZ_MIN(at->cell + nz_ceil_div(ROWS_AHEAD, blocks.cols),
                                     part->job->a.rows.map.cells - 1);
        const int64_t later = (int64_t)part->col[ahead] * blocks.cols + at->across;
        nz_fetch_bytes((const char *)part->b + later * pitch, 0, 256);
        col[e] = (int64_t)part->col[at->cell] * blocks.cols + at->across;
        place[e] = at->cell * nz_block_size(blocks) + nz_in_block(blocks, at->down, at->across);
        if (blocks.cols == 1 || ++at->across == blocks.cols)
            at->across = 0, at->cell++;
    }
    FN(sample_entries)(part, format, by, left, col, place, entries);
}

INLINE void FN(sample_rows)(const nz_product_part *part, nz_type format, nz_blocks blocks)
{
    const FN(scaling) by = FN(scaling_of)(part->job);
    const int64_t pitch = FN(bytes)(format, part->job->c.row_stride * PARTS);
    for (int64_t i = part->first; i < part->past; i++)
        for (int32_t down = 0; down < blocks.rows; down++) {
            const char *left = (const char *)part->c + (i * blocks.rows + down) * pitch;
            FN(walk) at = {part->start[i], down, 0};
            int64_t count = (part->start[i + 1] - at.cell) * blocks.cols;
            for (; count >= SAMPLES; count -= SAMPLES)
                FN(sample_next)(part, format, &by, blocks, left, &at, SAMPLES);
            for (; count > 0; count--)
                FN(sample_next)(part, format, &by, blocks, left, &at, 1);
        }
}

INLINE void FN(sample)(const nz_product_part *part, nz_type format)
{
    if (nz_block_size(part->job->a.rows.blocks) > 1)
        FN(sample_rows)(part, format, part->job->a.rows.blocks);
    else
        FN(sample_rows)(part, format, (nz_blocks){1, 1, false});
}
