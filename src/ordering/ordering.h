/* Fill-reducing orderings. Each writes order[k] = the vertex that is eliminated k-th, and gives the
 * same order on every run, whatever the number of threads. */
#pragma once

#include "core/context.h"
#include "core/csr.h"
#include "ordering/graph.h"

nz_status nz_order_amd(nz_context *ctx, const nz_graph *graph, int32_t *order);
nz_status nz_order_dissection(nz_context *ctx, const nz_graph *graph, int32_t *order);

/* Whether the vertices' own order causes hardly any fill, because they form a band. */
bool nz_is_band(const nz_graph *graph);

/* A nested dissection of such a graph. */
void nz_dissect_band(const nz_graph *graph, int32_t *order);

/* Whether a quick search fails to halve the graph, which has a vertex, by a separator whose weight
 * is at most `girth`. */
nz_status nz_is_stouter(nz_context *ctx, const nz_graph *graph, double girth, bool *stouter);

/* Orders the columns of `a` for the fill of A^T A. */
nz_status nz_order_colamd(nz_context *ctx, const nz_csr *a, int32_t *order);
