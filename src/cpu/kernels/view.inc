/* A front as the factorization's kernels see it. */

typedef struct {
    const nz_factoring *work;
    const nz_front *front;
    nz_factor_report *report;
    vec *stack, *scratch;

    /* Side 0 is U^T with the diagonal, and side 1 is L; one array serves both if they mirror. */
    int32_t sides;
    REAL sign; /* for `mirror` */
    vec *panel[2], *update[2];
    int32_t columns, pivot_rows, rows;

    T *d, *inverse, *d_off, *inverse_off; /* as in nz_diagonal, from the front's first column */
    int8_t *mate, *moved;
    const int8_t *planned;
} front_view;

INLINE vec *FN(find_update)(const front_view *v, const nz_front *front, int side)
{
    vec *base = front->exported ? v->work->plan->arena : v->stack;
    return base + front->update + side * nz_update_size(front, LANES);
}

/* What is the same for all of a task's fronts. */
INLINE front_view FN(view_task)(const nz_factoring *work, int32_t thread)
{
    const nz_factors *plan = work->plan;
    vec *own = (vec *)plan->stacks + thread * (plan->stack_vectors + plan->scratch_vectors);
    return (front_view){
        .work = work,
        .report = &plan->tallies[thread].report,
        .stack = own,
        .scratch = own + plan->stack_vectors,
        .sides = plan->sides,
        .sign = nz_mirror_sign(plan),
    };
}

INLINE void FN(view_front)(front_view *v, const nz_front *front)
{
    const nz_factors *plan = v->work->plan;
    const nz_diagonal *diagonal = &plan->diagonal;
    v->front = front;
    v->columns = front->columns;
    v->pivot_rows = nz_whole_strips(front->columns, LANES);
    v->rows = nz_front_rows(front, LANES);
    for (int side = 0; side < 2; side++)
        v->panel[side] = (vec *)plan->panels + front->panel[side];
    v->update[0] = FN(find_update)(v, front, 0);
    v->update[1] = FN(find_update)(v, front, v->sides - 1);
    v->d = (T *)diagonal->d + front->diagonal;
    v->inverse = (T *)diagonal->inverse + front->diagonal;
    if (diagonal->moved)
        v->moved = diagonal->moved + front->diagonal;
    if (diagonal->planned)
        v->planned = diagonal->planned + front->diagonal;
    if (diagonal->mate) {
        v->mate = diagonal->mate + front->diagonal;
        v->d_off = (T *)diagonal->d_off + front->diagonal;
        v->inverse_off = (T *)diagonal->inverse_off + front->diagonal;
    }
}

/* The first column of the strip that holds `row`. */
INLINE vec *FN(panel_strip)(const front_view *v, int side, uint32_t row)
{
    return v->panel[side] + nz_strip_start(v->columns, row / LANES, LANES);
}

INLINE vec *FN(update_strip)(const front_view *v, int side, uint32_t row)
{
    return v->update[side] + nz_triangle_size((row - v->pivot_rows) / LANES, LANES);
}

INLINE vec *FN(vector_at)(const front_view *v, int side, int32_t row, int32_t column)
{
    if (column < v->pivot_rows)
        return FN(panel_strip)(v, side, row) + column;
    return FN(update_strip)(v, side, row) + (column - v->pivot_rows);
}

/* Where the columns end in the part, panel or update, that holds `column`. */
INLINE int32_t FN(last_column)(const front_view *v, int32_t column)
{
    return column < v->pivot_rows ? v->columns : v->pivot_rows + v->front->border;
}

INLINE void FN(report_multiplier)(const front_view *v, REAL size)
{
    v->report->max_multiplier = nz_worse(v->report->max_multiplier, size);
}
