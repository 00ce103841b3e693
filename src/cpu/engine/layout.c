/* Numbers the rows of every front, and gives its panel a place. */
#include "core/parallel.h"
#include "cpu/engine/bundle.h"

/* Gives each pivot its column, skipping a block's last one where a pair would start there. Returns
 * the number of columns; `column` may be NULL. */
static int32_t space_pivots(const bool *paired, int32_t pivots, int32_t *column)
{
    int32_t next = 0;
    for (int32_t i = 0; i < pivots; i++, next++) {
        next += paired[i] && next % NZ_BLOCK == NZ_BLOCK - 1;
        if (column)
            column[i] = next;
    }
    return next;
}

static void leave_gaps(const nz_context *ctx, nz_factors *plan, nz_front *front)
{
    const bool *paired = plan->paired + front->first;
    front->columns = space_pivots(paired, front->pivots, NULL);
    if (front->columns == front->pivots)
        return;
    int32_t *column = nz_take(ctx, &plan->pool, front->pivots, sizeof *column);
    space_pivots(paired, front->pivots, column);
    front->column = column;
}

static void mark_pairs(const nz_factors *plan, const nz_front *front)
{
    int8_t *planned = plan->diagonal.planned + front->diagonal;
    const bool *paired = plan->paired + front->first;
    for (int32_t i = 0, next = 0; i < front->pivots; i++, next++) {
        if (front->column && front->column[i] > next)
            planned[next++] = NZ_GAP;
        planned[next] = paired[i] ? 1 : i > 0 && paired[i - 1] ? -1 : 0;
    }
}

/* Larger tiles move less memory, and smaller ones feed more threads. */
static int32_t choose_tile(int32_t rows)
{
    if (rows <= NZ_WHOLE_ROWS)
        return 0;
    return rows < 2400 ? NZ_TILE_UNIT : rows < 6000 ? 2 * NZ_TILE_UNIT : NZ_MAX_TILE;
}

static void size_front(const nz_context *ctx, nz_factors *plan, nz_front *front)
{
    front->diagonal = plan->column_count;
    if (front->bundle) {
        int64_t values = nz_ceil_div(front->bundle->values, plan->lanes);
        plan->scratch_vectors = NZ_MAX(plan->scratch_vectors, values);
    } else {
        if (front->pivots > NZ_BLOCK && plan->paired)
            leave_gaps(ctx, plan, front);
        front->tile = choose_tile(nz_front_rows(front, plan->lanes));
        int32_t widest = front->tile ? front->tile : nz_front_rows(front, plan->lanes);
        int32_t weighed = widest / plan->lanes * NZ_MIN(front->columns, NZ_DEPTH);
        plan->scratch_vectors = NZ_MAX(plan->scratch_vectors, weighed);
    }
    plan->column_count += front->columns;
}

static void place_side(nz_factors *plan, int side)
{
    for (nz_front *front = plan->fronts; front < plan->fronts + plan->front_count; front++) {
        front->panel[side] = front->panel[1] = plan->panel_vectors;
        plan->panel_vectors +=
            front->bundle ? nz_ceil_div(nz_bundle_entries(front->bundle, side), plan->lanes)
                          : nz_panel_size(front, plan->lanes);
    }
}

static void find_parent_rows(const nz_factors *plan, nz_front *front)
{
    int32_t *row = (int32_t *)front->parent_row;
    const nz_symbolic *symbolic = plan->symbolic;
    const nz_front *parent = &plan->fronts[front->parent];
    const int32_t *known = front->bundle || parent->bundle
                               ? NULL
                               : symbolic->border_slot + symbolic->border_start[front->root];
    for (int32_t i = 0; i < front->border; i++) {
        int32_t slot = known ? known[i] : nz_slot_of_position(parent, front->position[i]);
        row[i] = nz_row_of_slot(parent, slot, plan->lanes);
    }
    front->inner = nz_count_below(front->position, front->border, parent->first + parent->pivots);
}

static void number_rows(void *job, int64_t begin, int64_t end)
{
    const nz_factors *plan = job;
    for (nz_front *front = plan->fronts + begin; front < plan->fronts + end; front++) {
        if (front->parent >= 0)
            find_parent_rows(plan, front);
        if (plan->paired && !front->bundle)
            mark_pairs(plan, front);
    }
}

void nz_lay_out_panels(const nz_context *ctx, nz_factors *plan)
{
    int64_t border = 0;
    for (int32_t f = 0; f < plan->front_count; f++) {
        size_front(ctx, plan, &plan->fronts[f]);
        border += plan->fronts[f].border;
    }
    for (int side = 0; side < plan->sides; side++)
        place_side(plan, side);
    int32_t *rows = nz_take(ctx, &plan->pool, border, sizeof *rows);
    if (plan->paired)
        plan->diagonal.planned = nz_take(ctx, &plan->pool, plan->column_count, 1);
    if (plan->pool.failed)
        return;
    for (int32_t f = 0; f < plan->front_count; rows += plan->fronts[f++].border)
        plan->fronts[f].parent_row = rows;
    nz_parallel_for(ctx, plan->front_count, 2 * border, number_rows, plan);
}
