/* The one form in which the library's insides see a pattern. */
#pragma once

#include <stdint.h>

/* A view of the whole matrix, with both triangles: base 0, columns ascending, no duplicates. */
typedef struct nz_csr {
    int32_t rows, cols;
    const int64_t *start; /* rows + 1 */
    const int32_t *col;
} nz_csr;
