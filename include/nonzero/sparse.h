/* Sparse matrices: an immutable, shared pattern, and values in the caller's own entry order. */
#pragma once

#include "dense.h"

typedef struct nz_pattern nz_pattern;
typedef struct nz_sparse nz_sparse;

typedef enum nz_format { NZ_CSR, NZ_CSC, NZ_COO, NZ_BSR, NZ_BSC } nz_format;
typedef enum nz_index_type { NZ_INT32, NZ_INT64 } nz_index_type;
typedef enum nz_symmetry { NZ_GENERAL, NZ_SYMMETRIC, NZ_HERMITIAN } nz_symmetry;

/* What is stored of a symmetric or Hermitian matrix; a triangle includes the diagonal. */
typedef enum nz_triangle { NZ_BOTH, NZ_LOWER, NZ_UPPER } nz_triangle;

typedef enum nz_ownership {
    NZ_COPY,   /* the matrix keeps its own values, on the context's device */
    NZ_BORROW, /* every call reads the caller's array afresh */
} nz_ownership;

/* The dense blocks of BSR and BSC, whose shape divides the matrix's. A size of 0 means 1. */
typedef struct nz_blocks {
    int32_t rows, cols;
    bool column_major; /* the order of a block's values; by default row by row */
} nz_blocks;

/* The caller's index arrays. Entries may come in any order; duplicates are summed, and stored
 * zeros stay. Rows and columns number at most 2^31 - 2 each, over all members of a batch.
 *
 * BSR and BSC are CSR and CSC whose entries are blocks: the indices and `entries` count blocks,
 * while `rows` and `cols` count scalars. Both triangles must be stored. */
typedef struct nz_indices {
    nz_format format;
    int64_t rows, cols;
    int64_t entries; /* as stored, with duplicates and ignored entries */
    const void *row; /* CSR: rows + 1 offsets. Otherwise the row of each entry. */
    const void *col; /* CSC: cols + 1 offsets. Otherwise the column of each entry. */
    nz_index_type index_type;
    int base;         /* 0 or 1, for offsets too */
    nz_device device; /* where `row` and `col` lie */
    nz_symmetry symmetry;
    nz_triangle triangle;       /* an entry in the other triangle is an error... */
    bool ignore_other_triangle; /* ...unless this is set */
    nz_blocks blocks;

    /* A batch of matrices with a pattern each. Their entries follow one another, and so do their
     * offsets, which start afresh from `base`. `entries` is the total. */
    int64_t batch;
    const int64_t *batch_start; /* host memory: batch + 1 places, from 0; NULL for equal shares */

    /* NZ_BORROW may spare a copy. It promises that the arrays stay unchanged until the pattern is
     * gone, with every matrix and solver that holds it. nz_sparse_create then borrows the values
     * too. */
    nz_ownership ownership;
    int64_t reserved[8];
} nz_indices;

typedef struct nz_pattern_info {
    int64_t rows, cols;   /* of one member */
    int64_t entries;      /* values that the caller supplies */
    int64_t nnz;          /* of the whole matrix: mirrored, with duplicates merged */
    nz_symmetry symmetry; /* as declared */
    nz_blocks blocks;     /* 1 by 1 unless made from BSR or BSC */
    int64_t batch; /* members with a pattern each, over which `entries` and `nnz` are summed */
    int64_t reserved[8];
} nz_pattern_info;

/* Checks and copies the indices, on the device where they lie. NZ_ERR_INVALID names the first entry
 * at fault. */
NZ_API nz_status nz_pattern_create(nz_context *ctx, const nz_indices *indices, nz_pattern **out);

/* Says whether the indices describe `pattern`, with its entries in the same order and the same
 * declarations, so that their values may be used on it. Sorted indices are only read, and then
 * faulty ones just do not match; others are checked as by nz_pattern_create. */
NZ_API nz_status nz_pattern_matches(nz_context *ctx, nz_pattern *pattern, const nz_indices *indices,
                                    bool *matches);

/* Takes another reference, for nz_pattern_destroy to drop, and returns `pattern`. */
NZ_API nz_pattern *nz_pattern_share(nz_pattern *pattern);

/* Drops the caller's reference; matrices and solvers hold their own. */
NZ_API void nz_pattern_destroy(nz_pattern *pattern);
NZ_API nz_pattern_info nz_pattern_describe(const nz_pattern *pattern);

/* Says where each of the caller's values lies: in row[k] and col[k] of its member, counted from 0.
 * first[k] is the first entry in that cell, and so k unless the entry is a duplicate.
 *
 * The arrays lie in host memory and have nz_pattern_info.entries elements. Returns NZ_ERR_INVALID
 * for a pattern that stores one triangle, since an entry then lies in two cells. */
NZ_API nz_status nz_pattern_locate(nz_context *ctx, nz_pattern *pattern, int64_t *row, int64_t *col,
                                   int64_t *first);

/* Makes a matrix from copies of the indices and of `values`, a vector with one value an entry, or
 * a block of them. A batch of vectors gives a batch of matrices that share the pattern. */
NZ_API nz_status nz_sparse_create(nz_context *ctx, const nz_indices *indices, nz_dense values,
                                  nz_sparse **out);

/* Makes a matrix on an existing pattern. Borrowed values must outlive their use. */
NZ_API nz_status nz_sparse_on_pattern(nz_context *ctx, nz_pattern *pattern, nz_dense values,
                                      nz_ownership ownership, nz_sparse **out);

/* Copies a matrix into host memory or onto the context's GPU. The pattern is shared. */
NZ_API nz_status nz_sparse_copy(nz_context *ctx, const nz_sparse *a, nz_device device,
                                nz_sparse **out);
NZ_API void nz_sparse_destroy(nz_sparse *a);

/* Gives the matrix new values of the same type, in the original entry order. A matrix that owns
 * its values copies them, and one that borrows now borrows these. */
NZ_API nz_status nz_sparse_set_values(nz_context *ctx, nz_sparse *a, nz_dense values);

/* The pattern, and the values in the caller's entry order. Both last as long as `a` and must not be
 * destroyed. Values that `a` owns are read-only. */
NZ_API nz_pattern *nz_sparse_pattern(const nz_sparse *a);
NZ_API nz_dense nz_sparse_values(const nz_sparse *a);

/* The next three make matrices that own their values, on the context's device. Their entries are in
 * the order of CSR, or of `format`, sorted, without duplicates, and with both triangles. */

/* op(A). It has A's blocks, transposed. */
NZ_API nz_status nz_sparse_transpose(nz_context *ctx, const nz_sparse *a, nz_op op,
                                     nz_sparse **out);

/* A in another format. With BSR and BSC, the blocks that hold an entry are filled up with zeros. */
NZ_API nz_status nz_sparse_convert(nz_context *ctx, const nz_sparse *a, nz_format format,
                                   nz_blocks blocks, nz_sparse **out);

/* The entries of a dense matrix that are not zero. A batch gives a pattern for each member. */
NZ_API nz_status nz_sparse_from_dense(nz_context *ctx, nz_dense dense, nz_sparse **out);

/* Makes a matrix that stores every entry of `dense`, zeros too, for a solver to factor. */
NZ_API nz_status nz_sparse_create_full(nz_context *ctx, nz_dense dense, nz_sparse **out);

/* Gives new values to a matrix that stores every entry. */
NZ_API nz_status nz_sparse_set_full(nz_context *ctx, nz_sparse *a, nz_dense dense);

/* Writes A into a dense matrix of its shape, type and batch. */
NZ_API nz_status nz_sparse_to_dense(nz_context *ctx, const nz_sparse *a, nz_dense dense);

/* Writes the diagonal, with zeros where it is not stored, to a vector of A's type and batch. */
NZ_API nz_status nz_sparse_diagonal(nz_context *ctx, const nz_sparse *a, nz_dense diagonal);

/* Where and how to write indices; the fields mean what they do in nz_indices. There are nnz
 * entries, or nnz / (rows * cols of a block) in BSR and BSC, which have the matrix's own blocks. */
typedef struct nz_index_arrays {
    nz_format format;
    void *row, *col; /* either may be NULL */
    nz_index_type index_type;
    int base;
    nz_device device;
    bool column_major_blocks;
    int64_t *batch_start; /* host memory; may be NULL */
    int64_t reserved[8];
} nz_index_arrays;

/* Writes the whole matrix, sorted and without duplicates; COO goes row by row. `values` is a vector
 * of nnz, of the matrix's type and batch. NZ_ERR_LIMIT if an offset would not fit its type. */
NZ_API nz_status nz_sparse_export(nz_context *ctx, const nz_sparse *a, const nz_index_arrays *to,
                                  nz_dense values);

/* Writes the whole matrix as sorted CSR with base 0: rows + 1 offsets and nnz columns in host
 * memory, and nnz values of the matrix's type on either device. */
NZ_API nz_status nz_sparse_to_csr(nz_context *ctx, const nz_sparse *a, int64_t *row_start,
                                  int64_t *col, nz_dense values);
