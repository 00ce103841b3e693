/* The typed loops of multiply.c. A complex product is a real one of twice the height and depth, in
 * which an entry of A is the block [re -im; im re] (Van Zee's 1m method, 2020). */
#define PARTS (1 + IS_COMPLEX)
#define STRIP (STRIP_BYTES / (int)sizeof(T)) /* rows of A that are packed together */

static void FN(pack_left)(const nz_gemm_job *job, const tile *t, int64_t first, int64_t depth,
                          T *to)
{
    const int64_t step = job->a.row_stride;
    for (int64_t i = 0; i < t->rows; i += STRIP)
        for (int64_t p = first; p < first + depth; p++, to += PARTS * STRIP) {
            const T *from = ENTRY(job->a, t->row + i, p, t->member);
            if (step == 1 && !job->conjugate_a && t->rows - i >= STRIP)
                memcpy(to, from, STRIP_BYTES);
            else
                for (int k = 0; k < STRIP; k++)
                    to[k] = i + k >= t->rows   ? 0
                            : job->conjugate_a ? CONJ(from[k * step])
                                               : from[k * step];
            for (int k = 0; IS_COMPLEX && k < STRIP; k++)
                to[STRIP + k] = MAKE(-IM(to[k]), RE(to[k]));
        }
}

static void FN(pack_right)(const nz_gemm_job *job, const tile *t, int64_t col, int64_t first,
                           int64_t depth, T *to)
{
    for (int64_t j = col; j < col + GROUP; j++, to += DEPTH / PARTS) {
        const T *from = ENTRY(job->b, first, t->col + NZ_MIN(j, t->cols - 1), t->member);
        const int64_t step = job->b.row_stride;
        for (int64_t p = 0; p < depth; p++)
            to[p] = job->conjugate_b ? CONJ(from[p * step]) : from[p * step];
    }
}

#if !IS_COMPLEX
/* Adds a strip times GROUP packed columns to `sum`, whose columns are HEIGHT_BYTES apart. The strip
 * is taken in as many passes as the registers call for. */
#define DEFINE_KERNEL(name, attributes, bytes, vectors)                                            \
    attributes static void name(const void *strip, const void *right, int64_t depth, void *sum)    \
    {                                                                                              \
        typedef REAL vec __attribute__((vector_size(bytes), may_alias));                           \
        for (int pass = 0; pass < STRIP_BYTES / (bytes); pass += (vectors)) {                      \
            const vec *a = (const vec *)strip + pass;                                              \
            vec c[GROUP][vectors] = {0};                                                           \
            for (int64_t p = 0; p < depth; p++, a += STRIP_BYTES / (bytes))                        \
                EACH_IN_BLOCK (j, v, vectors)                                                      \
                    c[j][v] += a[v] * ((const REAL *)right)[j * DEPTH + p];                        \
            EACH_IN_BLOCK (j, v, vectors)                                                          \
                ((vec *)sum)[j * HEIGHT_BYTES / (bytes) + pass + v] += c[j][v];                    \
        }                                                                                          \
    }
DEFINE_KERNEL(FN(baseline_kernel), , 16, 2)
#if defined(__x86_64__)
DEFINE_KERNEL(FN(avx2_kernel), __attribute__((target("avx2,fma"))), 32, 2)
DEFINE_KERNEL(FN(avx512_kernel), __attribute__((target("avx512f"))), 64, 2)
#endif
#undef DEFINE_KERNEL
#endif

static void FN(multiply_packed)(const product *work, const tile *t, int64_t first, int64_t past,
                                T *left, T *sum)
{
    alignas(NZ_CACHE_LINE) T right[GROUP * DEPTH / PARTS];
    for (; first < past; first += DEPTH / PARTS) {
        int64_t depth = NZ_MIN(past - first, DEPTH / PARTS);
        FN(pack_left)(work->job, t, first, depth, left);
        for (int64_t j = 0; j < t->cols; j += GROUP) {
            FN(pack_right)(work->job, t, j, first, depth, right);
            for (int64_t i = 0; i < t->rows; i += STRIP)
                work->kernel(left + i * PARTS * depth, right, PARTS * depth,
                             sum + j * work->tiles.height + i);
        }
    }
}

/* The product of a row of A, taken conjugate if `sign` is -1, and a column of B. */
INLINE T FN(row_times_column)(int64_t count, const T *a, int64_t a_step, REAL sign, const T *b,
                              int64_t b_step)
{
    enum { LANES = 64 / sizeof(T) };
    T lanes[LANES] = {0}, total = 0;
    int64_t p = 0;
    for (; p + LANES <= count; p += LANES)
        for (int k = 0; k < LANES; k++)
            lanes[k] += TIMES(SIGNED(a[(p + k) * a_step], sign), b[(p + k) * b_step]);
    for (; p < count; p++)
        total += TIMES(SIGNED(a[p * a_step], sign), b[p * b_step]);
    for (int k = 0; k < LANES; k++)
        total += lanes[k];
    return total;
}

/* Several columns at once keep more of the memory's bandwidth in use. */
INLINE void FN(add_columns)(int count, int64_t rows, const T *a, int64_t a_step, REAL sign,
                            const T *b, int64_t b_step, T *restrict sum)
{
    for (int64_t i = 0; i < rows; i++)
        for (int p = 0; p < count; p++)
            sum[i] += TIMES(SIGNED(a[p * a_step + i], sign), b[p * b_step]);
}

/* For a few columns, where A is read too seldom to repay packing. It takes B as it is, and so
 * conj(A) B in place of A conj(B); `finish` conjugates that. */
static void FN(multiply_thin)(const product *work, const tile *t, int64_t first, int64_t past,
                              T *restrict sum)
{
    const nz_dense a = work->job->a, b = work->job->b;
    const REAL sign = work->job->conjugate_a != work->job->conjugate_b ? -1 : 1;
    const int64_t rows = t->rows, height = work->tiles.height;
    for (int64_t p = first; work->by_columns && p < past; p += past - p >= STREAMS ? STREAMS : 1)
        for (int64_t j = 0; j < t->cols; j++) {
            const T *x = ENTRY(a, t->row, p, t->member), *y = ENTRY(b, p, j, t->member);
            if (past - p >= STREAMS) {
                FN(add_columns)
                (STREAMS, rows, x, a.col_stride, sign, y, b.row_stride, sum + j * height);
            } else {
                FN(add_columns)(1, rows, x, 0, sign, y, 0, sum + j * height);
            }
        }
    for (int64_t i = 0; !work->by_columns && i < rows; i++)
        for (int64_t j = 0; j < t->cols; j++) {
            const T *x = ENTRY(a, t->row + i, first, t->member), *y = ENTRY(b, first, j, t->member);
            sum[j * height + i] =
                a.col_stride == 1 && b.row_stride == 1
                    ? FN(row_times_column)(past - first, x, 1, sign, y, 1)
                    : FN(row_times_column)(past - first, x, a.col_stride, sign, y, b.row_stride);
        }
}

static void FN(finish)(const product *work, const tile *t, const T *sum)
{
    const nz_gemm_job *job = work->job;
    const T alpha = COEFFICIENT(job->alpha), beta = COEFFICIENT(job->beta);
    const REAL sign = !work->kernel && job->conjugate_b ? -1 : 1;
    const int64_t step = job->c.row_stride;
    for (int64_t j = 0; j < t->cols; j++, sum += work->tiles.height) {
        T *c = ENTRY(job->c, t->row, t->col + j, t->member);
        for (int64_t i = 0; i < t->rows; i++)
            c[i * step] =
                TIMES(alpha, SIGNED(sum[i], sign)) + (beta == 0 ? 0 : TIMES(beta, c[i * step]));
    }
}

static void FN(run_task)(const product *work, int64_t task, void *left, void *sum)
{
    tile t = tile_number(&work->tiles, &work->job->c, task / work->slices);
    int64_t first = task % work->slices * work->slice;
    int64_t past = NZ_MIN(first + work->slice, work->job->a.cols);
    memset(sum, 0, work->sum_bytes);
    if (work->kernel)
        FN(multiply_packed)(work, &t, first, past, left, sum);
    else
        FN(multiply_thin)(work, &t, first, past, sum);
    if (work->slices == 1)
        FN(finish)(work, &t, sum);
}

static void FN(join_slices)(void *argument, int64_t begin, int64_t end)
{
    const product *work = argument;
    const int64_t area = (int64_t)(work->sum_bytes / sizeof(T));
    for (int64_t k = begin; k < end; k++) {
        tile t = tile_number(&work->tiles, &work->job->c, k);
        T *sum = (T *)work->sums + k * work->slices * area;
        for (int64_t slice = 1; slice < work->slices; slice++)
            for (int64_t p = 0; p < area; p++)
                sum[p] += sum[slice * area + p];
        FN(finish)(work, &t, sum);
    }
}

#undef PARTS
#undef STRIP
