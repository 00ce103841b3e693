/* The dense kernels of a back end. Views are checked, plain (see nz_plain_view), not empty, of one
 * type, and in the back end's memory. */
#pragma once

#include "core/backend.h"
#include "core/rows.h"

/* Z = alpha X + beta Y, after nz_line_up. An input is Z itself or does not overlap it. */
typedef struct nz_add_job {
    nz_dense z, x, y; /* x.data is NULL for ones, and y.data for zeros */
    nz_scalar alpha, beta;
} nz_add_job;

/* Such a job moves bits, and may have a 16-bit type. */
NZ_ANYWHERE bool nz_is_copy(const nz_add_job *job)
{
    return job->x.data && !job->y.data && job->alpha.re == 1 && job->alpha.im == 0;
}

typedef enum nz_function {
    NZ_FUNCTION_PRODUCT, /* first those of nz_binary, in its order */
    NZ_FUNCTION_QUOTIENT,
    NZ_FUNCTION_MINIMUM,
    NZ_FUNCTION_MAXIMUM,
    NZ_FUNCTION_ABS, /* then those of nz_unary */
    NZ_FUNCTION_SIGN,
    NZ_FUNCTION_SQRT,
} nz_function;

/* Z = f(X, Y), with operands as for a sum. */
typedef struct nz_map_job {
    nz_dense z, x, y; /* y.data is NULL if f takes one argument */
    nz_function f;
} nz_map_job;

typedef enum nz_reduction {
    NZ_REDUCE_DOT,
    NZ_REDUCE_SQUARES, /* of `scale` times the entries */
    NZ_REDUCE_MODULI,
    NZ_REDUCE_MAXIMUM,
    /* These search a vector for the largest key: `scale` times the entry, or its modulus. A result
     * is the key and its row, as the two parts of an nz_scalar. */
    NZ_REDUCE_FIND,
    NZ_REDUCE_FIND_MODULUS,
} nz_reduction;

typedef struct nz_reduce_job {
    nz_dense x, y; /* after nz_line_up */
    nz_reduction kind;
    double scale;
} nz_reduce_job;

/* The result of no entries. */
NZ_ANYWHERE nz_scalar nz_reduce_nothing(nz_reduction kind)
{
    nz_scalar zero = {0, 0}, not_found = {-INFINITY, INFINITY};
    return kind >= NZ_REDUCE_FIND ? not_found : zero;
}

NZ_ANYWHERE nz_scalar nz_reduce_pair(nz_reduction kind, nz_scalar a, nz_scalar b)
{
    if (kind >= NZ_REDUCE_FIND) {
        bool a_nan = a.re != a.re, b_nan = b.re != b.re;
        bool tied = a.re == b.re || (a_nan && b_nan);
        return (tied ? a.im < b.im : a_nan || a.re > b.re) ? a : b;
    }
    a.re = kind == NZ_REDUCE_MAXIMUM ? nz_worse(a.re, b.re) : a.re + b.re;
    a.im += b.im;
    return a;
}

/* The most partial results of a reduction. How many there are depends on the shape alone. */
enum { NZ_MOST_PARTIALS = 1024 };

/* C = alpha A B + beta C, where C has no more columns than rows. */
typedef struct nz_gemm_job {
    nz_dense a, b, c;
    bool conjugate_a, conjugate_b;
    nz_scalar alpha, beta;
} nz_gemm_job;

/* The same product, as C^T = B^T A^T. */
static inline nz_gemm_job nz_transposed_gemm(nz_gemm_job job)
{
    nz_gemm_job turned = {nz_turned(job.b), nz_turned(job.a), nz_turned(job.c), job.conjugate_b,
                          job.conjugate_a,  job.alpha,        job.beta};
    return turned;
}

struct nz_dense_ops {
    nz_status (*add)(nz_context *ctx, const nz_add_job *job);
    /* A copy between single and double precision. NULL if the general step does as well. */
    nz_status (*convert)(nz_context *ctx, const nz_add_job *job);
    nz_status (*map)(nz_context *ctx, const nz_map_job *job);

    /* Gives its partial results in host memory, to be reduced in order. */
    nz_status (*reduce)(nz_context *ctx, const nz_reduce_job *job, nz_scalar *partial, int *count);

    nz_status (*multiply)(nz_context *ctx, const nz_gemm_job *job);
};
