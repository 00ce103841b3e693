/* The inverse on a bundle, by running its program backwards. Where a step of the factorization
 * wrote to a target, that of the inversion reads it, so the exact structure is all that it needs
 * (Erisman and Tinney, 1975). */

static void FN(gather_bundle)(const nz_square_job *job)
{
    const nz_factors *plan = job->plan;
    const nz_bundle *bundle = job->front->bundle;
    const int32_t *parent_row = job->front->parent_row;
    const uint16_t *word = bundle->program + job->step_word[job->front->pivots - 1];
    const square_view parent = FN(view_square)(plan, job->parent, job->parent_square);
    T *z = (T *)job->square + job->front->pivots;
    word += nz_words_from(plan, word);
    for (int side = 0; side < plan->sides; side++)
        z += nz_bundle_entries(bundle, side);
    for (int side = 0; side < plan->sides; side++) {
        for (int32_t left = bundle->update_count[side]; left > 0; left--, word++) {
            uint32_t i = *word / NZ_BUNDLE_ROWS, j = *word % NZ_BUNDLE_ROWS;
            *z++ = job->parent->bundle
                       ? FN(entry_of_bundle)(job, side, i, j)
                       : FN(get)(FN(vector_at)(&parent, side, parent_row[i], parent_row[j]),
                                 (uint32_t)parent_row[i] % LANES);
        }
    }
}

/* Both of these make the inverse on a pivot's columns of the factors, and return what the diagonal
 * entry has beside that of D^-1. */
INLINE T FN(reverse_symmetric)(const T *z, const uint16_t *target, const T *l, T *column,
                               uint32_t count, REAL sign)
{
    T diagonal = 0;
    for (uint32_t j = 0; j < count; j++)
        column[j] = 0;
    for (uint32_t j = 0; j < count; j++) {
        T sum = column[j] - FN(times)(z[*target++], l[j]);
        for (uint32_t i = j + 1; i < count; i++) {
            T entry = z[*target++];
            column[i] -= FN(times)(entry, l[j]);
            sum -= FN(times)(FN(mirror)(entry, sign), l[i]);
        }
        column[j] = sum;
        diagonal -= FN(times)(FN(mirror)(l[j], sign), sum);
    }
    return sign < 0 ? RE(diagonal) : diagonal;
}

INLINE T FN(reverse_unsymmetric)(const T *z, const uint16_t *target, const T *const factor[2],
                                 T *const column[2], uint32_t in_u, uint32_t in_l)
{
    const T *u = factor[0], *l = factor[1];
    T diagonal = 0;
    for (uint32_t i = 0; i < in_l; i++)
        column[1][i] = 0;
    for (uint32_t j = 0; j < in_u; j++) {
        T sum = 0, across = u[j];
        for (uint32_t i = 0; i < in_l; i++) {
            T entry = z[*target++];
            column[1][i] -= FN(times)(across, entry);
            sum -= FN(times)(entry, l[i]);
        }
        column[0][j] = sum;
        diagonal -= FN(times)(across, sum);
    }
    return diagonal;
}

/* The first column of a pair starts with a zero, in the row of the second. */
INLINE void FN(reverse_steps)(const nz_square_job *job, int sides)
{
    const nz_front *front = job->front;
    const nz_bundle *bundle = front->bundle;
    const nz_diagonal *d = &job->plan->diagonal;
    const T *inverse = (const T *)d->inverse + front->diagonal, *factor[2];
    const int8_t *mate = d->mate ? d->mate + front->diagonal : NULL;
    T *z = job->square, *column[2];
    REAL sign = nz_mirror_sign(job->plan);
    UNROLLED_FOR (int side = 0; side < sides; side++) {
        factor[side] =
            (const T *)nz_panel_of(job->plan, front, side) + nz_bundle_entries(bundle, side);
        column[side] = (side ? column[0] : z + front->pivots) + nz_bundle_entries(bundle, side);
    }
    for (int32_t n = front->pivots - 1; n >= 0; n--) {
        const uint16_t *word = bundle->program + job->step_word[n];
        uint32_t p = word[0];
        UNROLLED_FOR (int side = 0; side < sides; side++) {
            factor[side] -= nz_filled_up(word[1 + side], bundle->group_size);
            column[side] -= nz_filled_up(word[1 + side], bundle->group_size);
        }
        z[p] =
            inverse[p] +
            (sides == 2 ? FN(reverse_unsymmetric)(z, word + 3, factor, column, word[1], word[2])
                        : FN(reverse_symmetric)(z, word + 2, factor[0], column[0], word[1], sign));
        if (sides == 1 && mate && mate[p] > 0)
            column[0][0] += ((const T *)d->inverse_off)[front->diagonal + p + 1];
    }
}

static void FN(invert_bundle)(const nz_square_job *job)
{
    const nz_symbolic *symbolic = job->plan->symbolic;
    const uint16_t *word = job->front->bundle->program;
    const T *z = job->square;
    T *values = job->values;
    if (job->plan->sides == 2)
        FN(reverse_steps)(job, 2);
    else
        FN(reverse_steps)(job, 1);
    for (int side = 0; side < job->plan->sides; side++) {
        const nz_entry_lists *lists = nz_entries_of_side(symbolic, side);
        const int64_t *start = lists->start + job->front->first, *source = lists->source;
        for (int64_t e = start[0], end = start[job->front->pivots]; e < end; e++)
            values[source[e]] = z[*word++];
    }
}
