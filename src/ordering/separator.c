/* Several cuts are grown on the coarsest level and refined on the way down. The coarse levels
 * judge them only roughly, so the field is thinned as the levels get dearer. */
#include "ordering/separator.h"

#include <math.h>
#include <string.h>

enum { MAX_TRIALS = 32, PARALLEL_VERTICES = 4096 };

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

static void advance(const nz_hierarchy *hierarchy, int l, uint32_t seed, const nz_refiner *refiner,
                    const nz_cut *above, nz_cut *cut)
{
    const nz_level *graph = &hierarchy->level[l];
    if (l == hierarchy->depth - 1)
        nz_grow_cut(graph, (int32_t)(nz_scramble(seed) % (uint32_t)graph->n), refiner, cut);
    else
        project(graph + 1, above, cut);
    nz_refine_cut(graph, refiner, cut);
}

/* Replaces `count` cuts of the level above by cuts of level l. */
static bool advance_all(const nz_hierarchy *hierarchy, int l, uint32_t seed, nz_arena *arena,
                        nz_cut *cuts, int count)
{
    const nz_level *graph = &hierarchy->level[l];
    bool parallel = count > 1 && hierarchy->level[0].n >= PARALLEL_VERTICES && graph->n >= 256;
    nz_cut above[MAX_TRIALS];
    nz_refiner refiner[MAX_TRIALS];
    for (int k = 0; k < count; k++) {
        above[k] = cuts[k];
        cuts[k] = nz_cut_create(graph, arena);
    }
    nz_arena scratch = nz_arena_borrow(arena);
    for (int k = 0; k < count; k++)
        refiner[k] = parallel || k == 0 ? nz_refiner_create(graph, &scratch) : refiner[0];
    bool ok = !arena->overflow.failed && !scratch.overflow.failed;
    if (ok) {
#pragma omp taskloop grainsize(1) if (parallel) default(shared)
        for (int k = 0; k < count; k++)
            advance(hierarchy, l, seed + (uint32_t)k, &refiner[k], &above[k], &cuts[k]);
    }
    return nz_arena_close(&scratch) && ok;
}

bool nz_find_separator(const nz_hierarchy *hierarchy, uint32_t seed, double share, nz_arena *arena,
                       nz_cut *cut)
{
    nz_cut cuts[MAX_TRIALS] = {0};
    int count = (int)NZ_MAX(2, 16 * pow(share, 0.33));
    for (int l = hierarchy->depth - 1; l >= 0; l--) {
        if (l < hierarchy->depth - 1)
            count = NZ_MIN(count, (int)(16 * pow(share, 0.33) * pow(2, l - 4) + 1));
        if (!advance_all(hierarchy, l, seed, arena, cuts, count))
            return false;
        count = rank_cuts(cuts, count);
    }
    *cut = cuts[0];
    return true;
}
