/* Right-hand sides, and a check of the answers that shares no code with any solver. */
#include "adapter.h"

#include <complex.h>
#include <math.h>
#include <stdlib.h>

static double complex get(const csr *a, const double *values, size_t k)
{
    return a->is_complex ? values[2 * k] + I * values[2 * k + 1] : values[k];
}

static void set(const csr *a, double *values, size_t k, double complex value)
{
    if (a->is_complex)
        values[2 * k + 1] = cimag(value);
    values[a->is_complex ? 2 * k : k] = creal(value);
}

static double magnitude(double complex z)
{
    return cimag(z) == 0 ? fabs(creal(z)) : cabs(z);
}

matrix_kind indefinite_kind(const problem *p)
{
    return p->a.is_complex ? HERMITIAN : SYMMETRIC;
}

static matrix_kind classify(const csr *a)
{
    csr t = csr_transpose(a);
    bool symmetric = true, hermitian = true;
    int positive = 0;
    for (int i = 0; i < a->n && (symmetric || hermitian); i++) {
        for (int k = a->start[i]; k < a->start[i + 1]; k++) {
            bool mirrored = t.start[i + 1] == a->start[i + 1] && t.col[k] == a->col[k];
            double complex value = get(a, a->value, k), image = get(a, t.value, k);
            symmetric &= mirrored && value == image;
            hermitian &= mirrored && value == conj(image);
            positive += a->col[k] == i && creal(value) > 0;
        }
    }
    csr_destroy(&t);
    if (hermitian && positive == a->n)
        return DEFINITE;
    return symmetric ? SYMMETRIC : hermitian ? HERMITIAN : GENERAL;
}

double *column_of(const problem *p, double *columns, int column)
{
    return columns + (size_t)column * p->a.n * (p->a.is_complex ? 2 : 1);
}

problem problem_create(csr a)
{
    problem p = {.a = a, .kind = classify(&a)};
    p.b = allocate((size_t)a.n * MANY_COLUMNS, scalar_bytes(&a));
    p.x = allocate((size_t)a.n * MANY_COLUMNS, scalar_bytes(&a));
    double *solution = allocate(a.n, sizeof *solution);
    unsigned short seed[3] = {1, 2, 3};
    for (int i = 0; i < a.n; i++)
        solution[i] = 0.5 + erand48(seed);
    for (int i = 0; i < a.n; i++) {
        double complex sum = 0;
        for (int k = a.start[i]; k < a.start[i + 1]; k++)
            sum += get(&a, a.value, k) * solution[a.col[k]];
        set(&a, p.b, i, sum);
    }
    free(solution);
    for (int column = 1; column < MANY_COLUMNS; column++)
        for (int i = 0; i < a.n; i++)
            set(&a, column_of(&p, p.b, column), i, (1 + column / 7.0) * get(&a, p.b, i));
    return p;
}

void problem_destroy(problem *p)
{
    csr_destroy(&p->a);
    free(p->b);
    free(p->x);
    *p = (problem){0};
}

problem problem_like(const problem *model)
{
    enum { SIDE = 14, N = SIDE * SIDE * SIDE, POINTS = 7 };
    const int steps[POINTS] = {-SIDE * SIDE, -SIDE, -1, 0, 1, SIDE, SIDE * SIDE};
    csr a = csr_create(N, POINTS * N, model->a.is_complex);
    for (int i = 0, k = 0; i < N; a.start[++i] = k) {
        for (const int *step = steps; step < steps + POINTS; step++) {
            if (i + *step < 0 || i + *step >= N)
                continue;
            a.col[k] = i + *step;
            set(&a, a.value, k++, *step == 0 ? POINTS : -1);
        }
    }
    problem p = problem_create(a);
    p.kind = model->kind;
    return p;
}

residual check_column(const problem *p, int column)
{
    const csr *a = &p->a;
    const double *b = column_of(p, p->b, column), *x = column_of(p, p->x, column);
    double norm_r = 0, norm_a = 0, norm_x = 0, norm_b = 0, worst_row = 0;
    for (int i = 0; i < a->n; i++) {
        double complex r = get(a, b, i);
        double row_sum = 0, row_scale = magnitude(r);
        for (int k = a->start[i]; k < a->start[i + 1]; k++) {
            double complex term = get(a, a->value, k) * get(a, x, a->col[k]);
            r -= term;
            row_scale += magnitude(term);
            row_sum += magnitude(get(a, a->value, k));
        }
        if (!isfinite(magnitude(r)))
            return (residual){INFINITY, INFINITY};
        worst_row = fmax(worst_row, magnitude(r) / row_scale);
        norm_r = fmax(norm_r, magnitude(r));
        norm_a = fmax(norm_a, row_sum);
        norm_x = fmax(norm_x, magnitude(get(a, x, i)));
        norm_b = fmax(norm_b, magnitude(get(a, b, i)));
    }
    return (residual){norm_r / (norm_a * norm_x + norm_b), worst_row};
}
