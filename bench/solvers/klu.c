/* SuiteSparse's KLU, for unsymmetric matrices with little fill, such as circuits. */
#include "adapter.h"

#include <klu.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* KLU has no dense kernels: past this many flops it needs minutes, and is far from the best peer.
 */
static const double most_flops = 2e10;

struct solver {
    const problem *p;
    csr a; /* by columns */
    klu_common common;
    klu_symbolic *symbolic;
    klu_numeric *numeric;
};

const char solver_name[] = "klu";
const char solver_words[] = "colamd strict";

const char *solver_settings(const problem *p)
{
    return p->kind == GENERAL ? "default/strict" : NULL;
}

static void check(const solver *s)
{
    if (s->common.status != KLU_OK)
        fail("status %d", s->common.status);
}

solver *solver_open(const problem *p, const char *setting)
{
    solver *s = allocate(1, sizeof *s);
    s->p = p;
    s->a = csr_transpose(&p->a);
    klu_defaults(&s->common);
    s->common.ordering = has_word(setting, "colamd");
    if (has_word(setting, "strict"))
        s->common.tol = 1;
    return s;
}

void solver_close(solver *s)
{
    (s->a.is_complex ? klu_z_free_numeric : klu_free_numeric)(&s->numeric, &s->common);
    klu_free_symbolic(&s->symbolic, &s->common);
    csr_destroy(&s->a);
    free(s);
}

void solver_analyze(solver *s)
{
    s->symbolic = klu_analyze(s->a.n, s->a.start, s->a.col, &s->common);
    check(s);
    if (s->symbolic->est_flops > most_flops)
        fail("not tried at %.0e flops", s->symbolic->est_flops);
}

void solver_factor(solver *s, bool again)
{
    csr a = s->a;
    if (again)
        (a.is_complex ? klu_z_refactor : klu_refactor)(a.start, a.col, a.value, s->symbolic,
                                                       s->numeric, &s->common);
    else
        s->numeric = (a.is_complex ? klu_z_factor : klu_factor)(a.start, a.col, a.value,
                                                                s->symbolic, &s->common);
    check(s);
}

void solver_solve(solver *s, int columns)
{
    memcpy(s->p->x, s->p->b, scalar_bytes(&s->a) * s->a.n * columns);
    (s->a.is_complex ? klu_z_solve : klu_solve)(s->symbolic, s->numeric, s->a.n, columns, s->p->x,
                                                &s->common);
    check(s);
}

void solver_fetch(solver *s, int column)
{
    (void)s, (void)column;
}

solver_figures solver_describe(solver *s)
{
    (s->a.is_complex ? klu_z_flops : klu_flops)(s->symbolic, s->numeric, &s->common);
    const klu_numeric *lu = s->numeric;
    return (solver_figures){(double)lu->lnz + lu->unz + lu->nzoff - lu->n, s->common.flops, NAN};
}
