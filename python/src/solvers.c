/* Analysis, factorization and solves, for one matrix or a batch. */
#include "solvers.h"

#include "arrays.h"
#include "context.h"
#include "handles.h"

nz_solver_options take_solver_options(call *c)
{
    nz_solver_options options = {.method = (nz_method)take_choice(c, "method", nz_method_names())};
    options.ordering = (nz_ordering)take_choice(c, "ordering", nz_ordering_names());
    if (!take_none(c)) {
        list permutation = take_list(c, INT64S);
        options.permutation = permutation.data;
        options.permutation_size = permutation.count;
        if (permutation.device != NZ_CPU)
            refuse(c, PyExc_ValueError, "a permutation must lie in host memory");
    }
    options.no_pivoting = !take_flag(c);
    options.mixed_precision = take_flag(c);
    return options;
}

static PyObject *describe_inertia(nz_inertia inertia)
{
    return inertia.positive < 0
               ? Py_NewRef(Py_None)
               : Py_BuildValue("LLL", (long long)inertia.positive, (long long)inertia.negative,
                               (long long)inertia.zero);
}

static PyObject *describe_column(int64_t column)
{
    return column < 0 ? Py_NewRef(Py_None) : PyLong_FromLongLong(column);
}

PyObject *describe_statistics(const nz_solver_stats *s)
{
    return Py_BuildValue(
        "ssLdndNNsdddLdLLL", nz_method_names()[s->method],
        s->ordering == NZ_ORDERING_GIVEN ? "given" : nz_ordering_names()[s->ordering],
        (long long)s->factor_entries, s->flops, (Py_ssize_t)s->peak_bytes, s->analyze_ms,
        describe_inertia(s->inertia), describe_column(s->failed_column), type_names[s->factor_type],
        s->condition, s->factor_ms, s->backward_error, (long long)s->refinements, s->solve_ms,
        (long long)s->analyses, (long long)s->matchings, (long long)s->pivot_searches);
}

static PyObject *solver_create(call *c)
{
    take_context(c);
    nz_solver_options options = take_solver_options(c);
    nz_solver *made = NULL;
    RUN(c, nz_solver_create(c->ctx, &options, &made));
    return new_handle(c, SOLVER, made);
}

static PyObject *analyze(call *c)
{
    take_context(c);
    nz_solver *solver = take_handle(c, SOLVER);
    const nz_sparse *a = take_sparse(c);
    RUN(c, nz_analyze(c->ctx, solver, a));
    return NULL;
}

static PyObject *analyze_pattern(call *c)
{
    take_context(c);
    nz_solver *solver = take_handle(c, SOLVER);
    nz_pattern *pattern = take_handle(c, PATTERN);
    nz_type type = take_type(c);
    RUN(c, nz_analyze_pattern(c->ctx, solver, pattern, type));
    return NULL;
}

static PyObject *factor(call *c)
{
    take_context(c);
    nz_solver *solver = take_handle(c, SOLVER);
    const nz_sparse *a = take_sparse(c);
    bool wait = take_flag(c);
    RUN(c, (wait ? nz_factor : nz_factor_async)(c->ctx, solver, a));
    return NULL;
}

static PyObject *factor_shifted(call *c)
{
    take_context(c);
    nz_solver *solver = take_handle(c, SOLVER);
    const nz_sparse *a = take_sparse(c);
    nz_dense shift = take_vectors(c);
    RUN(c, nz_factor_shifted(c->ctx, solver, a, shift));
    return NULL;
}

static PyObject *solve(call *c)
{
    take_context(c);
    nz_solver *solver = take_handle(c, SOLVER);
    nz_op op = take_op(c);
    bool wait = take_flag(c);
    nz_dense b, x;
    take_pair(c, false, &b, &x);
    RUN(c, (wait ? nz_solve_op : nz_solve_async)(c->ctx, solver, op, b, x));
    return NULL;
}

static PyObject *solve_once(call *c)
{
    take_context(c);
    const nz_sparse *a = take_sparse(c);
    nz_solver_options options = take_solver_options(c);
    nz_dense b, x;
    take_pair(c, false, &b, &x);
    RUN(c, nz_solve_once(c->ctx, &options, a, b, x, NULL));
    return NULL;
}

static PyObject *solver_wait(call *c)
{
    take_context(c);
    nz_solver *solver = take_handle(c, SOLVER);
    RUN(c, nz_solver_wait(c->ctx, solver));
    return NULL;
}

/* Without the GIL, which a thread that holds the solver's lock may be waiting for. */
static PyObject *solver_statistics(call *c)
{
    const nz_solver *solver = take_handle(c, SOLVER);
    nz_solver_stats stats = {0};
    return RUN(c, (stats = nz_solver_statistics(solver), NZ_OK)) ? describe_statistics(&stats)
                                                                 : NULL;
}

static PyObject *describe_member(const nz_member_stats *s)
{
    return Py_BuildValue("ssNNNddL", nz_status_name(s->status), nz_method_names()[s->method],
                         PyBool_FromLong(s->alone), describe_inertia(s->inertia),
                         describe_column(s->failed_column), s->condition, s->backward_error,
                         (long long)s->refinements);
}

static PyObject *member_statistics(call *c)
{
    take_context(c);
    nz_solver *solver = take_handle(c, SOLVER);
    int64_t count = take_integer(c);
    nz_member_stats *stats = PyMem_Calloc((size_t)count, sizeof *stats);
    if (!stats)
        return PyErr_NoMemory();
    PyObject *members = RUN(c, nz_solver_member_statistics(c->ctx, solver, 0, count, stats))
                            ? PyList_New(count)
                            : NULL;
    for (int64_t m = 0; members && m < count && !PyErr_Occurred(); m++)
        PyList_SetItem(members, m, describe_member(&stats[m]));
    PyMem_Free(stats);
    return members;
}

static PyObject *solver_copy_member(call *c)
{
    take_context(c);
    nz_solver *solver = take_handle(c, SOLVER), *made = NULL;
    int64_t member = take_integer(c);
    RUN(c, nz_solver_copy_member(c->ctx, solver, member, &made));
    return new_handle(c, SOLVER, made);
}

static PyObject *order(call *c)
{
    take_context(c);
    const nz_pattern *pattern = take_handle(c, PATTERN);
    nz_ordering ordering = (nz_ordering)take_choice(c, "ordering", nz_ordering_names());
    int64_t *permutation = take_host_list(c, INT64S, nz_pattern_describe(pattern).rows);
    RUN(c, nz_order(c->ctx, pattern, ordering, permutation));
    return NULL;
}

const binding solver_bindings[] = {
    {"solver_create", solver_create},
    {"analyze", analyze},
    {"analyze_pattern", analyze_pattern},
    {"factor", factor},
    {"factor_shifted", factor_shifted},
    {"solve", solve},
    {"solve_once", solve_once},
    {"solver_wait", solver_wait},
    {"solver_statistics", solver_statistics},
    {"member_statistics", member_statistics},
    {"solver_copy_member", solver_copy_member},
    {"order", order},
    {0},
};
