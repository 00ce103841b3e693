/* Judges the findings of a factorization: first what they say of the values, then of the factor. */
#include "solver/solver.h"

bool nz_scaling_is_stale(const nz_solver *solver)
{
    return !(nz_system_imbalance(&solver->system) <= IMBALANCE_ALLOWED);
}

bool nz_needs_scaled_copy(const nz_solver *solver)
{
    const nz_survey *found = &solver->system.found.rows;
    return nz_factors_unscaled(solver) && NZ_MAX(found->scale, found->inverse_scale) >
                                              (nz_is_single(solver->plan.type) ? 0x1p22 : 0x1p200);
}

static nz_status report_asymmetry(nz_context *ctx, const nz_solver *solver, bool hermitian,
                                  const char *why)
{
    const nz_system *system = &solver->system;
    return nz_fail(ctx, NZ_ERR_NOT_SYMMETRIC, "the matrix is not %s, as %s%s",
                   hermitian && nz_is_complex(system->type) ? "Hermitian" : "symmetric", why,
                   system->given->mirrored ? "" : "; if only one triangle is stored, declare that");
}

static nz_status report_dependent(nz_context *ctx, nz_solver *solver, int32_t column)
{
    solver->stats.failed_column = column;
    return nz_fail(ctx, NZ_ERR_SINGULAR,
                   "the matrix is structurally singular: column %d (from 0) can have no pivot",
                   column);
}

/* One of the first `cells` + 1 columns is empty, so the others need no memory. */
static nz_status find_empty_column(nz_context *ctx, const nz_csr *a, int64_t cells, int32_t *column)
{
    bool *used = nz_alloc_zero(ctx, cells + 1, sizeof *used);
    if (!used)
        return nz_out_of_memory(ctx);
    for (int64_t p = 0; p < cells; p++)
        if (a->col[p] <= cells)
            used[a->col[p]] = true;
    for (*column = 0; used[*column];)
        ++*column;
    nz_free(used);
    return NZ_OK;
}

nz_status nz_judge_count(nz_context *ctx, nz_solver *solver, nz_pattern *pattern)
{
    const nz_pattern_info *info = &pattern->info;
    const nz_method method = solver->options.method;
    if (info->rows != info->cols || info->batch > 1 || method == NZ_METHOD_LSTSQ ||
        info->rows - info->nnz <= MOST_DEFICIENCY)
        return NZ_OK;
    nz_structure host;
    int32_t column = 0;
    RETURN_IF_FAILED(nz_pattern_structure(ctx, pattern, NZ_CPU, false, &host));
    RETURN_IF_FAILED(find_empty_column(ctx, &host.csr, info->nnz, &column));
    const nz_status singular = report_dependent(ctx, solver, column);
    solver->last_status = method == NZ_METHOD_CHOLESKY ? NZ_ERR_NOT_POSITIVE_DEFINITE : singular;
    return solver->last_status;
}

nz_status nz_judge_declaration(nz_context *ctx, const nz_solver *solver)
{
    nz_symmetry declared = solver->system.given->info.symmetry;
    RETURN_IF_FAILED(nz_system_check_finite(ctx, &solver->system));
    if (declared != NZ_GENERAL &&
        !nz_symmetry_suits(solver, declared == NZ_HERMITIAN ? NZ_KIND_LDLH : NZ_KIND_LDLT))
        return report_asymmetry(ctx, solver, declared == NZ_HERMITIAN, "was declared");
    return NZ_OK;
}

nz_status nz_judge_values(nz_context *ctx, nz_solver *solver)
{
    nz_kind kind = solver->plan.kind;
    RETURN_IF_FAILED(nz_judge_declaration(ctx, solver));
    if (!nz_symmetry_suits(solver, kind)) {
        nz_method method = solver->options.method;
        nz_kind other = kind == NZ_KIND_LDLT ? NZ_KIND_LDLH : NZ_KIND_LDLT;
        if (nz_may_use_lu(solver) ||
            (method != NZ_METHOD_CHOLESKY && nz_symmetry_suits(solver, other)))
            return nz_fail(ctx, NZ_ERR_INACCURATE,
                           "the matrix has lost the symmetry it was analyzed with");
        return report_asymmetry(ctx, solver, method == NZ_METHOD_CHOLESKY, "the method requires");
    }
    if (kind == NZ_KIND_LU && solver->effort.deficiency > 0)
        return report_dependent(ctx, solver, solver->effort.unmatched);
    return NZ_OK;
}

static nz_status judge_cholesky(nz_context *ctx, nz_solver *solver)
{
    const nz_symbolic *symbolic = solver->plan.symbolic;
    int64_t breakdown = solver->system.found.report.breakdown;
    if (breakdown == 0)
        return NZ_OK;
    int32_t column = symbolic->col_order[symbolic->n - breakdown];
    bool final = solver->options.method == NZ_METHOD_CHOLESKY && !solver->narrow;
    if (final)
        solver->stats.failed_column = column;
    return nz_fail(ctx, final ? NZ_ERR_NOT_POSITIVE_DEFINITE : NZ_ERR_INACCURATE,
                   "the matrix is not positive definite: column %d (from 0) has no positive pivot",
                   column);
}

/* Refinement usually makes up for growth, and a solve that finds otherwise escalates. But inertia
 * is used without a solve, so there growth beyond this limit must pass the probe first. */
static double trusted_multiplier(const nz_solver *solver)
{
    double cube_root = nz_is_single(solver->plan.type) ? 2e2 : 1.6e5; /* of 1 / epsilon */
    if (solver->plan.kind != NZ_KIND_LDLH || solver->augmented)
        return DBL_MAX;
    return solver->options.no_pivoting ? cube_root * cube_root : cube_root;
}

static nz_status judge_pivots(nz_context *ctx, const nz_solver *solver, nz_doubt *doubt)
{
    const nz_factor_report *report = &solver->system.found.report;
    bool overflowed = !isfinite(report->max_multiplier);
    if (nz_never_pivots(solver, solver->plan.kind) && !solver->narrow && report->tiny > 0)
        return nz_fail(
            ctx, NZ_ERR_SINGULAR,
            "a pivot is zero: the matrix is singular, or needs the pivoting that is turned off");
    if (report->tiny > 0 && !overflowed && solver->effort.searches > 0) {
        if (nz_may_blame_scaling(solver))
            return nz_fail(ctx, NZ_ERR_INACCURATE, "a pivot is tiny under this scaling");
        *doubt = NZ_SHOWN_SINGULAR;
        return NZ_OK;
    }
    if (overflowed || (report->tiny > 0 && solver->plan.kind == NZ_KIND_LDLH))
        return nz_fail(ctx, NZ_ERR_INACCURATE, "the pivots are unstable for these values");
    if (report->tiny > 0 || report->max_multiplier > trusted_multiplier(solver))
        *doubt = NZ_TO_EXAMINE;
    /* Single precision or a makeshift scaling can let rounding change the signs of the pivots. */
    else if (solver->plan.kind == NZ_KIND_LDLH && !solver->augmented &&
             (solver->narrow || (solver->makeshift && !solver->options.no_pivoting)))
        *doubt = NZ_TO_PROBE;
    return NZ_OK;
}

nz_status nz_judge_report(nz_context *ctx, nz_solver *solver, nz_doubt *doubt)
{
    *doubt = NZ_NO_DOUBT;
    return solver->plan.kind == NZ_KIND_CHOLESKY ? judge_cholesky(ctx, solver)
                                                 : judge_pivots(ctx, solver, doubt);
}

/* Where the engine had to replace a pivot, the count is that of the search, which replaced none. */
nz_inertia nz_inertia_of(const nz_solver *solver)
{
    const nz_factor_report *report = &solver->system.found.report;
    if (!nz_is_hermitian(solver->plan.kind))
        return (nz_inertia){-1, -1, -1};
    int64_t negative = report->tiny ? solver->effort.negative : report->negative;
    return (nz_inertia){solver->plan.symbolic->n - negative, negative, 0};
}

nz_status nz_judge_factor(nz_context *ctx, nz_solver *solver)
{
    solver->plan.derived = 0;
    nz_record_conditioning(solver, solver->augmented ? NZ_REGULAR : NZ_UNEXAMINED, 0);
    nz_doubt doubt;
    RETURN_IF_FAILED(nz_judge_report(ctx, solver, &doubt));
    if (doubt == NZ_SHOWN_SINGULAR)
        nz_record_conditioning(solver, NZ_NEARLY_SINGULAR, 1 / nz_epsilon(solver->plan.type));
    else if (doubt != NZ_NO_DOUBT)
        RETURN_IF_FAILED((doubt == NZ_TO_PROBE ? nz_probe_alone : nz_examine_alone)(ctx, solver));
    solver->stats.inertia = nz_inertia_of(solver);
    return NZ_OK;
}
