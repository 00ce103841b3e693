/* Approximate minimum degree, after Amestoy, Davis and Duff (1996), for vertices with weights. */
#include "ordering/ordering.h"

#include "core/memory.h"
#include "ordering/amd/quotient.h"

#include <string.h>

enum { PIVOTS_PER_REPORT = 4096 };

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
        int32_t length = nz_degree(graph, v);
        node *x = &q->node[v];
        *x = (node){.first = (int32_t)graph->start[v],
                    .length = length,
                    .degree = length,
                    .next = length,
                    .size = graph->weight ? graph->weight[v] : 1};
        if (length > dense_degree) {
            *--end = v;
            x->size = x->length = 0;
        }
        q->remaining += x->size;
        q->mark[v] = 1;
        q->ring[v] = v;
    }
    for (const int32_t *dense = end; dense < q->out + n; dense++)
        for (int64_t p = graph->start[*dense]; p < graph->start[*dense + 1]; p++)
            q->node[graph->adjacent[p]].next--;
    return end;
}

/* Drops from the lists the vertices that are gone. */
static void enqueue_all(quotient *q, bool weighted)
{
    for (int32_t v = 0; v < q->n; v++) {
        node *x = &q->node[v];
        if (x->size == 0)
            continue;
        if (x->next < x->length || weighted) {
            int32_t *list = q->list + x->first, kept = 0, degree = 0;
            for (int32_t k = 0; k < x->length; k++) {
                int32_t u = list[kept] = list[k];
                degree += q->node[u].size;
                kept += q->node[u].size > 0;
            }
            x->length = kept;
            x->degree = degree;
        }
        enqueue(q, v);
    }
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
    nz_amd_eliminate_thin(&q);
    enqueue_all(&q, graph->weight != NULL);
    for (int32_t pivots = 1; q.out < end; pivots++) {
        while (q.bucket[q.lowest] == NONE)
            q.lowest++;
        nz_amd_eliminate(&q, q.bucket[q.lowest]);
        if (pivots % PIVOTS_PER_REPORT == 0)
            TRY(nz_progress(ctx, "ordering", (double)(q.out - order) / n));
    }
done:
    nz_pool_free(&pool);
    return status;
}
