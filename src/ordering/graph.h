/* The undirected graphs that orderings work on. */
#pragma once

#include <math.h>
#include <stdint.h>

/* A view. Every edge is listed from both ends, once each, in any order; there are no loops. */
typedef struct nz_graph {
    int32_t n;
    const int64_t *start; /* n + 1 */
    const int32_t *adjacent;
    const int32_t *weight; /* unknowns that each vertex stands for; NULL if one each */
} nz_graph;

static inline int32_t nz_degree(const nz_graph *graph, int32_t vertex)
{
    return (int32_t)(graph->start[vertex + 1] - graph->start[vertex]);
}

static inline int32_t nz_vertex_weight(const nz_graph *graph, int32_t vertex)
{
    return graph->weight ? graph->weight[vertex] : 1;
}

/* A vertex with more neighbours than this is ordered last, and ignored until then. */
static inline int32_t nz_dense_degree(int32_t n)
{
    return (int32_t)(10 * sqrt(n));
}
