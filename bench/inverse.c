/* Times what is read from a factorization against the factorization itself.
 *
 *   bench_inverse cpu|cuda THREADS FILE...
 *
 * Files are .csr workloads or Matrix Market files; 0 threads is the default number. Times are in
 * milliseconds, and all but the first and the last are the least of a few runs.
 *
 *   first     the first inversion, with its plan and its memory
 *   inverse   an inversion after a new factorization, so with the tests of the factor
 *   again     one without them; the ratios of these two to `factor` follow
 *   memory    what the inversion keeps, over what the factorization does
 *   error     the largest |diag(A A^-1) - 1|, relative to the size of that sum's terms
 *   half      a solve with L, against `solve`
 *   export    of L; left out above MOST_EXPORTED entries
 *   plain     `inverse` over `factor` for A^-1, where all the above is for A^-T
 *   later     a factorization after that, over `factor` */
#include "clock.h"
#include "library.h"
#include "problem.h"

#include <complex.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    nz_context *ctx;
    nz_sparse *a;
    nz_solver *solver;
    nz_dense inverse, b, x;
    nz_op op;
} subject;

enum { MOST_EXPORTED = 50000000 };

typedef enum { FACTOR, INVERSE, AGAIN, DETERMINANT, SOLVE, HALF, EXPORT, STEPS } step;

static nz_status take_step(const subject *s, step which, nz_sparse **l)
{
    nz_determinant determinant;
    switch (which) {
    case FACTOR:
        return nz_factor(s->ctx, s->solver, s->a);
    case DETERMINANT:
        return nz_log_determinant(s->ctx, s->solver, &determinant);
    case SOLVE:
        return nz_solve(s->ctx, s->solver, s->b, s->x);
    case HALF:
        return nz_solve_factor(s->ctx, s->solver, NZ_FACTOR_PL, NZ_OP_ADJOINT, s->b, s->x);
    case EXPORT:
        return nz_export_factors(s->ctx, s->solver, &(nz_factor_parts){.l = l});
    default:
        return nz_selected_inverse(s->ctx, s->solver, s->op, s->inverse);
    }
}

static double time_step(const subject *s, step which)
{
    nz_sparse *l = NULL;
    double start = now_ms();
    require(s->ctx, take_step(s, which, &l));
    double ms = now_ms() - start;
    nz_sparse_destroy(l);
    return ms;
}

/* Repeats the steps from `first` to `last` in turn. */
static void time_least(const subject *s, step first, step last, double *least)
{
    double spent = 0;
    for (int run = 0; run < 2 || (run < 20 && spent < 60); run++) {
        for (step k = first; k <= last; k++) {
            double ms = time_step(s, k);
            least[k] = run == 0 ? ms : fmin(least[k], ms);
            spent += ms;
        }
    }
}

static double bytes_held(nz_context *ctx)
{
    return (double)nz_context_memory(ctx, nz_context_device(ctx)).bytes;
}

static double diagonal_error(const subject *s, const csr *a)
{
    double complex *z = allocate(entry_count(a), sizeof *z);
    require(s->ctx,
            nz_dense_copy(s->ctx, s->inverse, nz_vector(NZ_CPU, NZ_COMPLEX128, entry_count(a), z)));
    double worst = 0;
    for (int i = 0; i < a->n; i++) {
        double complex sum = -1;
        double size = 1;
        for (size_t p = a->start[i]; p < (size_t)a->start[i + 1]; p++) {
            double complex term =
                z[p] * (a->is_complex ? CMPLX(a->value[2 * p], a->value[2 * p + 1]) : a->value[p]);
            sum += term;
            size += cabs(term);
        }
        worst = cabs(sum) / size <= worst ? worst : cabs(sum) / size;
    }
    free(z);
    return worst;
}

static subject subject_create(nz_context *ctx, const csr *a)
{
    subject s = {.ctx = ctx, .op = NZ_OP_TRANSPOSE};
    nz_type type = a->is_complex ? NZ_COMPLEX128 : NZ_FLOAT64;
    nz_device device = nz_context_device(ctx);
    nz_indices indices = {NZ_CSR, a->n, a->n, entry_count(a), a->start, .col = a->col};
    nz_dense values = nz_vector(NZ_CPU, type, entry_count(a), a->value);
    require(ctx, nz_sparse_create(ctx, &indices, values, &s.a));
    require(ctx, nz_solver_create(ctx, NULL, &s.solver));
    require(ctx, nz_dense_create(ctx, device, type, entry_count(a), 1, &s.inverse));
    require(ctx, nz_dense_create(ctx, device, type, a->n, 1, &s.b));
    require(ctx, nz_dense_create(ctx, device, type, a->n, 1, &s.x));
    require(ctx, nz_dense_copy(ctx, nz_row_range(values, 0, a->n), s.b));
    return s;
}

static void measure(nz_context *ctx, const char *path)
{
    csr a = csr_read(path);
    subject s = subject_create(ctx, &a);
    double least[STEPS], before = bytes_held(ctx);
    time_step(&s, FACTOR);
    double factored = bytes_held(ctx), first = time_step(&s, INVERSE);
    double memory = (bytes_held(ctx) - factored) / (factored - before);
    time_least(&s, FACTOR, SOLVE, least);
    time_least(&s, HALF, HALF, least);
    nz_solver_stats stats = nz_solver_statistics(s.solver);
    least[EXPORT] = stats.factor_entries <= MOST_EXPORTED ? time_step(&s, EXPORT) : NAN;
    double error = diagonal_error(&s, &a), plain[STEPS];
    s.op = NZ_OP_NONE;
    time_least(&s, FACTOR, INVERSE, plain);
    const char *slash = strrchr(path, '/');
    printf("%-24.24s %9.3f %9.3f %9.3f %9.3f %5.2f %5.2f %6.2f %8.1e %6d %8.3f %8.3f %8.3f %8.2f "
           "%5.2f %5.2f\n",
           slash ? slash + 1 : path, least[FACTOR], first, least[INVERSE], least[AGAIN],
           least[INVERSE] / least[FACTOR], least[AGAIN] / least[FACTOR], memory, error,
           (int)stats.pivot_searches, least[DETERMINANT], least[SOLVE], least[HALF], least[EXPORT],
           plain[INVERSE] / least[FACTOR], plain[FACTOR] / least[FACTOR]);
    (void)fflush(stdout);
    nz_context_trim(ctx);
    nz_dense_destroy(&s.inverse);
    nz_dense_destroy(&s.b);
    nz_dense_destroy(&s.x);
    nz_solver_destroy(s.solver);
    nz_sparse_destroy(s.a);
    csr_destroy(&a);
}

int main(int count, char **arguments)
{
    if (count < 4)
        fail("usage: bench_inverse cpu|cuda THREADS FILE...");
    nz_context *ctx = open_context((nz_context_options){
        .device = device_named(arguments[1]), .threads = (int)strtol(arguments[2], NULL, 10)});
    printf("%-24s %9s %9s %9s %9s %11s %6s %8s %6s %8s %8s %8s %8s %5s %5s\n", "", "factor",
           "first", "inverse", "again", "ratios", "memory", "error", "search", "logdet", "solve",
           "half", "export", "plain", "later");
    for (int k = 3; k < count; k++)
        measure(ctx, arguments[k]);
    nz_context_destroy(ctx);
    return 0;
}
