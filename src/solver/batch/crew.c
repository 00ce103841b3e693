/* What a thread needs to take slices through the single solver's steps. */
#include "core/parallel.h"
#include "core/scratch.h"
#include "solver/batch/batch.h"

#include <stdatomic.h>

void nz_lend_context(const nz_context *ctx, bool among_others, nz_context *copy)
{
    *copy = *ctx;
    copy->progress = NULL;
    if (among_others) {
        copy->threads = 1;
        copy->scratch = NULL;
        copy->scratch_users = 0;
    }
}

void nz_return_context(nz_context *ctx, bool among_others, nz_context *copy)
{
    if (among_others)
        nz_scratch_free(copy);
    else
        ctx->scratch = copy->scratch;
}

static nz_status hire(nz_context *ctx, nz_batch_state *batch, int count)
{
    if (count <= batch->crew_count)
        return NZ_OK;
    nz_crews_free(batch);
    if (!(batch->crews = nz_alloc_zero(ctx, count, sizeof *batch->crews)))
        return nz_out_of_memory(ctx);
    batch->crew_count = count;
    for (nz_crew *crew = batch->crews; crew < batch->crews + count; crew++) {
        crew->window.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
        crew->skip = nz_take(ctx, &crew->pool, batch->room, 1);
        crew->device_skip = ctx->device == NZ_CPU
                                ? crew->skip
                                : nz_take_on(ctx, &crew->pool, ctx->device, batch->room, 1);
        crew->worst = nz_take_on(ctx, &crew->pool, ctx->device, 1, sizeof *crew->worst);
        if (crew->pool.failed) {
            nz_crews_free(batch);
            return nz_out_of_memory(ctx);
        }
    }
    return NZ_OK;
}

void nz_crews_free(nz_batch_state *batch)
{
    for (int k = 0; k < batch->crew_count; k++) {
        nz_crew *crew = &batch->crews[k];
        nz_workspaces_free(&crew->window);
        nz_buffer_free(&crew->scaled);
        nz_buffer_free(&crew->notes);
        nz_buffer_free(&crew->fetched);
        nz_pool_free(&crew->pool);
    }
    nz_free(batch->crews);
    batch->crews = NULL;
    batch->crew_count = 0;
}

/* The factors are always of the scaled values, which spares the members a choice. */
static void begin(nz_crew *crew, nz_batch_state *batch, const nz_batch_job *job)
{
    nz_solver *window = &crew->window;
    crew->batch = batch;
    crew->job = job;
    crew->plan = -1;
    crew->backward_error = crew->condition = crew->refinements = crew->left_over = 0;
    crew->backend = *crew->ctx.backend;
    crew->ctx.backend = &crew->backend;
    if (batch->lanes)
        crew->backend.matrix = batch->lanes->matrix;
    window->options = batch->solver->options;
    window->extreme = true;
    window->system = batch->solver->system;
    window->system.room = batch->room;
    window->system.worst = crew->worst;
}

static void release_space(nz_crew *crew)
{
    if (crew->space)
        nz_workspace_release(&crew->window, crew->space);
    crew->space = NULL;
}

/* Fetching ahead pays while two slices fit the caches. */
static const nz_factors *factors_to_fetch(const nz_batch_state *batch, int32_t slice)
{
    enum { MOST_BYTES = 2 << 20 };
    int home = nz_home_of(batch->flags[(int64_t)slice * batch->room]);
    const nz_shared_plan *plan = &batch->plan[home];
    bool pays = home < NZ_MOST_PLANS && plan->leader &&
                nz_factors_describe(plan->model)->bytes <= MOST_BYTES;
    return pays ? plan->factors[slice] : NULL;
}

static void go_to_slice(nz_crew *crew, int32_t slice, bool followed)
{
    const nz_batch_state *batch = crew->batch;
    nz_system *system = &crew->window.system;
    int64_t n = nz_system_rows(system), first = (int64_t)slice * batch->room;
    crew->slice = slice;
    crew->first = (int32_t)first;
    crew->count = NZ_MIN(batch->room, batch->members - crew->first);
    crew->flags = batch->flags + first;
    crew->records = batch->records + first;
    crew->ctx.slice =
        (nz_slice){batch->room > 1 ? crew->count : 0, batch->check_width, .room = batch->room,
                   .next = followed ? factors_to_fetch(batch, slice + 1) : NULL};
    system->current = system->values =
        (char *)batch->values + (size_t)(first * batch->cells) * nz_type_size(system->type);
    system->row_scale = batch->scales + 2 * n * first;
    system->col_scale = system->row_scale + n * (batch->lanes ? batch->room : 1);
    system->findings = batch->findings + first;
    system->reports = batch->reports ? batch->reports + first : &system->findings->report;
}

nz_status nz_crew_turn_to(nz_crew *crew, int plan)
{
    nz_shared_plan *shared = &crew->batch->plan[plan];
    nz_solver *window = &crew->window;
    nz_context *ctx = &crew->ctx;
    if (crew->plan != plan) {
        size_t bytes =
            (size_t)(crew->batch->cells * crew->batch->room) * nz_type_size(window->system.type);
        RETURN_IF_FAILED(nz_buffer_reserve(ctx, &crew->scaled, ctx->device, bytes));
        release_space(crew);
        crew->plan = plan;
        crew->backend.engine =
            shared->lanes ? shared->lanes->engine : window->system.backend->engine;
        window->plan = shared->leader->plan;
        window->stats.flops = shared->leader->stats.flops;
        window->system.two_sided = window->plan.kind == NZ_KIND_LU;
        window->system.scaled = crew->scaled;
    }
    nz_factors **factors = &shared->factors[crew->slice];
    if (!*factors)
        RETURN_IF_FAILED(ctx->backend->engine->replicate(
            ctx, shared->model ? shared->model : shared->leader->plan.factors, factors));
    window->plan.factors = *factors;
    return NZ_OK;
}

typedef struct {
    nz_context *ctx;
    nz_batch_state *batch;
    const nz_batch_job *job;
    nz_status (*work)(nz_crew *crew);
    int parts;
    _Atomic nz_status failed;
    char message[sizeof((nz_context *)0)->message];
} shift_of_work;

static void halt(shift_of_work *all, const nz_crew *crew, nz_status status)
{
    nz_status none = NZ_OK;
    if (atomic_compare_exchange_strong(&all->failed, &none, status))
        memcpy(all->message, crew->ctx.message, sizeof crew->ctx.message);
}

/* Every slice is opened even after a failure, so that no member keeps a factor of its old values.
 */
static void work_on_slice(shift_of_work *all, nz_crew *crew, bool tells)
{
    if (all->job->opening)
        nz_open_slice(crew);
    if (all->failed)
        return;
    nz_status status = all->work(crew);
    if (status == NZ_OK && tells) {
        crew->ctx.progress = all->ctx->progress;
        status = nz_progress(&crew->ctx, all->job->solving ? "solve" : "factor",
                             (double)crew->slice / crew->past);
        crew->ctx.progress = NULL;
    }
    if (status != NZ_OK)
        halt(all, crew, status);
}

/* Gives `past` or more if none is left. */
static int32_t claim(nz_crew *owner)
{
    if (owner->unclaimed >= owner->past)
        return owner->past;
    return atomic_fetch_add_explicit(&owner->unclaimed, 1, memory_order_relaxed);
}

/* Small members are fetched ahead, so their next slice is claimed before the present one is done.
 */
static void work_on_share(shift_of_work *all, nz_crew *crew, nz_crew *owner, bool tells)
{
    bool early = all->batch->lanes && crew == owner;
    for (int32_t slice = claim(owner), next; slice < owner->past; slice = next) {
        next = early ? claim(owner) : -1;
        go_to_slice(crew, slice, next == slice + 1 && next < owner->past);
        work_on_slice(all, crew, tells);
        next = early ? next : claim(owner);
    }
}

/* Part 0 runs on the calling thread, and so tells the progress. Cores and members differ in speed,
 * so a thread that has done its share helps the others. */
static void work_through(void *argument, nz_part part)
{
    shift_of_work *all = argument;
    nz_crew *crews = all->batch->crews, *crew = &crews[part.index];
    bool tells = part.index == 0 && all->ctx->progress && all->batch->slices > 1;
    nz_lend_context(all->ctx, all->parts > 1, &crew->ctx);
    begin(crew, all->batch, all->job);
    int shares = all->batch->slices > all->parts ? all->parts : 1;
    for (int k = 0; k < shares; k++)
        work_on_share(all, crew, &crews[(part.index + k) % all->parts], tells && k == 0);
    release_space(crew);
    nz_return_context(all->ctx, all->parts > 1, &crew->ctx);
}

/* Fewer members than half the threads take turns, each with all of them, if they are large. */
static int count_parts(const nz_context *ctx, const nz_batch_state *batch)
{
    enum { PASSES = 8, SHARED_WELL = 500000 /* entries of one member */ };
    int64_t entries = batch->cells + batch->solver->stats.factor_entries;
    if (ctx->device != NZ_CPU ||
        (!batch->lanes && 2 * batch->slices <= ctx->threads && entries >= SHARED_WELL))
        return 1;
    return batch->slices > 1 ? nz_threads_for(ctx, (entries + 100) * batch->slices * PASSES) : 1;
}

nz_status nz_hire_crews(nz_context *ctx, nz_batch_state *batch)
{
    return hire(ctx, batch, count_parts(ctx, batch));
}

/* Each thread keeps its slices from call to call, and so may find them in its cache. */
nz_status nz_for_slices(nz_context *ctx, nz_batch_state *batch, const nz_batch_job *job,
                        nz_status (*work)(nz_crew *crew))
{
    shift_of_work all = {ctx, batch, job, work, count_parts(ctx, batch), .failed = NZ_OK};
    RETURN_IF_FAILED(hire(ctx, batch, all.parts));
    for (int k = 0; k < all.parts; k++) {
        batch->crews[k].unclaimed = nz_part_start(batch->slices, k, all.parts);
        batch->crews[k].past = nz_part_start(batch->slices, k + 1, all.parts);
    }
    nz_for_parts(all.parts, batch->slices, work_through, &all);
    if (all.failed != NZ_OK)
        return nz_fail(ctx, (nz_status)all.failed, "%s", all.message);
    batch->left_over = 0;
    nz_solver_stats *stats = &batch->solver->stats;
    for (const nz_crew *crew = batch->crews; crew < batch->crews + all.parts; crew++) {
        batch->left_over += crew->left_over;
        stats->backward_error = fmax(stats->backward_error, crew->backward_error);
        stats->condition = fmax(stats->condition, crew->condition);
        stats->refinements = NZ_MAX(stats->refinements, crew->refinements);
    }
    return NZ_OK;
}

nz_dense nz_crew_part(const nz_crew *crew, nz_dense view)
{
    return nz_member_range(view, crew->first, crew->count);
}

nz_dense nz_crew_view(const nz_crew *crew, nz_type type, int64_t rows, int64_t cols, void *data)
{
    int64_t apart = crew->batch->lanes ? crew->batch->room : 1;
    return (nz_dense){data,
                      type,
                      crew->ctx.device,
                      rows,
                      cols,
                      cols * apart,
                      apart,
                      .batch = crew->count,
                      .batch_stride = apart > 1 ? 1 : rows * cols};
}

nz_status nz_crew_task(nz_crew *crew, int64_t cols, size_t note_bytes, nz_task *task)
{
    const nz_batch_state *batch = crew->batch;
    if (!crew->space || crew->space_cols < cols) {
        release_space(crew);
        RETURN_IF_FAILED(nz_workspace_acquire(&crew->ctx, &crew->window,
                                              (nz_workspace_request){.cols = cols}, &crew->space));
        crew->space_cols = cols;
        nz_buffer *memory = &crew->space->memory;
        if (batch->lanes && memory->bytes != crew->zeroed_bytes) /* empty lanes are read too */
            memset(memory->data, 0, crew->zeroed_bytes = memory->bytes);
    }
    *task = (nz_task){&crew->window, crew->space,
                      .check = nz_check_of(batch->checks.data, batch->check_width, crew->first)};
    return nz_buffer_reserve(&crew->ctx, &crew->notes, NZ_CPU, (size_t)batch->room * note_bytes);
}

nz_status nz_crew_null_problem(nz_crew *crew, size_t note_bytes, nz_task *task, nz_columns *block)
{
    nz_context *ctx = &crew->ctx;
    nz_type type = crew->window.system.type;
    int32_t n = nz_system_rows(&crew->window.system);
    RETURN_IF_FAILED(nz_crew_task(crew, 1, note_bytes, task));
    nz_dense zero = nz_constant_vector(ctx->device, type, n, task->space->part[NZ_ZERO]);
    *block = (nz_columns){task, nz_crew_part(crew, zero),
                          nz_crew_view(crew, type, n, 1, task->space->part[NZ_PROBE])};
    RETURN_IF_FAILED(ctx->backend->zero(ctx, zero.data, nz_type_size(type)));
    return nz_read_findings(crew);
}
