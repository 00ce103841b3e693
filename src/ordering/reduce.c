#include "ordering/reduce.h"

#include "ordering/contract.h"

#include <math.h>
#include <stdatomic.h>

/* A contraction is worth its time if it removes one vertex in this many. */
enum { WORTHWHILE = 12 };

/* Eliminating a vertex of at most this degree adds no more edges than it removes. */
enum { LOW_DEGREE = 3 };

typedef struct {
    const nz_graph *input;
    nz_level graph;
    int32_t dense_degree;
    uint32_t *signature; /* equal for twins: vertices with the same closed neighbourhood */
    int32_t *next, *previous;
    uint8_t *role;
    const nz_vertex *earlier; /* the vertices before the last contraction */
    uint32_t round;
    atomic_int followers, leavers;
} reducer;

static void read_chunk(void *data, int32_t begin, int32_t end)
{
    reducer *job = data;
    const nz_graph *input = job->input;
    for (int32_t v = begin; v < end; v++) {
        int32_t first = (int32_t)input->start[v], last = (int32_t)input->start[v + 1];
        uint32_t signature = nz_scramble((uint32_t)v + 1);
        for (int32_t p = first; p < last; p++)
            signature += nz_scramble((uint32_t)input->adjacent[p] + 1);
        job->signature[v] = signature;
        job->graph.vertex[v] =
            (nz_vertex){first, last - first, input->weight ? input->weight[v] : 1, v};
    }
}

/* Signatures are trusted: merging two vertices that are no twins can only cost a little fill. */
static void find_twins_chunk(void *data, int32_t begin, int32_t end)
{
    reducer *job = data;
    const uint32_t *signature = job->signature;
    for (int32_t v = begin; v < end; v++) {
        const int32_t *list = nz_neighbours(&job->graph, v);
        int32_t degree = job->graph.vertex[v].degree, previous = -1, next = INT32_MAX;
        for (int32_t k = 0; k < degree && degree <= job->dense_degree; k++) {
            int32_t u = list[k];
            if (signature[u] == signature[v]) {
                previous = u < v ? NZ_MAX(previous, u) : previous;
                next = u > v ? NZ_MIN(next, u) : next;
            }
        }
        job->previous[v] = previous;
        job->next[v] = next == INT32_MAX ? -1 : next;
    }
}

/* A link counts only if both of its ends agree. */
static void assign_roles_chunk(void *data, int32_t begin, int32_t end)
{
    reducer *job = data;
    int followers = 0, leavers = 0;
    for (int32_t v = begin; v < end; v++) {
        bool follows = job->previous[v] >= 0 && job->next[job->previous[v]] == v;
        bool dense = job->graph.vertex[v].degree > job->dense_degree;
        job->role[v] = dense ? NZ_LEAVES : follows ? NZ_FOLLOWS : NZ_LEADS;
        followers += follows;
        leavers += dense;
    }
    job->followers += followers;
    job->leavers += leavers;
}

static void cut_false_links_chunk(void *data, int32_t begin, int32_t end)
{
    reducer *job = data;
    for (int32_t v = begin; v < end; v++)
        if (job->next[v] >= 0 && job->previous[job->next[v]] != v)
            job->next[v] = -1;
}

static void list_leavers(const reducer *job, int32_t *list)
{
    for (int32_t v = 0, count = 0; count < job->leavers; v++) {
        list[count] = job->graph.vertex[v].origin;
        count += job->role[v] == NZ_LEAVES;
    }
}

/* Merges twins, and sets dense vertices aside. */
static bool compress(reducer *job, nz_arena *arena, int32_t *order, nz_reduction *reduction)
{
    int32_t n = job->graph.n;
    nz_for_chunks(n, read_chunk, job);
    nz_for_chunks(n, find_twins_chunk, job);
    nz_for_chunks(n, assign_roles_chunk, job);
    if (job->leavers == 0 && job->followers <= n / WORTHWHILE)
        return true;
    nz_for_chunks(n, cut_false_links_chunk, job);
    reduction->next_twin = job->next;
    reduction->late = job->leavers;
    list_leavers(job, order + n - job->leavers);
    nz_contraction how = {.role = job->role, .next = job->next};
    return nz_contract(&job->graph, &how, arena, &job->graph);
}

/* Positive if v may be eliminated at once. The lowest degree goes first, and then chance. */
static uint64_t urgency(const reducer *job, int32_t v)
{
    const nz_vertex *vertex = job->graph.vertex;
    if (vertex[v].degree > LOW_DEGREE)
        return 0;
    return (uint64_t)(LOW_DEGREE + 1 - vertex[v].degree) << 32 |
           nz_scramble((uint32_t)v + job->round);
}

static void choose_leavers_chunk(void *data, int32_t begin, int32_t end)
{
    reducer *job = data;
    int leavers = 0;
    for (int32_t v = begin; v < end; v++) {
        const int32_t *list = nz_neighbours(&job->graph, v);
        uint64_t own = urgency(job, v);
        bool leaves = own > 0;
        for (int32_t k = 0; own > 0 && k < job->graph.vertex[v].degree; k++)
            leaves &= urgency(job, list[k]) < own;
        job->role[v] = leaves ? NZ_LEAVES : NZ_LEADS;
        leavers += leaves;
    }
    job->leavers += leavers;
}

static void inherit_origins_chunk(void *data, int32_t begin, int32_t end)
{
    reducer *job = data;
    for (int32_t v = begin; v < end; v++)
        job->graph.vertex[v].origin = job->earlier[job->graph.vertex[v].origin].origin;
}

/* Eliminates independent sets of vertices of low degree. As in Miller and Reif's tree contraction,
 * paths and trees vanish in logarithmically many rounds, so their elimination trees are shallow. */
static bool peel(reducer *job, nz_arena *arena, int32_t *order, nz_reduction *reduction)
{
    for (;; job->round++) {
        job->leavers = 0;
        nz_for_chunks(job->graph.n, choose_leavers_chunk, job);
        if (job->leavers <= job->graph.n / WORTHWHILE)
            return true;
        list_leavers(job, order + reduction->early);
        reduction->early += job->leavers;
        job->earlier = job->graph.vertex;
        nz_contraction how = {.role = job->role, .eliminate = true};
        if (!nz_contract(&job->graph, &how, arena, &job->graph))
            return false;
        nz_for_chunks(job->graph.n, inherit_origins_chunk, job);
    }
}

bool nz_reduce(const nz_graph *graph, nz_arena *arena, int32_t *order, nz_reduction *reduction)
{
    int32_t n = graph->n;
    *reduction = (nz_reduction){.n = n};
    reducer job = {
        .input = graph,
        .graph = {n, (int32_t)graph->start[n], NZ_NEW(arena, nz_vertex, n), graph->adjacent, NULL},
        .dense_degree = (int32_t)(10 * sqrt(n)), /* as in AMD */
        .signature = (uint32_t *)order,
        .next = NZ_NEW(arena, int32_t, n),
        .previous = NZ_NEW(arena, int32_t, n),
        .role = NZ_NEW(arena, uint8_t, n),
    };
    if (arena->overflow.failed || !compress(&job, arena, order, reduction) ||
        !peel(&job, arena, order, reduction))
        return false;
    reduction->core = job.graph;
    return true;
}

typedef struct {
    const nz_vertex *vertex;
    int32_t *list;
} translation;

static void translate_chunk(void *data, int32_t begin, int32_t end)
{
    translation *job = data;
    for (int32_t k = begin; k < end; k++)
        job->list[k] = job->vertex[job->list[k]].origin;
}

void nz_expand(const nz_reduction *reduction, int32_t *order)
{
    translation job = {reduction->core.vertex, order + reduction->early};
    nz_for_chunks(reduction->core.n, translate_chunk, &job);
    if (!reduction->next_twin)
        return;
    int32_t end = reduction->n - reduction->late;
    for (int32_t k = reduction->early + reduction->core.n - 1; k >= 0; k--) {
        int32_t leader = order[k];
        for (int32_t v = leader; v >= 0; v = reduction->next_twin[v])
            end--;
        for (int32_t v = leader, at = end; v >= 0; v = reduction->next_twin[v])
            order[at++] = v;
    }
}
