#include "cuda/passes/passes.h"

const nz_matrix_ops nz_cuda_matrix_ops = {
    .combine = nz_cuda_pass_combine,
    .column_norms = nz_cuda_pass_column_norms,
    .assemble = nz_cuda_pass_assemble,
    .shift = nz_cuda_pass_shift,
    .survey = nz_cuda_pass_survey,
    .rescale = nz_cuda_pass_rescale,
    .gather = nz_cuda_pass_gather,
    .scatter = nz_cuda_pass_scatter,
    .residual = nz_cuda_pass_residual,
    .deliver = nz_cuda_pass_deliver,
    .worst = nz_cuda_pass_worst,
};
