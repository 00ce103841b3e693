/* Numbers the fronts and the positions. The fronts keep the order of their last nodes, which is a
 * postorder; within a front the nodes keep theirs, so the elimination is an equivalent one. */
#include "analysis/fronts.h"

#include "core/scalar.h"

/* Replaces `joins` by each node's front and `pivots` by its first position. `cursor` is scratch for
 * each front. */
static void number_fronts(const nz_graph *graph, nz_elimination *e, nz_symbolic *s, bool *packed,
                          int32_t *cursor)
{
    int32_t *front_of = e->grouping.joins, *pivots = e->grouping.pivots;
    int32_t next = s->fronts;
    s->pivot_start[next] = s->n;
    for (int32_t j = graph->n - 1; j >= 0; j--) {
        int32_t joins = front_of[j];
        if (joins == j) {
            int32_t f = front_of[j] = --next, up = e->tree.forest.parent[j];
            cursor[f] = s->pivot_start[f + 1];
            s->pivot_start[f] = cursor[f] - pivots[j];
            s->parent[f] = up < 0 ? -1 : front_of[up];
            s->border_start[f] = e->tree.border[j];
            packed[f] = e->grouping.packed[j] && up >= 0;
        } else {
            front_of[j] = front_of[joins];
        }
        pivots[j] = cursor[front_of[j]] -= nz_vertex_weight(graph, e->tree.vertex[j]);
    }
}

static void link_children(nz_symbolic *s)
{
    for (int32_t f = 0; f < s->fronts; f++)
        if (s->parent[f] >= 0)
            s->child_start[s->parent[f]]++;
    for (int32_t f = 0; f < s->fronts; f++)
        s->child_start[f + 1] += s->child_start[f];
    for (int32_t f = s->fronts - 1; f >= 0; f--)
        if (s->parent[f] >= 0)
            s->child[--s->child_start[s->parent[f]]] = f;
}

void nz_find_subtree_starts(const nz_symbolic *symbolic, int32_t *first)
{
    const int32_t *start = symbolic->child_start;
    for (int32_t f = 0; f < symbolic->fronts; f++)
        first[f] = start[f] < start[f + 1] ? first[symbolic->child[start[f]]] : f;
}

static void find_stage_starts(const nz_problem *problem, nz_symbolic *s)
{
    s->stage_start[0] = 0;
    for (int32_t stage = 1, f = 0; stage < s->stages; stage++) {
        while (s->pivot_start[f] < problem->stage_first[stage])
            f++;
        s->stage_start[stage] = f;
    }
    s->stage_start[s->stages] = s->fronts;
}

static void place(const nz_problem *problem, nz_symbolic *s, const nz_layout *layout,
                  int32_t unknown, int32_t position)
{
    s->col_order[position] = unknown;
    layout->col_position[unknown] = position;
    if (s->row_order != s->col_order)
        s->row_order[position] = nz_row_of(problem, unknown);
    if (problem->row_of)
        layout->row_position[problem->row_of[unknown]] = position;
}

typedef struct {
    const nz_problem *problem;
    const nz_quotient *quotient;
    const nz_elimination *elimination;
    nz_symbolic *symbolic;
    const nz_layout *layout;
    _Atomic int64_t entries, squares_high, squares_low; /* integers, for an exact sum */
} placement;

/* Gives the unknowns of each node their positions, and counts the factor's columns. */
static void place_unknowns(void *job, nz_part nodes)
{
    placement *all = job;
    const nz_problem *problem = all->problem;
    const nz_quotient *quotient = all->quotient;
    const nz_elimination *e = all->elimination;
    nz_symbolic *s = all->symbolic;
    const nz_layout *layout = all->layout;
    int64_t entries = 0, squares_high = 0, squares_low = 0;
    for (int32_t j = nodes.begin; j < nodes.end; j++) {
        int32_t vertex = e->tree.vertex[j], position = e->grouping.pivots[j];
        int32_t weight = nz_vertex_weight(&quotient->graph, vertex);
        int32_t leader = nz_vertex_leader(quotient, vertex);
        int32_t partner = nz_partner_of(problem, leader);
        for (int32_t k = 0; k < weight; k++) {
            place(problem, s, layout, k == 1 && partner >= 0 ? partner : leader + k, position + k);
            if (s->paired)
                s->paired[position + k] = k == 0 && partner >= 0;
            int64_t count = e->tree.border[j] + weight - k;
            s->column_count[position + k] = (uint8_t)NZ_MIN(count, UINT8_MAX);
            entries += count;
            squares_high += (count * count) >> 31;
            squares_low += (count * count) & INT32_MAX;
        }
    }
    all->entries += entries;
    all->squares_high += squares_high;
    all->squares_low += squares_low;
}

static void set_statistics(const placement *placed, nz_symbolic *s)
{
    int64_t entries = placed->entries;
    double squares = (double)placed->squares_high * 0x1p31 + (double)placed->squares_low;
    bool lu = placed->problem->request->kind == NZ_KIND_LU;
    s->factor_entries = lu ? 2 * entries - s->n : entries;
    s->flops = lu ? 2 * squares - (double)entries : squares;
}

static bool take_arrays(const nz_context *ctx, nz_pool *scratch, const nz_problem *problem,
                        nz_symbolic *s, nz_layout *layout)
{
    nz_pool *pool = &s->pool;
    int64_t n = s->n, fronts = s->fronts;
    s->row_order = s->col_order = nz_take(ctx, pool, n, sizeof(int32_t));
    if (problem->request->kind == NZ_KIND_LU)
        s->row_order = nz_take(ctx, pool, n, sizeof(int32_t));
    if (problem->request->partner)
        s->paired = nz_take(ctx, pool, n, sizeof(bool));
    s->column_count = nz_take(ctx, pool, n, sizeof(uint8_t));
    s->pivot_start = nz_take(ctx, pool, fronts + 1, sizeof(int32_t));
    s->parent = nz_take(ctx, pool, fronts, sizeof(int32_t));
    s->child_start = nz_take_zero(ctx, pool, fronts + 1, sizeof(int32_t));
    s->child = nz_take(ctx, pool, fronts, sizeof(int32_t));
    s->border_start = nz_take(ctx, pool, fronts + 1, sizeof(int64_t));
    s->stage_start = nz_take(ctx, pool, (int64_t)s->stages + 1, sizeof(int32_t));

    layout->row_position = layout->col_position = nz_take(ctx, scratch, n, sizeof(int32_t));
    if (problem->row_of)
        layout->row_position = nz_take(ctx, scratch, n, sizeof(int32_t));
    layout->first = nz_take(ctx, scratch, fronts, sizeof(int32_t));
    layout->packed = nz_take(ctx, scratch, fronts, sizeof(bool));
    return !pool->failed && !scratch->failed;
}

nz_status nz_lay_out_fronts(nz_context *ctx, nz_pool *scratch, const nz_problem *problem,
                            const nz_quotient *quotient, nz_elimination *elimination,
                            nz_symbolic *symbolic, nz_layout *layout)
{
    symbolic->n = problem->a.rows;
    symbolic->fronts = elimination->grouping.fronts;
    symbolic->stages = problem->stages;
    symbolic->ordering = elimination->ordering;
    if (!take_arrays(ctx, scratch, problem, symbolic, layout))
        return nz_out_of_memory(ctx);
    number_fronts(&quotient->graph, elimination, symbolic, layout->packed, layout->first);
    link_children(symbolic);
    nz_find_subtree_starts(symbolic, layout->first);
    find_stage_starts(problem, symbolic);
    placement placed = {problem, quotient, elimination, symbolic, .layout = layout};
    nz_for_parts(nz_threads_for(ctx, 2 * (int64_t)symbolic->n), quotient->graph.n, place_unknowns,
                 &placed);
    set_statistics(&placed, symbolic);
    return NZ_OK;
}
