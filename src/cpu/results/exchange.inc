/* A dense front's squares, and how their entries come from the parent and go to the results. */

typedef struct {
    const nz_factors *plan;
    const nz_front *front;
    vec *side[2];
    int32_t sides, columns, pivot_rows, end; /* the last is where the border's rows end */
    int64_t stride;                          /* from strip to strip */
    REAL sign;                               /* for `mirror` */
} square_view;

INLINE square_view FN(view_square)(const nz_factors *plan, const nz_front *front,
                                   const void *square)
{
    int32_t pivot_rows = nz_whole_strips(front->columns, LANES);
    vec *first = (vec *)square;
    return (square_view){plan,
                         front,
                         {first, first + (plan->sides - 1) * nz_square_size(front, LANES)},
                         plan->sides,
                         front->columns,
                         pivot_rows,
                         pivot_rows + front->border,
                         front->columns + front->border,
                         nz_mirror_sign(plan)};
}

/* The vector that holds `row`, in the column that stands for another row. */
INLINE vec *FN(vector_at)(const square_view *v, int side, uint32_t row, int32_t other)
{
    int32_t column = other < v->pivot_rows ? other : other - (v->pivot_rows - v->columns);
    return v->side[side] + row / LANES * v->stride + column;
}

/* How many rows of a span are not padding. */
INLINE int32_t FN(count_in)(const square_view *v, nz_span rows)
{
    return NZ_MIN(rows.end, rows.begin < v->pivot_rows ? v->columns : v->end) - rows.begin;
}

/* Entry (i, j) of a side of the border, for j <= i - side, from a parent that is a bundle. */
INLINE T FN(entry_of_bundle)(const nz_square_job *job, int side, uint32_t i, uint32_t j)
{
    uint32_t border = job->front->border;
    uint32_t before = side ? border * (border + 1) / 2 + i * (i - 1) / 2 : i * (i + 1) / 2;
    return ((const T *)job->parent_square)[job->words_in_parent[before + j]];
}

/* A bundle's child has a small border, so this is all of it. */
static void FN(gather_from_bundle)(const nz_square_job *job, const square_view *v)
{
    int32_t first = v->pivot_rows;
    for (int side = 0; side < v->sides; side++)
        memset(FN(vector_at)(v, side, v->end - 1, first), 0, job->front->border * sizeof(vec));
    for (int side = 0; side < v->sides; side++) {
        for (uint32_t i = side; i < (uint32_t)job->front->border; i++) {
            for (uint32_t j = 0; j <= i - side; j++) {
                T z = FN(entry_of_bundle)(job, side, i, j);
                FN(set)(FN(vector_at)(v, side, first + i, first + j), i % LANES, z);
                FN(set)
                (FN(vector_at)(v, !side, first + j, first + i), j % LANES, FN(mirror)(z, v->sign));
            }
        }
    }
}

/* One shuffle brings a column's share of two of the parent's strips into place. */
INLINE void FN(gather_columns)(vec *to, bool first_share, const vec *low, const vec *high,
                               ints from, ints keep, const int32_t *column, int32_t count)
{
    for (int32_t j = 0; j < count; j++) {
        vec share;
        UNROLLED_FOR (int p = 0; p < PARTS; p++)
            share.part[p] = FN(shuffle)(low[column[j]].part[p], high[column[j]].part[p], from);
        to[j] = first_share ? FN(mask)(share, keep) : FN(add)(to[j], FN(mask)(share, keep));
    }
}

/* `row` lists the parent's rows for the strip at `first`, and `column` its columns. */
INLINE void FN(gather_strip)(const square_view *v, const square_view *parent, int32_t first,
                             const int32_t *row, nz_span columns, const int32_t *column)
{
    int32_t rows = NZ_MIN(LANES, v->end - first), count = FN(count_in)(v, columns);
    for (int32_t begin = 0, end = 0; begin < rows; begin = end) {
        uint32_t low = row[begin];
        ints from = {0};
        for (; end < rows && (uint32_t)row[end] / LANES == low / LANES; end++)
            from[end] = row[end] & (LANES - 1);
        uint32_t high = end < rows ? (uint32_t)row[end] : low;
        for (; end < rows && (uint32_t)row[end] / LANES == high / LANES; end++)
            from[end] = LANES + (row[end] & (LANES - 1));
        ints keep = (FN(lane_numbers)() >= begin) & (FN(lane_numbers)() < end);
        for (int side = 0; side < v->sides; side++) {
            vec *to = FN(vector_at)(v, side, first, columns.begin);
            const vec *a = FN(vector_at)(parent, side, low, 0),
                      *b = FN(vector_at)(parent, side, high, 0);
            if (begin == 0)
                FN(gather_columns)(to, true, a, b, from, keep, column, count);
            else
                FN(gather_columns)(to, false, a, b, from, keep, column, count);
        }
    }
}

static void FN(gather)(const nz_square_job *job, nz_span rows, nz_span columns)
{
    const square_view v = FN(view_square)(job->plan, job->front, job->square);
    if (job->parent->bundle) {
        FN(gather_from_bundle)(job, &v);
        return;
    }
    const square_view parent = FN(view_square)(job->plan, job->parent, job->parent_square);
    const int32_t *parent_row = job->front->parent_row;
    int32_t column[NZ_MAX_TILE];
    for (int32_t j = 0, count = FN(count_in)(&v, columns); j < count; j++)
        column[j] =
            (int32_t)(FN(vector_at)(&parent, 0, 0, parent_row[columns.begin - v.pivot_rows + j]) -
                      parent.side[0]);
    for (int32_t first = rows.begin; first < rows.end; first += LANES)
        FN(gather_strip)(&v, &parent, first, parent_row + (first - v.pivot_rows), columns, column);
}

static void FN(deliver)(const nz_square_job *job, nz_span columns)
{
    const square_view v = FN(view_square)(job->plan, job->front, job->square);
    const nz_front front = *job->front;
    nz_span pivots = nz_pivots_in(&front, columns);
    T *values = job->values;
    for (int side = 0; side < v.sides; side++) {
        const nz_entry_lists lists = *nz_entries_of_side(job->plan->symbolic, side);
        for (int32_t i = pivots.begin; i < pivots.end; i++) {
            const vec *column = v.side[side] + nz_row_of_slot(&front, i, LANES);
            const int64_t *start = lists.start + front.first + i;
            for (int64_t e = start[0], end = start[1]; e < end; e++) {
                uint32_t row = nz_row_of_slot(&front, lists.index[e], LANES);
                values[lists.source[e]] = FN(get)(column + row / LANES * v.stride, row % LANES);
            }
        }
    }
}
