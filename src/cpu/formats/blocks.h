/* Between rows of scalars and of blocks. The steps of matrix/steps/cells.h divide and search for
 * each cell; a CPU does better to walk along both rows. */
#pragma once

#include "matrix/format_ops.h"

/* Range bodies in place of the steps of the same names. */
void nz_expand_cells(void *argument, int64_t begin, int64_t end);
void nz_take_from_blocks(void *job, int64_t begin, int64_t end);
void nz_place_in_blocks(void *job, int64_t begin, int64_t end);

nz_status nz_cpu_cover(nz_context *ctx, const nz_csr *a, nz_blocks blocks, nz_sorted *out);
