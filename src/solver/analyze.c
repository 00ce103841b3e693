/* Chooses how to factor: the kind of factorization, its scaling, and whether it needs a matching.
 */
#include "solver/outer.h"

#include <inttypes.h>

/* A diagonal needs no matching if each entry is within such a share of its row's largest. */
#define STRONG_SYMMETRIC_DIAGONAL 0.1
#define STRONG_DIAGONAL 0.25

bool nz_may_use_lu(const nz_solver *solver)
{
    return solver->options.method == NZ_METHOD_AUTO &&
           solver->system.given->info.symmetry == NZ_GENERAL;
}

/* An interior has only as much symmetry as the matrix round it. */
static double asymmetry_of(const nz_solver *solver, bool hermitian)
{
    const nz_survey *own = &solver->system.found.rows;
    const nz_survey *whole = solver->outer ? solver->outer->whole : own;
    return hermitian ? NZ_MAX(own->non_hermitian, whole->non_hermitian)
                     : NZ_MAX(own->asymmetry, whole->asymmetry);
}

/* Refinement, which is against the true matrix, makes up for slight asymmetry. Where LU is an
 * option, only that of rounding is put up with. */
bool nz_symmetry_suits(const nz_solver *solver, nz_kind kind)
{
    double epsilon = nz_epsilon(solver->system.type);
    double tolerance = nz_may_use_lu(solver) ? 64 * epsilon : sqrt(epsilon);
    return kind == NZ_KIND_LU || asymmetry_of(solver, kind != NZ_KIND_LDLT) <= tolerance;
}

static bool must_use_lu(const nz_solver *solver)
{
    const nz_system *system = &solver->system;
    return solver->options.method == NZ_METHOD_LU ||
           (!system->self_transposed && !nz_is_symmetric_structure(&system->structure));
}

static nz_status survey_under(nz_context *ctx, nz_system *system, bool two_sided,
                              nz_scaling scaling)
{
    system->two_sided = two_sided;
    RETURN_IF_FAILED(nz_system_scale(ctx, system, scaling));
    RETURN_IF_FAILED(nz_system_survey(ctx, system, NZ_TO_CHOOSE));
    RETURN_IF_FAILED(nz_system_fetch(ctx, system));
    return nz_system_check_finite(ctx, system);
}

static bool has_strong_diagonal(const nz_survey *found, double share)
{
    return found->empty == 0 && found->diagonal_gap <= 1 - share && isfinite(found->peak);
}

/* `found` is of the matrix scaled to a unit diagonal. */
static nz_status plan_symmetric(nz_context *ctx, nz_solver *solver, nz_kind kind)
{
    bool changed;
    if (nz_never_pivots(solver, kind) || solver->augmented ||
        has_strong_diagonal(&solver->system.found.rows, STRONG_SYMMETRIC_DIAGONAL))
        return nz_plan_with_match(ctx, solver, kind, NULL, &changed);
    return nz_renew_matching(ctx, solver, kind, &changed);
}

/* A diagonal that dominates its rows or its columns is all but the best matching already. */
static nz_status plan_lu(nz_context *ctx, nz_solver *solver)
{
    nz_system *system = &solver->system;
    bool changed;
    RETURN_IF_FAILED(survey_under(ctx, system, true, NZ_SCALING_NONE));
    bool by_rows = has_strong_diagonal(&system->found.rows, STRONG_DIAGONAL);
    if (!by_rows && !has_strong_diagonal(&system->found.columns, STRONG_DIAGONAL))
        return nz_renew_matching(ctx, solver, NZ_KIND_LU, &changed);
    RETURN_IF_FAILED(
        nz_system_scale(ctx, system, by_rows ? NZ_SCALING_ROWS_FIRST : NZ_SCALING_COLUMNS_FIRST));
    return nz_plan_with_match(ctx, solver, NZ_KIND_LU, NULL, &changed);
}

/* With a diagonal scaled into [1/2, 2), a positive definite matrix has no entry of 2 or more. */
static nz_kind kind_for_values(const nz_solver *solver, bool may_be_definite)
{
    const nz_survey *found = &solver->system.found.rows;
    nz_method method = solver->options.method;
    bool hermitian = nz_symmetry_suits(solver, NZ_KIND_LDLH);
    bool definite = may_be_definite && hermitian && found->not_positive == 0 && found->peak < 2;
    if (method == NZ_METHOD_CHOLESKY || (method == NZ_METHOD_AUTO && definite))
        return NZ_KIND_CHOLESKY;
    if (nz_is_complex(solver->system.type) &&
        asymmetry_of(solver, false) < asymmetry_of(solver, true) &&
        nz_symmetry_suits(solver, NZ_KIND_LDLT))
        return NZ_KIND_LDLT;
    return hermitian || !nz_may_use_lu(solver) ? NZ_KIND_LDLH : NZ_KIND_LU;
}

/* A failure may leave a scaling that does not fit the plan, so the choice is then made again. */
static nz_status choose(nz_context *ctx, nz_solver *solver, bool lu, bool may_be_definite)
{
    solver->provisional = true;
    solver->makeshift = false;
    solver->effort = (nz_effort){0};
    nz_kind kind = NZ_KIND_LU;
    if (!lu) {
        RETURN_IF_FAILED(survey_under(ctx, &solver->system, false, NZ_SCALING_DIAGONAL));
        kind = kind_for_values(solver, may_be_definite);
    }
    RETURN_IF_FAILED(kind == NZ_KIND_LU ? plan_lu(ctx, solver) : plan_symmetric(ctx, solver, kind));
    solver->provisional = solver->effort.deficiency > 0;
    return NZ_OK;
}

nz_status nz_choose_kind(nz_context *ctx, nz_solver *solver)
{
    return choose(ctx, solver, must_use_lu(solver), true);
}

nz_status nz_switch_kind(nz_context *ctx, nz_solver *solver, bool to_lu)
{
    return choose(ctx, solver, to_lu, false);
}

/* The likeliest kind; the first factorization keeps its ordering unless a matching upsets it. */
static nz_status plan_without_values(nz_context *ctx, nz_solver *solver)
{
    nz_system *system = &solver->system;
    nz_method method = solver->options.method;
    bool transpose_only =
        nz_is_complex(system->type) && system->given->info.symmetry == NZ_SYMMETRIC;
    bool changed;
    nz_kind kind = must_use_lu(solver)            ? NZ_KIND_LU
                   : method == NZ_METHOD_CHOLESKY ? NZ_KIND_CHOLESKY
                   : transpose_only               ? NZ_KIND_LDLT
                   : method == NZ_METHOD_LDLT     ? NZ_KIND_LDLH
                                                  : NZ_KIND_CHOLESKY;
    solver->provisional = true;
    return nz_plan_with_match(ctx, solver, kind, NULL, &changed);
}

static nz_status plan_square(nz_context *ctx, nz_solver *solver, const nz_sparse *a,
                             const nz_dense *shift)
{
    if (!a || solver->options.method == NZ_METHOD_CHOLESKY)
        return plan_without_values(ctx, solver);
    RETURN_IF_FAILED(nz_system_load(ctx, &solver->system, a, shift));
    nz_status status = nz_choose_kind(ctx, solver);
    /* Values that are not there yet are a matter for the factorization. */
    return status == NZ_ERR_NOT_FINITE ? plan_without_values(ctx, solver) : status;
}

static nz_status check_request(nz_context *ctx, const nz_solver *solver, nz_csr shape, nz_type type,
                               bool shifted)
{
    nz_method method = solver->options.method;
    RETURN_IF_FAILED(nz_check_device(ctx, solver));
    RETURN_IF_FAILED(nz_check_input(ctx, nz_vector(NZ_CPU, type, 0, NULL), "the matrix"));
    if (shape.rows != shape.cols &&
        (shifted || (method != NZ_METHOD_AUTO && method != NZ_METHOD_LSTSQ)))
        return nz_fail(ctx, NZ_ERR_SHAPE, "the matrix is %d by %d, but the %s needs a square one",
                       shape.rows, shape.cols, shifted ? "shift" : "method");
    if (solver->given_order && solver->options.permutation_size != shape.cols)
        return nz_fail(ctx, NZ_ERR_SHAPE, "the permutation has %" PRId64 " entries, not %d",
                       solver->options.permutation_size, shape.cols);
    return NZ_OK;
}

nz_status nz_analyze_as(nz_context *ctx, nz_solver *solver, nz_pattern *pattern, nz_type type,
                        const nz_sparse *a, const nz_dense *shift, bool shifted)
{
    nz_csr shape = nz_pattern_shape(pattern);
    nz_method method = solver->options.method;
    RETURN_IF_FAILED(check_request(ctx, solver, shape, type, shifted));
    double start = nz_now_ms();
    bool symmetric = nz_needs_symmetric_pattern(method, pattern);
    nz_forget_analysis(solver);
    solver->narrow = solver->options.mixed_precision && !nz_is_single(type);
    solver->stats.factor_type = type;
    nz_status status;
    TRY(nz_system_bind(ctx, &solver->system, pattern, type, symmetric, shifted));
    if (method == NZ_METHOD_LSTSQ || shape.rows != shape.cols)
        TRY(nz_lstsq_analyze(ctx, solver));
    else if (shape.rows > 0)
        TRY(plan_square(ctx, solver, a, shift));
    else if (method == NZ_METHOD_AUTO)
        solver->stats.method = NZ_METHOD_CHOLESKY;
    TRY(ctx->backend->wait(ctx));
    solver->stage = NZ_STAGE_ANALYZED;
    solver->stats.analyze_ms = nz_now_ms() - start;
done:
    if (status != NZ_OK)
        nz_forget_analysis(solver);
    return status;
}

nz_status nz_analyze(nz_context *ctx, nz_solver *solver, const nz_sparse *a)
{
    NZ_ENTER(ctx, solver && a);
    nz_sparse first;
    RETURN_IF_FAILED(nz_first_member(ctx, a, &first));
    pthread_rwlock_wrlock(&solver->factor_lock);
    nz_status status = nz_analyze_as(ctx, solver, a->pattern, a->values.type, &first, NULL, false);
    solver->system.current = solver->system.values;
    pthread_rwlock_unlock(&solver->factor_lock);
    return status;
}

nz_status nz_analyze_pattern(nz_context *ctx, nz_solver *solver, nz_pattern *pattern, nz_type type)
{
    NZ_ENTER(ctx, solver && pattern);
    pthread_rwlock_wrlock(&solver->factor_lock);
    nz_status status = nz_analyze_as(ctx, solver, pattern, type, NULL, NULL, false);
    pthread_rwlock_unlock(&solver->factor_lock);
    return status;
}
