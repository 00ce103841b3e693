/* The two remedies that need the values on the host: a weighted matching, and a pivot search. */
#include "analysis/matching.h"
#include "analysis/pivot_search.h"
#include "core/parallel.h"
#include "solver/solver.h"

#include <complex.h>
#include <stdlib.h>

/* The first search takes what is stable as a rule; the second is the strictest there is. */
#define USUAL_THRESHOLD 0.1
#define STRICT_THRESHOLD 0.5

/* By this much a matching's scales may spread wider than the matrix does, without blame. */
#define HARMLESS_SPREAD 64

/* `bytes` of the device's memory as the host can read them. */
static nz_status on_host(nz_context *ctx, nz_pool *pool, const void *data, size_t bytes,
                         const void **out)
{
    *out = data;
    if (ctx->device == NZ_CPU)
        return NZ_OK;
    void *copy = nz_take(ctx, pool, (int64_t)bytes, 1);
    *out = copy;
    return copy ? ctx->backend->download(ctx, copy, data, bytes) : nz_out_of_memory(ctx);
}

typedef struct {
    nz_type type;
    const void *values;
    double *magnitude;
    const nz_csr *a;
} magnitudes_job;

/* cabs is slow, and needed only where the square leaves the range. */
static double modulus(double complex z)
{
    double square = creal(z) * creal(z) + cimag(z) * cimag(z);
    return isnormal(square) ? sqrt(square) : fmin(cabs(z), DBL_MAX);
}

static void take_magnitudes(void *argument, int64_t begin, int64_t end)
{
    const magnitudes_job job = *(const magnitudes_job *)argument;
    for (int64_t p = begin; p < end; p++)
        job.magnitude[p] = job.type == NZ_FLOAT64   ? fabs(((const double *)job.values)[p])
                           : job.type == NZ_FLOAT32 ? fabsf(((const float *)job.values)[p])
                           : job.type == NZ_COMPLEX64
                               ? modulus(((const float complex *)job.values)[p])
                               : modulus(((const double complex *)job.values)[p]);
}

/* Each pair of mirror images belongs to the row of its upper entry. */
static void mirror_magnitudes(void *argument, int64_t begin, int64_t end)
{
    const magnitudes_job job = *(const magnitudes_job *)argument;
    const nz_csr *a = job.a;
    for (int32_t i = (int32_t)begin; i < end; i++)
        for (int64_t p = a->start[i + 1] - 1; p >= a->start[i] && a->col[p] > i; p--) {
            double *upper = &job.magnitude[p],
                   *lower = &job.magnitude[nz_csr_find(a, a->col[p], i)];
            if (*upper != *lower)
                *upper = *lower = fmax(*upper, *lower);
        }
}

/* R and C are fixed only up to a factor between them. This one keeps C^-1 x near x in size. */
static void centre_scales(nz_matching *matching, int32_t n)
{
    int low = INT32_MAX, high = INT32_MIN;
    for (int32_t j = 0; j < n; j++) {
        low = NZ_MIN(low, nz_exponent(matching->col_scale[j]));
        high = NZ_MAX(high, nz_exponent(matching->col_scale[j]));
    }
    int middle = (low + high) / 2;
    for (int32_t i = 0; i < n; i++)
        if (abs(nz_exponent(matching->row_scale[i]) + middle) > 1000)
            return;
    for (int32_t i = 0; i < n; i++) {
        matching->row_scale[i] *= nz_power_of_two(middle);
        matching->col_scale[i] *= nz_power_of_two(-middle);
    }
}

static nz_status match_rows(nz_context *ctx, const nz_system *system, const double *magnitude,
                            nz_matching *found)
{
    nz_transpose transpose;
    RETURN_IF_FAILED(nz_system_host_transpose(ctx, system, &transpose));
    RETURN_IF_FAILED(nz_match_rows(ctx, &system->host, &transpose, magnitude, found));
    centre_scales(found, system->host.rows);
    return NZ_OK;
}

typedef struct {
    const double *numbers;
    uint64_t seed;
    _Atomic uint64_t sum;
} digest_job;

static void digest_range(void *argument, int64_t begin, int64_t end)
{
    const uint64_t odd = 0x9E3779B97F4A7C15U;
    digest_job *job = argument;
    uint64_t sum = 0;
    for (int64_t k = begin; k < end; k++) {
        uint64_t bits;
        memcpy(&bits, &job->numbers[k], sizeof bits);
        bits += (job->seed + (uint64_t)k) * odd;
        bits = (bits ^ bits >> 32) * odd;
        sum += bits ^ bits >> 29;
    }
    job->sum += sum;
}

/* Never 0. */
static uint64_t digest(const nz_context *ctx, uint64_t seed, const double *numbers, int64_t count)
{
    digest_job job = {numbers, seed, 0};
    nz_parallel_for(ctx, count, count / 4, digest_range, &job);
    return job.sum | 1;
}

static double spread_of(const double *sizes, int64_t n)
{
    double least = INFINITY, most = 0;
    for (int64_t i = 0; i < n; i++) {
        least = NZ_MIN(least, sizes[i]);
        most = NZ_MAX(most, sizes[i]);
    }
    return most / least;
}

/* `peaks` is room for 2 n numbers. */
static bool is_overscaled(const nz_system *system, const double *magnitude,
                          const nz_matching *found, double *peaks)
{
    const nz_csr *a = &system->host;
    int64_t n = a->rows;
    double spread = spread_of(found->row_scale, n);
    spread *= system->two_sided ? spread_of(found->col_scale, n) : spread;
    if (spread <= HARMLESS_SPREAD)
        return false;
    memset(peaks, 0, 2 * (size_t)n * sizeof *peaks);
    for (int64_t i = 0; i < n; i++)
        for (int64_t p = a->start[i]; p < a->start[i + 1]; p++) {
            nz_raise(&peaks[i], magnitude[p]);
            nz_raise(&peaks[n + a->col[p]], magnitude[p]);
        }
    return spread > HARMLESS_SPREAD * spread_of(peaks, n) * spread_of(peaks + n, n);
}

/* A column that the matching could give only a zero. */
static int32_t unmatched_column(const nz_csr *a, const double *magnitude, const int32_t *match)
{
    for (int32_t j = 0; j < a->cols; j++) {
        int64_t p = nz_csr_find(a, match[j], j);
        if (p == a->start[match[j] + 1] || a->col[p] != j || magnitude[p] == 0)
            return j;
    }
    return -1;
}

static void note_matching(nz_solver *solver, int32_t deficiency, bool overscaled)
{
    solver->makeshift = false;
    solver->least_error = 0;
    solver->effort.matched = true;
    solver->effort.rescaled = deficiency == 0;
    solver->effort.overscaled = solver->plan.overscaled = overscaled;
    solver->effort.deficiency = deficiency;
}

/* The first factorization usually has the values of the analysis, and those need no second
 * matching. Should two digests agree by chance, the next remedy is merely tried sooner. */
nz_status nz_renew_matching(nz_context *ctx, nz_solver *solver, nz_kind kind, bool *changed)
{
    nz_system *system = &solver->system;
    const nz_csr *a = &system->host;
    int64_t n = a->rows, nnz = nz_system_nnz(system);
    nz_status status;
    nz_pool pool = {0};
    magnitudes_job job = {system->type, NULL, nz_take(ctx, &pool, nnz, sizeof(double)), a};
    nz_matching found = {.match = nz_take(ctx, &pool, n, sizeof(int32_t)),
                         .row_scale = nz_take(ctx, &pool, 2 * n, sizeof(double))};
    double *peaks = nz_take(ctx, &pool, 2 * n, sizeof *peaks);
    TRY(pool.failed ? nz_out_of_memory(ctx) : NZ_OK);
    found.col_scale = found.row_scale + n;
    TRY(on_host(ctx, &pool, system->current, (size_t)nnz * nz_type_size(system->type),
                &job.values));
    nz_parallel_for(ctx, nnz, nnz, take_magnitudes, &job);
    if (kind != NZ_KIND_LU && !system->given->mirrored) /* then symmetry need not be exact */
        nz_parallel_for(ctx, n, nnz, mirror_magnitudes, &job);
    /* The column scales follow the row scales, here as on the device. */
    int64_t scales = system->two_sided ? 2 * n : n;
    size_t scale_bytes = (size_t)scales * sizeof(double);
    const void *present;
    TRY(on_host(ctx, &pool, system->row_scale, scale_bytes, &present));
    uint64_t of_values = digest(ctx, kind, job.magnitude, nnz);
    *changed = false;
    if (kind == solver->plan.kind &&
        solver->plan.matched == digest(ctx, of_values, present, scales)) {
        note_matching(solver, 0, solver->plan.overscaled);
        goto done;
    }
    TRY(kind == NZ_KIND_LU ? match_rows(ctx, system, job.magnitude, &found)
                           : nz_match_pairs(ctx, a, job.magnitude, &found));
    solver->stats.matchings++;

    /* A matrix of short rank has no good pivots, so a plan that exists will do. */
    bool singular = found.rank < n;
    if (!singular || !solver->plan.symbolic || kind != solver->plan.kind)
        TRY(nz_plan_with_match(ctx, solver, kind, found.match, changed));
    *changed |= memcmp(present, found.row_scale, scale_bytes) != 0;
    TRY(ctx->backend->upload(ctx, system->row_scale, found.row_scale, scale_bytes));
    solver->plan.matched = singular ? 0 : digest(ctx, of_values, found.row_scale, scales);
    note_matching(solver, a->rows - found.rank,
                  !singular && is_overscaled(system, job.magnitude, &found, peaks));
    if (singular && kind == NZ_KIND_LU)
        solver->effort.unmatched = unmatched_column(a, job.magnitude, found.match);
done:
    nz_pool_free(&pool);
    return status;
}

static nz_status report_singular(nz_context *ctx, nz_solver *solver, const nz_found_pivots *found)
{
    int64_t n = nz_system_rows(&solver->system);
    solver->stats.failed_column = found->first_zero;
    if (found->zero == 0)
        return nz_fail(ctx, NZ_ERR_SINGULAR,
                       "the matrix is structurally singular, of rank at most %d",
                       (int32_t)n - solver->effort.deficiency);
    if (solver->plan.kind == NZ_KIND_LDLH && found->zero >= solver->effort.deficiency)
        solver->stats.inertia =
            (nz_inertia){n - found->negative - found->zero, found->negative, found->zero};
    return nz_fail(ctx, NZ_ERR_SINGULAR,
                   "the matrix is singular: column %d (from 0) depends on the others",
                   found->first_zero);
}

/* Only an exact zero proves a matrix singular, unless its structure has already. Any other pivot is
 * left to the condition probe. */
nz_status nz_renew_pivots(nz_context *ctx, nz_solver *solver)
{
    const nz_plan *plan = &solver->plan;
    nz_effort *effort = &solver->effort;
    int32_t n = plan->symbolic->n;
    size_t bytes = (size_t)nz_system_nnz(&solver->system) * nz_type_size(plan->type);
    nz_pivoting pivoting = {.threshold = effort->searches ? STRICT_THRESHOLD : USUAL_THRESHOLD};
    if (effort->deficiency > (plan->kind == NZ_KIND_LDLH ? MOST_DEFICIENCY : 0))
        return report_singular(ctx, solver, &(nz_found_pivots){.first_zero = -1});
    if (effort->deficiency > 0)
        pivoting.tiny = pow(nz_epsilon(plan->type), 0.75);
    nz_status status;
    nz_pool pool = {0};
    const void *values;
    nz_found_pivots found = {.order = nz_take(ctx, &pool, n, sizeof(int32_t)),
                             .match = nz_take(ctx, &pool, n, sizeof(int32_t))};
    TRY(pool.failed ? nz_out_of_memory(ctx) : NZ_OK);
    TRY(on_host(ctx, &pool, solver->system.scaled.data, bytes, &values));
    TRY(nz_search_pivots(ctx, plan->symbolic, plan->kind, plan->type, values, &pivoting, &found));
    solver->stats.pivot_searches++;
    if (found.zero > 0 || effort->deficiency > 0)
        TRY(report_singular(ctx, solver, &found));
    TRY(nz_plan_in_order(ctx, solver, found.order, found.match));
    effort->searches++;
    effort->negative = found.negative;
done:
    nz_pool_free(&pool);
    return status;
}
