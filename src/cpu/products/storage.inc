/* Reading and writing scalars and vectors in their stored format. */

typedef uint16_t FN(halves) __attribute__((vector_size(2 * LANES), aligned(2)));

INLINE int64_t FN(bytes)(nz_type format, int64_t count)
{
    return count * (nz_is_half(format) ? 2 : (int)sizeof(REAL));
}

INLINE const char *FN(entry_at)(nz_type format, const void *array, int64_t k)
{
    return (const char *)array + FN(bytes)(format, k * PARTS);
}

INLINE T FN(read)(nz_type format, const void *array, int64_t k)
{
    if (!nz_is_half(format))
        return ((const T *)array)[k];
    uint16_t bits = ((const uint16_t *)array)[k];
#if VECTOR_BYTES > 16
    return format == NZ_FLOAT16 ? _cvtsh_ss(bits) : nz_from_bfloat16(bits);
#else
    return format == NZ_FLOAT16 ? nz_from_float16(bits) : nz_from_bfloat16(bits);
#endif
}

INLINE void FN(write)(nz_type format, void *array, int64_t k, T value)
{
    if (format == NZ_FLOAT16)
        ((uint16_t *)array)[k] = nz_to_float16((float)value);
    else if (format == NZ_BFLOAT16)
        ((uint16_t *)array)[k] = nz_to_bfloat16((float)value);
    else
        ((T *)array)[k] = value;
}

/* What turns a sum into a result. */
typedef struct {
    T alpha, beta;
    REAL sign; /* of the sum's imaginary part */
    bool reads;
} FN(scaling);

INLINE FN(scaling) FN(scaling_of)(const nz_product_job *job)
{
    return (FN(scaling)){FN(scalar)((REAL)job->alpha.re, (REAL)job->alpha.im),
                         FN(scalar)((REAL)job->beta.re, (REAL)job->beta.im),
                         job->conjugate_sum ? -1 : 1, job->beta.re != 0 || job->beta.im != 0};
}

INLINE void FN(finish)(nz_type format, const FN(scaling) * by, T sum, void *array, int64_t k)
{
    T result = FN(times)(by->alpha, FN(mirror)(sum, by->sign));
    if (by->reads)
        result += FN(times)(by->beta, FN(read)(format, array, k));
    FN(write)(format, array, k, result);
}

/* `count` reals, at most LANES, and then zeros. */
INLINE reals FN(load)(nz_type format, const char *from, int count)
{
    if (!nz_is_half(format))
        return count == LANES ? *(const reals *)from : FN(load_some)((const REAL *)from, count);
    reals wide = {0};
#if VECTOR_BYTES == 64
    __m256i bits = _mm256_maskz_loadu_epi16((__mmask16)((1U << count) - 1), from);
    wide = format == NZ_FLOAT16 ? (reals)_mm512_cvtph_ps(bits)
                                : (reals)_mm512_slli_epi32(_mm512_cvtepu16_epi32(bits), 16);
#else
#if VECTOR_BYTES == 32
    if (count == LANES && format == NZ_FLOAT16)
        return (reals)_mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)from));
#endif
    if (count == LANES && format == NZ_BFLOAT16)
        return (reals)(__builtin_convertvector(*(const FN(halves) *)from, ints) << 16);
    for (int i = 0; i < count; i++)
        wide[i] = RE(FN(read)(format, from, i));
#endif
    return wide;
}

INLINE void FN(store_halves)(nz_type format, char *to, reals wide)
{
    if (format == NZ_BFLOAT16) {
        ints is_nan = wide != wide, bits = (ints)wide; /* NOLINT(misc-redundant-expression) */
        bits += (0x7fff + (bits >> 16 & 1)) & ~is_nan;
        *(FN(halves) *)to = __builtin_convertvector(bits >> 16 | (is_nan & 0x40), FN(halves));
        return;
    }
#if VECTOR_BYTES == 64
    _mm256_storeu_si256((__m256i *)to, _mm512_cvtps_ph((__m512)wide, _MM_FROUND_TO_NEAREST_INT));
#elif VECTOR_BYTES == 32
    _mm_storeu_si128((__m128i *)to, _mm256_cvtps_ph((__m256)wide, _MM_FROUND_TO_NEAREST_INT));
#else
    for (int i = 0; i < LANES; i++)
        FN(write)(format, to, i, wide[i]);
#endif
}

/* Writes past the cache, which spares reading the lines first. `to` is aligned to 16 bytes. */
INLINE void FN(stream)(char *to, reals wide)
{
#if VECTOR_BYTES > 16
    UNROLLED_FOR (int i = 0; i < VECTOR_BYTES / 16; i++)
        _mm_stream_si128((__m128i *)to + i, ((const __m128i *)&wide)[i]);
#else
    *(reals *)to = wide;
#endif
}

INLINE void FN(store)(nz_type format, char *to, int count, reals wide)
{
    if (count == LANES && nz_is_half(format))
        FN(store_halves)(format, to, wide);
    else if (count == LANES)
        *(reals *)to = wide;
    else if (!nz_is_half(format))
        FN(store_some)((REAL *)to, count, wide);
    else
        for (int i = 0; i < count; i++)
            FN(write)(format, to, i, wide[i]);
}

/* For vectors of complex numbers as they lie in memory: `sign` in the imaginary lanes... */
INLINE reals FN(signs)(REAL sign)
{
    return 1 + (sign - 1) * __builtin_convertvector(FN(lane_numbers)() & 1, reals);
}

/* ...and the product with i. */
INLINE reals FN(times_i)(reals a)
{
    return FN(shuffle)(a, a, FN(lane_numbers)() ^ 1) * -FN(signs)(-1);
}

INLINE REAL FN(total)(reals a)
{
    UNROLLED_FOR (int step = LANES / 2; step > 0; step /= 2)
        a += FN(shuffle)(a, a, FN(lane_numbers)() ^ step);
    return a[0];
}

/* The processor's own prefetching stops at each page's end. */
INLINE void FN(fetch_stream)(const void *array, int64_t at)
{
    nz_fetch(array, at + STREAM_BYTES_AHEAD);
}
