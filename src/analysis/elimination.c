#include "analysis/elimination.h"

#include "ordering/ordering.h"

/* Follows an order of the unknowns (NULL: the natural one). A pair goes where its first half is. */
static nz_status follow_unknowns(nz_context *ctx, const nz_problem *problem,
                                 const nz_quotient *quotient, const int32_t *unknowns,
                                 int32_t *order)
{
    bool *placed = nz_alloc_zero(ctx, quotient->graph.n, sizeof *placed);
    if (!placed)
        return nz_out_of_memory(ctx);
    for (int32_t k = 0, next = 0; k < problem->a.rows; k++) {
        int32_t vertex = nz_vertex_of(quotient, unknowns ? unknowns[k] : k);
        if (!placed[vertex])
            order[next++] = vertex;
        placed[vertex] = true;
    }
    nz_free(placed);
    return NZ_OK;
}

/* `order` has room for all the unknowns. */
static nz_status order_vertices(nz_context *ctx, const nz_problem *problem,
                                const nz_quotient *quotient, nz_ordering ordering, int32_t *order)
{
    switch (ordering) {
    case NZ_ORDERING_ND:
        return nz_order_dissection(ctx, &quotient->graph, order);
    case NZ_ORDERING_AMD:
        return nz_order_amd(ctx, &quotient->graph, order);
    case NZ_ORDERING_COLAMD:
        RETURN_IF_FAILED(nz_order_colamd(ctx, &problem->a, order));
        return follow_unknowns(ctx, problem, quotient, order, order);
    case NZ_ORDERING_GIVEN:
        return follow_unknowns(ctx, problem, quotient, problem->request->given, order);
    default:
        return follow_unknowns(ctx, problem, quotient, NULL, order);
    }
}

static nz_status eliminate(nz_context *ctx, const nz_problem *problem, const nz_quotient *quotient,
                           nz_ordering ordering, nz_elimination *out)
{
    nz_status status;
    const nz_graph *graph = &quotient->graph;
    int32_t *order = nz_alloc(ctx, problem->a.rows, sizeof *order);
    if (!order)
        return nz_out_of_memory(ctx);
    out->ordering = ordering;
    TRY(order_vertices(ctx, problem, quotient, ordering, order));
    TRY(nz_tree_create(ctx, &out->pool, problem, graph, order, &out->tree));
    TRY(nz_tree_count_borders(ctx, &out->pool, graph, &out->tree));
    TRY(nz_amalgamate(ctx, &out->pool, problem, graph, &out->tree, &out->grouping));
done:
    nz_free(order);
    return status;
}

nz_status nz_choose_elimination(nz_context *ctx, const nz_problem *problem,
                                const nz_quotient *quotient, nz_elimination *out)
{
    nz_ordering ordering = problem->request->ordering;
    if (problem->request->keep_order)
        ordering = NZ_ORDERING_GIVEN;
    if (ordering == NZ_ORDERING_AUTO)
        ordering = problem->a.rows < 50000 ? NZ_ORDERING_AMD : NZ_ORDERING_ND;
    return eliminate(ctx, problem, quotient, ordering, out);
}
