#include "cpu/engine/team.h"

#include "core/processor.h"
#include "cpu/engine/float_mode.h"

#include <omp.h>
#include <sched.h>
#include <stdalign.h>
#include <string.h>
#include <time.h>

/* Predicted seconds of work between two reports of progress. */
#define REPORT_INTERVAL 2e-3

enum { INTS_IN_LINE = NZ_CACHE_LINE / sizeof(atomic_int) };

typedef struct {
    alignas(NZ_CACHE_LINE) atomic_int arrivals;
    atomic_int tasks, next_task, tasks_done;
    atomic_bool abandoned, done;
} job_state;

/* All zero at the start of a pass. */
typedef struct {
    alignas(NZ_CACHE_LINE) atomic_int next_job;
    alignas(NZ_CACHE_LINE) atomic_int roots_done;
    alignas(NZ_CACHE_LINE) atomic_int_least64_t nanoseconds_done;
} pass_state;

typedef struct {
    alignas(NZ_CACHE_LINE) atomic_int taken; /* jobs of one thread's share of a solve */
} share_state;

typedef struct {
    const nz_pass *pass;
    pass_state *state;
    job_state *jobs;
    share_state *shares;
    atomic_int *posted; /* by thread: 1 + the shared job that it leads, or 0 */
    atomic_int *counters;
} pass_view;

typedef struct {
    nz_context *ctx;
    const nz_factors *plan;
    nz_span jobs;
    int32_t roots, threads;
    alignas(NZ_CACHE_LINE) atomic_bool stop;
} team;

typedef struct {
    team *team;
    pass_view view;
    int32_t thread;
    int32_t done_jobs;    /* so many jobs of the order are known to be done */
    int32_t shares_begun; /* its own, and then the following threads' */
    nz_span share;        /* the last of those */
    uint64_t callers_mode;
    double reported;
} member;

/* Spins at first, then lets others have the core: the team may outnumber the cores. */
static void idle(int64_t *rounds)
{
    if (++*rounds > 6000) {
        nanosleep(&(struct timespec){.tv_nsec = 20000}, NULL);
    } else if (*rounds > 1000) {
        sched_yield();
    } else {
#if defined(__x86_64__)
        __builtin_ia32_pause();
#endif
    }
}

void nz_await(const nz_relay *relay, int32_t counter, int32_t least)
{
    for (int64_t rounds = 0; relay && relay->counters[counter] < least && !*relay->abandoned;)
        idle(&rounds);
}

static void report_progress(member *me)
{
    team *t = me->team;
    if (me->thread != 0 || !t->ctx->progress || me->view.pass->kind != NZ_PASS_FACTOR || t->stop)
        return;
    double done = 1e-9 * (double)me->view.state->nanoseconds_done;
    if (done < me->reported + REPORT_INTERVAL)
        return;
    me->reported = done;
    nz_swap_float_mode(me->callers_mode);
    if (nz_progress(t->ctx, "factorization", NZ_MIN(done / t->plan->seconds, 1)) != NZ_OK)
        t->stop = true;
    me->callers_mode = nz_swap_float_mode(NZ_ENGINE_FLOAT_MODE);
}

static void run_task(member *me, const nz_task *task, double seconds)
{
    const nz_pass *pass = me->view.pass;
    pass->step(pass->work, task);
    if (me->team->ctx->progress) {
        me->view.state->nanoseconds_done += (int64_t)(1e9 * seconds);
        report_progress(me);
    }
}

/* Runs the next task of a shared job; false if none is left. One that is taken is always run. */
static bool take_task(member *me, int32_t j)
{
    const nz_job *job = &me->team->plan->jobs[j];
    job_state *state = &me->view.jobs[j];
    if (me->team->stop)
        return false;
    int32_t tasks = state->tasks, index = state->next_task++;
    if (index >= tasks)
        return false;
    nz_relay relay = {me->view.counters + job->counters, &state->abandoned};
    run_task(me, &(nz_task){job->fronts, index, me->thread, &relay}, job->seconds / tasks);
    state->tasks_done++;
    return true;
}

/* Takes a task of the posted job that has the most left, or else idles. */
static void help(member *me, int64_t *rounds)
{
    int32_t best = -1, most = 0;
    for (int32_t i = 0; i < me->team->threads; i++) {
        int32_t j = me->view.posted[i] - 1;
        int32_t left = j < 0 ? 0 : me->view.jobs[j].tasks - me->view.jobs[j].next_task;
        if (left > most)
            best = j, most = left;
    }
    if (best >= 0 && take_task(me, best)) {
        *rounds = 0;
    } else {
        report_progress(me);
        idle(rounds);
    }
}

static void run_job(member *me, int32_t j)
{
    const nz_factors *plan = me->team->plan;
    const nz_job *job = &plan->jobs[j];
    job_state *state = &me->view.jobs[j];
    if (job->shared) {
        state->tasks =
            nz_count_tasks(&plan->fronts[job->fronts.begin], me->view.pass->kind, plan->lanes);
        me->view.posted[me->thread] = j + 1;
        while (take_task(me, j))
            continue;
        me->view.posted[me->thread] = 0;
        for (int64_t rounds = 0; state->tasks_done < state->tasks && !me->team->stop;)
            idle(&rounds);
    } else {
        run_task(me, &(nz_task){.fronts = job->fronts, .thread = me->thread}, job->seconds);
    }
    atomic_store_explicit(&state->done, true, memory_order_release);
}

/* Or until the team is stopped. */
static void help_until_done(member *me, int32_t j)
{
    for (int64_t rounds = 0; !me->view.jobs[j].done && !me->team->stop;)
        help(me, &rounds);
}

/* Notes that a job's turn has come or that a child is done, and runs the job if that was the last
 * it needed; then likewise its ancestors. Waiting for memory cannot deadlock: the first job of the
 * order that is not done has had its turn, and waits for none. */
static void climb(member *me, int32_t j)
{
    const nz_factors *plan = me->team->plan;
    bool factoring = me->view.pass->kind == NZ_PASS_FACTOR;
    for (; j >= 0; j = plan->jobs[j].parent) {
        if (me->view.jobs[j].arrivals++ < plan->jobs[j].children)
            return;
        while (factoring && me->done_jobs < plan->jobs[j].after)
            help_until_done(me, plan->factor_order[me->done_jobs++]);
        if (me->team->stop)
            return;
        run_job(me, j);
    }
    me->view.state->roots_done++;
}

/* The first job of a thread's share of a solve. */
static int32_t share_start(const team *t, int32_t thread)
{
    const nz_job *jobs = t->plan->jobs;
    int32_t low = t->jobs.begin, high = t->jobs.end;
    double before = jobs[low].solved_before;
    before += (jobs[high - 1].solved_before - before) * thread / t->threads;
    while (low < high) {
        int32_t middle = (low + high) / 2;
        if (thread == t->threads || jobs[middle].solved_before < before)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Gives the next job whose turn has come, or -1. */
static int32_t next_turn(member *me)
{
    const team *t = me->team;
    nz_pass_kind kind = me->view.pass->kind;
    if (kind == NZ_PASS_FACTOR) {
        int32_t i = t->jobs.begin + me->view.state->next_job++;
        return i < t->jobs.end ? t->plan->factor_order[i] : -1;
    }
    for (;;) {
        if (me->shares_begun > 0) {
            atomic_int *taken =
                &me->view.shares[(me->thread + me->shares_begun - 1) % t->threads].taken;
            int32_t count = me->share.end - me->share.begin,
                    i = *taken < count ? (*taken)++ : count;
            if (i < count)
                return kind == NZ_PASS_FORWARD ? me->share.begin + i : me->share.end - 1 - i;
        }
        if (me->shares_begun == t->threads)
            return -1;
        int32_t owner = (me->thread + me->shares_begun++) % t->threads;
        me->share = (nz_span){share_start(t, owner), share_start(t, owner + 1)};
    }
}

static void go_up(member *me)
{
    team *t = me->team;
    for (int32_t j; !t->stop && (j = next_turn(me)) >= 0;)
        climb(me, j);
    for (int64_t rounds = 0; me->view.state->roots_done < t->roots && !t->stop;)
        help(me, &rounds);
}

/* Sees to it that a job is taken, and first those of its ancestors that nobody has. A job is taken
 * only once its parent is done, so whoever is waited for is at work. */
static void descend_to(member *me, int32_t j)
{
    const nz_job *jobs = me->team->plan->jobs;
    job_state *states = me->view.jobs;
    while (states[j].arrivals == 0) {
        int32_t top = j;
        while (jobs[top].parent >= 0 && states[jobs[top].parent].arrivals == 0)
            top = jobs[top].parent;
        if (jobs[top].parent >= 0)
            help_until_done(me, jobs[top].parent);
        if (states[top].arrivals++ == 0)
            run_job(me, top);
    }
}

static void go_down(member *me)
{
    team *t = me->team;
    for (int32_t j; (j = next_turn(me)) >= 0;)
        descend_to(me, j);
    for (int32_t j = t->jobs.begin; j < t->jobs.end; j++)
        if (t->plan->jobs[j].shared)
            help_until_done(me, j);
}

static size_t pass_bytes(const nz_factors *plan, int threads)
{
    size_t numbers = (size_t)(nz_round_up(threads, INTS_IN_LINE) +
                              nz_round_up(plan->counter_count, INTS_IN_LINE));
    return sizeof(pass_state) + plan->job_count * sizeof(job_state) +
           threads * sizeof(share_state) + numbers * sizeof(atomic_int);
}

size_t nz_team_bytes(const nz_factors *plan, int threads, int passes)
{
    return passes * pass_bytes(plan, threads);
}

static void serve(team *t, int32_t thread, const nz_pass *passes, int pass_count, char *memory)
{
    member me = {t, .thread = thread, .callers_mode = nz_swap_float_mode(NZ_ENGINE_FLOAT_MODE)};
    for (int p = 0; p < pass_count; p++, memory += pass_bytes(t->plan, t->threads)) {
        me.view = (pass_view){&passes[p], .state = (pass_state *)memory};
        me.view.jobs = (job_state *)(me.view.state + 1);
        me.view.shares = (share_state *)(me.view.jobs + t->plan->job_count);
        me.shares_begun = 0;
        me.view.posted = (atomic_int *)(me.view.shares + t->threads);
        me.view.counters = me.view.posted + nz_round_up(t->threads, INTS_IN_LINE);
        if (passes[p].kind == NZ_PASS_BACKWARD)
            go_down(&me);
        else
            go_up(&me);
    }
    nz_swap_float_mode(me.callers_mode);
}

nz_status nz_run_team(nz_context *ctx, const nz_factors *plan, nz_span jobs, const nz_pass *passes,
                      int pass_count, int threads, void *state)
{
    team t = {ctx, plan, jobs, .threads = threads};
    for (int32_t j = jobs.begin; j < jobs.end; j++)
        t.roots += plan->jobs[j].parent < 0;
    memset(state, 0, nz_team_bytes(plan, threads, pass_count));
    if (threads == 1) {
        serve(&t, 0, passes, pass_count, state);
    } else {
        /* OpenMP run times end and restart threads when a team's size changes, so all are asked. */
#pragma omp parallel num_threads(ctx->threads)
        if (omp_get_thread_num() < threads)
            serve(&t, omp_get_thread_num(), passes, pass_count, state);
    }
    return t.stop ? NZ_ERR_CANCELLED : NZ_OK;
}
