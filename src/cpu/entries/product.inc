/* T is the type of A, except in finish_rows, where it is that of C. Functions that return a bool
 * give false at a faulty index. */

#include "cpu/kernels/simd.inc"

INLINE T FN(value)(const T *values, uint64_t k, bool conjugate)
{
    return IS_COMPLEX && conjugate ? CONJ(values[k]) : values[k];
}

/* A pass takes a strip of `width` columns, which is a constant, from rows `pitch` apart. */
typedef struct {
    int width;
    int64_t pitch;
    bool wide;
    T *sums;
    const T *b;
} FN(strip);

INLINE void FN(add_term)(T *restrict sums, T a, const T *restrict x, int width)
{
    if (width % 2) {
        UNROLLED_FOR (int j = 0; j < width; j++)
            sums[j] += FN(times)(a, x[j]);
        return;
    }
#pragma omp simd
    for (int j = 0; j < width; j++)
        sums[j] += FN(times)(a, x[j]);
}

INLINE bool FN(sum_rows)(const nz_entries_job *job, share own, window *w, FN(strip) s)
{
    const void *start = job->row, *col = job->col;
    const T *values = job->values.data;
    const uint64_t entries = (uint64_t)job->values.rows, cols = (uint64_t)job->cols;
    const bool conjugate = job->conjugate;
    w->first = own.first, w->past = own.past;
    uint64_t k = index_at(start, s.wide, own.first);
    for (int64_t i = own.first; i < own.past; i++) {
        const uint64_t end = index_at(start, s.wide, i + 1);
        if (end < k || end > entries)
            return false;
        T sums[WIDEST_STRIP] = {0};
        for (; k < end; k++) {
            const uint64_t j = index_at(col, s.wide, k);
            if (j >= cols)
                return false;
            FN(add_term)(sums, FN(value)(values, k, conjugate), s.b + j * s.pitch, s.width);
        }
        UNROLLED_FOR (int j = 0; j < s.width; j++)
            s.sums[i * s.pitch + j] = sums[j];
    }
    return true;
}

INLINE bool FN(scatter_columns)(const nz_entries_job *job, share own, window *w, FN(strip) s)
{
    const void *start = job->col, *row = job->row;
    const T *values = job->values.data;
    const uint64_t entries = (uint64_t)job->values.rows;
    const bool conjugate = job->conjugate;
    span cleared = span_of(w);
    uint64_t k = index_at(start, s.wide, own.first);
    for (int64_t j = own.first; j < own.past; j++) {
        const uint64_t end = index_at(start, s.wide, j + 1);
        if (end < k || end > entries)
            return false;
        const T *b = s.b + j * s.pitch, single = *b, *x = s.width == 1 ? &single : b;
        for (; k < end; k++) {
            const uint64_t i = index_at(row, s.wide, k);
            if (!admits(job, w, &cleared, i))
                return false;
            FN(add_term)(s.sums + i * s.pitch, FN(value)(values, k, conjugate), x, s.width);
        }
    }
    return true;
}

INLINE bool FN(scatter_entries)(const nz_entries_job *job, share own, window *w, FN(strip) s)
{
    const void *row = job->row, *col = job->col;
    const T *values = job->values.data;
    const uint64_t cols = (uint64_t)job->cols;
    const bool conjugate = job->conjugate;
    span cleared = span_of(w);
    for (int64_t k = own.begin; k < own.end; k++) {
        const uint64_t i = index_at(row, s.wide, k), j = index_at(col, s.wide, k);
        if (j >= cols || !admits(job, w, &cleared, i))
            return false;
        const T a = FN(value)(values, k, conjugate);
        FN(add_term)(s.sums + i * s.pitch, a, s.b + j * s.pitch, s.width);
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
    if (p->width == 1 && !job->wide)
        return FN(sum_strip)(job, own, w, (FN(strip)){1, 1, false, w->sums, job->b.data});
    return (IS_COMPLEX ||
            (FN(sum_strips)(p, own, w, WIDEST_STRIP, &next) &&
             FN(sum_strips)(p, own, w, 4, &next) && FN(sum_strips)(p, own, w, 3, &next))) &&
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

INLINE void FN(write_out)(const nz_entries_job *job, const T *restrict sums, int64_t count, T *c,
                          int64_t step)
{
    const T alpha = FN(scalar)((REAL)job->alpha.re, (REAL)job->alpha.im);
    const T beta = FN(scalar)((REAL)job->beta.re, (REAL)job->beta.im);
    const bool reads = job->beta.re != 0 || job->beta.im != 0;
    for (int64_t k = 0; !reads && k < count; k++)
        c[k * step] = FN(times)(alpha, sums[k]);
    for (int64_t k = 0; reads && k < count; k++)
        c[k * step] = FN(times)(alpha, sums[k]) + FN(times)(beta, c[k * step]);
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
