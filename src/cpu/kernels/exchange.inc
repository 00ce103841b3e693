/* Moves a front's rows in a solve: from x and from its children, and back to x. */

/* Whether the pivots' rows are laid out as in x, without padding or gaps. */
INLINE bool WN(is_like_x)(const sweep_view *v)
{
    return !v->front->column && (WIDTH || v->pitch == WN(x_pitch)(v));
}

/* Fills some rows with x where they are pivots, and zero elsewhere. */
INLINE void WN(load_pivots)(const sweep_view *v, nz_span rows)
{
    const nz_front *front = v->front;
    nz_span pivots = nz_pivots_in(front, rows);
    if (WN(is_like_x)(v)) {
        int32_t pitch = WN(x_pitch)(v), count = NZ_MAX(pivots.end - pivots.begin, 0) * pitch;
        const REAL *x = WN(x_row)(v, front->first + (count ? rows.begin : 0));
        reals *to = (reals *)WN(row)(v, rows.begin);
        int32_t i = 0;
        for (; i + LANES <= count; i += LANES)
            *to++ = *(const reals *)(x + i);
        for (int32_t end = (rows.end - rows.begin) * pitch; i < end; i += LANES)
            *to++ = i < count ? FN(load_some)(x + i, count - i) : (reals){0};
        return;
    }
    WN(clear_rows)(v, rows);
    for (int32_t i = pivots.begin; i < pivots.end; i++)
        WN(load_row)(v, nz_pivot_column(front, i), front->first + i);
}

/* Copies pivots that lie as in x; each real number is scaled, unless `factors` is NULL. */
INLINE void WN(store_flat)(const sweep_view *v, nz_span pivots, const REAL *factors)
{
    REAL *x = WN(x_row)(v, v->front->first);
    int32_t pitch = WN(x_pitch)(v);
    for (int32_t i = pivots.begin * pitch, end = pivots.end * pitch; i < end; i += LANES) {
        reals y = *(const reals *)(v->rows + i);
        if (factors)
            y = (reals){0} + y * *(const reals *)(factors + i);
        if (i + LANES <= end)
            *(reals *)(x + i) = y;
        else
            FN(store_some)(x + i, end - i, y);
    }
}

/* Writes the pivots in some rows to x; going forward, divided by D. */
INLINE void WN(store_pivots)(const sweep_view *v, nz_span rows, bool forward)
{
    const nz_front *front = v->front;
    const nz_diagonal *diagonal = &v->work->plan->diagonal;
    const T *inverse = diagonal->inverse, *inverse_off = diagonal->inverse_off;
    nz_span pivots = nz_pivots_in(front, rows);
    forward &= !v->work->without_d;
    if (WN(is_like_x)(v) && (!forward || (CHUNK_REALS == 1 && !inverse_off))) {
        WN(store_flat)(v, pivots, forward ? (const REAL *)(inverse + front->diagonal) : NULL);
        return;
    }
    REAL sign = nz_mirror_sign(v->work->plan);
    for (int32_t i = pivots.begin; i < pivots.end; i++) {
        int32_t row = nz_pivot_column(front, i);
        int64_t p = front->diagonal + row;
        for (int32_t k = 0; k < WN(chunks)(v); k++) {
            chunk y = forward ? (chunk){0} : WN(row)(v, row)[k];
            if (forward) {
                WN(subtract)(&y, -inverse[p], WN(row)(v, row) + k);
                if (inverse_off)
                    WN(subtract)(&y, -inverse_off[p], WN(row)(v, row + diagonal->mate[p]) + k);
                WN(mirror_chunk)(&y, sign);
            }
            WN(store)(WN(x_row)(v, front->first + i), k, WN(x_pitch)(v), &y);
        }
    }
}

INLINE REAL *WN(find_rows)(const sweep_view *v, const nz_front *front)
{
    return (front->exported ? (REAL *)v->work->rows : v->stack) + front->rows * v->pitch;
}

INLINE void WN(add_children)(const sweep_view *v, nz_span rows)
{
    const nz_front *fronts = v->work->plan->fronts;
    int32_t chunks = WN(chunks)(v);
    for (int32_t c = v->front->child; c >= 0; c = fronts[c].sibling) {
        const nz_front *child = &fronts[c];
        const int32_t *parent_row = child->parent_row;
        const chunk *from =
            (chunk *)WN(find_rows)(v, child) + nz_whole_strips(child->columns, LANES) * chunks;
        nz_span mine = nz_find_span(parent_row, child->border, rows);
        for (int32_t i = mine.begin; i < mine.end; i++)
            for (int32_t k = 0; k < chunks; k++)
                WN(row)(v, parent_row[i])[k] += from[i * chunks + k];
    }
}

INLINE void WN(load_border)(const sweep_view *v)
{
    const nz_front *front = v->front;
    int32_t end = nz_front_rows(front, LANES);
    int32_t inner = nz_count_below(front->position, front->border, v->work->plan->symbolic->n);
    if (front->border) /* the padding and the outer unknowns are zero */
        WN(clear_rows)(v, (nz_span){NZ_MIN(v->pivot_rows + (inner & -LANES), end - LANES), end});
    for (int32_t i = 0; i < inner; i++)
        WN(load_row)(v, v->pivot_rows + i, front->position[i]);
}
