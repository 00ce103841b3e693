/* The occasional repairs of the quotient graph's lists. */
#include "ordering/amd/quotient.h"

#include <string.h>

/* Each live list lends its first place to its owner's name meanwhile. */
void nz_amd_collect_garbage(quotient *q)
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

void nz_amd_catch_up(quotient *q, node *x)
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
