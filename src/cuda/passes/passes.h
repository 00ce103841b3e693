/* The passes of core/matrix_ops.h on the GPU: one launch each. */
#pragma once

#include "core/lanes.h"
#include "core/matrix_ops.h"

#define NZ_DECLARE_PASS(name) __typeof__(*((nz_matrix_ops *)0)->name) nz_cuda_pass_##name

/* values.cu */
NZ_DECLARE_PASS(assemble);
NZ_DECLARE_PASS(shift);
NZ_DECLARE_PASS(survey);
NZ_DECLARE_PASS(rescale);

/* vectors.cu */
NZ_DECLARE_PASS(combine);
NZ_DECLARE_PASS(column_norms);
NZ_DECLARE_PASS(gather);
NZ_DECLARE_PASS(scatter);

/* check.cu */
NZ_DECLARE_PASS(residual);
NZ_DECLARE_PASS(deliver);
NZ_DECLARE_PASS(worst);
nz_status nz_cuda_pass_sift(nz_context *ctx, const nz_sieve *sieve, uint8_t *skip);

#undef NZ_DECLARE_PASS
