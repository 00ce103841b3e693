/* Sums of a row's entries times those of a vector. Vectors of unknowns are filled by single loads,
 * since the processors' own gathers are slower than that on too many of them. */

/* A pack of NZ_PACK reals is one or a few of these. */
enum {
    FN(piece_lanes) = VECTOR_BYTES / (VECTOR_BYTES > 32 ? 2 : 1) / sizeof(REAL),
    FN(pieces) = NZ_PACK / FN(piece_lanes),
};
typedef REAL FN(piece)
    __attribute__((vector_size(FN(piece_lanes) * sizeof(REAL)), aligned(sizeof(REAL))));
typedef FN(lane_int) FN(piece_mask)
    __attribute__((vector_size(sizeof(FN(piece))), aligned(sizeof(REAL))));

typedef REAL FN(few) __attribute__((vector_size(16), aligned(sizeof(REAL))));

INLINE REAL FN(few_total)(FN(few) a)
{
    enum { FEW = sizeof a / sizeof(REAL) };
    return FEW == 2 ? a[0] + a[1] : (a[0] + a[FEW - 2]) + (a[1] + a[FEW - 1]);
}

INLINE T FN(term)(nz_type format, const void *values, int64_t p, const void *x, int64_t j,
                  REAL sign)
{
    return FN(times)(FN(mirror)(FN(read)(format, values, p), sign), FN(read)(format, x, j));
}

/* Two columns are loaded as one. */
INLINE REAL FN(unknown_of_pair)(const REAL *x, const int32_t *col, int k)
{
    uint64_t both = 0;
    memcpy(&both, col + (k & -2), sizeof both);
    return x[k % 2 == (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__) ? (uint32_t)both : both >> 32];
}

INLINE FN(piece) FN(gather)(const REAL *x, const int32_t *col)
{
    FN(piece) got = {0};
    UNROLLED_FOR (int k = 0; k < FN(piece_lanes); k++)
        got[k] = FN(unknown_of_pair)(x, col, k);
    return got;
}

/* Asks for later entries, in step with the use of `count` from entry p on. */
INLINE void FN(fetch_entries)(nz_type format, const void *values, const int32_t *col, fetching lead,
                              int64_t p, int64_t count, int rows)
{
    if (!lead.is_on)
        return;
    p += lead.entries;
    for (int64_t at = 0; at < count; at += 64 / sizeof *col)
        FN(fetch_stream)(col, (p + at) * (int64_t)sizeof *col);
    for (int64_t at = 0; at < FN(bytes)(format, rows * count * PARTS); at += 64)
        FN(fetch_stream)(values, FN(bytes)(format, rows * p * PARTS) + at);
}

INLINE void FN(fetch_unknowns)(const REAL *x, const int32_t *col, fetching lead)
{
    UNROLLED_FOR (int k = 0; k < NZ_PACK * lead.with_unknowns; k++)
        __builtin_prefetch(x + col[k + UNKNOWNS_AHEAD]);
}

/* For consecutive rows that have the same columns. The last pack overlaps the entries
 * before, and drops the products that it repeats. */
INLINE void FN(long_sums)(nz_type format, const REAL *values, const int32_t *col, const REAL *x,
                          int64_t length, int rows, fetching lead, REAL *sums)
{
    static const FN(lane_int) fresh[2 * NZ_PACK] = {[NZ_PACK] = -1, -1, -1, -1, -1, -1, -1, -1};
    FN(piece) sum[NZ_MOST_TWINS][FN(pieces)];
    UNROLLED_FOR (int k = 0; k < rows * FN(pieces); k++)
        sum[k / FN(pieces)][k % FN(pieces)] = (FN(piece)){0};
    int64_t p = 0;
    for (; p + NZ_PACK < length; p += NZ_PACK) {
        FN(fetch_entries)(format, values, col, lead, p, NZ_PACK, rows);
        FN(fetch_unknowns)(x, col + p, lead);
        UNROLLED_FOR (int v = 0, k = 0; v < FN(pieces); v++, k += FN(piece_lanes)) {
            const FN(piece) got = FN(gather)(x, col + p + k);
            UNROLLED_FOR (int r = 0; r < rows; r++)
                sum[r][v] += *(const FN(piece) *)(values + r * length + p + k) * got;
        }
    }
    FN(fetch_entries)(format, values, col, lead, p, NZ_PACK, rows);
    FN(fetch_unknowns)(x, col + length - NZ_PACK, lead);
    UNROLLED_FOR (int v = 0, k = 0; v < FN(pieces); v++, k += FN(piece_lanes)) {
        const FN(piece) got = FN(gather)(x, col + length - NZ_PACK + k);
        const FN(piece_mask) kept = *(const FN(piece_mask) *)(fresh + (length - p) + k);
        UNROLLED_FOR (int r = 0; r < rows; r++) {
            const FN(piece) last = *(const FN(piece) *)(values + (r + 1) * length - NZ_PACK + k);
            sum[r][v] += (FN(piece))(kept & (FN(piece_mask))(last * got));
        }
    }
    UNROLLED_FOR (int r = 0; r < rows; r++) {
        UNROLLED_FOR (int v = 1; v < FN(pieces); v++)
            sum[r][0] += sum[r][v];
        FN(few) halves[2];
        memcpy(halves, &sum[r][0], sizeof(FN(piece)));
        sums[r] =
            FN(few_total)(sizeof(FN(piece)) > sizeof(FN(few)) ? halves[0] + halves[1] : halves[0]);
    }
}

/* For a constant length. */
INLINE REAL FN(short_sum)(const REAL *values, const int32_t *col, const REAL *x, int length)
{
    enum { FEW = sizeof(FN(few)) / sizeof(REAL) };
    const int whole = length < 4 ? 0 : length - length % FEW;
    FN(few) sum = {0};
    UNROLLED_FOR (int p = 0; p < whole; p += FEW) {
        FN(few) got = {0};
        UNROLLED_FOR (int k = 0; k < FEW; k++)
            got[k] = FN(unknown_of_pair)(x, col + p, k);
        sum += *(const FN(few) *)(values + p) * got;
    }
    REAL total = FN(few_total)(sum);
    UNROLLED_FOR (int p = whole; p < length; p++)
        total += values[p] * x[col[p]];
    return total;
}

typedef REAL FN(pair) __attribute__((vector_size(2 * sizeof(REAL)), aligned(sizeof(REAL))));

/* Each value times the real part of its unknown, and times the imaginary one, are summed apart. */
INLINE T FN(complex_sum)(nz_type format, const FN(pair) * values, const int32_t *col, const REAL *x,
                         int64_t length, fetching lead, REAL sign)
{
    FN(pair) by[2][2] = {0};
    int64_t p = 0;
    for (; p + 2 <= length; p += 2) {
        FN(fetch_entries)(format, values, col, lead, p, 2, 1);
        UNROLLED_FOR (int k = 0; k < 4; k++)
            by[k / 2][k % 2] += values[p + k / 2] * x[2 * (int64_t)col[p + k / 2] + k % 2];
    }
    if (p < length)
        UNROLLED_FOR (int k = 0; k < 2; k++)
            by[0][k] += values[p] * x[2 * (int64_t)col[p] + k];
    const FN(pair) by_re = by[0][0] + by[1][0], by_im = by[0][1] + by[1][1];
    return FN(scalar)(by_re[0] - sign * by_im[1], by_im[0] + sign * by_re[1]);
}

INLINE T FN(row_sum)(nz_type format, const void *values, const int32_t *col, const void *x,
                     int64_t length, fetching lead, REAL sign)
{
    if (IS_COMPLEX)
        return FN(complex_sum)(format, values, col, x, length, lead, sign);
    T sum[2] = {0};
    if (!nz_is_half(format) && length > SHORT_ROW) {
        FN(long_sums)(format, values, col, x, length, 1, lead, (REAL *)sum);
        return sum[0];
    }
    FN(fetch_entries)(format, values, col, lead, 0, 1, 1);
    int64_t p = 0;
    for (; p + 2 <= length; p += 2)
        UNROLLED_FOR (int k = 0; k < 2; k++)
            sum[k] += FN(term)(format, values, p + k, x, col[p + k], sign);
    if (p < length)
        sum[0] += FN(term)(format, values, p, x, col[p], sign);
    return sum[0] + sum[1];
}

/* Exchanges ever smaller blocks across the diagonal. */
INLINE void FN(transpose)(reals *v)
{
    const ints lane = FN(lane_numbers)();
    UNROLLED_FOR (int side = LANES / 2; side > 0; side /= 2)
        UNROLLED_FOR (int r = 0; r < LANES; r++) {
            if (r & side)
                continue;
            const ints from = lane + (((lane & side) != 0) & (LANES - side));
            const reals upper = FN(shuffle)(v[r], v[r + side], from);
            v[r + side] = FN(shuffle)(v[r], v[r + side], from + side);
            v[r] = upper;
        }
}

/* Adds `count` entries, from entry p on, of LANES shifted rows. Transposed, each vector of values
 * meets consecutive unknowns. */
INLINE void FN(add_square)(nz_type format, const char *values, const int32_t *col, const char *x,
                           int64_t length, int64_t p, int count, reals *sum)
{
    reals v[LANES];
    UNROLLED_FOR (int r = 0; r < LANES; r++) {
        FN(fetch_stream)(values, FN(bytes)(format, p * LANES + r * count));
        v[r] = FN(load)(format, FN(entry_at)(format, values, r * length + p), count);
    }
    FN(transpose)(v);
    UNROLLED_FOR (int k = 0; k < LANES; k++)
        if (k < count)
            sum[k % 2] += v[k] * FN(load)(format, FN(entry_at)(format, x, col[p + k]), LANES);
}

/* For LANES consecutive rows of reals, of which the first has these columns. */
INLINE reals FN(shifted_sums)(nz_type format, const char *values, const int32_t *col, const char *x,
                              int64_t length)
{
    reals sum[2] = {0};
    int64_t p = 0;
    for (; p + LANES <= length; p += LANES)
        FN(add_square)(format, values, col, x, length, p, LANES, sum);
    if (p < length)
        FN(add_square)(format, values, col, x, length, p, (int)(length - p), sum);
    return sum[0] + sum[1];
}
