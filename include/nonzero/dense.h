/* Dense matrices and vectors are plain views, passed by value. */
#pragma once

#include "context.h"

/* Entry (i, j) is data[i * row_stride + j * col_stride]. Strides count scalars, and may be
 * negative, or zero in an input. A GPU context also takes views of host memory, and copies. */
typedef struct nz_dense {
    void *data;
    nz_type type;
    nz_device device; /* where `data` lies */
    int64_t rows, cols;
    int64_t row_stride, col_stride;
    void *owner; /* set by nz_dense_create; NULL in a view of the caller's memory */
    /* Member m of a batch of matrices starts at data[m * batch_stride]. A batch of 0 or 1 is one
     * matrix, which an operation on batches uses for every member. */
    int64_t batch, batch_stride;
    bool read_only; /* no function takes it, or a part of it, as an output */
} nz_dense;

/* Tells GCC that making a view does not read the memory, which may not be set yet. */
#if defined(__GNUC__) && __GNUC__ >= 11
#define NZ_UNREAD(argument) __attribute__((access(none, argument)))
#else
#define NZ_UNREAD(argument)
#endif

/* Views of the caller's memory, without gaps. The library writes only through output views. */
NZ_API nz_dense nz_vector(nz_device device, nz_type type, int64_t rows, const void *data)
    NZ_UNREAD(4);
NZ_API nz_dense nz_column_major(nz_device device, nz_type type, int64_t rows, int64_t cols,
                                const void *data) NZ_UNREAD(5);
NZ_API nz_dense nz_row_major(nz_device device, nz_type type, int64_t rows, int64_t cols,
                             const void *data) NZ_UNREAD(5);

/* `count` >= 1 matrices like `first`, each `stride` scalars after the one before. */
NZ_API nz_dense nz_batch(nz_dense first, int64_t count, int64_t stride);

/* One matrix of a batch, counted from 0. */
NZ_API nz_dense nz_member(nz_dense batch, int64_t member);

/* Parts of a matrix, or of each member of a batch. A part out of range has a negative size, and so
 * is refused by whatever gets it. The diagonal is a column. */
NZ_API nz_dense nz_column(nz_dense view, int64_t col);
NZ_API nz_dense nz_column_range(nz_dense view, int64_t first, int64_t count);
NZ_API nz_dense nz_row_range(nz_dense view, int64_t first, int64_t count);
NZ_API nz_dense nz_submatrix(nz_dense view, int64_t row, int64_t col, int64_t rows, int64_t cols);
NZ_API nz_dense nz_diagonal_of(nz_dense view);
NZ_API nz_dense nz_transposed(nz_dense view);

/* An input of this shape that repeats the one row, column or entry of `view`. */
NZ_API nz_dense nz_broadcast(nz_dense view, int64_t rows, int64_t cols);

/* Allocates a column-major matrix of zeros, in host memory or on the context's GPU. */
NZ_API nz_status nz_dense_create(nz_context *ctx, nz_device device, nz_type type, int64_t rows,
                                 int64_t cols, nz_dense *out);

/* Changes the number of columns of what nz_dense_create made, keeping their contents; new ones are
 * zero. The matrix moves, so older views of it must not be used. */
NZ_API nz_status nz_dense_resize(nz_context *ctx, nz_dense *dense, int64_t cols);

/* Frees what nz_dense_create allocated, and empties the view. Other views are only emptied. */
NZ_API void nz_dense_destroy(nz_dense *dense);

/* Copies between views of one shape, also from one device to the other. Precision is converted,
 * and real may go to complex. Host memory has been read or written on return; a copy within the GPU
 * is only queued. */
NZ_API nz_status nz_dense_copy(nz_context *ctx, nz_dense from, nz_dense to);
