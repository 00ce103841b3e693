/* Cuts the forest into the nodes of a selected inversion, and gives every square its place. */
#include "cpu/results/inverse.h"
#include "cpu/results/results.h"

/* A thread's share of the work is cut into at least so many subtrees. */
enum { SUBTREES_PER_THREAD = 12 };

typedef struct {
    double seconds; /* of the subtree */
    int32_t first;  /* its first front */
    int32_t node;   /* -1 unless it ends one */
    int64_t below;  /* where its children's squares go on their stack */
} front_notes;

static int64_t square_vectors(const nz_factors *plan, const nz_front *front)
{
    return front->bundle ? nz_ceil_div(front->bundle->values, plan->lanes)
                         : plan->sides * nz_square_size(front, plan->lanes);
}

static void weigh_subtrees(const nz_factors *plan, nz_inverse_plan *inverse, front_notes *notes)
{
    for (int32_t f = 0; f < plan->front_count; f++) {
        const nz_front *front = &plan->fronts[f];
        double own = nz_front_seconds(plan, front);
        inverse->seconds += own;
        notes[f].seconds += own;
        notes[f].first = front->child < 0 ? f : notes[front->child].first;
        if (front->parent >= 0)
            notes[front->parent].seconds += notes[f].seconds;
    }
}

static void make_nodes(const nz_factors *plan, nz_inverse_plan *inverse, front_notes *notes)
{
    nz_descent *descent = &inverse->descent;
    double most =
        inverse->threads > 1 ? inverse->seconds / SUBTREES_PER_THREAD / inverse->threads : INFINITY;
    for (int32_t f = 0; f < plan->front_count; f++) {
        const nz_front *front = &plan->fronts[f];
        bool alone = notes[f].seconds > most;
        notes[f].node = -1;
        inverse->places[f].area = alone ? NZ_IN_ARENA : 0;
        if (front->parent >= 0 && notes[front->parent].seconds <= most)
            continue;
        notes[f].node = descent->node_count++;
        inverse->fronts[notes[f].node] = (nz_span){alone ? f : notes[f].first, f + 1};
        nz_tiling tiling = alone && front->tile ? nz_tile_square(plan, front) : (nz_tiling){0};
        descent->nodes[notes[f].node] = (nz_node){.parent = front->parent,
                                                  .blocks = tiling.pivot_tiles,
                                                  .tiles = tiling.tiles,
                                                  .light = !alone,
                                                  .size = alone ? square_vectors(plan, front) : 0};
    }
    for (nz_node *node = descent->nodes; node < descent->nodes + descent->node_count; node++)
        node->parent = node->parent < 0 ? -1 : notes[node->parent].node;
}

/* Fronts are taken from the last to the first, so a first child is the last to read its parent. */
static void place_squares(const nz_factors *plan, nz_inverse_plan *inverse, front_notes *notes)
{
    for (int32_t f = plan->front_count - 1; f >= 0; f--) {
        nz_square_place *place = &inverse->places[f];
        if (place->area == NZ_IN_ARENA) {
            place->offset = inverse->descent.nodes[notes[f].node].offset;
            continue;
        }
        if (notes[f].node < 0) {
            int32_t p = plan->fronts[f].parent;
            const nz_front *parent = &plan->fronts[p];
            place->area = !inverse->places[p].area;
            place->offset = notes[p].below;
            notes[f].below =
                inverse->places[p].offset + (parent->child == f ? 0 : square_vectors(plan, parent));
        }
        int64_t *top = &inverse->stack_vectors[place->area];
        *top = NZ_MAX(*top, place->offset + square_vectors(plan, &plan->fronts[f]));
    }
}

/* A program can be read only forwards, so its parts are looked up once. */
static void index_program(const nz_factors *plan, nz_inverse_plan *inverse, const nz_front *front)
{
    int64_t word = 0;
    for (int side = 0; side < plan->sides; side++) {
        const nz_entry_lists *lists = nz_entries_of_side(plan->symbolic, side);
        word += lists->start[front->first + front->pivots] - lists->start[front->first];
    }
    for (int32_t c = front->child; c >= 0; c = plan->fronts[c].sibling) {
        inverse->places[c].word = (int32_t)word;
        word += nz_square(plan, plan->fronts[c].border);
    }
    for (int32_t n = 0; n < front->pivots; n++) {
        inverse->step_word[front->first + n] = (int32_t)word;
        word += nz_words_from(plan, front->bundle->program + word);
    }
}

nz_status nz_cpu_plan_inverse(nz_context *ctx, const nz_factors *plan, nz_pool *pool, void **out)
{
    nz_status status;
    int32_t count = plan->front_count;
    front_notes *notes = nz_alloc_zero(ctx, count, sizeof *notes);
    nz_inverse_plan *inverse = *out = nz_take(ctx, pool, 1, sizeof *inverse);
    nz_inverse_plan made = {
        .descent = {.sides = 1, .abreast = 1, .nodes = nz_take(ctx, pool, count, sizeof(nz_node))},
        .fronts = nz_take(ctx, pool, count, sizeof(nz_span)),
        .places = nz_take_zero(ctx, pool, count, sizeof(nz_square_place)),
        .step_word = nz_take(ctx, pool, plan->symbolic->n, sizeof(int32_t)),
        .threads = NZ_MIN(ctx->threads, plan->useful_threads)};
    TRY(!notes || pool->failed ? nz_out_of_memory(ctx) : NZ_OK);
    weigh_subtrees(plan, &made, notes);
    make_nodes(plan, &made, notes);
    TRY(nz_plan_descent(ctx, pool, &made.descent));
    place_squares(plan, &made, notes);
    for (int32_t f = 0; f < count; f++)
        if (plan->fronts[f].bundle)
            index_program(plan, &made, &plan->fronts[f]);
    size_t vector = plan->lanes * nz_type_size(plan->type);
    made.arena = nz_take(ctx, pool, made.descent.size, vector);
    made.stacks =
        nz_take(ctx, pool, made.threads * (made.stack_vectors[0] + made.stack_vectors[1]), vector);
    made.counters = nz_take(ctx, pool, made.descent.counter_count, sizeof *made.counters);
    TRY(pool->failed ? nz_out_of_memory(ctx) : NZ_OK);
    *inverse = made;
done:
    nz_free(notes);
    return status;
}
