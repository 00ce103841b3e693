/* The residual and its norms; a part of matrix_ops.inc. */

/* sum = the entries [first, past) times x, and size += the magnitudes of the terms. */
SPECIALIZED void FN(multiply_piece)(const nz_operand *a, bool transposed, const T *x,
                                    int64_t stride, int64_t width, int64_t first, int64_t past,
                                    WIDE *restrict sum, double *restrict size)
{
    for (int64_t j = 0; j < width; j++)
        sum[j] = 0;
    for (int64_t p = first; p < past; p++) {
        T value = FN(entry)(a, transposed, p);
        const T *x_row = x + a->csr.col[p] * stride;
        value = a->conjugate ? CONJ(value) : value;
        for (int64_t j = 0; j < width; j++) {
            WIDE term = PRODUCT(value, x_row[j]);
            sum[j] += term;
            size[j] += ABS1(term);
        }
    }
}

/* The same for a long row, whose pieces are added with Kahan's compensation. */
static void FN(multiply_long_row)(nz_operand a, const T *x, int64_t stride, int64_t width,
                                  int64_t first, int64_t past, WIDE *sum, double *size)
{
    WIDE piece[NZ_MAX_WIDTH] = {0}, lost[NZ_MAX_WIDTH];
    for (int64_t j = 0; j < width; j++)
        sum[j] = lost[j] = size[j] = 0;
    for (int64_t p = first; p < past; p += PIECE) {
        if (stride == 1 && !a.origin)
            FN(multiply_piece)(&a, false, x, 1, 1, p, NZ_MIN(past, p + PIECE), piece, size);
        else
            FN(multiply_piece)
        (&a, a.origin != NULL, x, stride, width, p, NZ_MIN(past, p + PIECE), piece, size);
        for (int64_t j = 0; j < width; j++) {
            WIDE term = piece[j] - lost[j], total = sum[j] + term;
            lost[j] = (total - sum[j]) - term;
            sum[j] = total;
        }
    }
}

/* Row i of A x for `width` neighbouring columns of x, whose rows are `stride` apart. With a
 * constant width the sums stay in registers, since only a long row's have an address. */
SPECIALIZED void FN(multiply_row)(const nz_operand *a, bool transposed, const T *x, int64_t stride,
                                  int64_t width, int64_t i, WIDE *restrict sum,
                                  double *restrict size)
{
    int64_t first = a->csr.start[i], past = a->csr.start[i + 1];
    for (int64_t j = 0; j < width; j++)
        size[j] = 0;
    if (past - first <= PIECE) {
        FN(multiply_piece)(a, transposed, x, stride, width, first, past, sum, size);
        return;
    }
    WIDE long_sum[NZ_MAX_WIDTH];
    double long_size[NZ_MAX_WIDTH];
    FN(multiply_long_row)(*a, x, stride, width, first, past, long_sum, long_size);
    for (int64_t j = 0; j < width; j++) {
        sum[j] = long_sum[j];
        size[j] = long_size[j];
    }
}

/* Returns the entry of the residual. */
SPECIALIZED T FN(note_row)(nz_column_norms *norms, T b, WIDE product, double size, double scale,
                           T x, double x_scale, double met)
{
    WIDE difference = b - product;
    nz_note_unknown(norms, MODULUS(x), x_scale);
    bool is_met = nz_note_equation(norms, MODULUS(difference), MODULUS(b), size, scale, met);
    return is_met ? 0 : (T)(difference * scale);
}

SPECIALIZED void FN(residual_of_vector)(const residual_job *job, bool transposed, double met,
                                        int64_t begin, int64_t end)
{
    const nz_operand a = *job->a;
    const nz_dense b = job->b;
    const T *x = job->x;
    T *residual = job->residual;
    nz_column_norms norms = {0};
    for (int64_t i = begin; i < end; i++) {
        WIDE sum;
        double size;
        int64_t k = NZ_MIN(i, a.csr.cols - 1);
        FN(multiply_row)(&a, transposed, x, 1, 1, i, &sum, &size);
        residual[i] =
            FN(note_row)(&norms, ((const T *)b.data)[i * b.row_stride], sum, size, a.row_scale[i],
                         k < 0 ? 0 : x[k], k < 0 ? 0 : nz_inverse_power(a.col_scale[k]), met);
    }
    nz_column_norms found = norms;
    merge_maxima(job->check->column, &found, sizeof found, end - begin == a.csr.rows);
}

/* For a square matrix. The loops over columns are written for the compiler to vectorize. */
SPECIALIZED void FN(residual_of_block)(const residual_job *job, int64_t begin, int64_t end)
{
    enum { STRIP = IS_COMPLEX ? 4 : 16, AHEAD = 16 };
    const nz_operand a = *job->a;
    const nz_dense b = job->b;
    const T *restrict x = job->x;
    T *restrict residual = job->residual;
    int64_t width = b.cols;
    double met = job->met;
    block_norms norms = {0};
    for (int64_t i = begin; i < end; i++) {
        T wanted[NZ_MAX_WIDTH];
        WIDE sums[NZ_MAX_WIDTH];
        double sizes[NZ_MAX_WIDTH], scale = a.row_scale[i],
                                    x_scale = nz_inverse_power(a.col_scale[i]);
        int64_t first = 0;
        for (; first + STRIP <= width; first += STRIP) {
            WIDE sum[STRIP];
            double size[STRIP];
            FN(multiply_row)(&a, a.origin != NULL, x + first, width, STRIP, i, sum, size);
            memcpy(sums + first, sum, sizeof sum);
            memcpy(sizes + first, size, sizeof size);
        }
        if (first < width)
            FN(multiply_row)
        (&a, a.origin != NULL, x + first, width, width - first, i, sums + first, sizes + first);
        /* The columns of b are more streams than the hardware follows. */
        for (int64_t j = i % 8; j < width && i + AHEAD < end; j += 8)
            __builtin_prefetch((const T *)b.data + (i + AHEAD) * b.row_stride + j * b.col_stride);
        for (int64_t j = 0; j < width; j++)
            wanted[j] = ((const T *)b.data)[i * b.row_stride + j * b.col_stride];
        for (int64_t j = 0; j < width; j++) {
            nz_column_norms column = norms_of_column(&norms, j);
            residual[i * width + j] = FN(note_row)(&column, wanted[j], sums[j], sizes[j], scale,
                                                   x[i * width + j], x_scale, met);
            set_column_norms(&norms, j, column);
        }
    }
    for (int64_t j = 0; j < width; j++) {
        nz_column_norms found = norms_of_column(&norms, j);
        merge_maxima(&job->check->column[j], &found, sizeof found, end - begin == a.csr.rows);
    }
}

WITH_AVX2 static void FN(residual_with_avx2)(const residual_job *job, int64_t begin, int64_t end)
{
    FN(residual_of_block)(job, begin, end);
}

static void FN(residual_rows)(void *argument, int64_t begin, int64_t end)
{
    const residual_job *job = argument;
    if (job->b.cols > 1 && HAS_AVX2)
        FN(residual_with_avx2)(job, begin, end);
    else if (job->b.cols > 1)
        FN(residual_of_block)(job, begin, end);
    else if (job->met == 0 && !job->a->origin)
        FN(residual_of_vector)(job, false, 0, begin, end);
    else
        FN(residual_of_vector)(job, job->a->origin != NULL, job->met, begin, end);
}
