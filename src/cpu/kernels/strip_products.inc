/* Products of part of a panel with the rows of a solve, which are row-major. One or two columns are
 * vectorized down the strips; more columns, along the rows. */

/* A front as the sweeps see it. */
typedef struct {
    const nz_solving *work;
    const nz_front *front;
    const vec *panel;    /* the side that this sweep reads */
    const int8_t *moved; /* NULL unless that side is L, and it may have been pivoted */
    int32_t columns, pivot_rows;
    int32_t pitch; /* real numbers in a row */
    REAL *stack, *rows;
} sweep_view;

INLINE const vec *FN(sweep_strip)(const sweep_view *v, uint32_t row)
{
    return v->panel + nz_strip_start(v->columns, row / LANES, LANES);
}

/* A sweep passes small fronts in the order of their memory, and asks for it so many vectors ahead.
 * Solves are bound by memory, and the hardware does not foresee enough of it. */
INLINE int64_t FN(stream_lead)(bool forward)
{
    return forward ? 64 / PARTS : -128 / PARTS;
}

/* How many vectors further on lies what will soon be read in place of this strip. A wide front is
 * read by tiles, and there that is `ahead` rows away. */
INLINE int64_t FN(lead)(const sweep_view *v, int32_t row, int32_t ahead)
{
    if (!v->front->tile || v->columns <= NZ_SOLVE_TILE)
        return FN(stream_lead)(ahead > 0);
    return FN(sweep_strip)(v, NZ_MAX(row + ahead, 0)) - FN(sweep_strip)(v, row);
}

INLINE void FN(fetch)(const vec *at, int64_t lead)
{
    nz_fetch_bytes(at + lead, 0, sizeof(vec));
}

/* The lines from `from` on, or those before it if their number is negative. */
INLINE void FN(fetch_lines)(const void *from, int64_t lines)
{
    nz_fetch_bytes(from, NZ_MIN(lines, 0) * NZ_CACHE_LINE, NZ_MAX(lines, -lines) * NZ_CACHE_LINE);
}

/* What a coming front will read besides its panel. */
INLINE void FN(fetch_next_lists)(const sweep_view *v, bool forward)
{
    const nz_factors *plan = v->work->plan;
    int64_t step = forward ? 2 : -2, f = v->front - plan->fronts + step;
    if (f < 0 || f >= plan->front_count)
        return;
    const nz_front *front = &plan->fronts[f];
    FN(fetch_lines)(front + 2 * step, 2);
    FN(fetch_lines)(forward ? front->parent_row : front->position, 3);
    FN(fetch_lines)((const T *)v->work->x + (int64_t)front->first * v->work->width, 4);
    if (forward)
        FN(fetch_lines)((const T *)plan->diagonal.inverse + front->diagonal, 4);
}

INLINE void FN(fetch_next_groups)(const sweep_view *v, int side, bool forward)
{
    const nz_factors *plan = v->work->plan;
    const nz_bundle *bundle = v->front->bundle;
    if (bundle == (forward ? plan->bundles_end - 1 : plan->bundles))
        return;
    bundle += forward ? 1 : -1;
    int32_t words = forward ? 0 : bundle->group_count[side] * (bundle->group_size + 1);
    FN(fetch_lines)(bundle + (forward ? 2 : -2), 2);
    FN(fetch_lines)(bundle->groups[side] + words, forward ? 10 : -10);
}

/* Turns LANES rows of `count` real numbers into `count` vectors of one column each, or back. */
INLINE void FN(transpose_rows)(reals *v, int count, bool back)
{
    ints zip = (FN(lane_numbers)() >> 1) + (FN(lane_numbers)() & 1) * LANES;
    UNROLLED_FOR (int step = 1; step < count; step *= 2) {
        reals old[4];
        UNROLLED_FOR (int i = 0; i < count; i++)
            old[i] = v[i];
        UNROLLED_FOR (int i = 0; i < count / 2; i++)
            UNROLLED_FOR (int k = 0; k < 2; k++) {
                if (back)
                    v[2 * i + k] = FN(shuffle)(old[i], old[count / 2 + i], zip + k * LANES / 2);
                else
                    v[k * count / 2 + i] = FN(evens)(old[2 * i], old[2 * i + 1], k);
            }
    }
}

/* rows -= panel(rows, columns) * columns, for `width` 1 or 2. */
INLINE void FN(forward_narrow)(const sweep_view *v, int width, nz_span rows, nz_span columns)
{
    enum { CHAINS = 4 / PARTS };
    const T *x = (const T *)v->rows;
    for (int32_t row = rows.begin; row < rows.end; row += LANES) {
        const vec *strip = FN(sweep_strip)(v, row);
        vec sum[CHAINS][2] = {0};
        int64_t lead = FN(lead)(v, row, LANES);
        int32_t p = columns.begin;
        for (; p + CHAINS <= columns.end; p += CHAINS) {
            UNROLLED_FOR (int k = 0; k < CHAINS; k++) {
                FN(fetch)(strip + p + k, lead);
                UNROLLED_FOR (int c = 0; c < width; c++)
                    sum[k][c] = FN(minus)(sum[k][c], strip[p + k], x[(p + k) * width + c]);
            }
        }
        for (; p < columns.end; p++) {
            FN(fetch)(strip + p, lead);
            UNROLLED_FOR (int c = 0; c < width; c++)
                sum[0][c] = FN(minus)(sum[0][c], strip[p], x[p * width + c]);
        }
        reals total[4], *target = (reals *)(x + row * width);
        UNROLLED_FOR (int i = 0; i < width * PARTS; i++) {
            total[i] = sum[0][i / PARTS].part[i % PARTS];
            UNROLLED_FOR (int k = 1; k < CHAINS; k++)
                total[i] += sum[k][i / PARTS].part[i % PARTS];
        }
        FN(transpose_rows)(total, width * PARTS, true);
        UNROLLED_FOR (int i = 0; i < width * PARTS; i++)
            target[i] += total[i];
    }
}

/* Adds, or with `first` assigns, each column's product with one strip of the rows, lane by lane. */
INLINE void FN(weigh_columns)(const sweep_view *v, int width, int32_t row, nz_span columns,
                              bool first, reals *sums)
{
    const int pitch = width * PARTS;
    const vec *l = FN(sweep_strip)(v, row) + columns.begin;
    int64_t lead = FN(lead)(v, row, -LANES);
    reals x[4];
    UNROLLED_FOR (int i = 0; i < pitch; i++)
        x[i] = ((const reals *)(v->rows + row * pitch))[i];
    FN(transpose_rows)(x, pitch, false);
#pragma GCC unroll 4
    for (int64_t j = columns.end - columns.begin - 1; j >= 0; j--) {
        FN(fetch)(l + j, lead);
        UNROLLED_FOR (int i = 0; i < pitch; i++) {
            reals sum = first ? (reals){0} : sums[j * pitch + i];
            sum += l[j].part[0] * x[i];
            if (IS_COMPLEX)
                sum += l[j].part[IS_COMPLEX] * (i % 2 ? x[i ^ 1] : -x[i ^ 1]);
            sums[j * pitch + i] = sum;
        }
    }
}

/* columns -= panel(rows, columns)^T * rows, for `width` 1 or 2. It reads memory strictly downwards,
 * as the sweep does from front to front. */
INLINE void FN(backward_narrow)(const sweep_view *v, int width, nz_span rows, nz_span columns)
{
    const int pitch = width * PARTS;
    alignas(NZ_CACHE_LINE) reals sums[NZ_SOLVE_TILE * 4];
    for (int32_t begin = columns.begin; begin < columns.end; begin += NZ_SOLVE_TILE) {
        nz_span some = {begin, NZ_MIN(begin + NZ_SOLVE_TILE, columns.end)};
        int32_t count = (some.end - begin) * pitch;
        UNROLLED_FOR (int i = 0; i < LANES; i++)
            sums[(count - 1) / LANES * LANES + i] = (reals){0};
        FN(weigh_columns)(v, width, rows.end - LANES, some, true, sums);
        for (int32_t row = rows.end - 2 * LANES; row >= rows.begin; row -= LANES)
            FN(weigh_columns)(v, width, row, some, false, sums);
        for (int32_t k = 0; k < count; k += LANES) {
            reals group[LANES];
            UNROLLED_FOR (int i = 0; i < LANES; i++)
                group[i] = sums[k + i];
            *(reals *)(v->rows + begin * pitch + k) -= FN(sum_lanes)(group);
        }
    }
}

/* i times each of the complex numbers that lie in x as pairs. */
INLINE reals FN(rotate)(reals x)
{
    ints lanes = FN(lane_numbers)();
    return FN(shuffle)(-x, x, (lanes ^ 1) + (lanes & 1) * LANES);
}

#define GROUP NZ_MIN(LANES, REGISTERS / 4)

/* Adds to each sum[j] a scalar times `count` vectors of a row: lane j of l[0] going forward, and
 * lane 0 of l[j] going backward. */
INLINE void FN(add_multiples)(reals sum[][2], int count, const vec *l, bool forward, const REAL *x)
{
    reals plain[2], rotated[2];
    UNROLLED_FOR (int k = 0; k < count; k++) {
        plain[k] = ((const reals *)x)[k];
        rotated[k] = FN(rotate)(plain[k]);
    }
    UNROLLED_FOR (int j = 0; j < GROUP; j++) {
        T scalar = forward ? FN(get)(l, j) : FN(get)(l + j, 0);
        UNROLLED_FOR (int k = 0; k < count; k++) {
            sum[j][k] += plain[k] * RE(scalar);
            if (IS_COMPLEX)
                sum[j][k] += rotated[k] * IM(scalar);
        }
    }
}

/* Updates `count` vectors, from real number `offset` on, of GROUP rows from `first`. */
INLINE void FN(wide_group)(const sweep_view *v, bool forward, int count, int32_t offset,
                           int32_t first, int32_t end, nz_span sources)
{
    reals sum[GROUP][2] = {0};
    int64_t pitch = v->pitch;
    int64_t lead = forward ? FN(lead)(v, first, LANES) : FN(lead)(v, sources.begin, -NZ_SOLVE_TILE);
    REAL *x = v->rows + offset;
    if (forward) {
        const REAL *strip = (const REAL *)FN(sweep_strip)(v, first) + first % LANES;
        for (int32_t p = sources.begin; p < sources.end; p++) {
            FN(fetch)((const vec *)strip + p, lead);
            FN(add_multiples)(sum, count, (const vec *)strip + p, true, x + p * pitch);
        }
    } else {
        for (int32_t row = sources.begin; row < sources.end; row += LANES) {
            const REAL *l = (const REAL *)(FN(sweep_strip)(v, row) + first);

            UNROLLED_FOR (int j = 0; j < GROUP; j++)
                FN(fetch)((const vec *)l + j, lead);
#pragma GCC unroll 1
            for (int i = 0; i < LANES; i++)
                FN(add_multiples)(sum, count, (const vec *)(l + i), false, x + (row + i) * pitch);
        }
    }
    UNROLLED_FOR (int j = 0; j < GROUP; j++)
        UNROLLED_FOR (int k = 0; k < count; k++)
            if (first + j < end)
                ((reals *)(x + (first + j) * pitch))[k] -= sum[j][k];
}

/* Either product, for rows of whole vectors. */
INLINE void FN(product_wide)(const sweep_view *v, bool forward, nz_span targets, nz_span sources)
{
    for (int32_t first = targets.begin; first < targets.end; first += GROUP) {
        int32_t offset = 0;
        for (; offset + 2 * LANES <= v->pitch; offset += 2 * LANES)
            FN(wide_group)(v, forward, 2, offset, first, targets.end, sources);
        if (offset < v->pitch)
            FN(wide_group)(v, forward, 1, offset, first, targets.end, sources);
    }
}

#undef GROUP
