/* MUMPS without MPI; its threads are those of the BLAS. */
#include "adapter.h"

#include <dmumps_c.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <zmumps_c.h>

enum { JOB_CLOSE = -2, JOB_OPEN = -1, JOB_ANALYZE = 1, JOB_FACTOR = 2, JOB_SOLVE = 3 };
enum { COMM_WORLD = -987654, OUT_OF_INTEGERS = -8, OUT_OF_REALS = -9 };

struct solver {
    const problem *p;
    csr upper; /* of a symmetric matrix */
    int *row, *col;
    DMUMPS_STRUC_C real;
    ZMUMPS_STRUC_C complex_;
};

/* A member that has one type in both structs; the manual numbers controls from 1. */
#define FIELD(name) (*(s->p->a.is_complex ? &s->complex_.name : &s->real.name))
#define ICNTL(number) FIELD(icntl)[(number)-1]

const char solver_name[] = "mumps";
const char solver_words[] = "amd amf scotch pord refine";

const char *solver_settings(const problem *p)
{
    if (p->kind == DEFINITE)
        return "scotch/scotch+indefinite,amf/amf+indefinite";
    return "scotch/scotch+refine,amf/amf+refine";
}

static int try_job(solver *s, int job)
{
    FIELD(job) = job;
    if (s->p->a.is_complex)
        zmumps_c(&s->complex_);
    else
        dmumps_c(&s->real);
    return FIELD(infog)[0];
}

static void check(int code)
{
    if (code < 0)
        fail("error %d", code);
}

static void configure(solver *s, const char *setting)
{
    static const char *const orderings[] = {"amd", "", "amf", "scotch", "pord"};
    ICNTL(1) = ICNTL(2) = ICNTL(3) = ICNTL(4) = 0; /* print nothing */
    for (int k = 0; k < 5; k++)
        if (has_word(setting, orderings[k]))
            ICNTL(7) = k;
    ICNTL(10) = has_word(setting, "refine") ? -2 : 0;
}

solver *solver_open(const problem *p, const char *setting)
{
    solver *s = allocate(1, sizeof *s);
    s->p = p;
    /* MUMPS has no Hermitian factorization, and takes such a matrix as a general one. */
    FIELD(sym) = p->kind == SYMMETRIC ? 2 : p->kind == DEFINITE && !p->a.is_complex;
    FIELD(par) = 1;
    FIELD(comm_fortran) = COMM_WORLD;
    check(try_job(s, JOB_OPEN));
    configure(s, setting);

    csr a = FIELD(sym) ? (s->upper = csr_upper_triangle(&p->a, false)) : p->a;
    FIELD(n) = FIELD(lrhs) = a.n;
    FIELD(nnz) = entry_count(&a);
    FIELD(irn) = s->row = allocate(entry_count(&a), sizeof *s->row);
    FIELD(jcn) = s->col = allocate(entry_count(&a), sizeof *s->col);
    for (int i = 0; i < a.n; i++) {
        for (int k = a.start[i]; k < a.start[i + 1]; k++) {
            s->row[k] = i + 1;
            s->col[k] = a.col[k] + 1;
        }
    }
    s->real.a = a.value;
    s->complex_.a = (ZMUMPS_COMPLEX *)a.value;
    return s;
}

void solver_close(solver *s)
{
    check(try_job(s, JOB_CLOSE));
    csr_destroy(&s->upper);
    free(s->row);
    free(s->col);
    free(s);
}

void solver_analyze(solver *s)
{
    check(try_job(s, JOB_ANALYZE));
}

/* Delayed pivots can outgrow the work space; the manual's answer is to ask for more and repeat. */
void solver_factor(solver *s, bool again)
{
    (void)again;
    int code = try_job(s, JOB_FACTOR);
    while ((code == OUT_OF_INTEGERS || code == OUT_OF_REALS) && ICNTL(14) < 10000) {
        ICNTL(14) *= 3;
        code = try_job(s, JOB_FACTOR);
    }
    check(code);
}

/* MUMPS refines only one column at a time. */
void solver_solve(solver *s, int columns)
{
    const problem *p = s->p;
    memcpy(p->x, p->b, scalar_bytes(&p->a) * p->a.n * columns);
    FIELD(nrhs) = ICNTL(10) ? 1 : columns;
    for (int column = 0; column < columns; column += FIELD(nrhs)) {
        s->real.rhs = column_of(p, p->x, column);
        s->complex_.rhs = (ZMUMPS_COMPLEX *)s->real.rhs;
        check(try_job(s, JOB_SOLVE));
    }
}

void solver_fetch(solver *s, int column)
{
    (void)s, (void)column;
}

solver_figures solver_describe(solver *s)
{
    int entries = FIELD(infog)[28]; /* in millions if negative */
    return (solver_figures){entries < 0 ? -1e6 * entries : entries, FIELD(rinfog)[2], NAN};
}
