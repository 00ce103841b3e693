/* Liu's algorithm (1990), run first on separate ranges of the order, one for each thread. A subtree
 * that lies within one range comes out right; the few steps above those are deferred. Each pass
 * over the tree likewise has a parallel part, and a serial part for the top. */
#include "analysis/tree.h"

#include "analysis/counts.h"
#include "core/scalar.h"

#include <string.h>

enum { ROOT = -1, DEFERRED = -2 };

typedef struct {
    int32_t size;    /* of the subtree */
    int32_t largest; /* child's size, until that child has its number */
    int32_t unused;  /* the other children take the numbers just below this one */
} subtree;

/* Arrays are indexed by step. */
typedef struct {
    nz_ordered_graph ordered;
    int32_t n;
    int32_t *parent;
    int32_t *ancestor; /* a short cut towards the root, which points to itself */
    bool *top;         /* its parent, if any, was deferred */
    subtree *sub;
    const int32_t *stage; /* of each vertex, or NULL */
    int32_t *stage_end;   /* of the numbers that each stage has not yet handed out */
    int32_t *step_of;     /* each vertex */
    int64_t *room;        /* where each range's lists start in `earlier` */
    const nz_tree *tree;
} builder;

/* Inverts the order, and counts the range's neighbours. */
static void prepare_range(void *job, nz_part range)
{
    const builder *b = job;
    const nz_ordered_graph *o = &b->ordered;
    int64_t degrees = 0;
    for (int32_t p = range.begin; p < range.end; p++) {
        b->step_of[o->order[p]] = p;
        degrees += nz_degree(o->graph, o->order[p]);
    }
    b->room[range.index] = degrees;
}

static void list_earlier(const nz_ordered_graph *o, const int32_t *step_of, int32_t begin,
                         int32_t end, int64_t next)
{
    const nz_graph *graph = o->graph;
    for (int32_t p = begin; p < end; p++) {
        int32_t vertex = o->order[p];
        int64_t start = next;
        for (int64_t k = graph->start[vertex]; k < graph->start[vertex + 1]; k++) {
            int32_t q = o->earlier[next] = step_of[graph->adjacent[k]];
            next += q < p;
        }
        o->start[p] = start;
        o->length[p] = (int32_t)(next - start);
    }
}

/* Most paths are short, and their first two links are followed without a branch. */
static int32_t find_root(int32_t *ancestor, int32_t p)
{
    for (;;) {
        int32_t up = ancestor[p] = ancestor[ancestor[p]];
        if (ancestor[up] == up)
            return up;
        p = up;
    }
}

/* Makes p the parent of the trees that it touches, and defers it if they reach below `floor`. */
static void adopt_trees(const builder *b, int32_t p, int32_t floor)
{
    const int32_t *earlier = b->ordered.earlier + b->ordered.start[p];
    int32_t *parent = b->parent, *ancestor = b->ancestor, verdict = ROOT;
    ancestor[p] = p;
    parent[p] = ROOT;
    for (int32_t k = 0, length = b->ordered.length[p]; k < length; k++) {
        int32_t root = earlier[k] < floor ? -1 : find_root(ancestor, earlier[k]);
        if (root < 0 || parent[root] == DEFERRED)
            verdict = DEFERRED;
        else if (root != p)
            parent[root] = ancestor[root] = ancestor[earlier[k]] = p;
    }
    parent[p] = verdict;
}

static void measure_subtrees(const builder *b, int32_t begin, int32_t end, bool top)
{
    for (int32_t p = begin; p < end; p++) {
        if (b->top[p] != top || b->parent[p] == ROOT)
            continue;
        subtree *up = &b->sub[b->parent[p]];
        up->size += b->sub[p].size;
        up->largest = NZ_MAX(up->largest, b->sub[p].size);
    }
}

static void grow_range(void *job, nz_part range)
{
    const builder *b = job;
    int32_t begin = range.begin, end = range.end;
    list_earlier(&b->ordered, b->step_of, begin, end, b->room[range.index]);
    for (int32_t p = begin; p < end; p++)
        adopt_trees(b, p, begin);
    for (int32_t p = end - 1; p >= begin; p--) {
        b->ancestor[p] = b->ancestor[b->ancestor[p]]; /* spares the serial pass the search */
        b->top[p] = b->parent[p] < 0 || b->parent[b->parent[p]] == DEFERRED;
        b->sub[p] = (subtree){.size = 1};
    }
    measure_subtrees(b, begin, end, false);
}

static void grow_tree(builder *b)
{
    int threads = b->ordered.threads;
    nz_for_parts(threads, b->n, prepare_range, b);
    nz_prefix_sums(b->room, threads);
    nz_for_parts(threads, b->n, grow_range, b);
    for (int32_t p = nz_part_start(b->n, 1, threads); p < b->n; p++)
        if (b->parent[p] == DEFERRED)
            adopt_trees(b, p, 0);
    measure_subtrees(b, 0, b->n, true);
}

/* Hands out ranges of numbers from the roots down. */
static void number_nodes(const builder *b, int32_t begin, int32_t end, bool top)
{
    int32_t *node = b->ordered.node;
    subtree *sub = b->sub;
    for (int32_t p = end - 1; p >= begin; p--) {
        if (b->top[p] != top)
            continue;
        int32_t up = b->parent[p], size = sub[p].size;
        if (up == ROOT) {
            int32_t *unused = &b->stage_end[b->stage ? b->stage[b->ordered.order[p]] : 0];
            node[p] = *unused - 1;
            *unused -= size;
        } else {
            bool last = sub[up].largest == size;
            node[p] = (last ? node[up] : sub[up].unused) - 1;
            sub[up].largest -= last * size;
            sub[up].unused -= !last * size;
        }
        sub[p].unused = node[p] - sub[p].largest;
    }
}

static void number_range(void *job, nz_part range)
{
    const builder *b = job;
    const nz_tree *tree = b->tree;
    const int32_t *node = b->ordered.node;
    number_nodes(b, range.begin, range.end, false);
    for (int32_t p = range.begin; p < range.end; p++) {
        tree->forest.parent[node[p]] = b->parent[p] == ROOT ? -1 : node[b->parent[p]];
        tree->forest.first[node[p]] = node[p] + 1 - b->sub[p].size;
        tree->vertex[node[p]] = b->ordered.order[p];
    }
}

static int32_t *take_indices(const nz_context *ctx, nz_pool *pool, int64_t count)
{
    return nz_take(ctx, pool, count, sizeof(int32_t));
}

nz_status nz_tree_create(nz_context *ctx, nz_pool *pool, const nz_problem *problem,
                         const nz_graph *graph, const int32_t *order, nz_tree *tree)
{
    int32_t n = graph->n;
    int threads = nz_threads_for(ctx, graph->start[n] + n);
    nz_pool scratch = {0};
    *tree = (nz_tree){{n, take_indices(ctx, pool, n), take_indices(ctx, pool, n)},
                      take_indices(ctx, pool, n),
                      take_indices(ctx, pool, n)};
    builder b = {
        .ordered = {graph, order, threads, .start = nz_take(ctx, &scratch, n, sizeof(int64_t)),
                    .length = take_indices(ctx, &scratch, n),
                    .earlier = take_indices(ctx, &scratch, graph->start[n])},
        .n = n,
        .parent = take_indices(ctx, &scratch, n),
        .ancestor = take_indices(ctx, &scratch, n),
        .top = nz_take(ctx, &scratch, n, sizeof(bool)),
        .sub = nz_take(ctx, &scratch, n, sizeof(subtree)),
        .stage = problem->stage,
        .stage_end = take_indices(ctx, &scratch, problem->stages),
        .room = nz_take(ctx, &scratch, threads + 1, sizeof(int64_t)),
        .tree = tree,
    };
    if (pool->failed || scratch.failed) {
        nz_pool_free(&scratch);
        return nz_out_of_memory(ctx);
    }
    memcpy(b.stage_end, problem->stage ? problem->stage_first + 1 : &n,
           (size_t)problem->stages * sizeof *b.stage_end);

    /* Fresh pages cost as much as these passes, so each array serves again once it is dead. */
    b.step_of = tree->border;
    grow_tree(&b);
    b.ordered.node = b.ancestor;
    number_nodes(&b, 0, n, true);
    nz_for_parts(threads, n, number_range, &b);
    nz_count_borders(&b.ordered, tree, b.parent, (uint32_t *)b.sub);
    nz_pool_free(&scratch);
    return NZ_OK;
}
