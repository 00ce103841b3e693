/* Products, sums and triangular solves. */
#include "arrays.h"
#include "context.h"
#include "handles.h"
#include "indices.h"

static nz_product_options take_product_options(call *c)
{
    nz_product_options options = {.op_a = take_op(c)};
    options.op_b = take_op(c);
    options.swap = take_flag(c);
    options.plan = take_flag(c);
    return options;
}

static PyObject *multiply(call *c)
{
    take_context(c);
    const nz_sparse *a = take_sparse(c);
    nz_product_options options = take_product_options(c);
    nz_scalar alpha = take_scalar(c), beta = take_scalar(c);
    nz_dense b, product;
    take_pair(c, options.swap, &b, &product);
    RUN(c, nz_multiply(c->ctx, &options, alpha, a, b, beta, product));
    return NULL;
}

static PyObject *multiply_once(call *c)
{
    take_context(c);
    nz_indices a = take_indices(c, false);
    nz_dense values = take_vectors(c), b, product;
    nz_product_options options = take_product_options(c);
    nz_scalar alpha = take_scalar(c), beta = take_scalar(c);
    take_pair(c, options.swap, &b, &product);
    RUN(c, nz_multiply_once(c->ctx, &options, alpha, &a, values, b, beta, product));
    return NULL;
}

static PyObject *multiply_sampled(call *c)
{
    take_context(c);
    nz_sparse *product = take_sparse(c);
    nz_product_options options = take_product_options(c);
    nz_scalar alpha = take_scalar(c), beta = take_scalar(c);
    nz_dense a = take_dense(c), b = take_dense(c);
    RUN(c, nz_multiply_sampled(c->ctx, &options, alpha, a, b, beta, product));
    return NULL;
}

static PyObject *triangular_solve(call *c)
{
    take_context(c);
    const nz_sparse *a = take_sparse(c);
    nz_triangular_options options = {.triangle = take_flag(c) ? NZ_LOWER : NZ_UPPER};
    options.op = take_op(c);
    options.unit_diagonal = take_flag(c);
    nz_dense b, x;
    take_pair(c, false, &b, &x);
    RUN(c, nz_triangular_solve(c->ctx, &options, nz_real(1), a, b, x));
    return NULL;
}

/* op(A) op(B) + D, where D may be NULL. */
typedef struct {
    nz_op op_a, op_b;
    const nz_sparse *a, *b, *d;
} terms;

static const nz_sparse *take_optional(call *c)
{
    return take_none(c) ? NULL : take_sparse(c);
}

static terms take_terms(call *c)
{
    terms t = {.op_a = take_op(c)};
    t.a = take_sparse(c);
    t.op_b = take_op(c);
    t.b = take_sparse(c);
    t.d = take_optional(c);
    return t;
}

/* This and the next give a new matrix, unless they are given one to write into. */
static PyObject *sparse_multiply(call *c)
{
    take_context(c);
    terms t = take_terms(c);
    nz_scalar alpha = take_scalar(c), beta = take_scalar(c);
    nz_sparse *into = take_none(c) ? NULL : take_sparse(c), *made = NULL;
    RUN(c, into ? nz_sparse_multiply_into(c->ctx, alpha, t.op_a, t.a, t.op_b, t.b, beta, t.d, into)
                : nz_sparse_multiply(c->ctx, alpha, t.op_a, t.a, t.op_b, t.b, beta, t.d, &made));
    return made ? new_handle(c, SPARSE, made) : NULL;
}

static PyObject *sparse_add(call *c)
{
    take_context(c);
    const nz_sparse *a = take_sparse(c), *b = take_sparse(c);
    nz_scalar alpha = take_scalar(c), beta = take_scalar(c);
    nz_sparse *into = take_none(c) ? NULL : take_sparse(c), *made = NULL;
    RUN(c, into ? nz_sparse_add_into(c->ctx, alpha, a, beta, b, into)
                : nz_sparse_add(c->ctx, alpha, a, beta, b, &made));
    return made ? new_handle(c, SPARSE, made) : NULL;
}

static PyObject *sparse_multiply_count(call *c)
{
    take_context(c);
    terms t = take_terms(c);
    int64_t nnz = 0;
    RUN(c, nz_sparse_multiply_count(c->ctx, t.op_a, t.a, t.op_b, t.b, t.d, &nnz));
    return PyLong_FromLongLong(nnz);
}

const binding operation_bindings[] = {
    {"multiply", multiply},
    {"multiply_once", multiply_once},
    {"multiply_sampled", multiply_sampled},
    {"triangular_solve", triangular_solve},
    {"sparse_multiply", sparse_multiply},
    {"sparse_add", sparse_add},
    {"sparse_multiply_count", sparse_multiply_count},
    {0},
};
