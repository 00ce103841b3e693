/* Finds a column among some cells of a row, to which it is known to belong. Accesses to shared
 * memory bound the speed of a product, so a warp puts the columns into a table of words, where one
 * access usually finds them. Scattered columns, and a small team's few, are searched instead. */
#pragma once

#include "cuda/algebra/product.cuh"

enum { INDEX_SLOT_BITS = 8, INDEX_SLOTS = 1 << INDEX_SLOT_BITS, MOST_HASHED = 160, CELL_BITS = 9 };
static_assert(PIECE_CELLS <= 1 << CELL_BITS);

struct alignas(8) indexed_word {
    unsigned tag; /* the key less the least one, above the cell of the word's first column */
    unsigned mask;
};

template <int TEAM>
union cell_index {
    int32_t cols[CELLS_PER_LANE * TEAM]; /* then INT32_MAX up to a power of two */
    indexed_word slots[TEAM == WARP ? INDEX_SLOTS : 1];
};

/* Either `half` or `multiplier` is 0, in the whole warp. */
struct look_up {
    int half; /* of that power of two */
    unsigned multiplier;
    int32_t least_key;
};

DEVICE unsigned slot_of(look_up how, unsigned key)
{
    return key * how.multiplier >> (32 - INDEX_SLOT_BITS);
}

/* Whether the words fit. If they span few enough, each has a slot of its own. */
DEVICE bool index_words(indexed_word *slots, look_up *how, const int32_t *col, int count)
{
    const unsigned vacant = ~0U;
    int32_t least = col[0] >> 5, span = (col[count - 1] >> 5) - least;
    if (span >= 1 << (31 - CELL_BITS))
        return false;
    int most = span < INDEX_SLOTS ? INDEX_SLOTS : MOST_HASHED;
    *how = {0, span < INDEX_SLOTS ? 1U << (32 - INDEX_SLOT_BITS) : 0x9e3779b1U, least};
    for (int slot = lane_index(); slot < INDEX_SLOTS; slot += WARP)
        slots[slot] = {vacant, 0};
    __syncwarp();
    return most >= pack_columns<WARP>(col, count, [&](word w, int index, int cell) {
               if (index >= most)
                   return;
               unsigned key = w.key - least, slot = slot_of(*how, key);
               while (atomicCAS(&slots[slot].tag, vacant, key << CELL_BITS | cell) != vacant)
                   slot = (slot + 1) % INDEX_SLOTS;
               slots[slot].mask = w.mask;
           });
}

/* Some team of the warp has a cell. */
template <int TEAM>
DEVICE look_up index_cells(cell_index<TEAM> *index, const int32_t *col, int count)
{
    look_up how;
    if (TEAM < WARP || !index_words(index->slots, &how, col, count)) {
        __syncwarp();
        how = {1 << (31 - __clz(max(__reduce_max_sync(ALL_LANES, count) - 1, 2 * TEAM))), 0, 0};
#pragma unroll 1
        for (int first = team_member<TEAM>(); first < 2 * how.half; first += 4 * TEAM)
#pragma unroll
            for (int k = first; k < first + 4 * TEAM; k += TEAM)
                index->cols[k] = k < count ? __ldg(col + k) : INT32_MAX;
    }
    __syncwarp();
    return how;
}

/* Several at once, to overlap their latencies. A negative column gives nonsense. */
template <int COUNT, int TEAM>
DEVICE void find_cells(const cell_index<TEAM> *index, look_up how, const int32_t *col, int *cell)
{
    if (TEAM == WARP && how.half == 0) {
        indexed_word found[COUNT];
#pragma unroll
        for (int u = 0; u < COUNT; u++)
            found[u] = index->slots[slot_of(how, (col[u] >> 5) - how.least_key)];
#pragma unroll
        for (int u = 0; u < COUNT; u++) {
            unsigned key = (col[u] >> 5) - how.least_key, slot = slot_of(how, key);
            while (col[u] >= 0 && found[u].tag >> CELL_BITS != key)
                found[u] = index->slots[++slot % INDEX_SLOTS];
            cell[u] = found[u].tag % (1 << CELL_BITS) + votes_before(found[u].mask, col[u] & 31);
        }
        return;
    }
    unsigned offset[COUNT] = {}; /* in bytes, which saves a multiplication at each step */
#pragma unroll
    for (int distance = CELLS_PER_LANE * TEAM / 2; distance > 0; distance /= 2)
        if (distance <= 2 * TEAM || distance <= how.half)
#pragma unroll
            for (int u = 0; u < COUNT; u++)
                if (*(const int32_t *)((const char *)&index->cols[distance] + offset[u]) <= col[u])
                    offset[u] += distance * sizeof(int32_t);
#pragma unroll
    for (int u = 0; u < COUNT; u++)
        cell[u] = offset[u] / sizeof(int32_t);
}
