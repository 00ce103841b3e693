/* Rothberg and Eisenstat's approximate minimum mean fill, on an elimination graph of bit sets. A
 * row has a bit for each vertex of the leaf and of its halo, and several for a heavy one, so that
 * a union is a few ORs and a degree a few population counts. */
#include "ordering/dissection/leaf.h"

#include "core/processor.h"

#include <math.h>
#include <string.h>

enum {
    MAX_WIDTH = 4,                             /* bits of one vertex */
    MAX_BITS = NZ_LEAF_SIZE * MAX_WIDTH + 512, /* a halo that does not fit is seen only in part */
    MAX_WORDS = MAX_BITS / 64,
    TABLE_BITS = 11,
    INDEX_BITS = 7,
    DONE = INT32_MAX,
};

_Static_assert(NZ_LEAF_SIZE <= 1 << INDEX_BITS && MAX_BITS < 1 << TABLE_BITS, "sizes must agree");

/* Indistinguishable vertices are merged into a group, which its first vertex stands for. */
typedef struct {
    int32_t n, words, bits, unit;
    uint64_t *rows;              /* closed neighbourhoods */
    uint64_t alive[MAX_WORDS];   /* bits of vertices that are not eliminated */
    uint64_t leading[MAX_WORDS]; /* the first bits of the leaf's groups */
    int32_t key[NZ_LEAF_SIZE];   /* score, then vertex; or DONE */
    int16_t next[NZ_LEAF_SIZE], last[NZ_LEAF_SIZE], width[NZ_LEAF_SIZE]; /* of groups */
    int16_t first_bit[MAX_BITS + 1];                                     /* of leaf, then halo */
    int16_t owner[NZ_LEAF_SIZE * MAX_WIDTH];
    int32_t seen, seen_label[MAX_BITS];
    int16_t table[1 << TABLE_BITS]; /* places in seen_label, by hash; or -1 */
} leaf;

/* The weight that one bit stands for. */
static int32_t choose_unit(const nz_level *graph, const int32_t *list, int32_t count)
{
    int32_t least = INT32_MAX, total = 0;
    for (int32_t k = 0; k < count; k++) {
        least = NZ_MIN(least, graph->vertex[list[k]].weight);
        total += graph->vertex[list[k]].weight;
    }
    return NZ_MAX(least, total / count / 2);
}

/* The local number of a vertex, which gets its bits when first seen; -1 if they have run out. */
static inline int32_t localize(leaf *f, const nz_level *graph, int32_t label)
{
    uint32_t slot = (uint32_t)label * 0x9E3779B1U >> (32 - TABLE_BITS);
    for (; f->table[slot] >= 0; slot = (slot + 1) % (1 << TABLE_BITS))
        if (f->seen_label[f->table[slot]] == label)
            return f->table[slot];
    if (f->bits > MAX_BITS - MAX_WIDTH)
        return -1;
    int32_t weight = graph->vertex[label].weight;
    f->bits += weight <= f->unit ? 1 : NZ_MIN((weight + f->unit / 2) / f->unit, MAX_WIDTH);
    f->seen_label[f->seen] = label;
    f->first_bit[f->seen + 1] = (int16_t)f->bits;
    return f->table[slot] = (int16_t)f->seen++;
}

static inline void flip_bit(uint64_t *set, uint32_t bit)
{
    set[bit / 64] ^= (uint64_t)1 << bit % 64;
}

static inline void flip_vertex(const leaf *f, uint64_t *set, int32_t v)
{
    for (int32_t bit = f->first_bit[v]; bit < f->first_bit[v + 1]; bit++)
        flip_bit(set, (uint32_t)bit);
}

static inline uint64_t *row_of(const leaf *f, int32_t v)
{
    return f->rows + (ptrdiff_t)v * f->words;
}

/* Eliminating v joins its `degree` neighbours, of which `joined` are known to be a clique. The
 * bits of a positive float sort like it. */
static inline void score(leaf *f, int32_t v, int32_t degree, int32_t joined)
{
    float fill = (float)(degree * (degree - 1) - joined * (joined - 1));
    float mean = fill / sqrtf(f->width[v]);
    int32_t bits;
    memcpy(&bits, &mean, sizeof bits);
    f->key[v] = (bits >> INDEX_BITS << INDEX_BITS) | v;
}

/* Numbers the leaf, then its halo. Gives all the leaf's lists, end to end, in those numbers. */
static const int16_t *localize_lists(leaf *f, const nz_level *graph, const int32_t *list,
                                     nz_arena *arena)
{
    int64_t entries = 0;
    f->unit = choose_unit(graph, list, f->n);
    f->bits = f->seen = f->first_bit[0] = 0;
    memset(f->table, -1, sizeof f->table);
    for (int32_t v = 0; v < f->n; v++) {
        localize(f, graph, list[v]);
        entries += graph->vertex[list[v]].degree;
    }
    int16_t *local = NZ_NEW(arena, int16_t, entries), *at = local;
    for (int32_t v = 0; local && v < f->n; v++)
        for (int32_t k = 0; k < graph->vertex[list[v]].degree; k++)
            *at++ = (int16_t)localize(f, graph, nz_neighbours(graph, list[v])[k]);
    return local;
}

static bool read_leaf(leaf *f, const nz_level *graph, const int32_t *list, nz_arena *arena)
{
    const int16_t *local = localize_lists(f, graph, list, arena);
    f->words = (f->bits + 63) / 64;
    f->rows = NZ_NEW(arena, uint64_t, (int64_t)f->n * f->words);
    if (!local || !f->rows)
        return false;
    memset(f->rows, 0, (size_t)f->n * (size_t)f->words * sizeof *f->rows);
    memset(f->alive, -1, sizeof f->alive);
    memset(f->leading, 0, sizeof f->leading);
    for (int32_t v = 0; v < f->n; v++) {
        int32_t degree = 0;
        for (int32_t k = 0; k < graph->vertex[list[v]].degree; k++, local++) {
            if (*local >= 0) {
                flip_vertex(f, row_of(f, v), *local);
                degree += f->first_bit[*local + 1] - f->first_bit[*local];
            }
        }
        flip_vertex(f, row_of(f, v), v);
        flip_bit(f->leading, (uint32_t)f->first_bit[v]);
        f->owner[f->first_bit[v]] = f->last[v] = (int16_t)v;
        f->next[v] = -1;
        f->width[v] = (int16_t)(f->first_bit[v + 1] - f->first_bit[v]);
        score(f, v, degree, 0);
    }
    return true;
}

static inline void retire(leaf *f, int32_t v)
{
    flip_bit(f->leading, (uint32_t)f->first_bit[v]);
    f->key[v] = DONE;
}

static inline void merge(leaf *f, int32_t into, int32_t v)
{
    retire(f, v);
    f->next[f->last[into]] = (int16_t)v;
    f->last[into] = f->last[v];
    f->width[into] = (int16_t)(f->width[into] + f->width[v]);
}

static inline int32_t *emit(leaf *f, int32_t group, int32_t *out)
{
    retire(f, group);
    for (int32_t v = group; v >= 0; v = f->next[v]) {
        flip_vertex(f, f->alive, v);
        *out++ = f->seen_label[v];
    }
    return out;
}

/* Eliminates a group, and the neighbours that then lie wholly inside its clique. Neighbours
 * with the same hash of what lies outside it are merged. */
INLINE int32_t *eliminate(leaf *f, int32_t pivot, int32_t *out)
{
    struct {
        uint64_t hash;
        int32_t vertex, outside;
    } touched[NZ_LEAF_SIZE];
    const uint64_t *clique = row_of(f, pivot);
    int32_t words = f->words, count = 0, joined = 0;
    out = emit(f, pivot, out);
    for (int32_t w = 0; w * 64 < f->first_bit[f->n]; w++) {
        for (uint64_t set = clique[w] & f->leading[w]; set; set &= set - 1) {
            int32_t v = f->owner[w * 64 + __builtin_ctzll(set)], outside = 0, k = 0;
            uint64_t *row = row_of(f, v), hash = 0;
            for (int32_t j = 0; j < words; j++) {
                uint64_t beyond = row[j] & ~clique[j] & f->alive[j];
                row[j] |= clique[j];
                outside += __builtin_popcountll(beyond);
                hash = __builtin_bswap64((hash ^ beyond) * 0x9E3779B97F4A7C15U);
            }
            if (outside == 0) {
                out = emit(f, v, out);
                continue;
            }
            touched[count].hash = hash;
            while (touched[k].hash != hash)
                k++;
            if (k < count && touched[k].outside == outside) {
                merge(f, touched[k].vertex, v);
            } else {
                touched[count].vertex = v;
                touched[count++].outside = outside;
            }
        }
    }
    for (int32_t j = 0; j < words; j++)
        joined += __builtin_popcountll(clique[j] & f->alive[j]);
    for (int32_t k = 0; k < count; k++) {
        int32_t v = touched[k].vertex, inside = joined - f->width[v];
        score(f, v, inside + touched[k].outside, inside);
    }
    return out;
}

NZ_CLONED static void eliminate_all(leaf *f, int32_t *list)
{
    for (int32_t *out = list; out < list + f->n;) {
        int32_t least = DONE;
        for (int32_t v = 0; v < f->n; v++)
            least = NZ_MIN(least, f->key[v]);
        out = eliminate(f, least & ((1 << INDEX_BITS) - 1), out);
    }
}

bool nz_order_leaf(const nz_level *graph, int32_t *list, int32_t count, const nz_arena *arena)
{
    if (count <= 1)
        return true;
    leaf f;
    f.n = count;
    nz_arena scratch = nz_arena_borrow(arena);
    if (read_leaf(&f, graph, list, &scratch))
        eliminate_all(&f, list);
    return nz_arena_close(&scratch);
}
