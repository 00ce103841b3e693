/* The typed loops of entrywise.c, over scalars that follow one another. */
NZ_CLONED static void FN(add_run)(const void *argument, int64_t count, void *out, const void *first,
                                  const void *second)
{
    const nz_add_job *job = argument;
    const T alpha = COEFFICIENT(job->alpha), beta = COEFFICIENT(job->beta);
    const T *x = first, *y = second;
    T *z = out;
    if (!x) {
        for (int64_t i = 0; i < count; i++)
            z[i] = alpha;
    } else if (!y) {
#pragma omp simd
        for (int64_t i = 0; i < count; i++)
            z[i] = TIMES(alpha, x[i]);
    } else {
#pragma omp simd
        for (int64_t i = 0; i < count; i++)
            z[i] = TIMES(alpha, x[i]) + TIMES(beta, y[i]);
    }
}

INLINE nz_scalar FN(read)(const T *x, int64_t i)
{
    const REAL *parts = (const REAL *)(x + i);
    return (nz_scalar){parts[0], IS_COMPLEX ? parts[IS_COMPLEX] : 0};
}

INLINE double FN(square)(nz_scalar x)
{
    return x.re * x.re + x.im * x.im;
}

INLINE void FN(map_with)(nz_function f, int64_t count, T *z, const T *x, const T *y)
{
#if defined(__clang__)
#pragma clang loop vectorize(assume_safety)
#else
#pragma GCC ivdep
#endif
    for (int64_t i = 0; i < count; i++) {
        nz_scalar result = nz_evaluate(f, IS_COMPLEX, FN(read)(x, i), FN(read)(y, i));
        z[i] = COEFFICIENT(result);
    }
}

/* Takes complex entries two at a time, with the roundings of nz_times. Gives how many it took. */
INLINE int64_t FN(multiply_pairs)(int64_t count, REAL *z, const REAL *x, const REAL *y)
{
    typedef REAL stored
        __attribute__((vector_size(4 * sizeof(REAL)), aligned(sizeof(REAL)), may_alias));
    for (int64_t i = 0; i + 4 <= 2 * count; i += 4) {
        const quad a = QUAD_AT(x + i), b = QUAD_AT(y + i);
        const quad alike = a * b, unlike = a * SWAPPED(b);
        const quad straight = {alike[0], unlike[0], alike[2], unlike[2]};
        const quad crossed = {alike[1], unlike[1], alike[3], unlike[3]};
        *(stored *)(z + i) =
            __builtin_convertvector(straight + (quad){-1, 1, -1, 1} * crossed, stored);
    }
    return count / 2 * 2;
}

NZ_CLONED static void FN(map_run)(const void *argument, int64_t count, void *out, const void *first,
                                  const void *second)
{
    const nz_map_job *job = argument;
    const T *x = first, *y = second ? second : first;
    T *z = out;
    const int64_t done = IS_COMPLEX && job->f == NZ_FUNCTION_PRODUCT
                             ? FN(multiply_pairs)(count, out, first, second)
                             : 0;
#pragma GCC unroll 8 /* so that each function has a loop of its own */
    for (int f = 0; f <= NZ_FUNCTION_SQRT; f++)
        if (job->f == (nz_function)f && f != NZ_FUNCTION_QUOTIENT)
            FN(map_with)(f, count - done, z + done, x + done, y + done);
}

/* The square of a single-precision divisor is in range without scaling. */
INLINE nz_scalar FN(quotient)(nz_scalar x, nz_scalar y)
{
    if (!IS_SINGLE)
        return nz_complex_function(NZ_FUNCTION_QUOTIENT, x, y);
    return nz_times(x, nz_scaled_by((nz_scalar){y.re, -y.im}, 1 / FN(square)(y)));
}

/* Real and imaginary parts are formed apart, so that no product is fused. */
WIDELY_CLONED static void FN(quotient_run)(const void *job, int64_t count, void *out, const void *x,
                                           const void *y)
{
    (void)job;
    if (!IS_COMPLEX) {
        FN(map_with)(NZ_FUNCTION_QUOTIENT, count, out, x, y);
        return;
    }
    enum { PIECE = 32 };
    REAL re[PIECE], im[PIECE];
    T *z = out;
    for (int64_t first = 0; first < count; first += PIECE) {
        int64_t length = NZ_MIN(PIECE, count - first);
        for (int64_t i = 0; i < length; i++) {
            nz_scalar result = FN(quotient)(FN(read)(x, first + i), FN(read)(y, first + i));
            re[i] = (REAL)result.re;
            im[i] = (REAL)result.im;
        }
        for (int64_t i = 0; i < length; i++)
            z[first + i] = MAKE(re[i], im[i]);
    }
}

/* For a search, the real part is the key. An `unscaled` modulus may leave the range. */
INLINE nz_scalar FN(term)(nz_reduction kind, bool unscaled, double scale, nz_scalar x, nz_scalar y)
{
    if (kind == NZ_REDUCE_FIND)
        return (nz_scalar){scale * x.re, 0};
    if (kind == NZ_REDUCE_SQUARES)
        x = y = nz_scaled_by(x, scale);
    if (kind != NZ_REDUCE_DOT && kind != NZ_REDUCE_SQUARES) {
        bool in_range = IS_COMPLEX && (unscaled || IS_SINGLE);
        return (nz_scalar){
            in_range ? sqrt(FN(square)(x)) : nz_evaluate(NZ_FUNCTION_ABS, IS_COMPLEX, x, x).re, 0};
    }
    if (!IS_COMPLEX)
        return (nz_scalar){x.re * y.re, 0};
    return (nz_scalar){x.re * y.re + x.im * y.im,
                       kind == NZ_REDUCE_DOT ? x.re * y.im - x.im * y.re : 0};
}

/* Several running results, so that their additions overlap, in an order that is written down. A
 * search only finds its largest key here, and a complex dot product only its last few terms. */
INLINE nz_scalar FN(reduce_with)(nz_reduction kind, bool unscaled, double scale, int64_t count,
                                 const T *x, const T *y)
{
    nz_reduction pairing = NZ_MIN(kind, NZ_REDUCE_MAXIMUM);
    nz_scalar total = {nz_reduce_nothing(kind).re, 0};
    double re[LANES];
    for (int lane = 0; lane < LANES; lane++)
        re[lane] = total.re;
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        if (kind != NZ_REDUCE_DOT)
            nz_fetch_bytes(x + i, AHEAD_BYTES, LANES * sizeof(T));
#pragma GCC unroll 1
        for (int lane = 0; lane < LANES; lane++) {
            nz_scalar term =
                FN(term)(kind, unscaled, scale, FN(read)(x, i + lane), FN(read)(y, i + lane));
            re[lane] = nz_reduce_pair(pairing, (nz_scalar){re[lane], 0}, term).re;
        }
    }
    for (int lane = 0; i > 0 && lane < LANES; lane++)
        total = nz_reduce_pair(pairing, total, (nz_scalar){re[lane], 0});
    for (; i < count; i++)
        total = nz_reduce_pair(pairing, total,
                               FN(term)(kind, unscaled, scale, FN(read)(x, i), FN(read)(y, i)));
    return total;
}

/* The four products of a complex term are summed apart, so that no part need change its lane. */
INLINE nz_scalar FN(complex_dot)(int64_t count, const T *x, const T *y)
{
    enum { WAYS = 4 };
    quad straight[WAYS] = {0}, crossed[WAYS] = {0};
    int64_t i = 0;
    for (; i + 2 * WAYS <= count; i += 2 * WAYS) {
        UNROLLED_FOR (int way = 0; way < WAYS; way++) {
            const quad a = QUAD_AT((const REAL *)(x + i) + 4 * way);
            const quad b = QUAD_AT((const REAL *)(y + i) + 4 * way);
            straight[way] += a * b;
            crossed[way] += a * SWAPPED(b);
        }
    }
    nz_scalar total = FN(reduce_with)(NZ_REDUCE_DOT, false, 1, count - i, x + i, y + i);
    UNROLLED_FOR (int way = 0; way < WAYS; way++) {
        total.re += (straight[way][0] + straight[way][1]) + (straight[way][2] + straight[way][3]);
        total.im += (crossed[way][0] - crossed[way][1]) + (crossed[way][2] - crossed[way][3]);
    }
    return total;
}

/* The largest key, but NaN if it has to be found with more care. Real entries are compared in their
 * own precision and complex ones by their squares; a sum on the side notices NaN. */
INLINE double FN(largest_key)(bool modulus, REAL sign, int64_t count, const T *x)
{
    typedef __typeof__(__builtin_choose_expr(IS_COMPLEX, 0.0, sign)) key;
    enum { KEYS = 128 / sizeof(key) };
    if (count < KEYS)
        return NAN;
    key best[KEYS], sum[KEYS] = {0};
    for (int lane = 0; lane < KEYS; lane++)
        best[lane] = -INFINITY;
    for (int64_t i = 0; i < count; i += KEYS) {
        const T *piece = x + NZ_MIN(i, count - KEYS); /* the last may overlap */
        nz_fetch_bytes(piece, AHEAD_BYTES, KEYS * sizeof(T));
#pragma GCC unroll 1
        for (int lane = 0; lane < KEYS; lane++) {
            key own = IS_COMPLEX ? (key)FN(square)(FN(read)(piece, lane))
                      : modulus  ? ABS(piece[lane])
                                 : sign * RE(piece[lane]);
            best[lane] = best[lane] > own ? best[lane] : own;
            sum[lane] += own;
        }
    }
#pragma GCC unroll 8
    for (int half = KEYS / 2; half > 0; half /= 2)
        for (int lane = 0; lane < half; lane++) {
            best[lane] = best[lane] > best[lane + half] ? best[lane] : best[lane + half];
            sum[lane] += sum[lane + half];
        }
    return isnan(sum[0]) ? NAN : IS_COMPLEX ? sqrt(best[0]) : best[0];
}

/* Whether a result stands that was found without scaling: no square has overflowed, and those that
 * have underflowed are far below its last bit. */
INLINE bool FN(stands)(double result)
{
    if (IS_COMPLEX && !IS_SINGLE)
        return result > 0x1p-400 && result < INFINITY;
    return !isnan(result);
}

/* A run that needs care is read again, from the cache. */
WIDELY_CLONED static nz_scalar FN(reduce_run)(const nz_reduce_job *job, int64_t count,
                                              const void *x, const void *y)
{
    nz_scalar quick = {0, 0};
    switch (job->kind) {
    case NZ_REDUCE_DOT:
        return IS_COMPLEX ? FN(complex_dot)(count, x, y)
                          : FN(reduce_with)(NZ_REDUCE_DOT, false, 1, count, x, y);
    case NZ_REDUCE_SQUARES:
        return FN(reduce_with)(NZ_REDUCE_SQUARES, false, job->scale, count, x, x);
    case NZ_REDUCE_MODULI:
        quick = FN(reduce_with)(NZ_REDUCE_MODULI, true, 1, count, x, x);
        if (!IS_COMPLEX || IS_SINGLE || FN(stands)(quick.re))
            return quick;
        return FN(reduce_with)(NZ_REDUCE_MODULI, false, 1, count, x, x);
    case NZ_REDUCE_FIND:
        count = IS_COMPLEX ? 0 : count;
        quick.re = FN(largest_key)(false, (REAL)job->scale, count, x);
        return FN(stands)(quick.re)
                   ? quick
                   : FN(reduce_with)(NZ_REDUCE_FIND, false, job->scale, count, x, x);
    default:
        quick.re = FN(largest_key)(true, 1, count, x);
        return FN(stands)(quick.re) ? quick
                                    : FN(reduce_with)(NZ_REDUCE_MAXIMUM, false, 1, count, x, x);
    }
}

static nz_scalar FN(search)(const nz_reduce_job *job, int64_t first, int64_t past)
{
    nz_scalar best = nz_reduce_nothing(job->kind);
    for (int64_t i = first; i < past; i++) {
        nz_scalar x = FN(read)(job->x.data, i * job->x.row_stride);
        double key = FN(term)(job->kind, false, job->scale, x, x).re;
        if (!(key < best.re))
            best = nz_reduce_pair(job->kind, best, nz_complex(key, (double)i));
    }
    return best;
}
