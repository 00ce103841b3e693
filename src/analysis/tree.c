/* Liu's algorithm (1990), run first on separate ranges of the order. A subtree that lies within one
 * range comes out right; the few vertices above those are deferred to one serial pass. */
#include "analysis/tree.h"

#include "core/scalar.h"

#include <string.h>

enum { ROOT = -1, DEFERRED = -2 };

/* All but `position` are indexed by position in the given order. */
typedef struct {
    const nz_graph *graph;
    const int32_t *order;
    int32_t *position; /* of each vertex */
    int32_t *parent;
    int32_t *ancestor; /* a short cut towards the root, which points to itself */
} builder;

static int32_t find_root(int32_t *ancestor, int32_t p)
{
    for (int32_t up = ancestor[p]; up != p; up = ancestor[p]) {
        ancestor[p] = ancestor[up];
        p = ancestor[up];
    }
    return p;
}

/* Makes p the parent of the trees that it touches, and defers it if they reach below `floor`. */
static void adopt_trees(const builder *b, int32_t p, int32_t floor)
{
    const nz_graph *graph = b->graph;
    int32_t vertex = b->order[p];
    bool deferred = false;
    b->ancestor[p] = p;
    for (int64_t k = graph->start[vertex]; k < graph->start[vertex + 1]; k++) {
        int32_t q = b->position[graph->adjacent[k]];
        if (q > p)
            continue;
        int32_t root = q < floor ? -1 : find_root(b->ancestor, q);
        if (root == p)
            continue;
        if (root < 0 || b->parent[root] == DEFERRED)
            deferred = true;
        else
            b->parent[root] = b->ancestor[root] = p;
    }
    b->parent[p] = deferred ? DEFERRED : ROOT;
}

static void find_parents(const builder *b, int threads)
{
    int32_t n = b->graph->n;
#pragma omp parallel num_threads(threads)
    {
#pragma omp for
        for (int32_t p = 0; p < n; p++)
            b->position[b->order[p]] = p;
#pragma omp for nowait
        for (int part = 0; part < threads; part++) {
            int32_t begin = nz_part_start(n, part, threads);
            int32_t end = nz_part_start(n, part + 1, threads);
            for (int32_t p = begin; p < end; p++)
                adopt_trees(b, p, begin);
        }
    }
    for (int32_t p = nz_part_start(n, 1, threads); p < n; p++)
        if (b->parent[p] == DEFERRED)
            adopt_trees(b, p, 0);
}

typedef struct {
    int32_t size;    /* of the subtree */
    int32_t largest; /* child's size, until that child has its number */
    int32_t unused;  /* the other children take the numbers just below this one */
} subtree;

static void measure_subtrees(const builder *b, int threads, subtree *sub)
{
    int32_t n = b->graph->n;
#pragma omp parallel for num_threads(threads)
    for (int32_t p = 0; p < n; p++)
        sub[p] = (subtree){.size = 1};
    for (int32_t p = 0; p < n; p++) {
        if (b->parent[p] == ROOT)
            continue;
        subtree *up = &sub[b->parent[p]];
        up->size += sub[p].size;
        up->largest = NZ_MAX(up->largest, sub[p].size);
    }
}

/* Hands out ranges of numbers from the roots down. stage_end[s] starts as the end of stage s. */
static void number_nodes(const builder *b, const int32_t *stage, int32_t *stage_end, subtree *sub,
                         int32_t *number)
{
    for (int32_t p = b->graph->n - 1; p >= 0; p--) {
        int32_t up = b->parent[p];
        if (up != ROOT && sub[up].largest == sub[p].size) {
            sub[up].largest = 0;
            number[p] = number[up] - 1;
        } else {
            int32_t *end =
                up != ROOT ? &sub[up].unused : &stage_end[stage ? stage[b->order[p]] : 0];
            number[p] = *end - 1;
            *end -= sub[p].size;
        }
        sub[p].unused = number[p] - sub[p].largest;
    }
}

nz_status nz_tree_create(nz_context *ctx, nz_pool *pool, const nz_problem *problem,
                         const nz_graph *graph, const int32_t *order, nz_tree *tree)
{
    int32_t n = graph->n;
    int threads = nz_team(ctx, graph->start[n] + n);
    nz_pool scratch = {0};
    *tree = (nz_tree){
        .forest = {n, nz_take(ctx, pool, n, sizeof(int32_t)),
                   nz_take(ctx, pool, n, sizeof(int32_t))},
        .vertex = nz_take(ctx, pool, n, sizeof(int32_t)),
        .node_of = nz_take(ctx, pool, n, sizeof(int32_t)),
    };
    builder b = {graph, order, tree->node_of, nz_take(ctx, &scratch, n, sizeof(int32_t)),
                 nz_take(ctx, &scratch, n, sizeof(int32_t))};
    subtree *sub = nz_take(ctx, &scratch, n, sizeof *sub);
    int32_t *stage_end = nz_take(ctx, &scratch, problem->stages, sizeof *stage_end);
    if (pool->failed || scratch.failed) {
        nz_pool_free(&scratch);
        return nz_out_of_memory(ctx);
    }
    memcpy(stage_end, problem->stage ? problem->stage_first + 1 : &n,
           (size_t)problem->stages * sizeof *stage_end);

    find_parents(&b, threads);
    measure_subtrees(&b, threads, sub);
    int32_t *number = b.ancestor;
    number_nodes(&b, problem->stage, stage_end, sub, number);
#pragma omp parallel for num_threads(threads)
    for (int32_t p = 0; p < n; p++) {
        int32_t node = number[p];
        tree->forest.parent[node] = b.parent[p] == ROOT ? -1 : number[b.parent[p]];
        tree->forest.first[node] = node + 1 - sub[p].size;
        tree->vertex[node] = order[p];
        tree->node_of[order[p]] = node;
    }
    nz_pool_free(&scratch);
    return NZ_OK;
}
