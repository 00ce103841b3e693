/* Heavy-edge matching by Manne and Halappanavar's suitor algorithm. In whatever order the threads
 * run, it ends with the matching that taking the best edges first would give. */
#include "ordering/dissection/pairing.h"

#include <stdatomic.h>
#include <string.h>

typedef struct {
    nz_level graph;
    int32_t max_weight;
    _Atomic uint64_t *offer; /* the best that a vertex has had: rating, then suitor; or 0 */
    uint8_t *role;
    int32_t *next;
    atomic_int single;
} pairing;

/* The same from both ends. Strong edges between light vertices make round groups of like weight;
 * noise in the low bits breaks ties. */
static inline uint64_t rate(int32_t u, int32_t v, float strength, float weights)
{
    enum { NOISE_BITS = 20 };
    float merit = strength * strength / weights;
    uint32_t bits;
    memcpy(&bits, &merit, sizeof bits);
    uint32_t noise = (((uint32_t)u + (uint32_t)v) * 0x9E3779B1U ^ (uint32_t)(u ^ v)) * 0x85EBCA77U;
    return (uint64_t)(bits + (noise >> (32 - NOISE_BITS))) << 32;
}

/* The best edge of v whose other end would accept it, as rating and end; 0 if there is none. */
static uint64_t best_prospect(const pairing *job, int32_t v)
{
    const nz_level graph = job->graph;
    nz_vertex own = graph.vertex[v];
    uint64_t best = 0;
    for (int32_t p = own.first; p < own.first + own.degree; p++) {
        int32_t u = graph.adjacent[p], weight = graph.vertex[u].weight;
        uint64_t rating = rate(u, v, graph.strength ? (float)graph.strength[p] : 1,
                               (float)own.weight * (float)weight);
        uint64_t rival = atomic_load_explicit(&job->offer[u], memory_order_relaxed);
        bool open = ((rating | (uint32_t)v) > rival) & (own.weight + weight <= job->max_weight);
        uint64_t prospect = (rating | (uint32_t)u) & -(uint64_t)open;
        best = NZ_MAX(best, prospect);
    }
    return best;
}

static void clear_chunk(void *data, int32_t begin, int32_t end)
{
    pairing *job = data;
    for (int32_t v = begin; v < end; v++)
        atomic_init(&job->offer[v], 0);
}

static void propose_chunk(void *data, int32_t begin, int32_t end)
{
    pairing *job = data;
    for (int32_t first = begin; first < end; first++) {
        int32_t v = first;
        for (uint64_t prospect; (prospect = best_prospect(job, v)) != 0;) {
            _Atomic uint64_t *slot = &job->offer[(uint32_t)prospect];
            uint64_t offer = prospect >> 32 << 32 | (uint32_t)v, rival = *slot;
            if (rival > offer || !atomic_compare_exchange_strong(slot, &rival, offer))
                continue;
            if (rival == 0)
                break;
            v = (int32_t)(uint32_t)rival;
        }
    }
}

static void settle_chunk(void *data, int32_t begin, int32_t end)
{
    pairing *job = data;
    int single = 0;
    for (int32_t v = begin; v < end; v++) {
        uint64_t offer = job->offer[v];
        int32_t mate = offer ? (int32_t)(uint32_t)offer : v;
        job->role[v] = mate < v ? NZ_FOLLOWS : NZ_LEADS;
        job->next[v] = mate > v ? mate : -1;
        single += mate == v;
    }
    job->single += single;
}

/* Around hubs most vertices stay single. This pairs those that share their first neighbour, or
 * that have none (LaSalle and others' two-hop matching). */
static bool pair_siblings(pairing *job, const nz_arena *arena)
{
    const nz_level *graph = &job->graph;
    nz_arena scratch = nz_arena_borrow(arena);
    int32_t *waiting = NZ_NEW(&scratch, int32_t, (int64_t)graph->n + 1);
    if (!waiting)
        return false;
    memset(waiting, -1, ((size_t)graph->n + 1) * sizeof *waiting);
    for (int32_t v = 0; v < graph->n; v++) {
        if (job->offer[v] || graph->vertex[v].weight > job->max_weight / 2)
            continue;
        int32_t hub = graph->vertex[v].degree ? nz_neighbours(graph, v)[0] : graph->n;
        if (waiting[hub] >= 0) {
            job->next[waiting[hub]] = v;
            job->role[v] = NZ_FOLLOWS;
        }
        waiting[hub] = waiting[hub] >= 0 ? -1 : v;
    }
    return nz_arena_close(&scratch);
}

bool nz_pair_vertices(const nz_level *graph, int32_t max_weight, nz_arena *arena,
                      nz_contraction *pairs)
{
    pairing job = {.graph = *graph, .max_weight = max_weight};
    job.role = NZ_NEW(arena, uint8_t, graph->n);
    job.next = NZ_NEW(arena, int32_t, graph->n);
    *pairs = (nz_contraction){.role = job.role, .next = job.next, .add_strengths = true};
    nz_arena scratch = nz_arena_borrow(arena);
    job.offer = NZ_NEW(&scratch, _Atomic uint64_t, graph->n);
    bool ok = job.offer && !arena->overflow.failed;
    if (ok) {
        nz_for_chunks(graph->n, clear_chunk, &job);
        nz_for_chunks(graph->n, propose_chunk, &job);
        nz_for_chunks(graph->n, settle_chunk, &job);
        ok = job.single <= graph->n / 4 || pair_siblings(&job, &scratch);
    }
    return nz_arena_close(&scratch) && ok;
}
