/* Intel MKL's PARDISO. */
#include "adapter.h"

#include <math.h>
#include <mkl_pardiso.h>
#include <stdlib.h>

enum { PHASE_CLOSE = -1, PHASE_ANALYZE = 11, PHASE_FACTOR = 22, PHASE_SOLVE = 33 };

/* Places in iparm. */
enum {
    ORDERING = 1,
    REFINEMENTS = 7,
    SCALING = 10,
    MATCHING = 12,
    FACTOR_ENTRIES = 17,
    TWO_LEVEL = 23,
    ZERO_BASED = 34,
};

struct solver {
    const problem *p;
    csr upper; /* unless the matrix is general */
    void *handle[64];
    MKL_INT type, iparm[64];
};

const char solver_name[] = "pardiso";
const char solver_words[] = "amd metis twolevel matching nomatching refine";

/* The default ordering here is the parallel dissection. */
const char *solver_settings(const problem *p)
{
    if (p->kind == DEFINITE)
        return "default/indefinite,twolevel,amd+twolevel";
    if (p->kind == GENERAL)
        return "default/refine,nomatching+twolevel,amd/amd+refine";
    return "default/matching/matching+refine,twolevel,amd/amd+matching/amd+matching+refine";
}

static void run_phase(solver *s, MKL_INT phase, MKL_INT columns)
{
    const csr *a = s->p->kind == GENERAL ? &s->p->a : &s->upper;
    const MKL_INT one = 1, quiet = 0;
    MKL_INT error = 0;
    pardiso(s->handle, &one, &one, &s->type, &phase, &a->n, a->value, a->start, a->col, NULL,
            &columns, s->iparm, &quiet, s->p->b, s->p->x, &error);
    if (error)
        fail("phase %d gave error %d", phase, error);
}

solver *solver_open(const problem *p, const char *setting)
{
    static const MKL_INT types[][2] = {
        [GENERAL] = {11, 13}, [SYMMETRIC] = {-2, 6}, [HERMITIAN] = {-2, -4}, [DEFINITE] = {2, 4}};
    solver *s = allocate(1, sizeof *s);
    s->p = p;
    s->type = types[p->kind][p->a.is_complex];
    if (p->kind != GENERAL)
        s->upper = csr_upper_triangle(&p->a, true);

    pardisoinit(s->handle, &s->type, s->iparm);
    s->iparm[ZERO_BASED] = 1;
    s->iparm[FACTOR_ENTRIES] = -1;
    s->iparm[ORDERING] = has_word(setting, "amd") ? 0 : has_word(setting, "metis") ? 2 : 3;
    s->iparm[REFINEMENTS] = has_word(setting, "refine") ? 10 : 0;
    s->iparm[TWO_LEVEL] = has_word(setting, "twolevel");
    if (has_word(setting, "matching") || has_word(setting, "nomatching"))
        s->iparm[SCALING] = s->iparm[MATCHING] = has_word(setting, "matching");
    return s;
}

void solver_close(solver *s)
{
    run_phase(s, PHASE_CLOSE, 1);
    csr_destroy(&s->upper);
    free(s);
}

void solver_analyze(solver *s)
{
    run_phase(s, PHASE_ANALYZE, 1);
}

void solver_factor(solver *s, bool again)
{
    (void)again;
    run_phase(s, PHASE_FACTOR, 1);
}

void solver_solve(solver *s, int columns)
{
    run_phase(s, PHASE_SOLVE, columns);
}

void solver_fetch(solver *s, int column)
{
    (void)s, (void)column;
}

/* Asking for the flops would slow the analysis down. */
solver_figures solver_describe(solver *s)
{
    return (solver_figures){s->iparm[FACTOR_ENTRIES], NAN, NAN};
}
