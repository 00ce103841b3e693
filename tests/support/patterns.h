/* Patterns and cost models for the tests of analysis. */
#pragma once

#include "analysis/symbolic.h"

/* Entries in any order, with repeats; start from {0}. */
typedef struct entry_bag {
    int64_t count, capacity;
    uint64_t *keys;
} entry_bag;

void bag_add(entry_bag *bag, int32_t row, int32_t col);
void bag_add_both(entry_bag *bag, int32_t row, int32_t col);

/* Empties the bag into an n by n pattern, for pattern_free. */
nz_csr bag_to_pattern(entry_bag *bag, int32_t n);
void pattern_free(nz_csr *a);

/* For transpose_free, before `a` is freed. */
nz_transpose pattern_transpose(const nz_csr *a);
void transpose_free(const nz_csr *a, nz_transpose *transpose);

/* nz_symbolic_create, with the transpose that LU needs. */
nz_status analyze_pattern(nz_context *ctx, const nz_csr *a, const nz_analysis_request *request,
                          nz_symbolic **out);

/* About `per_row` entries in each row, and each diagonal entry with probability `diagonal`. */
nz_csr random_pattern(uint64_t *seed, int32_t n, double per_row, double diagonal, bool symmetric);

/* A five-point grid with `block` unknowns at each point. */
nz_csr grid_pattern(int32_t side, int32_t block);

void random_permutation(uint64_t *seed, int32_t n, int32_t *permutation);

/* One model that merges little, and one that pays dearly for each front and each tile of 32. */
extern const nz_cost_model cpu_like_cost, gpu_like_cost;
