/* Factors a bundle by running its program. Each part returns the word after the last it used. */

INLINE const uint16_t *FN(load_matrix)(const front_view *v, int side, const uint16_t *word, T *x)
{
    const nz_symbolic *symbolic = v->work->plan->symbolic;
    const nz_entry_lists *lists = nz_entries_of_side(symbolic, side);
    const int64_t *start = lists->start + v->front->first, *source = lists->source;
    const T *values = v->work->values;
    REAL sign = v->sign;
    for (int64_t e = start[0], end = start[v->front->pivots]; e < end; e++)
        x[*word++] = FN(mirror)(values[source[e]], sign);
    return word;
}

INLINE const uint16_t *FN(load_child)(const front_view *v, const nz_front *child,
                                      const uint16_t *word, T *x)
{
    for (int side = 0; side < v->sides; side++) {
        const vec *update = FN(find_update)(v, child, side);
        for (uint32_t i = side; i < (uint32_t)child->border; i++)
            for (uint32_t j = 0; j <= i - side; j++)
                x[*word++] += FN(get)(update + nz_triangle_size(i / LANES, LANES) + j, i % LANES);
    }
    return word;
}

typedef struct {
    REAL peak, total; /* of multipliers; a NaN shows only in the total */
} magnitudes;

INLINE T FN(measured)(T multiplier, magnitudes *sizes)
{
    sizes->peak = NZ_MAX(ABS1(multiplier), sizes->peak);
    sizes->total += ABS1(multiplier);
    return multiplier;
}

/* Takes the two steps of a pair as one, unless it is better split. `w` is its first column, and the
 * products go to the second step's targets. */
INLINE bool FN(run_pair)(const front_view *v, const uint16_t *word, T *x, T *w, magnitudes *sizes)
{
    uint32_t p = word[0], count = word[1] - 1;
    REAL sign = v->sign;
    two_by_two inverse, d = {x[p], w[0], x[p + 1]};
    if (sign < 0)
        d.first = RE(d.first), d.second = RE(d.second);
    int negative = FN(invert_pair)(v, d, &inverse);
    if (negative < 0) {
        FN(record)(v, p, 0, 0, 0, 0, 0);
        FN(record)(v, p + 1, 0, 0, 0, 0, 0);
        return false;
    }
    v->report->negative += negative;
    FN(record_pair)(v, p, d, inverse);
    word += 2 + (count + 1) * (count + 2) / 2 + 2;
    T *second = w + nz_filled_up((int32_t)count + 1, v->front->bundle->group_size);
    *w++ = 0;
    for (uint32_t j = 0; j < count; j++) {
        T w0 = w[j], w1 = second[j];
        T l0 = FN(times)(w0, inverse.first) + FN(times)(w1, inverse.below);
        T l1 = FN(times)(w0, FN(mirror)(inverse.below, sign)) + FN(times)(w1, inverse.second);
        for (uint32_t i = j; i < count; i++)
            x[*word++] -=
                FN(times)(w[i], FN(mirror)(l0, sign)) + FN(times)(second[i], FN(mirror)(l1, sign));
        w[j] = FN(measured)(l0, sizes);
        second[j] = FN(measured)(l1, sizes);
    }
    return true;
}

INLINE const uint16_t *FN(run_steps)(const front_view *v, int sides, const uint16_t *word, T *x)
{
    const nz_bundle *bundle = v->front->bundle;
    T *u = x + v->front->pivots, *l = u + (sides - 1) * nz_bundle_entries(bundle, 0);
    int32_t size = bundle->group_size;
    const bool *paired = sides == 1 ? v->work->plan->paired : NULL;
    REAL sign = v->sign;
    magnitudes sizes = {0};
    for (int32_t n = v->front->pivots; n > 0; n--) {
        uint32_t p = word[0], in_u = word[1], in_l = word[sides];
        if (paired && paired[v->front->first + p] && FN(run_pair)(v, word, x, l, &sizes)) {
            word += 4 + in_l * in_l;
            u = l += nz_filled_up(in_l, size) + nz_filled_up(in_l - 1, size);
            n--;
            continue;
        }
        word += 1 + sides;
        v->d[p] = FN(admit)(v, sign < 0 ? RE(x[p]) : x[p], v->front->first + p);
        T inverse = v->inverse[p] = FN(reciprocal)(v->d[p]);
        for (uint32_t j = 0; j < in_u; j++) {
            T multiplier = FN(times)(u[j], inverse), across = FN(mirror)(multiplier, sign);
            for (uint32_t i = sides == 2 ? 0 : j; i < in_l; i++)
                x[*word++] -= FN(times)(l[i], across);
            u[j] = sides == 2 ? multiplier : FN(measured)(multiplier, &sizes);
        }
        for (uint32_t i = 0; sides == 2 && i < in_l; i++)
            l[i] = FN(measured)(FN(times)(l[i], inverse), &sizes);
        u += nz_filled_up(in_u, size);
        l += nz_filled_up(in_l, size);
    }
    FN(report_multiplier)(v, sizes.peak + 0 * sizes.total);
    return word;
}

/* `x` is the first value after the diagonal. */
INLINE void FN(store_bundle)(const front_view *v, const uint16_t *word, const T *x)
{
    const nz_bundle *bundle = v->front->bundle;
    for (int side = 0; side < v->sides; side++) {
        memcpy(v->panel[side], x, nz_bundle_entries(bundle, side) * sizeof *x);
        x += nz_bundle_entries(bundle, side);
    }
    FN(clear_update)(v);
    for (int side = 0; side < v->sides; side++) {
        for (int32_t left = bundle->update_count[side]; left > 0; left--, word++) {
            uint32_t row = *word / NZ_BUNDLE_ROWS, column = *word % NZ_BUNDLE_ROWS;
            vec *strip = v->update[side] + nz_triangle_size(row / LANES, LANES);
            FN(set)(strip + column, row % LANES, *x++);
        }
    }
}

static void FN(factor_bundle)(const front_view *v)
{
    const nz_front *fronts = v->work->plan->fronts;
    const nz_bundle *bundle = v->front->bundle;
    const uint16_t *word = bundle->program;
    T *x = memset(v->scratch, 0, bundle->values * sizeof *x);
    for (int side = 0; side < v->sides; side++)
        word = FN(load_matrix)(v, side, word, x);
    for (int32_t c = v->front->child; c >= 0; c = fronts[c].sibling)
        word = FN(load_child)(v, &fronts[c], word, x);
    word = v->sides == 2 ? FN(run_steps)(v, 2, word, x) : FN(run_steps)(v, 1, word, x);
    FN(store_bundle)(v, word, x + v->front->pivots);
}
