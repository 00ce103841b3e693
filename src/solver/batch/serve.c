/* Takes each member of a call to a shared plan that suits it, or else to a solver of its own. */
#include "core/parallel.h"
#include "solver/batch/batch.h"

#include <nonzero/factors.h>
#include <stdatomic.h>

/* Of the members that one call tries as leaders. */
enum { MOST_CANDIDATES = 8, MOST_IN_VAIN = 3 };

/* A plan gives way to so many times its own members. */
enum { OUTNUMBERED = 4 };

enum { LONGEST_REST = 255 };

/* Factors come first, so that all the members of a plan are then solved together. */
static nz_status serve_slice(nz_crew *crew)
{
    if (crew->job->loading)
        RETURN_IF_FAILED(nz_load_slice(crew));
    for (nz_member_flags busy; (busy = nz_flags_among(crew, (nz_having){.all = NZ_BUSY}));) {
        nz_member_flags to_factor =
            busy & NZ_HOLDS_VALUES
                ? nz_flags_among(crew, (nz_having){NZ_BUSY | NZ_HOLDS_VALUES, .none = NZ_ALONE})
                : 0;
        int plan = nz_home_of(to_factor ? to_factor : busy);
        if (plan == NZ_MOST_PLANS) {
            nz_select(crew, (nz_having){.all = NZ_BUSY});
            crew->left_over += nz_count_selected(crew);
            break;
        }
        RETURN_IF_FAILED(nz_crew_turn_to(crew, plan));
        RETURN_IF_FAILED(to_factor                 ? nz_factor_slice(crew)
                         : crew->job->determinants ? nz_determine_slice(crew)
                                                   : nz_solve_slice(crew));
    }
    return NZ_OK;
}

/* The pattern may have gained cells that the options alone would not add. */
static nz_status analyze_like(nz_context *ctx, const nz_solver *model, nz_solver *single)
{
    const nz_system *system = &model->system;
    RETURN_IF_FAILED(
        nz_analyze_as(ctx, single, system->given, system->type, NULL, NULL, system->has_diagonal));
    if (nz_system_nnz(&single->system) == nz_system_nnz(system))
        return NZ_OK;
    return nz_analyze_as(ctx, single, system->pattern, system->type, NULL, NULL, false);
}

nz_status nz_factor_alone(nz_context *ctx, const nz_batch_state *batch, int32_t m,
                          nz_solver **single)
{
    if (!*single) {
        RETURN_IF_FAILED(nz_solver_create_like(ctx, batch->solver, single));
        (*single)->options.mixed_precision = false;
    }
    nz_solver *solver = *single;
    if (solver->stage == NZ_STAGE_NEW)
        RETURN_IF_FAILED(analyze_like(ctx, batch->solver, solver));
    nz_dense values = nz_values_of_member(batch, m);
    solver->stage = NZ_STAGE_ANALYZED;
    solver->effort = (nz_effort){0};
    RETURN_IF_FAILED(nz_queue_copy(
        ctx, values, nz_vector(ctx->device, values.type, values.rows, solver->system.values)));
    return nz_factor_new_values(ctx, solver);
}

static bool concerns_one_member(nz_status status)
{
    return status < NZ_ERR_INVALID;
}

static void add_statistics(nz_solver *total, const nz_solver_stats *before,
                           const nz_solver_stats *after, bool solved)
{
    nz_solver_stats *stats = &total->stats;
    pthread_mutex_lock(&total->lock);
    stats->analyses += after->analyses - before->analyses;
    stats->matchings += after->matchings - before->matchings;
    stats->pivot_searches += after->pivot_searches - before->pivot_searches;
    if (solved) {
        stats->backward_error = fmax(stats->backward_error, after->backward_error);
        stats->refinements = NZ_MAX(stats->refinements, after->refinements);
        stats->condition = fmax(stats->condition, after->condition);
    }
    pthread_mutex_unlock(&total->lock);
}

static nz_status serve_alone(nz_context *ctx, nz_batch_state *batch, const nz_batch_job *job,
                             int32_t m)
{
    nz_member_flags *flags = &batch->flags[m];
    nz_solver **own = &batch->records[m].own;
    nz_solver_stats before = *own ? (*own)->stats : (nz_solver_stats){0};
    bool unsolved = *flags & NZ_UNSOLVED;
    nz_status status =
        *flags & NZ_HOLDS_VALUES || !*own ? nz_factor_alone(ctx, batch, m, own) : NZ_OK;
    if (status == NZ_OK && unsolved && job->determinants)
        status = nz_log_determinant(ctx, *own, &job->determinants[m]);
    else if (status == NZ_OK && unsolved)
        status = nz_solve_op(ctx, *own, job->op, nz_member_range(job->b, m, 1),
                             nz_member_range(job->x, m, 1));
    if (!concerns_one_member(status)) {
        nz_change(flags, NZ_HOLDS_FACTOR, NZ_HOLDS_VALUES);
        return status;
    }
    const nz_solver_stats *after = &(*own)->stats;
    bool solved = unsolved && !job->determinants && status <= NZ_NEAR_SINGULAR;
    add_statistics(batch->solver, &before, after, solved);
    nz_change(flags, NZ_HOLDS_EITHER | NZ_BUSY | NZ_UNSOLVED | (solved ? NZ_HAS_ERROR : 0),
              (*own)->stage == NZ_STAGE_FACTORED ? NZ_HOLDS_FACTOR : 0);
    if (solved)
        nz_note_error(batch, m, after->backward_error, (int)after->refinements);
    if (status != NZ_OK)
        nz_blame(ctx, batch, m, status);
    return NZ_OK;
}

static bool seeks_a_plan(nz_member_flags flags)
{
    return nz_has(flags, (nz_having){.all = NZ_BUSY | NZ_ALONE | NZ_HOLDS_VALUES});
}

/* The leader's own member is factored again with the others. */
static nz_status lead(nz_context *ctx, nz_batch_state *batch, const nz_batch_job *job, int place,
                      int32_t leader)
{
    RETURN_IF_FAILED(nz_share_plan(ctx, batch, place, batch->records[leader].own));
    batch->records[leader].own = NULL;
    nz_change(&batch->flags[leader], NZ_HOLDS_FACTOR, NZ_HOLDS_VALUES | NZ_BUSY);
    for (int32_t m = 0; m < batch->members; m++)
        if (seeks_a_plan(batch->flags[m]))
            nz_change(&batch->flags[m], NZ_ALONE | NZ_SCALED, nz_at_plan(place));
    return nz_for_slices(ctx, batch, job, serve_slice);
}

static int32_t count_seekers(const nz_batch_state *batch)
{
    int32_t count = 0;
    for (int32_t m = 0; m < batch->members; m++)
        count += seeks_a_plan(batch->flags[m]);
    return count;
}

/* Candidates are spread over the seekers, since odd members tend to be neighbours. */
static int32_t pick_candidate(const nz_batch_state *batch, int32_t seekers, int number)
{
    const double golden_section = 0.381966;
    int32_t passed = (int32_t)(fmod((number + 1) * golden_section, 1) * seekers), m = 0;
    while (!seeks_a_plan(batch->flags[m]) || passed-- > 0)
        m++;
    return m;
}

/* A candidate chooses its pivots afresh: old ones that it can put up with may suit no other. */
static nz_status try_candidate(nz_context *ctx, nz_batch_state *batch, const nz_batch_job *job,
                               int place, int32_t m)
{
    const nz_member_record *record = &batch->records[m];
    if (record->own)
        record->own->provisional = true;
    RETURN_IF_FAILED(serve_alone(ctx, batch, job, m));
    bool fit = !(batch->flags[m] & NZ_HAS_STATUS) && nz_may_lead(batch, record->own);
    return fit ? lead(ctx, batch, job, place, m) : NZ_OK;
}

/* Where members have little in common, the attempts grow rarer. */
static nz_status share_new_plans(nz_context *ctx, nz_batch_state *batch, const nz_batch_job *job)
{
    int32_t seekers = count_seekers(batch);
    if (batch->rest > 0 && seekers < 2 * batch->unserved) {
        batch->rest--;
        return NZ_OK;
    }
    for (int candidate = 0, in_vain = 0; candidate < MOST_CANDIDATES; candidate++) {
        int32_t enough = nz_fewest_to_share(ctx, batch);
        int place = nz_find_place(batch, seekers / OUTNUMBERED);
        if (seekers < enough || place < 0)
            break;
        RETURN_IF_FAILED(
            try_candidate(ctx, batch, job, place, pick_candidate(batch, seekers, candidate)));
        int32_t before = seekers;
        seekers = count_seekers(batch);
        if (before - seekers >= enough) {
            batch->last_rest = 0;
        } else if (++in_vain == MOST_IN_VAIN) {
            batch->rest = batch->last_rest = NZ_MIN(2 * batch->last_rest + 1, LONGEST_REST);
            batch->unserved = seekers;
            break;
        }
    }
    return NZ_OK;
}

typedef struct {
    nz_context *ctx;
    nz_batch_state *batch;
    const nz_batch_job *job;
    _Atomic nz_status status;
    char message[sizeof((nz_context *)0)->message];
} loners;

static void serve_range_alone(void *argument, int64_t begin, int64_t end)
{
    loners *all = argument;
    nz_context ctx;
    nz_lend_context(all->ctx, true, &ctx);
    for (int32_t m = (int32_t)begin; m < end && all->status == NZ_OK; m++) {
        nz_status none = NZ_OK;
        nz_status status =
            all->batch->flags[m] & NZ_BUSY ? serve_alone(&ctx, all->batch, all->job, m) : NZ_OK;
        if (status != NZ_OK && atomic_compare_exchange_strong(&all->status, &none, status))
            memcpy(all->message, ctx.message, sizeof all->message);
    }
    nz_return_context(all->ctx, true, &ctx);
}

static nz_status serve_the_rest(nz_context *ctx, nz_batch_state *batch, const nz_batch_job *job,
                                int32_t left)
{
    enum { LEAST_WORK = 2000 }; /* of a single system's call, in array elements */
    int64_t work = left * (LEAST_WORK + batch->cells + batch->solver->stats.factor_entries);
    if (ctx->device == NZ_CPU && 2 * left > ctx->threads && nz_threads_for(ctx, work) > 1) {
        loners all = {ctx, batch, job, .status = NZ_OK};
        nz_parallel_for(ctx, batch->members, work, serve_range_alone, &all);
        return all.status == NZ_OK ? NZ_OK : nz_fail(ctx, (nz_status)all.status, "%s", all.message);
    }
    for (int32_t m = 0; m < batch->members; m++)
        if (batch->flags[m] & NZ_BUSY)
            RETURN_IF_FAILED(serve_alone(ctx, batch, job, m));
    return NZ_OK;
}

static nz_status serve_all(nz_context *ctx, nz_batch_state *batch, nz_batch_job job)
{
    job.opening = true;
    RETURN_IF_FAILED(nz_for_slices(ctx, batch, &job, serve_slice));
    int32_t left = batch->left_over;
    if (left == 0)
        return NZ_OK;
    job.opening = job.loading = false;
    RETURN_IF_FAILED(share_new_plans(ctx, batch, &job));
    RETURN_IF_FAILED(serve_the_rest(ctx, batch, &job, left));
    return ctx->backend->wait(ctx);
}

nz_status nz_serve(nz_context *ctx, nz_batch_state *batch, const nz_batch_job *job)
{
    batch->blamed = -1;
    return nz_sum_up(ctx, batch, job, serve_all(ctx, batch, *job));
}
