/* Operations on dense arrays, and index sets. */
#include "arrays.h"
#include "context.h"
#include "handles.h"

static PyObject *dense_copy(call *c)
{
    take_context(c);
    nz_dense from = take_dense(c), to = take_dense(c);
    RUN(c, nz_dense_copy(c->ctx, from, to));
    return NULL;
}

static PyObject *dense_add(call *c)
{
    take_context(c);
    nz_scalar alpha = take_scalar(c), beta = take_scalar(c);
    nz_dense x = take_dense(c), y = take_dense(c), z = take_dense(c);
    RUN(c, nz_dense_add(c->ctx, alpha, x, beta, y, z));
    return NULL;
}

static PyObject *dense_combine(call *c)
{
    static const char *const names[] = {"product", "quotient", "minimum", "maximum", NULL};
    take_context(c);
    nz_binary function = (nz_binary)take_choice(c, "function", names);
    nz_dense x = take_dense(c), y = take_dense(c), z = take_dense(c);
    RUN(c, nz_dense_combine(c->ctx, function, x, y, z));
    return NULL;
}

static PyObject *dense_map(call *c)
{
    static const char *const names[] = {"abs", "sign", "sqrt", NULL};
    take_context(c);
    nz_unary function = (nz_unary)take_choice(c, "function", names);
    nz_dense x = take_dense(c), z = take_dense(c);
    RUN(c, nz_dense_map(c->ctx, function, x, z));
    return NULL;
}

static PyObject *dense_multiply(call *c)
{
    take_context(c);
    nz_op op_a = take_op(c), op_b = take_op(c);
    nz_scalar alpha = take_scalar(c), beta = take_scalar(c);
    nz_dense a = take_dense(c), b, product;
    take_pair(c, false, &b, &product);
    RUN(c, nz_dense_multiply(c->ctx, alpha, op_a, a, op_b, b, beta, product));
    return NULL;
}

static PyObject *dense_dot(call *c)
{
    take_context(c);
    nz_dense x = take_dense(c), y = take_dense(c);
    nz_scalar dot = {0};
    RUN(c, nz_dense_dot(c->ctx, x, y, &dot));
    return PyComplex_FromDoubles(dot.re, dot.im);
}

static PyObject *dense_norm(call *c)
{
    static const char *const names[] = {"two", "one", "max", NULL};
    take_context(c);
    nz_norm kind = (nz_norm)take_choice(c, "kind", names);
    nz_dense x = take_dense(c);
    double norm = 0;
    RUN(c, nz_dense_norm(c->ctx, x, kind, &norm));
    return PyFloat_FromDouble(norm);
}

static PyObject *dense_extreme(call *c)
{
    static const char *const names[] = {"smallest", "largest", "largest_modulus", NULL};
    take_context(c);
    nz_extreme kind = (nz_extreme)take_choice(c, "kind", names);
    nz_dense x = take_dense(c);
    double value = 0;
    int64_t row = 0;
    RUN(c, nz_dense_extreme(c->ctx, x, kind, &value, &row));
    return Py_BuildValue("dL", value, (long long)row);
}

static PyObject *index_set_create(call *c)
{
    take_context(c);
    list indices = take_list(c, INDICES);
    nz_index_set *made = NULL;
    RUN(c, nz_index_set_create(c->ctx, indices.device, indices.index_type, indices.count,
                               indices.data, &made));
    return new_handle(c, INDEX_SET, made);
}

static PyObject *index_set_size(call *c)
{
    return PyLong_FromLongLong(nz_index_set_size(take_handle(c, INDEX_SET)));
}

static PyObject *index_set_read(call *c)
{
    take_context(c);
    const nz_index_set *set = take_handle(c, INDEX_SET);
    int64_t *indices = take_host_list(c, INT64S, nz_index_set_size(set));
    RUN(c, nz_index_set_read(c->ctx, set, indices));
    return NULL;
}

static PyObject *index_set_split(call *c)
{
    take_context(c);
    nz_dense vector = take_dense(c);
    nz_index_set *zero = NULL, *nonzero = NULL;
    RUN(c, nz_index_set_split(c->ctx, vector, &zero, &nonzero));
    return Py_BuildValue("NN", new_handle(c, INDEX_SET, zero), new_handle(c, INDEX_SET, nonzero));
}

static const nz_index_set *take_rows(call *c)
{
    return take_none(c) ? NULL : take_handle(c, INDEX_SET);
}

static PyObject *dense_copy_rows(call *c)
{
    take_context(c);
    const nz_index_set *from = take_rows(c), *to = take_rows(c);
    nz_dense in = take_dense(c), out = take_dense(c);
    RUN(c, nz_dense_copy_rows(c->ctx, in, from, out, to));
    return NULL;
}

static PyObject *sparse_set_entries(call *c)
{
    take_context(c);
    const nz_index_set *from = take_rows(c), *to = take_rows(c);
    nz_dense in = take_vectors(c);
    nz_sparse *a = take_handle(c, SPARSE);
    RUN(c, nz_sparse_set_entries(c->ctx, a, to, in, from));
    return NULL;
}

const binding dense_bindings[] = {
    {"dense_copy", dense_copy},
    {"dense_add", dense_add},
    {"dense_combine", dense_combine},
    {"dense_map", dense_map},
    {"dense_multiply", dense_multiply},
    {"dense_dot", dense_dot},
    {"dense_norm", dense_norm},
    {"dense_extreme", dense_extreme},
    {"index_set_create", index_set_create},
    {"index_set_size", index_set_size},
    {"index_set_read", index_set_read},
    {"index_set_split", index_set_split},
    {"dense_copy_rows", dense_copy_rows},
    {"sparse_set_entries", sparse_set_entries},
    {0},
};
