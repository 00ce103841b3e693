/* The kernel of sums for processors that spread a vector over marked lanes only by a permutation.
 */
#include "core/processor.h"
#include "cpu/algebra/sum.h"

#include <immintrin.h>

enum { VECTOR = sizeof(__m256i), WORDS = 8, STEP = 4 }; /* words have 32 bits; a step, vectors */

/* For each set of marked words, a byte for each word: 0, or 8 plus the marks before it. */
#define LANE(m, k) ((m) >> (k)&1 ? 8 + MARKS((m) & ((1 << (k)) - 1)) : 0)
#define MARKS(m) ((m) - (m) / 2 - (m) / 4 - (m) / 8 - (m) / 16 - (m) / 32 - (m) / 64)
#define ONE(m)                                                                                     \
    {                                                                                              \
        LANE(m, 0), LANE(m, 1), LANE(m, 2), LANE(m, 3), LANE(m, 4), LANE(m, 5), LANE(m, 6),        \
            LANE(m, 7)                                                                             \
    }
#define FOUR(m) ONE(m), ONE((m) + 1), ONE((m) + 2), ONE((m) + 3)
#define SIXTEEN(m) FOUR(m), FOUR((m) + 4), FOUR((m) + 8), FOUR((m) + 12)
#define QUARTER(m) SIXTEEN(m), SIXTEEN((m) + 16), SIXTEEN((m) + 32), SIXTEEN((m) + 48)
static const uint8_t sources[][WORDS] = {QUARTER(0), QUARTER(64), QUARTER(128), QUARTER(192)};

/* Takes as many words as are marked. */
INLINE __m256i expand(const char **from, uint8_t marked)
{
    const __m256i places = _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)sources[marked]));
    const __m256i next = _mm256_loadu_si256((const __m256i *)*from);
    *from += __builtin_popcount(marked) * sizeof(int32_t);
    return _mm256_sign_epi32(_mm256_permutevar8x32_epi32(next, places), places);
}

/* A byte for each word of a step, with its cell's note. */
INLINE __m256i notes_by_word(const uint8_t *notes, int words_per_cell)
{
    const __m128i *next = (const __m128i *)notes;
    if (words_per_cell == 1)
        return _mm256_loadu_si256((const __m256i *)notes);
    if (words_per_cell == 2)
        return _mm256_mullo_epi16(_mm256_cvtepu8_epi16(_mm_loadu_si128(next)),
                                  _mm256_set1_epi16(0x0101));
    return _mm256_mullo_epi32(_mm256_cvtepu8_epi32(_mm_loadl_epi64(next)),
                              _mm256_set1_epi32(0x01010101));
}

INLINE __m256i combine(nz_sum_element kind, __m256i a, __m256i d, double alpha, double beta)
{
    if (kind == NZ_COLUMNS)
        return a | d;
    return kind == NZ_FLOATS ? (__m256i)((float)alpha * (__m256)a + (float)beta * (__m256)d)
                             : (__m256i)(alpha * (__m256d)a + beta * (__m256d)d);
}

INLINE void follow_notes(nz_sum_walk *walk, nz_sum_element kind, int parts, double alpha,
                         double beta)
{
    const int words = (kind == NZ_DOUBLES ? 2 : 1) * parts;
    const int64_t size = words * (int64_t)sizeof(int32_t), cells = STEP * WORDS / words;
    const char *a = walk->a, *a_end = a + walk->a_left * size;
    const char *d = walk->d, *d_end = d + walk->d_left * size;
    __m256i *c = walk->c;
    const uint8_t *note = walk->notes, *end = note + walk->cells;
    for (; end - note >= cells && a_end - a >= STEP * VECTOR && d_end - d >= STEP * VECTOR;
         note += cells) {
        const __m256i notes = notes_by_word(note, words); /* masks come from the bytes' top bits */
        uint32_t of_a = (uint32_t)_mm256_movemask_epi8(_mm256_slli_epi16(notes, 7));
        uint32_t of_d = (uint32_t)_mm256_movemask_epi8(_mm256_slli_epi16(notes, 6));
        UNROLLED_FOR (int k = 0; k < STEP; k++, of_a >>= WORDS, of_d >>= WORDS)
            _mm256_storeu_si256(c++, combine(kind, expand(&a, (uint8_t)of_a),
                                             expand(&d, (uint8_t)of_d), alpha, beta));
    }
    *walk = (nz_sum_walk){note, end - note, (a_end - a) / size, (d_end - d) / size, a, d, c};
}

void nz_follow_notes_avx2(nz_sum_walk *walk, nz_sum_element kind, bool is_complex, double alpha,
                          double beta)
{
    if (kind == NZ_COLUMNS)
        follow_notes(walk, NZ_COLUMNS, 1, 0, 0);
    else if (kind == NZ_FLOATS && is_complex)
        follow_notes(walk, NZ_FLOATS, 2, alpha, beta);
    else if (kind == NZ_FLOATS)
        follow_notes(walk, NZ_FLOATS, 1, alpha, beta);
    else if (is_complex)
        follow_notes(walk, NZ_DOUBLES, 2, alpha, beta);
    else
        follow_notes(walk, NZ_DOUBLES, 1, alpha, beta);
}
