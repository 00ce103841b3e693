/* WIDTH scalars in double precision, whose real and imaginary parts lie in vectors of their own. */

typedef struct {
    doubles part[PARTS];
} wides;

INLINE wides FN(product)(wides a, wides b)
{
#if IS_COMPLEX
    return (wides){{a.part[0] * b.part[0] - a.part[1] * b.part[1],
                    a.part[0] * b.part[1] + a.part[1] * b.part[0]}};
#else
    return (wides){{a.part[0] * b.part[0]}};
#endif
}

INLINE wides FN(scaled)(wides x, doubles by, bool conjugate)
{
    UNROLLED_FOR (int part = 0; part < PARTS; part++)
        x.part[part] *= part && conjugate ? -by : by;
    return x;
}

/* |re| + |im| */
INLINE doubles FN(size_of)(wides x)
{
    return IS_COMPLEX ? magnitude(x.part[0]) + magnitude(x.part[IS_COMPLEX]) : magnitude(x.part[0]);
}

/* Scaled first, so that the squares neither overflow nor underflow. */
INLINE doubles FN(modulus)(wides x)
{
    doubles size = FN(size_of)(x);
    if (!IS_COMPLEX)
        return size;
    size = power_below(size);
    x = FN(scaled)(x, inverse_power(size), false);
    return size * square_root(x.part[0] * x.part[0] + x.part[IS_COMPLEX] * x.part[IS_COMPLEX]);
}

/* Notes b - A x, and gives its entries as they are to be written. */
INLINE wides FN(note_residual)(norm_lanes *norms, wides b, wides product, doubles size,
                               doubles scale, double met)
{
    wides r;
    UNROLLED_FOR (int part = 0; part < PARTS; part++)
        r.part[part] = b.part[part] - product.part[part];
    truths is_met = note_equations(norms, FN(modulus)(r), FN(modulus)(b), size, scale, met);
    UNROLLED_FOR (int part = 0; part < PARTS; part++)
        r.part[part] = only_where(~is_met, r.part[part] * scale);
    return r;
}
