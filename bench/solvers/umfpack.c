/* SuiteSparse's UMFPACK, for unsymmetric matrices. */
#include "adapter.h"

#include <math.h>
#include <stdlib.h>
#include <umfpack.h>

struct solver {
    const problem *p;
    csr a; /* by columns */
    SuiteSparse_long *start, *row;
    void *symbolic, *numeric;
    double control[UMFPACK_CONTROL], info[UMFPACK_INFO];
    solver_figures figures;
};

const char solver_name[] = "umfpack";
const char solver_words[] = "amd metis refine";

const char *solver_settings(const problem *p)
{
    return p->kind == GENERAL ? "amd/amd+refine,metis/metis+refine" : NULL;
}

static SuiteSparse_long *widen(const int *indices, int count)
{
    SuiteSparse_long *wide = allocate(count, sizeof *wide);
    for (int k = 0; k < count; k++)
        wide[k] = indices[k];
    return wide;
}

solver *solver_open(const problem *p, const char *setting)
{
    solver *s = allocate(1, sizeof *s);
    s->p = p;
    s->a = csr_transpose(&p->a);
    s->start = widen(s->a.start, s->a.n + 1);
    s->row = widen(s->a.col, entry_count(&s->a));
    umfpack_dl_defaults(s->control);
    s->control[UMFPACK_IRSTEP] = has_word(setting, "refine") ? 2 : 0;
    if (has_word(setting, "metis"))
        s->control[UMFPACK_ORDERING] = UMFPACK_ORDERING_METIS;
    if (has_word(setting, "amd"))
        s->control[UMFPACK_ORDERING] = UMFPACK_ORDERING_AMD;
    return s;
}

static void free_numeric(solver *s)
{
    (s->a.is_complex ? umfpack_zl_free_numeric : umfpack_dl_free_numeric)(&s->numeric);
}

void solver_close(solver *s)
{
    free_numeric(s);
    (s->a.is_complex ? umfpack_zl_free_symbolic : umfpack_dl_free_symbolic)(&s->symbolic);
    csr_destroy(&s->a);
    free(s->start);
    free(s->row);
    free(s);
}

void solver_analyze(solver *s)
{
    int n = s->a.n;
    if (s->a.is_complex)
        CHECK(umfpack_zl_symbolic(n, n, s->start, s->row, s->a.value, NULL, &s->symbolic,
                                  s->control, s->info));
    else
        CHECK(umfpack_dl_symbolic(n, n, s->start, s->row, s->a.value, &s->symbolic, s->control,
                                  s->info));
}

void solver_factor(solver *s, bool again)
{
    if (again)
        free_numeric(s);
    if (s->a.is_complex)
        CHECK(umfpack_zl_numeric(s->start, s->row, s->a.value, NULL, s->symbolic, &s->numeric,
                                 s->control, s->info));
    else
        CHECK(umfpack_dl_numeric(s->start, s->row, s->a.value, s->symbolic, &s->numeric, s->control,
                                 s->info));
    double entries = s->info[UMFPACK_LNZ] + s->info[UMFPACK_UNZ] - s->a.n;
    s->figures = (solver_figures){entries, s->info[UMFPACK_FLOPS], NAN};
}

void solver_solve(solver *s, int columns)
{
    for (int column = 0; column < columns; column++) {
        double *b = column_of(s->p, s->p->b, column), *x = column_of(s->p, s->p->x, column);
        if (s->a.is_complex)
            CHECK(umfpack_zl_solve(UMFPACK_A, s->start, s->row, s->a.value, NULL, x, NULL, b, NULL,
                                   s->numeric, s->control, s->info));
        else
            CHECK(umfpack_dl_solve(UMFPACK_A, s->start, s->row, s->a.value, x, b, s->numeric,
                                   s->control, s->info));
    }
}

void solver_fetch(solver *s, int column)
{
    (void)s, (void)column;
}

solver_figures solver_describe(solver *s)
{
    return s->figures;
}
