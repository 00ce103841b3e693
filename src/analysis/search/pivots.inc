/* Threshold pivoting within one front (Duff and Reid, 1983). A candidate's column is brought up to
 * date only when it is tried, so trying one costs no more than taking it. */

/* The largest of x[begin..end - 1]; one that is not a number counts as infinite. */
static peak FN(find_peak)(const T *x, int32_t begin, int32_t end)
{
    peak best = {0, -1};
    for (int32_t i = begin; i < end; i++) {
        if (ABS1(x[i]) <= best.magnitude)
            continue;
        double magnitude = isfinite(ABS1(x[i])) ? ABS(x[i]) : INFINITY;
        if (magnitude > best.magnitude)
            best = (peak){magnitude, i};
    }
    return best;
}

/* The largest candidate of a line; `largest` takes in the border too. */
static peak FN(survey)(const nz_search_front *f, const T *line, double *largest)
{
    peak best = FN(find_peak)(line, f->done, f->candidates);
    *largest = fmax(best.magnitude, FN(find_peak)(line, f->candidates, f->size).magnitude);
    return best;
}

static bool FN(is_stable)(const elimination *e, T pivot, double largest)
{
    return ABS(pivot) > e->tiny && ABS(pivot) >= e->threshold * largest;
}

/* A column of zeros has nothing to eliminate. After an overflow, no choice will help. */
static bool FN(is_void)(const elimination *e, double largest)
{
    return largest <= e->tiny || isinf(largest);
}

/* Tries column j with its own row, then with its largest. At the strictest threshold the pivot must
 * also stand up to its row; if it does not, the search moves to that row's largest, as a rook. */
static bool FN(try_lu_pivot)(const elimination *e, int32_t j)
{
    nz_search_front *f = e->front;
    T *column = FN(column)(f, f->left, f->pending), *row = FN(column)(f, f->right, f->pending);
    int32_t i = j;
    for (double attained = 0, largest;;) {
        FN(read_column)(e, j, column);
        peak best = FN(survey)(f, column, &largest);
        if (FN(is_void)(e, largest)) {
            FN(bring_forward)(f, j, j);
            retire(e, f->row[f->done], !isinf(largest));
            return true;
        }
        i = FN(is_stable)(e, column[i], largest) ? i : best.at;
        if (i < 0 || !FN(is_stable)(e, column[i], largest) || ABS(column[i]) <= attained)
            return false;
        attained = ABS(column[i]);
        FN(read_row)(e, i, row);
        if (e->threshold < 0.5)
            break;
        best = FN(survey)(f, row, &largest);
        if (FN(is_stable)(e, column[i], largest))
            break;
        if (best.at < 0 || best.at == j)
            return false;
        j = best.at;
    }
    FN(bring_forward)(f, i, j);
    T inverse = 1 / column[f->done];
    for (int32_t k = f->done + 1; k < f->size; k++)
        column[k] *= inverse;
    f->pending++;
    retire(e, f->row[f->done], false);
    return true;
}

/* `x` is column j, in one of the next two columns of the right panel. */
static void FN(take_single)(const elimination *e, int32_t j, const T *x)
{
    nz_search_front *f = e->front;
    T *left = FN(column)(f, f->left, f->pending), *right = FN(column)(f, f->right, f->pending);
    FN(swap_symmetrically)(e, f->done, j);
    T pivot = x[f->done], inverse = 1 / pivot;
    for (int32_t k = f->done + 1; k < f->size; k++) {
        left[k] = x[k] * inverse;
        right[k] = FN(mirror)(e, x[k]);
    }
    f->negative += e->search->kind != NZ_KIND_LDLT && RE(pivot) < 0;
    f->pending++;
    retire(e, -1, false);
}

/* The 2x2 pivot of columns j and t, and the rest of those columns, in x and y. */
typedef struct {
    int32_t j, t;
    T *x, *y;
    T inverse[2][2];
    int32_t negative;
} FN(pair);

/* Inverts the pivot, relative to its off-diagonal entry so that nothing underflows. Refuses it if
 * its determinant suffers cancellation or a multiplier could be too large. */
static bool FN(test_pair)(const elimination *e, FN(pair) * p)
{
    T *x = p->x, *y = p->y, saved[2] = {x[p->j], y[p->t]};
    REAL unit = ABS(x[p->t]);
    T a = x[p->j] / unit, b = x[p->t] / unit, c = y[p->t] / unit, across = FN(mirror)(e, b);
    T determinant = a * c - b * across;
    if (!(ABS(determinant) >= fmax(1, ABS(a * c)) / 2))
        return false;
    T factor = 1 / determinant / unit;
    p->inverse[0][0] = c * factor;
    p->inverse[0][1] = -across * factor;
    p->inverse[1][0] = -b * factor;
    p->inverse[1][1] = a * factor;
    p->negative = RE(determinant) < 0 ? 1 : RE(a) < 0 ? 2 : 0;

    x[p->j] = x[p->t] = y[p->j] = y[p->t] = 0;
    double x_max = FN(find_peak)(x, e->front->done, e->front->size).magnitude;
    double y_max = FN(find_peak)(y, e->front->done, e->front->size).magnitude;
    x[p->j] = saved[0];
    y[p->t] = saved[1];
    return e->threshold * (x_max * ABS(p->inverse[0][0]) + y_max * ABS(p->inverse[1][0])) <= 1 &&
           e->threshold * (x_max * ABS(p->inverse[0][1]) + y_max * ABS(p->inverse[1][1])) <= 1;
}

static void FN(take_pair)(const elimination *e, const FN(pair) * p)
{
    nz_search_front *f = e->front;
    T *first = FN(column)(f, f->left, f->pending), *second = first + f->size;
    FN(swap_symmetrically)(e, f->done, NZ_MIN(p->j, p->t));
    FN(swap_symmetrically)(e, f->done + 1, NZ_MAX(p->j, p->t));
    for (int32_t k = f->done + 2; k < f->size; k++) {
        first[k] = p->x[k] * p->inverse[0][0] + p->y[k] * p->inverse[1][0];
        second[k] = p->x[k] * p->inverse[0][1] + p->y[k] * p->inverse[1][1];
        p->x[k] = FN(mirror)(e, p->x[k]);
        p->y[k] = FN(mirror)(e, p->y[k]);
    }
    f->negative += e->search->kind == NZ_KIND_LDLT ? 0 : p->negative;
    f->pending += 2;
    retire(e, f->col[f->done + 1], false);
    retire(e, f->col[f->done - 1], false);
}

/* Tries column j alone, then the column of its largest candidate alone, then the two together. */
static bool FN(try_symmetric_pivot)(const elimination *e, int32_t j)
{
    nz_search_front *f = e->front;
    T *x = FN(column)(f, f->right, f->pending), *y = x + f->size;
    FN(read_column)(e, j, x);
    double largest = FN(find_peak)(x, f->done, f->size).magnitude;
    if (FN(is_void)(e, largest)) {
        FN(swap_symmetrically)(e, f->done, j);
        retire(e, -1, !isinf(largest));
        return true;
    }
    if (FN(is_stable)(e, x[j], largest)) {
        FN(take_single)(e, j, x);
        return true;
    }
    peak before = FN(find_peak)(x, f->done, j), after = FN(find_peak)(x, j + 1, f->candidates);
    peak best = after.magnitude >= before.magnitude ? after : before;
    if (best.magnitude <= e->tiny)
        return false;
    FN(read_column)(e, best.at, y);
    if (FN(is_stable)(e, y[best.at], FN(find_peak)(y, f->done, f->size).magnitude)) {
        FN(take_single)(e, best.at, y);
        return true;
    }
    FN(pair) pair = {.j = j, .t = best.at, .x = x, .y = y};
    if (!FN(test_pair)(e, &pair))
        return false;
    FN(take_pair)(e, &pair);
    return true;
}

/* Goes round the candidates until each has failed since the last success. */
static void FN(take_stable_pivots)(const elimination *e)
{
    nz_search_front *f = e->front;
    for (int32_t j = 0, failures = 0; failures < f->candidates - f->done; j++) {
        if (j < f->done || j == f->candidates)
            j = f->done;
        if (f->pending >= NZ_SEARCH_PANEL)
            FN(apply_pending)(e);
        bool taken =
            e->search->kind == NZ_KIND_LU ? FN(try_lu_pivot)(e, j) : FN(try_symmetric_pivot)(e, j);
        failures = taken ? 0 : failures + 1;
    }
}

static void FN(factor)(elimination e)
{
    FN(assemble)(&e);
    FN(take_stable_pivots)(&e);
    /* A root always has a stable pivot, but for rounding or entries on the edge of `tiny`. */
    while (e.search->symbolic->parent[e.index] < 0 && e.front->done < e.front->size) {
        e.threshold /= 2;
        e.tiny *= 2;
        FN(take_stable_pivots)(&e);
    }
    FN(apply_pending)(&e);
}
