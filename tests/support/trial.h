/* One run of a few public calls, perhaps under a fault. There is a script for every public
 * operation that allocates or takes long; the tests of faults, threads and forks run them all, and
 * compare what they leave.
 *
 * A script asks for its operands, which the trial owns, and makes each call inside STEP.
 * Outputs are also inputs wherever they may be, so that a failed call which has touched one spoils
 * the result. */
#pragma once

#include "support/budget.h"
#include "support/operands.h"

typedef struct trial trial;

typedef struct operation {
    const char *name;
    void (*script)(trial *t);
} operation;

#define OPERATION(script)                                                                          \
    {                                                                                              \
#script, script                                                                            \
    }

/* Each ends with a NULL name. */
extern const operation matrix_operations[], solver_operations[];

/* Runs `test` as a cmocka group, once with each operation as its state; or only with the one that
 * NZ_TEST_OPERATION names. Returns whether any failed. */
#define FOR_EACH_OPERATION(test) fails_for_an_operation(#test, test)
bool fails_for_an_operation(const char *name, CMUnitTestFunction test);

typedef enum fault {
    NO_FAULT,
    ONE_REFUSAL,  /* of an allocation; the call that fails is repeated, and must then succeed */
    EXHAUSTION,   /* all later ones are refused too, and the script carries on regardless */
    CANCELLATION, /* by the progress callback, once; the call is repeated */
    REHEARSAL,    /* the operands are made, and no call is */
} fault;

typedef struct trial_setup {
    uint64_t variant; /* decides the type, the formats and the layouts */
    bool large;       /* enough for the library to use threads */
    fault fault;
    int64_t turn; /* how many allocations, or reports of progress, come before the fault */
    const trial
        *lender; /* of the same variant; its matrices stand in for those that are only read */
} trial_setup;

enum { MOST_OPERANDS = 8 };

struct trial {
    /* For scripts. */
    nz_context *ctx;
    nz_type type;
    int64_t size;  /* of a usual operand; a multiple of 6 */
    int64_t batch; /* 1 or 2 */
    uint64_t seed;

    /* For what scripts make. All of it is destroyed, and the values are compared. */
    nz_pattern *pattern;
    nz_sparse *sparse[MOST_OPERANDS];
    nz_dense dense;
    nz_index_set *sets[3];
    nz_solver *solver, *second_solver;
    nz_schur *schur;
    double complex numbers[MOST_OPERANDS];

    trial_setup setup;
    nz_context *calm; /* makes the operands and reads the results, without faults */
    test_budget memory, calm_memory, reports;
    int failures;
    bool destroyed;
    int matrix_count, view_count;
    test_sparse matrices[MOST_OPERANDS];
    test_dense views[MOST_OPERANDS];
    char path[64];
};

#define STEP(t, call)                                                                              \
    do {                                                                                           \
    } while ((t)->setup.fault != REHEARSAL && trial_must_repeat((t), (call), #call))
bool trial_must_repeat(trial *t, nz_status status, const char *call);

/* Random operands of the trial's type. A matrix has a few entries in a row, or many if it is large,
 * and a dominant diagonal. Only the second kind may be changed. */
const nz_sparse *trial_matrix(trial *t, int64_t rows, int64_t cols, int64_t batch);
nz_sparse *trial_own_matrix(trial *t, int64_t rows, int64_t cols, int64_t batch);
nz_dense trial_dense(trial *t, int64_t rows, int64_t cols, int64_t batch);

/* Zeros on the device, without gaps, in t->dense. */
nz_dense trial_packed(trial *t, nz_type type, int64_t rows, int64_t cols);

nz_op trial_op(trial *t);

static inline nz_pattern_info describe(const nz_sparse *a)
{
    return nz_pattern_describe(nz_sparse_pattern(a));
}

/* A well-conditioned matrix on a grid, for which `auto` chooses `method`. Unless that is Cholesky,
 * it needs a matching. */
const nz_sparse *trial_system(trial *t, nz_method method);

/* Hands the trial a matrix that was made with t->calm. */
const nz_sparse *trial_adopt(trial *t, nz_sparse *matrix);

/* The name of a file in a folder of the trial's own. */
const char *trial_path(trial *t);

trial *trial_run(const operation *op, trial_setup setup);

/* The allocations or reports of progress in a trial without a fault; and whether one struck. */
int64_t trial_turns(const trial *t, fault kind);
bool trial_was_struck(const trial *t);

void assert_same_results(const trial *t, const trial *wanted);

/* Destroys the objects and the contexts, in a random order. */
void trial_destroy_objects(trial *t);

/* Does so unless it was done, and fails the test if memory is left. A borrower's plans live on in
 * its lender's matrices. */
void trial_close(trial *t);
