/* A level of a breadth-first search separates the earlier ones from the later (George, 1973). */
#include "ordering/ordering.h"

#include "core/memory.h"

#include <string.h>

typedef struct {
    const nz_graph *graph;
    int32_t *queue, reached;
    bool *seen;
} search;

/* Gives the weight of the level that holds the middle vertex of the graph, or 0. */
static int64_t search_from(search *s, int32_t source)
{
    const nz_graph graph = *s->graph;
    int32_t *queue = s->queue, count = 1;
    bool *seen = s->seen;
    int64_t middle = 0;
    seen[queue[0] = source] = true;
    for (int32_t begin = 0, end = 1; begin < end; begin = end, end = count) {
        for (int32_t k = begin; k < end; k++) {
            int32_t v = queue[k];
            for (int64_t p = graph.start[v]; p < graph.start[v + 1]; p++) {
                int32_t u = queue[count] = graph.adjacent[p];
                count += !seen[u];
                seen[u] = true;
            }
        }
        for (int32_t k = begin; begin <= graph.n / 2 && graph.n / 2 < end && k < end; k++)
            middle += nz_vertex_weight(&graph, queue[k]);
    }
    s->reached = count;
    return middle;
}

nz_status nz_is_stouter(nz_context *ctx, const nz_graph *graph, double girth, bool *stouter)
{
    nz_pool pool = {0};
    search s = {graph, nz_take(ctx, &pool, (int64_t)graph->n + 1, sizeof *s.queue),
                .seen = nz_take_zero(ctx, &pool, graph->n, sizeof *s.seen)};
    bool failed = pool.failed;
    *stouter = !failed && (double)search_from(&s, graph->n / 2) > girth;
    if (*stouter) { /* levels are narrower from a far corner */
        memset(s.seen, 0, (size_t)graph->n * sizeof *s.seen);
        *stouter = (double)search_from(&s, s.queue[s.reached - 1]) > girth;
    }
    nz_pool_free(&pool);
    return failed ? nz_out_of_memory(ctx) : NZ_OK;
}
