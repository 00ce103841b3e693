/* A task adds its front's children one after another, which is slow at the hub of a circuit or an
 * arrowhead. So a large family is summed in groups, side by side, by relays: fronts without pivots,
 * whose border is all of their parent's rows. */
#include "analysis/symbolic.h"
#include "core/scalar.h"
#include "cuda/engine/plan.h"

#include <string.h>

enum {
    GROUP = 8,
    /* What a family's relays may hold: so many entries for each that a child hands on, and for
     * each child. */
    ROOM_PER_ENTRY = 4,
    ROOM_PER_CHILD = 512,
};

static int32_t rows_of(const nz_symbolic *tree, int32_t f)
{
    return nz_front_pivots(tree, f) + nz_front_border(tree, f);
}

static int32_t relays_for(const nz_symbolic *tree, int32_t f)
{
    int32_t children = tree->child_start[f + 1] - tree->child_start[f];
    if (children < 3 * GROUP)
        return 0;
    double room = (double)ROOM_PER_CHILD * children, rows = rows_of(tree, f);
    for (int32_t c = tree->child_start[f]; c < tree->child_start[f + 1]; c++) {
        double border = nz_front_border(tree, tree->child[c]);
        room += ROOM_PER_ENTRY * border * border;
    }
    int32_t most = children / GROUP, relays = (int32_t)NZ_MIN(room / (rows * rows), most);
    return relays > 1 ? relays : 0;
}

/* The growing tree, and for each old front its new number and whether a relay follows it. */
typedef struct {
    const nz_symbolic *old;
    nz_symbolic *tree;
    int32_t *renumbered;
    bool *ends_group;
} builder;

static void mark_groups(const builder *b)
{
    const nz_symbolic *old = b->old;
    for (int32_t f = 0; f < old->fronts; f++) {
        int64_t relays = relays_for(old, f),
                children = old->child_start[f + 1] - old->child_start[f];
        for (int64_t r = 1; r <= relays; r++)
            b->ends_group[old->child[old->child_start[f] + children * r / relays - 1]] = true;
    }
    for (int32_t f = 0, next = 0; f <= old->fronts; next += 1 + b->ends_group[f++])
        b->renumbered[f] = next;
}

/* Copies a front, and appends the relay that follows it in postorder, if any. */
static void copy_front(const builder *b, int32_t f)
{
    const nz_symbolic *old = b->old;
    nz_symbolic *tree = b->tree;
    int32_t to = b->renumbered[f], border = nz_front_border(old, f), parent = old->parent[f];
    int64_t at = tree->border_start[to];
    memcpy(tree->border + at, old->border + old->border_start[f], (size_t)border * sizeof(int32_t));
    memcpy(tree->border_slot + at, old->border_slot + old->border_start[f],
           (size_t)border * sizeof(int32_t));
    tree->pivot_start[to + 1] = old->pivot_start[f + 1];
    tree->border_start[to + 1] = at += border;
    tree->parent[to] = parent < 0 ? -1 : b->renumbered[parent];
    if (!b->ends_group[f])
        return;

    int32_t pivots = nz_front_pivots(old, parent), rows = rows_of(old, parent);
    for (int32_t slot = 0; slot < rows; slot++) {
        tree->border[at + slot] = slot < pivots
                                      ? old->pivot_start[parent] + slot
                                      : old->border[old->border_start[parent] + slot - pivots];
        tree->border_slot[at + slot] = slot;
    }
    tree->pivot_start[to + 2] = tree->pivot_start[to + 1];
    tree->border_start[to + 2] = at + rows;
    tree->parent[to + 1] = tree->parent[to];
}

static void link_families(const builder *b)
{
    const nz_symbolic *old = b->old;
    nz_symbolic *tree = b->tree;
    for (int32_t f = 0; f < old->fronts; f++) {
        for (int32_t c = old->child_start[f + 1] - 1, relay = -1; c >= old->child_start[f]; c--) {
            int32_t child = old->child[c];
            relay = b->ends_group[child] ? b->renumbered[child] + 1 : relay;
            if (relay >= 0)
                tree->parent[b->renumbered[child]] = relay;
        }
    }
    /* A counting sort by parent, which moves each start from its family's end to its beginning. */
    for (int32_t f = 0; f < tree->fronts; f++)
        if (tree->parent[f] >= 0)
            tree->child_start[tree->parent[f]]++;
    for (int32_t f = 0; f < tree->fronts; f++)
        tree->child_start[f + 1] += tree->child_start[f];
    for (int32_t f = tree->fronts - 1; f >= 0; f--)
        if (tree->parent[f] >= 0)
            tree->child[--tree->child_start[tree->parent[f]]] = f;
}

static nz_status add_one_level(nz_context *ctx, nz_pool *scratch, nz_symbolic *tree)
{
    const nz_symbolic old = *tree;
    int64_t borders = old.border_start[old.fronts];
    for (int32_t f = 0; f < old.fronts; f++) {
        int32_t relays = relays_for(&old, f);
        tree->fronts += relays;
        borders += (int64_t)relays * rows_of(&old, f);
    }
    if (tree->fronts == old.fronts)
        return NZ_OK;

    int64_t count = (int64_t)tree->fronts + 1;
    builder b = {&old, tree, nz_take(ctx, scratch, count, sizeof(int32_t)),
                 nz_take_zero(ctx, scratch, count, sizeof(bool))};
    tree->pivot_start = nz_take_zero(ctx, scratch, count, sizeof(int32_t));
    tree->parent = nz_take(ctx, scratch, count, sizeof(int32_t));
    tree->child_start = nz_take_zero(ctx, scratch, count, sizeof(int32_t));
    tree->child = nz_take(ctx, scratch, count, sizeof(int32_t));
    tree->border_start = nz_take_zero(ctx, scratch, count, sizeof(int64_t));
    tree->border = nz_take(ctx, scratch, borders, sizeof(int32_t));
    tree->border_slot = nz_take(ctx, scratch, borders, sizeof(int32_t));
    tree->stage_start = nz_take(ctx, scratch, (int64_t)old.stages + 1, sizeof(int32_t));
    if (scratch->failed)
        return nz_out_of_memory(ctx);
    mark_groups(&b);
    for (int32_t f = 0; f < old.fronts; f++)
        copy_front(&b, f);
    link_families(&b);
    for (int32_t stage = 0; stage <= old.stages; stage++)
        tree->stage_start[stage] = b.renumbered[old.stage_start[stage]];
    return NZ_OK;
}

nz_status nz_cuda_add_relays(nz_context *ctx, nz_pool *scratch, nz_symbolic *tree)
{
    for (int32_t before = -1; before != tree->fronts;) {
        before = tree->fronts;
        RETURN_IF_FAILED(add_one_level(ctx, scratch, tree));
    }
    return NZ_OK;
}
