/* cuSPARSE's products and sums of sparse matrices, and its triangular solves. */
#define DISABLE_CUSPARSE_DEPRECATED /* the only solve for BSR is deprecated */
#include "../algebra.h"

#include "peer.h"

#define PLAIN CUSPARSE_OPERATION_NON_TRANSPOSE
static const double one = 1, zero = 0;

static cusparseSpMatDescr_t describe(plain_matrix a)
{
    cusparseSpMatDescr_t m;
    CHECK(cusparseCreateCsr(&m, a.rows, a.rows, a.cells, a.start, a.col, a.values.data,
                            CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO,
                            CUDA_R_64F));
    return m;
}

/* One product, and the buffers that it has taken from the pool. */
typedef struct square {
    cusparseSpMatDescr_t a, c;
    cusparseSpGEMMDescr_t state;
    cusparseSpGEMMAlg_t algorithm;
    void *buffers[8]; /* C's offsets come first */
    int taken;
    bool failed;
} square;

#define STEP(s, call) ((s)->failed = (s)->failed || (call) != 0)
#define NUMBERS(s)                                                                                 \
    handle, PLAIN, PLAIN, &one, (s)->a, (s)->a, &zero, (s)->c, CUDA_R_64F, (s)->algorithm,         \
        (s)->state
#define PATTERNS(s) handle, PLAIN, PLAIN, (s)->a, (s)->a, (s)->c, (s)->algorithm, (s)->state

static void *take(square *s, size_t bytes)
{
    STEP(s, cudaMallocAsync(&s->buffers[s->taken], bytes + 1, 0));
    return s->failed ? NULL : s->buffers[s->taken++];
}

static square open_square(plain_matrix a, cusparseSpGEMMAlg_t algorithm)
{
    square s = {.a = describe(a), .algorithm = algorithm};
    s.c = describe((plain_matrix){a.rows, .start = take(&s, 4 * (a.rows + 1))});
    CHECK(cusparseSpGEMM_createDescr(&s.state));
    return s;
}

static bool close_square(square *s)
{
    while (s->taken)
        CHECK(cudaFreeAsync(s->buffers[--s->taken], 0));
    cusparseSpGEMM_destroyDescr(s->state), cusparseDestroySpMat(s->a), cusparseDestroySpMat(s->c);
    (void)cudaGetLastError();
    return !s->failed;
}

static bool square_from_scratch(plain_matrix a, cusparseSpGEMMAlg_t algorithm, nz_dense values)
{
    square own = open_square(a, algorithm), *s = &own;
    size_t bytes[3] = {0};
    STEP(s, cusparseSpGEMM_workEstimation(NUMBERS(s), &bytes[0], NULL));
    STEP(s, cusparseSpGEMM_workEstimation(NUMBERS(s), &bytes[0], take(s, bytes[0])));
    if (algorithm == CUSPARSE_SPGEMM_DEFAULT) {
        STEP(s, cusparseSpGEMM_compute(NUMBERS(s), &bytes[2], NULL));
    } else {
        STEP(s, cusparseSpGEMM_estimateMemory(NUMBERS(s), 0.2F, &bytes[1], NULL, NULL));
        STEP(s, cusparseSpGEMM_estimateMemory(NUMBERS(s), 0.2F, &bytes[1], take(s, bytes[1]),
                                              &bytes[2]));
    }
    STEP(s, cusparseSpGEMM_compute(NUMBERS(s), &bytes[2], take(s, bytes[2])));
    STEP(s, cusparseCsrSetPointers(s->c, s->buffers[0], take(s, 4 * values.rows), values.data));
    STEP(s, cusparseSpGEMM_copy(NUMBERS(s)));
    return close_square(s);
}

static double time_kept_square(const workload *w, plain_matrix a, nz_dense values)
{
    square own = open_square(a, CUSPARSE_SPGEMM_DEFAULT), *s = &own;
    size_t bytes[5] = {0};
    double us = 0;
    STEP(s, cusparseSpGEMMreuse_workEstimation(PATTERNS(s), &bytes[0], NULL));
    STEP(s, cusparseSpGEMMreuse_workEstimation(PATTERNS(s), &bytes[0], take(s, bytes[0])));
    STEP(s,
         cusparseSpGEMMreuse_nnz(PATTERNS(s), &bytes[1], NULL, &bytes[2], NULL, &bytes[3], NULL));
    void *work[] = {take(s, bytes[1]), take(s, bytes[2]), take(s, bytes[3])};
    STEP(s, cusparseSpGEMMreuse_nnz(PATTERNS(s), &bytes[1], work[0], &bytes[2], work[1], &bytes[3],
                                    work[2]));
    STEP(s, cusparseCsrSetPointers(s->c, s->buffers[0], take(s, 4 * values.rows), values.data));
    STEP(s, cusparseSpGEMMreuse_copy(PATTERNS(s), &bytes[4], NULL));
    STEP(s, cusparseSpGEMMreuse_copy(PATTERNS(s), &bytes[4], take(s, bytes[4])));
    if (!s->failed)
        TIME_REPEATED(w, us, STEP(s, cusparseSpGEMMreuse_compute(NUMBERS(s))));
    return close_square(s) ? us : 0;
}

/* These take up to tenths of a second, so each is timed once, after a call that warms up. */
timing peer_square(const workload *w, plain_matrix a, nz_dense values)
{
    const cusparseSpGEMMAlg_t algorithms[] = {CUSPARSE_SPGEMM_DEFAULT, CUSPARSE_SPGEMM_ALG2,
                                              CUSPARSE_SPGEMM_ALG3};
    timing best = {.repeated = time_kept_square(w, a, values)};
    for (int k = 0; k < 3; k++) {
        double us = 0;
        if (square_from_scratch(a, algorithms[k], values))
            TIME_ONCE(w, us, square_from_scratch(a, algorithms[k], values));
        if (us > 0 && (best.first == 0 || us < best.first))
            best.first = us;
    }
    cudaMemPool_t pool;
    CHECK(cudaDeviceGetDefaultMemPool(&pool, 0) || cudaDeviceSynchronize() ||
          cudaMemPoolTrimTo(pool, 0));
    return best;
}

typedef struct sum {
    cusparseMatDescr_t general;
    plain_matrix a, b, c;
    void *buffer;
} sum;

#define TERM(s, m) &one, (s)->general, (m).cells, (m).values.data, (m).start, (m).col
#define SUM(s)                                                                                     \
    handle, (s)->a.rows, (s)->a.rows, TERM(s, (s)->a), TERM(s, (s)->b), (s)->general,              \
        (s)->c.values.data, (s)->c.start, (s)->c.col

static void free_sum(sum *s)
{
    if (s->buffer)
        CHECK(cudaFreeAsync(s->buffer, 0) || cudaFreeAsync(s->c.start, 0) ||
              cudaFreeAsync(s->c.col, 0));
}

static void sum_from_scratch(sum *s)
{
    size_t bytes = 0;
    free_sum(s);
    s->c.start = peer_buffer(4 * (s->a.rows + 1));
    CHECK(cusparseDcsrgeam2_bufferSizeExt(SUM(s), &bytes));
    s->buffer = peer_buffer(bytes);
    CHECK(cusparseXcsrgeam2Nnz(handle, s->a.rows, s->a.rows, s->general, s->a.cells, s->a.start,
                               s->a.col, s->general, s->b.cells, s->b.start, s->b.col, s->general,
                               s->c.start, &s->c.cells, s->buffer));
    s->c.col = peer_buffer(4 * (size_t)s->c.cells);
    CHECK(cusparseDcsrgeam2(SUM(s), s->buffer));
}

timing peer_sum(const workload *w, plain_matrix a, plain_matrix b, nz_dense values)
{
    sum s = {.a = a, .b = b, .c.values = values};
    timing best = {0};
    CHECK(cusparseCreateMatDescr(&s.general));
    TIME_REPEATED(w, best.first, sum_from_scratch(&s));
    TIME_REPEATED(w, best.repeated, CHECK(cusparseDcsrgeam2(SUM(&s), s.buffer)));
    free_sum(&s);
    cusparseDestroyMatDescr(s.general);
    return best;
}

/* The generic solves for a vector and for a matrix differ in their names and operands alone. */
#define TIME_SOLVE(family, ...)                                                                    \
    do {                                                                                           \
        family##Descr_t state;                                                                     \
        size_t bytes = 0;                                                                          \
        CHECK(family##_createDescr(&state));                                                       \
        CHECK(family##_bufferSize(handle, __VA_ARGS__, CUDA_R_64F, 0, state, &bytes));             \
        void *buffer = peer_buffer(bytes);                                                         \
        TIME_ONCE(w, t.first,                                                                      \
                  CHECK(family##_analysis(handle, __VA_ARGS__, CUDA_R_64F, 0, state, buffer)));    \
        if (again)                                                                                 \
            TIME_REPEATED(w, t.repeated,                                                           \
                          CHECK(family##_solve(handle, __VA_ARGS__, CUDA_R_64F, 0, state)));       \
        CHECK(family##_destroyDescr(state) || cudaFreeAsync(buffer, 0));                           \
    } while (0)

static timing solve_by_rows(const workload *w, plain_matrix a, nz_dense b, nz_dense x)
{
    timing t = {0};
    cusparseSpMatDescr_t m = describe(a);
    CHECK(cusparseSpMatSetAttribute(m, CUSPARSE_SPMAT_FILL_MODE, &(int){CUSPARSE_FILL_MODE_LOWER},
                                    4));
    CHECK(
        cusparseSpMatSetAttribute(m, CUSPARSE_SPMAT_DIAG_TYPE, &(int){CUSPARSE_DIAG_TYPE_UNIT}, 4));
    cusparseDnVecDescr_t vectors[] = {peer_vector(b), peer_vector(x)};
    cusparseDnMatDescr_t matrices[] = {peer_dense(b), peer_dense(x)};
    for (int again = 0; again < 2; again++) {
        if (b.cols == 1)
            TIME_SOLVE(cusparseSpSV, PLAIN, &one, m, vectors[0], vectors[1]);
        else
            TIME_SOLVE(cusparseSpSM, PLAIN, PLAIN, &one, m, matrices[0], matrices[1]);
    }
    for (int k = 0; k < 2; k++)
        cusparseDestroyDnVec(vectors[k]), cusparseDestroyDnMat(matrices[k]);
    cusparseDestroySpMat(m);
    return t;
}

#define BLOCKS(...)                                                                                \
    handle, CUSPARSE_DIRECTION_ROW, PLAIN, a.rows, a.cells, __VA_ARGS__, a.values.data, a.start,   \
        a.col, a.size, state

static timing solve_by_blocks(const workload *w, plain_matrix a, nz_dense b, nz_dense x)
{
    const cusparseSolvePolicy_t policy = CUSPARSE_SOLVE_POLICY_USE_LEVEL;
    timing t = {0};
    cusparseMatDescr_t lower;
    CHECK(cusparseCreateMatDescr(&lower) || cusparseSetMatDiagType(lower, CUSPARSE_DIAG_TYPE_UNIT));
    for (int again = 0; again < 2; again++) {
        bsrsv2Info_t state;
        int bytes = 0;
        CHECK(cusparseCreateBsrsv2Info(&state) ||
              cusparseDbsrsv2_bufferSize(BLOCKS(lower), &bytes));
        void *buffer = peer_buffer(bytes);
        TIME_ONCE(w, t.first, CHECK(cusparseDbsrsv2_analysis(BLOCKS(lower), policy, buffer)));
        TIME_REPEATED(
            w, t.repeated,
            CHECK(cusparseDbsrsv2_solve(BLOCKS(&one, lower), b.data, x.data, policy, buffer)));
        CHECK(cusparseDestroyBsrsv2Info(state) || cudaFreeAsync(buffer, 0));
    }
    cusparseDestroyMatDescr(lower);
    return t;
}

timing peer_triangular(const workload *w, plain_matrix a, nz_dense b, nz_dense x)
{
    return (a.size == 1 ? solve_by_rows : solve_by_blocks)(w, a, b, x);
}
