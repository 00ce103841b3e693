/* nz solve and nz bench: read, choose the device, solve, write. */
#include "commands.h"
#include "progress.h"
#include "results.h"

#include <float.h>
#include <math.h>
#include <omp.h>
#include <pthread.h>
#include <stdlib.h>

/* The system in host memory, and its solution. */
typedef struct linear_system {
    nz_context *ctx;
    nz_sparse *a;
    nz_dense b, x;
} linear_system;

/* One try at it, on one device. On the CPU, `a` and `b` are the system's own. */
typedef struct attempt {
    nz_context *ctx;
    nz_solver *solver;
    nz_sparse *copy;
    const nz_sparse *a;
    nz_dense b, x;
} attempt;

/* In double precision, whatever A's is. */
static bool multiply_by_ones(outcome *o, linear_system *s)
{
    const double complex one = 1;
    nz_pattern_info info = nz_pattern_describe(nz_sparse_pattern(s->a));
    nz_type given = nz_sparse_values(s->a).type,
            type = is_complex(given) ? NZ_COMPLEX128 : NZ_FLOAT64;
    nz_dense ones = nz_vector(NZ_CPU, type, info.cols, &one);
    ones.row_stride = 0;
    nz_sparse *wide = NULL;
    bool ok =
        (given == type || convert_sparse(o, s->ctx, type, s->a, &wide)) &&
        note(o, s->ctx, nz_dense_create(s->ctx, NZ_CPU, type, info.rows, 1, &s->b)) &&
        note(o, s->ctx,
             nz_multiply(s->ctx, NULL, nz_real(1), wide ? wide : s->a, ones, nz_real(0), s->b));
    nz_sparse_destroy(wide);
    return ok;
}

/* Rounding B must not change the problem, as it would by turning a column into zeros. */
static bool fits_single_precision(outcome *o, nz_dense b)
{
    int parts = is_complex(b.type) ? 2 : 1;
    for (int64_t j = 0; j < b.cols; j++) {
        double largest = 0;
        for (int64_t i = 0; i < b.rows; i++) {
            const double *entry = (double *)b.data + parts * (i * b.row_stride + j * b.col_stride);
            largest = fmax(largest, fmax(fabs(entry[0]), fabs(entry[parts - 1])));
        }
        if (largest > 0 && isfinite(largest) && (largest < FLT_MIN || isinf((float)largest)))
            return refuse(o, NZ_ERR_INVALID, "column %lld of B is too %s for single precision",
                          (long long)j + 1, largest < 1 ? "small" : "large");
    }
    return true;
}

/* A square matrix with empty rows is singular. If a large one has little else, the solver gets to
 * say so at once, since an analysis and the vectors would take far more memory than the file. */
static bool has_enough_entries(outcome *o, const request *r, const linear_system *s,
                               nz_pattern_info info)
{
    enum { FEW_ROWS = 1 << 16 };
    if (info.rows != info.cols || r->method == NZ_METHOD_LSTSQ || info.rows <= FEW_ROWS ||
        info.nnz >= info.rows / 2)
        return true;
    nz_solver *solver = NULL;
    nz_solver_options options = {.method = r->method};
    bool ok = note(o, s->ctx, nz_solver_create(s->ctx, &options, &solver)) &&
              note(o, s->ctx, nz_factor(s->ctx, solver, s->a));
    nz_solver_destroy(solver);
    return ok;
}

static bool read_system(outcome *o, const request *r, linear_system *s, results *found)
{
    nz_read_options options = {.single_precision = r->precision == PRECISION_SINGLE};
    if (!open_context(o, r, NZ_CPU, &s->ctx) ||
        !note(o, s->ctx, nz_read_sparse(s->ctx, &options, r->matrix, &s->a)))
        return false;
    nz_pattern_info info = nz_pattern_describe(nz_sparse_pattern(s->a));
    found->rows = info.rows;
    found->cols = info.cols;
    found->nnz = info.nnz;
    if (!has_enough_entries(o, r, s, info))
        return false;

    if (!(r->rhs ? note(o, s->ctx, nz_read_dense(s->ctx, NULL, r->rhs, &s->b))
                 : multiply_by_ones(o, s)))
        return false;
    found->rhs_cols = s->b.cols;
    if (s->b.rows != info.rows)
        return refuse(o, NZ_ERR_INVALID, "B needs %lld rows, as A has, but %s is %lld by %lld",
                      (long long)info.rows, r->rhs, (long long)s->b.rows, (long long)s->b.cols);
    if (options.single_precision && !fits_single_precision(o, s->b))
        return false;
    nz_type complex_type = options.single_precision ? NZ_COMPLEX64 : NZ_COMPLEX128;
    nz_type type = is_complex(s->b.type) ? complex_type : nz_sparse_values(s->a).type;
    return convert_dense(o, s->ctx, NZ_CPU, type, &s->b) &&
           note(o, s->ctx, nz_dense_create(s->ctx, NZ_CPU, type, info.cols, s->b.cols, &s->x));
}

static void attempt_close(attempt *t)
{
    nz_solver_destroy(t->solver);
    nz_sparse_destroy(t->copy);
    nz_dense_destroy(&t->b);
    nz_dense_destroy(&t->x);
    nz_context_destroy(t->ctx);
    *t = (attempt){0};
}

static bool move_to_gpu(outcome *o, attempt *t)
{
    nz_context *ctx = t->ctx;
    bool ok = note(o, ctx, nz_sparse_copy(ctx, t->a, NZ_CUDA, &t->copy)) &&
              convert_dense(o, ctx, NZ_CUDA, t->b.type, &t->b) &&
              convert_dense(o, ctx, NZ_CUDA, t->x.type, &t->x);
    t->a = t->copy;
    return ok;
}

static bool analyze(outcome *o, const request *r, const linear_system *s, attempt *t,
                    results *found)
{
    nz_solver_options options = {.method = r->method,
                                 .ordering = r->ordering,
                                 .mixed_precision = r->precision == PRECISION_MIXED};
    t->a = s->a;
    t->b = s->b;
    t->x = s->x;
    t->b.owner = t->x.owner = NULL;
    found->device = nz_context_device(t->ctx);
    found->factored = found->solved = false;
    found->analyzed = (found->device == NZ_CPU || move_to_gpu(o, t)) &&
                      note(o, t->ctx, nz_solver_create(t->ctx, &options, &t->solver)) &&
                      note(o, t->ctx, nz_analyze(t->ctx, t->solver, t->a));
    if (found->analyzed)
        found->stats = nz_solver_statistics(t->solver);
    return found->analyzed;
}

static nz_status factor(const attempt *t)
{
    return nz_factor(t->ctx, t->solver, t->a);
}

static nz_status solve(const attempt *t)
{
    return nz_solve(t->ctx, t->solver, t->b, t->x);
}

static int compare_times(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static bool time_median(outcome *o, const attempt *t, nz_status (*step)(const attempt *),
                        double *ms)
{
    enum { LEAST_CALLS = 3, MOST_CALLS = 1001, BUDGET_MS = 500 };
    double times[MOST_CALLS], spent = 0;
    int count = 0;
    for (; count < LEAST_CALLS || (count < MOST_CALLS && spent < BUDGET_MS); count++) {
        double start = now_ms();
        nz_status status = step(t);
        spent += times[count] = now_ms() - start;
        if (!note(o, t->ctx, status))
            return false;
    }
    qsort(times, count, sizeof *times, compare_times);
    *ms = times[count / 2];
    return true;
}

static bool finish(outcome *o, const request *r, const linear_system *s, attempt *t, results *found)
{
    found->factored = note(o, t->ctx, factor(t));
    found->solved = found->factored && note(o, t->ctx, solve(t));
    found->stats = nz_solver_statistics(t->solver);
    found->solve_ms = found->stats.solve_ms;
    return found->solved &&
           (r->command != COMMAND_BENCH || (time_median(o, t, factor, &found->refactor_ms) &&
                                            time_median(o, t, solve, &found->solve_ms))) &&
           (found->device == NZ_CPU || note(o, t->ctx, nz_dense_copy(t->ctx, t->x, s->x)));
}

/* From the CPU's analysis. The GPU first has to start, and to analyze for itself. */
static bool gpu_is_faster(const request *r, const results *found)
{
    const double gpu_start_ms = 1000, gpu_flops_per_ms = 5e9, core_flops_per_ms = 4e7;
    int cores = omp_get_num_procs(), threads = r->threads ? r->threads : omp_get_max_threads();
    const nz_solver_stats *stats = &found->stats;
    double flops = stats->flops + 4 * (double)stats->factor_entries * (double)found->rhs_cols;
    double cpu_ms = flops / (core_flops_per_ms * (threads < cores ? threads : cores));
    return gpu_start_ms + stats->analyze_ms + flops / gpu_flops_per_ms < cpu_ms;
}

/* Returns false, with nothing changed, if there is no card or the problem is too much for it. */
static bool try_gpu(outcome *o, const request *r, const linear_system *s, results *found)
{
    outcome tried = {0};
    results on_gpu = *found;
    attempt t = {0};
    if (open_context(&tried, r, NZ_CUDA, &t.ctx) && analyze(&tried, r, s, &t, &on_gpu))
        finish(&tried, r, s, &t, &on_gpu);
    attempt_close(&t);
    if (tried.status == NZ_ERR_NO_DEVICE || tried.status == NZ_ERR_DEVICE ||
        tried.status == NZ_ERR_MEMORY)
        return false;
    on_gpu.stats.analyze_ms += found->stats.analyze_ms;
    *o = tried;
    *found = on_gpu;
    return true;
}

typedef struct opening {
    const request *request;
    outcome outcome;
    nz_context *ctx;
} opening;

static void *open_named_device(void *argument)
{
    opening *job = argument;
    nz_device device = job->request->device == DEVICE_CUDA ? NZ_CUDA : NZ_CPU;
    open_context(&job->outcome, job->request, device, &job->ctx);
    return NULL;
}

/* CUDA takes as long to start as a large file to read, so it starts meanwhile. */
static bool open_and_read(outcome *o, const request *r, linear_system *s, attempt *t,
                          results *found)
{
    opening job = {.request = r};
    pthread_t thread;
    bool beside =
        r->device == DEVICE_CUDA && pthread_create(&thread, NULL, open_named_device, &job) == 0;
    bool ok = read_system(o, r, s, found);
    if (beside)
        pthread_join(thread, NULL);
    else
        open_named_device(&job);
    t->ctx = job.ctx;
    if (job.outcome.status != NZ_OK)
        *o = job.outcome;
    return ok && job.outcome.status == NZ_OK;
}

static void solve_system(outcome *o, const request *r, linear_system *s, results *found)
{
    attempt t = {0};
    bool analyzed = open_and_read(o, r, s, &t, found) && analyze(o, r, s, &t, found);
    if (analyzed &&
        !(r->device == DEVICE_AUTO && gpu_is_faster(r, found) && try_gpu(o, r, s, found)))
        finish(o, r, s, &t, found);
    attempt_close(&t);
}

static bool has_solution(const outcome *o)
{
    return o->status == NZ_OK || o->status == NZ_NEAR_SINGULAR;
}

void run_solve(const request *r, FILE *out, outcome *o)
{
    linear_system s = {0};
    results found = {.rows = -1, .cols = -1, .nnz = -1, .refactor_ms = NAN};
    if (o->status == NZ_OK)
        solve_system(o, r, &s, &found);
    progress_erase();
    if (has_solution(o) && r->output) {
        defer_interrupts();
        note(o, s.ctx, nz_write_dense(s.ctx, r->output, s.x));
        deliver_interrupts();
    }
    if (r->json)
        print_results_json(out, r, o, &found);
    else if (has_solution(o))
        print_results(out, r, &found);

    nz_dense_destroy(&s.b);
    nz_dense_destroy(&s.x);
    nz_sparse_destroy(s.a);
    nz_context_destroy(s.ctx);
}
