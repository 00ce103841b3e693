/* The way of WIDTH scalars from and to memory. */

typedef REAL FN(as_stored)
    __attribute__((vector_size(WIDTH * sizeof(REAL)), aligned(sizeof(REAL))));

/* At most WIDTH of `count` real numbers, and zeros. */
INLINE doubles FN(load_reals)(const REAL *from, int64_t count)
{
    if (IS_DOUBLE)
        return load_first((const double *)(const void *)from, NZ_MAX(count, 0));
    union {
        reals whole;
        FN(as_stored) first;
    } loaded = {FN(load_some)(from, (int)NZ_MAX(NZ_MIN(count, WIDTH), 0))};
    return __builtin_convertvector(loaded.first, doubles);
}

INLINE void FN(store_reals)(REAL *to, int64_t count, doubles x)
{
    union {
        reals whole;
        FN(as_stored) first;
    } stored = {{0}};
    stored.first = __builtin_convertvector(x, FN(as_stored));
    FN(store_some)(to, (int)NZ_MAX(NZ_MIN(count, WIDTH), 0), stored.whole);
}

INLINE wides FN(load_wides)(const T *from, int64_t count)
{
    doubles low = FN(load_reals)((const REAL *)from, PARTS * count);
#if IS_COMPLEX
    doubles high = FN(load_reals)((const REAL *)from + WIDTH, 2 * count - WIDTH);
    return (wides){{even_lanes(low, high), odd_lanes(low, high)}};
#else
    return (wides){{low}};
#endif
}

INLINE void FN(store_wides)(T *to, int64_t count, wides x)
{
    UNROLLED_FOR (int half = 0; half < PARTS; half++) {
        truths lanes = lane_numbers_d() + half * WIDTH;
        lanes = IS_COMPLEX ? (lanes >> 1) + (lanes & 1) * WIDTH : lanes;
        doubles some = shuffle_d(x.part[0], x.part[IS_COMPLEX], lanes);
        FN(store_reals)((REAL *)to + half * WIDTH, PARTS * count - half * WIDTH, some);
    }
}

INLINE wides FN(gather_wides)(const T *from, const int64_t at[WIDTH])
{
    wides x;
#define LANE(i) ((const REAL *)(from + at[i]))[part]
    UNROLLED_FOR (int part = 0; part < PARTS; part++)
        x.part[part] = (doubles){BY_LANE(LANE)};
#undef LANE
    return x;
}

INLINE wides FN(load_strided)(const T *from, int64_t stride, int64_t count)
{
    if (stride == 1)
        return FN(load_wides)(from, count);
    int64_t at[WIDTH];
    UNROLLED_FOR (int i = 0; i < WIDTH; i++)
        at[i] = i * stride;
    if (count >= WIDTH)
        return FN(gather_wides)(from, at);
    UNROLLED_FOR (int i = 0; i < WIDTH; i++)
        at[i] = NZ_MIN(i, count - 1) * stride;
    wides x = FN(gather_wides)(from, at);
    UNROLLED_FOR (int part = 0; part < PARTS; part++)
        x.part[part] = only_where(first_lanes(count), x.part[part]);
    return x;
}

/* WIDTH entries from p on, as they stand in the matrix whose rows begin at `start`. */
INLINE wides FN(gather_images)(const nz_operand *a, const int64_t *start, const int32_t *offset,
                               int64_t p, const int32_t *col)
{
    int64_t at[WIDTH];
    UNROLLED_FOR (int i = 0; i < WIDTH; i++)
        at[i] = start[col[i]];
    if (__builtin_expect(p + WIDTH <= a->nnz, 1))
        UNROLLED_FOR (int i = 0; i < WIDTH; i++)
            at[i] += offset[p + i];
    else
        UNROLLED_FOR (int i = 0; i < WIDTH; i++)
            at[i] += offset[NZ_MIN(p + i, a->nnz - 1)];
    return FN(gather_wides)(a->values, at);
}

INLINE wides FN(load_entries)(const nz_operand *a, int64_t p, const int32_t *col)
{
    if (a->origin)
        return FN(gather_images)(a, a->origin, a->offset, p, col);
    if (__builtin_expect(p + WIDTH <= a->nnz, 1))
        return FN(load_wides)((const T *)a->values + p, WIDTH);
    return FN(load_wides)((const T *)a->values + p, a->nnz - p);
}

INLINE T FN(entry)(const nz_operand *a, int64_t p)
{
    return ((const T *)a->values)[nz_value_place(a, p, a->csr.col[p])];
}
