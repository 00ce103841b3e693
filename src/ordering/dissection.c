#include "ordering/ordering.h"

nz_status nz_order_dissection(nz_context *ctx, const nz_graph *graph, int32_t *order)
{
    return nz_order_amd(ctx, graph, order);
}
