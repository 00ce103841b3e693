/* Implicit steps of the heat equation in a cube, on the GPU if there is one: heat3d [SIDE].
 *
 * Each step solves (I + dt L) u' = u. The steps grow, so the values change while the pattern stays,
 * and one analysis serves them all. */
#include <nonzero.h>
#include <stdio.h>
#include <stdlib.h>

enum { STEPS = 3, DEFAULT_SIDE = 50, MAX_SIDE = 500 };

/* The lower triangle of a matrix, as a list of entries, and the temperature at each point. */
typedef struct cube {
    int points, entries;
    int *row, *col;
    double *value, *temperature;
} cube;

static void add_entry(cube *c, int row, int col)
{
    c->row[c->entries] = row;
    c->col[c->entries++] = col;
}

/* Joins each point to its neighbours, and heats the centre. */
static bool cube_create(int side, cube *c)
{
    size_t points = (size_t)side * side * side;
    c->points = (int)points;
    c->row = calloc(4 * points, sizeof *c->row);
    c->col = calloc(4 * points, sizeof *c->col);
    c->value = calloc(4 * points, sizeof *c->value);
    c->temperature = calloc(points, sizeof *c->temperature);
    if (!c->row || !c->col || !c->value || !c->temperature)
        return false;
    for (int i = 0; i < c->points; i++) {
        add_entry(c, i, i);
        for (int axis = 0, stride = 1; axis < 3; axis++, stride *= side)
            if (i / stride % side > 0)
                add_entry(c, i, i - stride);
    }
    c->temperature[side / 2 * (1 + side + side * side)] = 1;
    return true;
}

static void cube_destroy(cube *c)
{
    free(c->row);
    free(c->col);
    free(c->value);
    free(c->temperature);
}

static nz_status take_step(nz_context *ctx, nz_solver *solver, nz_sparse *a, cube *c, double dt)
{
    for (int k = 0; k < c->entries; k++)
        c->value[k] = c->row[k] == c->col[k] ? 1 + 6 * dt : -dt;
    nz_dense u = nz_vector(NZ_CPU, NZ_FLOAT64, c->points, c->temperature);
    nz_status status =
        nz_sparse_set_values(ctx, a, nz_vector(NZ_CPU, NZ_FLOAT64, c->entries, c->value));
    if (status == NZ_OK)
        status = nz_factor(ctx, solver, a); /* the first call also analyzes */
    return status == NZ_OK ? nz_solve(ctx, solver, u, u) : status;
}

static void print_step(int step, nz_solver_stats stats)
{
    if (step == 1)
        printf("analyze %7.1f ms   %.1f million factor entries, %.1f Gflop\n", stats.analyze_ms,
               (double)stats.factor_entries / 1e6, stats.flops / 1e9);
    printf("factor  %7.1f ms   solve %6.2f ms   backward error %.1e   (step %d)\n", stats.factor_ms,
           stats.solve_ms, stats.backward_error, step);
}

static nz_status simulate(nz_context *ctx, cube *c)
{
    nz_sparse *a = NULL;
    nz_solver *solver = NULL;
    nz_indices indices = {.format = NZ_COO,
                          .rows = c->points,
                          .cols = c->points,
                          .entries = c->entries,
                          .row = c->row,
                          .col = c->col,
                          .symmetry = NZ_SYMMETRIC,
                          .triangle = NZ_LOWER};
    nz_status status =
        nz_sparse_create(ctx, &indices, nz_vector(NZ_CPU, NZ_FLOAT64, c->entries, c->value), &a);
    if (status == NZ_OK)
        status = nz_solver_create(ctx, NULL, &solver);
    for (int step = 1; step <= STEPS && status == NZ_OK; step++) {
        status = take_step(ctx, solver, a, c, 10.0 * step);
        if (status == NZ_OK)
            print_step(step, nz_solver_statistics(solver));
    }
    nz_solver_destroy(solver);
    nz_sparse_destroy(a);
    return status;
}

int main(int argc, char **argv)
{
    long side = argc > 1 ? strtol(argv[1], NULL, 10) : DEFAULT_SIDE;
    if (side < 1 || side > MAX_SIDE) {
        fprintf(stderr, "usage: heat3d [SIDE], with a side between 1 and %d\n", MAX_SIDE);
        return 2;
    }
    nz_context *ctx = NULL;
    nz_status status = nz_context_create(&(nz_context_options){.device = NZ_CUDA}, &ctx);
    if (status != NZ_OK) {
        nz_context_destroy(ctx);
        status = nz_context_create(NULL, &ctx);
    }
    cube c = {0};
    if (status != NZ_OK || !cube_create((int)side, &c)) {
        fputs("heat3d: out of memory\n", stderr);
        status = NZ_ERR_MEMORY;
    } else {
        printf("Heat flow in a cube of %d points, on the %s\n", c.points,
               nz_context_device(ctx) == NZ_CUDA ? "GPU" : "CPU");
        status = simulate(ctx, &c);
        if (status != NZ_OK)
            fprintf(stderr, "heat3d: %s\n", nz_context_message(ctx));
    }
    cube_destroy(&c);
    nz_context_destroy(ctx);
    return status != NZ_OK;
}
