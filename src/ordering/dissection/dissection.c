/* Nested dissection: reduce the graph, coarsen it once, then cut it into pieces, each a task.
 *
 * A piece owns two ranges of memory. Its hierarchy lies in one; its halves are written to the
 * other, and then share the first as their own spare. */
#include "ordering/ordering.h"

#include "ordering/dissection/hierarchy.h"
#include "ordering/dissection/leaf.h"
#include "ordering/dissection/reduce.h"
#include "ordering/dissection/separator.h"

#include <string.h>

enum {
    MAX_DEPTH = 96,                        /* bounds the recursion; balanced cuts never get here */
    MAX_SIZE = INT32_MAX - INT32_MAX / 16, /* vertices and entries, leaving room for gaps */
    SIZE_PER_THREAD = 8192,
    TASKS_PER_THREAD = 32,
    REPORTED_VERTICES = 1024, /* smaller pieces are done in a millisecond */
    BYTES_PER_VERTEX = 40,    /* of a typical hierarchy */
    BYTES_PER_ENTRY = 8,
};

typedef struct {
    nz_watch watch;
    nz_level core;
} dissection;

typedef struct {
    int32_t n, *order;
    nz_hierarchy hierarchy; /* none for a leaf, whose vertices are listed in `order` */
    nz_range home, spare;
    nz_arena arena; /* of `home` */
    nz_search search;
    int depth;
} piece;

static void check_memory(dissection *job, bool ok)
{
    if (!ok)
        nz_halt(&job->watch, NZ_ERR_MEMORY);
}

static bool is_leaf(const piece *p)
{
    return p->n <= NZ_LEAF_SIZE || p->depth == MAX_DEPTH;
}

static int32_t count_side(const nz_level *graph, const uint8_t *side, int which)
{
    int32_t count = 0;
    for (int32_t v = 0; v < graph->n; v++)
        count += side[v] == which;
    return count;
}

static void list_side(const nz_level *graph, const uint8_t *side, int which, int32_t count,
                      int32_t *list)
{
    for (int32_t v = 0, k = 0; k < count; v++)
        if (side[v] == which)
            list[k++] = graph->vertex[v].origin;
}

/* Gives each side its place in the order, its memory and its seed. */
static void lay_out_halves(const piece *whole, const uint8_t *side, piece half[2])
{
    const nz_level *graph = whole->hierarchy.level;
    int32_t n[2] = {count_side(graph, side, 0), count_side(graph, side, 1)};
    double first_share = (double)n[0] / NZ_MAX(n[0] + n[1], 1);
    for (int s = 0; s < 2; s++) {
        half[s].n = n[s];
        half[s].order = whole->order + (s ? n[0] : 0);
        half[s].home = nz_range_part(whole->spare, first_share, s);
        half[s].spare = nz_range_part(whole->home, first_share, s);
        half[s].arena = (nz_arena){.ctx = whole->arena.ctx, .free = half[s].home};
        half[s].search = whole->search;
        half[s].search.seed = nz_scramble(whole->search.seed + (uint32_t)s + 1);
        half[s].search.share *= (double)n[s] / whole->n;
        half[s].depth = whole->depth + 1;
    }
}

/* Orders the separator last, and makes pieces of the two sides. */
static void split(dissection *job, const piece *whole, const uint8_t *side, piece half[2])
{
    const nz_level *graph = whole->hierarchy.level;
    lay_out_halves(whole, side, half);
    int32_t both = half[0].n + half[1].n;
#pragma omp taskloop grainsize(1) if (nz_helpers(&whole->search) > 1) default(shared)
    for (int s = 0; s <= NZ_SEPARATOR; s++) {
        if (s == NZ_SEPARATOR)
            list_side(graph, side, s, whole->n - both, whole->order + both);
        else if (is_leaf(&half[s]))
            list_side(graph, side, s, half[s].n, half[s].order);
        else
            check_memory(job, nz_inherit(&whole->hierarchy, side, s, nz_helpers(&half[s].search),
                                         &half[s].arena, &half[s].hierarchy));
    }
    job->watch.ordered += whole->n - both;
}

/* Gives the side of each vertex; NULL if the work has stopped. */
static const uint8_t *bisect(dissection *job, piece *p)
{
    if (p->n >= REPORTED_VERTICES ? !nz_proceed(&job->watch) : job->watch.status != NZ_OK)
        return NULL;
    nz_arena scratch = {.ctx = p->arena.ctx, .free = p->spare};
    uint8_t *side = NZ_NEW(&p->arena, uint8_t, p->n);
    nz_cut cut;
    bool found = side && nz_find_separator(&p->hierarchy, &p->search, &scratch, &cut);
    if (found)
        memcpy(side, cut.side, (size_t)p->n);
    nz_arena_close(&scratch);
    check_memory(job, found);
    return found ? side : NULL;
}

/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_DEPTH deep */
static void dissect(dissection *job, piece *p)
{
    if (is_leaf(p)) {
        if (p->n <= NZ_LEAF_SIZE && job->watch.status == NZ_OK)
            check_memory(job, nz_order_leaf(&job->core, p->order, p->n, &p->arena));
        job->watch.ordered += p->n;
        return;
    }
    piece half[2];
    const uint8_t *side = bisect(job, p);
    if (side)
        split(job, p, side, half);
    nz_arena_close(&p->arena);
    if (!side)
        return;

    int threads = omp_get_num_threads(), larger = half[1].n > half[0].n;
    if (threads > 1 && p->search.share * threads * TASKS_PER_THREAD > 1) {
        piece smaller = half[!larger];
#pragma omp task firstprivate(smaller)
        dissect(job, &smaller);
    } else {
        dissect(job, &half[!larger]);
    }
    dissect(job, &half[larger]);
}

static void survey(dissection *job, nz_position *position)
{
    nz_arena scratch = {.ctx = job->watch.ctx};
    check_memory(job, nz_survey(&job->core, &scratch, position));
    nz_arena_close(&scratch);
}

/* Gives the whole core its memory, its hierarchy and its positions. */
static void prepare_root(dissection *job, nz_pool *pool, piece *root)
{
    const nz_context *ctx = job->watch.ctx;
    int64_t bytes = nz_round_up(BYTES_PER_VERTEX * (int64_t)job->core.n +
                                    BYTES_PER_ENTRY * (int64_t)job->core.entries,
                                NZ_CACHE_LINE);
    char *memory = nz_take(ctx, pool, 2, (size_t)bytes);
    nz_position *position = nz_take(ctx, pool, job->core.n, sizeof *position);
    check_memory(job, !pool->failed);
    if (pool->failed)
        return;
    root->arena.free = root->home = (nz_range){memory, memory + bytes};
    root->spare = (nz_range){memory + bytes, memory + 2 * bytes};
    root->search.position = position;

#pragma omp task
    survey(job, position);
    nz_arena scratch = {.ctx = ctx, .free = root->spare};
    check_memory(job,
                 nz_coarsen(&job->core, &job->watch, &root->arena, &scratch, &root->hierarchy));
    nz_arena_close(&scratch);
#pragma omp taskwait
}

/* Tasks may still be running on return. */
static void dissect_core(dissection *job, nz_reduction *reduction, int32_t *order)
{
    job->core = reduction->core;
    job->watch.ordered = reduction->n - job->core.n;
    piece root = {.n = job->core.n,
                  .order = order + reduction->early,
                  .arena.ctx = job->watch.ctx,
                  .search.share = 1};
    if (is_leaf(&root))
        for (int32_t v = 0; v < root.n; v++)
            root.order[v] = v;
    else
        prepare_root(job, &reduction->pool, &root);
    dissect(job, &root);
}

nz_status nz_order_dissection(nz_context *ctx, const nz_graph *graph, int32_t *order)
{
    if (nz_is_band(graph)) {
        nz_dissect_band(graph, order);
        return NZ_OK;
    }
    int64_t size = graph->n + graph->start[graph->n];
    if (size > MAX_SIZE)
        return nz_fail(ctx, NZ_ERR_LIMIT, "dissection takes at most %d entries, not %lld", MAX_SIZE,
                       (long long)size);

    dissection job = {.watch = {.ctx = ctx, .total = graph->n}};
    nz_reduction reduction;
#pragma omp parallel num_threads(NZ_MIN(ctx->threads, (int)nz_ceil_div(size, SIZE_PER_THREAD)))
    {
#pragma omp master
        {
            check_memory(&job, nz_reduce(graph, &job.watch, order, &reduction));
            if (job.watch.status == NZ_OK)
                dissect_core(&job, &reduction, order);
        }
#pragma omp barrier
#pragma omp master
        if (job.watch.status == NZ_OK)
            nz_expand(&reduction, order);
    }
    nz_reduction_free(&reduction);
    return job.watch.status == NZ_ERR_MEMORY ? nz_out_of_memory(ctx) : job.watch.status;
}
