/* Graphs for the tests of orderings, and a plain count of what an order costs. */
#pragma once

#include "ordering/graph.h"
#include "support/patterns.h"

/* Adds an edge unless it is a loop. */
void bag_add_edge(entry_bag *bag, int32_t u, int32_t v);

/* Adds a box of vertices from `first` on, each joined to the next along every axis. */
void bag_add_box(entry_bag *bag, int32_t first, int32_t nx, int32_t ny, int32_t nz);

/* Joins those of n random points in the unit square that are close, about `degree` to each. */
void bag_add_cloud(entry_bag *bag, uint64_t *seed, int32_t n, double degree);

/* Empties the bag into a graph, for graph_free. */
nz_graph bag_to_graph(entry_bag *bag, int32_t n);
void graph_free(nz_graph *graph);

/* The graph with each vertex v replaced by a clique of copies[v] twins (NULL: one), and with the
 * new vertices numbered by `label` (NULL: in order). */
nz_graph graph_copy(const nz_graph *graph, const int32_t *copies, const int32_t *label);

/* Turns an order of n vertices into the order of their copies. */
void order_copies(int32_t n, const int32_t *copies, const int32_t *vertex_order, int32_t *order);

typedef struct order_cost {
    double entries, flops; /* of the Cholesky factor, with its diagonal */
    int32_t height;        /* vertices on the longest path of the elimination tree */
} order_cost;

/* Fails the test unless `order` is a permutation. Takes time in proportion to the fill. */
order_cost cost_of_order(const nz_graph *graph, const int32_t *order);
