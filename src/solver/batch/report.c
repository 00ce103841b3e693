/* What a solver tells of its members. A single system counts as a batch of one. */
#include "solver/batch/batch.h"

#include <inttypes.h>
#include <nonzero/batch.h>

int64_t nz_solver_members(const nz_solver *solver)
{
    if (!solver)
        return 0;
    pthread_rwlock_t *lock = (pthread_rwlock_t *)&solver->factor_lock;
    bool locked = pthread_rwlock_rdlock(lock) == 0; /* as in nz_solver_statistics */
    int64_t members = solver->batch ? solver->batch->members : 1;
    if (locked)
        pthread_rwlock_unlock(lock);
    return members;
}

static nz_member_stats describe_single(const nz_solver *single, nz_status status)
{
    const nz_solver_stats *stats = &single->stats;
    return (nz_member_stats){status,
                             stats->method,
                             true,
                             stats->inertia,
                             stats->failed_column,
                             stats->condition,
                             stats->backward_error,
                             .refinements = stats->refinements};
}

/* Brings what the device has of some members to the host's copies. */
static nz_status read_members(nz_context *ctx, nz_batch_state *batch, int64_t first, size_t count)
{
    const nz_backend *backend = ctx->backend;
    int width = batch->check_width;
    if (ctx->device == NZ_CPU)
        return NZ_OK;
    RETURN_IF_FAILED(backend->download(ctx, batch->found + first, batch->findings + first,
                                       count * sizeof *batch->found));
    RETURN_IF_FAILED(backend->download(ctx, batch->reported + first, batch->reports + first,
                                       count * sizeof *batch->reported));
    return backend->download(ctx, nz_check_of(batch->checked.data, width, first),
                             nz_check_of(batch->checks.data, width, first),
                             count * nz_check_bytes(width));
}

/* `window` is room to show the member's report to nz_inertia_of. */
static nz_member_stats describe_member(const nz_batch_state *batch, int64_t m, nz_solver *window)
{
    nz_member_flags flags = batch->flags[m];
    const nz_member_record *record = &batch->records[m];
    nz_status status = flags & NZ_HAS_STATUS ? record->status : NZ_OK;
    const nz_solver *leader =
        flags & NZ_ALONE ? batch->solver : batch->plan[nz_home_of(flags)].leader;
    nz_member_stats stats = {status, leader->stats.method, .inertia = {-1, -1, -1},
                             .failed_column = flags & NZ_HAS_COLUMN ? record->failed_column : -1};
    if (flags & NZ_ALONE && record->own)
        stats = describe_single(record->own, status);
    stats.backward_error = flags & NZ_HAS_ERROR ? record->backward_error : 0;
    stats.refinements = flags & NZ_HAS_ERROR ? record->refinements : 0;
    if (!nz_has(flags, (nz_having){NZ_HOLDS_FACTOR, .none = NZ_ALONE}))
        return stats;
    const nz_check *check = nz_check_of_member(batch, m);
    window->plan = leader->plan;
    window->system.found.report = nz_report_of_member(batch, m);
    stats.inertia = nz_inertia_of(window);
    if (flags & NZ_CLEARED)
        stats.condition = flags & NZ_HAS_CONDITION
                              ? record->condition
                              : check->probe * batch->found[m].rows.scaled_norm;
    if (flags & NZ_IN_CHECK)
        stats.backward_error = check->verdict.backward_error;
    return stats;
}

static nz_status check_range(nz_context *ctx, const nz_solver *solver, int64_t first, int64_t count)
{
    int64_t members = solver->batch ? solver->batch->members : 1;
    RETURN_IF_FAILED(nz_check_device(ctx, solver));
    if (first < 0 || count < 0 || count > members - first)
        return nz_fail(ctx, NZ_ERR_SHAPE,
                       "the solver has %" PRId64 " members, not %" PRId64 " from number %" PRId64
                       " on",
                       members, count, first);
    return NZ_OK;
}

static nz_status describe(nz_context *ctx, nz_solver *solver, int64_t first, int64_t count,
                          nz_member_stats *stats)
{
    nz_solver window = {0};
    RETURN_IF_FAILED(check_range(ctx, solver, first, count));
    if (solver->batch)
        RETURN_IF_FAILED(read_members(ctx, solver->batch, first, (size_t)count));
    for (int64_t k = 0; k < count; k++)
        stats[k] = solver->batch ? describe_member(solver->batch, first + k, &window)
                                 : describe_single(solver, solver->last_status);
    return NZ_OK;
}

nz_status nz_solver_member_statistics(nz_context *ctx, nz_solver *solver, int64_t first,
                                      int64_t count, nz_member_stats *stats)
{
    NZ_ENTER(ctx, solver && (stats || count == 0));
    if (pthread_rwlock_wrlock(&solver->factor_lock) != 0)
        return nz_fail(ctx, NZ_ERR_STATE, "the solver is in the middle of a call");
    nz_status status = describe(ctx, solver, first, count, stats);
    pthread_rwlock_unlock(&solver->factor_lock);
    return status;
}

static nz_status copy_member(nz_context *ctx, nz_solver *solver, int64_t m, nz_solver **copy)
{
    RETURN_IF_FAILED(check_range(ctx, solver, m, 1));
    if (!solver->batch || !(solver->batch->flags[m] & NZ_HOLDS_EITHER))
        return nz_fail(ctx, NZ_ERR_STATE,
                       "the solver has no batch, or that member no factorization");
    return nz_factor_alone(ctx, solver->batch, (int32_t)m, copy);
}

nz_status nz_solver_copy_member(nz_context *ctx, nz_solver *solver, int64_t member, nz_solver **out)
{
    NZ_ENTER(ctx, solver && out);
    nz_solver *copy = NULL;
    pthread_rwlock_rdlock(&solver->factor_lock);
    nz_status status = copy_member(ctx, solver, member, &copy);
    pthread_rwlock_unlock(&solver->factor_lock);
    if (status == NZ_OK) {
        copy->last_status = NZ_OK;
        *out = copy;
    } else {
        nz_solver_destroy(copy);
    }
    return status;
}
