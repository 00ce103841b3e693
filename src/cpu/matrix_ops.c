/* The passes of core/matrix_ops.h on the CPU: each is a parallel loop over a typed body. */
#include "core/matrix_ops.h"

#include "core/parallel.h"
#include "core/scalar.h"
#include "cpu/backend.h"

#include <complex.h>

#ifdef __x86_64__
#define WITH_AVX2 __attribute__((target("avx2")))
#define HAS_AVX2 __builtin_cpu_supports("avx2")
#else
#define WITH_AVX2
#define HAS_AVX2 false
#endif

/* Rows longer than this are summed in pieces, so that the error does not grow with the length. */
enum { PIECE = 64 };

/* Doubles that are not negative order as their bits do, and NaN comes last. */
static inline uint64_t rank_of(double x)
{
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits & INT64_MAX;
}

static inline void raise_to(double *maximum, double x)
{
    uint64_t bits = NZ_MAX(rank_of(*maximum), rank_of(x));
    memcpy(maximum, &bits, sizeof bits);
}

/* Merges one range's maxima, a struct of doubles, into the result. */
static void merge_maxima(void *result, const void *part, size_t bytes, bool alone)
{
    double *to = result;
    const double *from = part;
    for (size_t k = 0; k < bytes / sizeof *to; k++) {
        if (alone) {
            raise_to(&to[k], from[k]);
            continue;
        }
        double seen, value = fabs(from[k]);
        __atomic_load(&to[k], &seen, __ATOMIC_RELAXED);
        while (rank_of(value) > rank_of(seen) &&
               !__atomic_compare_exchange(&to[k], &seen, &value, true, __ATOMIC_RELAXED,
                                          __ATOMIC_RELAXED))
            continue;
    }
}

/* Quicker than cabs, which it leaves the cases whose squares are out of range. */
static inline double complex_modulus(double complex z)
{
    double square = creal(z) * creal(z) + cimag(z) * cimag(z);
    return square > 0x1p-1000 && square < 0x1p1000 ? sqrt(square) : cabs(z);
}

/* Without the call by which C's product recovers infinities from NaN. */
static inline double complex complex_product(double complex a, double complex b)
{
    return CMPLX(creal(a) * creal(b) - cimag(a) * cimag(b),
                 creal(a) * cimag(b) + cimag(a) * creal(b));
}

static inline double complex read_any(nz_dense view, int64_t i, int64_t j)
{
    int64_t k = i * view.row_stride + j * view.col_stride;
    switch (view.type) {
    case NZ_FLOAT64:
        return ((const double *)view.data)[k];
    case NZ_FLOAT32:
        return ((const float *)view.data)[k];
    case NZ_COMPLEX128:
        return ((const double complex *)view.data)[k];
    default:
        return ((const float complex *)view.data)[k];
    }
}

typedef struct {
    double alpha;
    nz_dense from, to;
    bool conjugate, add;
} combine_job;

typedef struct {
    nz_dense x;
    double *norms;
} norms_job;

typedef struct {
    nz_entry_map map;
    nz_dense entries;
    void *values;
} assemble_job;

typedef struct {
    nz_csr a;
    nz_dense shift;
    void *values;
} shift_job;

typedef struct {
    const nz_operand *a;
    nz_scale_rule rule;
    double *new_scale;
} rescale_job;

typedef struct {
    const nz_operand *a;
    nz_dense b;
    const void *x;
    double met;
    void *residual;
    nz_check *check;
} residual_job;

/* nz_column_norms for several columns, with each norm in an array of its own. */
typedef struct {
    double residual[NZ_MAX_WIDTH], b[NZ_MAX_WIDTH], x[NZ_MAX_WIDTH];
    double scaled_residual[NZ_MAX_WIDTH], scaled_b[NZ_MAX_WIDTH], scaled_x[NZ_MAX_WIDTH];
    double unmet[NZ_MAX_WIDTH], componentwise[NZ_MAX_WIDTH], inverse_least_b[NZ_MAX_WIDTH];
} block_norms;

static inline nz_column_norms norms_of_column(const block_norms *all, int64_t j)
{
    return (nz_column_norms){
        all->residual[j],       all->b[j],        all->x[j],     all->scaled_residual[j],
        all->scaled_b[j],       all->scaled_x[j], all->unmet[j], all->componentwise[j],
        all->inverse_least_b[j]};
}

static inline void set_column_norms(block_norms *all, int64_t j, nz_column_norms column)
{
    all->residual[j] = column.residual;
    all->b[j] = column.b;
    all->x[j] = column.x;
    all->scaled_residual[j] = column.scaled_residual;
    all->scaled_b[j] = column.scaled_b;
    all->scaled_x[j] = column.scaled_x;
    all->unmet[j] = column.unmet;
    all->componentwise[j] = column.componentwise;
    all->inverse_least_b[j] = column.inverse_least_b;
}

static bool is_plain(const nz_permute_job *job)
{
    return job->vectors.cols == 1 && !job->narrow && !job->correction;
}

#define NZ_BODY "cpu/matrix_ops.inc"
#include "core/each_type.h"

/* Runs the instance of `body` for `type`. */
#define RUN(body, type, count, work, job)                                                          \
    (nz_parallel_for(ctx, count, work, ((nz_range_body *const[])NZ_BY_TYPE(body))[type],           \
                     (void *)(job)),                                                               \
     NZ_OK)

static nz_status combine(nz_context *ctx, double alpha, nz_dense from, bool conjugate, bool add,
                         nz_dense to)
{
    combine_job job = {alpha, from, to, conjugate, add};
    return RUN(combine_rows, to.type, to.rows, to.rows * to.cols / 2, &job);
}

static nz_status column_norms(nz_context *ctx, nz_dense x, double *norms)
{
    norms_job job = {x, norms};
    return RUN(measure_rows, x.type, x.rows, x.rows * x.cols, &job);
}

static nz_status assemble(nz_context *ctx, const nz_entry_map *map, nz_dense entries, void *values)
{
    assemble_job job = {*map, entries, values};
    return RUN(assemble_cells, entries.type, map->cells, map->cells, &job);
}

static nz_status shift(nz_context *ctx, const nz_csr *a, nz_dense by, nz_type type, void *values)
{
    shift_job job = {*a, by, values};
    return RUN(shift_rows, type, a->rows, 4 * (int64_t)a->rows, &job);
}

static nz_status survey(nz_context *ctx, const nz_survey_job *job)
{
    return RUN(survey_rows, job->a.type, job->a.csr.rows, job->a.nnz + job->a.csr.rows, job);
}

static nz_status rescale(nz_context *ctx, const nz_operand *a, nz_scale_rule rule,
                         double *new_scale)
{
    rescale_job job = {a, rule, new_scale};
    return RUN(rescale_rows, a->type, a->csr.rows, a->nnz + a->csr.rows, &job);
}

static nz_status gather(nz_context *ctx, const nz_permute_job *job)
{
    nz_dense v = job->vectors;
    if (job->probe)
        job->check->probe = 0;
    for (int j = 0; j < v.cols; j++)
        job->check->factor[j] = nz_column_factor(job, j);
    return RUN(gather_rows, v.type, v.rows, v.rows * (v.cols + 2), job);
}

static nz_status scatter(nz_context *ctx, const nz_permute_job *job)
{
    nz_dense v = job->vectors;
    (void)RUN(scatter_rows, v.type, v.rows, v.rows * (v.cols + 2), job);
    memset(job->check->column, 0, (size_t)v.cols * sizeof *job->check->column);
    return NZ_OK;
}

static nz_status residual(nz_context *ctx, const nz_operand *a, nz_dense b, const void *x,
                          double met, void *out, nz_check *check)
{
    residual_job job = {a, b, x, met, out, check};
    return RUN(residual_rows, a->type, a->csr.rows, (a->nnz + a->csr.rows) * b.cols, &job);
}

static nz_status deliver(nz_context *ctx, const nz_goal *goal, const nz_survey *a, int width,
                         nz_check *check, nz_dense from, nz_dense to)
{
    nz_verdict verdict = {0};
    for (int j = 0; j < width; j++)
        nz_judge_column(&verdict, goal, a, &check->column[j], j);
    nz_judge_probe(&verdict, goal, a, check->probe);
    check->verdict = goal->queued ? nz_both_verdicts(check->verdict, verdict) : verdict;
    return nz_passes(goal, check->verdict) ? combine(ctx, 1, from, false, false, to) : NZ_OK;
}

const nz_matrix_ops nz_cpu_matrix_ops = {
    .combine = combine,
    .column_norms = column_norms,
    .assemble = assemble,
    .shift = shift,
    .survey = survey,
    .rescale = rescale,
    .gather = gather,
    .scatter = scatter,
    .residual = residual,
    .deliver = deliver,
};
