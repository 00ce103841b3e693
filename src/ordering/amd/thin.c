/* Vertices with at most two neighbours, which are most of a circuit or a network, need no elements:
 * such a vertex vanishes, or becomes an edge. Meanwhile a node's `next` counts its live neighbours,
 * and the order is also the queue of the vertices that wait for their turn. */
#include "ordering/amd/quotient.h"

enum { LONGEST_SCAN = 32 };

/* The place of v in the list of x, or NULL. */
static int32_t *find(const quotient *q, const node *x, int32_t v)
{
    for (int32_t *place = q->list + x->first, *end = place + x->length; place < end; place++)
        if (*place == v)
            return place;
    return NULL;
}

typedef struct {
    int32_t most; /* neighbours */
    int32_t *head, *tail;
} queue;

static inline void lose_neighbour(quotient *q, queue *waiting, int32_t u)
{
    if (--q->node[u].next == waiting->most)
        *waiting->tail++ = u;
}

/* Joins the two neighbours of v, unless that would take a long scan. */
static bool bridge(quotient *q, queue *waiting, int32_t v, int32_t a, int32_t b)
{
    node *x = &q->node[a], *y = &q->node[b];
    if (NZ_MIN(x->length, y->length) > LONGEST_SCAN)
        return false;
    if (x->length < y->length ? find(q, x, b) : find(q, y, a)) {
        lose_neighbour(q, waiting, a);
        lose_neighbour(q, waiting, b);
        return true;
    }
    if (NZ_MAX(x->length, y->length) > LONGEST_SCAN)
        return false;
    *find(q, x, v) = b;
    *find(q, y, v) = a;
    return true;
}

static void eliminate_up_to(quotient *q, int32_t most)
{
    queue waiting = {most, q->out, q->out};
    for (int32_t v = 0; v < q->n; v++)
        if (q->node[v].size > 0 && q->node[v].next <= most)
            *waiting.tail++ = v;
    while (waiting.head < waiting.tail) {
        int32_t v = *waiting.head++, live[2] = {0};
        node *x = &q->node[v];
        for (int32_t k = x->first, found = 0; found < x->next; k++) {
            live[found] = q->list[k];
            found += q->node[q->list[k]].size > 0;
        }
        if (x->next == 1)
            lose_neighbour(q, &waiting, live[0]);
        else if (x->next == 2 && !bridge(q, &waiting, v, live[0], live[1]))
            continue;
        q->remaining -= x->size;
        x->size = x->length = 0;
        *q->out++ = v;
    }
}

/* Leaves go first, so that trees do not fill. */
void nz_amd_eliminate_thin(quotient *q)
{
    eliminate_up_to(q, 1);
    eliminate_up_to(q, 2);
}
