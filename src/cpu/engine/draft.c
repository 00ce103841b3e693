/* Finds a bundle's exact structure by multifrontal elimination on sets of bits. The steps are then
 * sorted by level and length: neighbours are independent of each other, and their loops repeat,
 * which is what a processor needs to run ahead. */
#include "cpu/engine/draft.h"

#include <string.h>

enum { LENGTH, LEVEL };

static void list_members(nz_draft *d)
{
    const nz_symbolic *s = d->plan->symbolic;
    nz_span fronts = d->front->bundle->fronts;
    nz_draft_line *lines = d->lines;
    uint16_t *table = d->tables;
    d->member_count = fronts.end - fronts.begin;
    for (int32_t f = fronts.begin; f <= fronts.end; f++) {
        nz_draft_front *m = &d->members[f - fronts.begin];
        *m = (nz_draft_front){d->front->pivots, 0, d->front->border, -1, lines, table};
        if (f < fronts.end) {
            m->first = s->pivot_start[f] - d->front->first;
            m->pivots = nz_front_pivots(s, f);
            m->rows = m->pivots + nz_front_border(s, f);
            m->parent =
                (s->parent[f] < 0 ? fronts.end : NZ_MIN(s->parent[f], fronts.end)) - fronts.begin;
        }
        lines += m->rows;
        table += m->rows * m->rows;
    }
    memset(d->lines, 0, (size_t)(lines - d->lines) * sizeof *lines);
}

const nz_draft_front *nz_draft_receiver(const nz_draft *draft, const nz_front *child, uint8_t *slot)
{
    const nz_symbolic *s = draft->plan->symbolic;
    int32_t f = s->parent[child->root];
    const nz_front parent = {s->pivot_start[f], nz_front_pivots(s, f), nz_front_border(s, f),
                             .position = s->border + s->border_start[f]};
    for (int32_t i = 0; i < child->border; i++)
        slot[i] = (uint8_t)nz_slot_of_position(&parent, child->position[i]);
    return &draft->members[f - draft->front->bundle->fronts.begin];
}

static void add_child(const nz_draft *d, const nz_front *child)
{
    uint8_t slot[NZ_BUNDLE_ROWS] = {0};
    nz_draft_line *lines = nz_draft_receiver(d, child, slot)->lines;
    uint64_t clique = 0;
    for (int32_t i = child->border - 1; i >= 0; i--) {
        lines[slot[i]].later[0] |= clique;
        lines[slot[i]].later[1] |= clique;
        clique |= UINT64_C(1) << slot[i];
    }
}

static void add_matrix(const nz_draft *d, const nz_draft_front *m, int side)
{
    const nz_entry_lists *lists = nz_entries_of_side(d->plan->symbolic, side);
    const int64_t *start = lists->start + d->front->first + m->first;
    for (int32_t p = 0; p < m->pivots; p++) {
        uint64_t set = 0;
        for (int64_t e = start[p]; e < start[p + 1]; e++)
            set |= UINT64_C(1) << lists->index[e];
        m->lines[p].later[side] |= set;
    }
}

static void eliminate(const nz_draft *d, nz_draft_line *lines, int32_t p, nz_draft_step *step)
{
    int sides = d->plan->sides;
    uint16_t level = lines[p].level;
    uint64_t later[2] = {lines[p].later[0] &= nz_bits_after(p),
                         lines[p].later[1] &= nz_bits_after(p)};
    int32_t count[2] = {0, 0};
    for (int side = 0; side < sides; side++) {
        int other = sides - 1 - side;
        for (uint64_t set = later[side]; set; count[side]++) {
            nz_draft_line *line = &lines[nz_pop_bit(&set)];
            line->later[other] |= later[other];
            line->level = NZ_MAX(line->level, level + 1);
        }
    }
    *step = (nz_draft_step){.key = {NZ_MIN(count[0], 7) * 8 + NZ_MIN(count[1], 7), level},
                            .count = {count[0], count[1]}};
}

/* Gives the first column the second's rows, and both one place in the order. */
static void eliminate_pair(const nz_draft *d, nz_draft_line *lines, int32_t p, nz_draft_step *steps)
{
    lines[p].later[0] |= lines[p + 1].later[0] | UINT64_C(1) << (p + 1);
    lines[p].level = NZ_MAX(lines[p].level, lines[p + 1].level);
    eliminate(d, lines, p, &steps[0]);
    eliminate(d, lines, p + 1, &steps[1]);
    memcpy(steps[1].key, steps[0].key, sizeof steps->key);
}

static void pass_up(const nz_draft *d, int32_t index)
{
    const nz_symbolic *s = d->plan->symbolic;
    const nz_draft_front *m = &d->members[index];
    int64_t border = s->border_start[d->front->bundle->fronts.begin + index] - m->pivots;
    for (int32_t i = m->rows - 1; i >= m->pivots; i--) {
        nz_draft_line *line = &m->lines[i];
        line->above =
            m->parent < d->member_count
                ? s->border_slot[border + i]
                : nz_count_below(d->front->position, d->front->border, s->border[border + i]);
        nz_draft_line *target = &d->members[m->parent].lines[line->above];
        target->level = NZ_MAX(target->level, line->level);
        for (int side = 0; side < d->plan->sides; side++)
            for (uint64_t set = line->later[side] & nz_bits_after(i); set;)
                target->later[side] |= UINT64_C(1) << m->lines[nz_pop_bit(&set)].above;
    }
}

/* Two stable counting sorts: by length, and then by level. */
static void order_steps(const nz_draft *d)
{
    int32_t pivots = d->front->pivots;
    for (int32_t p = 0; p < pivots; p++)
        d->order[p] = (uint16_t)p;
    for (int pass = LENGTH; pass <= LEVEL; pass++) {
        const uint16_t *from = d->order + pass * pivots;
        uint16_t *to = d->order + !pass * pivots;
        int32_t keys = pass == LEVEL ? pivots : NZ_LENGTH_CLASSES;
        memset(d->buckets, 0, (keys + 1) * sizeof *d->buckets);
        for (int32_t p = 0; p < pivots; p++)
            d->buckets[d->steps[p].key[pass] + 1]++;
        for (int32_t key = 0; key < keys; key++)
            d->buckets[key + 1] += d->buckets[key];
        for (int32_t n = 0; n < pivots; n++)
            to[d->buckets[d->steps[from[n]].key[pass]]++] = from[n];
    }
}

void nz_draft_structure(nz_draft *draft, const nz_front *front)
{
    const nz_factors *plan = draft->plan;
    draft->front = front;
    list_members(draft);
    for (int32_t child = front->child; child >= 0; child = plan->fronts[child].sibling)
        add_child(draft, &plan->fronts[child]);
    for (int32_t index = 0; index < draft->member_count; index++) {
        const nz_draft_front *m = &draft->members[index];
        for (int side = 0; side < plan->sides; side++)
            add_matrix(draft, m, side);
        for (int32_t p = 0; p < m->pivots; p++) {
            nz_draft_step *step = &draft->steps[m->first + p];
            if (plan->paired && plan->paired[front->first + m->first + p])
                eliminate_pair(draft, m->lines, p++, step);
            else
                eliminate(draft, m->lines, p, step);
        }
        pass_up(draft, index);
    }
    order_steps(draft);
}
