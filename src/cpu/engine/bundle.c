/* Writes each bundle's program by eliminating it symbolically, with its entries in a hash table.
 * The steps are then sorted by level and length: neighbours are independent of each other, and
 * their loops repeat, which is what a processor needs to run ahead. */
#include "cpu/engine/bundle.h"

#include "analysis/parallel.h"

#include <string.h>

enum { NONE = UINT16_MAX };
enum { LENGTH, LEVEL };

/* Rows and columns are the bundle's slots. The first entries are the pivots. */
typedef struct {
    uint16_t row, column;
    uint16_t next;  /* in its line */
    uint16_t value; /* its final index */
} entry;

/* A column of one side. */
typedef struct {
    uint16_t first, count;
} line;

typedef struct {
    line side[2];
    uint16_t key[2]; /* for sorting: a class of length, and the level */
    int32_t targets; /* where they start in the draft */
} step;

typedef struct {
    const nz_factors *plan;
    const nz_front *front;
    entry *entries;
    int32_t count;
    uint16_t *table;
    uint32_t table_mask;
    int spread;                  /* each slot has about 2^spread places in the table */
    step *steps;                 /* for each slot */
    uint16_t *order;             /* of the pivots; twice their number, for sorting */
    int32_t *buckets;            /* for sorting */
    uint16_t *draft, *draft_end; /* targets, as indices of entries */
} compiler;

/* The entry at a place, which is made if it is new. */
static inline uint16_t find_entry(compiler *c, uint32_t row, uint32_t column)
{
    if (row == column && row < (uint32_t)c->front->pivots)
        return (uint16_t)row;
    uint32_t home_slot = NZ_MIN(row, column), other = 2 * NZ_MAX(row, column) + (row > column);
    uint32_t at = (home_slot << c->spread) + (other * 0x9e3779b1U >> (32 - c->spread));
    for (uint16_t e; (e = c->table[at]) != NONE; at = (at + 1) & c->table_mask)
        if (c->entries[e].row == row && c->entries[e].column == column)
            return e;
    line *home = &c->steps[home_slot].side[row > column];
    c->entries[c->count] = (entry){(uint16_t)row, (uint16_t)column, home->first, 0};
    home->count++;
    return home->first = c->table[at] = (uint16_t)c->count++;
}

/* Notes an operation on row `later` of a side's column `earlier`. */
static inline void target(compiler *c, int side, uint32_t later, uint32_t earlier)
{
    *c->draft_end++ = side ? find_entry(c, later, earlier) : find_entry(c, earlier, later);
}

static void target_matrix(compiler *c, int side)
{
    const nz_symbolic *s = c->plan->symbolic;
    const nz_entry_lists *lists = side ? &s->lower : &s->upper;
    for (int32_t f = c->front->bundle->fronts.begin; f < c->front->bundle->fronts.end; f++) {
        int32_t slot[NZ_BUNDLE_ROWS], pivots = nz_front_pivots(s, f);
        const int32_t *border = s->border + s->border_start[f];
        for (int32_t i = 0; i < pivots + nz_front_border(s, f); i++)
            slot[i] = nz_slot_of_position(c->front,
                                          i < pivots ? s->pivot_start[f] + i : border[i - pivots]);
        for (int32_t p = s->pivot_start[f]; p < s->pivot_start[f + 1]; p++)
            for (int64_t e = lists->start[p]; e < lists->start[p + 1]; e++)
                target(c, side, slot[lists->index[e]], p - c->front->first);
    }
}

static void target_child(compiler *c, const nz_front *child)
{
    int32_t slot[NZ_BUNDLE_ROWS];
    for (int32_t i = 0; i < child->border; i++)
        slot[i] = nz_slot_of_position(c->front, child->position[i]);
    for (int side = 0; side < c->plan->sides; side++)
        for (int32_t i = 0; i < child->border; i++)
            for (int32_t j = 0; j <= i - side; j++)
                target(c, side, slot[i], slot[j]);
}

/* Sorts a pivot's column, lists its rows, and puts those after it in level. */
static void finish_line(compiler *c, step *pivot, int side, uint32_t *rows)
{
    line *own = &pivot->side[side];
    int32_t count = 0;
    for (uint16_t e = own->first; e != NONE; e = c->entries[e].next) {
        uint32_t key = (uint32_t)(side ? c->entries[e].row : c->entries[e].column) << 16 | e;
        int32_t at = count++;
        for (; at > 0 && rows[at - 1] > key; at--)
            rows[at] = rows[at - 1];
        rows[at] = key;
    }
    own->first = NONE;
    while (count-- > 0) {
        c->entries[(uint16_t)rows[count]].next = own->first;
        own->first = (uint16_t)rows[count];
        step *later = &c->steps[rows[count] >>= 16];
        later->key[LEVEL] = NZ_MAX(later->key[LEVEL], pivot->key[LEVEL] + 1);
    }
}

static void eliminate(compiler *c, step *pivot)
{
    uint32_t rows[2][NZ_BUNDLE_ROWS];
    int lower = c->plan->sides - 1;
    for (int side = 0; side <= lower; side++)
        finish_line(c, pivot, side, rows[side]);
    pivot->key[LENGTH] = NZ_MIN(pivot->side[0].count, 7) * 8 + NZ_MIN(pivot->side[1].count, 7);
    pivot->targets = (int32_t)(c->draft_end - c->draft);
    for (int32_t j = 0; j < pivot->side[0].count; j++)
        for (int32_t i = lower ? 0 : j; i < pivot->side[lower].count; i++)
            target(c, lower, rows[lower][i], rows[0][j]);
}

/* Gives the first column the second's rows, and both one place in the order. */
static void eliminate_pair(compiler *c, int32_t p)
{
    step *first = &c->steps[p], *second = first + 1;
    find_entry(c, p, p + 1);
    for (uint16_t e = second->side[0].first; e != NONE; e = c->entries[e].next)
        find_entry(c, p, c->entries[e].column);
    first->key[LEVEL] = NZ_MAX(first->key[LEVEL], second->key[LEVEL]);
    eliminate(c, first);
    eliminate(c, second);
    memcpy(second->key, first->key, sizeof first->key);
}

/* Two stable counting sorts: by length, and then by level. */
static void order_steps(compiler *c)
{
    int32_t pivots = c->front->pivots;
    for (int32_t p = 0; p < pivots; p++)
        c->order[p] = (uint16_t)p;
    for (int pass = 0; pass < 2; pass++) {
        const uint16_t *from = c->order + pass * pivots;
        uint16_t *to = c->order + !pass * pivots;
        int32_t keys = pass ? pivots : 64;
        memset(c->buckets, 0, (keys + 1) * sizeof *c->buckets);
        for (int32_t p = 0; p < pivots; p++)
            c->buckets[c->steps[p].key[pass] + 1]++;
        for (int32_t key = 0; key < keys; key++)
            c->buckets[key + 1] += c->buckets[key];
        for (int32_t n = 0; n < pivots; n++)
            to[c->buckets[c->steps[from[n]].key[pass]]++] = from[n];
    }
}

/* Numbers the entries of some columns of a side from `next` on; columns of pivots go in order. */
static nz_span number_values(compiler *c, int side, nz_span slots, int32_t next, nz_cell *cells)
{
    int32_t first = next, lanes = c->plan->lanes;
    for (int32_t n = slots.begin; n < slots.end; n++) {
        int32_t slot = n < c->front->pivots ? c->order[n] : n;
        for (uint16_t e = c->steps[slot].side[side].first; e != NONE; e = c->entries[e].next) {
            entry *own = &c->entries[e];
            own->value = (uint16_t)next;
            cells[next++] =
                (nz_cell){(uint16_t)nz_row_of_slot(c->front, side ? own->row : own->column, lanes),
                          (uint16_t)nz_row_of_slot(c->front, slot, lanes)};
        }
    }
    return (nz_span){first, next};
}

static uint16_t *copy_targets(const compiler *c, nz_span words, uint16_t *to)
{
    for (int32_t w = words.begin; w < words.end; w++)
        *to++ = c->entries[c->draft[w]].value;
    return to;
}

static void publish(const nz_context *ctx, compiler *c, nz_pool *pool)
{
    nz_bundle *bundle = c->front->bundle;
    int32_t pivots = c->front->pivots, sides = c->plan->sides;
    int32_t targets = (int32_t)(c->draft_end - c->draft), words = targets + (1 + sides) * pivots;
    nz_cell *cells = nz_take(ctx, pool, 2 * c->count + words, sizeof(uint16_t));
    if (!cells)
        return;
    int32_t next = pivots, entries = 0;
    for (int side = 0; side < sides; side++) {
        nz_span border = {pivots, pivots + c->front->border};
        bundle->factor[side] = number_values(c, side, (nz_span){0, pivots}, next, cells);
        bundle->update[side] = number_values(c, side, border, bundle->factor[side].end, cells);
        entries += bundle->factor[side].end - next;
        next = bundle->update[side].end;
    }
    uint16_t *word = (uint16_t *)(cells + c->count);
    bundle->values = c->count;
    bundle->cells = cells;
    bundle->program = word;
    bundle->cost = nz_sparse_cost(c->plan->kind, pivots, entries, targets - c->steps[0].targets);
    word = copy_targets(c, (nz_span){0, c->steps[0].targets}, word);
    for (int32_t n = 0; n < pivots; n++) {
        const step *own = &c->steps[c->order[n]];
        *word++ = c->order[n];
        for (int side = 0; side < sides; side++)
            *word++ = own->side[side].count;
        int32_t end = c->order[n] + 1 < pivots ? own[1].targets : targets;
        word = copy_targets(c, (nz_span){own->targets, end}, word);
    }
}

/* The table is at most half full. */
static int table_bits(int64_t values)
{
    return 65 - __builtin_clzll((uint64_t)NZ_MAX(values - 1, 1));
}

static void compile(const nz_context *ctx, compiler *c, const nz_front *front, nz_pool *pool)
{
    c->front = front;
    c->count = front->pivots;
    c->draft_end = c->draft;
    c->table_mask = (1U << table_bits(front->bundle->most.values)) - 1;
    c->spread = 31 - __builtin_clz((c->table_mask + 1) / (front->pivots + front->border));
    memset(c->table, 0xff, (c->table_mask + 1) * sizeof *c->table);
    for (int32_t slot = 0; slot < front->pivots + front->border; slot++)
        c->steps[slot] = (step){.side = {{NONE, 0}, {NONE, 0}}};
    for (int32_t p = 0; p < front->pivots; p++)
        c->entries[p].value = (uint16_t)p;
    for (int side = 0; side < c->plan->sides; side++)
        target_matrix(c, side);
    for (int32_t child = front->child; child >= 0; child = c->plan->fronts[child].sibling)
        target_child(c, &c->plan->fronts[child]);
    for (int32_t p = 0; p < front->pivots; p++) {
        if (c->plan->paired && c->plan->paired[front->first + p])
            eliminate_pair(c, p++);
        else
            eliminate(c, &c->steps[p]);
    }
    order_steps(c);
    publish(ctx, c, pool);
}

/* The largest needs of any bundle. */
typedef struct {
    nz_bundle_size size;
    int32_t slots;
} needs;

/* One thread's share, if it is in a team. */
static void compile_some(const nz_context *ctx, nz_factors *plan, needs most, int32_t *next)
{
    enum { FRONTS_AT_ONCE = 16 };
    nz_pool scratch = {0}, kept = {0};
    compiler c = {
        .plan = plan,
        .entries = nz_take(ctx, &scratch, most.size.values, sizeof *c.entries),
        .table = nz_take(ctx, &scratch, 1 << table_bits(most.size.values), sizeof *c.table),
        .steps = nz_take(ctx, &scratch, most.slots, sizeof *c.steps),
        .order = nz_take(ctx, &scratch, 2 * most.slots, sizeof *c.order),
        .buckets = nz_take(ctx, &scratch, most.slots + 65, sizeof *c.buckets),
        .draft = nz_take(ctx, &scratch, most.size.words, sizeof *c.draft),
    };
    while (!scratch.failed && !kept.failed) {
        int32_t first = __atomic_fetch_add(next, FRONTS_AT_ONCE, __ATOMIC_RELAXED);
        if (first >= plan->front_count)
            break;
        for (int32_t f = first; f < NZ_MIN(first + FRONTS_AT_ONCE, plan->front_count); f++)
            if (plan->fronts[f].bundle)
                compile(ctx, &c, &plan->fronts[f], &kept);
    }
#pragma omp critical(nz_compile_bundles)
    {
        plan->pool.failed |= scratch.failed || kept.failed;
        nz_pool_absorb(&plan->pool, &kept);
    }
    nz_pool_free(&scratch);
}

void nz_compile_bundles(const nz_context *ctx, nz_factors *plan)
{
    needs most = {0};
    int64_t pivots = 0;
    for (int32_t f = 0; f < plan->front_count; f++) {
        const nz_front *front = &plan->fronts[f];
        if (!front->bundle)
            continue;
        most.size.values = NZ_MAX(most.size.values, front->bundle->most.values);
        most.size.words = NZ_MAX(most.size.words, front->bundle->most.words);
        most.slots = NZ_MAX(most.slots, front->pivots + front->border);
        pivots += front->pivots;
    }
    int32_t next = 0;
    int threads = nz_team(ctx, 10 * pivots);
    if (threads > 1) {
#pragma omp parallel num_threads(threads)
        compile_some(ctx, plan, most, &next);
    } else if (pivots > 0) {
        compile_some(ctx, plan, most, &next);
    }
}
