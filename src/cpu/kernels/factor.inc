/* Factors fronts: small ones whole, and large ones by left-looking tiles. */

#define GROUP NZ_MIN(LANES, REGISTERS / 4)

/* Solves w U = a for one strip, where `triangle` holds the strips of the other side of the block.
 * Column j of a is at strip[j + moved[j]]. */
INLINE void FN(substitute)(vec *const *triangle, uint32_t count, const vec *strip,
                           const int8_t *moved, REAL sign, vec *w)
{
    for (uint32_t first = 0; first < count; first += GROUP) {
        const vec *u = (const vec *)((const REAL *)triangle[first / LANES] + first % LANES);
        vec sum[GROUP];
        UNROLLED_FOR (uint32_t j = 0; j < GROUP; j++) {
            int32_t column = NZ_MIN(first + j, count - 1);
            sum[j] = FN(mirror_all)(strip[column + (moved ? moved[column] : 0)], sign);
        }
        for (uint32_t p = 0; p < first; p++)
            UNROLLED_FOR (int j = 0; j < GROUP; j++)
                sum[j] = FN(minus)(sum[j], FN(mirror_all)(w[p], sign), FN(get)(u + p, j));
        UNROLLED_FOR (uint32_t j = 0; j < GROUP; j++) {
            if (first + j >= count)
                break;
            UNROLLED_FOR (uint32_t p = 0; p < j; p++)
                sum[j] = FN(minus)(sum[j], sum[p], FN(get)(u + first + p, j));
            w[first + j] = FN(mirror_all)(sum[j], sign);
        }
    }
}

/* Turns a block's columns of some rows below it into multipliers. */
static void FN(finish_rows)(const block_view *b, nz_span rows, ints *peak)
{
    const front_view *v = b->v;
    const T *inverse = v->inverse + b->first;
    const T *inverse_off = v->mate ? v->inverse_off + b->first : NULL;
    const int8_t *mate = v->mate ? v->mate + b->first : NULL;
    int32_t count = b->count;
    for (int side = 0; side < v->sides; side++) {
        const int8_t *moved = side == 0 && v->moved ? v->moved + b->first : NULL;
        ints side_peak = *peak;
        for (int32_t row = rows.begin; row < rows.end; row += LANES) {
            vec *strip = FN(panel_strip)(v, side, row) + b->first;
            alignas(NZ_CACHE_LINE) vec w[NZ_BLOCK];
            FN(substitute)(b->strip[!side], count, strip, moved, v->sign, w);
            ints strip_peak = {0};
            for (int32_t j = 0; j < count; j++) {
                vec l = FN(scale)(w[j], inverse[j]);
                if (mate)
                    l = FN(minus)(l, w[j + mate[j]], -inverse_off[j + mate[j]]);
                strip_peak = FN(raise)(strip_peak, l);
                strip[j] = l;
            }
            side_peak = FN(larger)(side_peak, strip_peak);
        }
        if (side == v->sides - 1)
            *peak = side_peak;
    }
}

/* Finishes some rows of some columns of the panel, to which all earlier pivots have been applied.
 * The rows either start with the diagonal, or lie below it once it is finished. */
static void FN(factor_columns)(const front_view *v, nz_span rows, nz_span columns)
{
    ints peak = {0};
    for (int32_t first = columns.begin; first < columns.end; first += NZ_BLOCK) {
        int32_t end = NZ_MIN(first + NZ_BLOCK, columns.end);
        block_view block;
        FN(view_block)(&block, v, first);
        nz_span below = {NZ_MAX(rows.begin, first), rows.end}, earlier = {columns.begin, first};
        if (first > columns.begin)
            FN(update)(v, below, (nz_span){first, end}, earlier, 0);
        if (rows.begin == columns.begin)
            FN(factor_block)(&block, &peak);
        FN(finish_rows)(&block, (nz_span){NZ_MAX(rows.begin, end), rows.end}, &peak);
    }
    FN(report_multiplier)(v, FN(highest)(peak));
}

INLINE void FN(factor_whole)(const front_view *v)
{
    nz_span border = {v->pivot_rows, v->rows};
    FN(assemble_whole)(v);
    FN(factor_columns)(v, (nz_span){0, v->rows}, (nz_span){0, v->pivot_rows});
    if (border.begin < border.end)
        FN(update)(v, border, border, (nz_span){0, v->columns}, 0);
}

/* Makes one tile, from assembly to its final values. Tasks go down one column of tiles after
 * another; counter i says how many tiles of row i are final. */
static void FN(factor_tile)(const front_view *v, int32_t task, const nz_relay *relay)
{
    nz_tiling tiling = nz_tile_front(v->front, v->front->tile, LANES);
    int32_t j = 0;
    for (; task >= tiling.tiles - j; j++)
        task -= tiling.tiles - j;
    int32_t i = j + task, earlier = NZ_MIN(j, tiling.pivot_tiles);
    nz_span rows = nz_tile_rows(&tiling, i), columns = nz_tile_rows(&tiling, j);
    FN(assemble_tile)(v, rows, columns);
    for (int32_t p = 0; p < earlier; p++) {
        nz_span pivots = {p * tiling.tile, NZ_MIN((p + 1) * tiling.tile, v->columns)};
        nz_await(relay, i, p + 1);
        nz_await(relay, j, p + 1);
        FN(update)(v, rows, columns, pivots, NZ_MIN(earlier * tiling.tile, v->columns));
    }
    if (j >= tiling.pivot_tiles)
        return;
    if (i > j)
        nz_await(relay, j, j + 1);
    if (relay && *relay->abandoned)
        return;
    FN(factor_columns)(v, rows, columns);
    nz_publish(relay, i, j + 1);
}

static void FN(factor_step)(const void *factoring, const nz_task *task)
{
    const nz_factoring *work = factoring;
    const nz_factors *plan = work->plan;
    front_view v = FN(view_task)(work, task->thread);
    for (int32_t f = task->fronts.begin; f < task->fronts.end; f++) {
        const nz_front *front = &plan->fronts[f];
        /* Past a breakdown there is nothing to learn. */
        if (plan->symbolic->n - front->first < *work->breakdown) {
            if (task->relay)
                *task->relay->abandoned = true;
            return;
        }
        FN(view_front)(&v, front);
        if (task->relay)
            FN(factor_tile)(&v, task->index, task->relay);
        else if (front->bundle)
            FN(factor_bundle)(&v);
        else if (!front->tile)
            FN(factor_whole)(&v);
        else
            for (int32_t t = 0, n = nz_count_tasks(front, NZ_PASS_FACTOR, LANES); t < n; t++)
                FN(factor_tile)(&v, t, NULL);
    }
}

#undef GROUP
