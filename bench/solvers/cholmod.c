/* SuiteSparse's CHOLMOD, for positive definite matrices. */
#include "adapter.h"

#include <cholmod.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

struct solver {
    const problem *p;
    cholmod_common common;
    cholmod_sparse *a;
    cholmod_factor *l;
    cholmod_dense *x, *y, *e; /* the solution, and work space that solves reuse */
};

const char solver_name[] = "cholmod";
const char solver_words[] = "amd metis";

const char *solver_settings(const problem *p)
{
    return p->kind == DEFINITE ? "amd,metis" : NULL;
}

static void check(const solver *s)
{
    if (s->common.status != CHOLMOD_OK)
        fail("status %d", s->common.status);
}

solver *solver_open(const problem *p, const char *setting)
{
    solver *s = allocate(1, sizeof *s);
    s->p = p;
    cholmod_l_start(&s->common);
    s->common.print = 0;
    if (has_word(setting, "amd") || has_word(setting, "metis")) {
        s->common.nmethods = 1;
        s->common.method[0].ordering = has_word(setting, "amd") ? CHOLMOD_AMD : CHOLMOD_METIS;
    }

    /* The upper triangle by columns, which is the form that CHOLMOD permutes fastest. */
    csr upper = csr_upper_triangle(&p->a, false), a = csr_transpose(&upper);
    s->a = cholmod_l_allocate_sparse(a.n, a.n, entry_count(&a), true, true, 1,
                                     a.is_complex ? CHOLMOD_COMPLEX : CHOLMOD_REAL, &s->common);
    check(s);
    for (int j = 0; j <= a.n; j++)
        ((int64_t *)s->a->p)[j] = a.start[j];
    for (int k = 0; k < entry_count(&a); k++)
        ((int64_t *)s->a->i)[k] = a.col[k];
    memcpy(s->a->x, a.value, entry_count(&a) * scalar_bytes(&a));
    csr_destroy(&upper);
    csr_destroy(&a);
    return s;
}

void solver_close(solver *s)
{
    cholmod_l_free_dense(&s->x, &s->common);
    cholmod_l_free_dense(&s->y, &s->common);
    cholmod_l_free_dense(&s->e, &s->common);
    cholmod_l_free_factor(&s->l, &s->common);
    cholmod_l_free_sparse(&s->a, &s->common);
    cholmod_l_finish(&s->common);
    free(s);
}

void solver_analyze(solver *s)
{
    s->l = cholmod_l_analyze(s->a, &s->common);
    check(s);
}

void solver_factor(solver *s, bool again)
{
    (void)again;
    cholmod_l_factorize(s->a, s->l, &s->common);
    check(s);
}

void solver_solve(solver *s, int columns)
{
    size_t n = s->a->nrow;
    cholmod_dense b = {.nrow = n,
                       .ncol = columns,
                       .nzmax = n * columns,
                       .d = n,
                       .x = s->p->b,
                       .xtype = s->a->xtype};
    cholmod_l_solve2(CHOLMOD_A, s->l, &b, NULL, &s->x, NULL, &s->y, &s->e, &s->common);
    check(s);
}

void solver_fetch(solver *s, int column)
{
    const problem *p = s->p;
    memcpy(column_of(p, p->x, column), column_of(p, s->x->x, column), p->a.n * scalar_bytes(&p->a));
}

solver_figures solver_describe(solver *s)
{
    return (solver_figures){s->common.lnz, s->common.fl, NAN};
}
