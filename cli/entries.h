/* The whole matrix as plain sorted rows in double precision, to look at its entries. */
#pragma once

#include "report.h"

#include <complex.h>

typedef struct entries {
    int64_t rows, cols, count;
    int64_t *start, *col;
    nz_dense values;
} entries;

bool is_complex(nz_type type);

/* Replaces a matrix that owns its memory by a copy on `device` of `type`, unless it is one. */
bool convert_dense(outcome *o, nz_context *ctx, nz_device device, nz_type type, nz_dense *dense);

/* Destroy `e` after a failure too. */
bool entries_create(outcome *o, nz_context *ctx, const nz_sparse *a, entries *e);
void entries_destroy(entries *e);

static inline double complex entry_value(const entries *e, int64_t k)
{
    if (e->values.type == NZ_COMPLEX128)
        return ((const double complex *)e->values.data)[k];
    return ((const double *)e->values.data)[k];
}

/* Makes a copy of another type, on the same pattern. */
bool convert_sparse(outcome *o, nz_context *ctx, nz_type type, const nz_sparse *a,
                    nz_sparse **copy);
