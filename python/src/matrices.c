/* Patterns and sparse matrices: making, converting, exporting, reading and writing them. */
#include "arrays.h"
#include "context.h"
#include "handles.h"
#include "indices.h"

static PyObject *pattern_create(call *c)
{
    take_context(c);
    nz_indices indices = take_indices(c, true);
    nz_pattern *pattern = NULL;
    RUN(c, nz_pattern_create(c->ctx, &indices, &pattern));
    return new_handle(c, PATTERN, pattern);
}

static PyObject *pattern_matches(call *c)
{
    take_context(c);
    nz_pattern *pattern = take_handle(c, PATTERN);
    nz_indices indices = take_indices(c, true);
    bool matches = false;
    RUN(c, nz_pattern_matches(c->ctx, pattern, &indices, &matches));
    return PyBool_FromLong(matches);
}

static PyObject *pattern_describe(call *c)
{
    nz_pattern_info info = nz_pattern_describe(take_handle(c, PATTERN));
    return Py_BuildValue("(LL)LL(ii)N", (long long)info.rows, (long long)info.cols,
                         (long long)info.entries, (long long)info.nnz, info.blocks.rows,
                         info.blocks.cols, PyBool_FromLong(info.symmetry == NZ_HERMITIAN));
}

static PyObject *pattern_locate(call *c)
{
    take_context(c);
    nz_pattern *pattern = take_handle(c, PATTERN);
    int64_t count = nz_pattern_describe(pattern).entries;
    int64_t *table = take_host_list(c, INT64S, 3 * count);
    RUN(c, nz_pattern_locate(c->ctx, pattern, table, table + count, table + 2 * count));
    return NULL;
}

static PyObject *sparse_describe(call *c)
{
    const nz_sparse *a = take_handle(c, SPARSE);
    nz_dense values = nz_sparse_values(a);
    PyObject *pattern = new_handle(c, PATTERN, nz_pattern_share(nz_sparse_pattern(a)));
    long long patterns = nz_pattern_describe(nz_sparse_pattern(a)).batch;
    return pattern ? Py_BuildValue("NsL", pattern, type_names[values.type], patterns) : NULL;
}

static PyObject *sparse_copy(call *c)
{
    take_context(c);
    const nz_sparse *a = take_sparse(c);
    nz_device device = take_flag(c) ? NZ_CUDA : NZ_CPU;
    nz_sparse *made = NULL;
    RUN(c, nz_sparse_copy(c->ctx, a, device, &made));
    return new_handle(c, SPARSE, made);
}

static PyObject *sparse_set_values(call *c)
{
    take_context(c);
    nz_sparse *a = take_handle(c, SPARSE);
    nz_dense values = take_vectors(c);
    RUN(c, nz_sparse_set_values(c->ctx, a, values));
    return NULL;
}

static PyObject *sparse_values(call *c)
{
    take_context(c);
    const nz_sparse *a = take_sparse(c);
    nz_dense values = take_vectors(c);
    RUN(c, nz_dense_copy(c->ctx, nz_sparse_values(a), values));
    return NULL;
}

static PyObject *sparse_transpose(call *c)
{
    take_context(c);
    const nz_sparse *a = take_sparse(c);
    nz_op op = take_op(c);
    nz_sparse *made = NULL;
    RUN(c, nz_sparse_transpose(c->ctx, a, op, &made));
    return new_handle(c, SPARSE, made);
}

static PyObject *sparse_convert(call *c)
{
    take_context(c);
    const nz_sparse *a = take_sparse(c);
    nz_format format = take_format(c);
    nz_blocks blocks = take_blocks(c);
    nz_sparse *made = NULL;
    RUN(c, nz_sparse_convert(c->ctx, a, format, blocks, &made));
    return new_handle(c, SPARSE, made);
}

static PyObject *sparse_from_dense(call *c)
{
    take_context(c);
    nz_dense dense = take_dense(c);
    bool keep_zeros = take_flag(c);
    nz_sparse *made = NULL;
    RUN(c, (keep_zeros ? nz_sparse_create_full : nz_sparse_from_dense)(c->ctx, dense, &made));
    return new_handle(c, SPARSE, made);
}

static PyObject *sparse_to_dense(call *c)
{
    take_context(c);
    const nz_sparse *a = take_sparse(c);
    nz_dense dense = take_dense(c);
    RUN(c, nz_sparse_to_dense(c->ctx, a, dense));
    return NULL;
}

static PyObject *sparse_diagonal(call *c)
{
    take_context(c);
    const nz_sparse *a = take_sparse(c);
    nz_dense diagonal = take_vectors(c);
    RUN(c, nz_sparse_diagonal(c->ctx, a, diagonal));
    return NULL;
}

static PyObject *sparse_export(call *c)
{
    take_context(c);
    const nz_sparse *a = take_sparse(c);
    nz_pattern_info info = nz_pattern_describe(nz_sparse_pattern(a));
    nz_format format = take_format(c);
    list row = take_list(c, INDICES), col = take_list(c, INDICES);
    int64_t *batch_start = take_host_list(c, INT64S, info.batch + 1);
    nz_dense values = take_vectors(c);
    nz_blocks blocks = !c->failed && format >= NZ_BSR ? info.blocks : (nz_blocks){1, 1, false};
    nz_indices shape = {format, info.rows, info.cols, .blocks = blocks, .batch = info.batch};
    if (check_lengths(c, &shape, row, col) * blocks.rows * blocks.cols != info.nnz)
        refuse(c, PyExc_ValueError, "the index arrays do not fit the matrix");
    nz_index_arrays to = {format,
                          row.data,
                          col.data,
                          row.index_type,
                          .device = row.device,
                          .batch_start = batch_start};
    RUN(c, nz_sparse_export(c->ctx, a, &to, values));
    return NULL;
}

static nz_read_options take_read_options(call *c)
{
    nz_read_options options = {.single_precision = take_flag(c)};
    options.trusted = take_flag(c);
    return options;
}

static PyObject *read_sparse(call *c)
{
    take_context(c);
    const char *path = take_path(c);
    nz_read_options options = take_read_options(c);
    nz_sparse *made = NULL;
    RUN(c, nz_read_sparse(c->ctx, &options, path, &made));
    return new_handle(c, SPARSE, made);
}

static PyObject *read_dense(call *c)
{
    take_context(c);
    const char *path = take_path(c);
    nz_read_options options = take_read_options(c);
    nz_dense *made = calloc(1, sizeof *made);
    if (!made)
        return PyErr_NoMemory();
    RUN(c, nz_read_dense(c->ctx, &options, path, made));
    nz_dense read = *made;
    PyObject *owner = new_handle(c, DENSE, made);
    return owner ? Py_BuildValue("NN(LL)s", owner, PyLong_FromVoidPtr(read.data),
                                 (long long)read.rows, (long long)read.cols, type_names[read.type])
                 : NULL;
}

static PyObject *write_sparse(call *c)
{
    take_context(c);
    const char *path = take_path(c);
    const nz_sparse *a = take_sparse(c);
    RUN(c, nz_write_sparse(c->ctx, path, a));
    return NULL;
}

static PyObject *write_dense(call *c)
{
    take_context(c);
    const char *path = take_path(c);
    nz_dense a = take_dense(c);
    RUN(c, nz_write_dense(c->ctx, path, a));
    return NULL;
}

const binding matrix_bindings[] = {
    {"pattern_create", pattern_create},
    {"pattern_describe", pattern_describe},
    {"pattern_matches", pattern_matches},
    {"pattern_locate", pattern_locate},
    {"sparse_describe", sparse_describe},
    {"sparse_copy", sparse_copy},
    {"sparse_set_values", sparse_set_values},
    {"sparse_values", sparse_values},
    {"sparse_transpose", sparse_transpose},
    {"sparse_convert", sparse_convert},
    {"sparse_from_dense", sparse_from_dense},
    {"sparse_to_dense", sparse_to_dense},
    {"sparse_diagonal", sparse_diagonal},
    {"sparse_export", sparse_export},
    {"read_sparse", read_sparse},
    {"read_dense", read_dense},
    {"write_sparse", write_sparse},
    {"write_dense", write_dense},
    {0},
};
