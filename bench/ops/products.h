/* The rows for products of sparse and dense matrices. */
#pragma once

#include "harness.h"

typedef struct product {
    const char *name;
    nz_type type;
    int width; /* of the row-major dense operands */
    bool transposed;
    bool sampled; /* the pattern's values become those of B C^T */
    bool blocks;  /* the matrix is given as BSR */
} product;

/* Block rows over arrays on the device; CSR has blocks of size 1. */
typedef struct plain_matrix {
    int rows, cells, size;
    int *start, *col;
    nz_dense values;
} plain_matrix;

plain_matrix plain_rows(const workload *w, nz_type type);

/* The largest size of square blocks that are all full, and such blocks with random values. */
int natural_block_size(const csr *a);
plain_matrix plain_blocks(const workload *w, nz_type type, int size);

/* Our copy, for the caller to destroy. */
nz_sparse *adopt(const workload *w, plain_matrix m);

void time_products(const workload *w);

/* The peer's fastest algorithm, after its own preparation; zeros if it has none. */
timing peer_product(const workload *w, const product *p, plain_matrix a, nz_dense b, nz_dense c);
