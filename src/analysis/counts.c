/* Column counts, after Gilbert, Ng and Peyton (1994). Row i of L is a subtree below node i. Its
 * weight is added at each of its leaves, and taken away at i and where the paths from successive
 * leaves meet, so that the sum over a node's descendants counts it once or not at all.
 *
 * The meeting points come from the tree's heavy paths and not from disjoint sets, which leaves the
 * rows independent of each other. */
#include "analysis/tree.h"

#include "analysis/sorted.h"
#include "core/scalar.h"

#include <omp.h>

enum { PARTS_PER_THREAD = 4 };

typedef struct {
    const nz_graph *graph;
    const nz_tree *tree;
    int32_t *path_top; /* following largest children is counting down, so a path is a range */
    uint32_t *change;  /* may wrap round; the sums do not */
} counter;

/* The lowest common ancestor of nodes low < high, in a logarithmic number of steps. */
static int32_t meeting_point(const counter *c, int32_t low, int32_t high)
{
    while (c->path_top[low] < high)
        low = c->tree->forest.parent[c->path_top[low]];
    return NZ_MAX(low, high);
}

static inline void add(uint32_t *sum, uint32_t amount, bool shared)
{
    if (shared)
        __atomic_fetch_add(sum, amount, __ATOMIC_RELAXED);
    else
        *sum += amount;
}

/* `below` has room for the row's neighbours. `shared`: other threads work in the same subtree. */
static inline void count_row(const counter *c, int32_t row, int32_t *below, bool shared)
{
    const nz_graph *graph = c->graph;
    int32_t vertex = c->tree->vertex[row], count = 0;
    if (c->tree->forest.first[row] == row)
        return;
    for (int64_t k = graph->start[vertex]; k < graph->start[vertex + 1]; k++) {
        below[count] = c->tree->node_of[graph->adjacent[k]];
        count += below[count] < row;
    }
    nz_sort_indices(below, count);

    uint32_t weight = (uint32_t)nz_vertex_weight(graph, vertex);
    add(&c->change[below[0]], weight, shared);
    add(&c->change[row], -weight, shared);
    for (int32_t k = 1; k < count; k++) {
        if (c->tree->forest.first[below[k]] <= below[k - 1])
            continue;
        add(&c->change[below[k]], weight, shared);
        add(&c->change[meeting_point(c, below[k - 1], below[k])], -weight, shared);
    }
}

/* First the rows whose subtrees lie within one part of the nodes, then the others. */
static void count_rows(const counter *c, int threads, int32_t *lists, int64_t list_size)
{
    int32_t n = c->graph->n;
    const int32_t *first = c->tree->forest.first;
    int parts = threads == 1 ? 1 : threads * PARTS_PER_THREAD;
#pragma omp parallel num_threads(threads)
    {
        int32_t *below = lists + omp_get_thread_num() * list_size;
#pragma omp for schedule(dynamic)
        for (int part = 0; part < parts; part++) {
            int32_t begin = nz_part_start(n, part, parts), end = nz_part_start(n, part + 1, parts);
            for (int32_t row = begin; row < end; row++) {
                c->change[row] = 0;
                if (first[row] >= begin)
                    count_row(c, row, below, false);
            }
        }
#pragma omp for schedule(dynamic) nowait
        for (int part = parts - 1; part > 0; part--) {
            int32_t begin = nz_part_start(n, part, parts), end = nz_part_start(n, part + 1, parts);
            for (int32_t row = begin; row < end; row++)
                if (first[row] < begin)
                    count_row(c, row, below, true);
        }
    }
}

static int64_t largest_degree(const nz_graph *graph, int threads)
{
    int64_t largest = 0;
#pragma omp parallel for num_threads(threads) reduction(max : largest)
    for (int32_t v = 0; v < graph->n; v++)
        largest = NZ_MAX(largest, graph->start[v + 1] - graph->start[v]);
    return largest;
}

nz_status nz_tree_count_borders(nz_context *ctx, nz_pool *pool, const nz_graph *graph,
                                nz_tree *tree)
{
    int32_t n = graph->n;
    const int32_t *parent = tree->forest.parent;
    int threads = nz_team(ctx, graph->start[n] + n);
    int64_t list_size = nz_round_up(largest_degree(graph, threads) + 1, 32);
    nz_pool scratch = {0};
    tree->border = nz_take(ctx, pool, n, sizeof(int32_t));
    counter c = {graph, tree, nz_take(ctx, &scratch, n, sizeof(int32_t)), (uint32_t *)tree->border};
    int32_t *lists = nz_take(ctx, &scratch, threads * list_size, sizeof *lists);
    if (pool->failed || scratch.failed) {
        nz_pool_free(&scratch);
        return nz_out_of_memory(ctx);
    }
    for (int32_t j = n - 1, top = j; j >= 0; j--)
        c.path_top[j] = top = parent[j] == j + 1 ? top : j;
    count_rows(&c, threads, lists, list_size);
    for (int32_t j = 0; j < n; j++)
        if (parent[j] >= 0)
            c.change[parent[j]] += c.change[j];
    nz_pool_free(&scratch);
    return NZ_OK;
}
