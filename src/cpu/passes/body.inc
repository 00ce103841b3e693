/* All passes for one scalar type. Each file uses only those before it. */
#include "cpu/passes/arithmetic.inc"

#include "cpu/passes/wides.inc"

#include "cpu/passes/survey.inc"

#include "cpu/passes/residual.inc"

#include "cpu/passes/block_residual.inc"

#include "cpu/passes/blocks.inc"

static void FN(residual)(void *argument, int64_t begin, int64_t end)
{
    const nz_residual_job *job = argument;
    (job->b.cols > 1 ? FN(residual_of_block) : FN(residual_of_vector))(job, begin, end);
}

static const nz_row_passes FN(passes) = {FN(survey),       FN(residual),      FN(rescale),
                                         FN(gather_block), FN(scatter_block), FN(turn_block)};
