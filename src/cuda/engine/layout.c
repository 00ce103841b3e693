/* Gives every strip and entry of a factorization its place. */
#include "analysis/symbolic.h"
#include "core/scalar.h"
#include "cuda/engine/plan.h"

enum { COPY_BYTES = 16, PARALLEL_ROWS = 20000 };

typedef struct {
    const nz_symbolic *symbolic;
    const nz_entry_lists *lists[2]; /* by side */
    int sides;
    int32_t alignment; /* scalars in one asynchronous copy */
    gpu_front *fronts;
    gpu_strip *strips;
    gpu_child *children;
    int32_t *cuts;
    uint64_t *entries[2];
} layout;

/* Where the block column that starts at `slot` ends. A planned pair is never split. */
static int32_t block_end(const nz_symbolic *symbolic, const gpu_front *front, int32_t slot)
{
    if (slot + TILE >= front->pivots)
        return front->pivots;
    return slot + TILE -
           (symbolic->paired && symbolic->paired[front->first_pivot + slot + TILE - 1]);
}

/* Returns the number of strips. */
static int64_t describe_fronts(const layout *l)
{
    const nz_symbolic *symbolic = l->symbolic;
    int64_t strips = 0;
    for (int32_t f = 0; f < symbolic->fronts; f++) {
        gpu_front *front = &l->fronts[f];
        *front = (gpu_front){
            .first_pivot = symbolic->pivot_start[f],
            .pivots = nz_front_pivots(symbolic, f),
            .border = nz_front_border(symbolic, f),
            .parent = symbolic->parent[f],
            .first_strip = (int32_t)strips,
            .blocks = 1,
            .first_child = symbolic->child_start[f],
            .children = symbolic->child_start[f + 1] - symbolic->child_start[f],
            .first_border = symbolic->border_start[f],
        };
        for (int32_t slot = 0; (slot = block_end(symbolic, front, slot)) < front->pivots;)
            front->blocks++;
        front->strips = front->blocks + (int32_t)nz_ceil_div(front->border, TILE);
        strips += front->strips;
    }
    return strips;
}

static gpu_strip strip_before(const layout *l, int32_t position, int64_t offset)
{
    return (gpu_strip){.offset = offset,
                       .first_entry = {l->lists[0]->start[position], l->lists[1]->start[position]}};
}

/* Returns the size of one side. */
static int64_t place_strips(const layout *l)
{
    int64_t offset = 0;
    gpu_strip *strip = l->strips;
    for (int32_t f = 0; f < l->symbolic->fronts; f++) {
        const gpu_front *front = &l->fronts[f];
        int32_t alignment = gpu_is_whole(front->pivots, front->border) ? 1 : l->alignment;
        offset = nz_round_up(offset, alignment);
        for (int32_t i = 0, slot = 0; i < front->strips; i++, strip++) {
            int32_t end = i < front->blocks ? block_end(l->symbolic, front, slot)
                                            : NZ_MIN(slot + TILE, front->pivots + front->border);
            *strip = strip_before(l, front->first_pivot + NZ_MIN(slot, front->pivots), offset);
            strip->first_slot = slot;
            strip->rows = (int16_t)(end - slot);
            strip->ld = (int16_t)nz_round_up(end - slot, alignment);
            offset += (int64_t)strip->ld * NZ_MIN(end, front->pivots);
            slot = end;
        }
    }
    *strip = strip_before(l, l->symbolic->n, offset);
    return nz_round_up(offset, l->alignment);
}

/* Returns the number of cuts. */
static int64_t link_children(const layout *l)
{
    int64_t cuts = 0;
    for (int32_t f = 0; f < l->symbolic->fronts; f++) {
        gpu_front *front = &l->fronts[f];
        for (int32_t c = front->first_child; c < front->first_child + front->children; c++) {
            gpu_front *child = &l->fronts[l->symbolic->child[c]];
            int32_t strips = child->strips - child->blocks;
            bool whole = gpu_is_whole(child->pivots, child->border);
            l->children[c] = (gpu_child){child->first_border, child->update, cuts, child->border};
            cuts += front->strips + 1;

            front->child_updates += whole ? 1 : strips * (strips + 1) / 2 * l->sides;
        }
    }
    return cuts;
}

static void cut_children(const layout *l, const gpu_front *front)
{
    const gpu_strip *strips = l->strips + front->first_strip;
    for (int32_t c = front->first_child; c < front->first_child + front->children; c++) {
        const gpu_child *child = &l->children[c];
        const int32_t *slot = l->symbolic->border_slot + child->first_border;
        int32_t *cut = l->cuts + child->first_cut;
        for (int32_t i = 0, row = 0; i < front->strips; i++) {
            while (row < child->border && slot[row] < strips[i].first_slot)
                row++;
            cut[i] = row;
        }
        cut[front->strips] = child->border;
    }
}

static void pack_entries(const layout *l, const gpu_front *front, int side)
{
    const nz_entry_lists *lists = l->lists[side];
    for (int32_t j = 0; j < front->blocks; j++) {
        const gpu_strip *strip = &l->strips[front->first_strip + j];
        const int64_t *start = lists->start + front->first_pivot + strip->first_slot;
        for (int32_t col = 0; col < strip->rows; col++) {
            for (int64_t e = start[col]; e < start[col + 1]; e++) {
                uint64_t packed =
                    (uint64_t)lists->source[e] << ENTRY_SLOT_BITS | (uint64_t)lists->index[e];
                l->entries[side][e] = packed << ENTRY_COLUMN_BITS | (uint64_t)col;
            }
        }
    }
}

static nz_status check_front_sizes(nz_context *ctx, const layout *l, int64_t strips)
{
    int32_t largest = 0;
    for (int32_t f = 0; f < l->symbolic->fronts; f++)
        largest = NZ_MAX(largest, l->fronts[f].pivots + l->fronts[f].border);
    if (largest < 1 << ENTRY_SLOT_BITS && strips < INT32_MAX / 2)
        return NZ_OK;
    return nz_fail(ctx, NZ_ERR_MEMORY, "a factor of %lld entries does not fit on a GPU",
                   (long long)l->symbolic->factor_entries);
}

nz_status nz_cuda_lay_out(nz_context *ctx, const nz_symbolic *symbolic, nz_pool *scratch,
                          nz_factors *factors)
{
    gpu_plan *plan = &factors->plan;
    int32_t count = symbolic->fronts;
    layout l = {
        .symbolic = symbolic,
        .lists = {plan->kind == NZ_KIND_LU ? &symbolic->lower : &symbolic->upper, &symbolic->upper},
        .sides = nz_sides(plan->kind),
        .alignment = (int32_t)(COPY_BYTES / nz_type_size(factors->type)),
        .fronts = nz_take(ctx, scratch, count, sizeof(gpu_front)),
        .children = nz_take_zero(ctx, scratch, count, sizeof(gpu_child)),
    };

    if (scratch->failed)
        return nz_out_of_memory(ctx);
    int64_t strips = describe_fronts(&l);
    RETURN_IF_FAILED(check_front_sizes(ctx, &l, strips));
    l.strips = nz_take(ctx, scratch, strips + 1, sizeof(gpu_strip));
    if (!l.strips)
        return nz_out_of_memory(ctx);
    plan->n = symbolic->n;
    plan->outer = symbolic->outer;
    plan->front_count = count;
    plan->strip_count = (int32_t)strips;
    plan->fronts = l.fronts;
    plan->strips = l.strips;
    plan->children = l.children;
    plan->side_size = place_strips(&l);
    RETURN_IF_FAILED(nz_cuda_place_updates(ctx, scratch, symbolic->seconds, l.fronts, factors));

    factors->border_count = symbolic->border_start[count];
    factors->cut_count = link_children(&l);
    plan->cuts = l.cuts = nz_take(ctx, scratch, factors->cut_count, sizeof *l.cuts);
    for (int side = 0; side < l.sides; side++)
        plan->entries[side] = l.entries[side] =
            nz_take(ctx, scratch, l.lists[side]->start[symbolic->n], sizeof(uint64_t));
    if (scratch->failed)
        return nz_out_of_memory(ctx);

#pragma omp parallel for schedule(dynamic, 64)                                                     \
    num_threads(ctx->threads) if (symbolic->n > PARALLEL_ROWS)
    for (int32_t f = 0; f < count; f++) {
        cut_children(&l, &l.fronts[f]);
        for (int side = 0; side < l.sides; side++)
            pack_entries(&l, &l.fronts[f], side);
    }
    return NZ_OK;
}
