/* The fewest vertices that separate the two rims of a band are as many as the disjoint paths across
 * it, and those are a bipartite matching: the exit of each vertex is matched to the entrance of the
 * next on its path, or else to its own. The rim on side 0 has only exits, that on side 1 only
 * entrances. The matching is found by push and relabel (Kaya, Langguth, Manne and Ucar), and the
 * cut is König's cover. Exits and entrances are both called doors. Weights are ignored until the
 * result is judged. */
#include "ordering/dissection/flow.h"

#include <string.h>

enum { EXIT, ENTRANCE };
enum { IN_BAND = 4 };            /* added to the side */
enum { FREE = -1, ABSENT = -2 }; /* in place of a mate */
enum { FAR = INT32_MAX / 2 };    /* the distance of a door without a way to a free one */

enum {
    MAX_WIDTH = 40,  /* vertices on each side of the band, for each one of the separator */
    MAX_ROUNDS = 64, /* keeps the time linear; an unfinished matching gives a valid, larger cut */
    /* Lists are filled up to a multiple of this with vertex n, which is never of use. Most then
     * have one length, so the ends of the loops over them are predicted. */
    STRIDE = 4,
};

typedef struct {
    int32_t n;
    int32_t *vertex;           /* of the graph */
    int32_t *start, *adjacent; /* each list includes its own vertex */
    int32_t *mate[2];          /* of each exit and of each entrance */
    int32_t *distance, *queue, *active;
    uint8_t *reached;
} band;

/* The band leaves a good part of each side out, so that every cut inside it is fairly balanced. */
static int32_t room_on_side(const nz_level *graph, const nz_cut *cut, int side)
{
    const double untouched = 0.2, taken = 0.6; /* of the whole; of the side's rest */
    double share = taken * (cut->weight[side] / nz_total_weight(cut->weight) - untouched);
    return (int32_t)NZ_MIN((double)MAX_WIDTH * cut->size, share * graph->n);
}

/* Gathers the separator, its neighbours, and then more by breadth until a side has used its room.
 * Gives the sum of their degrees. */
static int64_t gather(const nz_level *graph, const nz_cut *cut, int32_t *local, band *b)
{
    uint8_t *restrict side = cut->side;
    int32_t room[2] = {room_on_side(graph, cut, 0), room_on_side(graph, cut, 1)};
    int64_t entries = 0;
    b->n = cut->size;
    for (int32_t k = 0; k < cut->size; k++)
        side[b->vertex[k] = cut->separator[k]] |= IN_BAND;
    for (int32_t k = 0; k < b->n; k++) {
        int32_t v = b->vertex[k];
        const int32_t *list = nz_neighbours(graph, v);
        local[v] = k;
        entries += graph->vertex[v].degree;
        if (k >= cut->size && room[side[v] - IN_BAND] <= 0)
            continue;
        int32_t n = b->n;
        for (int32_t j = 0, degree = graph->vertex[v].degree; j < degree; j++) {
            b->vertex[n] = list[j];
            n += side[list[j]] < IN_BAND;
            side[list[j]] |= IN_BAND;
        }
        for (; b->n < n; b->n++)
            room[side[b->vertex[b->n]] - IN_BAND]--;
    }
    return entries;
}

/* Starts with no paths. */
static void link_band(const nz_level *graph, const uint8_t *side, const int32_t *local, band *b)
{
    int32_t at = 0;
    for (int32_t k = 0; k < b->n; k++) {
        int32_t v = b->vertex[k], degree = graph->vertex[v].degree;
        const int32_t *list = nz_neighbours(graph, v);
        b->start[k] = at;
        for (int32_t j = 0; j < degree; j++)
            if (side[list[j]] >= IN_BAND)
                b->adjacent[at++] = local[list[j]];
        b->mate[EXIT][k] = b->mate[ENTRANCE][k] = k;
        if (at - b->start[k] < degree) {
            b->mate[side[v] - IN_BAND][k] = FREE;
            b->mate[!(side[v] - IN_BAND)][k] = ABSENT;
        }
        b->adjacent[at++] = k;
        for (int j = 0; j < STRIDE; j++)
            b->adjacent[at + j] = b->n;
        at += -at & (STRIDE - 1);
    }
    b->start[b->n] = at;
    b->distance[b->n] = FAR;
    b->reached[b->n] = true;
}

/* Follows alternating paths from the free doors of one kind. Gives distances to the doors of that
 * kind, and marks those of the other kind as reached. */
static void search_from(const band *b, int kind)
{
    const int32_t *mate = b->mate[!kind], *adjacent = b->adjacent;
    int32_t *queue = b->queue, *distance = b->distance, count = 0;
    uint8_t *restrict reached = b->reached;
    for (int32_t v = 0; v < b->n; v++) {
        distance[v] = b->mate[kind][v] == FREE ? 0 : FAR;
        reached[v] = mate[v] == ABSENT;
        queue[count] = v;
        count += distance[v] == 0;
    }
    for (int32_t head = 0, further = 1; head < count; further++) {
        int32_t layer = count, found = count;
        for (; head < layer; head++) {
            const int32_t *start = b->start + queue[head];
            for (int32_t p = start[0], end = start[1]; p < end; p += STRIDE) {
                for (int j = 0; j < STRIDE; j++) {
                    int32_t u = queue[found] = adjacent[p + j];
                    found += !reached[u];
                    reached[u] = true;
                }
            }
        }
        for (int32_t k = layer; k < found; k++)
            if (mate[queue[k]] >= 0)
                distance[queue[count++] = mate[queue[k]]] = further;
    }
}

/* Gives a free exit the entrance that is nearest to a free one; gives the exit that loses it. */
static inline int32_t push(const band *b, int32_t v)
{
    int64_t nearest = (int64_t)FAR << 32, second = nearest;
    for (int32_t p = b->start[v], end = b->start[v + 1]; p < end; p += STRIDE) {
        for (int j = 0; j < STRIDE; j++) {
            int64_t door = (int64_t)b->distance[b->adjacent[p + j]] << 32 | b->adjacent[p + j];
            second = NZ_MIN(second, NZ_MAX(nearest, door));
            nearest = NZ_MIN(nearest, door);
        }
    }
    if (nearest >> 32 >= FAR)
        return FREE;
    int32_t u = (int32_t)nearest, loser = b->mate[ENTRANCE][u];
    b->mate[ENTRANCE][u] = v;
    b->mate[EXIT][v] = u;
    b->distance[u] = (int32_t)(second >> 32) + 1;
    if (loser >= 0)
        b->mate[EXIT][loser] = FREE;
    return loser;
}

static void match(const band *b)
{
    int32_t count = 0;
    for (int32_t v = 0; v < b->n; v++)
        if (b->mate[EXIT][v] == FREE)
            b->active[count++] = v;
    for (int round = 0; count > 0 && round < MAX_ROUNDS; round++) {
        search_from(b, ENTRANCE);
        for (int32_t pushes = 0; count > 0 && pushes < b->n / 2;) {
            int32_t left = 0;
            for (int32_t k = 0; k < count; k++) {
                b->active[left] = push(b, b->active[k]);
                left += b->active[left] >= 0;
            }
            pushes += count;
            count = left;
        }
    }
}

/* After a search from the rim on side `near`, the sides of the cover that is closest to it. */
static int new_side(const band *b, int near, int32_t k)
{
    return b->distance[k] < FAR ? near : b->reached[k] ? NZ_SEPARATOR : !near;
}

static void adopt_if_better(const nz_level *graph, const band *b, int near, nz_cut *cut)
{
    int32_t weight[3];
    memcpy(weight, cut->weight, sizeof weight);
    search_from(b, near);
    for (int32_t k = 0; k < b->n; k++) {
        weight[cut->side[b->vertex[k]]] -= graph->vertex[b->vertex[k]].weight;
        weight[new_side(b, near, k)] += graph->vertex[b->vertex[k]].weight;
    }
    if (nz_cut_cost(weight) >= nz_cut_cost(cut->weight))
        return;
    memcpy(cut->weight, weight, sizeof weight);
    cut->size = 0;
    for (int32_t k = 0; k < b->n; k++) {
        cut->side[b->vertex[k]] = (uint8_t)new_side(b, near, k);
        if (cut->side[b->vertex[k]] == NZ_SEPARATOR)
            cut->separator[cut->size++] = b->vertex[k];
    }
}

bool nz_narrow_cut(const nz_level *graph, const nz_arena *arena, nz_cut *cut)
{
    nz_arena scratch = nz_arena_borrow(arena);
    int32_t *local = NZ_NEW(&scratch, int32_t, graph->n);
    band b = {.vertex = NZ_NEW(&scratch, int32_t, (int64_t)graph->n + 1)};
    if (scratch.overflow.failed)
        return nz_arena_close(&scratch);
    int64_t entries = gather(graph, cut, local, &b);

    b.start = NZ_NEW(&scratch, int32_t, b.n + 1);
    b.adjacent = NZ_NEW(&scratch, int32_t, entries + (b.n + 1) * (int64_t)STRIDE);
    b.mate[EXIT] = NZ_NEW(&scratch, int32_t, b.n);
    b.mate[ENTRANCE] = NZ_NEW(&scratch, int32_t, b.n);
    b.distance = NZ_NEW(&scratch, int32_t, b.n + 1);
    b.queue = NZ_NEW(&scratch, int32_t, 2 * (int64_t)b.n + 1);
    b.active = NZ_NEW(&scratch, int32_t, b.n);
    b.reached = NZ_NEW(&scratch, uint8_t, b.n + 1);
    if (!scratch.overflow.failed) {
        link_band(graph, cut->side, local, &b);
        for (int32_t k = 0; k < b.n; k++)
            cut->side[b.vertex[k]] -= IN_BAND;
        match(&b);
        adopt_if_better(graph, &b, 0, cut);
        adopt_if_better(graph, &b, 1, cut);
    }
    return nz_arena_close(&scratch);
}
