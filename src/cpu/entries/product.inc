/* T is the type of A, except in finish_rows, where it is that of C. Functions that return a bool
 * give false at a faulty index. */

#include "cpu/kernels/simd.inc"

/* A pass takes a strip of `width` columns, which is a constant, from rows `pitch` apart. */
typedef struct {
    int width;
    int64_t pitch;
    bool wide;
    T *sums;
    const T *b;
} FN(strip);

/* A row of a strip, as reals. */
typedef struct {
    REAL at[WIDEST_STRIP * PARTS];
} FN(row);

/* memcpy would store halves of the vectors that are loaded next, which stalls them. */
INLINE void FN(copy_reals)(REAL *restrict to, const REAL *restrict from, int count)
{
    UNROLLED_FOR (int j = 0; j < count; j++)
        to[j] = from[j];
}

/* sums += a x, for so many reals. */
INLINE void FN(add_multiple)(REAL *restrict sums, REAL a, const REAL *restrict x, int count)
{
    if (count % 2) {
        UNROLLED_FOR (int j = 0; j < count; j++)
            sums[j] += a * x[j];
        return;
    }
#pragma omp simd
    for (int j = 0; j < count; j++)
        sums[j] += a * x[j];
}

/* What the imaginary part of a value multiplies: i x, or -i x if the values are conjugated. */
INLINE void FN(turn)(REAL *restrict turned, const REAL *restrict x, int width, REAL sign)
{
    UNROLLED_FOR (int j = 0; j < 2 * width * IS_COMPLEX; j += 2)
        turned[j] = -sign * x[j + 1], turned[j + 1] = sign * x[j];
}

INLINE void FN(add_term)(REAL *restrict sums, const T *a, const REAL *restrict x,
                         const REAL *restrict turned, int width)
{
    if (!IS_COMPLEX) {
        FN(add_multiple)(sums, RE(*a), x, width);
        return;
    }
    const REAL re = RE(*a), im = IM(*a);
#pragma omp simd
    for (int j = 0; j < 2 * width; j++)
        sums[j] += re * x[j] + im * turned[j];
}

/* Adds entry k to a row's sums, of which those by imaginary parts are kept apart. */
INLINE bool FN(gather_entry)(const nz_entries_job job, FN(strip) s, uint64_t k, FN(row) * by)
{
    const uint64_t j = index_at(job.col, s.wide, k);
    if (__builtin_expect(j >= (uint64_t)job.cols, 0))
        return false;
    UNROLLED_FOR (int part = 0; part < PARTS; part++)
        FN(add_multiple)
    (by[part].at, ((const REAL *)job.values.data)[k * PARTS + part],
     (const REAL *)(s.b + j * s.pitch), s.width * PARTS);
    return true;
}

INLINE bool FN(sum_rows)(const nz_entries_job *given, share own, window *w, FN(strip) s)
{
    const nz_entries_job job = *given;
    const int count = s.width * PARTS, ways = s.width == 1 ? 2 : 1;
    w->first = own.first, w->past = own.past;
    uint64_t k = index_at(job.row, s.wide, own.first);
    for (int64_t i = own.first; i < own.past; i++) {
        const uint64_t end = index_at(job.row, s.wide, i + 1);
        if (end < k || end > (uint64_t)job.values.rows)
            return false;
        FN(row) by[2][PARTS], turned;
        UNROLLED_FOR (int v = 0; v < ways * PARTS; v++)
            UNROLLED_FOR (int j = 0; j < count; j++)
                by[v / PARTS][v % PARTS].at[j] = 0;
        for (; k + ways <= end; k += ways)
            UNROLLED_FOR (int v = 0; v < ways; v++)
                if (!FN(gather_entry)(job, s, k + v, by[v]))
                    return false;
        if (ways > 1 && k < end && !FN(gather_entry)(job, s, k++, by[0]))
            return false;
        UNROLLED_FOR (int part = 0; part < PARTS * (ways - 1); part++)
            FN(add_multiple)(by[0][part].at, 1, by[1][part].at, count);
        FN(turn)(turned.at, by[0][IS_COMPLEX].at, s.width, job.conjugate ? -1 : 1);
        REAL *sums = (REAL *)(s.sums + i * s.pitch);
        UNROLLED_FOR (int j = 0; j < count; j++)
            sums[j] = IS_COMPLEX ? by[0][0].at[j] + turned.at[j] : by[0][0].at[j];
    }
    return true;
}

INLINE bool FN(scatter_columns)(const nz_entries_job *job, share own, window *w, FN(strip) s)
{
    const void *start = job->col, *row = job->row;
    const T *values = job->values.data;
    const REAL sign = job->conjugate ? -1 : 1;
    const uint64_t last = index_at(start, s.wide, own.past);
    uint64_t k = index_at(start, s.wide, own.first), checked = k;
    if (last < k || last > (uint64_t)job->values.rows)
        return false;
    for (int64_t j = own.first; j < own.past; j++) {
        const uint64_t end = index_at(start, s.wide, j + 1);
        if (end < k)
            return false;
        if (__builtin_expect(end > checked, 0)) {
            const int64_t begin = (int64_t)checked;
            checked = NZ_MIN(end + PIECE, last);
            if (end > last || !admit_rows(job, w, begin, (int64_t)checked))
                return false;
        }
        FN(row) x, turned;
        FN(copy_reals)(x.at, (const REAL *)(s.b + j * s.pitch), s.width * PARTS);
        FN(turn)(turned.at, x.at, s.width, sign);
        for (; s.width == 1 && k + 2 <= end; k += 2) {
            const uint64_t i = index_at(row, s.wide, k), next = index_at(row, s.wide, k + 1);
            FN(add_term)((REAL *)(s.sums + i * s.pitch), values + k, x.at, turned.at, 1);
            FN(add_term)((REAL *)(s.sums + next * s.pitch), values + k + 1, x.at, turned.at, 1);
        }
        for (; k < end; k++)
            FN(add_term)
        ((REAL *)(s.sums + index_at(row, s.wide, k) * s.pitch), values + k, x.at, turned.at,
         s.width);
    }
    return true;
}

/* Adds `count` entries that lie `apart`. Their indices are loaded before any sum is stored. */
INLINE void FN(scatter_some)(const nz_entries_job job, FN(strip) s, int64_t first, int count,
                             int64_t apart)
{
    uint64_t i[TURNS], j[TURNS];
    UNROLLED_FOR (int k = 0; k < count; k++) {
        i[k] = index_at(job.row, s.wide, first + k * apart);
        j[k] = index_at(job.col, s.wide, first + k * apart);
    }
    UNROLLED_FOR (int k = 0; k < count; k++) {
        const REAL *x = (const REAL *)(s.b + j[k] * s.pitch);
        FN(row) turned;
        FN(turn)(turned.at, x, s.width, job.conjugate ? -1 : 1);
        FN(add_term)
        ((REAL *)(s.sums + i[k] * s.pitch), (const T *)job.values.data + first + k * apart, x,
         turned.at, s.width);
    }
}

/* Neighbouring entries often wait for the same sum, so the stretches of a whole piece take turns.
 */
INLINE bool FN(scatter_entries)(const nz_entries_job *given, share own, window *w, FN(strip) s)
{
    const nz_entries_job job = *given;
    const int turns = s.width == 1 ? TURNS : 2;
    for (int64_t begin = own.begin; begin < own.end; begin += PIECE) {
        const int64_t end = NZ_MIN(begin + PIECE, own.end);
        if (span_of(job.col, s.wide, begin, end).past > job.cols ||
            !admit_rows(given, w, begin, end))
            return false;
        if (end - begin == PIECE)
            for (int64_t k = begin; k < begin + PIECE / turns; k++)
                FN(scatter_some)(job, s, k, turns, PIECE / turns);
        else
            for (int64_t k = begin; k < end; k++)
                FN(scatter_some)(job, s, k, 1, 0);
    }
    return true;
}

INLINE bool FN(sum_strip)(const nz_entries_job *job, share own, window *w, FN(strip) s)
{
    return job->format == NZ_CSR   ? FN(sum_rows)(job, own, w, s)
           : job->format == NZ_CSC ? FN(scatter_columns)(job, own, w, s)
                                   : FN(scatter_entries)(job, own, w, s);
}

/* Takes as many strips of this width as fit, from column *next on. */
INLINE bool FN(sum_strips)(const product *p, share own, window *w, int width, int64_t *next)
{
    for (; *next + width <= p->width; *next += width) {
        const FN(strip) s = {width, p->width, p->job->wide, (T *)w->sums + *next,
                             (const T *)p->job->b.data + *next};
        if (!FN(sum_strip)(p->job, own, w, s))
            return false;
    }
    return true;
}

NZ_CLONED static bool FN(sum_share)(const product *p, share own, window *w)
{
    const nz_entries_job *job = p->job;
    int64_t next = 0;
    if (p->width == 1)
        return job->wide
                   ? FN(sum_strip)(job, own, w, (FN(strip)){1, 1, true, w->sums, job->b.data})
                   : FN(sum_strip)(job, own, w, (FN(strip)){1, 1, false, w->sums, job->b.data});
    return FN(sum_strips)(p, own, w, WIDEST_STRIP, &next) && FN(sum_strips)(p, own, w, 4, &next) &&
           (IS_COMPLEX || FN(sum_strips)(p, own, w, 3, &next)) &&
           FN(sum_strips)(p, own, w, 2, &next) && FN(sum_strips)(p, own, w, 1, &next);
}

/* The sums of all parts, from scalar `begin` to `end`: those of one part, or else in `tile`. */
INLINE const T *FN(sum_of_parts)(const product *p, int64_t begin, int64_t end, T *restrict tile)
{
    const int64_t cols = p->job->c.cols;
    const T *whole = NULL;
    int met = 0;
    for (const window *w = p->windows; w < p->windows + p->parts; w++) {
        met += w->first * cols < end && begin < w->past * cols;
        whole = w->first * cols <= begin && end <= w->past * cols ? w->sums : whole;
    }
    if (met == 1 && whole)
        return whole + begin;
    memset(tile, 0, (size_t)(end - begin) * sizeof *tile);
    for (const window *w = p->windows; w < p->windows + p->parts; w++) {
        const T *sums = w->sums;
        const int64_t past = NZ_MIN(end, w->past * cols);
        for (int64_t k = NZ_MAX(begin, w->first * cols); k < past; k++)
            tile[k - begin] += sums[k];
    }
    return tile;
}

/* A real coefficient keeps the two parts apart, so that an infinite one makes no NaN of the other.
 */
INLINE T FN(scaled)(T coefficient, T x, bool is_real)
{
    return is_real ? RE(coefficient) * x : FN(times)(coefficient, x);
}

INLINE void FN(write_out)(const nz_entries_job *job, const T *restrict sums, int64_t count, T *c,
                          int64_t step)
{
    const T alpha = FN(scalar)((REAL)job->alpha.re, (REAL)job->alpha.im);
    const T beta = FN(scalar)((REAL)job->beta.re, (REAL)job->beta.im);
    const bool reads = job->beta.re != 0 || job->beta.im != 0;
    const bool by_reals = job->alpha.im == 0 && job->beta.im == 0;
    for (int64_t k = 0; !reads && k < count; k++)
        c[k * step] = FN(scaled)(alpha, sums[k], by_reals);
    for (int64_t k = 0; reads && k < count; k++)
        c[k * step] =
            FN(scaled)(alpha, sums[k], by_reals) + FN(scaled)(beta, c[k * step], by_reals);
}

NZ_CLONED static void FN(finish_rows)(void *argument, int64_t first, int64_t past)
{
    const product *p = argument;
    const nz_dense c = p->job->c;
    const bool is_packed = (c.col_stride == 1 || c.cols == 1) && c.row_stride == c.cols;
    T tile[TILE], *data = c.data;
    for (int64_t begin = first * c.cols; begin < past * c.cols; begin += TILE) {
        const int64_t end = NZ_MIN(begin + TILE, past * c.cols);
        const T *sums = FN(sum_of_parts)(p, begin, end, tile);
        if (is_packed)
            FN(write_out)(p->job, sums, end - begin, data + begin, 1);
        else
            for (int64_t k = begin, i = k / c.cols, j = k % c.cols, count; k < end; i++, j = 0) {
                count = NZ_MIN(c.cols - j, end - k);
                T *row = data + i * c.row_stride + j * c.col_stride;
                FN(write_out)(p->job, sums + (k - begin), count, row, c.col_stride);
                k += count;
            }
    }
}
