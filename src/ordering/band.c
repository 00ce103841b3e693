/* A graph whose own numbering makes a nearly full band needs no search for an order. The band may
 * vary in width, so block diagonal and dense matrices are among these. */
#include "ordering/ordering.h"

#include "core/scalar.h"

/* The vertices from `begin` to `end`, past which no earlier one has a neighbour. So they separate
 * the graph, and in the given order they bound the rows of the factor's column `begin` - 1. */
typedef struct {
    int32_t begin, end;
    int64_t weight;
} section;

static inline void advance(const nz_graph *graph, section *s)
{
    int32_t v = s->begin++, last = v;
    for (int64_t p = graph->start[v]; p < graph->start[v + 1]; p++)
        last = NZ_MAX(last, graph->adjacent[p]);
    for (; s->end <= last; s->end++)
        s->weight += nz_vertex_weight(graph, s->end);
    s->weight -= nz_vertex_weight(graph, v);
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

/* No column of the factor may be much longer than its vertex has neighbours, which refuses most
 * graphs at once. Together they may exceed the matrix's triangle by a quarter, and one entry each.
 */
bool nz_is_band(const nz_graph *graph)
{
    double excess = 0;
    section s = {0};
    for (int32_t v = 0; v < graph->n; v++) {
        advance(graph, &s);
        int64_t neighbours = weigh_neighbours(graph, v);
        if (s.weight > neighbours + 2)
            return false;
        excess += nz_vertex_weight(graph, v) * ((double)s.weight - 0.625 * (double)neighbours - 1);
    }
    return excess <= 0;
}

/* The lightest section from four to eight of the band's widths further on; of equals, the last. */
static section next_separator(const nz_graph *graph, section s)
{
    enum { NEAREST = 4, FARTHEST = 8 };
    section best = {graph->n, graph->n, INT64_MAX};
    for (int widths = 0; widths < FARTHEST; widths++) {
        for (int32_t end = NZ_MAX(s.end, s.begin + 1); s.begin < NZ_MIN(end, graph->n);) {
            advance(graph, &s);
            if (widths >= NEAREST && s.weight <= best.weight)
                best = s;
        }
    }
    return best;
}

static int32_t *list_range(int32_t begin, int32_t end, int32_t *order)
{
    for (int32_t v = begin; v < end; v++)
        *order++ = v;
    return order;
}

/* What lies between separators keeps its order. They come as in cyclic reduction: separator k, from
 * 1, is as high in the tree as k has trailing zero bits, and waits until a higher one is reached.
 */
void nz_dissect_band(const nz_graph *graph, int32_t *order)
{
    section waiting[32] = {0}, last = {0}; /* by height */
    for (uint32_t k = 1; last.end < graph->n; k++) {
        section next = next_separator(graph, last);
        order = list_range(last.end, next.begin, order);
        int height = __builtin_ctz(k);
        for (int lower = 0; lower < height; lower++) {
            order = list_range(waiting[lower].begin, waiting[lower].end, order);
            waiting[lower] = (section){0};
        }
        waiting[height] = last = next;
    }
    for (int height = 0; height < 32; height++)
        order = list_range(waiting[height].begin, waiting[height].end, order);
}
