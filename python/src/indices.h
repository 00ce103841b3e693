/* The arguments that describe index arrays. */
#pragma once

#include "arrays.h"

nz_format take_format(call *c);
nz_blocks take_blocks(call *c);

/* The library sees only addresses, so the arrays' lengths are checked here. Gives the entries. */
int64_t check_lengths(call *c, const nz_indices *shape, list row, list col);

/* A format, a shape, two arrays and the blocks; if `declared`, also the batch and the symmetry. */
nz_indices take_indices(call *c, bool declared);
