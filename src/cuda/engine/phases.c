/* Cuts a factorization into phases, and gives every update its place.
 *
 * A phase is a range of fronts with launches of its own. Its updates may lie wherever the factor is
 * yet to be written, so a large factorization needs little more memory than its factor. But phases
 * cannot overlap in time, so they are cut only where the card has work enough without that. */
#include "analysis/symbolic.h"
#include "core/scalar.h"
#include "cuda/engine/plan.h"

/* The share of the predicted time that phases may add, if they save a larger share of the memory,
 * and the least time that can afford any. */
static const double allowed_delay = 0.1, least_seconds = 2e-3;

/* What a subtree needs in the half of an arena that its root writes to, and in the other half. */
typedef struct {
    int64_t own, other;
} halves;

/* Scalars that are in use from one phase to another. */
typedef struct {
    int64_t offset, size;
    int first, last;
} region;

/* A phase has the two sides of its factor, the two halves of its arena, and its roots' updates. */
enum { SIDE = 0, HALF = 2, KEPT = 4, REGIONS = 5 };

typedef struct {
    const gpu_plan *plan;
    gpu_front *fronts;
    halves *room;
    int phases;
    int32_t start[MAX_PHASES + 1];
    region regions[MAX_PHASES][REGIONS];
    int64_t size;
} planner;

static int64_t update_size(const planner *p, int32_t f)
{
    int64_t border = p->fronts[f].border;
    return border * (border + 1) / 2 * nz_sides(p->plan->kind);
}

/* Where the factor of front f starts in a side. */
static int64_t factor_before(const planner *p, int32_t f)
{
    return f < p->plan->front_count ? p->plan->strips[p->fronts[f].first_strip].offset
                                    : p->plan->side_size;
}

static bool is_root(const planner *p, int32_t f, int phase)
{
    return p->fronts[f].parent < 0 || p->fronts[f].parent >= p->start[phase + 1];
}

static int phase_of(const planner *p, int32_t f)
{
    int phase = 0;
    while (f >= p->start[phase + 1])
        phase++;
    return phase;
}

/* Fronts at even and odd depth write to different halves, and siblings' subtrees share nothing. So
 * a front overwrites only what its finished children have read, and no schedule can cause a race.
 */
static void size_regions(planner *p, int phase)
{
    int32_t first = p->start[phase], end = p->start[phase + 1];
    region *regions = p->regions[phase], kept = {0, 0, phase, phase};
    halves forest = {0, 0}, *room = p->room;
    for (int32_t f = first; f < end; f++)
        room[f] = forest;
    for (int32_t f = first; f < end; f++) {
        int32_t parent = p->fronts[f].parent;
        if (is_root(p, f, phase)) {
            kept.size += update_size(p, f);
            kept.last = NZ_MAX(kept.last, parent < 0 ? p->phases : phase_of(p, parent));
        } else {
            room[f].own = NZ_MAX(room[f].own, update_size(p, f));
        }
        halves *above = is_root(p, f, phase) ? &forest : &room[parent];
        above->own += room[f].other;
        above->other += room[f].own;
    }
    int64_t offset = factor_before(p, first), size = factor_before(p, end) - offset;
    for (int side = 0; side < 2; side++) {
        regions[SIDE + side] =
            (region){side * p->plan->side_size + offset, side < nz_sides(p->plan->kind) ? size : 0,
                     phase, p->phases};
        regions[HALF + side] = (region){0, side ? forest.other : forest.own, phase, phase};
    }
    regions[KEPT] = kept;
}

static bool collide(const region *a, const region *b)
{
    return a != b && a->first <= b->last && b->first <= a->last && a->size > 0 && b->size > 0 &&
           a->offset < b->offset + b->size && b->offset < a->offset + a->size;
}

/* Moves a region up to the first place where it meets no factor, and none of the regions that were
 * placed before it: those of later phases, and the later ones of its own. */
static void fit(planner *p, int phase, int kind)
{
    region *moving = &p->regions[phase][kind];
    for (bool moved = true; moved;) {
        moved = false;
        for (int k = 0; k < p->phases * REGIONS; k++) {
            const region *other = &p->regions[k / REGIONS][k % REGIONS];
            if ((k % REGIONS < HALF || k > phase * REGIONS + kind) && collide(moving, other)) {
                moving->offset = other->offset + other->size;
                moved = true;
            }
        }
    }
    p->size = NZ_MAX(p->size, moving->offset + moving->size);
}

static void place_regions(planner *p)
{
    p->size = p->plan->side_size * nz_sides(p->plan->kind);
    for (int phase = 0; phase < p->phases; phase++)
        size_regions(p, phase);
    for (int phase = p->phases - 1; phase >= 0; phase--)
        for (int kind = KEPT; kind >= HALF; kind--)
            fit(p, phase, kind);
}

/* On the way down `room` becomes the next free place in a subtree's share. */
static void place_updates(const planner *p, int phase)
{
    const region *regions = p->regions[phase];
    halves forest = {regions[HALF].offset, regions[HALF + 1].offset}, *room = p->room;
    int64_t kept = regions[KEPT].offset;
    for (int32_t f = p->start[phase + 1] - 1; f >= p->start[phase]; f--) {
        halves *above = is_root(p, f, phase) ? &forest : &room[p->fronts[f].parent];
        halves start = {above->other, above->own};
        above->other += room[f].own;
        above->own += room[f].other;
        room[f] = start;
        p->fronts[f].update = is_root(p, f, phase) ? kept : start.own;
        kept += is_root(p, f, phase) ? update_size(p, f) : 0;
    }
}

/* Whether an arena, for fronts up to f, outgrows the factor after them and a share of its present
 * size. This holds for a subtree if it does for any part of it. */
static bool overflows(const planner *whole, int32_t f, int64_t arena)
{
    int64_t spare = whole->size - whole->plan->side_size * nz_sides(whole->plan->kind);
    return arena > whole->plan->side_size - factor_before(whole, f + 1) + spare / 4;
}

static int64_t arena_of(const planner *whole, int32_t f)
{
    return whole->room[f].own + whole->room[f].other;
}

/* A front whose subtree overflows is a phase. The subtrees between such fronts share phases as far
 * as they fit together. Returns false if that takes too many. */
static bool cut(const planner *whole, planner *p)
{
    int32_t count = whole->plan->front_count, end = 0;
    int64_t arena = 0;
    bool after_top = true;
    p->phases = 0;
    for (int32_t f = 0; f < count; f++) {
        int32_t parent = whole->fronts[f].parent;
        bool top = overflows(whole, f, arena_of(whole, f));
        if (!top && parent >= 0 && !overflows(whole, parent, arena_of(whole, parent)))
            continue;
        if (top || after_top || overflows(whole, f, arena + arena_of(whole, f))) {
            if (p->phases == MAX_PHASES)
                return false;
            p->start[p->phases++] = end;
            arena = 0;
        }
        arena += arena_of(whole, f);
        after_top = top;
        end = f + 1;
    }
    p->start[p->phases] = count;
    return true;
}

/* The sum of the phases' longest paths. The model's span is half a solve's. */
static double critical_seconds(const planner *p, double *below)
{
    double total = 0;
    for (int32_t f = 0; f < p->plan->front_count; f++)
        below[f] = 0;
    for (int phase = 0; phase < p->phases; phase++) {
        double longest = 0;
        for (int32_t f = p->start[phase]; f < p->start[phase + 1]; f++) {
            const gpu_front *front = &p->fronts[f];
            double *above = is_root(p, f, phase) ? &longest : &below[front->parent];
            double span = nz_cuda_front_span(p->plan->kind, front->pivots, front->border) / 2;
            *above = NZ_MAX(*above, below[f] + span);
        }
        total += longest;
    }
    return total;
}

nz_status nz_cuda_place_updates(nz_context *ctx, nz_pool *scratch, double seconds,
                                gpu_front *fronts, nz_factors *factors)
{
    int32_t count = factors->plan.front_count, spare = seconds >= least_seconds ? count : 0;
    planner whole = {&factors->plan, fronts, nz_take(ctx, scratch, count, sizeof(halves)),
                     .phases = 1, .start = {0, count}};
    planner phased = {&factors->plan, fronts, nz_take(ctx, scratch, spare, sizeof(halves)),
                      .phases = 0};
    double *below = nz_take(ctx, scratch, spare, sizeof *below);
    if (scratch->failed)
        return nz_out_of_memory(ctx);

    const planner *chosen = &whole;
    place_regions(&whole);
    if (spare > 0 && cut(&whole, &phased)) {
        place_regions(&phased);
        double delay = critical_seconds(&phased, below) - critical_seconds(&whole, below);
        double saved = 1 - (double)phased.size / (double)whole.size;
        if (saved > 1.0 / 32 && delay <= NZ_MIN(allowed_delay, saved / 1.5) * seconds)
            chosen = &phased;
    }
    factors->phases = chosen->phases;
    factors->factor_size = chosen->size;
    for (int phase = 0; phase < chosen->phases; phase++) {
        factors->phase_start[phase + 1] = chosen->start[phase + 1];
        place_updates(chosen, phase);
    }
    return NZ_OK;
}
