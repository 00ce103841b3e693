#include "ordering/dissection/landmarks.h"

#include "core/parallel.h"

#include <math.h>
#include <string.h>

enum { MAX_COMPONENTS = 32 }; /* smaller ones than such a share of the graph are not surveyed */

typedef struct {
    int landmark;
    int32_t distance;
    int32_t weight[3];
} contour;

typedef struct {
    uint16_t *distance[NZ_LANDMARKS];
    int32_t *queue[NZ_LANDMARKS];
    nz_position *position;
} survey;

/* Searches by breadth from the first `count` vertices of `queue`, among those at distance 0 and
 * until `limit` are listed. Distances start at 1. Gives the number listed, and may write one
 * place more. */
static int32_t spread(const nz_level *graph, uint16_t *distance, int32_t *queue, int32_t count,
                      int32_t limit)
{
    for (int32_t k = 0; k < count; k++)
        distance[queue[k]] = 1;
    for (int32_t k = 0; k < count && count < limit; k++) {
        if (k + 2 * NZ_LOOKAHEAD < count) {
            __builtin_prefetch(&graph->vertex[queue[k + 2 * NZ_LOOKAHEAD]]);
            __builtin_prefetch(nz_neighbours(graph, queue[k + NZ_LOOKAHEAD]));
        }
        int32_t v = queue[k];
        uint16_t further = (uint16_t)(distance[v] + (distance[v] < UINT16_MAX));
        const int32_t *list = nz_neighbours(graph, v);
        for (int32_t j = 0, degree = graph->vertex[v].degree; j < degree; j++) {
            uint16_t known = distance[list[j]];
            distance[list[j]] = (uint16_t)(known | (further & -!known));
            queue[count] = list[j];
            count += !known;
        }
    }
    return count;
}

static bool is_peak(const nz_level *graph, const uint16_t *distance, int32_t v)
{
    const int32_t *list = nz_neighbours(graph, v);
    for (int32_t j = 0; j < graph->vertex[v].degree; j++)
        if (distance[list[j]] > distance[v])
            return false;
    return true;
}

/* Seen from inside a box every corner is a peak of the distance, and the farthest lie one on each
 * diagonal. `component` is listed by distance. Peaks close to a chosen one are passed over. */
static void choose_corners(const nz_level *graph, const uint16_t *distance,
                           const int32_t *component, int32_t size, uint16_t *close, int32_t *queue,
                           int32_t corner[NZ_LANDMARKS])
{
    int found = 0;
    for (int32_t k = size - 1; k >= size / 2 && found < NZ_LANDMARKS; k--) {
        if (!close[component[k]] && is_peak(graph, distance, component[k])) {
            queue[0] = corner[found++] = component[k];
            spread(graph, close, queue, 1, size / 32);
        }
    }
    for (; found < NZ_LANDMARKS; found++)
        corner[found] = component[0];
}

/* Gives the number of components that got corners. */
static int find_corners(const nz_level *graph, const survey *job,
                        int32_t corner[MAX_COMPONENTS][NZ_LANDMARKS])
{
    int32_t n = graph->n, *queue = job->queue[0];
    uint16_t *distance = memset(job->distance[0], 0, (size_t)n * sizeof *distance);
    uint16_t *close = memset(job->distance[1], 0, (size_t)n * sizeof *close);
    int components = 0;
    for (uint32_t probe = 1; probe <= 2 * MAX_COMPONENTS; probe++) {
        queue[0] = (int32_t)(nz_scramble(probe) % (uint32_t)n);
        int32_t size = distance[queue[0]] ? 0 : spread(graph, distance, queue, 1, n);
        if (size > n / MAX_COMPONENTS)
            choose_corners(graph, distance, queue, size, close, job->queue[1],
                           corner[components++]);
    }
    return components;
}

static void collect_chunk(void *data, int32_t begin, int32_t end)
{
    survey *job = data;
    for (int32_t v = begin; v < end; v++)
        for (int k = 0; k < NZ_LANDMARKS; k++)
            job->position[v].distance[k] = job->distance[k][v];
}

bool nz_survey(const nz_level *graph, nz_arena *scratch, nz_position *position)
{
    survey job = {.position = position};
    for (int k = 0; k < NZ_LANDMARKS; k++) {
        job.distance[k] = NZ_NEW(scratch, uint16_t, graph->n);
        job.queue[k] = NZ_NEW(scratch, int32_t, (int64_t)graph->n + 1);
    }
    if (scratch->overflow.failed)
        return false;
    int32_t corner[MAX_COMPONENTS][NZ_LANDMARKS];
    int components = find_corners(graph, &job, corner);
#pragma omp taskloop grainsize(1) default(shared)
    for (int k = 0; k < NZ_LANDMARKS; k++) {
        for (int c = 0; c < components; c++)
            job.queue[k][c] = corner[c][k];
        memset(job.distance[k], 0, (size_t)graph->n * sizeof(uint16_t));
        spread(graph, job.distance[k], job.queue[k], components, graph->n);
    }
    nz_for_chunks(graph->n, collect_chunk, &job);
    return true;
}

typedef struct {
    int32_t weight[NZ_LANDMARKS];
} place;

/* The weight at each distance from each landmark; the first and last places take the rest. */
typedef struct {
    const nz_position *position;
    const nz_level *piece;
    int32_t lowest[NZ_LANDMARKS], places;
    place *at;
    contour chosen;
    uint8_t *side;
} census;

static void tally_part(const census *shared, int32_t begin, int32_t end, place *restrict at)
{
    const census c = *shared;
    const nz_vertex *vertex = c.piece->vertex;
    memset(at, 0, (size_t)c.places * sizeof *at);
    for (int32_t v = begin; v < end; v++) {
        if (v + 2 * NZ_LOOKAHEAD < end)
            __builtin_prefetch(&c.position[vertex[v + 2 * NZ_LOOKAHEAD].origin]);
        for (int k = 0; k < NZ_LANDMARKS; k++) {
            int32_t p = NZ_MAX(c.position[vertex[v].origin].distance[k] - c.lowest[k], 0);
            at[NZ_MIN(p, c.places - 1)].weight[k] += vertex[v].weight;
        }
    }
}

/* Each part has places of its own at first. Gives the piece's weight. */
static int32_t tally(const census *c, int parts)
{
    int32_t n = c->piece->n, total = 0;
    if (parts == 1) {
        tally_part(c, 0, n, c->at);
    } else {
#pragma omp taskloop grainsize(1)
        for (int part = 0; part < parts; part++)
            tally_part(c, nz_part_start(n, part, parts), nz_part_start(n, part + 1, parts),
                       c->at + (int64_t)part * c->places);
    }
    for (const place *own = c->at + c->places; --parts > 0; own += c->places)
        for (int32_t p = 0; p < c->places; p++)
            for (int k = 0; k < NZ_LANDMARKS; k++)
                c->at[p].weight[k] += own[p].weight[k];
    for (int32_t p = 0; p < c->places; p++)
        total += c->at[p].weight[0];
    return total;
}

static void trace_chunk(void *data, int32_t begin, int32_t end)
{
    const census c = *(census *)data;
    const nz_vertex *vertex = c.piece->vertex;
    for (int32_t v = begin; v < end; v++) {
        int32_t own = c.position[vertex[v].origin].distance[c.chosen.landmark];
        c.side[v] = own == c.chosen.distance ? NZ_SEPARATOR : own > c.chosen.distance;
    }
}

static void trace(census *c, int helpers, nz_cut *cut)
{
    const uint8_t *end = cut->side + c->piece->n;
    c->side = cut->side;
    nz_share_chunks(helpers, c->piece->n, trace_chunk, c);
    cut->size = 0;
    for (const uint8_t *next = cut->side; (next = memchr(next, NZ_SEPARATOR, end - next)); next++)
        cut->separator[cut->size++] = (int32_t)(next - cut->side);
    memcpy(cut->weight, c->chosen.weight, sizeof cut->weight);
}

static contour choose_contour(const census *c, int32_t total)
{
    contour best = {.distance = -1, .weight = {0, total, 0}};
    double least = INFINITY;
    for (int k = 0; k < NZ_LANDMARKS; k++) {
        int32_t below = c->at[0].weight[k];
        for (int32_t p = 1; p < c->places - 1; below += c->at[p++].weight[k]) {
            int32_t on = c->at[p].weight[k], weight[3] = {below, total - below - on, on};
            double cost = below > 0 && weight[1] > 0 ? nz_cut_cost(weight) : INFINITY;
            if (cost < least) {
                least = cost;
                best = (contour){k, c->lowest[k] + p, {weight[0], weight[1], on}};
            }
        }
    }
    return best;
}

bool nz_contour_cut(const nz_position *position, const nz_level *piece, int helpers,
                    const nz_arena *arena, nz_cut *cut)
{
    enum { LEAST_PART = 8192 };
    /* A piece that spans more distances is long and thin, and easy to cut by other means. */
    int32_t reach = (int32_t)(3 * sqrt(piece->n));
    int parts = NZ_MIN(helpers, 1 + piece->n / LEAST_PART);
    nz_arena scratch = nz_arena_borrow(arena);
    census c = {position, piece, .places = 2 * reach + 1};
    c.at = NZ_NEW(&scratch, place, (int64_t)parts * c.places);
    if (!c.at)
        return false;
    for (int k = 0; k < NZ_LANDMARKS; k++)
        c.lowest[k] = position[piece->vertex[0].origin].distance[k] - reach;
    c.chosen = choose_contour(&c, tally(&c, parts));
    trace(&c, parts, cut);
    return nz_arena_close(&scratch);
}
