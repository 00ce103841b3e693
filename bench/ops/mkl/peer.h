/* What the families share of MKL. */
#pragma once

#include "../products.h"

#include <mkl_spblas.h>

enum { PROMISED_CALLS = 10000 };
static const struct matrix_descr general = {.type = SPARSE_MATRIX_TYPE_GENERAL};

/* A handle on the arrays. */
sparse_matrix_t peer_matrix(plain_matrix a);
