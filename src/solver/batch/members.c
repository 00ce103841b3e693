/* The state of the members, from the start of a call to its status. */
#include "solver/batch/batch.h"

static nz_member_flags first_untried_home(const nz_batch_state *batch, nz_member_flags flags)
{
    for (int plan = 0; plan < NZ_MOST_PLANS; plan++)
        if (batch->plan[plan].leader && !(flags & nz_tried_plan(plan)))
            return nz_at_plan(plan);
    return NZ_ALONE;
}

void nz_move_on(const nz_batch_state *batch, nz_member_flags *flags)
{
    *flags |= nz_tried_plan(nz_home_of(*flags)) & NZ_TRIED_ALL;
    nz_change(flags, NZ_HOMES | NZ_HOLDS_FACTOR | NZ_SCALED | NZ_DOUBTFUL,
              NZ_HOLDS_VALUES | first_untried_home(batch, *flags));
}

void nz_note_error(nz_batch_state *batch, int32_t m, double error, int refinements)
{
    nz_member_record *record = &batch->records[m];
    bool first = !(batch->flags[m] & NZ_HAS_ERROR);
    record->backward_error = first ? (float)error : fmaxf(record->backward_error, (float)error);
    record->refinements = first ? refinements : NZ_MAX(record->refinements, refinements);
    batch->flags[m] |= NZ_HAS_ERROR;
}

static void end_call_for(nz_batch_state *batch, int32_t m, nz_status status)
{
    batch->records[m].status = status;
    nz_change(&batch->flags[m], NZ_BUSY, NZ_HAS_STATUS);
}

void nz_blame(const nz_context *ctx, nz_batch_state *batch, int32_t m, nz_status status)
{
    end_call_for(batch, m, status);
    pthread_mutex_lock(&batch->solver->lock);
    bool failed = status != NZ_NEAR_SINGULAR, earlier_failed = batch->blame != NZ_NEAR_SINGULAR;
    if (batch->blamed < 0 || (failed == earlier_failed ? m < batch->blamed : failed)) {
        batch->blamed = m;
        batch->blame = status;
        memcpy(batch->message, ctx->message, sizeof batch->message);
    }
    pthread_mutex_unlock(&batch->solver->lock);
}

static void select_unmasked(nz_crew *crew, nz_having wanted)
{
    nz_select(crew, wanted);
    if (!crew->job->skip)
        return;
    const uint8_t *mask = crew->job->skip + crew->first;
    uint8_t *restrict skip = crew->skip;
    for (int32_t k = 0, count = crew->count; k < count; k++)
        skip[k] |= mask[k] != 0;
}

/* A member stays with its plan. One that was alone tries only the first and the dense ones again.
 */
static void expect_values(nz_crew *crew)
{
    const nz_member_flags outdated = NZ_HOLDS_FACTOR | NZ_TRIED_ALL | NZ_UNSOLVED | NZ_IN_CHECK |
                                     NZ_HAS_STATUS | NZ_HAS_COLUMN,
                          expected = NZ_HOLDS_VALUES | NZ_BUSY;
    select_unmasked(crew, (nz_having){.none = NZ_ALONE});
    nz_change_selected(crew, outdated, expected);
    select_unmasked(crew, (nz_having){.all = NZ_ALONE});
    FOR_SELECTED (k, crew) {
        nz_member_flags *flags = &crew->flags[k];
        bool was_served = *flags & NZ_HOLDS_FACTOR;
        nz_change(flags, outdated, expected);
        nz_move_on(crew->batch, flags);
        *flags |= was_served ? NZ_TRIED_ALL & ~nz_dense_plans(crew->batch) : 0;
    }
}

static void blame_for_no_factor(nz_crew *crew, int32_t k)
{
    nz_status last = crew->flags[k] & NZ_HAS_STATUS ? crew->records[k].status : NZ_ERR_STATE;
    nz_blame(&crew->ctx, crew->batch, crew->first + k,
             nz_fail(&crew->ctx, last < NZ_ERR_INVALID ? last : NZ_ERR_STATE,
                     "there is no factorization: none was made, or the last one failed"));
}

static void expect_solve(nz_crew *crew)
{
    memset(crew->skip, 0, (size_t)crew->count);
    nz_change_selected(crew, NZ_HAS_ERROR | NZ_IN_CHECK, 0);
    select_unmasked(crew, (nz_having){.none = NZ_HOLDS_EITHER});
    int32_t first_without = nz_next_selected(crew, 0);
    if (first_without < crew->count)
        blame_for_no_factor(crew, first_without);
    for (nz_member_flags holds = NZ_HOLDS_VALUES; holds <= NZ_HOLDS_FACTOR; holds *= 2) {
        select_unmasked(crew, (nz_having){.all = holds});
        nz_change_selected(crew, NZ_HAS_STATUS, NZ_BUSY | NZ_UNSOLVED);
    }
}

void nz_open_slice(nz_crew *crew)
{
    (crew->job->solving ? expect_solve : expect_values)(crew);
}

/* A member that is still busy shares the failure of the surroundings. */
nz_status nz_sum_up(nz_context *ctx, nz_batch_state *batch, const nz_batch_job *job,
                    nz_status status)
{
    for (int32_t m = 0; status != NZ_OK && m < batch->members; m++) {
        if (batch->flags[m] & NZ_BUSY) {
            batch->flags[m] &= job->solving ? ~0U : ~(unsigned)NZ_HOLDS_EITHER;
            end_call_for(batch, m, status);
        }
    }
    if (status != NZ_OK || batch->blamed < 0)
        return status;
    return nz_fail(ctx, batch->blame, "member %d (from 0): %s", batch->blamed, batch->message);
}
