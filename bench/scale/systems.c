/* Whether time and memory follow the flops and the fill, as systems grow.
 *
 *     scale_systems cpu|cuda FAMILY SCALE [FAMILY SCALE]...
 *
 * prints a row for each. It also gives the longest time without a report of progress, which is the
 * longest that a cancellation could wait. */
#include "lattice.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    double last_time, longest;
    const char *last_phase, *before, *after;
} silence;

static bool listen(void *user, const char *phase, double fraction)
{
    (void)fraction;
    silence *s = user;
    double now = now_ms();
    if (s->last_phase && now - s->last_time > s->longest)
        *s = (silence){.longest = now - s->last_time, .before = s->last_phase, .after = phase};
    s->last_time = now;
    s->last_phase = phase;
    return true;
}

/* The worst row of |b - Ax| / (|A| |x| + |b|), for b of ones, from the generator's rows. */
static double backward_error(const lattice *l, const double complex *x)
{
    double worst = 0;
    row r;
#pragma omp parallel for private(r) reduction(max : worst)
    for (int64_t i = 0; i < l->rows; i++) {
        lattice_row(l, i, &r);
        double complex residual = 1;
        double size = 1;
        for (int k = 0; k < r.length; k++) {
            double complex term = r.value[k] * x[r.col[k]];
            residual -= term;
            size += fabs(creal(term)) + fabs(cimag(term));
        }
        worst = fmax(worst, isfinite(size) ? cabs(residual) / size : INFINITY);
    }
    return worst;
}

static double check(nz_context *ctx, const lattice *l, nz_dense x)
{
    nz_dense wide;
    require(ctx, nz_dense_create(ctx, NZ_CPU, NZ_COMPLEX128, x.rows, 1, &wide));
    require(ctx, nz_dense_copy(ctx, x, wide));
    double error = backward_error(l, wide.data);
    nz_dense_destroy(&wide);
    return error;
}

static nz_status solve(nz_context *ctx, nz_solver *solver, const nz_sparse *a, nz_dense x,
                       silence *s)
{
    listen(s, "start", 0);
    nz_status status = nz_analyze(ctx, solver, a);
    listen(s, "analyzed", 0);
    status = status == NZ_OK ? nz_factor(ctx, solver, a) : status;
    listen(s, "factored", 0);
    status = status == NZ_OK ? nz_solve(ctx, solver, x, x) : status;
    listen(s, "solved", 0);
    return status;
}

static bool measure(nz_device device, const family *kind, double scale)
{
    silence s = {0};
    nz_context *ctx =
        open_context((nz_context_options){device, .progress = listen, .progress_user = &s});
    lattice l = lattice_at_scale(kind, scale);
    nz_type type = kind->physics == HELMHOLTZ ? NZ_COMPLEX128 : NZ_FLOAT64;
    nz_sparse *a = matrix_from_rows(ctx, type, l.rows, l.rows, lattice_row, &l);
    nz_solver *solver = NULL;
    nz_dense x;
    require(ctx, nz_dense_create(ctx, device, type, l.rows, 1, &x));
    require(ctx, nz_dense_fill(ctx, nz_real(1), x));
    require(ctx, nz_solver_create(ctx, NULL, &solver));

    nz_status status = solve(ctx, solver, a, x, &s);
    nz_solver_stats stats = nz_solver_statistics(solver);
    double peak = (double)nz_context_memory(ctx, device).peak_bytes;
    double error = status == NZ_OK ? check(ctx, &l, x) : NAN;
    printf("%s\t%g\t%lld\t%lld\t%.3g\t%.0f\t%.1f\t%.1f\t%.2f\t%.2f\t%.1e\t%.0f (%s to %s)\t%s\n",
           kind->name, scale, (long long)l.rows, (long long)stats.factor_entries, stats.flops,
           stats.analyze_ms, stats.factor_ms, stats.solve_ms, 1e-9 * (double)stats.peak_bytes,
           1e-9 * peak, error, s.longest, s.before, s.after,
           status == NZ_OK ? "ok" : nz_context_message(ctx));
    (void)fflush(stdout);
    nz_solver_destroy(solver);
    nz_dense_destroy(&x);
    nz_sparse_destroy(a);
    nz_context_destroy(ctx);
    return error < 1e-12;
}

static int explain_usage(void)
{
    (void)fputs("usage: scale_systems cpu|cuda FAMILY SCALE [FAMILY SCALE]...\nfamilies:", stderr);
    for (const family *kind = families; kind->name; kind++)
        (void)fprintf(stderr, " %s", kind->name);
    (void)fputs("\n", stderr);
    return EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    if (argc < 4 || argc % 2)
        return explain_usage();
    bool solved = true;
    puts("family\tscale\trows\tfactor_entries\tflops\tanalyze_ms\tfactor_ms\tsolve_ms\t"
         "predicted_GB\tpeak_GB\tbackward_error\tsilence_ms\tstatus");
    for (int k = 2; k < argc; k += 2) {
        const family *kind = families;
        while (kind->name && strcmp(kind->name, argv[k]) != 0)
            kind++;
        if (!kind->name)
            return explain_usage();
        solved &= measure(device_named(argv[1]), kind, strtod(argv[k + 1], NULL));
    }
    return solved ? EXIT_SUCCESS : EXIT_FAILURE;
}
