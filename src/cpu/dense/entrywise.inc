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

SPECIALIZED nz_scalar FN(read)(const T *x, int64_t i)
{
    const REAL *parts = (const REAL *)(x + i);
    return (nz_scalar){parts[0], IS_COMPLEX ? parts[IS_COMPLEX] : 0};
}

SPECIALIZED void FN(map_with)(nz_function f, int64_t count, T *z, const T *x, const T *y)
{
#pragma GCC ivdep
    for (int64_t i = 0; i < count; i++) {
        nz_scalar result = nz_evaluate(f, IS_COMPLEX, FN(read)(x, i), FN(read)(y, i));
        z[i] = COEFFICIENT(result);
    }
}

NZ_CLONED static void FN(map_run)(const void *argument, int64_t count, void *z, const void *x,
                                  const void *y)
{
    const nz_map_job *job = argument;
#pragma GCC unroll 8 /* so that each function has a loop of its own */
    for (int f = 0; f <= NZ_FUNCTION_SQRT; f++)
        if (job->f == (nz_function)f)
            FN(map_with)(f, count, z, x, y ? y : x);
}

/* For a search, the real part is the key. */
SPECIALIZED nz_scalar FN(term)(nz_reduction kind, double scale, nz_scalar x, nz_scalar y)
{
    if (kind == NZ_REDUCE_FIND)
        return (nz_scalar){scale * x.re, 0};
    if (kind == NZ_REDUCE_SQUARES)
        x = y = nz_scaled_by(x, scale);
    if (kind != NZ_REDUCE_DOT && kind != NZ_REDUCE_SQUARES) {
        bool in_range = IS_COMPLEX && _Generic((REAL)0, float : true, default : false);
        return (nz_scalar){in_range ? sqrt(x.re * x.re + x.im * x.im)
                                    : nz_evaluate(NZ_FUNCTION_ABS, IS_COMPLEX, x, x).re,
                           0};
    }
    if (!IS_COMPLEX)
        return (nz_scalar){x.re * y.re, 0};
    return (nz_scalar){x.re * y.re + x.im * y.im,
                       kind == NZ_REDUCE_DOT ? x.re * y.im - x.im * y.re : 0};
}

/* Several running results, so that their additions overlap, in an order that is written down. A
 * search only finds its largest key here. */
SPECIALIZED nz_scalar FN(reduce_with)(nz_reduction kind, double scale, int64_t count, const T *x,
                                      const T *y)
{
    enum { LANES = 16 };
    nz_reduction pairing = NZ_MIN(kind, NZ_REDUCE_MAXIMUM);
    nz_scalar total = {nz_reduce_nothing(kind).re, 0};
    double re[LANES], im[LANES] = {0};
    for (int lane = 0; lane < LANES; lane++)
        re[lane] = total.re;
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES)
#pragma GCC unroll 1
        for (int lane = 0; lane < LANES; lane++) {
            nz_scalar term = FN(term)(kind, scale, FN(read)(x, i + lane), FN(read)(y, i + lane));
            re[lane] = nz_reduce_pair(pairing, (nz_scalar){re[lane], 0}, term).re;
            if (IS_COMPLEX && kind == NZ_REDUCE_DOT)
                im[lane] += term.im;
        }
    for (int lane = 0; i > 0 && lane < LANES; lane++)
        total = nz_reduce_pair(pairing, total, (nz_scalar){re[lane], im[lane]});
    for (; i < count; i++)
        total =
            nz_reduce_pair(pairing, total, FN(term)(kind, scale, FN(read)(x, i), FN(read)(y, i)));
    return total;
}

NZ_CLONED static nz_scalar FN(reduce_run)(const nz_reduce_job *job, int64_t count, const void *x,
                                          const void *y)
{
    switch (job->kind) {
    case NZ_REDUCE_DOT:
        return FN(reduce_with)(NZ_REDUCE_DOT, 1, count, x, y);
    case NZ_REDUCE_SQUARES:
        return FN(reduce_with)(NZ_REDUCE_SQUARES, job->scale, count, x, x);
    case NZ_REDUCE_MODULI:
        return FN(reduce_with)(NZ_REDUCE_MODULI, 1, count, x, x);
    case NZ_REDUCE_FIND:
        return FN(reduce_with)(NZ_REDUCE_FIND, job->scale, IS_COMPLEX ? 0 : count, x, x);
    default:
        return FN(reduce_with)(NZ_REDUCE_MAXIMUM, 1, count, x, x);
    }
}

static nz_scalar FN(search)(const nz_reduce_job *job, int64_t first, int64_t past)
{
    nz_scalar best = nz_reduce_nothing(job->kind);
    for (int64_t i = first; i < past; i++) {
        nz_scalar x = FN(read)(job->x.data, i * job->x.row_stride);
        double key = FN(term)(job->kind, job->scale, x, x).re;
        if (!(key < best.re))
            best = nz_reduce_pair(job->kind, best, nz_complex(key, (double)i));
    }
    return best;
}
