/* Nested dissection: reduce the graph, coarsen it once, then cut it into pieces, each a task.
 *
 * A piece owns two ranges of memory. Its hierarchy lies in one; its halves are written to the
 * other, and then share the first as their own spare. */
#include "ordering/ordering.h"

#include "ordering/hierarchy.h"
#include "ordering/leaf.h"
#include "ordering/reduce.h"
#include "ordering/separator.h"

#include <omp.h>
#include <stdatomic.h>
#include <string.h>

enum {
    MAX_DEPTH = 96, /* bounds the recursion; balanced cuts never get here */
    TASK_VERTICES = 600,
    ENTRIES_PER_THREAD = 8192,
};

typedef struct {
    nz_context *ctx;
    nz_level core;
    atomic_int ordered; /* vertices of the core */
    _Atomic nz_status status;
} dissection;

typedef struct {
    nz_hierarchy hierarchy; /* none for a leaf, whose vertices are listed in `order` */
    int32_t n, *order;
    nz_range home, spare;
    nz_arena arena; /* of `home` */
    uint32_t seed;  /* follows from the place in the tree */
    int depth;
} piece;

/* Records a lack of memory; gives whether the work goes on. */
static bool proceed(dissection *job, bool had_memory)
{
    nz_status expected = NZ_OK;
    if (!had_memory)
        atomic_compare_exchange_strong(&job->status, &expected, NZ_ERR_MEMORY);
    if (job->status == NZ_OK && job->ctx->progress && omp_get_thread_num() == 0) {
        double fraction = (double)job->ordered / NZ_MAX(job->core.n, 1);
        if (nz_progress(job->ctx, "ordering", fraction) != NZ_OK)
            job->status = NZ_ERR_CANCELLED;
    }
    return job->status == NZ_OK;
}

static void list_side(const nz_level *graph, const uint8_t *side, int which, int32_t count,
                      int32_t *list)
{
    for (int32_t v = 0, k = 0; k < count; v++)
        if (side[v] == which)
            list[k++] = graph->vertex[v].origin;
}

static int32_t count_side(const nz_level *graph, const uint8_t *side, int which)
{
    int32_t count = 0;
    for (int32_t v = 0; v < graph->n; v++)
        count += side[v] == which;
    return count;
}

static bool is_leaf(const piece *p)
{
    return p->n <= 256 || p->depth == MAX_DEPTH;
}

static bool fill_half(const piece *whole, const uint8_t *side, int which, piece *half)
{
    if (!is_leaf(half))
        return nz_inherit(&whole->hierarchy, side, which, &half->arena, &half->hierarchy);
    list_side(whole->hierarchy.level, side, which, half->n, half->order);
    return true;
}

/* Orders the separator last, and makes pieces of the two sides. */
static bool split(const piece *whole, const uint8_t *side, piece half[2])
{
    const nz_level *graph = whole->hierarchy.level;
    int32_t n[2] = {count_side(graph, side, 0), count_side(graph, side, 1)};
    nz_range home[2], spare[2];
    double share = (double)n[0] / NZ_MAX(n[0] + n[1], 1);
    nz_range_divide(whole->spare, share, home);
    nz_range_divide(whole->home, share, spare);
    bool ok[2];
    for (int s = 0; s < 2; s++) {
        half[s] = (piece){.n = n[s],
                          .order = whole->order + (s ? n[0] : 0),
                          .home = home[s],
                          .spare = spare[s],
                          .arena = {.ctx = whole->arena.ctx, .free = home[s]},
                          .seed = nz_scramble(whole->seed + (uint32_t)s + 1),
                          .depth = whole->depth + 1};
    }
#pragma omp taskloop grainsize(1) if (whole->n > NZ_CHUNK) default(shared)
    for (int s = 0; s < 3; s++) {
        if (s == NZ_SEPARATOR)
            list_side(graph, side, s, graph->n - n[0] - n[1], whole->order + n[0] + n[1]);
        else
            ok[s] = fill_half(whole, side, s, &half[s]);
    }
    return ok[0] && ok[1];
}

static bool bisect(dissection *job, piece *whole, piece half[2])
{
    nz_arena scratch = {.ctx = job->ctx, .free = whole->spare};
    uint8_t *side = NZ_NEW(&whole->arena, uint8_t, whole->n);
    nz_cut cut;
    bool ok = side && nz_find_separator(&whole->hierarchy, whole->seed,
                                        (double)whole->n / job->core.n, &scratch, &cut);
    if (ok) {
        memcpy(side, cut.side, (size_t)whole->n);
        job->ordered += cut.size;
    }
    return nz_arena_close(&scratch) && ok && split(whole, side, half);
}

/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_DEPTH deep */
static void dissect(dissection *job, piece *p)
{
    if (is_leaf(p)) {
        if (p->n <= NZ_LEAF_SIZE)
            proceed(job, nz_order_leaf(&job->core, p->order, p->n, &p->arena));
        job->ordered += p->n;
        return;
    }
    piece half[2];
    half[0].arena = half[1].arena = (nz_arena){0};
    bool go_on = job->status == NZ_OK && proceed(job, bisect(job, p, half));
    nz_arena_close(&p->arena);
    if (!go_on) {
        nz_arena_close(&half[0].arena);
        nz_arena_close(&half[1].arena);
        return;
    }
    int larger = half[1].n > half[0].n;
    piece other = half[!larger];
#pragma omp task firstprivate(other) if (p->n > TASK_VERTICES)
    dissect(job, &other);
    dissect(job, &half[larger]);
}

static void dissect_core(dissection *job, int32_t *order, nz_pool *pool)
{
    const nz_level *core = &job->core;
    piece root = {.n = core->n, .order = order, .arena.ctx = job->ctx, .seed = (uint32_t)0};
    if (is_leaf(&root)) {
        for (int32_t v = 0; v < core->n; v++)
            order[v] = v;
        dissect(job, &root);
        return;
    }
    int64_t bytes = nz_round_up((int64_t)(48 * core->n + 9 * core->entries), NZ_CACHE_LINE);
    char *memory = nz_take(job->ctx, pool, 2, (size_t)bytes);
    if (!proceed(job, memory))
        return;
    root.arena.free = root.home = (nz_range){memory, memory + bytes};
    root.spare = (nz_range){memory + bytes, memory + 2 * bytes};
    nz_arena scratch = {.ctx = job->ctx, .free = root.spare};
    proceed(job, nz_coarsen(core, &root.arena, &scratch, &root.hierarchy));
    nz_arena_close(&scratch);
    dissect(job, &root);
}

nz_status nz_order_dissection(nz_context *ctx, const nz_graph *graph, int32_t *order)
{
    int64_t size = graph->n ? graph->n + graph->start[graph->n] : 0;
    if (size == 0)
        return NZ_OK;
    if (size > INT32_MAX - INT32_MAX / 16)
        return nz_fail(ctx, NZ_ERR_LIMIT,
                       "%lld entries are too many for the ordering's 32-bit offsets",
                       (long long)size);

    dissection job = {.ctx = ctx};
    nz_arena arena = {.ctx = ctx};
    nz_reduction reduction;
    int threads = (int)NZ_MIN(ctx->threads, nz_ceil_div(size, ENTRIES_PER_THREAD));
#pragma omp parallel num_threads(threads)
#pragma omp master
    if (proceed(&job, nz_reduce(graph, &arena, order, &reduction))) {
        job.core = reduction.core;
        dissect_core(&job, order + reduction.early, &arena.overflow);
    }
    if (job.status == NZ_OK)
        nz_expand(&reduction, order);
    nz_arena_close(&arena);
    return job.status == NZ_ERR_MEMORY ? nz_out_of_memory(ctx) : job.status;
}
