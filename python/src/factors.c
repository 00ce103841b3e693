/* What a factorization gives besides solves, and Schur complements. */
#include "arrays.h"
#include "context.h"
#include "handles.h"
#include "solvers.h"

enum { DETERMINANT_DOUBLES = sizeof(nz_determinant) / sizeof(double) };

/* Without the GIL, which a thread that holds the solver's lock may be waiting for. */
static int64_t count_members(const nz_solver *solver)
{
    PyThreadState *thread = PyEval_SaveThread();
    int64_t members = nz_solver_members(solver);
    PyEval_RestoreThread(thread);
    return members;
}

/* The library writes one determinant for each member that the solver has, and an interrupted
 * factorization may have changed that number without Python's knowledge. */
static PyObject *log_determinant(call *c)
{
    take_context(c);
    nz_solver *solver = take_handle(c, SOLVER);
    int64_t members = take_integer(c);
    nz_determinant *out = take_host_list(c, DOUBLES, members * DETERMINANT_DOUBLES);
    if (count_members(solver) != members)
        report(c, NZ_ERR_STATE, "there is no factorization: the last one was interrupted");
    RUN(c, nz_log_determinant(c->ctx, solver, out));
    return NULL;
}

static PyObject *estimate_condition(call *c)
{
    take_context(c);
    nz_solver *solver = take_handle(c, SOLVER);
    nz_op op = take_op(c);
    double condition = 0;
    RUN(c, nz_estimate_condition(c->ctx, solver, op, &condition));
    return PyFloat_FromDouble(condition);
}

static PyObject *selected_inverse(call *c)
{
    take_context(c);
    nz_solver *solver = take_handle(c, SOLVER);
    nz_op op = take_op(c);
    nz_dense values = take_vectors(c);
    RUN(c, nz_selected_inverse(c->ctx, solver, op, values));
    return NULL;
}

static PyObject *export_factors(call *c)
{
    take_context(c);
    nz_solver *solver = take_handle(c, SOLVER);
    nz_factor_form form = take_flag(c) ? NZ_FORM_EQUILIBRATED : NZ_FORM_LAPACK;
    int64_t n = take_integer(c), *orders = take_host_list(c, INT64S, 2 * n);
    double *scales = take_host_list(c, DOUBLES, 2 * n);
    nz_sparse *l = NULL, *d = NULL, *u = NULL;
    RUN(c, nz_export_factors(c->ctx, solver,
                             &(nz_factor_parts){form, &l, &d, &u, orders, orders + n, scales,
                                                .col_scale = scales + n}));
    return Py_BuildValue("NNN", new_handle(c, SPARSE, l), new_handle(c, SPARSE, d),
                         new_handle(c, SPARSE, u));
}

static PyObject *solve_factor(call *c)
{
    static const char *const names[] = {"L", "U", "PL", "UQ", NULL};
    take_context(c);
    nz_solver *solver = take_handle(c, SOLVER);
    nz_factor_name name = (nz_factor_name)take_choice(c, "factor", names);
    nz_op op = take_op(c);
    nz_dense b, x;
    take_pair(c, false, &b, &x);
    RUN(c, nz_solve_factor(c->ctx, solver, name, op, b, x));
    return NULL;
}

static PyObject *schur_create(call *c)
{
    take_context(c);
    nz_solver_options options = take_solver_options(c);
    int64_t count = take_integer(c), *unknowns = take_host_list(c, INT64S, count);
    nz_schur *made = NULL;
    RUN(c, nz_schur_create(c->ctx, &options, count, unknowns, &made));
    return new_handle(c, SCHUR, made);
}

static PyObject *schur_factor(call *c)
{
    take_context(c);
    nz_schur *schur = take_handle(c, SCHUR);
    const nz_sparse *a = take_sparse(c);
    RUN(c, nz_schur_factor(c->ctx, schur, a));
    return NULL;
}

static PyObject *schur_complement(call *c)
{
    take_context(c);
    const nz_schur *schur = take_handle(c, SCHUR);
    nz_dense copy = take_dense(c);
    RUN(c, nz_dense_copy(c->ctx, nz_schur_complement(schur), copy));
    return NULL;
}

static PyObject *schur_statistics(call *c)
{
    const nz_schur *schur = take_handle(c, SCHUR);
    nz_solver_stats stats = {0};
    return RUN(c, (stats = nz_schur_statistics(schur), NZ_OK)) ? describe_statistics(&stats) : NULL;
}

static PyObject *schur_condense(call *c)
{
    take_context(c);
    nz_schur *schur = take_handle(c, SCHUR);
    nz_op op = take_op(c);
    nz_dense b, g;
    take_pair(c, false, &b, &g);
    RUN(c, nz_schur_condense(c->ctx, schur, op, b, g));
    return NULL;
}

static PyObject *schur_expand(call *c)
{
    take_context(c);
    nz_schur *schur = take_handle(c, SCHUR);
    nz_op op = take_op(c);
    nz_dense interface = take_dense(c), b, x;
    take_pair(c, false, &b, &x);
    RUN(c, nz_schur_expand(c->ctx, schur, op, b, interface, x));
    return NULL;
}

const binding factor_bindings[] = {
    {"log_determinant", log_determinant},   {"estimate_condition", estimate_condition},
    {"selected_inverse", selected_inverse}, {"export_factors", export_factors},
    {"solve_factor", solve_factor},         {"schur_create", schur_create},
    {"schur_factor", schur_factor},         {"schur_complement", schur_complement},
    {"schur_statistics", schur_statistics}, {"schur_condense", schur_condense},
    {"schur_expand", schur_expand},         {0},
};
