/* Approximate minimum degree, after Amestoy, Davis and Duff (1996), for vertices with weights.
 *
 * An eliminated vertex becomes an element: the list of the variables that it made a clique of. A
 * variable lists its elements, then the variables that it still has a plain edge to.
 *
 * Scanning a hub's list for each of its many small cliques would take most of the time, so such
 * scans are postponed. The old entries of that list still lead to the hub's elements: an absorbed
 * element names the one that absorbed it. */
#include "ordering/ordering.h"

#include "core/memory.h"
#include "core/scalar.h"

#include <stdlib.h>
#include <string.h>

enum { NONE = -1, PIVOTS_PER_REPORT = 4096 };

typedef struct {
    int32_t first, length; /* of its list; a length of 0 frees it */
    int32_t elements;      /* at the start of a variable's list; -k after k postponed scans */
    int32_t size;   /* weight of a variable, negated inside the pivot's clique; otherwise 0 */
    int32_t degree; /* of a variable, a bound on its neighbours' weight; of an element, its own */
    /* An element's next is the one that absorbed it, or NONE. */
    int32_t next, previous; /* in its bucket, where the first has ~bucket as previous */
    uint32_t hash;
} node;

typedef struct {
    int32_t n;
    node *node;
    int32_t *list, used, room;
    /* Of an element: 0 once absorbed, or `clock` plus its weight outside the pivot's clique. */
    int64_t *mark, clock;
    int32_t *bucket, buckets, lowest; /* variables by degree */
    int32_t *alike;                   /* variables of the clique by hash */
    int32_t *ring;                    /* links the variables that were merged into one */
    bool *listed;                     /* all false between uses */
    int32_t total, remaining;         /* weight */
    int32_t *out;
    uint64_t scale; /* from degree to bucket, in units of 2^-32 */
} quotient;

static inline void enqueue(quotient *q, int32_t v)
{
    node *x = &q->node[v];
    int32_t key = NZ_MIN((int32_t)((uint64_t)x->degree * q->scale >> 32), q->buckets - 1);
    x->previous = ~key;
    x->next = q->bucket[key];
    q->node[x->next].previous = v;
    q->bucket[key] = v;
    q->lowest = NZ_MIN(q->lowest, key);
}

static inline void dequeue(quotient *q, int32_t v)
{
    const node *x = &q->node[v];
    q->node[x->next].previous = x->previous;
    *(x->previous < 0 ? &q->bucket[~x->previous] : &q->node[x->previous].next) = x->next;
}

static inline void emit(quotient *q, int32_t v)
{
    int32_t u = v;
    do
        *q->out++ = u = q->ring[u];
    while (u != v);
}

/* Packs the live lists. Each lends its first place to its owner's name meanwhile. */
static void collect_garbage(quotient *q)
{
    for (int32_t v = 0; v < q->n; v++) {
        node *x = &q->node[v];
        if (x->length > 0 && q->mark[v] != 0) {
            int32_t displaced = q->list[x->first];
            q->list[x->first] = ~v;
            x->first = displaced;
        }
    }
    int32_t used = 0;
    for (int32_t p = 0; p < q->used; p++) {
        if (q->list[p] < 0) {
            node *x = &q->node[~q->list[p]];
            q->list[p] = x->first;
            memmove(q->list + used, q->list + p, (size_t)x->length * sizeof *q->list);
            x->first = used;
            used += x->length;
            p += x->length - 1;
        }
    }
    q->used = used;
}

/* The element that has absorbed v, and otherwise v. */
static int32_t successor(quotient *q, int32_t v)
{
    int32_t last = v;
    while (q->mark[last] == 0 && q->node[last].next != NONE)
        last = q->node[last].next;
    while (v != last) {
        int32_t next = q->node[v].next;
        q->node[v].next = last;
        v = next;
    }
    return last;
}

/* Brings the list of a postponed variable up to date. */
static void catch_up(quotient *q, node *x)
{
    int32_t *list = q->list + x->first, kept = 0;
    x->elements = 0;
    for (int32_t k = 0; k < x->length; k++) {
        int32_t u = successor(q, list[k]);
        if (q->node[u].size != 0) {
            list[kept++] = u;
        } else if (!q->listed[u] && q->node[u].length > 0) {
            q->listed[u] = true;
            list[kept++] = list[x->elements];
            list[x->elements++] = u;
        }
    }
    for (int32_t k = 0; k < x->elements; k++)
        q->listed[list[k]] = false;
    x->length = kept;
}

static inline int32_t *join_clique(quotient *q, const int32_t *from, int32_t count, int32_t *to)
{
    for (int32_t k = 0; k < count; k++) {
        int32_t v = *to = from[k], size = q->node[v].size;
        to += size > 0;
        q->node[v].size = -abs(size);
    }
    return to;
}

/* Makes the pivot an element, which absorbs those that it lies in. */
static void form_element(quotient *q, int32_t pivot)
{
    node *p = &q->node[pivot];
    if (p->elements < 0)
        catch_up(q, p);
    if (q->room - q->used <= q->n)
        collect_garbage(q);
    int32_t *own = q->list + p->first, *begin = p->elements ? q->list + q->used : own, *end = begin;
    q->remaining -= p->size;
    p->size = 0;
    for (int32_t k = 0; k < p->elements; k++) {
        const node *e = &q->node[own[k]];
        end = join_clique(q, q->list + e->first, e->length, end);
        q->mark[own[k]] = 0;
        q->node[own[k]].next = pivot;
    }
    end = join_clique(q, own + p->elements, p->length - p->elements, end);
    p->first = (int32_t)(begin - q->list);
    p->length = (int32_t)(end - begin);
    q->used += p->elements ? p->length : 0;
    p->next = NONE;
    q->mark[pivot] = 0; /* so that every list drops it before entering it */
}

static inline void postpone_or_catch_up(quotient *q, node *x, int32_t clique_length)
{
    if (x->length / 8 > clique_length + 4 && -x->elements < x->length / 4)
        x->elements = NZ_MIN(x->elements, 0) - 1;
    else if (x->elements < 0)
        catch_up(q, x);
}

/* Gives the weight of the clique, and marks the elements that it overlaps. */
static int32_t measure_overlaps(quotient *q, const int32_t *clique, int32_t count)
{
    int32_t weight = 0;
    int64_t clock = q->clock, *mark = q->mark;
    for (int32_t k = 0; k < count; k++) {
        postpone_or_catch_up(q, &q->node[clique[k]], count);
        const node x = q->node[clique[k]];
        dequeue(q, clique[k]);
        weight -= x.size;
        for (int32_t j = 0; j < x.elements; j++) {
            int32_t e = q->list[x.first + j];
            int64_t known = mark[e], outside = known >= clock ? known : clock + q->node[e].degree;
            mark[e] = (outside + x.size) & -(int64_t)(known != 0);
        }
    }
    return weight;
}

/* Drops from the list of v what the pivot now covers, and enters the pivot. Gives a bound on the
 * weight of v's neighbours outside the clique. */
static inline int64_t prune(quotient *q, int32_t v, int32_t pivot)
{
    node *x = &q->node[v];
    int32_t *list = q->list + x->first, kept = 0;
    int64_t outside = 0, clock = q->clock;
    uint32_t hash = 0;
    for (int32_t k = 0, end = x->elements; k < end; k++) {
        int32_t e = list[kept] = list[k];
        int64_t weight = q->mark[e] - clock, live = -(int64_t)(weight > 0);
        q->mark[e] &= live;
        outside += weight & live;
        hash += (uint32_t)(e & live);
        kept += weight > 0;
    }
    int32_t elements = kept;
    for (int32_t k = x->elements, end = x->length; k < end; k++) {
        int32_t u = list[kept] = list[k], size = q->node[u].size;
        outside += NZ_MAX(size, 0);
        hash += (uint32_t)(u & -(size > 0));
        kept += size > 0;
    }
    list[kept] = list[elements];
    list[elements] = list[0];
    list[0] = pivot;
    x->elements = elements + 1;
    x->length = kept + 1;
    x->hash = hash * 0x9E3779B1U;
    return outside;
}

/* Compares the lists of two variables of the clique, in any order. */
static bool same_lists(quotient *q, const node *x, const node *y)
{
    if (x->hash != y->hash || x->length != y->length || x->elements != y->elements)
        return false;
    const int32_t *first = q->list + x->first, *second = q->list + y->first;
    bool same = true;
    for (int32_t k = 1; k < x->length; k++)
        q->listed[first[k]] = true;
    for (int32_t k = 1; k < x->length; k++)
        same &= q->listed[second[k]];
    for (int32_t k = 1; k < x->length; k++)
        q->listed[first[k]] = false;
    return same;
}

/* Merges v into an earlier variable of the clique that has the same neighbours, if there is one. */
static inline void merge_if_alike(quotient *q, int32_t v, uint32_t mask)
{
    node *x = &q->node[v];
    int32_t *head = &q->alike[x->hash >> 7 & mask];
    for (int32_t u = *head; u != NONE; u = q->node[u].next) {
        if (same_lists(q, x, &q->node[u])) {
            int32_t after = q->ring[u];
            q->ring[u] = q->ring[v];
            q->ring[v] = after;
            q->node[u].size += x->size;
            x->size = x->length = 0;
            return;
        }
    }
    x->next = *head;
    *head = v;
}

/* Leaves in each variable's degree the part outside the clique. Those with none go with the pivot;
 * gives their weight. */
static int32_t update_clique(quotient *q, int32_t pivot, int32_t pivot_size, const int32_t *clique,
                             int32_t count)
{
    uint32_t mask = UINT32_MAX >> __builtin_clz((uint32_t)NZ_MIN(q->n, 8 * (int64_t)count + 255));
    int32_t gone = 0;
    for (int32_t k = 0; k < count; k++) {
        node *x = &q->node[clique[k]];
        if (x->elements < 0) {
            x->degree -= pivot_size;
            continue;
        }
        int64_t outside = prune(q, clique[k], pivot);
        if (outside == 0) {
            emit(q, clique[k]);
            gone -= x->size;
            x->size = x->length = 0;
        } else {
            x->degree = (int32_t)NZ_MIN(x->degree, outside);
            merge_if_alike(q, clique[k], mask);
        }
    }
    for (int32_t k = 0; k < count; k++)
        q->alike[q->node[clique[k]].hash >> 7 & mask] = NONE;
    return gone;
}

static void eliminate(quotient *q, int32_t pivot)
{
    node *p = &q->node[pivot];
    dequeue(q, pivot);
    emit(q, pivot);
    int32_t size = p->size;
    form_element(q, pivot);
    int32_t *clique = q->list + p->first, count = p->length;
    int32_t weight = measure_overlaps(q, clique, count);
    int32_t gone = update_clique(q, pivot, size, clique, count);
    q->clock += (int64_t)q->total + 1;
    q->remaining -= gone;
    p->degree = weight - gone;
    p->length = 0;
    q->mark[pivot] = 1;
    for (int32_t k = 0; k < count; k++) {
        node *x = &q->node[clique[k]];
        if (x->size == 0)
            continue;
        x->size = -x->size;
        x->degree = (int32_t)NZ_MIN((int64_t)x->degree + p->degree, q->remaining) - x->size;
        enqueue(q, clique[k]);
        clique[p->length++] = clique[k];
    }
}

/* Degrees are told apart in steps of the lightest weight. */
static void size_buckets(quotient *q, const nz_graph *graph)
{
    int32_t lightest = graph->weight ? INT32_MAX : 1;
    q->total = graph->weight ? 0 : q->n;
    for (int32_t v = 0; graph->weight && v < q->n; v++) {
        lightest = NZ_MIN(lightest, graph->weight[v]);
        q->total += graph->weight[v];
    }
    q->scale = (uint64_t)nz_ceil_div((int64_t)1 << 32, lightest);
    q->buckets = (int32_t)NZ_MIN(q->total / lightest, 8 * (int64_t)q->n);
}

static nz_status allocate(nz_context *ctx, nz_pool *pool, quotient *q)
{
    int64_t n = q->n;
    node *nodes = nz_take(ctx, pool, n + 1, sizeof *q->node);
    q->list = nz_take(ctx, pool, q->room, sizeof *q->list);
    q->mark = nz_take(ctx, pool, n, sizeof *q->mark);
    q->bucket = nz_take(ctx, pool, q->buckets, sizeof *q->bucket);
    q->alike = nz_take(ctx, pool, 2 * n, sizeof *q->alike);
    q->ring = nz_take(ctx, pool, n, sizeof *q->ring);
    q->listed = nz_take_zero(ctx, pool, n, sizeof *q->listed);
    if (pool->failed)
        return nz_out_of_memory(ctx);
    q->node = nodes + 1; /* node[NONE] takes the writes at the end of a bucket */
    memset(q->alike, NONE, 2 * (size_t)n * sizeof *q->alike);
    memset(q->bucket, NONE, (size_t)q->buckets * sizeof *q->bucket);
    return NZ_OK;
}

/* Dense vertices get no size, and the last places in the order. Gives where those begin. */
static const int32_t *read_graph(quotient *q, const nz_graph *graph)
{
    int32_t n = q->n, dense_degree = nz_dense_degree(n), *end = q->out + n;
    q->used = (int32_t)graph->start[n];
    if (q->used > 0)
        memcpy(q->list, graph->adjacent, (size_t)q->used * sizeof *q->list);
    for (int32_t v = 0; v < n; v++) {
        int32_t length = (int32_t)(graph->start[v + 1] - graph->start[v]);
        node *x = &q->node[v];
        *x = (node){.first = (int32_t)graph->start[v],
                    .length = length,
                    .degree = length,
                    .size = graph->weight ? graph->weight[v] : 1};
        if (length > dense_degree) {
            *--end = v;
            x->size = x->length = 0;
        }
        q->remaining += x->size;
        q->mark[v] = 1;
        q->ring[v] = v;
    }
    for (int32_t v = 0; v < n; v++) {
        node *x = &q->node[v];
        if (q->remaining != n || graph->weight) {
            x->degree = 0;
            for (int32_t k = 0; k < x->length; k++)
                x->degree += q->node[q->list[x->first + k]].size;
        }
        if (x->size > 0)
            enqueue(q, v);
    }
    return end;
}

nz_status nz_order_amd(nz_context *ctx, const nz_graph *graph, int32_t *order)
{
    int32_t n = graph->n;
    if (n == 0)
        return NZ_OK;
    /* Live lists never outgrow the graph, and a new element needs at most n places. */
    int64_t entries = graph->start[n], room = entries + entries / 2 + 2 * (int64_t)n;
    if (room > INT32_MAX)
        return nz_fail(ctx, NZ_ERR_LIMIT, "%lld entries are too many for AMD; use dissection",
                       (long long)entries);

    nz_status status;
    nz_pool pool = {0};
    quotient q = {.n = n, .room = (int32_t)room, .clock = 2, .out = order};
    size_buckets(&q, graph);
    TRY(allocate(ctx, &pool, &q));
    const int32_t *end = read_graph(&q, graph);
    for (int32_t pivots = 1; q.out < end; pivots++) {
        while (q.bucket[q.lowest] == NONE)
            q.lowest++;
        eliminate(&q, q.bucket[q.lowest]);
        if (pivots % PIVOTS_PER_REPORT == 0)
            TRY(nz_progress(ctx, "ordering", (double)(q.out - order) / n));
    }
done:
    nz_pool_free(&pool);
    return status;
}
