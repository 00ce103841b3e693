/* The kernels of products, compiled once for each instruction set. */
#pragma once

#include "cpu/isa.h"
#include "cpu/products/plan.h"

nz_status nz_cpu_multiply(nz_context *ctx, const nz_product_job *job, nz_isa isa);

typedef struct nz_cache_fit {
    bool is_large;     /* A does not fit the caches, and is asked for ahead */
    bool is_far;       /* likewise B */
    bool keeps_order;  /* of a matrix product's rows, which wait for B more than for branches */
    bool bypass_cache; /* the result is too large to be of use there */
} nz_cache_fit;

/* Some rows of one member of a job. */
typedef struct nz_product_part {
    const nz_product_job *job;
    const int64_t *start;
    const int32_t *col;
    void *values, *b, *c;
    int64_t first, past;
    nz_cache_fit fit;
} nz_product_part;

typedef void nz_product_kernel(const nz_product_part *part);

/* By the type in which the sparse matrix's values are computed with. */
extern nz_product_kernel *const nz_baseline_products[], *const nz_avx2_products[],
                                                            *const nz_avx512_products[];
