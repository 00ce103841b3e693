/* Gathers and scatters through lists of indices that stay on the device. */
#pragma once

#include "sparse.h"

/* A list of indices from 0, checked once, on the device of the context that made it. */
typedef struct nz_index_set nz_index_set;

/* Copies `count` indices that lie on `device`. They may repeat, and none may be negative. */
NZ_API nz_status nz_index_set_create(nz_context *ctx, nz_device device, nz_index_type type,
                                     int64_t count, const void *indices, nz_index_set **out);
NZ_API void nz_index_set_destroy(nz_index_set *set);
NZ_API int64_t nz_index_set_size(const nz_index_set *set);

/* Writes all the indices to host memory. */
NZ_API nz_status nz_index_set_read(nz_context *ctx, const nz_index_set *set, int64_t *indices);

/* Makes two ascending sets: the rows where a vector, such as a diagonal, is zero, and the rest. */
NZ_API nz_status nz_index_set_split(nz_context *ctx, nz_dense vector, nz_index_set **zero,
                                    nz_index_set **nonzero);

/* Row to[k] of `out` becomes row from[k] of `in`; the other rows stay. A NULL set is all the rows
 * in order, so a gather has no `to`. Refuses an index past the last row, and a `to` that repeats
 * one. Takes the 16-bit types too. */
NZ_API nz_status nz_dense_copy_rows(nz_context *ctx, nz_dense in, const nz_index_set *from,
                                    nz_dense out, const nz_index_set *to);

/* Value to[k] of `a`, in its entry order, becomes element from[k] of the vector `values`. The sets
 * are as for nz_dense_copy_rows. */
NZ_API nz_status nz_sparse_set_entries(nz_context *ctx, nz_sparse *a, const nz_index_set *to,
                                       nz_dense values, const nz_index_set *from);
