/* The one form in which the library's insides see a pattern. */
#pragma once

#include <stdint.h>

/* A function for host and GPU code alike. */
#ifdef __CUDACC__
#define NZ_ANYWHERE static inline __host__ __device__
#else
#define NZ_ANYWHERE static inline
#endif

/* A view of the whole matrix, with both triangles: base 0, columns ascending, no duplicates. */
typedef struct nz_csr {
    int32_t rows, cols;
    const int64_t *start; /* rows + 1 */
    const int32_t *col;
} nz_csr;

/* A pattern by columns. Entry p of `csr`, in its column i, is entry offset[p] of the pattern's row
 * i. If the pattern is symmetric, `csr` has the pattern's own arrays. */
typedef struct nz_transpose {
    nz_csr csr;
    const int32_t *offset;
} nz_transpose;

/* The place of entry (i, j), or where it would stand in row i. */
NZ_ANYWHERE int64_t nz_csr_find(const nz_csr *a, int32_t i, int32_t j)
{
    int64_t low = a->start[i], high = a->start[i + 1];
    while (low < high) {
        int64_t middle = (low + high) >> 1;
        if (a->col[middle] < j)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The place of entry (i, j), or -1. */
NZ_ANYWHERE int64_t nz_csr_entry(const nz_csr *a, int32_t i, int32_t j)
{
    int64_t p = nz_csr_find(a, i, j);
    return p < a->start[i + 1] && a->col[p] == j ? p : -1;
}
