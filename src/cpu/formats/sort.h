/* The CPU's sorting of entries; see matrix/format_ops.h. */
#pragma once

#include "matrix/format_ops.h"

nz_status nz_cpu_compress(nz_context *ctx, const nz_entries *in, nz_sorted *out);
nz_status nz_cpu_transpose(nz_context *ctx, const nz_csr *a, int64_t cells, nz_sorted *out);
nz_status nz_cpu_transpose_values(nz_context *ctx, nz_csr *a, nz_dense values, nz_pool *pool,
                                  int32_t *col, void *moved);

/* Sorts keys that all differ. */
void nz_sort_keys(uint64_t *keys, int64_t count);
