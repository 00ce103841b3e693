#include "support/graphs.h"

#include "core/scalar.h"
#include "support/test.h"

#include <math.h>
#include <stdlib.h>

void bag_add_edge(entry_bag *bag, int32_t u, int32_t v)
{
    if (u != v)
        bag_add_both(bag, u, v);
}

void bag_add_box(entry_bag *bag, int32_t first, int32_t nx, int32_t ny, int32_t nz)
{
    for (int32_t k = 0; k < nx * ny * nz; k++) {
        if (k % nx > 0)
            bag_add_edge(bag, first + k, first + k - 1);
        if (k / nx % ny > 0)
            bag_add_edge(bag, first + k, first + k - nx);
        if (k >= nx * ny)
            bag_add_edge(bag, first + k, first + k - nx * ny);
    }
}

void bag_add_cloud(entry_bag *bag, uint64_t *seed, int32_t n, double degree)
{
    double radius = sqrt(degree / (M_PI * n)), *y = calloc((size_t)n, sizeof *y);
    assert_non_null(y);
    for (int32_t v = 0; v < n; v++) { /* at x = v / n */
        y[v] = random_uniform(seed, 0, 1);
        for (int32_t u = NZ_MAX(0, v - (int32_t)(radius * n)); u < v; u++)
            if (fabs(y[v] - y[u]) < radius && hypot((double)(v - u) / n, y[v] - y[u]) < radius)
                bag_add_edge(bag, u, v);
    }
    free(y);
}

nz_graph bag_to_graph(entry_bag *bag, int32_t n)
{
    nz_csr pattern = bag_to_pattern(bag, n);
    return (nz_graph){n, pattern.start, pattern.col, NULL};
}

void graph_free(nz_graph *graph)
{
    pattern_free(&(nz_csr){graph->n, graph->n, graph->start, graph->adjacent});
}

static void join_copies(entry_bag *bag, const int32_t *first, const int32_t *label, int32_t u,
                        int32_t v)
{
    for (int32_t i = first[u]; i < first[u + 1]; i++)
        for (int32_t j = first[v]; j < first[v + 1]; j++)
            if (i != j)
                bag_add(bag, label ? label[i] : i, label ? label[j] : j);
}

static int32_t *first_copies(int32_t n, const int32_t *copies)
{
    int32_t *first = calloc((size_t)n + 1, sizeof *first);
    assert_non_null(first);
    for (int32_t v = 0; v < n; v++)
        first[v + 1] = first[v] + (copies ? copies[v] : 1);
    return first;
}

void order_copies(int32_t n, const int32_t *copies, const int32_t *vertex_order, int32_t *order)
{
    int32_t *first = first_copies(n, copies);
    for (int32_t k = 0; k < n; k++)
        for (int32_t copy = first[vertex_order[k]]; copy < first[vertex_order[k] + 1]; copy++)
            *order++ = copy;
    free(first);
}

nz_graph graph_copy(const nz_graph *graph, const int32_t *copies, const int32_t *label)
{
    int32_t *first = first_copies(graph->n, copies);
    entry_bag bag = {0};
    for (int32_t v = 0; v < graph->n; v++) {
        join_copies(&bag, first, label, v, v);
        for (int64_t p = graph->start[v]; p < graph->start[v + 1]; p++)
            join_copies(&bag, first, label, v, graph->adjacent[p]);
    }
    nz_graph copy = bag_to_graph(&bag, first[graph->n]);
    free(first);
    return copy;
}

/* Row k of the factor is the union of the tree's paths from the earlier neighbours of k. */
order_cost cost_of_order(const nz_graph *graph, const int32_t *order)
{
    struct {
        int32_t place; /* of the vertex with this number, plus 1 */
        int32_t parent, last_row, below, height;
    } *at = calloc((size_t)graph->n + 1, sizeof *at);
    assert_non_null(at);
    for (int32_t k = 0; k < graph->n; k++) {
        assert_true(order[k] >= 0 && order[k] < graph->n && at[order[k]].place == 0);
        at[order[k]].place = k + 1;
    }
    for (int32_t k = 0; k < graph->n; k++) {
        for (int64_t p = graph->start[order[k]]; p < graph->start[order[k] + 1]; p++) {
            int32_t j = at[graph->adjacent[p]].place - 1;
            for (; j < k && at[j].last_row != k; j = at[j].parent) {
                at[j].last_row = k;
                at[j].parent = at[j].below++ ? at[j].parent : k;
            }
        }
    }
    order_cost cost = {0};
    for (int32_t k = 0; k < graph->n; k++) {
        cost.entries += at[k].below + 1.0;
        cost.flops += (at[k].below + 1.0) * (at[k].below + 1.0);
        cost.height = NZ_MAX(cost.height, at[k].height + 1);
        if (at[k].below)
            at[at[k].parent].height = NZ_MAX(at[at[k].parent].height, at[k].height + 1);
    }
    free(at);
    return cost;
}
