/* Forms a rectangle of a front from the matrix's entries and the children's updates. Each entry is
 * summed in the same order however the front is cut. */

static void FN(clear_tile)(const front_view *v, nz_span rows, nz_span columns)
{
    int32_t end = columns.begin < v->pivot_rows ? NZ_MIN(columns.end, v->columns) : columns.end;
    for (int side = 0; side < v->sides; side++)
        for (int32_t row = rows.begin; row < rows.end; row += LANES)
            memset(FN(vector_at)(v, side, row, columns.begin), 0,
                   (size_t)(NZ_MIN(end, row + LANES) - columns.begin) * sizeof(vec));
}

/* `offset` says where each of the slots lies in a column, in real numbers. */
INLINE void FN(place_list)(const front_view *v, int side, nz_span pivots, nz_span slots,
                           const int64_t *offset)
{
    enum { AHEAD = 24 };
    const nz_front *front = v->front;
    const nz_symbolic *symbolic = v->work->plan->symbolic;
    const nz_entry_lists *lists = nz_entries_of_side(symbolic, side);
    const int64_t *start = lists->start + front->first, *source = lists->source;
    const int64_t *coming = source + NZ_MIN(AHEAD, lists->start[symbolic->n] - start[pivots.end]);
    const int32_t *index = lists->index;
    const T *values = v->work->values;
    REAL sign = v->sign;
    for (int32_t i = pivots.begin; i < pivots.end; i++) {
        REAL *column = (REAL *)(v->panel[side] + nz_row_of_slot(front, i, LANES));
        for (int64_t e = start[i], end = start[i + 1]; e < end; e++) {
            uint32_t slot = index[e] - slots.begin;
            if (slot >= (uint32_t)(slots.end - slots.begin))
                continue;
            __builtin_prefetch(values + coming[e]);
            FN(set)((vec *)(column + offset[slot]), 0, FN(mirror)(values[source[e]], sign));
        }
    }
}

static void FN(place_entries)(const front_view *v, nz_span rows, nz_span columns)
{
    const nz_front front = *v->front;
    nz_span pivots = nz_pivots_in(&front, columns), slots = nz_pivots_in(&front, rows);
    int32_t shift = front.pivots - v->pivot_rows;
    if (rows.begin >= v->pivot_rows)
        slots.begin = rows.begin + shift;
    if (rows.end > v->pivot_rows)
        slots.end = rows.end + shift;
    int64_t offset[NZ_MAX_TILE], *next = offset;
    for (int32_t row = rows.begin; row < rows.end; row += LANES) {
        int64_t strip = nz_strip_start(front.columns, row / LANES, LANES) * PARTS * LANES;
        UNROLLED_FOR (int lane = 0; lane < LANES; lane++)
            next[lane] = strip + lane;
        nz_span held = nz_pivots_in(&front, (nz_span){row, row + LANES});
        next += row < v->pivot_rows ? held.end - held.begin : LANES;
    }
    for (int side = 0; side < v->sides; side++)
        FN(place_list)(v, side, pivots, slots, offset);
}

/* The rows that a strip of the parent gets are consecutive in the child, so they lie in two of the
 * child's strips, `low` and `high`: one shuffle brings a whole column of them into place. What it
 * brings from above the child's diagonal lands above the parent's, and is never used. */
INLINE void FN(add_columns)(vec *target, int32_t origin, const int32_t *parent_row, nz_span columns,
                            const vec *low, const vec *high, ints from)
{
    ints keep = from >= 0;
    for (int32_t j = columns.begin; j < columns.end; j++) {
        vec moved;
        UNROLLED_FOR (int p = 0; p < PARTS; p++)
            moved.part[p] = FN(shuffle)(low[j].part[p], high[j].part[p], from);
        vec *sum = target + (parent_row[j] - origin);
        *sum = FN(add)(*sum, FN(mask)(moved, keep));
    }
}

/* For each row of a rectangle, the row of the child that goes there, or -1. */
typedef union {
    ints strip[NZ_MAX_TILE / LANES];
    FN(lane_int) row[NZ_MAX_TILE];
} row_map;

/* Leaves `map` all -1, as it found it. */
INLINE void FN(add_child)(const front_view *v, const nz_front *child, nz_span rows, nz_span columns,
                          row_map *map)
{
    const int32_t *parent_row = child->parent_row;
    nz_span mine = nz_find_span(parent_row, child->border, rows);
    nz_span across = nz_find_span(parent_row, child->border, columns);
    if (across.begin == across.end)
        return;
    int32_t strip_end[NZ_MAX_TILE / LANES];
    for (int32_t i = mine.begin; i < mine.end; i++) {
        uint32_t row = parent_row[i] - rows.begin;
        map->row[row] = i;
        strip_end[row / LANES] = i + 1;
    }
    for (uint32_t i = mine.begin, next; i < (uint32_t)mine.end; i = next) {
        uint32_t row = parent_row[i], strip = (row - rows.begin) / LANES;
        next = strip_end[strip];
        ints from = map->strip[strip] - (int32_t)(i / LANES * LANES);
        map->strip[strip] = ~(ints){0};
        int32_t end = NZ_MIN(across.end, (int32_t)next);
        nz_span inner = {across.begin, NZ_MIN(end, child->inner)};
        nz_span outer = {NZ_MAX(across.begin, child->inner), end};
        for (int side = 0; side < v->sides; side++) {
            const vec *update = FN(find_update)(v, child, side);
            const vec *low = update + nz_triangle_size(i / LANES, LANES);
            const vec *high = update + nz_triangle_size((next - 1) / LANES, LANES);
            FN(add_columns)(FN(panel_strip)(v, side, row), 0, parent_row, inner, low, high, from);
            if (outer.begin >= outer.end)
                continue;
            vec *target = FN(update_strip)(v, side, row);
            FN(add_columns)(target, v->pivot_rows, parent_row, outer, low, high, from);
        }
    }
}

static void FN(add_children)(const front_view *v, nz_span rows, nz_span columns)
{
    const nz_front *fronts = v->work->plan->fronts;
    row_map map;
    memset(&map, -1, (size_t)(rows.end - rows.begin) * sizeof *map.row);
    for (int32_t c = v->front->child; c >= 0; c = fronts[c].sibling)
        FN(add_child)(v, &fronts[c], rows, columns, &map);
}

static void FN(assemble_tile)(const front_view *v, nz_span rows, nz_span columns)
{
    FN(clear_tile)(v, rows, columns);
    if (columns.begin < v->pivot_rows)
        FN(place_entries)(v, rows, columns);
    FN(add_children)(v, rows, columns);
}

INLINE void FN(clear_update)(const front_view *v)
{
    memset(v->update[0], 0, (size_t)(v->sides * nz_update_size(v->front, LANES)) * sizeof(vec));
}

INLINE void FN(assemble_whole)(const front_view *v)
{
    nz_span all = {0, v->rows};
    for (int side = 0; side < v->sides; side++)
        memset(v->panel[side], 0, (size_t)nz_panel_size(v->front, LANES) * sizeof(vec));
    FN(clear_update)(v);
    FN(place_entries)(v, all, all);
    if (v->front->child >= 0)
        FN(add_children)(v, all, all);
}
