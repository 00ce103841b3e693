/* A linear system for the benchmark, in the plain arrays that every solver takes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { MANY_COLUMNS = 32 };

/* Square, from base 0, with sorted columns. A complex value is two doubles. */
typedef struct csr {
    int n;
    bool is_complex;
    int *start, *col;
    double *value;
} csr;

/* Found from the values. DEFINITE is a guess: Hermitian with a positive diagonal. HERMITIAN
 * matrices are complex; a real one is SYMMETRIC. */
typedef enum matrix_kind { GENERAL, SYMMETRIC, HERMITIAN, DEFINITE } matrix_kind;

typedef struct problem {
    csr a; /* both triangles */
    matrix_kind kind;
    double *b, *x; /* n by MANY_COLUMNS, column-major */
} problem;

typedef struct residual {
    double normwise;      /* |b - Ax| / (|A| |x| + |b|) in the infinity norm */
    double componentwise; /* the same row by row, at worst */
} residual;

static inline size_t scalar_bytes(const csr *a)
{
    return (a->is_complex ? 2 : 1) * sizeof(double);
}

static inline int entry_count(const csr *a)
{
    return a->start[a->n];
}

csr csr_create(int n, int entries, bool is_complex);
csr csr_transpose(const csr *a);
csr csr_upper_triangle(const csr *a, bool store_every_diagonal);
void csr_destroy(csr *a);

/* Reads a workload (.csr) or a Matrix Market file. */
csr csr_read(const char *path);

/* Takes over `a`, and makes right-hand sides whose solutions have entries of like size. */
problem problem_create(csr a);
void problem_destroy(problem *p);

/* A small 3D problem with the kind and the scalar type of `model`. */
problem problem_like(const problem *model);

/* The kind that is left when a DEFINITE matrix turns out not to be. */
matrix_kind indefinite_kind(const problem *p);

double *column_of(const problem *p, double *columns, int column);
residual check_column(const problem *p, int column);
