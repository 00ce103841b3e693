/* Every operation from several threads at once, and in a forked child. */
#include "support/problem.h"
#include "support/trial.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WORKERS = 3, PATIENCE_SECONDS = 100 };

/* Workers last as long as the program: LLVM's OpenMP run time, which ThreadSanitizer needs, goes on
 * using the memory of a thread that led a team and ended. */
typedef struct {
    sem_t asked, finished;
    const operation *op;
    trial_setup setup;
    trial *done;
} worker;

static worker workers[WORKERS];

static void *serve(void *argument)
{
    worker *w = argument;
    while (sem_wait(&w->asked) == 0) {
        w->done = trial_run(w->op, w->setup);
        sem_post(&w->finished);
    }
    return NULL;
}

static void hire(worker *w)
{
    pthread_t thread;
    if (sem_init(&w->asked, false, 0) || sem_init(&w->finished, false, 0) ||
        pthread_create(&thread, NULL, serve, w) || pthread_detach(thread))
        abort();
}

static void start(worker *w, const operation *op, trial_setup setup)
{
    w->op = op;
    w->setup = setup;
    sem_post(&w->asked);
}

/* Each has its own context. They share their input matrices, whose plans nobody has made yet, and
 * what they leave is freed by this thread, after the matrices. */
static void run_side_by_side(const operation *op, uint64_t variant, bool large)
{
    trial *alone = trial_run(op, (trial_setup){variant, .large = large});
    trial *lender = trial_run(op, (trial_setup){variant, large, .fault = REHEARSAL});
    for (worker *w = workers, *idle = workers; w < workers + WORKERS; sem_wait(&w++->finished))
        for (; idle < (test_threads_overlap() ? workers + WORKERS : w + 1); idle++)
            start(idle, op,
                  (trial_setup){variant, large, .turn = idle - workers, .lender = lender});
    for (worker *w = workers; w < workers + WORKERS; w++)
        assert_same_results(w->done, alone);
    for (worker *w = workers; w < workers + WORKERS; w++)
        trial_destroy_objects(w->done);
    trial_destroy_objects(lender);
    for (worker *w = workers; w < workers + WORKERS; w++)
        trial_close(w->done);
    trial_close(lender);
    trial_close(alone);
}

static void threads_share_their_inputs(void **op)
{
    for (uint64_t variant = 0; variant < (test_effort() <= LOW_EFFORT ? 1 : 4); variant++)
        run_side_by_side(*op, variant, false);
    if (!test_is_brief())
        run_side_by_side(*op, 0, true);
}

/* A failed assertion ends a child, rather than going on to the next test; so does a hang. */
static bool in_child(void)
{
    pid_t child = fork();
    if (child == 0) {
        setenv("CMOCKA_TEST_ABORT", "1", true);
        setenv("NZ_TEST_DEVICE", "cpu", true);
        alarm(PATIENCE_SECONDS);
        return true;
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    return false;
}

static const operation *named(const char *name)
{
    const operation *op = solver_operations;
    while (strcmp(op->name, name) != 0)
        op++;
    return op;
}

static void work_on_the_cpu(void)
{
    trial_close(trial_run(named("cholesky"), (trial_setup){.large = true}));
}

/* The parent has had a team, or a GPU. The child frees what it inherits, and forks in turn. */
static void a_child_works_on_the_cpu(void **state)
{
    (void)state;
    trial *parents = trial_run(named("lu"), (trial_setup){.large = !test_is_brief()});
    if (in_child()) {
        work_on_the_cpu();
        trial_close(parents);
        if (in_child())
            work_on_the_cpu();
        _exit(0);
    }
    trial *later = trial_run(named("lu"), parents->setup);
    assert_same_results(later, parents);
    trial_close(later);
    trial_close(parents);
}

static void a_child_uses_its_parents_solver(void **state)
{
    (void)state;
    trial *t = trial_run(named("cholesky"), (trial_setup){.large = true});
    trial *wanted = trial_run(named("cholesky"), t->setup);
    nz_dense x = wanted->views[0].view;
    assert_ok(wanted->ctx, nz_solve(wanted->ctx, wanted->solver, x, x));
    if (in_child()) {
        assert_ok(t->ctx, nz_factor(t->ctx, t->solver, t->matrices[0].matrix));
        assert_ok(t->ctx, nz_solve(t->ctx, t->solver, t->views[0].view, t->views[0].view));
        assert_same_results(t, wanted);
        _exit(0);
    }
    trial_close(t);
    trial_close(wanted);
}

/* From the callback, the fork catches the parent's team in the middle of its work. */
static bool fork_in_each_phase(void *last_phase, const char *phase, double fraction)
{
    (void)fraction;
    const char **last = last_phase;
    if (strcmp(*last, phase) != 0 && in_child()) {
        work_on_the_cpu();
        _exit(0);
    }
    *last = phase;
    return true;
}

static void a_child_works_whatever_it_interrupts(void **state)
{
    (void)state;
    const char *phase = "";
    nz_context *ctx = test_context(&(nz_context_options){
        .threads = WORKERS, .progress = fork_in_each_phase, .progress_user = &phase});
    nz_sparse *a = grid_laplacian(ctx, 200);
    nz_solver *solver = NULL;
    start(workers, named("ldlt"), (trial_setup){.large = true});
    assert_ok(ctx,
              nz_solver_create(ctx, &(nz_solver_options){.ordering = NZ_ORDERING_ND}, &solver));
    assert_ok(ctx, nz_factor(ctx, solver, a));
    assert_string_equal(phase, "factorization");
    sem_wait(&workers->finished);
    trial_close(workers->done);
    nz_solver_destroy(solver);
    nz_sparse_destroy(a);
    test_context_close(ctx);
}

int main(void)
{
    const struct CMUnitTest anywhere[] = {cmocka_unit_test(a_child_works_on_the_cpu)};
    const struct CMUnitTest on_the_cpu[] = {
        cmocka_unit_test(a_child_uses_its_parents_solver),
        cmocka_unit_test(a_child_works_whatever_it_interrupts),
    };
    int result = RUN_TESTS(anywhere);
    if (result)
        return result;
    for (int k = 0; k < WORKERS; k++)
        hire(&workers[k]);
    return FOR_EACH_OPERATION(threads_share_their_inputs) ||
           (test_device() == NZ_CPU && RUN_TESTS(on_the_cpu));
}
