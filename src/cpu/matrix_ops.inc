/* The typed loops of matrix_ops.c. Each works on a range of rows or cells. The hot ones are inlined
 * into their callers once for each usual case, whose flags are then constants. */
#if IS_COMPLEX
#define NARROW float complex
#define MODULUS(x) complex_modulus(x)
#define PRODUCT(a, b) complex_product(a, b)
#else
#define NARROW float
#define MODULUS(x) fabs((double)(x))
#define PRODUCT(a, b) ((double)(a) * (b))
#endif
#define SPECIALIZED static inline __attribute__((always_inline))

static void FN(combine_rows)(void *argument, int64_t begin, int64_t end)
{
    enum { TILE = 256 }; /* rows whose cache lines last from one column to the next */
    const combine_job job = *(const combine_job *)argument;
    const nz_dense from = job.from, to = job.to;
    bool plain = from.type == to.type && job.alpha == 1 && !job.conjugate && !job.add;
    for (int64_t first = begin; first < end; first += TILE) {
        int64_t past = NZ_MIN(end, first + TILE);
        for (int64_t j = 0; j < to.cols; j++) {
            T *column = (T *)to.data + j * to.col_stride;
            for (int64_t i = first; plain && i < past; i++)
                column[i * to.row_stride] =
                    ((const T *)from.data)[i * from.row_stride + j * from.col_stride];
            for (int64_t i = first; !plain && i < past; i++) {
                WIDE term = job.alpha * (WIDE)read_any(from, i, j);
                term = job.conjugate ? CONJ(term) : term;
                column[i * to.row_stride] = (T)(job.add ? column[i * to.row_stride] + term : term);
            }
        }
    }
}

static void FN(measure_rows)(void *argument, int64_t begin, int64_t end)
{
    const norms_job *job = argument;
    const nz_dense x = job->x;
    for (int64_t j = 0; j < x.cols; j++) {
        double norm = 0;
        for (int64_t i = begin; i < end; i++)
            raise_to(&norm, MODULUS(((const T *)x.data)[i * x.row_stride + j * x.col_stride]));
        merge_maxima(&job->norms[j], &norm, sizeof norm, false);
    }
}

static inline T FN(source_value)(nz_dense entries, int64_t source)
{
    if (source == NZ_NO_SOURCE)
        return 0;
    T value = ((const T *)entries.data)[(source >> 1) * entries.row_stride];
    return source & 1 ? CONJ(value) : value;
}

static void FN(assemble_cells)(void *argument, int64_t begin, int64_t end)
{
    const assemble_job job = *(const assemble_job *)argument;
    const int64_t *start = job.map.start, *source = job.map.source;
    T *values = job.values;
    for (int64_t k = begin; !start && k < end; k++)
        values[k] = FN(source_value)(job.entries, source ? source[k] : 2 * k);
    for (int64_t k = begin; start && k < end; k++) {
        WIDE sum = 0;
        for (int64_t p = start[k]; p < start[k + 1]; p++)
            sum += FN(source_value)(job.entries, source[p]);
        values[k] = (T)sum;
    }
}

static void FN(shift_rows)(void *argument, int64_t begin, int64_t end)
{
    const shift_job *job = argument;
    for (int32_t i = (int32_t)begin; i < end; i++) {
        T *diagonal = (T *)job->values + nz_csr_find(&job->a, i, i);
        *diagonal = (T)(*diagonal + creal(read_any(job->shift, i, 0)));
    }
}

SPECIALIZED T FN(entry)(const nz_operand *a, bool transposed, int64_t p)
{
    return ((const T *)a->values)[transposed ? a->origin[a->csr.col[p]] + a->offset[p] : p];
}

SPECIALIZED WIDE FN(mirror_image)(const nz_survey_job *job, nz_mirror mirror, int64_t p)
{
    const T *values = job->a.values;
    int32_t j = job->a.csr.col[p];
    if (mirror == NZ_MIRROR_LOOK_UP)
        return values[job->a.csr.start[j] + job->mirror_offset[p]];
    return values[p];
}

static bool FN(row_is_finite)(const nz_operand *a, int32_t i)
{
    for (int64_t p = a->csr.start[i]; p < a->csr.start[i + 1]; p++) {
        T value = FN(entry)(a, a->origin != NULL, p);
        if (!isfinite(RE(value)) || !isfinite(IM(value)))
            return false;
    }
    return true;
}

/* Stores through these cannot change the matrix or its scales. */
typedef struct {
    T *restrict copy, *restrict scaled;
    NARROW *restrict narrow;
} FN(outputs);

SPECIALIZED void FN(survey_range)(const nz_survey_job *shared, bool transposed, nz_mirror mirror,
                                  bool with_diagonal, FN(outputs) to, int32_t begin, int32_t end)
{
    const nz_survey_job job = *shared;
    const nz_operand a = job.a;
    nz_survey survey = {0};
    for (int32_t i = begin; i < end; i++) {
        nz_row_summary row = {.scale = a.row_scale[i]};
        int64_t past = a.csr.start[i + 1];
        for (int64_t p = a.csr.start[i]; p < past; p++) {
            int32_t j = a.csr.col[p];
            T value = FN(entry)(&a, transposed, p);
            double col_scale = a.col_scale[j], size = MODULUS(value);
            WIDE scaled = value * row.scale * col_scale;
            double scaled_size = IS_COMPLEX ? size * row.scale * col_scale : fabs(RE(scaled));
            row.sum += size;
            row.scaled_sum += scaled_size;
            nz_raise(&row.peak, scaled_size);
            if (with_diagonal && j == i) {
                row.diagonal = scaled_size;
                row.positive = RE(value) > 0;
            }
            if (to.copy)
                to.copy[p] = value;
            if (to.scaled)
                to.scaled[p] = (T)scaled;
            if (to.narrow)
                to.narrow[p] = (NARROW)scaled;
            if (mirror == NZ_MIRROR_NONE)
                continue;
            WIDE image = FN(mirror_image)(&job, mirror, p);
            if (IS_COMPLEX || __builtin_expect(value != image, 0)) {
                nz_raise(&row.asymmetry, ABS1(value - image) * row.scale * col_scale);
                nz_raise(&row.non_hermitian, ABS1(value - CONJ(image)) * row.scale * col_scale);
            }
        }
        row.finite = row.sum < INFINITY || FN(row_is_finite)(&shared->a, i);
        nz_note_row(&survey, &row, a.csr.rows - i);
        if (with_diagonal)
            nz_note_diagonal(&survey, &row, a.csr.rows - i);
    }
    merge_maxima(job.survey, &survey, sizeof survey, end - begin == a.csr.rows);
}

static void FN(survey_rows)(void *argument, int64_t begin, int64_t end)
{
    const nz_survey_job *job = argument;
    int32_t first = (int32_t)begin, past = (int32_t)end;
    nz_mirror mirror = job->mirror == NZ_MIRROR_SAME && !IS_COMPLEX ? NZ_MIRROR_NONE : job->mirror;
    FN(outputs) none = {0}, to = {job->copy, job->narrow ? NULL : job->scaled, NULL};
    if (job->a.origin && !job->diagonal) {
        FN(survey_range)(job, true, NZ_MIRROR_NONE, false, none, first, past);
    } else if (job->diagonal) {
        FN(survey_range)(job, job->a.origin != NULL, mirror, true, none, first, past);
    } else if (!job->narrow && mirror == NZ_MIRROR_NONE) {
        FN(survey_range)(job, false, NZ_MIRROR_NONE, false, to, first, past);
    } else if (!job->narrow && mirror == NZ_MIRROR_LOOK_UP) {
        FN(survey_range)(job, false, NZ_MIRROR_LOOK_UP, false, to, first, past);
    } else {
        to.narrow = job->narrow ? job->scaled : NULL;
        FN(survey_range)(job, false, mirror, false, to, first, past);
    }
}

static void FN(rescale_rows)(void *argument, int64_t begin, int64_t end)
{
    const rescale_job *job = argument;
    const nz_operand a = *job->a;
    bool by_peak = job->rule == NZ_SCALE_ROW || job->rule == NZ_SCALE_HALFWAY;
    for (int32_t i = (int32_t)begin; i < end; i++) {
        double size = 0;
        for (int64_t p = a.csr.start[i]; by_peak && p < a.csr.start[i + 1]; p++) {
            double entry = MODULUS(FN(entry)(&a, a.origin != NULL, p)) * a.col_scale[a.csr.col[p]];
            size = NZ_MAX(size, entry);
        }
        if (job->rule == NZ_SCALE_DIAGONAL) {
            int64_t p = nz_csr_find(&a.csr, i, i);
            if (p < a.csr.start[i + 1] && a.csr.col[p] == i)
                size = MODULUS(FN(entry)(&a, a.origin != NULL, p));
        }
        job->new_scale[i] = nz_next_scale(job->rule, by_peak ? a.row_scale[i] : 1, size);
    }
}

/* NOLINTBEGIN(bugprone-branch-clone,misc-redundant-expression): alike in single precision */
SPECIALIZED void FN(set_work)(void *work, bool narrow, int64_t k, WIDE value)
{
    if (narrow)
        ((NARROW *)work)[k] = (NARROW)value;
    else
        ((T *)work)[k] = (T)value;
}

SPECIALIZED WIDE FN(work_entry)(const void *work, bool narrow, int64_t k)
{
    return narrow ? (WIDE)((const NARROW *)work)[k] : (WIDE)((const T *)work)[k];
}
/* NOLINTEND(bugprone-branch-clone,misc-redundant-expression) */

/* `plain` promises one column, not narrowed, that is no correction. */
SPECIALIZED void FN(gather_range)(const nz_permute_job *shared, bool plain, int64_t begin,
                                  int64_t end)
{
    const nz_permute_job job = *shared;
    const nz_dense from = job.vectors;
    int64_t width = plain ? 1 : from.cols;
    bool narrow = !plain && job.narrow;
    for (int64_t p = begin; p < end; p++) {
        int32_t i = job.order[p];
        const T *row = (const T *)from.data + i * from.row_stride;
        double scale = nz_multiplier(job.scale, job.undo, i);
        int64_t first = p * (width + job.probe);
        for (int64_t j = 0; j < width; j++) {
            WIDE value = row[j * from.col_stride] * (plain ? 1 : job.check->factor[j]) * scale;
            FN(set_work)(job.work, narrow, first + j, job.conjugate ? CONJ(value) : value);
        }
        if (job.probe)
            FN(set_work)
        (job.work, narrow, first + width, nz_probe_entry(i) * nz_multiplier(NULL, job.undo, i));
    }
}

SPECIALIZED void FN(scatter_range)(const nz_permute_job *shared, bool plain, int64_t begin,
                                   int64_t end)
{
    const nz_permute_job job = *shared;
    const nz_dense to = job.vectors;
    int64_t width = plain ? 1 : to.cols;
    bool narrow = !plain && job.narrow, correction = !plain && job.correction;
    double probe = 0;
    for (int64_t p = begin; p < end; p++) {
        int32_t i = job.order[p];
        T *row = (T *)to.data + i * to.row_stride;
        double scale = nz_multiplier(job.scale, job.undo, i);
        int64_t first = p * (width + job.probe);
        for (int64_t j = 0; j < width; j++) {
            WIDE value = FN(work_entry)(job.work, narrow, first + j);
            value = job.conjugate ? CONJ(value) : value;
            if (!correction)
                row[j * to.col_stride] = (T)(value * scale);
            else if (job.active >> j & 1)
                row[j * to.col_stride] =
                    (T)(row[j * to.col_stride] +
                        value * scale * nz_inverse_power(job.check->factor[j]));
        }
        if (job.probe)
            raise_to(&probe, MODULUS(FN(work_entry)(job.work, narrow, first + width)) *
                                 nz_multiplier(NULL, job.undo, i));
    }
    if (job.probe)
        merge_maxima(&job.check->probe, &probe, sizeof probe, end - begin == to.rows);
}

static void FN(gather_rows)(void *job, int64_t begin, int64_t end)
{
    if (is_plain(job))
        FN(gather_range)(job, true, begin, end);
    else
        FN(gather_range)(job, false, begin, end);
}

static void FN(scatter_rows)(void *job, int64_t begin, int64_t end)
{
    if (is_plain(job))
        FN(scatter_range)(job, true, begin, end);
    else
        FN(scatter_range)(job, false, begin, end);
}

#include "cpu/residual.inc"

#undef NARROW
#undef MODULUS
#undef PRODUCT
#undef SPECIALIZED
