/* Solves, for `width` neighbouring columns of an x whose rows are `stride` apart. The width is a
 * constant, so a row stays in registers. */

/* A triangle as one sweep reads it. */
typedef struct {
    nz_exact_rows rows;
    const number *values;
    int64_t ahead; /* to what is fetched meanwhile, by `pace` bytes for each entry */
    int64_t pace;
    bool backward;
} FN(triangle);

/* The symmetric kinds sweep U twice, so each sweep fetches half of the next slice's. */
INLINE FN(triangle) FN(triangle_for)(const nz_factors *plan, bool upper, bool backward)
{
    FN(triangle)
    t = {upper ? plan->exact.upper : plan->exact.lower, .values = upper ? plan->u : plan->l,
         .backward = backward};
    t.pace = plan->exact.kind == NZ_KIND_LU ? sizeof(number) : sizeof(number) / 2;
    t.ahead = plan->ahead;
    if (backward)
        t.ahead += ((int64_t)sizeof(number) - t.pace) * t.rows.start[plan->exact.n];
    return t;
}

/* The entries of row p, in the direction of the sweep. The unknown that was found last then comes
 * last, and the row need not wait for it to begin. */
#define FOR_ENTRIES(e, t, p)                                                                       \
    for (int64_t e = (t).rows.start[(p) + (t).backward] - (t).backward,                            \
                 past = (t).rows.start[(p) + !(t).backward] - (t).backward;                        \
         (e) != past; (e) += (t).backward ? -1 : 1)

/* Row p of x loses row p of the triangle times x. */
INLINE void FN(pull)(FN(triangle) t, int32_t p, int width, int64_t stride, number *x)
{
    number sum[WIDEST_SWEEP];
    FOR_COLUMNS (j)
        sum[j] = x[p * stride + j];
    FOR_ENTRIES (e, t, p) {
        nz_fetch_for_later(t.values, t.ahead + e * t.pace, sizeof(number));
        FOR_COLUMNS (j)
            sum[j] = FN(less_product)(sum[j], t.values[e], x[t.rows.col[e] * stride + j]);
    }
    FOR_COLUMNS (j)
        x[p * stride + j] = sum[j];
}

/* The transpose of that: the other rows of x lose their multiples of row p. */
INLINE void FN(push)(FN(triangle) t, bool conjugate, int32_t p, int width, int64_t stride,
                     number *x)
{
    number known[WIDEST_SWEEP];
    FOR_COLUMNS (j)
        known[j] = x[p * stride + j];
    FOR_ENTRIES (e, t, p) {
        nz_fetch_for_later(t.values, t.ahead + e * t.pace, sizeof(number));
        number value = FN(conjugate_number_if)(conjugate, t.values[e]),
               *row = x + t.rows.col[e] * stride;
        FOR_COLUMNS (j)
            row[j] = FN(less_product)(row[j], value, known[j]);
    }
}

INLINE void FN(sweep_stage)(const nz_factors *plan, bool transposed, int32_t begin, int32_t end,
                            int width, int64_t stride, number *x)
{
    const number *inverse = plan->inverse;
    bool has_l = plan->exact.kind == NZ_KIND_LU && !transposed;
    bool hermitian = nz_is_hermitian(plan->exact.kind);
    FN(triangle) forward = FN(triangle_for)(plan, !has_l, false);
    FN(triangle) backward = FN(triangle_for)(plan, !transposed, true);
    for (int32_t p = begin; p < end && has_l; p++)
        FN(pull)(forward, p, width, stride, x);
    for (int32_t p = begin; p < end && !has_l; p++)
        FN(push)(forward, hermitian, p, width, stride, x);
    for (int32_t p = begin; p < end; p++) {
        int way = plan->exact.mate ? plan->exact.mate[p] : 0;
        nz_fetch_for_later(inverse + p, plan->ahead, sizeof *inverse);
        if (way != 0)
            nz_fetch_for_later((const number *)plan->inverse_off + p, plan->ahead, sizeof *inverse);
        FOR_COLUMNS (j) {
            number *unknown = &x[p * stride + j];
            if (way == 0)
                *unknown = FN(times)(*unknown, inverse[p]);
            else if (way > 0)
                FN(divide_by_pair)(plan, p, unknown, unknown + stride);
        }
    }
    for (int32_t p = end - 1; p >= begin && !transposed; p--)
        FN(pull)(backward, p, width, stride, x);
    for (int32_t p = end - 1; p >= begin && transposed; p--)
        FN(push)(backward, false, p, width, stride, x);
}

static void FN(solve)(const nz_factors *shared, const crowd *members, bool transposed,
                      void *columns, int width)
{
    const nz_factors plan = *shared;
    number *x = FN(numbers_of)(members, columns, (int64_t)plan.exact.n * width);
    for (int32_t k = 0; k < plan.exact.stages; k++) {
        const int32_t *stage =
            plan.exact.stage_start + (transposed ? plan.exact.stages - 1 - k : k);
        for (int j = 0; j + WIDEST_SWEEP <= width; j += WIDEST_SWEEP)
            FN(sweep_stage)(&plan, transposed, stage[0], stage[1], WIDEST_SWEEP, width, x + j);
        if (width % WIDEST_SWEEP)
            FN(sweep_stage)(&plan, transposed, stage[0], stage[1], 1, width, x + width - 1);
    }
}
