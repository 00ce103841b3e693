/* Turns the analysis's fronts into the engine's: rows in strips, and a place for every panel. */
#include "cpu/engine/plan.h"

static bool has_pairs(const nz_factors *plan)
{
    return plan->symbolic->paired && (plan->kind == NZ_KIND_LDLH || plan->kind == NZ_KIND_LDLT);
}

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
    const bool *paired = plan->symbolic->paired + front->first;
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
    const bool *paired = plan->symbolic->paired + front->first;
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
    if (front->pivots > NZ_BLOCK && has_pairs(plan))
        leave_gaps(ctx, plan, front);
    front->tile = choose_tile(nz_front_rows(front, plan->lanes));
    front->diagonal = plan->column_count;
    front->panel = plan->panel_vectors;
    plan->column_count += front->columns;
    plan->panel_vectors += plan->sides * nz_panel_size(front, plan->lanes);
}

static void link_to_parent(nz_factors *plan, int32_t index, const int32_t *slot, int32_t *row)
{
    nz_front *front = &plan->fronts[index], *parent = &plan->fronts[front->parent];
    front->sibling = parent->child;
    parent->child = index;
    front->inner = nz_count_below(slot, front->border, parent->pivots);
    front->parent_row = row;
    const nz_front above = *parent;
    for (int32_t i = 0; i < front->border; i++)
        row[i] = nz_row_of_slot(&above, slot[i], plan->lanes);
}

void nz_lay_out_panels(const nz_context *ctx, nz_factors *plan)
{
    const nz_symbolic *symbolic = plan->symbolic;
    plan->front_count = symbolic->fronts;
    plan->fronts = nz_take(ctx, &plan->pool, symbolic->fronts, sizeof *plan->fronts);
    int32_t *rows =
        nz_take(ctx, &plan->pool, symbolic->border_start[symbolic->fronts], sizeof *rows);
    if (plan->pool.failed)
        return;
    for (int32_t f = 0; f < symbolic->fronts; f++) {
        plan->fronts[f] = (nz_front){
            .first = symbolic->pivot_start[f],
            .pivots = nz_front_pivots(symbolic, f),
            .border = nz_front_border(symbolic, f),
            .columns = nz_front_pivots(symbolic, f),
            .parent = symbolic->parent[f],
            .child = -1,
            .sibling = -1,
            .position = symbolic->border + symbolic->border_start[f],
        };
        size_front(ctx, plan, &plan->fronts[f]);
    }
    if (has_pairs(plan))
        plan->diagonal.planned = nz_take(ctx, &plan->pool, plan->column_count, 1);
    if (plan->pool.failed)
        return;
    for (int32_t f = symbolic->fronts - 1; f >= 0; f--) {
        int64_t start = symbolic->border_start[f];
        if (plan->fronts[f].parent >= 0)
            link_to_parent(plan, f, symbolic->border_slot + start, rows + start);
        if (has_pairs(plan))
            mark_pairs(plan, &plan->fronts[f]);
    }
}
