/* bench_schur cpu|cuda [FILE COUNT]...: the Schur complement on the first COUNT unknowns of a real
 * matrix, beside a factorization of the whole, its condition estimate, and on the CPU MUMPS's
 * complement. Times are in milliseconds, the least of a few calls after the first. */
#include "clock.h"
#include "library.h"
#include "problem.h"

#include <dmumps_c.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CALLS = 3 };

static nz_context *ctx;

#define OURS(call) require(ctx, call)

#define PRINT_TIME(calls, call)                                                                    \
    do {                                                                                           \
        double least = INFINITY;                                                                   \
        for (int k_ = 0; k_ <= (calls); k_++) {                                                    \
            double start = now_ms();                                                               \
            call;                                                                                  \
            least = k_ > 0 ? fmin(least, now_ms() - start) : least;                                \
        }                                                                                          \
        printf("\t%.2f", least);                                                                   \
    } while (0)

static void time_whole(const nz_sparse *a, nz_dense b, nz_dense x)
{
    nz_solver *whole = NULL;
    double condition;
    OURS(nz_solver_create(ctx, NULL, &whole));
    PRINT_TIME(CALLS, OURS(nz_factor(ctx, whole, a)));
    PRINT_TIME(CALLS, OURS(nz_solve(ctx, whole, b, x)));
    PRINT_TIME(1, OURS(nz_estimate_condition(ctx, whole, NZ_OP_NONE, &condition)));
    printf("\t%.1f\t%.2g", nz_solver_statistics(whole).analyze_ms,
           nz_solver_statistics(whole).flops);
    nz_solver_destroy(whole);
}

/* Leaves the complement in `result`, on the host. */
static void time_complement(const nz_sparse *a, nz_dense b, nz_dense x, nz_dense result)
{
    nz_schur *schur = NULL;
    int64_t *unknowns = allocate(result.rows, sizeof *unknowns);
    for (int64_t k = 0; k < result.rows; k++)
        unknowns[k] = k;
    OURS(nz_schur_create(ctx, NULL, result.rows, unknowns, &schur));
    PRINT_TIME(CALLS, OURS(nz_schur_factor(ctx, schur, a)));
    nz_solver_stats stats = nz_schur_statistics(schur);
    PRINT_TIME(CALLS,
               OURS(nz_schur_condense(ctx, schur, NZ_OP_NONE, b, nz_row_range(x, 0, result.rows))));
    printf("\t%.1f\t%.2g\t%.0e\t%d", stats.analyze_ms, stats.flops, stats.backward_error,
           (int)stats.pivot_searches);
    OURS(nz_dense_copy(ctx, nz_schur_complement(schur), result));
    nz_schur_destroy(schur);
    free(unknowns);
}

static void run_mumps(DMUMPS_STRUC_C *mumps, int job)
{
    mumps->job = job;
    dmumps_c(mumps);
    if (mumps->infog[0] < 0)
        fail("MUMPS gave %d", mumps->infog[0]);
}

/* It gives the complement by rows, and of a symmetric one only the lower triangle. */
static double distance_from(const double *theirs, nz_dense ours, bool symmetric)
{
    double gap = 0, size = 0;
    for (int64_t i = 0; i < ours.rows; i++)
        for (int64_t j = 0; j < (symmetric ? i + 1 : ours.rows); j++) {
            double entry = ((const double *)ours.data)[i + j * ours.rows];
            gap = fmax(gap, fabs(entry - theirs[i * ours.rows + j]));
            size = fmax(size, fabs(entry));
        }
    return gap / size;
}

static void time_mumps(const problem *p, nz_dense ours)
{
    enum { CLOSE = -2, OPEN = -1, ANALYZE = 1, FACTOR = 2, COMM_WORLD = -987654 };
    DMUMPS_STRUC_C m = {.sym = p->kind == SYMMETRIC ? 2 : p->kind == DEFINITE,
                        .par = 1,
                        .comm_fortran = COMM_WORLD};
    run_mumps(&m, OPEN);
    m.icntl[0] = m.icntl[1] = m.icntl[2] = m.icntl[3] = 0; /* print nothing */
    m.icntl[13] = 100;                                     /* room for delayed pivots */
    m.icntl[18] = 1;                                       /* the complement, in one piece */
    m.n = p->a.n;
    m.irn = allocate(entry_count(&p->a), sizeof *m.irn);
    m.jcn = allocate(entry_count(&p->a), sizeof *m.jcn);
    m.a = allocate(entry_count(&p->a), sizeof *m.a);
    m.nnz = 0;
    for (int i = 0; i < m.n; i++)
        for (int k = p->a.start[i]; k < p->a.start[i + 1] && (!m.sym || p->a.col[k] <= i); k++) {
            m.irn[m.nnz] = i + 1;
            m.jcn[m.nnz] = p->a.col[k] + 1;
            m.a[m.nnz++] = p->a.value[k];
        }
    m.size_schur = (int)ours.rows;
    m.listvar_schur = allocate(ours.rows, sizeof *m.listvar_schur);
    m.schur = allocate(ours.rows * ours.rows, sizeof *m.schur);
    for (int k = 0; k < m.size_schur; k++)
        m.listvar_schur[k] = k + 1;
    run_mumps(&m, ANALYZE);
    PRINT_TIME(1, run_mumps(&m, FACTOR));
    printf("\t%.2g\t%.0e", m.rinfog[2], distance_from(m.schur, ours, m.sym));
    void *arrays[] = {m.irn, m.jcn, m.a, m.listvar_schur, m.schur};
    run_mumps(&m, CLOSE);
    for (size_t k = 0; k < sizeof arrays / sizeof *arrays; k++)
        free(arrays[k]);
}

static void time_file(const char *path, int64_t count)
{
    problem p = problem_create(csr_read(path));
    if (p.a.is_complex || count < 1 || count > p.a.n)
        fail("%s is not real, or the count is out of range", path);
    nz_device device = nz_context_device(ctx);
    nz_indices indices = {NZ_CSR, p.a.n, p.a.n, entry_count(&p.a), p.a.start, p.a.col, .base = 0};
    nz_sparse *a = NULL;
    nz_dense vectors, result;
    OURS(nz_sparse_create(ctx, &indices, nz_vector(NZ_CPU, NZ_FLOAT64, indices.entries, p.a.value),
                          &a));
    OURS(nz_dense_create(ctx, device, NZ_FLOAT64, p.a.n, 2, &vectors));
    OURS(nz_dense_create(ctx, NZ_CPU, NZ_FLOAT64, count, count, &result));
    OURS(nz_dense_copy(ctx, nz_vector(NZ_CPU, NZ_FLOAT64, p.a.n, p.b), nz_column(vectors, 0)));
    printf("%s\t%d", basename(path), (int)count);
    time_whole(a, nz_column(vectors, 0), nz_column(vectors, 1));
    time_complement(a, nz_column(vectors, 0), nz_column(vectors, 1), result);
    if (device == NZ_CPU)
        time_mumps(&p, result);
    putchar('\n');
    (void)fflush(stdout);
    nz_dense_destroy(&vectors);
    nz_dense_destroy(&result);
    nz_sparse_destroy(a);
    problem_destroy(&p);
}

int main(int argc, char **argv)
{
    if (argc < 4 || argc % 2)
        fail("usage: %s cpu|cuda [FILE COUNT]...", argv[0]);
    ctx = open_context((nz_context_options){.device = device_named(argv[1])});
    puts("matrix\tcount\twhole_factor\twhole_solve\tcondition\twhole_analysis\twhole_flops\t"
         "complement\tcondense\tanalysis\tflops\terror\tsearches\tmumps\tmumps_flops\tdifference");
    for (int k = 2; k < argc; k += 2)
        time_file(argv[k], strtol(argv[k + 1], NULL, 10));
    nz_context_destroy(ctx);
}
