/* Factors a diagonal block. A planned pivot that fails the threshold test gives way to partial
 * pivoting (LU), or to the rook pivoting of Ashcraft, Grimes and Lewis (LDL). */

#define BLOCK_STRIPS (NZ_BLOCK / LANES)

typedef struct {
    const front_view *v;
    int32_t first, count; /* its columns in the front, without a gap */
    uint32_t strips;
    vec *strip[2][BLOCK_STRIPS]; /* by side, from the block's first column */
} block_view;

INLINE void FN(view_block)(block_view *b, const front_view *v, int32_t first)
{
    b->v = v;
    b->first = first;
    b->count = NZ_MIN(NZ_BLOCK, v->columns - first);
    b->count -= v->planned && v->planned[first + b->count - 1] == NZ_GAP;
    b->strips = (b->count + LANES - 1) / LANES;
    for (uint32_t s = 0; s < b->strips; s++)
        for (int side = 0; side < 2; side++)
            b->strip[side][s] = FN(panel_strip)(v, side, first + s * LANES) + first;
}

INLINE T FN(entry)(const block_view *b, uint32_t i, uint32_t j)
{
    if (i > j)
        return FN(get)(b->strip[1][i / LANES] + j, i % LANES);
    T value = FN(mirror)(FN(get)(b->strip[0][j / LANES] + i, j % LANES), b->v->sign);
    return i == j && b->v->sign < 0 ? RE(value) : value;
}

static void FN(set_entry)(const block_view *b, uint32_t i, uint32_t j, T value)
{
    if (i > j)
        FN(set)(b->strip[1][i / LANES] + j, i % LANES, value);
    else
        FN(set)(b->strip[0][j / LANES] + i, j % LANES, FN(mirror)(value, b->v->sign));
}

/* Swaps two rows; for a symmetric matrix, the same columns too. */
static void FN(swap)(const block_view *b, int32_t i, int32_t r)
{
    if (i == r)
        return;
    bool symmetric = b->v->sides == 1;
    T ii = FN(entry)(b, i, i), ir = FN(entry)(b, i, r), rr = FN(entry)(b, r, r);
    for (int32_t c = 0; c < b->count; c++) {
        if (symmetric && (c == i || c == r))
            continue;
        T held = FN(entry)(b, i, c);
        FN(set_entry)(b, i, c, FN(entry)(b, r, c));
        FN(set_entry)(b, r, c, held);
    }
    if (symmetric) {
        FN(set_entry)(b, i, i, rr);
        FN(set_entry)(b, r, r, ii);
        FN(set_entry)(b, r, i, ir);
    }
    int8_t *moved = b->v->moved + b->first, held = moved[i];
    moved[i] = (int8_t)(moved[r] + r - i);
    moved[r] = (int8_t)(held + i - r);
}

/* The row from `first` on with the largest entry of a column, off the diagonal. */
static int32_t FN(search_column)(const block_view *b, int32_t first, int32_t column, REAL *largest)
{
    int32_t best = column;
    *largest = 0;
    for (int32_t i = first; i < b->count; i++) {
        REAL size = ABS1(FN(entry)(b, i, column));
        if (i != column && size > *largest)
            best = i, *largest = size;
    }
    return best;
}

/* Copies the part of a column below row `last`, and raises `peak` to it. */
INLINE ints FN(load_column)(const block_view *b, int side, uint32_t column, uint32_t last, vec *to,
                            ints peak)
{
    for (uint32_t s = column / LANES; s < b->strips; s++) {
        ints below = FN(lane_numbers)() > (int32_t)(last - s * LANES);
        to[s] = FN(mask)(b->strip[side][s][column], below);
        peak = FN(raise)(peak, to[s]);
    }
    return peak;
}

/* Counts a 1x1 pivot, and gives the value to use for it. */
INLINE T FN(admit)(const front_view *v, T pivot, int32_t position)
{
    const nz_factoring *work = v->work;
    if (work->plan->kind == NZ_KIND_CHOLESKY) {
        if (RE(pivot) > 0 && RE(pivot) < INFINITY)
            return pivot;
        int found = work->plan->symbolic->n - position, known = *work->breakdown;
        while (known < found && !atomic_compare_exchange_weak(work->breakdown, &known, found))
            continue;
        return 1;
    }
    REAL size = ABS1(pivot);
    if (size <= 2 * work->pivoting.tiny && ABS(pivot) <= work->pivoting.tiny) {
        v->report->tiny++;
        return (REAL)copysign(work->pivoting.replacement, RE(pivot));
    }
    if (!(size < INFINITY))
        v->report->max_multiplier = NAN;
    v->report->negative += RE(pivot) < 0;
    return pivot;
}

INLINE void FN(record)(const front_view *v, int32_t column, T d, T inverse, int mate, T d_off,
                       T inverse_off)
{
    v->d[column] = d;
    v->inverse[column] = inverse;
    if (v->mate) {
        v->mate[column] = (int8_t)mate;
        v->d_off[column] = d_off;
        v->inverse_off[column] = inverse_off;
    }
}

/* Eliminates pivot j, unless it makes a multiplier larger than 1 / threshold. */
INLINE bool FN(eliminate_one)(const block_view *b, int sides, uint32_t j, REAL threshold,
                              ints *peak)
{
    const front_view *v = b->v;
    alignas(NZ_CACHE_LINE) vec w[2][BLOCK_STRIPS];
    T pivot = FN(entry)(b, j, j);
    ints column_peak = FN(load_column)(b, 1, j, j, w[sides - 1], (ints){0});
    if (threshold > 0 && FN(highest)(column_peak) * threshold > ABS1(pivot))
        return false;
    if (sides == 2)
        FN(load_column)(b, 0, j, j, w[0], (ints){0});
    pivot = FN(admit)(v, pivot, v->front->first + b->first + j);
    T inverse = FN(reciprocal)(pivot);
    FN(record)(v, b->first + j, pivot, inverse, 0, 0, 0);
    *peak = FN(raise)(*peak, (vec){{(reals)column_peak * ABS1(inverse)}});
    REAL sign = v->sign;
    for (uint32_t s = j / LANES; s < b->strips; s++) {
        vec l[2], *strip[2];
        UNROLLED_FOR (int side = 0; side < sides; side++) {
            strip[side] = b->strip[side][s];
            strip[side][j] = l[side] = FN(scale)(w[side][s], inverse);
        }
        for (uint32_t c = j + 1, end = NZ_MIN((uint32_t)b->count, (s + 1) * LANES); c < end; c++)
            UNROLLED_FOR (int side = 0; side < sides; side++) {
                T u = FN(mirror)(FN(get)(&w[sides - 1 - side][c / LANES], c % LANES), sign);
                strip[side][c] = FN(minus)(strip[side][c], l[side], u);
            }
    }
    return true;
}

/* A 2x2 pivot or its inverse, by its lower triangle. */
typedef struct {
    T first, below, second;
} two_by_two;

/* Inverts a 2x2 pivot and counts its negative eigenvalues, or returns -1 if it has a tiny one or
 * its determinant suffers cancellation. Two 1x1 pivots are then as stable. The entries are scaled
 * first, so that the determinant can neither overflow nor underflow needlessly. */
INLINE int FN(invert_pair)(const front_view *v, two_by_two d, two_by_two *inverse)
{
    REAL size = NZ_MAX(ABS1(d.below), NZ_MAX(ABS1(d.first), ABS1(d.second))), scale = 1 / size;
    T a = d.first * scale, b = d.below * scale, c = d.second * scale;
    T along = FN(times)(a, c), across = FN(times)(b, FN(mirror)(b, v->sign));
    T determinant = v->sign < 0 ? RE(along - across) : along - across;
    if (!(ABS1(determinant) * size > v->work->pivoting.tiny &&
          2 * ABS1(determinant) >= NZ_MAX(ABS1(along), ABS1(across))))
        return -1;
    T factor = FN(reciprocal)(determinant * size);
    *inverse = (two_by_two){FN(times)(c, factor), -FN(times)(b, factor), FN(times)(a, factor)};
    return RE(determinant) < 0 ? 1 : RE(a) < 0 ? 2 : 0;
}

INLINE void FN(record_pair)(const front_view *v, int32_t column, two_by_two d, two_by_two inverse)
{
    T above = FN(mirror)(d.below, v->sign), inverse_above = FN(mirror)(inverse.below, v->sign);
    FN(record)(v, column, d.first, inverse.first, 1, above, inverse_above);
    FN(record)(v, column + 1, d.second, inverse.second, -1, d.below, inverse.below);
}

/* Eliminates j and j + 1 together, unless they fail a test. */
static bool FN(eliminate_two)(const block_view *b, uint32_t j, REAL threshold, ints *peak)
{
    const front_view *v = b->v;
    REAL sign = v->sign;
    two_by_two d = {FN(entry)(b, j, j), FN(entry)(b, j + 1, j), FN(entry)(b, j + 1, j + 1)},
               inverse;
    int negative = FN(invert_pair)(v, d, &inverse);
    if (negative < 0)
        return false;
    alignas(NZ_CACHE_LINE) vec w[2][BLOCK_STRIPS], l[2][BLOCK_STRIPS];
    w[0][j / LANES] = w[1][j / LANES] = (vec){0};
    ints pair_peak = {0};
    for (int k = 0; k < 2; k++)
        FN(load_column)(b, 0, j + k, j + 1, w[k], pair_peak);
    for (uint32_t s = j / LANES; s < b->strips; s++) {
        l[0][s] = FN(minus)(FN(scale)(w[0][s], inverse.first), w[1][s], -inverse.below);
        l[1][s] = FN(minus)(FN(scale)(w[1][s], inverse.second), w[0][s],
                            -FN(mirror)(inverse.below, sign));
        pair_peak = FN(raise)(FN(raise)(pair_peak, l[0][s]), l[1][s]);
    }
    if (threshold > 0 && FN(highest)(pair_peak) * threshold > 1)
        return false;
    *peak = FN(larger)(*peak, pair_peak);
    v->report->negative += negative;
    FN(record_pair)(v, b->first + j, d, inverse);
    b->strip[0][j / LANES][j] = l[0][j / LANES];
    for (uint32_t s = (j + 1) / LANES; s < b->strips; s++) {
        vec *strip = b->strip[0][s], l0 = l[0][s], l1 = l[1][s];
        strip[j] = l0;
        strip[j + 1] = l1;
        for (uint32_t c = j + 2, end = NZ_MIN((uint32_t)b->count, (s + 1) * LANES); c < end; c++) {
            T u0 = FN(mirror)(FN(get)(&w[0][c / LANES], c % LANES), sign);
            T u1 = FN(mirror)(FN(get)(&w[1][c / LANES], c % LANES), sign);
            strip[c] = FN(minus)(FN(minus)(strip[c], l0, u0), l1, u1);
        }
    }
    return true;
}

/* Brings a stable pivot to j, and returns its order. */
static int FN(search_rook)(const block_view *b, int32_t j)
{
    const REAL alpha = (REAL)0.64; /* (1 + sqrt 17) / 8 */
    REAL largest, before = -1;
    for (int32_t column = j, previous = j;;) {
        int32_t row = FN(search_column)(b, j, column, &largest);
        if (!(ABS1(FN(entry)(b, column, column)) < alpha * largest)) {
            FN(swap)(b, j, column);
            return 1;
        }
        if (largest <= before) {
            FN(swap)(b, j, NZ_MIN(previous, column));
            FN(swap)(b, j + 1, NZ_MAX(previous, column));
            return 2;
        }
        previous = column, column = row, before = largest;
    }
}

/* Brings the planned mate of pivot j next to it, unless it has none left. */
INLINE bool FN(fetch_mate)(const block_view *b, int32_t j)
{
    const int8_t *moved = b->v->moved + b->first, *planned = b->v->planned + b->first;
    int32_t origin = j + moved[j], mate = origin + planned[origin];
    for (int32_t i = j + 1; mate != origin && i < b->count; i++) {
        if (i + moved[i] == mate) {
            FN(swap)(b, j + 1, i);
            return true;
        }
    }
    return false;
}

/* Eliminates the planned pair at j and returns true, or else puts its larger half first. */
INLINE bool FN(try_pair)(const block_view *b, int32_t j, REAL threshold, ints *peak)
{
    if (FN(eliminate_two)(b, j, threshold, peak))
        return true;
    if (ABS1(FN(entry)(b, j, j)) < ABS1(FN(entry)(b, j + 1, j + 1)))
        FN(swap)(b, j, j + 1);
    return false;
}

INLINE void FN(eliminate_all)(const block_view *b, int sides, REAL threshold, ints *peak)
{
    bool pair = false, searched = false;
    for (int32_t j = 0; j < b->count;) {
        REAL test = searched ? 0 : threshold;
        if (sides == 1 && !searched)
            pair = b->v->planned && FN(fetch_mate)(b, j);
        if (sides == 1 && pair && FN(try_pair)(b, j, test, peak)) {
            j += 2, searched = false;
        } else if (FN(eliminate_one)(b, sides, j, test, peak)) {
            j += 1, searched = false;
        } else {
            REAL largest;
            if (sides == 2)
                FN(swap)(b, j, FN(search_column)(b, j, j, &largest));
            else
                pair = FN(search_rook)(b, j) == 2;
            searched = true;
        }
    }
}

/* Leaves the block strictly lower triangular, and raises `peak` to its multipliers. */
static void FN(factor_block)(const block_view *b, ints *peak)
{
    const front_view *v = b->v;
    REAL threshold = v->moved ? (REAL)v->work->pivoting.threshold : 0;
    for (int32_t j = 0; v->moved && j < b->count; j++)
        v->moved[b->first + j] = 0;
    if (b->first + b->count < v->columns && b->count < NZ_BLOCK) {
        FN(record)(v, b->first + b->count, 0, 0, 0, 0, 0);
        b->strip[0][b->strips - 1][b->count] = (vec){0};
    }
    if (v->sides == 2)
        FN(eliminate_all)(b, 2, threshold, peak);
    else
        FN(eliminate_all)(b, 1, threshold, peak);
}

#undef BLOCK_STRIPS
