/* A graph whose own numbering makes a nearly full band needs no search for an order. The band may
 * vary in width, so block diagonal and dense matrices are among these. */
#include "ordering/ordering.h"

#include "core/scalar.h"

/* The last of v and its neighbours. */
static int32_t reach_of(const nz_graph *graph, int32_t v)
{
    int32_t last = v;
    for (int64_t p = graph->start[v]; p < graph->start[v + 1]; p++)
        last = NZ_MAX(last, graph->adjacent[p]);
    return last;
}

static int64_t weigh_neighbours(const nz_graph *graph, int32_t v)
{
    if (!graph->weight)
        return nz_degree(graph, v);
    int64_t weight = 0;
    for (int64_t p = graph->start[v]; p < graph->start[v + 1]; p++)
        weight += graph->weight[graph->adjacent[p]];
    return weight;
}

/* Column v of the factor ends where v or an earlier vertex reaches. No column may be much longer
 * than its vertex has neighbours, which refuses most graphs at their first vertex, and all together
 * may exceed the matrix's own triangle by a quarter and one entry each. */
bool nz_is_band(const nz_graph *graph)
{
    int64_t width = 0, excess = 0; /* in eighths of an entry */
    for (int32_t v = 0, end = 0; v < graph->n; v++) {
        int64_t own = nz_vertex_weight(graph, v), neighbours = weigh_neighbours(graph, v);
        for (int32_t last = reach_of(graph, v); end <= last; end++)
            width += nz_vertex_weight(graph, end);
        width -= own;
        if (width > neighbours + 2)
            return false;
        excess += own * (8 * width - 5 * neighbours - 8);
    }
    return excess <= 0;
}

typedef struct {
    int32_t begin, end;
    int height; /* in the tree of separators */
} slab;

static int32_t *list_slab(slab s, int32_t *order)
{
    for (int32_t v = s.begin; v < s.end; v++)
        *order++ = v;
    return order;
}

/* Each slab of vertices ends where the one before it reaches, so it separates those on its two
 * sides. They are ordered as in cyclic reduction, from chains of a few slabs upwards. */
void nz_dissect_band(const nz_graph *graph, int32_t *order)
{
    enum { LOWEST_SEPARATOR = 3 };
    slab waiting[32];
    int count = 0;
    for (int32_t number = 1, begin = 0, end = 1; begin < graph->n; number++) {
        slab s = {begin, end, __builtin_ctz((uint32_t)number)};
        while (count > 0 && waiting[count - 1].height < s.height)
            order = list_slab(waiting[--count], order);
        if (s.height < LOWEST_SEPARATOR)
            order = list_slab(s, order);
        else
            waiting[count++] = s;
        for (end++; begin < s.end; begin++) {
            int32_t last = reach_of(graph, begin);
            end = NZ_MAX(end, last + 1);
        }
    }
    while (count > 0)
        order = list_slab(waiting[--count], order);
}
