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

void time_products(const workload *w);

/* The peer's fastest algorithm, after its own preparation; zeros if it has none. */
timing peer_product(const workload *w, const product *p, plain_matrix a, nz_dense b, nz_dense c);
