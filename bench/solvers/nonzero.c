/* This library, through its public API. The build makes one program for each DEVICE.
 *
 * It gets what the peers get: CSR on its device, as one triangle if there is symmetry. Making the
 * matrix from those arrays is part of the analysis. */
#include "adapter.h"
#include "library.h"

#include <math.h>
#include <stdlib.h>

struct solver {
    const problem *p;
    nz_context *ctx;
    nz_indices indices;
    nz_dense start, col, values, b, x;
    size_t problem_bytes;
    nz_sparse *a;
    nz_solver *solver;
};

const char solver_name[] = "nonzero";
const char solver_words[] = "nd amd colamd natural cholesky ldlt lu mixed nopivoting undeclared";

const char *solver_settings(const problem *p)
{
    (void)p;
    return "default";
}

static bool on_gpu(const solver *s)
{
    return nz_context_device(s->ctx) == NZ_CUDA;
}

static nz_solver_options choose_options(const char *setting)
{
    nz_solver_options options = {.mixed_precision = has_word(setting, "mixed"),
                                 .no_pivoting = has_word(setting, "nopivoting")};
    for (int k = NZ_METHOD_CHOLESKY; k <= NZ_METHOD_LU; k++)
        if (has_word(setting, nz_method_names()[k]))
            options.method = k;
    for (int k = NZ_ORDERING_ND; k <= NZ_ORDERING_NATURAL; k++)
        if (has_word(setting, nz_ordering_names()[k]))
            options.ordering = k;
    return options;
}

static nz_dense to_device(solver *s, nz_type type, int64_t rows, int64_t cols, const void *data)
{
    nz_dense copy;
    require(s->ctx, nz_dense_create(s->ctx, DEVICE, type, rows, cols, &copy));
    require(s->ctx, nz_dense_copy(s->ctx, nz_column_major(NZ_CPU, type, rows, cols, data), copy));
    return copy;
}

solver *solver_open(const problem *p, const char *setting)
{
    solver *s = allocate(1, sizeof *s);
    s->p = p;
    s->ctx = open_context((nz_context_options){.device = DEVICE});

    bool declared = p->kind != GENERAL && !has_word(setting, "undeclared");
    csr a = declared ? csr_upper_triangle(&p->a, false) : p->a;
    nz_type type = a.is_complex ? NZ_COMPLEX128 : NZ_FLOAT64;
    /* A copy within one type moves bits, so indices can travel as floats. */
    s->start = to_device(s, NZ_FLOAT32, a.n + 1, 1, a.start);
    s->col = to_device(s, NZ_FLOAT32, entry_count(&a), 1, a.col);
    s->values = to_device(s, type, entry_count(&a), 1, a.value);
    s->indices = (nz_indices){.rows = a.n,
                              .cols = a.n,
                              .entries = entry_count(&a),
                              .row = s->start.data,
                              .col = s->col.data,
                              .device = DEVICE};
    if (declared) {
        s->indices.symmetry = p->kind == SYMMETRIC || !a.is_complex ? NZ_SYMMETRIC : NZ_HERMITIAN;
        s->indices.triangle = NZ_UPPER;
        csr_destroy(&a);
    }
    s->b = nz_column_major(NZ_CPU, type, p->a.n, MANY_COLUMNS, p->b);
    s->x = nz_column_major(NZ_CPU, type, p->a.n, MANY_COLUMNS, p->x);
    if (on_gpu(s)) {
        s->b = to_device(s, type, p->a.n, MANY_COLUMNS, p->b);
        require(s->ctx, nz_dense_create(s->ctx, DEVICE, type, p->a.n, MANY_COLUMNS, &s->x));
    }
    nz_solver_options options = choose_options(setting);
    require(s->ctx, nz_solver_create(s->ctx, &options, &s->solver));
    require(s->ctx, nz_context_wait(s->ctx));
    s->problem_bytes = nz_context_memory(s->ctx, DEVICE).bytes;
    return s;
}

void solver_close(solver *s)
{
    nz_solver_destroy(s->solver);
    nz_sparse_destroy(s->a);
    nz_dense *arrays[] = {&s->start, &s->col, &s->values, &s->b, &s->x, NULL};
    for (nz_dense **array = arrays; *array; array++)
        nz_dense_destroy(*array);
    nz_context_destroy(s->ctx);
    free(s);
}

void solver_analyze(solver *s)
{
    nz_pattern *pattern;
    require(s->ctx, nz_pattern_create(s->ctx, &s->indices, &pattern));
    require(s->ctx, nz_sparse_on_pattern(s->ctx, pattern, s->values, NZ_BORROW, &s->a));
    nz_pattern_destroy(pattern);
    require(s->ctx, nz_analyze(s->ctx, s->solver, s->a));
}

void solver_factor(solver *s, bool again)
{
    (void)again;
    require(s->ctx, nz_factor(s->ctx, s->solver, s->a));
}

void solver_solve(solver *s, int columns)
{
    nz_dense b = s->b, x = s->x;
    b.cols = x.cols = columns;
    require(s->ctx, nz_solve(s->ctx, s->solver, b, x));
}

void solver_fetch(solver *s, int column)
{
    if (!on_gpu(s))
        return;
    nz_dense x = s->x;
    require(s->ctx, nz_dense_copy(
                        s->ctx, nz_vector(DEVICE, x.type, x.rows, column_of(s->p, x.data, column)),
                        nz_vector(NZ_CPU, x.type, x.rows, column_of(s->p, s->p->x, column))));
}

solver_figures solver_describe(solver *s)
{
    nz_solver_stats stats = nz_solver_statistics(s->solver);
    size_t peak = nz_context_memory(s->ctx, DEVICE).peak_bytes - s->problem_bytes;
    return (solver_figures){(double)stats.factor_entries, stats.flops,
                            on_gpu(s) ? (double)peak : NAN};
}
