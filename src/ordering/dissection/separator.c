/* Several cuts are grown on the coarsest level and refined on the way down. The coarse levels
 * judge them only roughly, so the field is thinned as the levels get dearer. On the finest they are
 * narrowed by flows, and meet the best contour. */
#include "ordering/dissection/separator.h"

#include "ordering/dissection/flow.h"
#include "ordering/dissection/refine.h"

#include <math.h>
#include <stdatomic.h>
#include <string.h>

enum {
    MIN_TRIALS = 2,
    MAX_TRIALS = 10,
    MAX_FLOWS = 6,
    SEPARATOR_PER_FLOW = 100,
    SOLID_SQUARE = 8,    /* a flat mesh has about as many vertices as its separator squared */
    FLOW_VERTICES = 500, /* in smaller pieces local moves do as well */
    PARALLEL_VERTICES = 100,
    TRUSTED_STREAK = 4,
    TRUSTED_PIECES = 25,
    HOPELESS_STREAK = -2,
};

/* Ratios of costs. */
static const double USEFUL_GAIN = 0.8; /* of a flow that deserves another; a mesh gains less */
static const double SOLID_GAIN = 0.97; /* likewise, where the flops go with the separator's cube */
static const double FLOW_REACH = 1.2;  /* a cut this far behind a rough contour may yet beat it */
static const double ROUGH = 0.95; /* local moves gain this much on a contour outside a lattice */
static const double CONTOUR_BONUS = 0.98; /* a contour leaves flat faces, which help later cuts */
static const double CLOSE_CALL = 1.1;

typedef struct {
    const nz_hierarchy *hierarchy;
    uint32_t seed;
    double effort;  /* at most 1 */
    double hopeful; /* cuts that cost more get no flow */
    bool parallel;
    int count;
    nz_cut cuts[MAX_TRIALS];
} contest;

/* A separator of coarse vertices also separates their members. */
static void project(const nz_level *coarse, const nz_cut *from, nz_cut *to)
{
    const nz_vertex *vertex = coarse->vertex;
    uint8_t *side = to->side;
    for (int32_t c = 0, n = coarse->n; c < n; c++)
        memset(side + vertex[c].origin, from->side[c], NZ_MAX_MEMBERS);
    to->size = 0;
    for (int32_t k = 0; k < from->size; k++) {
        int32_t c = from->separator[k];
        for (int32_t v = vertex[c].origin; v < vertex[c + 1].origin; v++)
            to->separator[to->size++] = v;
    }
    memcpy(to->weight, from->weight, sizeof to->weight);
}

/* Sorts by cost and drops repeats; gives how many are left. */
static int rank_cuts(nz_cut *cuts, int count)
{
    int kept = 0;
    for (int k = 0; k < count; k++) {
        nz_cut cut = cuts[k];
        double cost = nz_cut_cost(cut.weight);
        int at = 0;
        while (at < kept && nz_cut_cost(cuts[at].weight) < cost)
            at++;
        if (at < kept && nz_cut_cost(cuts[at].weight) == cost)
            continue;
        memmove(cuts + at + 1, cuts + at, (size_t)(kept++ - at) * sizeof *cuts);
        cuts[at] = cut;
    }
    return kept;
}

/* Another flow pays if the last one gained much, and the separator is large enough to matter. */
static bool narrow(const nz_level *graph, double effort, const nz_arena *arena, nz_cut *cut)
{
    double flows = NZ_MIN(MAX_FLOWS * effort, (double)cut->size / SEPARATOR_PER_FLOW);
    bool solid = (double)cut->size * cut->size > SOLID_SQUARE * (double)graph->n;
    for (int k = 0; k <= flows; k++) {
        double before = nz_cut_cost(cut->weight);
        if (!nz_narrow_cut(graph, arena, cut) || (flows >= 1 && !nz_refine_cut(graph, arena, cut)))
            return false;
        if (nz_cut_cost(cut->weight) > (solid ? SOLID_GAIN : USEFUL_GAIN) * before)
            break;
    }
    return true;
}

/* Makes trial k's cut of level l from its cut of the level above. */
static bool advance(contest *c, int l, int k, const nz_cut *above, const nz_arena *arena)
{
    const nz_level *graph = &c->hierarchy->level[l];
    nz_cut *cut = &c->cuts[k];
    int32_t seed = (int32_t)(nz_scramble(c->seed + (uint32_t)k) % (uint32_t)graph->n);
    if (l < c->hierarchy->depth - 1)
        project(graph + 1, above, cut);
    else if (!nz_grow_cut(graph, seed, arena, cut))
        return false;
    if (!nz_refine_cut(graph, arena, cut))
        return false;
    bool promising = cut->size > 0 && nz_cut_cost(cut->weight) < c->hopeful;
    return l > 0 || graph->n < FLOW_VERTICES || !promising || narrow(graph, c->effort, arena, cut);
}

static bool advance_all(contest *c, int l, nz_arena *arena)
{
    const nz_level *graph = &c->hierarchy->level[l];
    int count = c->count;
    nz_cut above[MAX_TRIALS];
    for (int k = 0; k < count; k++) {
        above[k] = c->cuts[k];
        c->cuts[k] = nz_cut_create(graph, arena);
    }
    if (arena->overflow.failed)
        return false;
    bool parallel = c->parallel && count > 1 && graph->n >= PARALLEL_VERTICES;
    atomic_bool ok = true;
#pragma omp taskloop grainsize(1) if (parallel) default(shared)
    for (int k = 0; k < count; k++) {
        nz_arena own = parallel ? nz_arena_share(arena, k, count) : nz_arena_borrow(arena);
        if (!advance(c, l, k, &above[k], &own))
            ok = false;
    }
    return ok;
}

/* Leaves the winner first. Each level is about a quarter as large as the next, and gets twice as
 * many trials. */
static bool hold_contest(contest *c, nz_arena *arena)
{
    c->count = NZ_MAX(MIN_TRIALS, (int)(MAX_TRIALS * c->effort));
    for (int l = c->hierarchy->depth - 1; l >= 0; l--) {
        if (!advance_all(c, l, arena))
            return false;
        int distinct = rank_cuts(c->cuts, c->count);
        c->count = (int)NZ_MIN(distinct, 1 + ldexp(1.5 * c->effort, l - 1));
    }
    return true;
}

/* Deep inside a lattice there is no need for a contest. */
static bool trusts_contours(const nz_search *search)
{
    return search->streak >= TRUSTED_STREAK && search->share * TRUSTED_PIECES < 1;
}

static int next_streak(int streak, double contour_cost, double other_cost)
{
    if (contour_cost <= other_cost)
        return NZ_MAX(streak, 0) + 1;
    return contour_cost < CLOSE_CALL * other_cost ? 0 : NZ_MIN(streak, 0) - 1;
}

bool nz_find_separator(nz_hierarchy *hierarchy, nz_search *search, nz_arena *arena, nz_cut *cut)
{
    const nz_level *graph = hierarchy->level;
    contest c = {.hierarchy = hierarchy,
                 .seed = search->seed,
                 .effort = cbrt(search->share) / (search->streak > 0 ? 4 : 1),
                 .hopeful = INFINITY,
                 .parallel = nz_helpers(search) > 1};
    double rival = INFINITY;
    if (search->streak > HOPELESS_STREAK) {
        *cut = nz_cut_create(graph, arena);
        if (arena->overflow.failed ||
            !nz_contour_cut(search->position, graph, nz_helpers(search), arena, cut))
            return false;
        double raw = nz_cut_cost(cut->weight);
        if (!nz_refine_cut(graph, arena, cut))
            return false;
        if (trusts_contours(search) && nz_excess_weight(cut->weight) == 0) {
            hierarchy->depth = 1;
            return true;
        }
        rival = CONTOUR_BONUS * nz_cut_cost(cut->weight);
        c.hopeful = nz_cut_cost(cut->weight) < ROUGH * raw ? FLOW_REACH * rival : rival;
    }
    if (!hold_contest(&c, arena))
        return false;

    double cost = nz_cut_cost(c.cuts[0].weight);
    if (cost < rival)
        *cut = c.cuts[0];
    if (cut->size > 0)
        search->streak = next_streak(search->streak, rival, cost);
    return true;
}
