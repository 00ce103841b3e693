/* A matrix's values in the order of a form's cells. */
#pragma once

#include "matrix/operands.h"

/* A batch of vectors with room for the values of `rows`, and no address yet. */
nz_dense nz_cells_for(const nz_context *ctx, const nz_sparse *a, const nz_rows *rows);

/* Queues the values of `a` into `cells`, which has their type and batch and lies on the context's
 * device. `reorder` flips the order inside blocks. */
nz_status nz_gather_values(nz_call *call, const nz_sparse *a, const nz_form *form, bool reorder,
                           bool conjugate, nz_dense cells);

/* The way back. Of duplicates the first gets the value, and the others zero. */
nz_status nz_scatter_values(nz_context *ctx, const nz_sparse *c, const nz_form *form,
                            nz_dense cells);

/* Whether `a` can be turned into rows, or columns, by the back end's `transpose_values`. That is
 * faster than transposing the pattern first, which it would also keep. A GPU is faster still with
 * the search that serves a symmetric pattern. */
bool nz_moves_directly(const nz_context *ctx, const nz_sparse *a, bool by_columns);

/* A packed view like `model`, in scratch. */
nz_status nz_scratch_like(nz_context *ctx, nz_dense model, nz_dense *out);

/* nz_transfer, with a staging area that it does not keep. */
nz_status nz_transfer_once(nz_context *ctx, nz_dense from, nz_dense to);
