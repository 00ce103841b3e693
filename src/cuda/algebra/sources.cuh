/* The rows whose union is a row of the product: one of B for each entry of A, and one of D. They
 * are read as words of a bitmap, into which B is packed beforehand where that pays (Deveci, Trott
 * and Rajamanickam, 2018). */
#pragma once

#include "cuda/algebra/product.cuh"

struct factors {
    nz_csr a, b, d;
    /* Row k of B has word_count[k] words from words[b.start[k]] on, unless that count is -1 or
     * these are NULL. */
    word *words;
    int32_t *word_count;
};

struct alignas(16) source {
    const void *data; /* words if `packed`, and otherwise columns */
    int32_t count;
    int32_t packed;
};

/* Loading and decoding are apart, so that several loads can be in flight. */
DEVICE word load_at(const source &s, int32_t k)
{
    word raw = {};
    if (s.packed)
        raw = ((const word *)s.data)[k];
    if (!s.packed)
        raw.key = ((const int32_t *)s.data)[k];
    return raw;
}

DEVICE word decoded(word raw)
{
    return raw.mask ? raw : word{raw.key >> 5, 1U << (raw.key & 31)};
}

DEVICE source plain_source(const nz_csr &m, int32_t k)
{
    return {m.col + m.start[k], (int32_t)(m.start[k + 1] - m.start[k]), false};
}

struct source_list {
    int32_t row;
    int64_t begin, end; /* entries of A; `end` itself stands for D */
    int64_t count;
};

DEVICE source_list sources_of(const factors &f, int32_t row)
{
    int64_t begin = f.a.start[row], end = f.a.start[row + 1];
    return {row, begin, end, end - begin + (f.d.start != NULL)};
}

DEVICE source source_at(const factors &f, const source_list &list, int64_t index)
{
    if (index >= list.count)
        return {};
    if (list.begin + index == list.end)
        return plain_source(f.d, list.row);
    int32_t k = f.a.col[list.begin + index], words = f.words ? f.word_count[k] : -1;
    int64_t start = f.b.start[k];
    return words < 0 ? plain_source(f.b, k) : source{f.words + start, words, true};
}

/* The source without its first `skipped` words, which may be negative. */
DEVICE source from_word(source s, int32_t skipped)
{
    int64_t size = s.packed ? sizeof(word) : sizeof(int32_t);
    return {(const char *)s.data + skipped * size, s.count - skipped, s.packed};
}

/* Shared memory in which a team numbers the words of its members' sources, to deal them evenly. */
template <int TEAM>
struct dealer {
    source sources[TEAM]; /* shifted to that numbering */
    int32_t before[TEAM];
};

/* Calls `visit` for every word of the team's sources, in this lane until it returns false. */
template <int TEAM, typename Visit>
DEVICE void deal_words(dealer<TEAM> *table, source own, Visit visit)
{
    enum { WIDTH = TEAM < WARP ? TEAM : WARP, HAND = TEAM < WARP ? 2 : 4 };
    int member = team_member<TEAM>();
    running_sum words = team_scan<TEAM>(own.count);
    table->before[member] = words.before;
    if (own.count > 0)
        table->sources[member] = from_word(own, -words.before);
    team_sync<TEAM>();
    source from = {};
    bool wanted = true;
    for (int first = member / WIDTH * WIDTH * HAND + member % WIDTH; wanted && first < words.total;
         first += TEAM * HAND) {
        word hand[HAND];
#pragma unroll
        for (int k = 0; k < HAND; k++) {
            int index = min(first + k * WIDTH, words.total - 1), owner = 0;
            if (index >= from.count) {
#pragma unroll
                for (int step = TEAM / 2; step > 0; step /= 2)
                    owner += table->before[owner + step] <= index ? step : 0;
                from = table->sources[owner];
            }
            hand[k] = load_at(from, index);
        }
#pragma unroll
        for (int k = 0; k < HAND; k++)
            wanted = wanted && first + k * WIDTH < words.total && visit(decoded(hand[k]));
    }
    team_sync<TEAM>();
}

/* Writes the `count` columns of the words that next_word() gives. The cache takes as long for a
 * store of one column as for one of four. */
template <typename Next>
DEVICE void write_columns(int32_t *col, int count, Next next_word)
{
    struct alignas(16) four {
        int32_t col[4];
    };
    word w = {};
    auto next = [&] {
        w = w.mask ? w : next_word();
        int32_t column = w.key * 32 + __ffs(w.mask) - 1;
        w.mask &= w.mask - 1;
        return column;
    };
    for (; count > 0 && (uintptr_t)col % sizeof(four); count--)
        *col++ = next();
    for (; count >= 4; count -= 4, col += 4)
        *(four *)col = {{next(), next(), next(), next()}};
    for (; count > 0; count--)
        *col++ = next();
}

/* A team packs each row of B, except one so long that it would hold up the rest. */
template <int TEAM>
static __global__ void pack_rows(factors f)
{
    int64_t k = ((int64_t)blockIdx.x * blockDim.x + threadIdx.x) / TEAM;
    source row = k < f.b.rows ? plain_source(f.b, (int32_t)k) : source{};
    const int32_t *col = (const int32_t *)row.data;
    int count = row.count <= 32 * TEAM ? row.count : 0;
    int words = pack_columns<TEAM>(
        col, count, [&](word w, int index, int) { f.words[col - f.b.col + index] = w; });
    if (team_member<TEAM>() == 0 && k < f.b.rows)
        f.word_count[k] = count == row.count ? words : -1;
}
