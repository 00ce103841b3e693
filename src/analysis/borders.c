/* A front's border is the union of its children's borders and of its own entries, less its pivots.
 * The union is taken in a bitmap, which sorts it too: borders are mostly runs of positions, so they
 * touch few words. */
#include "analysis/fronts.h"

#include "analysis/sorted.h"
#include "core/scalar.h"

#include <string.h>

enum { WORD = 64 };

/* A set of positions; one for each thread. */
typedef struct {
    _Alignas(64) uint64_t *bits; /* all zero between fronts */
    int32_t *used;               /* the words that are not zero */
    int32_t words;               /* in `used` */
    int32_t *page;               /* each used word's place in `used` */
    int32_t *slots;              /* WORD for each used word */
    int64_t most_rows;           /* of the fronts that this thread measured */
} row_set;

typedef struct {
    nz_symbolic *symbolic;
    const bool *packed;
    int64_t words; /* in a set */
    row_set *sets;
} builder;

/* Without the branch, each load would wait for the address of the store before it. */
static inline void insert_bits(row_set *set, uint32_t word, uint64_t bits)
{
    if (set->bits[word] == 0)
        set->used[set->words++] = (int32_t)word;
    set->bits[word] |= bits;
}

static inline void insert(row_set *set, int32_t position)
{
    insert_bits(set, (uint32_t)position / WORD, (uint64_t)1 << ((uint32_t)position % WORD));
}

static void insert_range(row_set *set, uint32_t begin, uint32_t end)
{
    for (uint32_t count; begin < end; begin += count) {
        count = NZ_MIN(end - begin, WORD - begin % WORD);
        insert_bits(set, begin / WORD, UINT64_MAX >> (WORD - count) << begin % WORD);
    }
}

static void insert_all(row_set *shared, const int32_t *list, int64_t begin, int64_t end)
{
    row_set set = *shared;
    for (int64_t k = begin; k < end; k++)
        insert(&set, list[k]);
    shared->words = set.words;
}

/* The halves of a 2x2 pivot were counted as one vertex, so a border has both or neither. */
static void insert_partners(row_set *set, const nz_symbolic *s, int64_t begin, int64_t end)
{
    for (int64_t k = begin; k < end; k++) {
        int32_t q = s->upper.index[k];
        if (q < s->n)
            insert(set, q + s->paired[q] - (q > 0 && s->paired[q - 1]));
    }
}

/* Inserts the front's pivots and the other positions of its entries. */
static void insert_own_rows(row_set *set, const nz_symbolic *s, int32_t front)
{
    int32_t begin = s->pivot_start[front], end = s->pivot_start[front + 1];
    insert_range(set, (uint32_t)begin, (uint32_t)end);
    insert_all(set, s->upper.index, s->upper.start[begin], s->upper.start[end]);
    if (s->lower.start)
        insert_all(set, s->lower.index, s->lower.start[begin], s->lower.start[end]);
    if (s->paired)
        insert_partners(set, s, s->upper.start[begin], s->upper.start[end]);
}

static int32_t count_and_clear(row_set *set)
{
    int32_t count = 0;
    for (; set->words > 0; set->words--) {
        uint64_t *word = &set->bits[set->used[set->words - 1]];
        count += __builtin_popcountll(*word);
        *word = 0;
    }
    return count;
}

/* Gives the members slots in ascending order, lists those after the pivots, and empties the set. */
static void number_and_clear(row_set *set, int32_t pivots, int32_t *border)
{
    nz_sort_indices(set->used, set->words);
    int32_t slot = 0;
    for (int32_t page = 0; page < set->words; page++) {
        int32_t word = set->used[page];
        set->page[word] = page;
        for (uint64_t bits = set->bits[word]; bits; bits &= bits - 1, slot++) {
            int bit = __builtin_ctzll(bits);
            set->slots[(int64_t)page * WORD + bit] = slot;
            if (slot >= pivots)
                border[slot - pivots] = word * WORD + bit;
        }
        set->bits[word] = 0;
    }
    set->words = 0;
}

static void look_up_slots(const row_set *set, const int32_t *positions, int64_t begin, int64_t end,
                          int32_t *slots)
{
    for (int64_t k = begin; k < end; k++) {
        uint32_t q = (uint32_t)positions[k];
        slots[k] = set->slots[(int64_t)set->page[q / WORD] * WORD + q % WORD];
    }
}

static void build_border(void *state, int32_t front, int thread)
{
    const builder *b = state;
    const nz_symbolic *s = b->symbolic;
    row_set *set = &b->sets[thread];
    const int32_t *children = s->child + s->child_start[front];
    const int32_t *children_end = s->child + s->child_start[front + 1];
    int32_t begin = s->pivot_start[front], end = s->pivot_start[front + 1];

    insert_own_rows(set, s, front);
    for (const int32_t *c = children; c < children_end; c++)
        insert_all(set, s->border, s->border_start[*c], s->border_start[*c + 1]);
    number_and_clear(set, end - begin, s->border + s->border_start[front]);

    for (const int32_t *c = children; c < children_end; c++)
        look_up_slots(set, s->border, s->border_start[*c], s->border_start[*c + 1], s->border_slot);
    look_up_slots(set, s->upper.index, s->upper.start[begin], s->upper.start[end], s->upper.index);
    if (s->lower.start)
        look_up_slots(set, s->lower.index, s->lower.start[begin], s->lower.start[end],
                      s->lower.index);
}

/* Completes the border sizes. Packed fronts are leaves, so their entries alone make their borders.
 */
static void measure_borders(void *job, nz_part fronts)
{
    const builder *b = job;
    nz_symbolic *s = b->symbolic;
    row_set *set = &b->sets[fronts.index];
    memset(set->bits, 0, (size_t)b->words * sizeof *set->bits);
    for (int32_t f = fronts.begin; f < fronts.end; f++) {
        if (b->packed[f]) {
            insert_own_rows(set, s, f);
            s->border_start[f] = count_and_clear(set) - nz_front_pivots(s, f);
        }
        set->most_rows = NZ_MAX(set->most_rows, s->border_start[f] + nz_front_pivots(s, f));
    }
}

nz_status nz_build_borders(nz_context *ctx, const nz_layout *layout, nz_symbolic *symbolic)
{
    nz_status status = NZ_OK;
    nz_pool scratch = {0};
    int threads =
        nz_threads_for(ctx, symbolic->upper.start[symbolic->n] + 4 * (int64_t)symbolic->n);
    int64_t words = (symbolic->n + symbolic->outer) / WORD + 1;
    builder b = {symbolic, layout->packed, words,
                 nz_take_zero(ctx, &scratch, threads, sizeof(row_set))};
    for (int t = 0; b.sets && t < threads; t++) {
        b.sets[t].bits = nz_take(ctx, &scratch, words, sizeof(uint64_t));
        b.sets[t].used = nz_take(ctx, &scratch, words + 1, sizeof(int32_t));
        b.sets[t].page = nz_take(ctx, &scratch, words, sizeof(int32_t));
    }
    if (!b.sets || scratch.failed)
        TRY(nz_out_of_memory(ctx));

    nz_for_parts(threads, symbolic->fronts, measure_borders, &b);
    int64_t most_rows = 0;
    for (int t = 0; t < threads; t++)
        most_rows = NZ_MAX(most_rows, b.sets[t].most_rows);
    nz_prefix_sums(symbolic->border_start, symbolic->fronts);
    int64_t total = symbolic->border_start[symbolic->fronts];
    symbolic->border = nz_take(ctx, &symbolic->pool, total, sizeof(int32_t));
    symbolic->border_slot = nz_take(ctx, &symbolic->pool, total, sizeof(int32_t));
    for (int t = 0; t < threads; t++)
        b.sets[t].slots = nz_take(ctx, &scratch, NZ_MIN(most_rows, words) * WORD, sizeof(int32_t));
    if (scratch.failed || symbolic->pool.failed)
        TRY(nz_out_of_memory(ctx));

    nz_postorder forest = {symbolic->fronts, symbolic->parent, layout->first};
    TRY(nz_walk_up(ctx, threads, &forest, build_border, &b));
done:
    nz_pool_free(&scratch);
    return status;
}
