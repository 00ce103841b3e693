/* Greedy ordering of the small pieces that the dissection ends with. */
#pragma once

#include "ordering/dissection/level.h"

enum { NZ_LEAF_SIZE = 128 };

/* Reorders `list`, which holds at most NZ_LEAF_SIZE vertices of `graph`, knowing that their other
 * neighbours are eliminated later. */
bool nz_order_leaf(const nz_level *graph, int32_t *list, int32_t count, const nz_arena *arena);
