/* Cuts the forest of fronts into jobs. The cut does not depend on the number of threads. */
#include "cpu/engine/bundle.h"

#include <stdlib.h>
#include <string.h>

/* A job of whole subtrees is a coarse share of the work until it takes LONG_JOB, which makes up for
 * starting it with a cold cache. From then on the share gets finer. */
#define COARSE_SHARE (1.0 / 64)
#define FINE_SHARE (1.0 / 400)
#define LEAST_JOB 20e-6
#define LONG_JOB 300e-6
/* A front that takes less is not worth sharing. */
#define LEAST_SHARED 40e-6
enum { LEAST_SHARED_ROWS = 160 };
/* A shared front with fewer rows needs finer tiles to have tasks for a team. */
enum { FINE_ROWS = 640, FINE_TILE = 2 * NZ_BLOCK };
/* The work that pays for one more thread. */
#define THREAD_WORTH 15e-6

typedef struct {
    double weight; /* factor and solve seconds, the latter scaled to the same total */
    double factor, solve;
} load;

typedef struct {
    nz_factors *plan;
    load *own;
    double *subtree; /* weights */
    int32_t *job_of; /* for each front */
    double grain;
    double open_weight; /* of the last job, or infinite if nothing may join it */
    bool open_waits;    /* whether that job has children */
} cutter;

static void weigh(cutter *cut)
{
    nz_factors *plan = cut->plan;
    double scale = (nz_is_complex(plan->type) ? 2.5 : 1) * (nz_is_single(plan->type) ? 0.7 : 1);
    double solve = 0;
    for (int32_t f = 0; f < plan->front_count; f++) {
        nz_cost cost = nz_front_cost(plan, &plan->fronts[f]);
        cut->own[f] = (load){.factor = scale * cost.factor, .solve = scale * cost.solve};
        plan->seconds += cut->own[f].factor;
        solve += cut->own[f].solve;
    }
    for (int32_t f = 0; f < plan->front_count; f++) {
        load *own = &cut->own[f];
        own->weight = (own->factor + own->solve * (plan->seconds / solve)) / 2;
        cut->subtree[f] += own->weight;
        if (plan->fronts[f].parent >= 0)
            cut->subtree[plan->fronts[f].parent] += cut->subtree[f];
    }
    double coarse = NZ_MAX(LEAST_JOB, NZ_MIN(plan->seconds * COARSE_SHARE, LONG_JOB));
    cut->grain = NZ_MAX(plan->seconds * FINE_SHARE, coarse);
}

/* Adds a small subtree, or one front above those, to the last job or to a new one. It joins only a
 * job that ends with its sibling or its child, so that all of a job's updates go to one front. */
static void add_piece(cutter *cut, nz_span fronts, bool on_top)
{
    nz_factors *plan = cut->plan;
    int32_t root = fronts.end - 1;
    double weight = on_top ? cut->own[root].weight : cut->subtree[root];
    nz_front *front = &plan->fronts[root];
    int32_t rows = front->pivots + front->border;
    bool shared = on_top && !front->bundle && rows >= LEAST_SHARED_ROWS &&
                  cut->own[root].factor > LEAST_SHARED;
    if (shared && rows < FINE_ROWS)
        front->tile = FINE_TILE;
    int32_t above = fronts.begin > 0 ? plan->fronts[fronts.begin - 1].parent : -1;
    bool related = above == (on_top ? root : front->parent);
    /* Joining a job that has to wait delays work that could have run, so less is allowed. */
    double limit = on_top || cut->open_waits ? cut->grain / 4 : cut->grain;
    if (shared || !related || cut->open_weight + weight > limit) {
        plan->jobs[plan->job_count++] = (nz_job){.fronts = fronts, .shared = shared};
        cut->open_weight = shared ? DBL_MAX : 0;
        cut->open_waits = false;
    }
    cut->open_weight += weight;
    cut->open_waits |= on_top;
    nz_job *job = &plan->jobs[plan->job_count - 1];
    job->fronts.end = fronts.end;
    for (int32_t f = fronts.begin; f < fronts.end; f++) {
        job->seconds += cut->own[f].factor;
        cut->job_of[f] = plan->job_count - 1;
    }
}

static void cut_fronts(cutter *cut, nz_span fronts)
{
    int32_t begin = fronts.begin;
    for (int32_t f = begin; f < fronts.end; f++) {
        int32_t parent = cut->plan->fronts[f].parent;
        bool on_top = cut->subtree[f] > cut->grain;
        if (on_top || parent < 0 || cut->subtree[parent] > cut->grain) {
            add_piece(cut, (nz_span){begin, f + 1}, on_top);
            begin = f + 1;
        }
    }
}

static double solve_seconds(const cutter *cut, nz_span fronts)
{
    double sum = 0;
    for (int32_t f = fronts.begin; f < fronts.end; f++)
        sum += cut->own[f].solve;
    return sum;
}

/* A stage that is worth a team in solves gets jobs of its own; the others may share theirs. */
static void cut_stages(cutter *cut)
{
    nz_factors *plan = cut->plan;
    const nz_symbolic *symbolic = plan->symbolic;
    nz_segment *last = NULL;
    for (int32_t s = 0; s < symbolic->stages; s++) {
        nz_span fronts = {plan->stage_start[s], plan->stage_start[s + 1]};
        bool large = solve_seconds(cut, fronts) >= 2 * THREAD_WORTH;
        if (!last || large || last->jobs.end > last->jobs.begin) {
            last = &plan->segments[plan->segment_count++];
            *last = (nz_segment){.stages.begin = s, .fronts.begin = fronts.begin, .threads = 1};
            cut->open_weight = DBL_MAX;
        }
        int32_t first_job = plan->job_count;
        cut_fronts(cut, fronts);
        last->stages.end = s + 1;
        last->fronts.end = fronts.end;
        if (large)
            last->jobs = (nz_span){first_job, plan->job_count};
    }
}

static void link_jobs(const cutter *cut)
{
    nz_factors *plan = cut->plan;
    double solved = 0;
    for (int32_t j = 0; j < plan->job_count; j++) {
        nz_job *job = &plan->jobs[j];
        job->solved_before = solved;
        solved += job->shared ? 0 : solve_seconds(cut, job->fronts);
        const nz_front *last = &plan->fronts[job->fronts.end - 1];
        job->parent = last->parent < 0 ? -1 : cut->job_of[last->parent];
        if (job->parent >= 0)
            plan->jobs[job->parent].children++;
        job->counters = plan->counter_count;
        if (job->shared)
            plan->counter_count += nz_tile_front(last, last->tile, plan->lanes).tiles;
    }
}

typedef struct {
    double end; /* of the job, in a sweep from the root with any number of threads */
    int32_t job;
} arrival;

static int farthest_first(const void *a, const void *b)
{
    const arrival *x = a, *y = b;
    return x->end != y->end ? (x->end > y->end ? -1 : 1) : x->job - y->job;
}

/* Times a factorization or a solve over some jobs, and gives the threads that it keeps busy. */
static int32_t time_jobs(const cutter *cut, nz_span jobs, bool solving, arrival *times)
{
    const nz_factors *plan = cut->plan;
    double total = 0, longest = 0;
    for (int32_t j = jobs.end - 1; j >= jobs.begin; j--) {
        const nz_job *job = &plan->jobs[j];
        const nz_front *front = &plan->fronts[job->fronts.begin];
        double seconds = solving ? solve_seconds(cut, job->fronts) : job->seconds;
        double helpers = job->shared ? (front->pivots + front->border) / 128.0 : 1;
        double start = job->parent < 0 ? 0 : times[job->parent].end;
        times[j] = (arrival){start + seconds / helpers, j};
        total += seconds;
        longest = NZ_MAX(longest, times[j].end);
    }
    if (total <= 1.3 * longest)
        return 1;
    double threads = NZ_MIN(total / THREAD_WORTH, 2 * total / longest);
    return threads < 2 ? 1 : threads < 4096 ? (int32_t)threads : 4096;
}

/* Puts the jobs with the longest way to the root first. */
static void schedule_factorization(const cutter *cut, arrival *times)
{
    nz_factors *plan = cut->plan;
    plan->useful_threads = time_jobs(cut, (nz_span){0, plan->job_count}, false, times);
    qsort(times, (size_t)plan->job_count, sizeof *times, farthest_first);
    for (int32_t j = 0; j < plan->job_count; j++)
        plan->factor_order[j] = times[j].job;
}

/* Moves a list from scratch memory into the plan's. */
static void *keep(const nz_context *ctx, nz_factors *plan, const void *list, int32_t count,
                  size_t size)
{
    void *kept = nz_take(ctx, &plan->pool, count, size);
    return kept ? memcpy(kept, list, count * size) : NULL;
}

void nz_cut_into_jobs(const nz_context *ctx, nz_factors *plan)
{
    nz_pool scratch = {0};
    cutter cut = {
        .plan = plan,
        .own = nz_take(ctx, &scratch, plan->front_count, sizeof *cut.own),
        .subtree = nz_take_zero(ctx, &scratch, plan->front_count, sizeof *cut.subtree),
        .job_of = nz_take(ctx, &scratch, plan->front_count, sizeof *cut.job_of),
    };
    plan->jobs = nz_take(ctx, &scratch, plan->front_count, sizeof *plan->jobs);
    plan->segments = nz_take(ctx, &scratch, plan->symbolic->stages, sizeof *plan->segments);
    if (scratch.failed)
        goto done;
    weigh(&cut);
    cut_stages(&cut);
    link_jobs(&cut);
    plan->jobs = keep(ctx, plan, plan->jobs, plan->job_count, sizeof *plan->jobs);
    plan->segments = keep(ctx, plan, plan->segments, plan->segment_count, sizeof *plan->segments);
    plan->factor_order = nz_take(ctx, &plan->pool, plan->job_count, sizeof(int32_t));
    arrival *times = nz_take(ctx, &scratch, plan->job_count, sizeof *times);
    if (scratch.failed || plan->pool.failed)
        goto done;
    schedule_factorization(&cut, times);
    for (int32_t s = 0; s < plan->segment_count; s++)
        plan->segments[s].threads = time_jobs(&cut, plan->segments[s].jobs, true, times);
done:
    plan->pool.failed |= scratch.failed;
    nz_pool_free(&scratch);
}
