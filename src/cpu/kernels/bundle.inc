/* Factors a bundle by running its program. Each function returns the word after its last. */

INLINE const uint16_t *FN(load_matrix)(const front_view *v, int side, const uint16_t *word, T *x)
{
    const nz_symbolic *symbolic = v->work->plan->symbolic;
    const nz_entry_lists *lists = side ? &symbolic->lower : &symbolic->upper;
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

INLINE void FN(run_steps)(const front_view *v, int sides, const uint16_t *word, T *x)
{
    const nz_bundle *bundle = v->front->bundle;
    T *u = x + bundle->factor[0].begin, *l = x + bundle->factor[sides - 1].begin;
    REAL sign = v->sign, peak = 0, total = 0; /* a NaN shows in the total */
    for (int32_t n = v->front->pivots; n > 0; n--) {
        uint32_t p = word[0], in_u = word[1], in_l = word[sides];
        word += 1 + sides;
        x[p] = FN(admit)(v, sign < 0 ? RE(x[p]) : x[p], v->front->first + p);
        T inverse = v->inverse[p] = FN(reciprocal)(x[p]);
        for (uint32_t j = 0; j < in_u; j++) {
            T multiplier = FN(times)(u[j], inverse), across = FN(mirror)(multiplier, sign);
            for (uint32_t i = sides == 2 ? 0 : j; i < in_l; i++)
                x[*word++] -= FN(times)(l[i], across);
            u[j] = multiplier;
            total += ABS1(multiplier);
            peak = sides == 1 ? NZ_MAX(ABS1(multiplier), peak) : peak;
        }
        for (uint32_t i = 0; sides == 2 && i < in_l; i++) {
            l[i] = FN(times)(l[i], inverse);
            total += ABS1(l[i]);
            peak = NZ_MAX(ABS1(l[i]), peak);
        }
        u += in_u;
        l += in_l;
    }
    v->report->max_multiplier = nz_max_or_nan(v->report->max_multiplier, peak + 0 * total);
}

static void FN(factor_bundle)(const front_view *v)
{
    const nz_front *fronts = v->work->plan->fronts;
    const nz_bundle *bundle = v->front->bundle;
    const uint16_t *word = bundle->program;
    T *x = memset(v->panel[0], 0, bundle->values * sizeof *x);
    for (int side = 0; side < v->sides; side++)
        word = FN(load_matrix)(v, side, word, x);
    for (int32_t c = v->front->child; c >= 0; c = fronts[c].sibling)
        word = FN(load_child)(v, &fronts[c], word, x);
    if (v->sides == 2)
        FN(run_steps)(v, 2, word, x);
    else
        FN(run_steps)(v, 1, word, x);
    FN(clear_update)(v);
    for (int side = 0; side < v->sides; side++) {
        for (int32_t e = bundle->update[side].begin; e < bundle->update[side].end; e++) {
            nz_cell cell = bundle->cells[e];
            vec *strip = FN(update_strip)(v, side, cell.row);
            FN(set)(strip + (cell.column - v->pivot_rows), cell.row % LANES, x[e]);
        }
    }
}
