/* The solver's insides.
 *
 *   analyze.c    chooses the method, with plan.c for the ordering and the engine's plan
 *   factor.c     factors until judge.c is content
 *   escalate.c   orders the remedies, of which pivots.c has those that run on the host
 *   solve.c      locks and retries around refine.c, and around condition.c if there is doubt
 *   estimate.c   estimates the condition of the matrix as the caller gave it
 *   outer.c      carries the interface of a Schur complement through the engine
 *   async.c      queues the same steps without waiting
 *   batch/       takes many value sets through those steps at once
 *   lstsq.c      iterates on the factor that augmented.c makes
 *
 * Inside this folder NZ_ERR_INACCURATE means "this factor will not do": a call for escalation. */
#pragma once

#include "analysis/symbolic.h"
#include "core/scalar.h"
#include "solver/system.h"
#include "solver/workspace.h"

/* Up to here a pivot search is worth trying for less than an accurate answer. */
#define CHEAP_SEARCH_FLOPS 2e10

/* A structurally singular matrix is searched only for its inertia, and its zero pivots gather in
 * one dense front. */
enum { MOST_DEFICIENCY = 4096 };

/* A scaling is kept while the largest entry of each row and column is within this factor of 1. */
#define IMBALANCE_ALLOWED 8

/* Factors by which the old scaling may miss the new values. */
#define GREAT_CHANGE 0x1p8
#define HOPELESS_CHANGE 0x1p100

typedef struct nz_outer_blocks nz_outer_blocks; /* solver/outer.h */

typedef struct nz_plan {
    nz_symbolic *symbolic;
    nz_pool pool;
    const int32_t *row_order, *col_order;       /* on the device */
    const int32_t *row_position, *col_position; /* their inverses, on the CPU alone */
    nz_factors *factors;
    nz_kind kind;
    nz_type type;    /* of the factor */
    bool searched;   /* the pivots were chosen by value */
    bool has_memory; /* the engine has factored, and so allocated */
    /* If a perfect matching chose the pivots: a digest of the magnitudes that it had and the scales
     * that it gave, and whether those overscale. Otherwise 0. */
    uint64_t matched;
    bool overscaled;

    struct nz_results *results; /* results/results.h */
    unsigned derived;           /* what in it holds for the present factorization */
} nz_plan;

typedef enum nz_stage {
    NZ_STAGE_NEW,
    NZ_STAGE_ANALYZED,
    NZ_STAGE_INTERRUPTED, /* the values are held, but the factor needs renewing */
    NZ_STAGE_QUEUED,      /* factored, but nobody has looked at the findings */
    NZ_STAGE_FACTORED,
} nz_stage;

/* What has been tried on the present values. */
typedef struct nz_effort {
    bool rescaled, matched;
    /* The matching's scales are in use, and spread far wider than the matrix's rows and columns.
     * They can then square its condition. */
    bool overscaled;
    int32_t deficiency; /* n less the structural rank */
    int32_t unmatched;  /* a column that shows it, for LU */
    int searches;
    int64_t negative; /* eigenvalues, by the last search */
} nz_effort;

typedef enum nz_conditioning { NZ_UNEXAMINED, NZ_REGULAR, NZ_NEARLY_SINGULAR } nz_conditioning;

struct nz_solver {
    nz_device device;
    int gpu;
    nz_solver_options options; /* without the permutation... */
    int32_t *given_order;      /* ...which is here */
    /* The matrix is the augmented one of a least-squares problem: quasi-definite, with a condition
     * that is known, and with blocks of unlike size that each need a small residual. */
    bool augmented;
    const nz_outer_blocks *outer; /* NULL unless the matrix is the interior of an nz_schur */

    /* Solves share this lock; whoever changes the members below it holds it alone. */
    pthread_rwlock_t factor_lock;
    nz_stage stage;
    int64_t generation; /* counts factorizations */
    nz_system system;
    nz_plan plan;
    struct nz_lstsq *lstsq; /* takes the place of `plan` */
    /* Holds the factors of a batch. The stage then stays NZ_STAGE_ANALYZED. */
    struct nz_batch_state *batch;
    bool provisional; /* the plan was made without values */
    bool narrow;      /* mixed precision is in use */
    bool extreme;     /* values have been too large or too small to factor unscaled */
    bool drifting;    /* the last values needed a new scaling; in a batch, any of the member's */
    bool makeshift;   /* the scaling has had to follow a great change without a new matching */
    bool one_stage;   /* L and U have been asked for, so no block of the matrix may be skipped */
    nz_effort effort;
    double least_error; /* forward, of the factors tested since a matching; 0 if that one was not */
    bool factored_async, solved_async; /* ever, so that a graph may do it again unseen */

    pthread_mutex_t lock; /* for the members below, which solves change */
    nz_workspace *workspaces;
    _Atomic nz_conditioning conditioning;
    _Atomic nz_status last_status; /* of a single system's factorization or solve */
    int usual_refinements;         /* the most that a waiting solve has needed under this plan */

    nz_solver_stats stats;
};

static inline bool nz_is_empty(const nz_solver *solver)
{
    return !solver->lstsq && nz_system_rows(&solver->system) == 0;
}

static inline bool nz_needs_symmetric_pattern(nz_method method, const nz_pattern *pattern)
{
    return pattern->info.symmetry != NZ_GENERAL || method == NZ_METHOD_CHOLESKY ||
           method == NZ_METHOD_LDLT;
}

static inline bool nz_never_pivots(const nz_solver *solver, nz_kind kind)
{
    return kind == NZ_KIND_CHOLESKY || (solver->options.no_pivoting && kind != NZ_KIND_LU);
}

/* Whether a matching for the present values is still to be had. */
static inline bool nz_may_renew_scaling(const nz_solver *solver)
{
    return !solver->effort.matched && !nz_never_pivots(solver, solver->plan.kind);
}

static inline bool nz_may_blame_scaling(const nz_solver *solver)
{
    return solver->effort.overscaled && solver->stats.flops < CHEAP_SEARCH_FLOPS;
}

/* Powers of two change none of Cholesky's roundings, so it is spared the scaled copy. The scaling
 * then serves only the checks. */
static inline bool nz_factors_unscaled(const nz_solver *solver)
{
    return solver->plan.kind == NZ_KIND_CHOLESKY && !solver->narrow && !solver->extreme;
}

static inline nz_survey_purpose nz_purpose_for(const nz_solver *solver)
{
    return nz_factors_unscaled(solver) ? NZ_TO_KEEP : solver->narrow ? NZ_TO_NARROW : NZ_TO_SCALE;
}

static inline nz_dense nz_constant_vector(nz_device device, nz_type type, int64_t rows,
                                          const void *value)
{
    nz_dense vector = nz_vector(device, type, rows, value);
    vector.row_stride = 0;
    return vector;
}

/* The norm of a vector, by way of one double on the device. */
static inline nz_status nz_fetch_norm(nz_context *ctx, nz_dense v, double *scratch, double *norm)
{
    RETURN_IF_FAILED(ctx->backend->zero(ctx, scratch, sizeof *norm));
    RETURN_IF_FAILED(ctx->backend->matrix->column_norms(ctx, v, scratch));
    return ctx->backend->download(ctx, norm, scratch, sizeof *norm);
}

/* solver.c */
nz_status nz_check_device(nz_context *ctx, const nz_solver *solver);
void nz_forget_analysis(nz_solver *solver);

/* A new solver with the options of `model`. */
nz_status nz_solver_create_like(nz_context *ctx, const nz_solver *model, nz_solver **out);

/* analyze.c. `a` and its shift may be NULL, although a shift is to come. The others need loaded
 * values. */
nz_status nz_analyze_as(nz_context *ctx, nz_solver *solver, nz_pattern *pattern, nz_type type,
                        const nz_sparse *a, const nz_dense *shift, bool shifted);
nz_status nz_choose_kind(nz_context *ctx, nz_solver *solver);
nz_status nz_switch_kind(nz_context *ctx, nz_solver *solver, bool to_lu); /* or else to LDL */
bool nz_may_use_lu(const nz_solver *solver);

/* Whether `found` shows the symmetry that `kind` needs. */
bool nz_symmetry_suits(const nz_solver *solver, nz_kind kind);

/* plan.c. `match` is as for nz_analysis_request; NULL is the plain diagonal. Each leaves the old
 * plan if it fails. */
nz_status nz_plan_with_match(nz_context *ctx, nz_solver *solver, nz_kind kind, const int32_t *match,
                             bool *changed);
nz_status nz_plan_in_order(nz_context *ctx, nz_solver *solver, const int32_t *order,
                           const int32_t *match);
nz_status nz_plan_for_new_cells(nz_context *ctx, nz_solver *solver);
nz_status nz_plan_in_one_stage(nz_context *ctx, nz_solver *solver);
nz_status nz_plan_engine(nz_context *ctx, nz_solver *solver, nz_kind kind);
void nz_adopt_plan(const nz_context *ctx, nz_solver *solver, nz_plan plan); /* frees the old one */
void nz_plan_free(nz_solver *solver);

/* pivots.c */
nz_status nz_renew_matching(nz_context *ctx, nz_solver *solver, nz_kind kind, bool *changed);
nz_status nz_renew_pivots(nz_context *ctx, nz_solver *solver);

/* factor.c */
nz_status nz_check_matrix(nz_context *ctx, const nz_system *system, const nz_sparse *a);
nz_status nz_queue_factorization(nz_context *ctx, nz_solver *solver);

nz_scaling nz_scaling_for(nz_kind kind);
nz_status nz_equilibrate(nz_context *ctx, nz_solver *solver); /* as much as `found` calls for */
nz_status nz_equilibrate_afresh(nz_context *ctx, nz_solver *solver);

/* What comes before nz_system_load in a factorization, and what comes after it. */
nz_status nz_expect_values(nz_context *ctx, nz_solver *solver, const nz_sparse *a,
                           const nz_dense *shift);
nz_status nz_factor_new_values(nz_context *ctx, nz_solver *solver);

/* Factors the loaded values, escalating as needed, and sets the stage. */
nz_status nz_factor_loaded(nz_context *ctx, nz_solver *solver, bool escalate_first);

/* judge.c. These look at `found`, and leave the plan as it is. */
bool nz_scaling_is_stale(const nz_solver *solver);
bool nz_needs_scaled_copy(const nz_solver *solver); /* although it is being spared one */
nz_status nz_judge_declaration(nz_context *ctx, const nz_solver *solver);
nz_status nz_judge_values(nz_context *ctx, nz_solver *solver);
nz_status nz_judge_factor(nz_context *ctx, nz_solver *solver);

/* Before any analysis: refuses a square matrix that has far fewer entries than rows. */
nz_status nz_judge_count(nz_context *ctx, nz_solver *solver, nz_pattern *pattern);

/* The parts of that which need no solve. A report that passes may leave a doubt. */
typedef enum nz_doubt { NZ_NO_DOUBT, NZ_TO_PROBE, NZ_TO_EXAMINE, NZ_SHOWN_SINGULAR } nz_doubt;
nz_status nz_judge_report(nz_context *ctx, nz_solver *solver, nz_doubt *doubt);
nz_inertia nz_inertia_of(const nz_solver *solver);

/* escalate.c. The second applies the next remedy; the matrix must then be factored again. */
bool nz_can_escalate(const nz_solver *solver);
nz_status nz_escalate(nz_context *ctx, nz_solver *solver);

/* condition.c. Settles solver->conditioning, or asks for a better factor. */
nz_status nz_examine(nz_context *ctx, nz_solver *solver, nz_workspace *space);
void nz_record_conditioning(nz_solver *solver, nz_conditioning conditioning, double condition);

/* These take a workspace for themselves. The second spends one solve, and examines only in doubt.
 */
nz_status nz_examine_alone(nz_context *ctx, nz_solver *solver);
nz_status nz_probe_alone(nz_context *ctx, nz_solver *solver);

/* The status of a solve whose residual is small. */
nz_status nz_report_conditioning(nz_context *ctx, nz_solver *solver);

/* solve.c */
nz_status nz_check_operands(nz_context *ctx, const nz_csr *a, nz_type type, nz_op op, nz_dense b,
                            nz_dense x);
nz_status nz_check_solve(nz_context *ctx, const nz_solver *solver, nz_op op, nz_dense b,
                         nz_dense x);

/* With the lock held alone, brings about a better factor than that of `generation`, unless another
 * call already has; or finishes one that was queued or interrupted. */
nz_status nz_renew_factor(nz_context *ctx, nz_solver *solver, int64_t generation);

/* results/hold.c */
void nz_results_free(nz_plan *plan);

/* async.c. Waits for a queued factorization, and judges it. */
nz_status nz_settle_factorization(nz_context *ctx, nz_solver *solver);

/* batch/. `first` borrows from `a`, and serves the analysis. */
nz_status nz_first_member(nz_context *ctx, const nz_sparse *a, nz_sparse *first);
nz_status nz_check_batch_operands(nz_context *ctx, const nz_csr *a, nz_type type, int64_t members,
                                  nz_op op, nz_dense b, nz_dense x);
nz_status nz_factor_batch(nz_context *ctx, nz_solver *solver, const nz_sparse *a,
                          const nz_dense *shift);
void nz_forget_batch(nz_solver *solver);

/* These take the lock. The second solves with one factor for a batch of right-hand sides. */
nz_status nz_solve_batch(nz_context *ctx, nz_solver *solver, nz_op op, nz_dense b, nz_dense x);
nz_status nz_solve_side_by_side(nz_context *ctx, nz_solver *solver, nz_op op, nz_dense b,
                                nz_dense x);

/* augmented.c and lstsq.c */
nz_status nz_lstsq_analyze(nz_context *ctx, nz_solver *solver);
nz_status nz_lstsq_factor(nz_context *ctx, nz_solver *solver);
nz_status nz_lstsq_solve(nz_context *ctx, nz_solver *solver, nz_op op, nz_dense b, nz_dense x);
void nz_lstsq_destroy(struct nz_lstsq *lstsq);
