/* The factorization. Each row is spread out over a vector of n, and the rows of U that its entries
 * name are subtracted from it. */

/* The row loses a multiple of each of `count` rows of U from k on, whose last `length` entries lie
 * in the same columns. */
INLINE void FN(subtract_tails)(const nz_factors *plan, int32_t k, int count, int32_t length,
                               const number *multiple, number *restrict row)
{
    const int32_t *end = plan->exact.upper.start + k + 1, *col = plan->exact.upper.col + end[0];
    const number *u[NESTED_ROWS];
    UNROLLED_FOR (int g = 0; g < count; g++)
        u[g] = (const number *)plan->u + end[g];
    for (int64_t f = -length; f < 0; f++) {
        number entry = row[col[f]];
        UNROLLED_FOR (int g = 0; g < count; g++)
            entry = FN(less_product)(entry, multiple[g], u[g][f]);
        row[col[f]] = entry;
    }
}

INLINE number FN(note_multiplier)(tally *found, number multiplier)
{
    found->multiplier = raised(found->multiplier, FN(size_of)(FN(widen)(multiplier)));
    return multiplier;
}

/* Makes `count` entries of L from place e on, whose rows of U nest. */
INLINE void FN(eliminate_for_lu)(const nz_factors *plan, int32_t e, int count, number *row,
                                 tally *found)
{
    const number *inverse = plan->inverse, *u = plan->u;
    const int32_t k = plan->exact.lower.col[e], *start = plan->exact.upper.start + k;
    number *l = (number *)plan->l + e, multiple[NESTED_ROWS];
    UNROLLED_FOR (int g = 0; g < count; g++) {
        multiple[g] = row[k + g];
        row[k + g] = (number){0};
        UNROLLED_FOR (int h = 0; h < g; h++)
            multiple[g] = FN(less_product)(multiple[g], multiple[h], u[start[h] + g - h - 1]);
        l[g] = FN(note_multiplier)(found, FN(times)(multiple[g], inverse[k + g]));
        nz_fetch_for_later(l + g, plan->ahead, sizeof *l);
    }
    FN(subtract_tails)(plan, k, count, start[count] - start[count - 1], multiple, row);
}

/* Only the upper half of the row is formed, so `row` has D to the left of it. */
INLINE void FN(eliminate_symmetric)(const nz_factors *plan, int32_t e, int count, number *row)
{
    const number *u = plan->u, *d_off = plan->d_off;
    const int32_t k = plan->exact.lower.col[e], *mirror = plan->exact.mirror + e;
    bool hermitian = plan->exact.kind != NZ_KIND_LDLT;
    number multiple[NESTED_ROWS];
    UNROLLED_FOR (int g = 0; g < count; g++) {
        multiple[g] = FN(times)(FN(conjugate_number_if)(hermitian, u[mirror[g]]), row[k + g]);
        int way = plan->exact.mate ? plan->exact.mate[k + g] : 0;
        if (way != 0)
            multiple[g] = FN(plus_product)(
                multiple[g], FN(conjugate_number_if)(hermitian, u[mirror[g + way]]), d_off[k + g]);
    }
    FN(subtract_tails)(plan, k, count, plan->exact.upper.start[k + 1] - mirror[0], multiple, row);
}

INLINE int FN(eliminate)(const nz_factors *plan, int32_t e, int count, number *row, tally *found)
{
    if (plan->exact.kind == NZ_KIND_LU)
        FN(eliminate_for_lu)(plan, e, count, row, found);
    else
        FN(eliminate_symmetric)(plan, e, count, row);
    return count;
}

/* Rows of U that nest are subtracted together, which spares most loads and stores of the row. What
 * lies left of the stage stays as it is. */
INLINE void FN(eliminate_row)(const nz_factors *plan, int32_t p, int32_t stage_begin, number *row,
                              tally *found)
{
    const int32_t *col = plan->exact.lower.col;
    int32_t e = plan->exact.lower.start[p], past = plan->exact.lower.start[p + 1];
    for (; e < past && col[e] < stage_begin; e++) {
        ((number *)plan->l)[e] = row[col[e]];
        row[col[e]] = (number){0};
    }
    while (e < past) {
        int count = NZ_MIN(plan->nested[col[e]], past - e);
        e += count >= NESTED_ROWS ? FN(eliminate)(plan, e, NESTED_ROWS, row, found)
             : count >= 2         ? FN(eliminate)(plan, e, 2, row, found)
                                  : FN(eliminate)(plan, e, 1, row, found);
    }
}

/* Scaled first, so that the squared modulus neither overflows nor underflows. */
INLINE wides FN(reciprocal)(wides d)
{
    if (!IS_COMPLEX)
        return (wides){{1 / d.part[0]}};
    doubles scale = inverse_power(power_below(FN(size_of)(d)));
    d = FN(scale)(FN(conjugate_if)(true, d), scale);
    return FN(scale)(d, scale / (d.part[0] * d.part[0] + d.part[IS_COMPLEX] * d.part[IS_COMPLEX]));
}

/* Rounding leaves an imaginary part on what a Hermitian matrix has real. */
INLINE wides FN(as_pivot)(const nz_factors *plan, wides d)
{
    if (IS_COMPLEX && nz_is_hermitian(plan->exact.kind))
        d.part[IS_COMPLEX] = everywhere(0);
    return d;
}

/* Counts and replaces d where it is tiny for a pivot block of this size, and tells where it is not.
 */
INLINE truths FN(replace_tiny)(const nz_pivoting *pivoting, wides *d, doubles size, tally *found)
{
    truths tiny = FN(size_of)(*d) <= pivoting->tiny * size;
    found->overflow += FN(size_of)(*d) * 0;
    found->tiny -= tiny;
    d->part[0] = either(tiny, everywhere(pivoting->replacement), d->part[0]);
    return ~tiny;
}

INLINE void FN(take_pivot)(const nz_factors *plan, const nz_pivoting *pivoting, int32_t p,
                           number *row, tally *found)
{
    wides d = FN(as_pivot)(plan, FN(widen)(row[p]));
    if (plan->exact.kind == NZ_KIND_CHOLESKY) {
        truths good = (d.part[0] > 0) & (d.part[0] < INFINITY);
        found->breakdown =
            raised(found->breakdown, either(good, everywhere(0), everywhere(plan->exact.n - p)));
    } else {
        truths sound = FN(replace_tiny)(pivoting, &d, everywhere(1), found);
        found->negative -= sound & (d.part[0] < 0);
    }
    row[p] = plan->exact.kind == NZ_KIND_LU ? (number){0} : FN(narrow)(d);
    number *u = plan->u, inverse = ((number *)plan->inverse)[p] = FN(narrow)(FN(reciprocal)(d));
    for (int32_t f = plan->exact.upper.start[p]; f < plan->exact.upper.start[p + 1]; f++) {
        nz_fetch_for_later(u + f, plan->ahead, sizeof *u);
        u[f] = FN(note_multiplier)(found, FN(times)(row[plan->exact.upper.col[f]], inverse));
        row[plan->exact.upper.col[f]] = (number){0};
    }
}

/* The first half of a 2x2 pivot is put away as it is. */
static void FN(put_away)(const nz_factors *plan, int32_t p, number *row)
{
    number *u = plan->u;
    ((number *)plan->d_off)[p + 1] = row[p + 1];
    row[p + 1] = (number){0};
    for (int32_t f = plan->exact.upper.start[p]; f < plan->exact.upper.start[p + 1]; f++) {
        u[f] = row[plan->exact.upper.col[f]];
        row[plan->exact.upper.col[f]] = (number){0};
    }
}

/* Inverts the pivot [a b; b' c] at p and p + 1. Its condition counts as a multiplier, since the
 * inverse magnifies rounding errors by as much. */
static void FN(invert_pair)(const nz_factors *plan, const nz_pivoting *pivoting, int32_t p,
                            number *row, tally *found)
{
    number *d_off = plan->d_off, *inverse = plan->inverse, *inverse_off = plan->inverse_off;
    wides a = FN(as_pivot)(plan, FN(widen)(row[p])), c = FN(as_pivot)(plan, FN(widen)(row[p + 1]));
    wides b = FN(widen)(d_off[p + 1]),
          below = FN(conjugate_if)(plan->exact.kind == NZ_KIND_LDLH, b);
    wides determinant = FN(as_pivot)(plan, FN(add)(FN(product)(a, c), -1, FN(product)(b, below)));
    doubles size = raised(raised(FN(size_of)(a), FN(size_of)(c)), FN(size_of)(b));
    truths sound = FN(replace_tiny)(pivoting, &determinant, size, found);
    truths indefinite = determinant.part[0] < 0;
    found->negative += sound & ((indefinite & 1) | (~indefinite & (a.part[0] < 0) & 2));
    wides over = FN(reciprocal)(determinant), minus_over = FN(scale)(over, everywhere(-1));
    found->multiplier = raised(found->multiplier, size * size * FN(size_of)(over));
    row[p] = FN(narrow)(a);
    row[p + 1] = FN(narrow)(c);
    d_off[p] = FN(narrow)(below);
    inverse[p] = FN(narrow)(FN(product)(c, over));
    inverse[p + 1] = FN(narrow)(FN(product)(a, over));
    inverse_off[p] = FN(narrow)(FN(product)(b, minus_over));
    inverse_off[p + 1] = FN(narrow)(FN(product)(below, minus_over));
}

INLINE void FN(divide_by_pair)(const nz_factors *plan, int32_t p, number *first, number *second)
{
    const number *inverse = plan->inverse, *inverse_off = plan->inverse_off, x = *first,
                 y = *second;
    *first = FN(plus_product)(FN(times)(inverse[p], x), inverse_off[p], y);
    *second = FN(plus_product)(FN(times)(inverse[p + 1], y), inverse_off[p + 1], x);
}

static void FN(take_pair)(const nz_factors *plan, const nz_pivoting *pivoting, int32_t p,
                          number *row, tally *found)
{
    const int32_t *start = plan->exact.upper.start + p;
    number *u = plan->u;
    FN(invert_pair)(plan, pivoting, p, row, found);
    for (int32_t f = start[0], g = start[1]; f < start[1]; f++, g++) {
        nz_fetch_for_later(u + f, plan->ahead, sizeof *u);
        nz_fetch_for_later(u + g, plan->ahead, sizeof *u);
        u[g] = row[plan->exact.upper.col[g]];
        row[plan->exact.upper.col[g]] = (number){0};
        FN(divide_by_pair)(plan, p, &u[f], &u[g]);
        FN(note_multiplier)(found, u[f]);
        FN(note_multiplier)(found, u[g]);
    }
}

static tally FN(factor)(const nz_factors *shared, const crowd *members, const void *scaled,
                        const nz_pivoting *pivoting)
{
    const nz_factors own = *shared, *plan = &own; /* which no store can change */
    const number *values = FN(numbers_of)(members, scaled, plan->exact.entries_of_a);
    number *row = plan->d;
    tally found = {0}, of_pairs = {0};
    memset(row, 0, plan->exact.n * sizeof *row);
    for (int32_t stage = 0, p = 0; p < plan->exact.n; p++) {
        while (p == plan->exact.stage_start[stage + 1])
            stage++;
        nz_fetch_for_later(row + p, plan->ahead, sizeof *row);
        nz_fetch_for_later((const number *)plan->inverse + p, plan->ahead, sizeof *row);
        for (int32_t e = plan->exact.entries.start[p]; e < plan->exact.entries.start[p + 1]; e++)
            row[plan->exact.entries.col[e]] = values[plan->exact.source[e]];
        FN(eliminate_row)(plan, p, plan->exact.stage_start[stage], row, &found);
        if (!plan->exact.mate || !plan->exact.mate[p])
            FN(take_pivot)(plan, pivoting, p, row, &found);
        else if (plan->exact.mate[p] > 0)
            FN(put_away)(shared, p, row);
        else
            FN(take_pair)(shared, pivoting, p - 1, row, &of_pairs);
    }
    return (tally){raised(found.multiplier, of_pairs.multiplier),
                   found.overflow + of_pairs.overflow, found.breakdown,
                   found.negative + of_pairs.negative, found.tiny + of_pairs.tiny};
}

static nz_scalar FN(inverse_pivot)(const nz_factors *plan, int32_t p, int lane)
{
    const number *inverse = plan->inverse, *inverse_off = plan->inverse_off;
    int way = plan->exact.mate ? plan->exact.mate[p] : 0;
    if (way < 0)
        return nz_real(1);
    number x = way ? FN(less_product)(FN(times)(inverse[p], inverse[p + 1]), inverse_off[p],
                                      inverse_off[p + 1])
                   : inverse[p];
    return nz_complex(x.part[0][lane], IS_COMPLEX ? x.part[IS_COMPLEX][lane] : 0);
}
