/* Many value sets on one pattern.
 *
 * A shared plan is that of a single solver, its leader, which has factored one member. The others
 * are treated as refactorizations of it, by the single solver's own steps and judgements. Where
 * that solver would look for a remedy, the member tries the next shared plan, and after the last
 * gets a solver of its own. If many members are left, the first one's solver leads a new plan for
 * them.
 *
 * The steps run over a slice of members: all of them on a GPU, and on the CPU as many as a vector
 * has lanes, or one if the systems are large. A thread takes a slice through all steps at once.
 *
 *   calls.c    the entries, which check a call and bring its operands to the device
 *   members.c  the members' states and statuses
 *   storage.c  the batch's life, and that of its plans
 *   serve.c    takes the members of a call to their plans, or to solvers of their own
 *   crew.c     what a thread works with
 *   selection.c   the members that its passes are for
 *   factor.c, solve.c, examine.c, trust.c, determinant.c   the steps on one slice
 *   report.c   what is told of a member */
#pragma once

#include "core/lanes.h"
#include "solver/batch/members.h"
#include "solver/refine.h"

typedef struct nz_shared_plan {
    nz_solver *leader;     /* NULL in a free place */
    const nz_lanes *lanes; /* NULL if the usual engine serves */
    nz_factors *model;     /* of the slices' factors, unless that is the leader's */
    nz_factors **factors;  /* of each slice; NULL until it needs them */
    int order_sign;        /* of its two permutations together */
    bool drifting;         /* the last values needed a new scaling */
} nz_shared_plan;

/* One factorization or solve. Views lie on the device, and b and x have the matrix's type. */
typedef struct nz_batch_job {
    nz_dense entries, shift; /* to be loaded first, if `loading` and `shifted` */
    bool loading, shifted, solving;
    bool opening;        /* no slice has seen the call yet */
    const uint8_t *skip; /* the mask, in host memory; may be NULL */
    nz_op op;
    nz_dense b, x;
    struct nz_determinant *determinants; /* if set, these are what is solved for */
} nz_batch_job;

typedef struct nz_batch_state {
    nz_solver *solver; /* has the pattern, and leads the first plan */
    int32_t members;
    int64_t cells;
    nz_member_flags *flags;
    nz_member_record *records;
    nz_shared_plan plan[NZ_MOST_PLANS];

    const nz_lanes *lanes; /* NULL unless slices are interleaved */
    int32_t room, slices;  /* the members of a full slice, and how many slices there are */
    /* After a new plan in vain, `rest` calls pass before the next, unless the members that seek one
     * grow to twice `unserved`. */
    int32_t rest, last_rest, unserved;
    struct nz_crew *crews;
    int crew_count;

    /* On the device, slice after slice. */
    nz_pool pool;
    void *values;
    double *scales;
    nz_factor_findings *findings;
    nz_factor_report *reports; /* NULL if a slice is a single system */
    nz_buffer checks;
    int check_width;

    /* The same in host memory: the arrays themselves, or copies that are made on demand. */
    nz_factor_findings *found;
    nz_factor_report *reported;
    nz_buffer checked;
    uint8_t *mask; /* the context's */

    int32_t left_over; /* members that the last pass over the slices left to be served alone */

    /* The member that the present call reports, or -1. Threads change these under solver->lock. */
    int32_t blamed;
    nz_status blame;
    char message[sizeof((nz_context *)0)->message];
} nz_batch_state;

/* One thread, with the slice and the plan that it is at. */
typedef struct nz_crew {
    /* Of its share of the slices, those that no thread has claimed yet. */
    _Alignas(64) _Atomic int32_t unclaimed;
    int32_t past;

    _Alignas(64) nz_batch_state *batch;
    const nz_batch_job *job;
    nz_context ctx; /* has the slice, and the passes and the engine that serve it */
    nz_backend backend;
    nz_solver window; /* shows the slice to the single solver's steps */
    int plan;         /* that `window` has, or -1 */

    int32_t slice, first, count;
    nz_member_flags *flags; /* these two start at the slice's first member */
    nz_member_record *records;
    uint8_t *skip; /* in host memory: 0 for a selected member, and 1 for any other */
    int32_t live;  /* the members that the passes are confined to */

    nz_pool pool;
    uint8_t *device_skip;
    nz_factor_findings *worst;
    nz_buffer scaled, notes, fetched;
    nz_workspace *space; /* held for `space_cols` columns under the present plan, or NULL */
    int64_t space_cols;
    size_t zeroed_bytes; /* the workspace's size when it was last new */

    double backward_error, condition; /* the largest in the present call */
    int refinements;
    int32_t left_over;
} nz_crew;

/* The members that wait at the present plan, and have some further flags. */
static inline nz_having nz_waiting(const nz_crew *crew, nz_member_flags further)
{
    return (nz_having){.all = NZ_BUSY | nz_at_plan(crew->plan) | further};
}

/* These two are in host memory. */
static inline nz_check *nz_check_of_member(const nz_batch_state *batch, int64_t m)
{
    return nz_check_of(batch->checked.data ? batch->checked.data : batch->checks.data,
                       batch->check_width, m);
}

static inline nz_factor_report nz_report_of_member(const nz_batch_state *batch, int64_t m)
{
    return batch->reported ? batch->reported[m] : batch->found[m].report;
}

/* storage.c. A batch starts with the solver's plan if `led`, and else with none. */
nz_status nz_batch_create(nz_context *ctx, nz_solver *solver, int32_t members, bool led);
nz_status nz_batch_reserve_checks(nz_context *ctx, nz_batch_state *batch, int width);
nz_dense nz_values_of_member(const nz_batch_state *batch, int32_t m);

/* The place for a new plan: that with the fewest members, or -1 if it has more than `most`. */
int nz_find_place(const nz_batch_state *batch, int32_t most);
int32_t nz_fewest_to_share(const nz_context *ctx, const nz_batch_state *batch);
nz_member_flags nz_dense_plans(const nz_batch_state *batch); /* as flags of tried ones */
bool nz_may_lead(const nz_batch_state *batch, const nz_solver *leader);

/* Takes over `leader`, unless it fails. The members of the old plan have to be factored again. */
nz_status nz_share_plan(nz_context *ctx, nz_batch_state *batch, int place, nz_solver *leader);

/* members.c. Makes the members that a call is for busy. */
void nz_open_slice(nz_crew *crew);

/* Sends a member to a plan that it has not tried, or else to be alone. */
void nz_move_on(const nz_batch_state *batch, nz_member_flags *flags);

/* Takes in the outcome of a solve for one block of a member's columns. */
void nz_note_error(nz_batch_state *batch, int32_t m, double error, int refinements);

/* Ends the call for a member with a status other than NZ_OK, whose cause is in ctx->message. */
void nz_blame(const nz_context *ctx, nz_batch_state *batch, int32_t m, nz_status status);

/* The status of a call that has come to `status`, which is NZ_OK unless the surroundings failed. */
nz_status nz_sum_up(nz_context *ctx, nz_batch_state *batch, const nz_batch_job *job,
                    nz_status status);

/* serve.c. The whole of a call. */
nz_status nz_serve(nz_context *ctx, nz_batch_state *batch, const nz_batch_job *job);

/* Gives member m's values to *single, which is made first if it is NULL, and factors them. */
nz_status nz_factor_alone(nz_context *ctx, const nz_batch_state *batch, int32_t m,
                          nz_solver **single);

/* crew.c. A thread works with a copy of the context, which has its own message and tells no
 * progress. Among other threads it also has its own scratch. */
void nz_lend_context(const nz_context *ctx, bool among_others, nz_context *copy);
void nz_return_context(nz_context *ctx, bool among_others, nz_context *copy);

/* Runs `work` on each slice. */
nz_status nz_for_slices(nz_context *ctx, nz_batch_state *batch, const nz_batch_job *job,
                        nz_status (*work)(nz_crew *crew));
nz_status nz_hire_crews(nz_context *ctx, nz_batch_state *batch); /* ahead of that */
void nz_crews_free(nz_batch_state *batch);
nz_status nz_crew_turn_to(nz_crew *crew, int plan);

/* The slice's part of an operand, and row-major matrices in an array of the slice's own. */
nz_dense nz_crew_part(const nz_crew *crew, nz_dense view);
nz_dense nz_crew_view(const nz_crew *crew, nz_type type, int64_t rows, int64_t cols, void *data);

/* A task with a workspace for `cols` columns, and `note_bytes` of crew->notes for each member. */
nz_status nz_crew_task(nz_crew *crew, int64_t cols, size_t note_bytes, nz_task *task);

/* The same for A y = 0, with y apart from a solve's columns. Also reads the findings. */
nz_status nz_crew_null_problem(nz_crew *crew, size_t note_bytes, nz_task *task, nz_columns *block);

/* selection.c. All the flags that any of some members has. */
nz_member_flags nz_flags_among(const nz_crew *crew, nz_having wanted);

/* The selection is the host's alone, until the passes are confined to it. */
void nz_select(nz_crew *crew, nz_having wanted);
void nz_change_selected(nz_crew *crew, nz_member_flags cleared, nz_member_flags set);
int32_t nz_count_selected(const nz_crew *crew);
nz_status nz_confine(nz_crew *crew);
nz_status nz_confine_to(nz_crew *crew, nz_having wanted); /* selects first */

/* On a GPU: leaves selected, and confines the passes to, those that the sieve keeps. */
nz_status nz_narrow_down(nz_crew *crew, const nz_sieve *sieve);

static inline int32_t nz_next_selected(const nz_crew *crew, int32_t from)
{
    if (from == crew->count || !crew->skip[from])
        return from;
    const uint8_t *next = memchr(crew->skip + from, 0, (size_t)(crew->count - from));
    return next ? (int32_t)(next - crew->skip) : crew->count;
}

#define FOR_SELECTED(k, crew)                                                                      \
    for (int32_t k = nz_next_selected(crew, 0); k < (crew)->count;                                 \
         k = nz_next_selected(crew, k + 1))

/* After these, the host can look at member k of the slice if it is selected. */
nz_status nz_read_findings(nz_crew *crew);
nz_status nz_read_checks(nz_crew *crew);
void nz_look_at(nz_crew *crew, int32_t k); /* puts its findings in the window */

static inline nz_check *nz_crew_check(const nz_crew *crew, int32_t k)
{
    return nz_check_of_member(crew->batch, crew->first + k);
}

/* factor.c, solve.c and determinant.c. All but the first take the members that wait at the present
 * plan. */
nz_status nz_load_slice(nz_crew *crew);
nz_status nz_factor_slice(nz_crew *crew);
nz_status nz_solve_slice(nz_crew *crew);
nz_status nz_determine_slice(nz_crew *crew);

/* examine.c. Shows the doubtful members to be regular, or else moves them on. */
nz_status nz_examine_slice(nz_crew *crew);

/* trust.c. The same for the selected members, whose factors must also be true to their
 * matrices without refinement. */
nz_status nz_test_slice(nz_crew *crew);
