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

INLINE void FN(sample_entries)(const nz_product_part *part, nz_type format, const FN(scaling) * by,
                               const char *left, int64_t p, int entries)
{
    const nz_product_job *job = part->job;
    const int64_t pitch = FN(bytes)(format, job->b.row_stride * PARTS), width = job->b.cols * PARTS;
    const char *right[4];
    reals same[4], crossed[4];
    UNROLLED_FOR (int e = 0; e < entries; e++) {
        int64_t ahead = NZ_MIN(p + e + ROWS_AHEAD, job->a.rows.map.cells - 1);
        FN(fetch_early)((const char *)part->b + part->col[ahead] * pitch, 256);
        right[e] = (const char *)part->b + part->col[p + e] * pitch;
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
        FN(finish)(format, by, sum, part->values, p + e);
    }
}

INLINE void FN(sample)(const nz_product_part *part, nz_type format)
{
    const FN(scaling) by = FN(scaling_of)(part->job);
    const int64_t pitch = FN(bytes)(format, part->job->c.row_stride * PARTS);
    for (int64_t i = part->first; i < part->past; i++) {
        const char *left = (const char *)part->c + i * pitch;
        int64_t p = part->start[i];
        for (; p + 4 <= part->start[i + 1]; p += 4)
            FN(sample_entries)(part, format, &by, left, p, 4);
        for (; p < part->start[i + 1]; p++)
            FN(sample_entries)(part, format, &by, left, p, 1);
    }
}
