/* Numbers each bundle's values and writes its program. This goes from the root down, so that every
 * front finds the numbers of its update's entries in its parent's table. */
#include "core/parallel.h"
#include "cpu/engine/draft.h"

#include <pthread.h>

typedef struct {
    const nz_draft *draft;
    uint16_t *program, *groups;
    int32_t pivots, group_size; /* of the bundle */
    int32_t matrix_word[2];     /* where the targets of the matrix's entries start, by side */
} writer;

/* Row `later` of a side's column `earlier`. */
static uint16_t *value_at(const nz_draft_front *m, int side, int32_t later, int32_t earlier)
{
    return m->value + (side ? later * m->rows + earlier : earlier * m->rows + later);
}

/* The entries of the update that lie in one side's column; side 0 has the diagonal. */
static uint64_t update_column(const nz_draft_line *lines, int side, int32_t slot)
{
    return (lines[slot].later[side] & nz_bits_after(slot)) | (uint64_t)!side << slot;
}

/* The update's values come last, and so do their words. */
static void write_border(const writer *w, int32_t words)
{
    const nz_draft *d = w->draft;
    const nz_bundle *bundle = d->front->bundle;
    const nz_draft_front *m = &d->members[d->member_count];
    int32_t value = bundle->values - bundle->update_count[0] - bundle->update_count[1];
    for (int32_t i = 0; i < m->rows; i++)
        m->lines[i].row = (uint16_t)(nz_whole_strips(m->first, d->plan->lanes) + i);
    for (int side = 0; side < d->plan->sides; side++) {
        for (int32_t i = 0; i < m->rows; i++) {
            for (uint64_t set = update_column(m->lines, side, i); set; value++) {
                int32_t row = nz_pop_bit(&set);
                *value_at(m, side, row, i) = (uint16_t)value;
                w->program[words - bundle->values + value] = (uint16_t)(row * NZ_BUNDLE_ROWS + i);
            }
        }
    }
}

/* Numbers the entries of a pivot's column, writes its groups, and lists its slots. */
static inline void write_column(const writer *w, const nz_draft_front *m, int side, int32_t p,
                                int32_t value, uint8_t *restrict slots)
{
    int32_t size = w->group_size, earlier = value - w->pivots, k = 0;
    uint16_t *word = w->groups + earlier + (earlier >> size / 2), row = 0;
    for (uint64_t set = m->lines[p].later[side]; set; k++) {
        int32_t slot = slots[k] = (uint8_t)nz_pop_bit(&set);
        *value_at(m, side, slot, p) = (uint16_t)(value + k);
        *word = (uint16_t)(m->first + p); /* stays only at the head of a group */
        word += (k & (size - 1)) == 0;
        *word++ = row = m->lines[slot].row;
    }
    for (; k & (size - 1); k++)
        *word++ = row;
}

static inline void write_step(const writer *w, const nz_draft_front *m, int32_t p, int lower)
{
    const nz_draft_step step = w->draft->steps[m->first + p];
    uint8_t slots[2][NZ_BUNDLE_ROWS];
    uint16_t *word = w->program + step.word;
    *word++ = *value_at(m, 0, p, p) = m->lines[p].row = (uint16_t)(m->first + p);
    for (int side = 0; side <= lower; side++) {
        *word++ = step.count[side];
        write_column(w, m, side, p, step.value[side], slots[side]);
    }
    int32_t in_u = step.count[0], in_l = step.count[lower], stride = lower ? m->rows : 1;
    for (int32_t j = 0; j < in_u; j++) {
        const uint16_t *column = value_at(m, lower, 0, slots[0][j]);
        for (int32_t i = lower ? 0 : j; i < in_l; i++)
            *word++ = column[slots[lower][i] * stride];
    }
}

static void write_matrix(const writer *w, const nz_draft_front *m, int side)
{
    const nz_entry_lists *lists = nz_entries_of_side(w->draft->plan->symbolic, side);
    const int64_t *start = lists->start + w->draft->front->first;
    uint16_t *word = w->program + w->matrix_word[side] + (start[m->first] - start[0]);
    for (int32_t p = 0; p < m->pivots; p++)
        for (int64_t e = start[m->first + p], end = start[m->first + p + 1]; e < end; e++)
            *word++ = *value_at(m, side, lists->index[e], p);
}

static void write_member(const writer *shared, const nz_draft_front *member)
{
    /* Copies, which no store of a byte can be thought to change. */
    const writer own = *shared, *w = &own;
    const nz_draft_front front = *member, *m = &front;
    const nz_draft_front *parent = &w->draft->members[m->parent];
    int sides = w->draft->plan->sides;
    for (int32_t i = m->pivots; i < m->rows; i++) {
        const uint16_t *from = value_at(parent, 0, 0, m->lines[i].above);
        m->lines[i].row = parent->lines[m->lines[i].above].row;
        for (int32_t j = m->pivots; j < m->rows; j++)
            *value_at(m, 0, j, i) = from[m->lines[j].above];
    }
    for (int32_t p = m->pivots - 1; p >= 0; p--) {
        if (sides == 2)
            write_step(w, m, p, 1);
        else
            write_step(w, m, p, 0);
    }
    for (int side = 0; side < sides; side++)
        write_matrix(w, m, side);
}

static uint16_t *write_child(const writer *w, const nz_front *child, uint16_t *word)
{
    uint8_t slot[NZ_BUNDLE_ROWS];
    const nz_draft_front *m = nz_draft_receiver(w->draft, child, slot);
    for (int side = 0; side < w->draft->plan->sides; side++)
        for (int32_t i = 0; i < child->border; i++)
            for (int32_t j = 0; j <= i - side; j++)
                *word++ = *value_at(m, side, slot[i], slot[j]);
    return word;
}

/* A group of four takes about 1.65 times as long as one of two. */
static int32_t choose_group_size(const nz_draft *d)
{
    int32_t twos = 0, fours = 0;
    for (int32_t p = 0; p < d->front->pivots; p++) {
        for (int side = 0; side < d->plan->sides; side++) {
            twos += (d->steps[p].count[side] + 1) / 2;
            fours += (d->steps[p].count[side] + 3) / 4;
        }
    }
    return 33 * fours < 20 * twos ? 4 : 2;
}

/* Gives the steps and the update their values. */
static void share_out_values(const nz_draft *d)
{
    nz_bundle *bundle = d->front->bundle;
    int32_t value = d->front->pivots, size = bundle->group_size = choose_group_size(d);
    for (int side = 0; side < d->plan->sides; side++) {
        int32_t begin = value;
        for (int32_t n = 0; n < d->front->pivots; n++) {
            d->steps[d->order[n]].value[side] = (uint16_t)value;
            value += nz_filled_up(d->steps[d->order[n]].count[side], size);
        }
        bundle->group_count[side] = (value - begin) / size;
        for (int32_t i = 0; i < d->front->border; i++)
            bundle->update_count[side] +=
                __builtin_popcountll(update_column(d->members[d->member_count].lines, side, i));
    }
    bundle->values = value + bundle->update_count[0] + bundle->update_count[1];
}

/* Gives the steps their words from `word` on, and returns the end. */
static int32_t share_out_words(const nz_draft *d, int32_t word)
{
    const nz_factors *plan = d->plan;
    for (int32_t c = d->front->child; c >= 0; c = plan->fronts[c].sibling)
        word += (int32_t)nz_square(plan, plan->fronts[c].border);
    for (int32_t n = 0; n < d->front->pivots; n++) {
        nz_draft_step *step = &d->steps[d->order[n]];
        step->word = word;
        word += nz_step_words(plan, step->count[0], step->count[1]);
    }
    return word;
}

/* One thread's programs, in ever larger blocks. */
typedef struct {
    nz_pool pool;
    uint16_t *free;
    int64_t left, taken;
} shelf;

static uint16_t *take_words(const nz_context *ctx, shelf *s, int64_t count)
{
    int64_t block = NZ_MIN(s->taken / 4, 1 << 16);
    s->taken += count;
    if (count > s->left) {
        if (count > block / 4)
            return nz_take(ctx, &s->pool, count, sizeof *s->free);
        s->free = nz_take(ctx, &s->pool, block, sizeof *s->free);
        if (!s->free)
            return NULL;
        s->left = block;
    }
    s->left -= count;
    s->free += count;
    return s->free - count;
}

static void compile(const nz_context *ctx, nz_draft *d, const nz_front *front, shelf *kept)
{
    const nz_factors *plan = d->plan;
    nz_bundle *bundle = front->bundle;
    writer w = {.draft = d, .pivots = front->pivots};
    int32_t loads = 0;
    for (int side = 0; side < plan->sides; side++) {
        const int64_t *start = nz_entries_of_side(plan->symbolic, side)->start + front->first;
        w.matrix_word[side] = loads;
        loads += (int32_t)(start[front->pivots] - start[0]);
    }
    nz_draft_structure(d, front);
    share_out_values(d);
    w.group_size = bundle->group_size;
    int32_t steps_end = share_out_words(d, loads), group_words = bundle->group_size + 1;
    int32_t words = steps_end + bundle->update_count[0] + bundle->update_count[1];
    int32_t groups = bundle->group_count[0] + bundle->group_count[1];
    w.groups = take_words(ctx, kept, groups * group_words + words);
    if (!w.groups)
        return;
    w.program = w.groups + groups * group_words;
    write_border(&w, words);
    for (int32_t index = d->member_count - 1; index >= 0; index--)
        write_member(&w, &d->members[index]);
    uint16_t *word = w.program + loads;
    for (int32_t c = front->child; c >= 0; c = plan->fronts[c].sibling)
        word = write_child(&w, &plan->fronts[c], word);
    bundle->program = w.program;
    bundle->groups[0] = w.groups;
    bundle->groups[1] = w.groups + bundle->group_count[0] * group_words;
    bundle->cost = nz_sparse_cost(plan->kind, front->pivots, groups * bundle->group_size,
                                  words - loads - (1 + plan->sides) * front->pivots);
}

/* The most that any bundle has. */
typedef struct {
    int64_t members, rows, squares, pivots;
    int64_t share; /* about the least words that a thread will write */
} needs;

static void add_needs(const nz_symbolic *s, const nz_front *front, needs *most)
{
    nz_span fronts = front->bundle->fronts;
    int64_t rows = front->border, squares = rows * rows;
    for (int32_t f = fronts.begin; f < fronts.end; f++) {
        int64_t own = nz_front_pivots(s, f) + nz_front_border(s, f);
        rows += own;
        squares += own * own;
    }
    *most = (needs){NZ_MAX(most->members, fronts.end - fronts.begin + 1), NZ_MAX(most->rows, rows),
                    NZ_MAX(most->squares, squares), NZ_MAX(most->pivots, front->pivots), 0};
}

/* One thread's share, if it is in a team. */
static void compile_some(const nz_context *ctx, nz_factors *plan, needs most, int32_t *next,
                         pthread_mutex_t *pool_lock)
{
    int32_t at_once = 1 + plan->front_count / 512;
    nz_pool scratch = {0};
    shelf kept = {.taken = most.share};
    nz_draft d = {
        .plan = plan,
        .members = nz_take(ctx, &scratch, most.members, sizeof *d.members),
        .lines = nz_take(ctx, &scratch, most.rows, sizeof *d.lines),
        .tables = nz_take(ctx, &scratch, most.squares, sizeof *d.tables),
        .steps = nz_take(ctx, &scratch, most.pivots, sizeof *d.steps),
        .order = nz_take(ctx, &scratch, 2 * most.pivots, sizeof *d.order),
        .buckets = nz_take(ctx, &scratch, most.pivots + NZ_LENGTH_CLASSES + 1, sizeof *d.buckets),
    };
    while (!scratch.failed && !kept.pool.failed) {
        int32_t first = __atomic_fetch_add(next, at_once, __ATOMIC_RELAXED);
        if (first >= plan->front_count)
            break;
        for (int32_t f = first; f < NZ_MIN(first + at_once, plan->front_count); f++)
            if (plan->fronts[f].bundle)
                compile(ctx, &d, &plan->fronts[f], &kept);
    }
    pthread_mutex_lock(pool_lock);
    plan->pool.failed |= scratch.failed || kept.pool.failed;
    nz_pool_absorb(&plan->pool, &kept.pool);
    pthread_mutex_unlock(pool_lock);
    nz_pool_free(&scratch);
}

void nz_compile_bundles(const nz_context *ctx, nz_factors *plan)
{
    needs most = {0};
    int64_t pivots = 0;
    for (int32_t f = 0; f < plan->front_count; f++) {
        if (plan->fronts[f].bundle) {
            add_needs(plan->symbolic, &plan->fronts[f], &most);
            pivots += plan->fronts[f].pivots;
        }
    }
    int32_t next = 0;
    /* A critical section's lock is process-wide, and a fork could copy it while it is held. */
    pthread_mutex_t pool_lock = PTHREAD_MUTEX_INITIALIZER;
    int threads = nz_threads_for(ctx, 5 * pivots);
    most.share = 4 * pivots / threads;
    if (threads > 1) {
#pragma omp parallel num_threads(threads)
        compile_some(ctx, plan, most, &next, &pool_lock);
    } else if (pivots > 0) {
        compile_some(ctx, plan, most, &next, &pool_lock);
    }
}
