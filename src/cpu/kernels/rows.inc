/* Arithmetic on the rows of a solve. A row is one chunk if WIDTH is 1 or 2, else several. */

#define CHUNK_REALS (WIDTH ? WIDTH * PARTS : LANES)
#define chunk WN(chunk)

#if WIDTH == 1 && !IS_COMPLEX
typedef REAL chunk;
#else
typedef REAL chunk __attribute__((vector_size(CHUNK_REALS * sizeof(REAL)), aligned(sizeof(REAL))));
#endif

INLINE int32_t WN(chunks)(const sweep_view *v)
{
    return WIDTH ? 1 : (uint32_t)v->pitch / LANES;
}

/* The real numbers in a row of x, which is not padded. */
INLINE int32_t WN(x_pitch)(const sweep_view *v)
{
    return (WIDTH ? WIDTH : v->work->width) * PARTS;
}

INLINE REAL *WN(x_row)(const sweep_view *v, int64_t position)
{
    return (REAL *)v->work->x + position * WN(x_pitch)(v);
}

INLINE chunk *WN(row)(const sweep_view *v, int64_t row)
{
    return (chunk *)v->rows + row * WN(chunks)(v);
}

/* *sum -= a * *x. Chunks go by address, since one may be wider than the machine's registers. */
INLINE void WN(subtract)(chunk *sum, T a, const chunk *x)
{
    *sum -= *x * RE(a);
#if IS_COMPLEX && WIDTH == 0
    *sum -= FN(rotate)(*x) * IM(a);
#elif IS_COMPLEX && WIDTH == 1
    *sum -= (chunk){(*x)[1], (*x)[0]} * (chunk){-IM(a), IM(a)};
#elif IS_COMPLEX
    *sum -= (chunk){(*x)[1], (*x)[0], (*x)[3], (*x)[2]} * (chunk){-IM(a), IM(a), -IM(a), IM(a)};
#endif
}

INLINE void WN(mirror_chunk)(chunk *x, REAL sign)
{
#if IS_COMPLEX
    chunk signs = {0};
    UNROLLED_FOR (int i = 0; i < CHUNK_REALS; i++)
        signs[i] = i % 2 ? sign : 1;
    *x *= signs;
#else
    (void)x, (void)sign;
#endif
}

/* Chunk k of a row of x, which has `pitch` real numbers; the last chunk may be partial. */
INLINE void WN(load)(chunk *to, const REAL *x, int32_t k, int32_t pitch)
{
#if WIDTH == 0
    if ((k + 1) * LANES > pitch) {
        *to = FN(load_some)(x + k * LANES, pitch - k * LANES);
        return;
    }
#endif
    (void)pitch;
    *to = ((const chunk *)x)[k];
}

INLINE void WN(store)(REAL *x, int32_t k, int32_t pitch, const chunk *from)
{
#if WIDTH == 0
    if ((k + 1) * LANES > pitch) {
        FN(store_some)(x + k * LANES, pitch - k * LANES, *from);
        return;
    }
#endif
    (void)pitch;
    ((chunk *)x)[k] = *from;
}

INLINE void WN(load_row)(const sweep_view *v, int32_t row, int32_t position)
{
    for (int32_t k = 0; k < WN(chunks)(v); k++)
        WN(load)(WN(row)(v, row) + k, WN(x_row)(v, position), k, WN(x_pitch)(v));
}

INLINE void WN(clear_rows)(const sweep_view *v, nz_span rows)
{
    reals *to = (reals *)WN(row)(v, rows.begin);
    int32_t count = (uint32_t)(rows.end - rows.begin) / LANES * WN(chunks)(v) * CHUNK_REALS;
    memset(to, 0, (size_t)count * sizeof *to);
}

/* Subtracts the multiples of other rows of x that `values` gives from the row at `position`. */
INLINE void WN(pull)(const sweep_view *v, int32_t position, const int32_t *index, const T *values,
                     int64_t begin, int64_t end)
{
    int32_t pitch = WN(x_pitch)(v);
    for (int32_t k = 0; k < WN(chunks)(v); k++) {
        chunk sum, other;
        WN(load)(&sum, WN(x_row)(v, position), k, pitch);
        for (int64_t e = begin; e < end; e++) {
            WN(load)(&other, WN(x_row)(v, index[e]), k, pitch);
            WN(subtract)(&sum, values[e], &other);
        }
        WN(store)(WN(x_row)(v, position), k, pitch, &sum);
    }
}

/* The transpose of `pull`. */
INLINE void WN(push)(const sweep_view *v, int32_t position, const int32_t *index, const T *values,
                     int64_t begin, int64_t end)
{
    int32_t pitch = WN(x_pitch)(v);
    for (int32_t k = 0; k < WN(chunks)(v); k++) {
        chunk own, other;
        WN(load)(&own, WN(x_row)(v, position), k, pitch);
        for (int64_t e = begin; e < end; e++) {
            WN(load)(&other, WN(x_row)(v, index[e]), k, pitch);
            WN(subtract)(&other, values[e], &own);
            WN(store)(WN(x_row)(v, index[e]), k, pitch, &other);
        }
    }
}
