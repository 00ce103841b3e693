/* One step of elimination: form the pivot's element, then update the variables in it. */
#include "ordering/amd/quotient.h"

#include <stdlib.h>

static inline void emit(quotient *q, int32_t v)
{
    int32_t u = v;
    do
        *q->out++ = u = q->ring[u];
    while (u != v);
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
        nz_amd_catch_up(q, p);
    if (q->room - q->used <= q->n)
        nz_amd_collect_garbage(q);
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
        nz_amd_catch_up(q, x);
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

void nz_amd_eliminate(quotient *q, int32_t pivot)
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
