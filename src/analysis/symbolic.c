#include "analysis/symbolic.h"

#include "analysis/fronts.h"
#include "analysis/stages.h"
#include "analysis/transpose.h"

static bool is_identity(const int32_t *permutation, int32_t n)
{
    for (int32_t i = 0; permutation && i < n; i++)
        if (permutation[i] != i)
            return false;
    return true;
}

/* Adds what only LU has: columns that differ from the rows, a matching and stages. */
static nz_status pose_unsymmetric(nz_context *ctx, nz_pool *pool, nz_problem *problem)
{
    int32_t n = problem->a.rows;
    const int32_t *matched_row = problem->request->matched_row;
    RETURN_IF_FAILED(nz_transpose_square(ctx, pool, &problem->a, &problem->transposed));
    if (!is_identity(matched_row, n)) {
        int32_t *inverse = nz_take(ctx, pool, n, sizeof *inverse);
        if (!inverse)
            return nz_out_of_memory(ctx);
        for (int32_t j = 0; j < n; j++)
            inverse[matched_row[j]] = j;
        problem->row_of = matched_row;
        problem->unknown_of_row = inverse;
    }
    return nz_find_stages(ctx, pool, problem);
}

nz_status nz_symbolic_create(nz_context *ctx, const nz_csr *a, const nz_analysis_request *request,
                             nz_symbolic **out)
{
    nz_status status;
    nz_pool pool = {0}, scratch = {0}, graph_pool = {0};
    nz_problem problem = {.request = request, .a = *a, .transposed = *a, .stages = 1};
    nz_quotient quotient;
    nz_elimination elimination = {0};
    nz_layout layout;
    nz_symbolic *symbolic = nz_take_zero(ctx, &pool, 1, sizeof *symbolic);
    if (!symbolic)
        return nz_out_of_memory(ctx);
    symbolic->pool = pool;

    if (request->kind == NZ_KIND_LU)
        TRY(pose_unsymmetric(ctx, &scratch, &problem));
    bool merge_twins = nz_orders_graph(request->ordering) && !request->keep_order;
    TRY(nz_quotient_create(ctx, &graph_pool, &problem, merge_twins, &quotient));
    TRY(nz_choose_elimination(ctx, &problem, &quotient, &elimination));
    TRY(nz_progress(ctx, "analysis", 0.8));
    TRY(nz_lay_out_fronts(ctx, &scratch, &problem, &quotient, &elimination, symbolic, &layout));
    nz_pool_free(&elimination.pool);
    nz_pool_free(&graph_pool);
    TRY(nz_list_entries(ctx, &problem, &layout, symbolic));
    TRY(nz_build_borders(ctx, &layout, symbolic));
    *out = symbolic;
    symbolic = NULL;
done:
    nz_symbolic_destroy(symbolic);
    nz_pool_free(&elimination.pool);
    nz_pool_free(&graph_pool);
    nz_pool_free(&scratch);
    return status;
}

void nz_symbolic_destroy(nz_symbolic *symbolic)
{
    if (symbolic)
        nz_pool_free(&symbolic->pool);
}
