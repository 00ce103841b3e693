/* The two sweeps of a solve, for one WIDTH. Going forward, a front adds up its children's border
 * rows, as the factorization does their updates. Going backward, it reads its border from x. */
#include "cpu/kernels/rows.inc"

#include "cpu/kernels/exchange.inc"

#include "cpu/kernels/groups.inc"

static void WN(forward_product)(const sweep_view *v, nz_span rows, nz_span columns)
{
#if WIDTH
    FN(forward_narrow)(v, WIDTH, rows, columns);
#else
    FN(product_wide)(v, true, rows, columns);
#endif
}

static void WN(backward_product)(const sweep_view *v, nz_span rows, nz_span columns)
{
#if WIDTH
    FN(backward_narrow)(v, WIDTH, rows, columns);
#else
    FN(product_wide)(v, false, columns, rows);
#endif
}

/* Substitution in the triangle of the strip that starts at `first`. */
INLINE void WN(solve_triangle)(const sweep_view *v, int32_t first, bool forward)
{
    const vec *l = FN(sweep_strip)(v, first) + first;
    int32_t count = NZ_MIN(LANES, v->columns - first), chunks = WN(chunks)(v);
    int64_t lead = FN(lead)(v, first, forward ? LANES : -LANES);
    UNROLLED_FOR (int j = 0; j < LANES; j++)
        FN(fetch)(l + j, lead);
    for (int32_t k = 0; k < chunks; k++) {
        chunk *rows = WN(row)(v, first) + k, y[LANES];
        UNROLLED_FOR (int n = 0; n < LANES; n++) {
            int i = forward ? n : LANES - 1 - n;
            y[i] = rows[i * chunks];
            if (i >= count)
                continue;
            UNROLLED_FOR (int m = 0; m < n; m++) {
                int j = forward ? m : LANES - 1 - m;
                WN(subtract)(&y[i], forward ? FN(get)(l + j, i) : FN(get)(l + i, j), &y[j]);
            }
            rows[i * chunks] = y[i];
        }
    }
}

/* Applies the pivoting of the block that starts at `first` to its rows, or undoes it. */
static void WN(permute)(const sweep_view *v, int32_t first, bool forward)
{
    const int8_t *moved = v->moved + first;
    int32_t count = NZ_MIN(NZ_BLOCK, v->columns - first), chunks = WN(chunks)(v);
    for (int32_t k = 0; k < chunks; k++) {
        chunk *rows = WN(row)(v, first) + k, held[NZ_BLOCK];
        for (int32_t i = 0; i < count; i++)
            held[forward ? i : i + moved[i]] = rows[(forward ? i + moved[i] : i) * chunks];
        for (int32_t i = 0; i < count; i++)
            rows[i * chunks] = held[i];
    }
}

INLINE void WN(permute_if_moved)(const sweep_view *v, int32_t first, bool forward)
{
    if (v->moved && nz_has_moved_rows(v->moved + first))
        WN(permute)(v, first, forward);
}

/* Solves for some pivot rows, to which all earlier ones have been applied. */
INLINE void WN(forward_diagonal)(const sweep_view *v, nz_span rows)
{
    for (int32_t block = rows.begin; block < rows.end; block += NZ_BLOCK) {
        int32_t end = NZ_MIN(block + NZ_BLOCK, rows.end);
        if (block > rows.begin)
            WN(forward_product)(v, (nz_span){block, end}, (nz_span){rows.begin, block});
        WN(permute_if_moved)(v, block, true);
        for (int32_t row = block; row < end; row += LANES) {
            if (row > block)
                WN(forward_product)(v, (nz_span){row, row + LANES}, (nz_span){block, row});
            WN(solve_triangle)(v, row, true);
        }
    }
}

INLINE void WN(backward_diagonal)(const sweep_view *v, nz_span rows)
{
    for (int32_t block = (rows.end - 1) / NZ_BLOCK * NZ_BLOCK; block >= rows.begin;
         block -= NZ_BLOCK) {
        int32_t end = NZ_MIN(block + NZ_BLOCK, rows.end);
        for (int32_t row = end - LANES; row >= block; row -= LANES) {
            if (row + LANES < end)
                WN(backward_product)(v, (nz_span){row + LANES, end}, (nz_span){row, row + LANES});
            WN(solve_triangle)(v, row, false);
        }
        WN(permute_if_moved)(v, block, false);
        if (block > rows.begin)
            WN(backward_product)(v, (nz_span){block, end}, (nz_span){rows.begin, block});
    }
}

/* Task i makes tile i of the rows; a whole front is one task. The counter says how many tiles of
 * pivots are final. */
INLINE void WN(forward_task)(const sweep_view *v, int32_t task, const nz_relay *relay)
{
    nz_span rows = {0, nz_front_rows(v->front, LANES)};
    int32_t earlier = 0;
    if (v->front->tile) {
        nz_tiling tiling = nz_tile_front(v->front, NZ_SOLVE_TILE, LANES);
        rows = nz_tile_rows(&tiling, task);
        earlier = NZ_MIN(task, tiling.pivot_tiles);
    }
    WN(load_pivots)(v, rows);
    WN(add_children)(v, rows);
    for (int32_t p = 0; p < earlier; p++) {
        nz_await(relay, 0, p + 1);
        nz_span columns = {p * NZ_SOLVE_TILE, NZ_MIN((p + 1) * NZ_SOLVE_TILE, v->columns)};
        WN(forward_product)(v, rows, columns);
    }
    if (rows.begin >= v->pivot_rows)
        return;
    WN(forward_diagonal)(v, (nz_span){rows.begin, NZ_MIN(rows.end, v->pivot_rows)});
    nz_publish(relay, 0, task + 1);
    WN(store_pivots)(v, rows, true);
    if (rows.end > v->pivot_rows)
        WN(forward_product)(v, (nz_span){v->pivot_rows, rows.end}, (nz_span){0, v->columns});
}

/* Task 0 fetches the border, and the others make the tiles of pivots from the last to the first;
 * a whole front has one of those. The counter says how many tasks are done. */
INLINE void WN(backward_task)(const sweep_view *v, int32_t task, const nz_relay *relay)
{
    if (task == 0) {
        WN(load_border)(v);
        nz_publish(relay, 0, 1);
        return;
    }
    nz_tiling tiling = v->front->tile ? nz_tile_front(v->front, NZ_SOLVE_TILE, LANES)
                                      : nz_tile_front(v->front, NZ_WHOLE_ROWS, LANES);
    int32_t j = tiling.pivot_tiles - task;
    nz_span rows = nz_tile_rows(&tiling, j), columns = {rows.begin, NZ_MIN(rows.end, v->columns)};
    WN(load_pivots)(v, rows);
    for (int32_t i = tiling.tiles - 1; i > j; i--) {
        if (relay)
            nz_await(relay, 0, 1 + NZ_MAX(tiling.pivot_tiles - i, 0));
        WN(backward_product)(v, nz_tile_rows(&tiling, i), columns);
    }
    WN(backward_diagonal)(v, rows);
    if (relay)
        nz_await(relay, 0, task);
    nz_publish(relay, 0, task + 1);
    WN(store_pivots)(v, rows, false);
}

INLINE sweep_view WN(view_solve)(const nz_solving *work, int32_t thread)
{
    const nz_factors *plan = work->plan;
    int32_t pitch = WIDTH ? WIDTH * PARTS : nz_whole_strips(work->width * PARTS, LANES);
    return (sweep_view){
        .work = work,
        .pitch = pitch,
        .stack = (REAL *)work->rows + (plan->exported_rows + thread * plan->stack_rows) * pitch,
    };
}

INLINE void WN(sweep)(const nz_solving *work, const nz_task *task, bool forward)
{
    const nz_factors *plan = work->plan;
    sweep_view v = WN(view_solve)(work, task->thread);
    bool reads_l = plan->sides == 1 || forward != work->transposed;
    int side = reads_l ? plan->sides - 1 : 0;
    nz_span fronts = task->fronts;
    for (int32_t f = 0; f < fronts.end - fronts.begin; f++) {
        const nz_front *front = &plan->fronts[forward ? fronts.begin + f : fronts.end - 1 - f];
        v.front = front;
        v.columns = front->columns;
        v.pivot_rows = nz_whole_strips(front->columns, LANES);
        v.rows = WN(find_rows)(&v, front);
        v.panel = (const vec *)plan->panels + front->panel[side];
        FN(fetch_next_lists)(&v, forward);
        if (front->bundle) {
            WN(sweep_bundle)(&v, side, forward);
            continue;
        }
        if (reads_l && plan->diagonal.moved)
            v.moved = plan->diagonal.moved + front->diagonal;
        nz_span tasks = {0, forward ? 1 : 2};
        if (task->relay)
            tasks = (nz_span){task->index, task->index + 1};
        else if (front->tile)
            tasks.end = nz_count_tasks(front, forward ? NZ_PASS_FORWARD : NZ_PASS_BACKWARD, LANES);
        for (int32_t t = tasks.begin; t < tasks.end; t++) {
            if (forward)
                WN(forward_task)(&v, t, task->relay);
            else
                WN(backward_task)(&v, t, task->relay);
        }
    }
}

static void WN(forward)(const void *work, const nz_task *task)
{
    WN(sweep)(work, task, true);
}

static void WN(backward)(const void *work, const nz_task *task)
{
    WN(sweep)(work, task, false);
}

static void WN(couple)(const nz_solving *work, nz_span positions)
{
    const nz_entry_lists *lists = &work->plan->symbolic->coupling;
    sweep_view v = WN(view_solve)(work, 0);
    for (int32_t p = positions.begin; p < positions.end; p++) {
        int64_t begin = lists->start[p], end = lists->start[p + 1];
        if (begin < end && work->transposed)
            WN(push)(&v, p, lists->index, work->plan->coupling, begin, end);
        else if (begin < end)
            WN(pull)(&v, p, lists->index, work->plan->coupling, begin, end);
    }
}

static const nz_sweeps WN(sweeps) = {WN(forward), WN(backward), WN(couple)};

#undef chunk
#undef CHUNK_REALS
#undef WIDTH
#undef WN
