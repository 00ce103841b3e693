/* Statuses, scalar types and devices. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define NZ_API extern "C" __attribute__((visibility("default")))
#else
#define NZ_API __attribute__((visibility("default")))
#endif

typedef enum nz_status {
    NZ_OK = 0,
    /* The result was written and its backward error is small, but the matrix is singular to working
     * precision, so it may have no correct digit. */
    NZ_NEAR_SINGULAR = 1,

    /* The problem cannot be solved as asked. */
    NZ_ERR_SINGULAR = 10,
    NZ_ERR_NOT_POSITIVE_DEFINITE = 11,
    NZ_ERR_NOT_SYMMETRIC = 12,
    NZ_ERR_INACCURATE = 13, /* no answer passed the check of its residual */
    NZ_ERR_NOT_FINITE = 14, /* NaN or infinity in the input */

    /* The call is wrong. */
    NZ_ERR_INVALID = 20,
    NZ_ERR_SHAPE = 21,
    NZ_ERR_TYPE = 22,
    NZ_ERR_PATTERN = 23, /* not the pattern that was analyzed */
    NZ_ERR_STATE = 24,   /* such as a solve without a factorization */
    NZ_ERR_LIMIT = 25,   /* past a stated limit of size */
    NZ_ERR_FORMAT = 26,  /* a malformed file */

    /* The surroundings failed. */
    NZ_ERR_MEMORY = 30,
    NZ_ERR_NO_DEVICE = 31,
    NZ_ERR_DEVICE = 32,
    NZ_ERR_IO = 33,
    NZ_ERR_CANCELLED = 34,
} nz_status;

/* A complex number is its real part followed by its imaginary part, as in C and C++. The 16-bit
 * types are for storage: sparse products and sums accumulate them in float32, and solvers and dense
 * arithmetic refuse them. */
typedef enum nz_type {
    NZ_FLOAT64,
    NZ_FLOAT32,
    NZ_COMPLEX128,
    NZ_COMPLEX64,
    NZ_FLOAT16,
    NZ_BFLOAT16,
} nz_type;

/* A coefficient such as alpha or beta, or one entry of a matrix of any type. A coefficient of real
 * data must be real. */
typedef struct nz_scalar {
    double re, im;
} nz_scalar;

static inline nz_scalar nz_complex(double re, double im)
{
    nz_scalar scalar = {re, im};
    return scalar;
}

static inline nz_scalar nz_real(double re)
{
    return nz_complex(re, 0);
}

/* Where work runs, and where an array lies: NZ_CPU is host memory. */
typedef enum nz_device { NZ_CPU, NZ_CUDA } nz_device;

/* The names of the devices in that order, and then NULL. */
NZ_API const char *const *nz_device_names(void);

/* op(A) is A, its transpose or its conjugate transpose. */
typedef enum nz_op { NZ_OP_NONE, NZ_OP_TRANSPOSE, NZ_OP_ADJOINT } nz_op;

/* The library's version, as "major.minor.patch". */
NZ_API const char *nz_version(void);

/* A short, stable name in lower case, such as "ok" or "not_positive_definite". */
NZ_API const char *nz_status_name(nz_status status);

/* Bytes in one scalar; 0 if `type` is not an nz_type. */
NZ_API size_t nz_type_size(nz_type type);
