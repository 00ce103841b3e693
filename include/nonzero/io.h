/* Matrix Market files: coordinate and array, every field and symmetry, plain or gzip.
 *
 * Nothing here depends on the locale. Numbers are rounded correctly on reading, and written so that
 * they read back exactly. Messages give the file, the line and the cause. */
#pragma once

#include "sparse.h"

typedef struct nz_read_options {
    bool single_precision; /* NZ_FLOAT32 or NZ_COMPLEX64; a value too large for it is an error */
    /* Lifts the limits that keep a small file from costing much memory or time: on comments and
     * padding, on how far gzip may inflate, and on a dense matrix far larger than its entries. */
    bool trusted;
    int64_t reserved[8];
} nz_read_options;

/* Reads a matrix onto the context's device; `options` may be NULL. It is complex if the file is,
 * and real otherwise, with ones for a pattern. Symmetric and Hermitian files give matrices declared
 * so, and a vector gives one column. Duplicates are summed, and zeros stay, an array's too.
 *
 * Returns NZ_ERR_IO if the file cannot be read, NZ_ERR_FORMAT if it is malformed or could mean two
 * things, and NZ_ERR_LIMIT past a limit. */
NZ_API nz_status nz_read_sparse(nz_context *ctx, const nz_read_options *options, const char *path,
                                nz_sparse **out);

/* The same into a new column-major matrix in host memory, to be freed with nz_dense_destroy. */
NZ_API nz_status nz_read_dense(nz_context *ctx, const nz_read_options *options, const char *path,
                               nz_dense *out);

/* Write a coordinate file or an array file, from either device; with gzip if `path` ends in ".gz".
 *
 * A file appears under its name only when it is complete, so a failure leaves an older one as it
 * was. Symbolic links are followed. Pipes, devices and /dev/stdout are written in place. */
NZ_API nz_status nz_write_sparse(nz_context *ctx, const char *path, const nz_sparse *a);
NZ_API nz_status nz_write_dense(nz_context *ctx, const char *path, nz_dense a);
