#include "entries.h"

#include <stdlib.h>

bool is_complex(nz_type type)
{
    return type == NZ_COMPLEX128 || type == NZ_COMPLEX64;
}

bool entries_create(outcome *o, nz_context *ctx, const nz_sparse *a, entries *e)
{
    nz_pattern_info info = nz_pattern_describe(nz_sparse_pattern(a));
    *e = (entries){.rows = info.rows, .cols = info.cols, .count = info.nnz};
    e->start = malloc((info.rows + 1) * sizeof *e->start);
    e->col = malloc((info.nnz + 1) * sizeof *e->col);
    if (!e->start || !e->col)
        return refuse(o, NZ_ERR_MEMORY, "out of memory");

    nz_type type = nz_sparse_values(a).type, wide = is_complex(type) ? NZ_COMPLEX128 : NZ_FLOAT64;
    if (!note(o, ctx, nz_dense_create(ctx, NZ_CPU, type, info.nnz, 1, &e->values)) ||
        !note(o, ctx, nz_sparse_to_csr(ctx, a, e->start, e->col, e->values)))
        return false;
    return convert_dense(o, ctx, NZ_CPU, wide, &e->values);
}

void entries_destroy(entries *e)
{
    free(e->start);
    free(e->col);
    nz_dense_destroy(&e->values);
}

bool convert_dense(outcome *o, nz_context *ctx, nz_device device, nz_type type, nz_dense *dense)
{
    if (dense->device == device && dense->type == type)
        return true;
    nz_dense copy = {0};
    bool ok = note(o, ctx, nz_dense_create(ctx, device, type, dense->rows, dense->cols, &copy)) &&
              note(o, ctx, nz_dense_copy(ctx, *dense, copy));
    nz_dense_destroy(ok ? dense : &copy);
    if (ok)
        *dense = copy;
    return ok;
}

bool convert_sparse(outcome *o, nz_context *ctx, nz_type type, const nz_sparse *a, nz_sparse **copy)
{
    nz_dense values = nz_sparse_values(a);
    values.owner = NULL;
    bool ok = convert_dense(o, ctx, values.device, type, &values) &&
              note(o, ctx, nz_sparse_on_pattern(ctx, nz_sparse_pattern(a), values, NZ_COPY, copy));
    nz_dense_destroy(&values);
    return ok;
}
