#include "measure.h"

#include "clock.h"

#include <malloc.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_SAMPLES = 201 };

typedef struct samples {
    double ms[MAX_SAMPLES];
    int count;
} samples;

typedef struct budget {
    double ms;
    int least_calls;
} budget;

#define SAMPLE(times, call)                                                                        \
    do {                                                                                           \
        double start_ = now_ms();                                                                  \
        call;                                                                                      \
        (times).ms[(times).count++] = now_ms() - start_;                                           \
    } while (0)

static bool wants_more(const samples *times, budget limit, double start)
{
    double spent = now_ms() - start;
    return times->count < MAX_SAMPLES &&
           (times->count < limit.least_calls || spent + spent / times->count <= limit.ms);
}

/* A size from /proc/self/status, or NAN. */
static double process_bytes(const char *key)
{
    double bytes = NAN;
    FILE *status = fopen("/proc/self/status", "r");
    if (!status)
        return bytes;
    for (char line[256]; fgets(line, sizeof line, status);)
        if (strncmp(line, key, strlen(key)) == 0)
            bytes = 1024 * strtod(line + strlen(key), NULL);
    (void)fclose(status);
    return bytes;
}

/* Restarts the kernel's record of peak resident memory, and returns where it starts, or NAN. */
static double restart_peak(void)
{
    malloc_trim(0);
    FILE *control = fopen("/proc/self/clear_refs", "w");
    if (!control)
        return NAN;
    (void)fputs("5", control);
    return fclose(control) == 0 ? process_bytes("VmRSS:") : NAN;
}

static void check(solver *s, const problem *p, int column, residual *worst)
{
    solver_fetch(s, column);
    residual error = check_column(p, column);
    worst->normwise = fmax(worst->normwise, error.normwise);
    worst->componentwise = fmax(worst->componentwise, error.componentwise);
    memset(column_of(p, p->x, column), 0, p->a.n * scalar_bytes(&p->a));
}

/* Lets a library load, start its threads and compile its kernels outside of the timings. */
static void warm_up(const problem *model, const char *setting)
{
    problem small = problem_like(model);
    solver *s = solver_open(&small, setting);
    solver_analyze(s);
    solver_factor(s, false);
    solver_factor(s, true);
    solver_solve(s, 1);
    solver_solve(s, MANY_COLUMNS);
    solver_close(s);
    problem_destroy(&small);
}

/* Times first solves, each with a new solver, and returns the last solver. */
static solver *time_first_calls(const problem *p, const char *setting, budget limit, measurement *m)
{
    samples analyses = {0}, factorizations = {0}, solves = {0};
    solver *s = NULL;
    double start = now_ms();
    do {
        bool first = !s;
        if (!first)
            solver_close(s);
        s = solver_open(p, setting);
        double resident = first ? restart_peak() : 0;
        SAMPLE(analyses, solver_analyze(s));
        SAMPLE(factorizations, solver_factor(s, false));
        SAMPLE(solves, solver_solve(s, 1));
        if (first) {
            m->figures = solver_describe(s);
            bool on_gpu = !isnan(m->figures.peak_gpu_bytes);
            m->peak_bytes = on_gpu ? m->figures.peak_gpu_bytes : process_bytes("VmHWM:") - resident;
            check(s, p, 0, &m->error);
        }
    } while (wants_more(&analyses, limit, start));
    m->analyze_ms = median(analyses.ms, analyses.count);
    m->factor_ms = median(factorizations.ms, factorizations.count);
    m->first_solve_ms = median(solves.ms, solves.count);
    return s;
}

static double time_refactorizations(solver *s, budget limit)
{
    samples times = {0};
    double start = now_ms();
    do
        SAMPLE(times, solver_factor(s, true));
    while (wants_more(&times, limit, start));
    return median(times.ms, times.count);
}

static double time_solves(solver *s, int columns, budget limit)
{
    solver_solve(s, columns); /* the first call of a shape may allocate */
    samples times = {0};
    double start = now_ms();
    do
        SAMPLE(times, solver_solve(s, columns));
    while (wants_more(&times, limit, start));
    return median(times.ms, times.count);
}

measurement measure(const problem *p, const char *setting, double seconds, int least_calls)
{
    budget limit = {1e3 * seconds, least_calls};
    measurement m = {0};
    warm_up(p, setting);
    solver *s = time_first_calls(p, setting, limit, &m);
    m.refactor_ms = time_refactorizations(s, limit);
    m.solve_ms = time_solves(s, 1, limit);
    check(s, p, 0, &m.error);
    m.solve_many_ms = time_solves(s, MANY_COLUMNS, limit);
    check(s, p, MANY_COLUMNS - 1, &m.error);
    solver_close(s);
    return m;
}
