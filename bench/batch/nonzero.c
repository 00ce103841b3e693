/* nonzero with its defaults, and so with every member checked. The setting is the device. */
#include "../driver/library.h"
#include "batch.h"

const char solver_name[] = "nonzero";

static const batch *problem;
static nz_context *ctx;
static nz_solver *solver;
static nz_sparse *a;
static nz_dense b, x;

static nz_dense vectors(nz_device device, int rows, const double *data)
{
    return nz_batch(nz_vector(device, NZ_FLOAT64, rows, data), problem->members, rows);
}

static nz_dense on_device(const double *host)
{
    nz_dense made;
    require(ctx, nz_dense_create(ctx, nz_context_device(ctx), NZ_FLOAT64, problem->n,
                                 problem->members, &made));
    nz_dense view = vectors(made.device, problem->n, made.data);
    require(ctx, nz_dense_copy(ctx, vectors(NZ_CPU, problem->n, host), view));
    return view;
}

void solver_open(const batch *p, const char *setting)
{
    problem = p;
    ctx = open_context(
        (nz_context_options){.device = strcmp(setting, "cuda") == 0 ? NZ_CUDA : NZ_CPU});
    int entries = p->stored.start[p->n];
    nz_indices indices = {NZ_CSR,
                          p->n,
                          p->n,
                          entries,
                          p->stored.start,
                          p->stored.col,
                          .symmetry = p->kind == GENERAL ? NZ_GENERAL : NZ_SYMMETRIC,
                          .triangle = p->kind == GENERAL ? NZ_BOTH : NZ_UPPER};
    require(ctx, nz_sparse_create(ctx, &indices, vectors(NZ_CPU, entries, p->stored.values), &a));
    b = on_device(p->b);
    x = on_device(p->x);
    require(ctx, nz_solver_create(ctx, NULL, &solver));
}

void solver_analyze(void)
{
    require(ctx, nz_analyze(ctx, solver, a));
}

void solver_factor(bool again)
{
    (void)again;
    require(ctx, nz_factor(ctx, solver, a));
}

void solver_solve(void)
{
    require(ctx, nz_solve(ctx, solver, b, x));
}

void solver_fetch(void)
{
    require(ctx, nz_dense_copy(ctx, x, vectors(NZ_CPU, problem->n, problem->x)));
}
