/* A front starts as a chain of nodes with nested columns, and changes twice. It grows by the
 * children that join it almost for free. Once its parent has refused it, it is closed: its leaves
 * are packed together, and it takes every child that saves any time. Being choosy at first keeps a
 * long thin tree from piling into fronts far wider than the best. */
#include "analysis/amalgamate.h"

#include "analysis/prices.h"
#include "core/scalar.h"

/* The share of the cheaper front's time that a merge must save while its parent is growing. */
static const double CHOOSY = 0.75;

enum { NONE = -1 };

/* Children form a ring: `last_child` leads to the last, and its `sibling` is the first. */
typedef struct {
    int32_t last_child, sibling;
    float work, span; /* its own, in seconds */
    float ready;      /* when its children are complete, on a device without limits */
} front;

typedef struct {
    nz_price_list *work, *span;
    const nz_graph *graph;
    const nz_tree *tree;
    nz_grouping *out;
    front *fronts;
} merger;

static float finish_of(const front *f)
{
    return f->ready + f->span;
}

/* Appends the ring that ends with `tail` to the ring that ends with `*last`. */
static void append_ring(front *fronts, int32_t *last, int32_t tail)
{
    if (tail == NONE)
        return;
    if (*last != NONE) {
        int32_t head = fronts[tail].sibling;
        fronts[tail].sibling = fronts[*last].sibling;
        fronts[*last].sibling = head;
    }
    *last = tail;
}

static void append(front *fronts, int32_t *last, int32_t f)
{
    fronts[f].sibling = f;
    append_ring(fronts, last, f);
}

/* Removes and gives the first of a ring, or NONE. */
static int32_t pop(front *fronts, int32_t *last)
{
    if (*last == NONE)
        return NONE;
    int32_t head = fronts[*last].sibling;
    fronts[*last].sibling = fronts[head].sibling;
    *last = head == *last ? NONE : *last;
    return head;
}

/* Merges `child` into `parent` if that saves enough. The other children finish at `others`.
 *
 * A subtree with a tenth of the nodes has about nine like it that run beside it. They all pay for
 * their work but share one delay, so a delay counts a tenth. */
static bool try_merge(const merger *m, int32_t parent, int32_t child, float others, double demand)
{
    front *p = &m->fronts[parent];
    const front *c = &m->fronts[child];
    int32_t pivots = m->out->pivots[parent] + m->out->pivots[child];
    int32_t border = m->tree->border[parent];
    double share = (double)(parent + 1 - m->tree->forest.first[parent]) / m->graph->n;

    float work = nz_price(m->work, pivots, border);
    double cheaper = NZ_MIN(p->work + share * p->span, c->work + share * c->span);
    double saved = (double)p->work + c->work - work - demand * cheaper;
    if (saved + share * (p->span + c->span) <= 0)
        return false;
    float span = nz_price(m->span, pivots, border), ready = NZ_MAX(others, c->ready);
    double sooner = ((double)NZ_MAX(others, finish_of(c)) - ready) + ((double)p->span - span);
    if (saved + share * sooner <= 0)
        return false;

    p->work = work;
    p->span = span;
    append_ring(m->fronts, &p->last_child, c->last_child);
    m->out->pivots[parent] = pivots;
    m->out->joins[child] = parent;
    return true;
}

/* Offers `parent` the ring of its children, and gives the ring of those that it refused. */
static int32_t offer_children(const merger *m, int32_t parent, int32_t ring, double demand)
{
    front *fronts = m->fronts;
    int32_t latest = NONE, rest = NONE, refused = NONE;
    float runner_up = 0;
    for (int32_t c; (c = pop(fronts, &ring)) != NONE;) {
        int32_t earlier = c;
        if (latest == NONE || finish_of(&fronts[c]) > finish_of(&fronts[latest])) {
            earlier = latest;
            latest = c;
        }
        if (earlier != NONE) {
            runner_up = NZ_MAX(runner_up, finish_of(&fronts[earlier]));
            append(fronts, &rest, earlier);
        }
    }
    /* Only the latest child can shorten the path, so it goes first. */
    float ready = 0, others = runner_up;
    for (int32_t c = latest; c != NONE; c = pop(fronts, &rest)) {
        bool merged = try_merge(m, parent, c, others, demand);
        ready = NZ_MAX(ready, merged ? fronts[c].ready : finish_of(&fronts[c]));
        others = NZ_MAX(ready, runner_up);
        if (!merged)
            append(fronts, &refused, c);
    }
    fronts[parent].ready = ready;
    return refused;
}

/* Leaves that share a front, which is named by the last of them. */
typedef struct {
    int32_t name;
    int32_t border; /* an upper bound */
    float apart;    /* their work as separate fronts */
} pack;

/* Adds a leaf while that lowers the pack's work relative to its leaves'; else starts a new pack.
 * Their borders lie among the `rows` rows of their parent. */
static bool try_pack(const merger *m, pack *p, int32_t leaf, int32_t rows)
{
    front *fronts = m->fronts;
    pack alone = {leaf, m->tree->border[leaf], fronts[leaf].work};
    if (p->name != NONE) {
        int32_t pivots = m->out->pivots[p->name] + m->out->pivots[leaf];
        pack both = {NZ_MAX(p->name, leaf),
                     (int32_t)NZ_MIN((int64_t)p->border + alone.border, rows),
                     p->apart + alone.apart};
        float work = nz_price(m->work, pivots, both.border);
        if ((double)work * p->apart < (double)fronts[p->name].work * both.apart) {
            m->out->joins[NZ_MIN(p->name, leaf)] = both.name;
            m->out->pivots[both.name] = pivots;
            m->out->packed[both.name] = true;
            fronts[both.name].work = work;
            fronts[both.name].span = nz_price(m->span, pivots, both.border);
            *p = both;
            return true;
        }
    }
    *p = alone;
    return false;
}

/* Packs the leaves in a ring of siblings, and gives the ring that remains. */
static int32_t pack_leaves(const merger *m, int32_t ring, int32_t rows)
{
    int32_t remaining = NONE;
    pack open = {.name = NONE};
    for (int32_t c; (c = pop(m->fronts, &ring)) != NONE;) {
        int32_t previous = open.name;
        if (m->fronts[c].last_child != NONE)
            append(m->fronts, &remaining, c);
        else if (!try_pack(m, &open, c, rows) && previous != NONE)
            append(m->fronts, &remaining, previous);
    }
    if (open.name != NONE)
        append(m->fronts, &remaining, open.name);
    return remaining;
}

static void close_front(const merger *m, int32_t name)
{
    front *f = &m->fronts[name];
    if (f->last_child == NONE)
        return;
    int32_t ring = pack_leaves(m, f->last_child, m->out->pivots[name] + m->tree->border[name]);
    f->last_child = NONE;
    int32_t refused = offer_children(m, name, ring, 0);
    append_ring(m->fronts, &f->last_child, refused);
}

static int32_t weight_of(const merger *m, int32_t node)
{
    return nz_vertex_weight(m->graph, m->tree->vertex[node]);
}

/* The node is an only child, and its column is its parent's with no more than the diagonal. */
static bool is_nested(const merger *m, int32_t node)
{
    const nz_tree *tree = m->tree;
    return tree->forest.parent[node] == node + 1 &&
           tree->forest.first[node] == tree->forest.first[node + 1] &&
           tree->border[node] == tree->border[node + 1] + weight_of(m, node + 1);
}

static void grow_front(void *state, int32_t node, int thread)
{
    (void)thread;
    const merger *m = state;
    const int32_t *first = m->tree->forest.first;
    m->out->packed[node] = false;
    m->out->joins[node] = node;
    if (is_nested(m, node))
        return;

    int32_t pivots = weight_of(m, node), border = m->tree->border[node], below = node - 1;
    for (; below >= first[node] && is_nested(m, below); below--) {
        pivots += weight_of(m, below);
        m->out->joins[below] = node;
    }
    m->out->pivots[node] = pivots;
    front *f = &m->fronts[node];
    *f = (front){NONE, NONE, nz_price(m->work, pivots, border), nz_price(m->span, pivots, border),
                 0};

    int32_t ring = NONE;
    for (int32_t child = below; child >= first[node]; child = first[child] - 1)
        append(m->fronts, &ring, child);
    if (ring != NONE)
        ring = offer_children(m, node, ring, CHOOSY);
    for (int32_t child; (child = pop(m->fronts, &ring)) != NONE;) {
        close_front(m, child);
        append(m->fronts, &f->last_child, child);
    }
    if (m->tree->forest.parent[node] < 0)
        close_front(m, node);
}

/* Packs the trees of one stage that are single fronts, and gives the stage's longest path. */
static double pack_trees(const merger *m, int32_t begin, int32_t end)
{
    int32_t ring = NONE;
    for (int32_t root = end - 1; root >= begin; root = m->tree->forest.first[root] - 1)
        append(m->fronts, &ring, root);
    ring = pack_leaves(m, ring, 0);
    float longest = 0;
    for (int32_t root; (root = pop(m->fronts, &ring)) != NONE;)
        longest = NZ_MAX(longest, finish_of(&m->fronts[root]));
    return longest;
}

/* The sum is over fixed slices, so that its rounding does not depend on the threads. */
enum { SLICES = 32 };

typedef struct {
    const merger *m;
    int32_t fronts[SLICES];
    double work[SLICES];
} tally;

static void tally_slices(void *job, nz_part slices)
{
    tally *t = job;
    const merger *m = t->m;
    for (int slice = slices.begin; slice < slices.end; slice++) {
        int32_t fronts = 0, end = nz_part_start(m->graph->n, slice + 1, SLICES);
        double work = 0;
        for (int32_t j = nz_part_start(m->graph->n, slice, SLICES); j < end; j++) {
            if (m->out->joins[j] == j) {
                fronts++;
                work += m->fronts[j].work;
            }
        }
        t->fronts[slice] = fronts;
        t->work[slice] = work;
    }
}

static double count_fronts_and_work(const merger *m, int threads)
{
    tally t = {.m = m};
    double total = 0;
    nz_for_parts(threads, SLICES, tally_slices, &t);
    for (int slice = 0; slice < SLICES; slice++) {
        m->out->fronts += t.fronts[slice];
        total += t.work[slice];
    }
    return total;
}

nz_status nz_amalgamate(nz_context *ctx, nz_pool *pool, const nz_problem *problem,
                        const nz_graph *graph, const nz_tree *tree, nz_grouping *out)
{
    nz_status status = NZ_OK;
    int32_t n = graph->n;
    int threads = nz_threads_for(ctx, 8 * (int64_t)n);
    *out = (nz_grouping){
        .joins = nz_take(ctx, pool, n, sizeof *out->joins),
        .pivots = nz_take(ctx, pool, n, sizeof *out->pivots),
        .packed = nz_take(ctx, pool, n, sizeof *out->packed),
    };
    const nz_analysis_request *request = problem->request;
    nz_price_list work = {.ask = request->cost->work, .kind = request->kind};
    nz_price_list span = {.ask = request->cost->span, .kind = request->kind};
    merger m = {&work, &span, graph, tree, out, nz_alloc(ctx, n, sizeof(front))};
    if (pool->failed || !m.fronts)
        TRY(nz_out_of_memory(ctx));
    TRY(nz_walk_up(ctx, threads, &tree->forest, grow_front, &m));

    double path = problem->stage ? 0 : pack_trees(&m, 0, n);
    for (int32_t s = 0; problem->stage && s < problem->stages; s++) {
        double longest = pack_trees(&m, problem->stage_first[s], problem->stage_first[s + 1]);
        path = NZ_MAX(path, longest);
    }
    out->seconds = count_fronts_and_work(&m, threads) + path;
done:
    nz_free(m.fronts);
    return status;
}
