/* The kernels of sums and products that spread a vector over marked lanes. */
#include "core/scalar.h"
#include "cpu/algebra/script.h"
#include "cpu/algebra/sum.h"
#include "cpu/fetch.h"

#include <immintrin.h>

enum { WORD = 64, BYTES_AHEAD = 4096, ROWS_AHEAD = 9, FETCHED_BYTES = 256 };

/* Expansions straight from memory are slow on some processors. */
#define KEEP_IN_REGISTER(vector) __asm__("" : "+v"(vector))

INLINE __m512i expand(nz_sum_element kind, const char *from, unsigned marked)
{
    __m512i next = _mm512_loadu_si512(from);
    KEEP_IN_REGISTER(next);
    return kind == NZ_DOUBLES ? _mm512_maskz_expand_epi64((__mmask8)marked, next)
                              : _mm512_maskz_expand_epi32((__mmask16)marked, next);
}

INLINE __m512i combine(nz_sum_element kind, __m512i a, __m512i d, double alpha, double beta)
{
    if (kind == NZ_COLUMNS)
        return a | d;
    return kind == NZ_FLOATS ? (__m512i)((float)alpha * (__m512)a + (float)beta * (__m512)d)
                             : (__m512i)(alpha * (__m512d)a + beta * (__m512d)d);
}

INLINE void follow_notes(nz_sum_walk *walk, nz_sum_element kind, double alpha, double beta)
{
    const int64_t size = kind == NZ_DOUBLES ? 8 : 4, lanes = (int64_t)sizeof(__m512i) / size;
    nz_sum_walk w = *walk;
    for (; w.cells >= WORD && w.a_left >= WORD && w.d_left >= WORD; w.cells -= WORD) {
        const __m512i notes = _mm512_loadu_si512(w.notes);
        uint64_t of_a = _mm512_test_epi8_mask(notes, _mm512_set1_epi8(NZ_FROM_A));
        uint64_t of_d = _mm512_test_epi8_mask(notes, _mm512_set1_epi8(NZ_FROM_D));
        w.notes += WORD;
        w.a_left -= __builtin_popcountll(of_a);
        w.d_left -= __builtin_popcountll(of_d);
#pragma GCC unroll 8
        for (int64_t k = 0; k < WORD; k += lanes, of_a >>= lanes, of_d >>= lanes) {
            const unsigned in_a = of_a & ((1U << lanes) - 1), in_d = of_d & ((1U << lanes) - 1);
            _mm512_storeu_si512(
                w.c, combine(kind, expand(kind, w.a, in_a), expand(kind, w.d, in_d), alpha, beta));
            w.a = (const char *)w.a + __builtin_popcount(in_a) * size;
            w.d = (const char *)w.d + __builtin_popcount(in_d) * size;
            w.c = (char *)w.c + sizeof(__m512i);
        }
    }
    *walk = w;
}

void nz_follow_notes_avx512(nz_sum_walk *walk, nz_sum_element kind, double alpha, double beta)
{
    if (kind == NZ_COLUMNS)
        follow_notes(walk, NZ_COLUMNS, 0, 0);
    else if (kind == NZ_FLOATS)
        follow_notes(walk, NZ_FLOATS, alpha, beta);
    else
        follow_notes(walk, NZ_DOUBLES, alpha, beta);
}

/* Each step stores its group's sums so far, and none loads them. The first of a group keeps none.
 */
INLINE __m512d step_in_doubles(nz_product_step step, __m512d sum, __mmask8 kept, const double *a,
                               const double *b, double *sums)
{
    __m512d entries = _mm512_loadu_pd(b + step.of_b);
    KEEP_IN_REGISTER(entries);
    sum = _mm512_maskz_mov_pd(kept, sum);
    sum = _mm512_mask_add_pd(sum, step.cells, sum,
                             a[step.of_a] * _mm512_maskz_expand_pd(step.cells, entries));
    _mm512_store_pd(sums + step.group * NZ_GROUP_CELLS, sum);
    return sum;
}

INLINE __m256 step_in_floats(nz_product_step step, __m256 sum, __mmask8 kept, const float *a,
                             const float *b, float *sums)
{
    __m256 entries = _mm256_loadu_ps(b + step.of_b);
    KEEP_IN_REGISTER(entries);
    sum = _mm256_maskz_mov_ps(kept, sum);
    sum = _mm256_mask_add_ps(sum, step.cells, sum,
                             a[step.of_a] * _mm256_maskz_expand_ps(step.cells, entries));
    _mm256_store_ps(sums + step.group * NZ_GROUP_CELLS, sum);
    return sum;
}

/* Scales `count` sums into C, and clears them. */
INLINE void deliver(nz_sum_element kind, char *sums, int64_t count, double alpha, char *c)
{
    const int64_t size = kind == NZ_DOUBLES ? 8 : 4;
    for (int64_t at = 0; at < count * size; at += sizeof(__m512i)) {
        const __m512i sum = _mm512_load_si512(sums + at);
        nz_fetch(c, at + BYTES_AHEAD);
        const __mmask16 words = (1U << NZ_MIN((count * size - at) / 4, 16)) - 1;
        _mm512_mask_storeu_epi32(c + at, words,
                                 kind == NZ_DOUBLES ? (__m512i)(alpha * (__m512d)sum)
                                                    : (__m512i)((float)alpha * (__m512)sum));
        _mm512_store_si512(sums + at, _mm512_setzero_si512());
    }
}

INLINE int32_t follow_script(nz_sum_element kind, const nz_product_script script,
                             const nz_terms *terms, const nz_sparse_view *c, int64_t set, int32_t i,
                             int32_t past)
{
    const int64_t size = kind == NZ_DOUBLES ? 8 : 4, *b_start = terms->b.rows.csr.start,
                  *c_start = c->rows.csr.start;
    const nz_csr a = terms->a.rows.csr;
    const char *a_values = (const char *)terms->a.values + set * terms->a.batch_stride * size;
    const char *b_values = (const char *)terms->b.values + set * terms->b.batch_stride * size;
    char *c_values = (char *)c->values + set * c->batch_stride * size;
    _Alignas(__m512i) char sums[NZ_SCRIPT_REACH * NZ_GROUP_CELLS * sizeof(double)];
    for (int64_t cleared = 0; i < past && script.count[i]; i++) {
        const int64_t cells = c_start[i + 1] - c_start[i], p = a.start[i];
        for (; cleared < cells * size; cleared += sizeof(__m512i))
            _mm512_store_si512(sums + cleared, _mm512_setzero_si512());
        const nz_product_step *end = script.steps + script.start[i + 1];
        const int64_t later = b_start[a.col[a.start[NZ_MIN((int64_t)i + ROWS_AHEAD, past)] - 1]];
        for (int64_t at = 0; at < FETCHED_BYTES; at += sizeof(__m512i)) {
            nz_fetch(a_values, p * size + BYTES_AHEAD / 2 + at);
            nz_fetch(b_values, later * size + at);
        }
        const void *factors = a_values + p * size;
        __m512d doubles = {0};
        __m256 floats = {0};
        int group = 0;
        for (const nz_product_step *step = end - script.count[i]; step < end; step++) {
            const void *row = b_values + b_start[a.col[p + step->of_a]] * size;
            const __mmask8 kept = -(step->group == group);
            group = step->group;
            if (kind == NZ_DOUBLES)
                doubles = step_in_doubles(*step, doubles, kept, factors, row, (double *)sums);
            else
                floats = step_in_floats(*step, floats, kept, factors, row, (float *)sums);
        }
        deliver(kind, sums, cells, terms->alpha.re, c_values + c_start[i] * size);
    }
    return i;
}

int32_t nz_follow_script_avx512(const nz_product_script *script, const nz_terms *terms,
                                const nz_sparse_view *c, int64_t set, int32_t i, int32_t past)
{
    return c->type == NZ_FLOAT64 ? follow_script(NZ_DOUBLES, *script, terms, c, set, i, past)
                                 : follow_script(NZ_FLOATS, *script, terms, c, set, i, past);
}
