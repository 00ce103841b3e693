/* A fill-reducing order alone: that which an analysis for Cholesky would take. */
#include "solver/solver.h"

nz_status nz_order(nz_context *ctx, const nz_pattern *pattern, nz_ordering ordering,
                   int64_t *permutation)
{
    NZ_ENTER(ctx, pattern && (permutation || pattern->info.rows == 0));
    int32_t n = (int32_t)pattern->info.rows;
    if ((unsigned)ordering >= NZ_ORDERING_GIVEN)
        return nz_fail(ctx, NZ_ERR_INVALID, "%d is not an ordering that can be computed",
                       (int)ordering);
    if (n != pattern->info.cols)
        return nz_fail(ctx, NZ_ERR_SHAPE, "only a square pattern can be ordered");
    nz_analysis_request request = {
        .kind = NZ_KIND_CHOLESKY, .cost = &ctx->backend->engine->cost, .ordering = ordering};
    nz_status status;
    nz_pattern *symmetric = NULL;
    nz_symbolic *symbolic = NULL;
    nz_structure host;
    TRY(nz_pattern_complete(ctx, (nz_pattern *)pattern, true, false, &symmetric));
    TRY(nz_pattern_structure(ctx, symmetric, NZ_CPU, false, &host));
    if (n > 0 && ordering != NZ_ORDERING_NATURAL)
        TRY(nz_symbolic_create(ctx, &host.csr, &request, &symbolic));
    for (int32_t k = 0; k < n; k++)
        permutation[k] = symbolic ? symbolic->col_order[k] : k;
done:
    nz_symbolic_destroy(symbolic);
    nz_pattern_destroy(symmetric);
    return status;
}
