#include "support/patterns.h"

#include "support/test.h"

#include <stdlib.h>

void bag_add(entry_bag *bag, int32_t row, int32_t col)
{
    if (bag->count == bag->capacity) {
        bag->capacity = 2 * bag->capacity + 64;
        uint64_t *keys = realloc(bag->keys, (size_t)bag->capacity * sizeof *keys);
        assert_non_null(keys);
        bag->keys = keys;
    }
    bag->keys[bag->count++] = (uint64_t)row << 32 | (uint32_t)col;
}

void bag_add_both(entry_bag *bag, int32_t row, int32_t col)
{
    bag_add(bag, row, col);
    bag_add(bag, col, row);
}

static int compare_keys(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

nz_csr bag_to_pattern(entry_bag *bag, int32_t n)
{
    int64_t *start = calloc((size_t)n + 1, sizeof *start), count = 0;
    int32_t *col = calloc((size_t)bag->count + 1, sizeof *col);
    if (bag->count > 0)
        qsort(bag->keys, (size_t)bag->count, sizeof *bag->keys, compare_keys);
    for (int64_t k = 0; k < bag->count; k++) {
        if (k == 0 || bag->keys[k] != bag->keys[k - 1]) {
            start[(bag->keys[k] >> 32) + 1]++;
            col[count++] = (int32_t)(uint32_t)bag->keys[k];
        }
    }
    for (int32_t i = 0; i < n; i++)
        start[i + 1] += start[i];
    free(bag->keys);
    *bag = (entry_bag){0};
    return (nz_csr){n, n, start, col};
}

void pattern_free(nz_csr *a)
{
    free((void *)a->start);
    free((void *)a->col);
}

nz_transpose pattern_transpose(const nz_csr *a)
{
    int32_t n = a->rows;
    entry_bag bag = {0};
    for (int32_t i = 0; i < n; i++)
        for (int64_t k = a->start[i]; k < a->start[i + 1]; k++)
            bag_add(&bag, a->col[k], i);
    nz_csr t = bag_to_pattern(&bag, n);
    int32_t *offset = calloc((size_t)a->start[n] + 1, sizeof *offset);
    bool symmetric = true;
    for (int32_t j = 0; j < n; j++) {
        for (int64_t k = t.start[j]; k < t.start[j + 1]; k++) {
            offset[k] = (int32_t)(nz_csr_find(a, t.col[k], j) - a->start[t.col[k]]);
            symmetric &= nz_csr_entry(a, j, t.col[k]) >= 0;
        }
    }
    if (symmetric)
        pattern_free(&t);
    return (nz_transpose){symmetric ? *a : t, offset};
}

void transpose_free(const nz_csr *a, nz_transpose *transpose)
{
    if (transpose->csr.start != a->start)
        pattern_free(&transpose->csr);
    free((void *)transpose->offset);
}

nz_status analyze_pattern(nz_context *ctx, const nz_csr *a, const nz_analysis_request *request,
                          nz_symbolic **out)
{
    nz_analysis_request complete = *request;
    complete.transpose =
        request->kind == NZ_KIND_LU ? pattern_transpose(a) : (nz_transpose){.csr = *a};
    nz_status status = nz_symbolic_create(ctx, a, &complete, out);
    transpose_free(a, &complete.transpose);
    return status;
}

nz_csr random_pattern(uint64_t *seed, int32_t n, double per_row, double diagonal, bool symmetric)
{
    entry_bag bag = {0};
    for (int32_t i = 0; i < n; i++)
        if (random_uniform(seed, 0, 1) < diagonal)
            bag_add(&bag, i, i);
    for (int64_t k = (int64_t)(n * per_row / (symmetric ? 2 : 1)); k > 0; k--) {
        int32_t i = (int32_t)random_below(seed, n), j = (int32_t)random_below(seed, n);
        if (i != j)
            (symmetric ? bag_add_both : bag_add)(&bag, i, j);
    }
    return bag_to_pattern(&bag, n);
}

static void add_block(entry_bag *bag, int32_t from, int32_t to, int32_t block)
{
    for (int32_t k = 0; k < block * block; k++)
        bag_add_both(bag, from * block + k / block, to * block + k % block);
}

nz_csr grid_pattern(int32_t side, int32_t block)
{
    entry_bag bag = {0};
    for (int32_t point = 0; point < side * side; point++) {
        add_block(&bag, point, point, block);
        if (point % side > 0)
            add_block(&bag, point, point - 1, block);
        if (point >= side)
            add_block(&bag, point, point - side, block);
    }
    return bag_to_pattern(&bag, side * side * block);
}

void random_permutation(uint64_t *seed, int32_t n, int32_t *permutation)
{
    for (int32_t i = 0; i < n; i++) {
        int32_t j = (int32_t)random_below(seed, i + 1);
        permutation[i] = i;
        permutation[i] = permutation[j];
        permutation[j] = i;
    }
}

static double front_flops(double pivots, double border)
{
    return pivots * (pivots * pivots / 3 + pivots * border + border * border);
}

static double cpu_like_work(nz_kind kind, int32_t pivots, int32_t border)
{
    (void)kind;
    double rows = (double)pivots + border;
    return (5e-8 + 4e-10 * rows * rows + 3e-11 * front_flops(pivots, border)) / 8;
}

static double cpu_like_span(nz_kind kind, int32_t pivots, int32_t border)
{
    return 8 * cpu_like_work(kind, pivots, border);
}

static double gpu_like_work(nz_kind kind, int32_t pivots, int32_t border)
{
    (void)kind;
    int32_t tiles = (pivots + border + 31) / 32;
    return 1e-8 * tiles * tiles + 5e-14 * front_flops(pivots, border);
}

static double gpu_like_span(nz_kind kind, int32_t pivots, int32_t border)
{
    (void)kind, (void)border;
    return 5e-6 + 2e-7 * pivots;
}

const nz_cost_model cpu_like_cost = {cpu_like_work, cpu_like_span, INT32_MAX, 0};
const nz_cost_model gpu_like_cost = {gpu_like_work, gpu_like_span, 4, 0};
