/* Sparse matrix times vector. */

INLINE T FN(term)(nz_type format, const void *values, int64_t p, const void *x, int64_t j,
                  REAL sign)
{
    return FN(times)(FN(mirror)(FN(read)(format, values, p), sign), FN(read)(format, x, j));
}

INLINE void FN(multiply_rows)(const nz_product_part *part, nz_type format, const FN(scaling) * by,
                              int64_t first, int64_t past)
{
    const int64_t *start = part->start, step = part->job->c.row_stride;
    const int32_t *col = part->col;
    const void *values = part->values, *x = part->b;
    REAL sign = part->job->conjugate_left ? -1 : 1;
    for (int64_t i = first, p = start[i]; i < past; i++) {
        T sum[4] = {0};
        for (; p + 4 <= start[i + 1]; p += 4) {
            FN(fetch_stream)(values, FN(bytes)(format, p * PARTS));
            UNROLLED_FOR (int k = 0; k < 4; k++)
                sum[k] += FN(term)(format, values, p + k, x, col[p + k], sign);
        }
        for (; p < start[i + 1]; p++)
            sum[0] += FN(term)(format, values, p, x, col[p], sign);
        FN(finish)(format, by, (sum[0] + sum[1]) + (sum[2] + sum[3]), part->c, i * step);
    }
}

INLINE void FN(multiply_bundle)(const nz_product_part *part, nz_type format, const FN(scaling) * by,
                                const nz_bundle *bundle, int rows, int64_t step)
{
    const nz_bundle_plan *plan = part->job->plan;
    const int32_t *list = plan->lists + bundle->list;
    const int64_t first = part->start[bundle->row], length = part->start[bundle->row + 1] - first;
    const int64_t size = FN(bytes)(format, PARTS);
    const char *values = (const char *)part->values + first * size;
    const char *x = (const char *)part->b + bundle->offset * size;
    REAL sign = part->job->conjugate_left ? -1 : 1;
    T sum[NZ_BUNDLE_ROWS] = {0};
    for (int64_t k = 0; k < length; k++) {
        FN(fetch_stream)(values, k * rows * size);
        UNROLLED_FOR (int r = 0; r < rows; r++)
            sum[r] +=
                FN(term)(format, values + r * length * size, k, x + r * step * size, list[k], sign);
    }
    UNROLLED_FOR (int r = 0; r < rows; r++)
        FN(finish)(format, by, sum[r], part->c, (bundle->row + r) * part->job->c.row_stride);
}

INLINE void FN(multiply_vector)(const nz_product_part *part, nz_type format)
{
    const FN(scaling) by = FN(scaling_of)(part->job);
    const nz_bundle_plan *plan = part->job->plan;
    if (!plan) {
        FN(multiply_rows)(part, format, &by, part->first, part->past);
        return;
    }
    const nz_bundle *past = nz_bundle_from(plan, part->past);
    for (const nz_bundle *bundle = nz_bundle_from(plan, part->first); bundle < past; bundle++) {
        if (bundle->list == NZ_NO_LIST)
            FN(multiply_rows)(part, format, &by, bundle->row, bundle->row + bundle->rows);
        else if (bundle->rows == 4)
            FN(multiply_bundle)(part, format, &by, bundle, 4, bundle->step);
        else if (bundle->rows == 3 && bundle->step == 0)
            FN(multiply_bundle)(part, format, &by, bundle, 3, 0);
        else if (bundle->rows == 3)
            FN(multiply_bundle)(part, format, &by, bundle, 3, bundle->step);
        else
            FN(multiply_bundle)(part, format, &by, bundle, 2, bundle->step);
    }
}
