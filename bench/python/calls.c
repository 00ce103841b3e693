/* Times the C calls that overhead.py compares Python's with: `bench_calls cpu|cuda FILE`. */
#include "../driver/clock.h"
#include "../driver/library.h"

#include <stdio.h>

enum { ROUNDS = 15, CALLS = 100 };

typedef struct {
    nz_context *ctx;
    nz_sparse *a;
    nz_solver *solver;
    nz_dense b, x;
} problem;

static nz_status multiply(const problem *p)
{
    return nz_multiply(p->ctx, &(nz_product_options){.plan = true}, nz_real(1), p->a, p->b,
                       nz_real(0), p->x);
}

static nz_status solve_triangular(const problem *p)
{
    return nz_triangular_solve(p->ctx, &(nz_triangular_options){.triangle = NZ_LOWER}, nz_real(1),
                               p->a, p->b, p->x);
}

static nz_status refactor(const problem *p)
{
    return nz_factor(p->ctx, p->solver, p->a);
}

static nz_status solve(const problem *p)
{
    return nz_solve(p->ctx, p->solver, p->b, p->x);
}

static void print_best(const problem *p, const char *name, nz_status (*call)(const problem *))
{
    double best = 0;
    for (int round = 0; round < ROUNDS; round++) {
        double start = now_ms();
        for (int k = 0; k < CALLS; k++)
            require(p->ctx, call(p));
        require(p->ctx, nz_context_wait(p->ctx));
        double mean = 1e3 * (now_ms() - start) / CALLS;
        best = round == 0 || mean < best ? mean : best;
    }
    printf("%s %.3f\n", name, best);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        fail("usage: bench_calls cpu|cuda FILE");
    nz_device device = device_named(argv[1]);
    problem p = {.ctx = open_context((nz_context_options){.device = device})};
    require(p.ctx, nz_read_sparse(p.ctx, NULL, argv[2], &p.a));
    int64_t n = nz_pattern_describe(nz_sparse_pattern(p.a)).rows;
    require(p.ctx, nz_dense_create(p.ctx, device, NZ_FLOAT64, n, 1, &p.b));
    require(p.ctx, nz_dense_create(p.ctx, device, NZ_FLOAT64, n, 1, &p.x));
    require(p.ctx, nz_dense_fill(p.ctx, nz_real(1), p.b));
    require(p.ctx, nz_solver_create(p.ctx, NULL, &p.solver));
    print_best(&p, "multiply", multiply);
    print_best(&p, "solve_triangular", solve_triangular);
    print_best(&p, "refactor", refactor);
    print_best(&p, "solve", solve);
    nz_solver_destroy(p.solver);
    nz_dense_destroy(&p.x);
    nz_dense_destroy(&p.b);
    nz_sparse_destroy(p.a);
    nz_context_destroy(p.ctx);
    return 0;
}
