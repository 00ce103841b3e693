/* Factors the members of a slice under a shared plan. All findings are maxima, so if the worst of
 * them pass, every member does; only otherwise does the host look at each. */
#include "solver/batch/batch.h"

nz_status nz_load_slice(nz_crew *crew)
{
    nz_context *ctx = &crew->ctx;
    const nz_matrix_ops *ops = ctx->backend->matrix;
    const nz_system *system = &crew->window.system;
    const nz_batch_job *job = crew->job;
    RETURN_IF_FAILED(nz_confine_to(crew, (nz_having){.all = NZ_BUSY}));
    if (crew->live == 0)
        return NZ_OK;
    RETURN_IF_FAILED(ops->assemble(ctx, &system->structure.map, nz_crew_part(crew, job->entries),
                                   system->values));
    return job->shifted ? ops->shift(ctx, &system->structure.csr, nz_crew_part(crew, job->shift),
                                     system->type, system->values)
                        : NZ_OK;
}

/* A newcomer starts from the leader's scales, which have its matching in them. */
static nz_status scale_newcomers(nz_crew *crew)
{
    const nz_system *system = &crew->window.system;
    const nz_system *leader = &crew->batch->plan[crew->plan].leader->system;
    nz_having newcomers = {nz_waiting(crew, NZ_HOLDS_VALUES).all, .none = NZ_SCALED};
    if (!nz_flags_among(crew, newcomers))
        return NZ_OK;
    nz_select(crew, newcomers);
    nz_change_selected(crew, NZ_RESCALED | NZ_MAKESHIFT, NZ_SCALED);
    for (int32_t k = 0; k < crew->count; k++) /* the copy takes those that are marked */
        crew->skip[k] = !crew->skip[k];
    nz_context *ctx = &crew->ctx;
    int64_t n = nz_system_rows(system), count = system->two_sided ? 2 * n : n;
    nz_dense to = nz_crew_view(crew, NZ_FLOAT64, 2 * n, 1, system->row_scale);
    nz_dense from = nz_vector(ctx->device, NZ_FLOAT64, count, leader->row_scale);
    if (ctx->device != NZ_CPU)
        RETURN_IF_FAILED(
            ctx->backend->upload(ctx, crew->device_skip, crew->skip, (size_t)crew->count));
    return nz_copy_members(ctx, crew->device_skip, nz_crew_part(crew, from),
                           nz_row_range(to, 0, count));
}

/* Spares the host the findings of the members whose scaling still suits them. */
static nz_status narrow_to_stale(nz_crew *crew)
{
    const nz_system *system = &crew->window.system;
    nz_factor_findings limits;
    memset(&limits, 0xff, sizeof limits);
    limits.rows.peak = limits.rows.inverse_peak = limits.columns.inverse_peak = IMBALANCE_ALLOWED;
    return nz_narrow_down(crew, &(nz_sieve){system->findings, sizeof limits,
                                            (1 + system->two_sided) * sizeof(nz_survey), &limits,
                                            .keeps_beyond = true});
}

/* Of the members with a stale scaling, takes either those for which it is hopeless or the others,
 * since the former start afresh. */
static nz_status equilibrate_some(nz_crew *crew, bool hopeless, bool *any)
{
    nz_solver *window = &crew->window;
    if (crew->ctx.device != NZ_CPU)
        RETURN_IF_FAILED(narrow_to_stale(crew));
    RETURN_IF_FAILED(nz_read_findings(crew));
    FOR_SELECTED (k, crew) {
        nz_look_at(crew, k);
        double imbalance = nz_system_imbalance(&window->system);
        crew->skip[k] = window->system.found.rows.not_finite > 0 || !nz_scaling_is_stale(window) ||
                        hopeless == (imbalance < HOPELESS_CHANGE);
        if (!crew->skip[k])
            crew->flags[k] |= NZ_RESCALED | (imbalance < GREAT_CHANGE ? 0 : NZ_MAKESHIFT);
    }
    RETURN_IF_FAILED(nz_confine(crew));
    if (crew->live == 0)
        return NZ_OK;
    *any = true;
    RETURN_IF_FAILED(nz_system_fetch(&crew->ctx, &window->system));
    return nz_equilibrate(&crew->ctx, window);
}

static nz_status equilibrate(nz_crew *crew, bool *any)
{
    bool some_hopeless = !(nz_system_imbalance(&crew->window.system) < HOPELESS_CHANGE);
    for (int hopeless = 0; hopeless <= some_hopeless; hopeless++) {
        RETURN_IF_FAILED(equilibrate_some(crew, hopeless, any));
        RETURN_IF_FAILED(nz_confine_to(crew, nz_waiting(crew, NZ_HOLDS_VALUES)));
    }
    return *any ? NZ_OK : nz_system_fetch(&crew->ctx, &crew->window.system);
}

/* A GPU factors before the host has seen the survey, unless the last values had to be rescaled. */
static nz_status survey_and_factor(nz_crew *crew)
{
    nz_context *ctx = &crew->ctx;
    nz_solver *window = &crew->window;
    nz_shared_plan *plan = &crew->batch->plan[crew->plan];
    bool on_gpu = ctx->device != NZ_CPU, bold = on_gpu && !plan->drifting, rescaled = false;
    RETURN_IF_FAILED(nz_system_survey(ctx, &window->system, NZ_TO_SCALE));
    if (bold)
        RETURN_IF_FAILED(nz_queue_factorization(ctx, window));
    RETURN_IF_FAILED(nz_system_fetch(ctx, &window->system));
    if (nz_scaling_is_stale(window))
        RETURN_IF_FAILED(equilibrate(crew, &rescaled));
    if (on_gpu)
        plan->drifting = rescaled;
    if (bold && !rescaled)
        return NZ_OK;
    RETURN_IF_FAILED(nz_queue_factorization(ctx, window));
    return nz_system_fetch(ctx, &window->system);
}

/* Of the findings in the window. */
static nz_status judge(nz_crew *crew, nz_doubt *doubt)
{
    RETURN_IF_FAILED(nz_judge_values(&crew->ctx, &crew->window));
    return nz_judge_report(&crew->ctx, &crew->window, doubt);
}

/* What a new factor takes from a member's flags. */
enum { OF_OLD_FACTOR = NZ_HOLDS_VALUES | NZ_CLEARED | NZ_HAS_CONDITION | NZ_DOUBTFUL };

/* Pivots that were chosen for another member can be far worse than any that a single system would
 * meet. An examination may then miss a wrong inertia, so a doubt calls for the stricter test. */
static nz_status judge_each(nz_crew *crew)
{
    RETURN_IF_FAILED(nz_read_findings(crew));
    FOR_SELECTED (k, crew) {
        nz_member_flags *flags = &crew->flags[k];
        nz_doubt doubt;
        nz_look_at(crew, k);
        nz_status status = judge(crew, &doubt);
        crew->skip[k] = status != NZ_OK || doubt == NZ_NO_DOUBT;
        if (status == NZ_OK) {
            nz_change(flags, OF_OLD_FACTOR, NZ_HOLDS_FACTOR);
        } else if (status == NZ_ERR_INACCURATE) {
            nz_move_on(crew->batch, flags);
        } else {
            nz_change(flags, NZ_HOLDS_EITHER, NZ_HAS_COLUMN);
            crew->records[k].failed_column = (int32_t)crew->window.stats.failed_column;
            nz_blame(&crew->ctx, crew->batch, crew->first + k, status);
        }
    }
    return nz_test_slice(crew);
}

nz_status nz_factor_slice(nz_crew *crew)
{
    nz_having with_values = nz_waiting(crew, NZ_HOLDS_VALUES);
    RETURN_IF_FAILED(scale_newcomers(crew));
    RETURN_IF_FAILED(nz_confine_to(crew, with_values));
    RETURN_IF_FAILED(survey_and_factor(crew));
    nz_member_flags any = nz_flags_among(crew, with_values);
    crew->window.makeshift = any & NZ_MAKESHIFT;
    nz_doubt doubt;
    bool all_pass = judge(crew, &doubt) == NZ_OK && doubt == NZ_NO_DOUBT;
    if (all_pass && !(any & NZ_UNSOLVED)) {
        nz_change_selected(crew, OF_OLD_FACTOR | NZ_BUSY, NZ_HOLDS_FACTOR);
        return NZ_OK;
    }
    RETURN_IF_FAILED(judge_each(crew));
    nz_select(crew, (nz_having){nz_waiting(crew, NZ_HOLDS_FACTOR).all, .none = NZ_UNSOLVED});
    nz_change_selected(crew, NZ_BUSY, 0);
    return NZ_OK;
}
