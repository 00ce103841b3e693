/* A scalar for each member, as a `number` in its own precision. As in `wides`, the real and
 * imaginary parts lie apart. So do those of the scaled values, the factors and `work`, which only
 * this folder reads. */
typedef REAL reals __attribute__((vector_size(WIDTH * sizeof(REAL))));
typedef struct {
    reals part[PARTS];
} number;

/* A crowd's part of the scaled values or of `work`, which have `each` scalars for a member. */
INLINE number *FN(numbers_of)(const crowd *members, const void *array, int64_t each)
{
    return (number *)array + members->first / WIDTH * each;
}

INLINE wides FN(widen)(number x)
{
    wides y;
    FOR_PARTS (c)
        y.part[c] = __builtin_convertvector(x.part[c], doubles);
    return y;
}

INLINE number FN(narrow)(wides x)
{
    number y;
    FOR_PARTS (c)
        y.part[c] = __builtin_convertvector(x.part[c], reals);
    return y;
}

INLINE wides FN(load)(const T *together)
{
    number x;
    memcpy(&x, together, sizeof x);
#if IS_COMPLEX
    x = (number){{__builtin_shufflevector(x.part[0], x.part[1], BY_LANE(EVEN_LANE)),
                  __builtin_shufflevector(x.part[0], x.part[1], BY_LANE(ODD_LANE))}};
#endif
    return FN(widen)(x);
}

INLINE wides FN(load_from)(const T *first, const reach *lanes)
{
    if (lanes->together)
        return FN(load)(first + lanes->offset[0]);
    number x = {0};
    FOR_LANES (l)
        FOR_PARTS (c)
            x.part[c][l] = ((const REAL *)(first + lanes->offset[l]))[c];
    return FN(widen)(x);
}

/* Called for each row in turn, this covers all members, whichever way they lie. */
INLINE void FN(fetch_row_ahead)(const T *first, int64_t row, const reach *lanes)
{
    UNROLLED_FOR (size_t line = 0, lines = (WIDTH * sizeof(T) - 1) / NZ_CACHE_LINE + 1;
                  line < lines; line++)
        nz_fetch_for_later(first + lanes->offset[(row * lines + line) % WIDTH],
                           lanes->ahead * (int64_t)sizeof(T), 1);
}

INLINE void FN(store)(T *together, wides value)
{
    number x = FN(narrow)(value);
#if IS_COMPLEX
    x = (number){{__builtin_shufflevector(x.part[0], x.part[1], BY_LANE(LOW_PAIR)),
                  __builtin_shufflevector(x.part[0], x.part[1], BY_LANE(HIGH_PAIR))}};
#endif
    memcpy(together, &x, sizeof x);
}

INLINE wides FN(either)(truths which, wides yes, wides no)
{
    FOR_PARTS (c)
        yes.part[c] = either(which, yes.part[c], no.part[c]);
    return yes;
}

/* Leaves the other members' scalars as they are. */
INLINE void FN(store_live)(T *together, wides x, const crowd *members)
{
    FN(store)(together, members->whole ? x : FN(either)(members->live, x, FN(load)(together)));
}

INLINE wides FN(scale)(wides x, doubles by)
{
    return FN(scaled)(x, by, false);
}

/* x + sign y */
INLINE wides FN(add)(wides x, double sign, wides y)
{
    FOR_PARTS (c)
        x.part[c] += sign * y.part[c];
    return x;
}

INLINE wides FN(conjugate_if)(bool condition, wides x)
{
    if (IS_COMPLEX && condition)
        x.part[IS_COMPLEX] = -x.part[IS_COMPLEX];
    return x;
}

INLINE number FN(times)(number a, number b)
{
#if IS_COMPLEX
    return (number){{a.part[0] * b.part[0] - a.part[1] * b.part[1],
                     a.part[0] * b.part[1] + a.part[1] * b.part[0]}};
#else
    return (number){{a.part[0] * b.part[0]}};
#endif
}

/* x - a b */
INLINE number FN(less_product)(number x, number a, number b)
{
    x.part[0] -= a.part[0] * b.part[0];
#if IS_COMPLEX
    x.part[0] += a.part[1] * b.part[1];
    x.part[1] -= a.part[0] * b.part[1];
    x.part[1] -= a.part[1] * b.part[0];
#endif
    return x;
}

INLINE number FN(plus_product)(number x, number a, number b)
{
    FOR_PARTS (c)
        a.part[c] = -a.part[c];
    return FN(less_product)(x, a, b);
}

INLINE number FN(conjugate_number_if)(bool condition, number x)
{
    if (IS_COMPLEX && condition)
        x.part[IS_COMPLEX] = -x.part[IS_COMPLEX];
    return x;
}
