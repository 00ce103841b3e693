/* The rows for dense operations, with as many entries as the matrix has. The peer of a sum, a dot
 * product or a transposition is a plain copy that moves as many bytes. */
#pragma once

#include "harness.h"

void time_dense(const workload *w);

void peer_copy(void *to, const void *from, size_t bytes);

/* C = A B, or A^T B, all column-major and in float64. */
void peer_dense_product(bool transposed, nz_dense a, nz_dense b, nz_dense c);
