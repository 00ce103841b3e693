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
