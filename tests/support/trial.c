#include "support/trial.h"

#include "core/scalar.h"
#include "support/patterns.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* More threads than a small machine has cores, and a number that divides few loops. */
enum { THREADS = 3, SMALL_SIZE = 18, LARGE_SIZE = 240, SMALL_SIDE = 6, LARGE_SIDE = 72 };

bool fails_for_an_operation(const char *name, CMUnitTestFunction test)
{
    enum { MOST_OPERATIONS = 64 };
    struct CMUnitTest tests[MOST_OPERATIONS];
    const char *only = getenv("NZ_TEST_OPERATION");
    size_t count = 0;
    for (int part = 0; part < 2; part++)
        for (const operation *op = part ? solver_operations : matrix_operations; op->name; op++)
            if (!only || strcmp(only, op->name) == 0)
                tests[count++] = (struct CMUnitTest){op->name, test, .initial_state = (void *)op};
    print_message("%s\n", name);
    return _cmocka_run_group_tests(name, tests, count, NULL, NULL) != 0;
}

static bool keep_going(void *reports, const char *phase, double fraction)
{
    assert_true(*phase && fraction >= 0 && fraction <= 1);
    return test_budget_spend(reports);
}

bool trial_was_struck(const trial *t)
{
    return t->memory.left < 0 || t->reports.left < 0;
}

int64_t trial_turns(const trial *t, fault kind)
{
    return INT64_MAX - (kind == CANCELLATION ? t->reports.left : t->memory.left);
}

bool trial_must_repeat(trial *t, nz_status status, const char *call)
{
    bool cancelling = t->setup.fault == CANCELLATION, exhausted = t->setup.fault == EXHAUSTION;
    bool first = t->failures == 0, due = first && trial_was_struck(t);
    if ((status == NZ_OK && !(due && cancelling)) || (exhausted && !first))
        return false;
    const char *message = nz_context_message(t->ctx);
    if (!due || status != (cancelling ? NZ_ERR_CANCELLED : NZ_ERR_MEMORY) ||
        !strstr(message, cancelling ? "cancelled" : "memory"))
        fail_msg("variant %d, fault %d at turn %ld: %s gave %s: %s", (int)t->setup.variant,
                 t->setup.fault, t->setup.turn, call, nz_status_name(status), message);
    t->failures++;
    return !exhausted;
}

static test_sparse *next_matrix(trial *t)
{
    assert_true(t->matrix_count < MOST_OPERANDS);
    return &t->matrices[t->matrix_count++];
}

static const nz_sparse *shared_matrix(const trial *t)
{
    return (t->setup.lender ? t->setup.lender : t)->matrices[t->matrix_count - 1].matrix;
}

nz_sparse *trial_own_matrix(trial *t, int64_t rows, int64_t cols, int64_t batch)
{
    sparse_recipe recipe = {t->type,         rows, cols, t->setup.large ? 0.4 : 0.2, batch,
                            .dominant = true};
    test_sparse *matrix = next_matrix(t);
    *matrix = random_sparse(t->calm, &t->seed, recipe);
    return matrix->matrix;
}

const nz_sparse *trial_matrix(trial *t, int64_t rows, int64_t cols, int64_t batch)
{
    trial_own_matrix(t, rows, cols, batch);
    return shared_matrix(t);
}

const nz_sparse *trial_adopt(trial *t, nz_sparse *matrix)
{
    next_matrix(t)->matrix = matrix;
    return shared_matrix(t);
}

nz_dense trial_dense(trial *t, int64_t rows, int64_t cols, int64_t batch)
{
    assert_true(t->view_count < MOST_OPERANDS);
    t->views[t->view_count] = random_dense(t->calm, &t->seed, t->type, rows, cols, batch);
    return t->views[t->view_count++].view;
}

nz_dense trial_packed(trial *t, nz_type type, int64_t rows, int64_t cols)
{
    assert_ok(t->calm, nz_dense_create(t->calm, test_device(), type, rows, cols, &t->dense));
    return t->dense;
}

nz_op trial_op(trial *t)
{
    return (nz_op)random_below(&t->seed, 3);
}

/* The large entries lie on the diagonal, or else join each even unknown to the next. */
static double grid_value(nz_method method, int64_t i, int64_t j)
{
    if (j == (method == NZ_METHOD_CHOLESKY ? i : i ^ 1))
        return 6;
    return i == j ? 0 : (double)((i + j + (method == NZ_METHOD_LU) * i) % 7 - 3) / 4;
}

const nz_sparse *trial_system(trial *t, nz_method method)
{
    nz_csr grid = grid_pattern(t->setup.large ? LARGE_SIDE : SMALL_SIDE, 1);
    int64_t n = grid.rows, nnz = grid.start[n], *col = malloc(nnz * sizeof *col);
    double *real = malloc(nnz * sizeof *real);
    for (int64_t i = 0; i < n; i++)
        for (int64_t p = grid.start[i]; p < grid.start[i + 1]; p++)
            real[p] = grid_value(method, i, col[p] = grid.col[p]);
    nz_dense values;
    nz_sparse *matrix = NULL;
    nz_indices indices = {NZ_CSR, n, n, nnz, grid.start, col, .index_type = NZ_INT64};
    assert_ok(t->calm, nz_dense_create(t->calm, NZ_CPU, t->type, nnz, 1, &values));
    assert_ok(t->calm, nz_dense_copy(t->calm, nz_vector(NZ_CPU, NZ_FLOAT64, nnz, real), values));
    assert_ok(t->calm, nz_sparse_create(t->calm, &indices, values, &matrix));
    nz_dense_destroy(&values);
    pattern_free(&grid);
    free(col);
    free(real);
    return trial_adopt(t, matrix);
}

const char *trial_path(trial *t)
{
    char folder[] = P_tmpdir "/nonzero-XXXXXX";
    assert_non_null(mkdtemp(folder));
    (void)snprintf(t->path, sizeof t->path, "%s/a.mtx%s", folder, t->batch > 1 ? ".gz" : "");
    return t->path;
}

static nz_context *open_context(test_budget *memory, test_budget *reports)
{
    memory->left = INT64_MAX;
    nz_context_options options = test_options_on(memory);
    options.threads = THREADS;
    options.progress = reports ? keep_going : NULL;
    options.progress_user = reports;
    return test_context(&options);
}

trial *trial_run(const operation *op, trial_setup setup)
{
    trial *t = malloc(sizeof *t);
    *t = (trial){.type = (nz_type)(setup.variant % NZ_TYPE_COUNT),
                 .size = setup.large ? LARGE_SIZE : SMALL_SIZE,
                 .batch = setup.variant % 3 == 1 ? 2 : 1,
                 .seed = setup.variant,
                 .setup = setup,
                 .memory.recovers = setup.fault == ONE_REFUSAL,
                 .reports.recovers = true};
    t->calm = open_context(&t->calm_memory, NULL);
    t->ctx = open_context(&t->memory, &t->reports);
    t->memory.left =
        setup.fault == ONE_REFUSAL || setup.fault == EXHAUSTION ? setup.turn : INT64_MAX;
    t->reports.left = setup.fault == CANCELLATION ? setup.turn : INT64_MAX;
    op->script(t);
    return t;
}

static void assert_same_values(const trial *t, nz_dense got, nz_dense wanted)
{
    if (!got.data && !wanted.data)
        return;
    reference is = read_dense(t->calm, got), should = read_dense(t->calm, wanted);
    assert_close(&is, &should, t->type);
    reference_free(&is);
    reference_free(&should);
}

void assert_same_results(const trial *t, const trial *wanted)
{
    for (int k = 0; k < MOST_OPERANDS; k++) {
        assert_same_values(t, nz_sparse_values(t->sparse[k]), nz_sparse_values(wanted->sparse[k]));
        assert_same_values(t, t->views[k].view, wanted->views[k].view);
        assert_same_values(t, nz_sparse_values(t->matrices[k].matrix),
                           nz_sparse_values(wanted->matrices[k].matrix));
        assert_same_values(t, nz_vector(NZ_CPU, NZ_COMPLEX128, 1, &t->numbers[k]),
                           nz_vector(NZ_CPU, NZ_COMPLEX128, 1, &wanted->numbers[k]));
    }
    assert_same_values(t, t->dense, wanted->dense);
}

enum { KINDS = 9 };

static void destroy_object(trial *t, int kind, int k)
{
    if (kind == 0)
        nz_sparse_destroy(t->sparse[k]);
    else if (kind == 1)
        test_sparse_free(&t->matrices[k]);
    else if (kind == 2)
        test_dense_free(&t->views[k]);
    else if (kind == 3 && k < 3)
        nz_index_set_destroy(t->sets[k]);
    else if (kind == 4 && k == 0)
        nz_pattern_destroy(t->pattern);
    else if (kind == 4 && k == 1)
        nz_schur_destroy(t->schur);
    else if (kind == 5 && k == 0)
        nz_dense_destroy(&t->dense);
    else if (kind == 6 && k < 2)
        nz_solver_destroy(k ? t->second_solver : t->solver);
    else if (kind >= 7 && k == 0)
        nz_context_destroy(kind == 7 ? t->ctx : t->calm);
}

void trial_destroy_objects(trial *t)
{
    int32_t order[KINDS * MOST_OPERANDS];
    uint64_t seed = t->seed + (uint64_t)t->setup.turn;
    random_permutation(&seed, KINDS * MOST_OPERANDS, order);
    for (int k = 0; k < KINDS * MOST_OPERANDS; k++)
        destroy_object(t, order[k] / MOST_OPERANDS, order[k] % MOST_OPERANDS);
    t->destroyed = true;
}

void trial_close(trial *t)
{
    if (!t->destroyed)
        trial_destroy_objects(t);
    assert_int_equal(t->memory.live, 0);
    assert_int_equal(t->calm_memory.live, 0);
    if (*t->path) {
        (void)unlink(t->path);
        *strrchr(t->path, '/') = '\0';
        assert_int_equal(rmdir(t->path), 0); /* so no temporary file is left */
    }
    free(t);
}
