#include "analysis/postorder.h"

#include "core/memory.h"

#include <omp.h>
#include <stdatomic.h>

enum { PARTS_PER_THREAD = 8 };

/* The nodes are cut into ranges, and a thread visits the subtrees that lie within its range. A node
 * that spans ranges goes to the thread that completes the last of its descendants. */
typedef struct {
    const nz_postorder *forest;
    nz_visitor *visit;
    void *state;
    int parts;
    atomic_int_least32_t *visited; /* descendants so far, of the nodes that span ranges */
} walk;

/* Credits `node` with visited descendants, and climbs while that completes a node. */
static void report(const walk *w, int32_t node, int32_t descendants, int thread)
{
    while (node >= 0) {
        int32_t all = node - w->forest->first[node];
        if (atomic_fetch_add(&w->visited[node], descendants) + descendants < all)
            return;
        w->visit(w->state, node, thread);
        descendants = all + 1;
        node = w->forest->parent[node];
    }
}

static void walk_range(const walk *w, int32_t begin, int32_t end, int thread)
{
    const int32_t *parent = w->forest->parent, *first = w->forest->first;
    int32_t creditor = -1, owed = 0; /* siblings report together, or a star would contend */
    for (int32_t j = begin; j < end; j++) {
        if (first[j] < begin)
            continue;
        w->visit(w->state, j, thread);
        int32_t up = parent[j];
        if (up < 0 || (up < end && first[up] >= begin))
            continue;
        if (up != creditor) {
            report(w, creditor, owed, thread);
            creditor = up;
            owed = 0;
        }
        owed += j - first[j] + 1;
    }
    report(w, creditor, owed, thread);
}

nz_status nz_walk_up(nz_context *ctx, int threads, const nz_postorder *forest, nz_visitor *visit,
                     void *state)
{
    int32_t nodes = forest->nodes;
    if (threads == 1) {
        for (int32_t j = 0; j < nodes; j++)
            visit(state, j, 0);
        return NZ_OK;
    }
    walk w = {forest, visit, state, threads * PARTS_PER_THREAD,
              nz_alloc(ctx, nodes, sizeof *w.visited)};
    if (!w.visited)
        return nz_out_of_memory(ctx);
#pragma omp parallel num_threads(threads)
    {
#pragma omp for schedule(static)
        for (int32_t j = 0; j < nodes; j++)
            atomic_init(&w.visited[j], 0);
#pragma omp for schedule(dynamic) nowait
        for (int part = 0; part < w.parts; part++)
            walk_range(&w, nz_part_start(nodes, part, w.parts),
                       nz_part_start(nodes, part + 1, w.parts), omp_get_thread_num());
    }
    nz_free(w.visited);
    return NZ_OK;
}
