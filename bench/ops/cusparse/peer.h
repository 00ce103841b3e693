/* What the families share of cuSPARSE. It works on the default stream, as our context does. */
#pragma once

#include "../harness.h"

#include <cuda_runtime.h>
#include <cusparse.h>

extern cusparseHandle_t handle;

typedef struct peer_type {
    cudaDataType stored, computed;
    const void *one, *zero;
} peer_type;

/* Of a real type. */
peer_type peer_type_of(nz_type type);

/* Descriptors of contiguous vectors and of row-major matrices. */
cusparseDnVecDescr_t peer_vector(nz_dense view);
cusparseDnMatDescr_t peer_dense(nz_dense view);

/* Work buffers come from a pool that stays warm; free them with cudaFreeAsync. */
void *peer_buffer(size_t bytes);
