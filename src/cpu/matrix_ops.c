/* The passes of core/matrix_ops.h on the CPU: each is a parallel loop over a typed body. */
#include "core/matrix_ops.h"

#include "core/parallel.h"
#include "core/processor.h"
#include "core/scalar.h"
#include "cpu/backend.h"
#include "cpu/isa.h"
#include "cpu/passes/kernels.h"

#include <complex.h>

const nz_row_passes *nz_find_passes(nz_isa isa, nz_type type)
{
    return NZ_FOR_ISA(isa, passes)[type];
}

/* Quicker than cabs, which it leaves the cases whose squares are out of range. */
static inline double complex_modulus(double complex z)
{
    double square = creal(z) * creal(z) + cimag(z) * cimag(z);
    return square > 0x1p-1000 && square < 0x1p1000 ? sqrt(square) : cabs(z);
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

static bool is_copy(const combine_job *job)
{
    return job->from.type == job->to.type && job->alpha == 1 && !job->conjugate && !job->add;
}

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

/* The usual solve: one column without gaps, that is only permuted and perhaps scaled. */
static bool is_plain(const nz_permute_job *job)
{
    return job->position && job->vectors.cols == 1 && job->vectors.row_stride == 1 &&
           !job->narrow && !job->correction && !job->probe && !job->undo && !job->conjugate;
}

static bool is_block(const nz_permute_job *job)
{
    return job->position && job->vectors.cols > 1 && !job->narrow && !job->probe;
}

#define NZ_BODY "cpu/matrix_ops.inc"
#include "core/each_type.h"

/* Runs the instance of `body` for `type`. */
#define RUN(body, type, count, work, job)                                                          \
    (nz_parallel_for(ctx, count, work, ((nz_range_body *const[])NZ_BY_TYPE(body))[type],           \
                     (void *)(job)),                                                               \
     NZ_OK)

/* The same for a pass of cpu/passes. */
#define RUN_PASS(pass, type, count, work, job)                                                     \
    (nz_parallel_for(ctx, count, work, nz_find_passes(nz_widest_isa(), type)->pass,                \
                     (void *)(job)),                                                               \
     NZ_OK)

static nz_status combine(nz_context *ctx, double alpha, nz_dense from, bool conjugate, bool add,
                         nz_dense to)
{
    combine_job job = {alpha, from, to, conjugate, add};
    if (is_copy(&job) && to.cols > 1 && from.col_stride == 1 && to.row_stride == 1)
        return RUN_PASS(turn, to.type, to.rows, to.rows * to.cols / 2, (&(nz_turn_job){from, to}));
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
    return RUN_PASS(survey, job->a.type, job->a.csr.rows, job->a.nnz + 2 * (int64_t)job->a.csr.rows,
                    job);
}

static nz_status rescale(nz_context *ctx, const nz_operand *a, nz_scale_rule rule,
                         double *new_scale)
{
    nz_rescale_job job = {a, rule, new_scale};
    if (rule == NZ_SCALE_ONE || rule == NZ_SCALE_DIAGONAL)
        return RUN(scale_by_diagonal, a->type, a->csr.rows, 4 * (int64_t)a->csr.rows, &job);
    return RUN_PASS(rescale, a->type, a->csr.rows, a->nnz + 2 * (int64_t)a->csr.rows, &job);
}

static nz_status gather(nz_context *ctx, const nz_permute_job *job)
{
    nz_dense v = job->vectors;
    if (job->probe)
        job->check->probe = 0;
    for (int j = 0; j < v.cols; j++)
        job->check->factor[j] = nz_column_factor(job, j);
    int64_t work = v.rows * (v.cols + 1);
    return is_block(job) ? RUN_PASS(gather, v.type, v.rows, work, job)
                         : RUN(gather_rows, v.type, v.rows, work, job);
}

static nz_status scatter(nz_context *ctx, const nz_permute_job *job)
{
    nz_dense v = job->vectors;
    int64_t work = v.rows * (v.cols + 1);
    if (is_block(job) && !job->correction && v.col_stride == 1)
        (void)RUN_PASS(scatter, v.type, v.rows, work, job);
    else
        (void)RUN(scatter_rows, v.type, v.rows, work, job);
    memset(job->check->column, 0, (size_t)v.cols * sizeof *job->check->column);
    return NZ_OK;
}

static nz_status residual(nz_context *ctx, const nz_operand *a, nz_dense b, const void *x,
                          double met, void *out, nz_check *check)
{
    nz_residual_job job = {a, b, x, met, out, check};
    return RUN_PASS(residual, a->type, a->csr.rows, (a->nnz + 2 * (int64_t)a->csr.rows) * b.cols,
                    &job);
}

static nz_status deliver(nz_context *ctx, const nz_goal *goal, const nz_survey *a, int width,
                         nz_check *check, nz_dense from, nz_dense to)
{
    nz_verdict verdict = nz_judge_check(goal, a, check, width);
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
