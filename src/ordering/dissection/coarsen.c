/* Pairs vertices step by step, keeps some of the graphs, and numbers them from the coarsest down.
 * That puts neighbours close in memory, however the input was numbered. */
#include "ordering/dissection/hierarchy.h"

#include "ordering/dissection/pairing.h"

/* Keeping every second graph halves the cost of inheriting and refining, at little loss. */
enum { STEPS_PER_LEVEL = 2, MAX_STEPS = (NZ_MAX_LEVELS - 1) * STEPS_PER_LEVEL };
_Static_assert(1 << STEPS_PER_LEVEL <= NZ_MAX_MEMBERS, "each step can double the members");

typedef struct {
    nz_level graph;
    const int32_t *next; /* the pairs that make the following step */
} step;

typedef struct {
    const step *steps; /* from the one that is being numbered */
    int distance;      /* in steps, to the level above */
    nz_level above;    /* whose origins still are its vertices' numbers in their own step */
    nz_extent *chunk;
    int32_t *number;
    nz_vertex *vertex;
    int32_t *adjacent;
} numbering;

static int64_t total_weight(const nz_level *graph)
{
    int64_t total = 0;
    for (int32_t v = 0; v < graph->n; v++)
        total += graph->vertex[v].weight;
    return total;
}

/* Gives the number of steps after the first graph, or -1 on failure. Only what the numbering reads
 * goes to `kept`. */
static int take_steps(step *steps, nz_watch *watch, nz_arena *kept, nz_arena *brief)
{
    int32_t max_weight = (int32_t)(total_weight(&steps[0].graph) / NZ_COARSEST * 2);
    for (int last = 0;; last++) {
        const nz_level *fine = &steps[last].graph;
        bool stalled = last > 0 && fine->n > steps[last - 1].graph.n / 8 * 7;
        bool is_level = last % STEPS_PER_LEVEL == 0;
        if (is_level && (stalled || last == MAX_STEPS || fine->n < 3 * NZ_COARSEST))
            return last;
        nz_destination to = {kept, (last + 1) % STEPS_PER_LEVEL == 0 ? kept : brief, brief};
        nz_contraction pairs;
        if (!nz_proceed(watch) || !nz_pair_vertices(fine, max_weight, kept, &pairs) ||
            !nz_contract(fine, &pairs, to, &steps[last + 1].graph))
            return -1;
        steps[last].next = pairs.next;
    }
}

/* The vertices of the first step that make up vertex c of the level above. */
static int list_members(const numbering *job, int32_t c, int32_t member[NZ_MAX_MEMBERS])
{
    int count = 1;
    member[0] = job->above.vertex[c].origin;
    for (int s = job->distance; s > 0; s--) {
        for (int k = count - 1; k >= 0; k--) {
            member[k] = job->steps[s].graph.vertex[member[k]].origin;
            member[count] = job->steps[s - 1].next[member[k]];
            count += member[count] >= 0;
        }
    }
    return count;
}

static void measure_chunk(void *data, int32_t begin, int32_t end)
{
    numbering *job = data;
    nz_extent size = {0};
    for (int32_t c = begin; c < end; c++) {
        int32_t member[NZ_MAX_MEMBERS];
        int count = list_members(job, c, member);
        size.vertices += count;
        for (int k = 0; k < count; k++)
            size.entries += job->steps->graph.vertex[member[k]].degree;
    }
    job->chunk[begin / NZ_CHUNK] = size;
}

static void number_chunk(void *data, int32_t begin, int32_t end)
{
    numbering *job = data;
    nz_extent at = job->chunk[begin / NZ_CHUNK];
    for (int32_t c = begin; c < end; c++) {
        int32_t member[NZ_MAX_MEMBERS];
        int count = list_members(job, c, member);
        job->above.vertex[c].origin = (int32_t)at.vertices;
        for (int k = 0; k < count; k++) {
            nz_vertex old = job->steps->graph.vertex[member[k]];
            job->number[member[k]] = (int32_t)at.vertices;
            job->vertex[at.vertices++] =
                (nz_vertex){(int32_t)at.entries, old.degree, old.weight, member[k]};
            at.entries += old.degree;
        }
    }
}

static void copy_chunk(void *data, int32_t begin, int32_t end)
{
    numbering *job = data;
    for (int32_t v = begin; v < end; v++) {
        nz_vertex vertex = job->vertex[v];
        const int32_t *list = nz_neighbours(&job->steps->graph, vertex.origin);
        for (int32_t k = 0; k < vertex.degree; k++)
            job->adjacent[vertex.first + k] = job->number[list[k]];
    }
}

static bool number_level(numbering *job, nz_arena *home, nz_level *level)
{
    int32_t n = job->steps->graph.n;
    nz_for_chunks(job->above.n, measure_chunk, job);
    int32_t entries = (int32_t)nz_place_chunks(job->above.n, job->chunk).entries;
    job->vertex = NZ_NEW(home, nz_vertex, (int64_t)n + 1);
    job->adjacent = NZ_NEW(home, int32_t, entries);
    if (home->overflow.failed)
        return false;
    nz_for_chunks(job->above.n, number_chunk, job);
    nz_for_chunks(n, copy_chunk, job);
    job->above.vertex[job->above.n].origin = n;
    *level = (nz_level){n, entries, job->vertex, job->adjacent, NULL};
    return true;
}

bool nz_coarsen(const nz_level *graph, nz_watch *watch, nz_arena *home, nz_arena *scratch,
                nz_hierarchy *hierarchy)
{
    step steps[MAX_STEPS + 1] = {{.graph = *graph}};
    nz_arena brief = nz_arena_borrow(home);
    int last = take_steps(steps, watch, scratch, &brief);
    nz_arena_close(&brief);
    if (last < 0)
        return false;

    /* The coarsest level is numbered after a copy of itself. */
    numbering job = {.above.n = steps[last].graph.n};
    job.above.vertex = NZ_NEW(scratch, nz_vertex, (int64_t)job.above.n + 1);
    job.chunk = NZ_NEW(scratch, nz_extent, nz_chunk_count(graph->n));
    job.number = NZ_NEW(scratch, int32_t, graph->n);
    if (scratch->overflow.failed)
        return false;
    for (int32_t v = 0; v < job.above.n; v++)
        job.above.vertex[v].origin = v;

    hierarchy->depth = last / STEPS_PER_LEVEL + 1;
    for (int l = hierarchy->depth - 1; l >= 0; l--) {
        int s = l * STEPS_PER_LEVEL;
        job.steps = &steps[s];
        job.distance = s == last ? 0 : STEPS_PER_LEVEL;
        if (!number_level(&job, home, &hierarchy->level[l]))
            return false;
        job.above = hierarchy->level[l];
    }
    return true;
}
