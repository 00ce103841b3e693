/* nz_product: the engine's matrix product for operands in plain column-major arrays. */

#define PLAIN_STRIPS 6

/* The first `count` scalars, at most LANES, and zeros. */
INLINE vec FN(load_plain)(const T *from, int count)
{
    const REAL *at = (const REAL *)from;
    reals low = count * PARTS >= LANES ? *(const reals *)at : FN(load_some)(at, count * PARTS);
#if IS_COMPLEX
    int rest = NZ_MAX(0, count * PARTS - LANES);
    reals high = rest ? FN(load_some)(at + LANES, rest) : (reals){0};
    ints even = FN(lane_numbers)() * 2;
    return (vec){{FN(shuffle)(low, high, even), FN(shuffle)(low, high, even + 1)}};
#else
    return (vec){{low}};
#endif
}

INLINE void FN(add_plain)(T *to, int count, vec addend)
{
    vec sum = FN(add)(FN(load_plain)(to, count), addend);
    for (int half = 0; half < PARTS && half * LANES < count * PARTS; half++) {
        ints lanes = FN(lane_numbers)() + half * LANES;
        reals some = IS_COMPLEX ? FN(shuffle)(sum.part[0], sum.part[IS_COMPLEX],
                                              (lanes >> 1) + (lanes & 1) * LANES)
                                : sum.part[0];
        int held = NZ_MIN(LANES, count * PARTS - half * LANES);
        FN(store_some)((REAL *)to + half * LANES, held, some);
    }
}

/* A few columns of A at a time, so that each is read in order. */
static void FN(subtract_from_column)(int32_t m, int32_t k, const T *a, const T *b, T *c,
                                     int64_t stride)
{
    enum { STREAMS = 8 };
    for (int32_t first = 0; first < k; first += STREAMS) {
        for (int32_t i = 0; i < m; i += LANES) {
            int count = NZ_MIN(LANES, m - i);
            vec sum = {0};
            for (int32_t p = first; p < NZ_MIN(k, first + STREAMS); p++)
                sum = FN(minus)(sum, FN(load_plain)(a + p * stride + i, count), b[p * stride]);
            FN(add_plain)(c + i, count, sum);
        }
    }
}

static void FN(pack_strip)(const T *from, int count, int32_t k, int64_t stride, vec *strip)
{
    for (int32_t p = 0; p < k; p++)
        strip[p] = FN(load_plain)(from + p * stride, count);
}

/* At most PLAIN_STRIPS strips of rows. */
static void FN(subtract_from_rows)(int32_t m, int32_t n, int32_t k, const T *a, const T *b, T *c,
                                   int64_t stride)
{
    alignas(NZ_CACHE_LINE) vec left[PLAIN_STRIPS][NZ_PRODUCT_DEPTH], right[NZ_PRODUCT_DEPTH];
    alignas(NZ_CACHE_LINE) vec sums[PLAIN_STRIPS][LANES];
    operands product;
    product.b = right;
    product.depth = k;
    product.coming_count = 0;
    int32_t strips = (m + LANES - 1) / LANES;
    for (int32_t s = 0; s < strips; s++) {
        FN(pack_strip)(a + s * LANES, NZ_MIN(LANES, m - s * LANES), k, stride, left[s]);
        product.a[s] = left[s];
        product.c[s] = sums[s];
    }
    for (int32_t j = 0; j < n; j += LANES) {
        int count = NZ_MIN(LANES, n - j);
        for (int32_t s = 0; s < strips; s++)
            for (int lane = 0; lane < count; lane++)
                __builtin_prefetch(c + (j + lane) * stride + s * LANES);
        FN(pack_strip)(b + j, count, k, stride, right);
        memset(sums, 0, strips * sizeof *sums);
        FN(multiply)(&product, (nz_span){0, strips}, (nz_span){0, count});
        for (int lane = 0; lane < count; lane++) {
            T *column = c + (j + lane) * stride;
            for (int32_t s = 0; s < strips; s++)
                FN(add_plain)(column + s * LANES, NZ_MIN(LANES, m - s * LANES), sums[s][lane]);
        }
    }
}

static void FN(subtract_product)(int32_t m, int32_t n, int32_t k, const void *a, const void *b,
                                 void *c, int64_t stride)
{
    uint64_t mode = nz_swap_float_mode(NZ_ENGINE_FLOAT_MODE);
    if (n == 1)
        FN(subtract_from_column)(m, k, a, b, c, stride);
    for (int32_t i = 0; n > 1 && i < m; i += PLAIN_STRIPS * LANES) {
        int32_t rows = NZ_MIN(m - i, PLAIN_STRIPS * LANES);
        FN(subtract_from_rows)(rows, n, k, (const T *)a + i, b, (T *)c + i, stride);
    }
    nz_swap_float_mode(mode);
}

#undef PLAIN_STRIPS
