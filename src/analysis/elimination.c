#include "analysis/elimination.h"

#include "analysis/outer.h"
#include "ordering/ordering.h"

/* Smaller matrices are a few fronts in any order. */
enum { SMALLEST_TO_COMPARE = 100 };

/* That of the vertices, in which a pair goes where its earlier half is. It counts as natural. */
#define OWN_ORDER NZ_ORDERING_AUTO

/* Follows an order of the unknowns (NULL: the natural one), which may be `order` itself. A pair
 * goes where its later half is, since a hub that its partner pulled forward would fill everything.
 */
static nz_status follow_unknowns(nz_context *ctx, const nz_problem *problem,
                                 const nz_quotient *quotient, const int32_t *unknowns,
                                 int32_t *order)
{
    int32_t *seen = nz_alloc_zero(ctx, quotient->graph.n, sizeof *seen);
    if (!seen)
        return nz_out_of_memory(ctx);
    for (int32_t k = 0, next = 0; k < problem->a.rows; k++) {
        int32_t vertex = nz_vertex_of(quotient, unknowns ? unknowns[k] : k);
        if (++seen[vertex] == nz_vertex_weight(&quotient->graph, vertex))
            order[next++] = vertex;
    }
    nz_free(seen);
    return NZ_OK;
}

/* COLAMD ignores a dense row, and so may put the column that it is matched to anywhere. */
static void put_dense_last(const nz_graph *graph, int32_t *order)
{
    int32_t dense_degree = nz_dense_degree(graph->n), next = 0;
    for (int32_t k = 0; k < graph->n; k++)
        if (nz_degree(graph, order[k]) <= dense_degree)
            order[next++] = order[k];
    for (int32_t v = 0; next < graph->n; v++)
        if (nz_degree(graph, v) > dense_degree)
            order[next++] = v;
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
        RETURN_IF_FAILED(follow_unknowns(ctx, problem, quotient, order, order));
        put_dense_last(&quotient->graph, order);
        return NZ_OK;
    case NZ_ORDERING_GIVEN:
        return follow_unknowns(ctx, problem, quotient, problem->request->given, order);
    case NZ_ORDERING_NATURAL:
        return follow_unknowns(ctx, problem, quotient, NULL, order);
    default: /* OWN_ORDER */
        for (int32_t v = 0; v < quotient->graph.n; v++)
            order[v] = v;
        return NZ_OK;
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
    out->ordering = ordering == OWN_ORDER ? NZ_ORDERING_NATURAL : ordering;
    TRY(order_vertices(ctx, problem, quotient, ordering, order));
    TRY(nz_tree_create(ctx, &out->pool, problem, graph, order, &out->tree));
    if (problem->request->outer)
        TRY(nz_count_outer_rows(ctx, &out->pool, problem, quotient, &out->tree));
    TRY(nz_amalgamate(ctx, &out->pool, problem, graph, &out->tree, &out->grouping));
done:
    nz_free(order);
    return status;
}

/* Minimum degree is serial and gives a deep tree, so large problems are dissected. The more fronts
 * a device works on at once, the sooner a problem is large: from 50,000 unknowns if it is eight. */
static bool is_large(const nz_problem *problem)
{
    enum { PIVOTS = 16, BORDER = 16 };
    const nz_analysis_request *r = problem->request;
    return problem->a.rows * r->cost->span(r->kind, PIVOTS, BORDER) >=
           400000 * r->cost->work(r->kind, PIVOTS, BORDER);
}

/* The degrees vary more than in any mesh, so good separators may not exist. */
static bool is_irregular(const nz_graph *graph)
{
    double squares = 0, edges = (double)graph->start[graph->n];
    for (int32_t v = 0; v < graph->n; v++) {
        double degree = nz_degree(graph, v);
        squares += degree * degree;
    }
    return squares * graph->n > 2 * edges * edges;
}

/* Dissection halves the flops of a solid mesh, which go with the cube of its girth. */
static nz_status check_if_solid(nz_context *ctx, const nz_problem *problem, const nz_graph *graph,
                                bool *solid)
{
    enum { FEWEST_UNKNOWNS = 3000, CUBE_FOR_EACH_UNKNOWN = 1000 };
    bool like_a_tree =
        graph->start[graph->n] <= 4 * (int64_t)graph->n; /* whose levels are wide too */
    if (problem->a.rows < FEWEST_UNKNOWNS || like_a_tree || is_irregular(graph))
        return NZ_OK;
    return nz_is_stouter(ctx, graph, cbrt(CUBE_FOR_EACH_UNKNOWN * (double)problem->a.rows), solid);
}

/* A second ordering may save a third of each factorization, and three of those are expected. It and
 * its tree take about this long on a few cores. */
static bool is_worth_another_try(const nz_graph *graph, const nz_elimination *first)
{
    return first->grouping.seconds > 0.2e-6 * graph->n + 0.05e-6 * (double)graph->start[graph->n];
}

static nz_status choose_by_cost(nz_context *ctx, const nz_problem *problem,
                                const nz_quotient *quotient, nz_elimination *out)
{
    bool large = is_large(problem);
    if (!large && nz_is_band(&quotient->graph))
        return eliminate(ctx, problem, quotient, OWN_ORDER, out);
    if (!large)
        RETURN_IF_FAILED(check_if_solid(ctx, problem, &quotient->graph, &large));
    RETURN_IF_FAILED(
        eliminate(ctx, problem, quotient, large ? NZ_ORDERING_ND : NZ_ORDERING_AMD, out));
    if (problem->a.rows <= SMALLEST_TO_COMPARE || !is_worth_another_try(&quotient->graph, out) ||
        (large && !is_irregular(&quotient->graph)))
        return NZ_OK;

    nz_elimination other = {0};
    nz_status status =
        eliminate(ctx, problem, quotient, large ? NZ_ORDERING_AMD : NZ_ORDERING_ND, &other);
    if (status == NZ_OK && other.grouping.seconds < out->grouping.seconds) {
        nz_pool_free(&out->pool);
        *out = other;
        return NZ_OK;
    }
    nz_pool_free(&other.pool);
    return status == NZ_ERR_LIMIT ? NZ_OK : status;
}

nz_status nz_choose_elimination(nz_context *ctx, const nz_problem *problem,
                                const nz_quotient *quotient, nz_elimination *out)
{
    const nz_analysis_request *request = problem->request;
    nz_ordering ordering = request->keep_order ? NZ_ORDERING_GIVEN : request->ordering;
    return ordering == NZ_ORDERING_AUTO ? choose_by_cost(ctx, problem, quotient, out)
                                        : eliminate(ctx, problem, quotient, ordering, out);
}
