/* A walk over the rows of a product with a matrix, in the groups that are multiplied together. */
#pragma once

#include "core/scalar.h"
#include "cpu/products/kernels.h"

enum { MEMORIZED_ROWS = 1 << 14 }; /* a processor learns the lengths of so many by heart */

/* Consecutive rows of scalars: twins if there is `col`, be they rows of blocks or found by a plan.
 */
typedef struct nz_row_group {
    int64_t row, rows;
    const nz_plain_row *order; /* in runs of one length, or NULL */
    bool is_shifted;

    const int32_t
        *col; /* of cells, which are `width` columns wide and lie `offset` further right */
    int64_t cells, width, offset;
    int64_t place, below, beside,
        next; /* the first value, and the steps to its neighbours and the next cell's */
} nz_row_group;

typedef struct nz_group_walk {
    const nz_product_part *part;
    const nz_bundle *bundle; /* the next, if there is a plan */
    int64_t row;             /* of cells */
    int32_t down;
} nz_group_walk;

static inline nz_group_walk nz_walk_groups(const nz_product_part *part)
{
    const nz_bundle *first = part->job->plan ? nz_bundle_from(part->job->plan, part->first) : NULL;
    return (nz_group_walk){part, first, .row = first ? first->row : part->first};
}

static inline nz_row_group nz_next_of_blocks(nz_group_walk *walk)
{
    const nz_rows *a = &walk->part->job->a.rows;
    const int64_t p = a->csr.start[walk->row], size = nz_block_size(a->blocks);
    const nz_row_group group = {
        .row = walk->row * a->blocks.rows + walk->down,
        .rows = NZ_MIN(a->blocks.rows - walk->down, NZ_MOST_TWINS),
        .col = a->csr.col + p,
        .cells = a->csr.start[walk->row + 1] - p,
        .width = a->blocks.cols,
        .place = p * size + nz_in_block(a->blocks, walk->down, 0),
        .below = nz_in_block(a->blocks, 1, 0),
        .beside = nz_in_block(a->blocks, 0, 1),
        .next = size,
    };
    if ((walk->down += (int32_t)group.rows) == a->blocks.rows)
        walk->down = 0, walk->row++;
    return group;
}

static inline nz_row_group nz_next_of_plan(nz_group_walk *walk)
{
    const nz_bundle_plan *plan = walk->part->job->plan;
    const nz_bundle *own = walk->bundle++;
    walk->row = walk->bundle->row;
    const bool in_runs = own->kind == NZ_PLAIN_ROWS && own->rows >= NZ_FEWEST_SHIFTED &&
                         walk->part->job->c.rows > MEMORIZED_ROWS && !walk->part->fit.keeps_order;
    if (own->kind != NZ_TWIN_ROWS)
        return (nz_row_group){own->row, own->rows, in_runs ? plan->plain + own->row : NULL,
                              .is_shifted = own->kind == NZ_SHIFTED_ROWS};
    return (nz_row_group){own->row,
                          own->rows,
                          .col = plan->lists + own->list,
                          .cells = own->length,
                          .offset = own->offset,
                          .width = 1,
                          .place = own->entry,
                          .below = own->length,
                          .next = 1};
}

static inline bool nz_next_group(nz_group_walk *walk, nz_row_group *group)
{
    const nz_product_part *part = walk->part;
    if (walk->row >= part->past)
        return false;
    if (walk->bundle) {
        *group = nz_next_of_plan(walk);
    } else if (nz_block_size(part->job->a.rows.blocks) > 1) {
        *group = nz_next_of_blocks(walk);
    } else {
        *group = (nz_row_group){walk->row, .rows = part->past - walk->row};
        walk->row = part->past;
    }
    return true;
}
