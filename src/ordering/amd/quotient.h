/* The quotient graph, private to this folder. An eliminated vertex becomes an element: the list of
 * the variables that it made a clique of. A variable lists its elements, then the variables that it
 * still has a plain edge to.
 *
 * Scanning a hub's list for each of its many small cliques would take most of the time, so such
 * scans are postponed. The old entries of that list still lead to the hub's elements: an absorbed
 * element names the one that absorbed it. */
#pragma once

#include "core/scalar.h"

enum { NONE = -1 };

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

/* Before any variable is in a bucket: writes to the order those with at most two neighbours. */
void nz_amd_eliminate_thin(quotient *q);

/* Writes the pivot, and whatever is eliminated with it, to the order. */
void nz_amd_eliminate(quotient *q, int32_t pivot);

/* Brings the list of a postponed variable up to date. */
void nz_amd_catch_up(quotient *q, node *x);

/* Packs the live lists. */
void nz_amd_collect_garbage(quotient *q);
