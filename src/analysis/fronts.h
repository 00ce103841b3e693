/* The phases that fill an nz_symbolic, in the order in which they run. Its pool gives the arrays.
 */
#pragma once

#include "analysis/elimination.h"

/* What the later phases need besides the nz_symbolic. */
typedef struct nz_layout {
    int32_t *col_position, *row_position; /* the inverses of col_order and row_order */
    int32_t *first;                       /* front of each front's subtree */
    bool *packed; /* fronts whose border_start holds only a lower bound of the size */
} nz_layout;

/* Sets the orders, the forest, the stages and the statistics, and leaves each border's size in
 * border_start. Uses up the elimination's grouping. The layout comes from `scratch`. */
nz_status nz_lay_out_fronts(nz_context *ctx, nz_pool *scratch, const nz_problem *problem,
                            const nz_quotient *quotient, nz_elimination *elimination,
                            nz_symbolic *symbolic, nz_layout *layout);

/* Makes the entry lists, with positions where slots belong. */
nz_status nz_list_entries(nz_context *ctx, const nz_problem *problem, const nz_layout *layout,
                          nz_symbolic *symbolic);

/* Makes the borders, and turns those positions into slots. */
nz_status nz_build_borders(nz_context *ctx, const nz_layout *layout, nz_symbolic *symbolic);
