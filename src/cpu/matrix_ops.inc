/* The typed loops of matrix_ops.c. Each works on a range of rows or cells. The hot ones are inlined
 * into their callers once for each usual case, whose flags are then constants. */
#if IS_COMPLEX
#define NARROW float complex
#define MODULUS(x) complex_modulus(x)
#else
#define NARROW float
#define MODULUS(x) fabs((double)(x))
#endif

static void FN(combine_rows)(void *argument, int64_t begin, int64_t end)
{
    enum { TILE = 256 }; /* rows whose cache lines last from one column to the next */
    const combine_job job = *(const combine_job *)argument;
    const nz_dense from = job.from, to = job.to;
    bool plain = is_copy(&job);
    if (plain && to.cols == 1 && from.row_stride == 1 && to.row_stride == 1 && end > begin) {
        memmove((T *)to.data + begin, (const T *)from.data + begin,
                (size_t)(end - begin) * sizeof(T));
        return;
    }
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
            nz_raise_by_rank(&norm,
                             MODULUS(((const T *)x.data)[i * x.row_stride + j * x.col_stride]));
        nz_merge_maximum(&job->norms[j], norm, false);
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

/* Or by ones. */
static void FN(scale_by_diagonal)(void *argument, int64_t begin, int64_t end)
{
    const nz_rescale_job *job = argument;
    const nz_operand a = *job->a;
    for (int32_t i = (int32_t)begin; i < end; i++) {
        int64_t p = job->rule == NZ_SCALE_DIAGONAL ? nz_csr_entry(&a.csr, i, i) : -1;
        double size = p < 0 ? 0 : MODULUS(((const T *)a.values)[nz_value_place(&a, p, i)]);
        job->new_scale[i] = nz_next_scale(job->rule, 1, size);
    }
}

/* NOLINTBEGIN(bugprone-branch-clone,misc-redundant-expression): alike in single precision */
INLINE void FN(set_work)(void *work, bool narrow, int64_t k, WIDE value)
{
    if (narrow)
        ((NARROW *)work)[k] = (NARROW)value;
    else
        ((T *)work)[k] = (T)value;
}

INLINE WIDE FN(work_entry)(const void *work, bool narrow, int64_t k)
{
    return narrow ? (WIDE)((const NARROW *)work)[k] : (WIDE)((const T *)work)[k];
}
/* NOLINTEND(bugprone-branch-clone,misc-redundant-expression) */

/* `single` promises one column, not narrowed. */
INLINE void FN(gather_range)(const nz_permute_job *shared, bool single, int64_t begin, int64_t end)
{
    const nz_permute_job job = *shared;
    const nz_dense from = job.vectors;
    int64_t width = single ? 1 : from.cols;
    bool narrow = !single && job.narrow;
    for (int64_t p = begin; p < end; p++) {
        int32_t i = job.order[p];
        const T *row = (const T *)from.data + i * from.row_stride;
        double scale = nz_multiplier(job.scale, job.undo, i);
        int64_t first = p * (width + job.probe);
        for (int64_t j = 0; j < width; j++) {
            WIDE value = row[j * from.col_stride] * job.check->factor[j] * scale;
            FN(set_work)(job.work, narrow, first + j, job.conjugate ? CONJ(value) : value);
        }
        if (job.probe) {
            double entry = nz_probe_entry(i) * nz_multiplier(NULL, job.undo, i);
            FN(set_work)(job.work, narrow, first + width, entry);
        }
    }
}

/* Goes by the rows that it writes if it can, so that threads do not write to the same lines. */
INLINE void FN(scatter_range)(const nz_permute_job *shared, bool single, int64_t begin, int64_t end)
{
    const nz_permute_job job = *shared;
    const nz_dense to = job.vectors;
    int64_t width = single ? 1 : to.cols;
    bool narrow = !single && job.narrow;
    double probe = 0;
    for (int64_t k = begin; k < end; k++) {
        int32_t i = job.position ? (int32_t)k : job.order[k];
        int64_t p = job.position ? job.position[k] : k;
        T *row = (T *)to.data + i * to.row_stride;
        double scale = nz_multiplier(job.scale, job.undo, i);
        int64_t first = p * (width + job.probe);
        for (int64_t j = 0; j < width; j++) {
            WIDE value = FN(work_entry)(job.work, narrow, first + j);
            value = job.conjugate ? CONJ(value) : value;
            if (!job.correction)
                row[j * to.col_stride] = (T)(value * scale);
            else if (job.active >> j & 1)
                row[j * to.col_stride] =
                    (T)(row[j * to.col_stride] +
                        value * scale * nz_inverse_power(job.check->factor[j]));
        }
        if (job.probe)
            nz_raise_by_rank(&probe, MODULUS(FN(work_entry)(job.work, narrow, first + width)) *
                                         nz_multiplier(NULL, job.undo, i));
    }
    if (job.probe)
        nz_merge_maximum(&job.check->probe, probe, end - begin == to.rows);
}

INLINE void FN(permute_plainly)(const nz_permute_job *job, bool gather, int64_t begin, int64_t end)
{
    const T *from = gather ? job->vectors.data : job->work;
    T *to = gather ? job->work : job->vectors.data;
    const int32_t *source = gather ? job->order : job->position;
    const double *scale = job->scale;
#pragma GCC unroll 4
    for (int64_t k = begin; k < end; k++)
        to[k] = scale ? (T)(from[source[k]] * scale[gather ? source[k] : k]) : from[source[k]];
}

static void FN(gather_rows)(void *argument, int64_t begin, int64_t end)
{
    const nz_permute_job *job = argument;
    if (is_plain(job))
        FN(permute_plainly)(job, true, begin, end);
    else if (job->vectors.cols == 1 && !job->narrow)
        FN(gather_range)(job, true, begin, end);
    else
        FN(gather_range)(job, false, begin, end);
}

static void FN(scatter_rows)(void *argument, int64_t begin, int64_t end)
{
    const nz_permute_job *job = argument;
    if (is_plain(job))
        FN(permute_plainly)(job, false, begin, end);
    else if (job->vectors.cols == 1 && !job->narrow)
        FN(scatter_range)(job, true, begin, end);
    else
        FN(scatter_range)(job, false, begin, end);
}

#undef NARROW
#undef MODULUS
