/* Seeded hard systems, with default options: no wrong answer may pass as a success, and none may be
 * refused whose equilibrated condition is below 0.001 / epsilon.
 *
 * NZ_RANDOM_SYSTEMS sets how many, and NZ_RANDOM_FIRST the first seed. Each seed is one pattern and
 * one solver, refactored with values that have nothing to do with the last. */
#include "core/scalar.h"
#include "support/problem.h"

#include <lapacke.h>
#include <math.h>
#include <stdlib.h>

enum { ROUNDS = 4 };

typedef enum {
    GENERAL,
    BANDED,
    TRIANGULAR,
    GROWTH,   /* Wilkinson's, on which partial pivoting doubles the last column at every step */
    SHOOTING, /* Wright's (1993), which does the like and is sparse */
    DEPENDENT,
    DEFINITE, /* this and the rest are symmetric */
    INDEFINITE,
    SADDLE,
    LAPLACIAN, /* shifted by little or nothing */
    FAMILIES
} family;

typedef struct {
    uint64_t seed;
    int64_t number;
    family family;
    nz_type type;
    nz_symmetry symmetry;
    model a; /* well scaled */
    bool singular;
    double *row_scale, *col_scale;
} trial;

static bool is_stored(trial *t, int i, int j, double density)
{
    int n = t->a.rows, primal = (2 * n + 2) / 3;
    bool by_chance = random_uniform(&t->seed, 0, 1) < density;
    switch (t->family) {
    case BANDED:
        return abs(i - j) <= 1 + (int)(t->number % 3);
    case TRIANGULAR:
        return i == j || (i > j && by_chance);
    case GROWTH:
        return i >= j || j == n - 1;
    case SHOOTING:
        return i == j || i / 2 == j / 2 + 1 || (i < 2 && j == n - 2 + i);
    case GENERAL:
    case DEPENDENT:
        return j == (i + 3) % n || by_chance;
    case INDEFINITE:
        return (i ^ 1) == j || (i == j && i == n - 1) || by_chance;
    case SADDLE:
        return j < primal && (i == j || i - primal == j || by_chance);
    default:
        return i == j || i == j + 1 || by_chance;
    }
}

static void draw_pattern(trial *t)
{
    int n = t->a.rows;
    double density = random_below(&t->seed, 8) ? random_uniform(&t->seed, 0.5, 5) / n : 0.7;
    for (int j = 0; j < n; j++)
        for (int i = 0; i < n; i++)
            STORED(t->a, i, j) =
                t->family >= DEFINITE && i < j ? STORED(t->a, j, i) : is_stored(t, i, j, density);
    for (int j = 0; t->family == DEPENDENT && j < n; j++)
        STORED(t->a, 0, j) = STORED(t->a, n / 2, j) || STORED(t->a, n - 1, j);
}

static double complex draw_entry(trial *t, int i, int j, double decades)
{
    double complex value = random_value(&t->seed, t->type);
    switch (t->family) {
    case GROWTH:
        return (i > j ? -1 : 1) * (1 - decades / 100 * cabs(value) * (i != j));
    case SHOOTING:
        return i == j || i < 2 ? 1 : i % 2 == j % 2 ? -0.99 : -0.29;
    case DEPENDENT:
        return CMPLX(rint(8 * creal(value)), rint(8 * cimag(value)));
    case LAPLACIAN:
        return -0.1 - cabs(value);
    default:
        return value * pow(10, -random_uniform(&t->seed, 0, decades));
    }
}

static void set_diagonal(trial *t, double margin)
{
    for (int i = 0; i < t->a.rows; i++) {
        double sum = 0;
        for (int j = 0; j < t->a.rows; j++)
            sum += i == j ? 0 : cabs(AT(t->a, i, j));
        AT(t->a, i, i) = sum + margin;
    }
}

static void draw_values(trial *t)
{
    int n = t->a.rows;
    double decades = (double[]){0, 0, 2, 10}[random_below(&t->seed, 4)];
    double small = pow(nz_epsilon(t->type), random_uniform(&t->seed, 0, 1.1));
    bool exact = random_below(&t->seed, 2), weak_diagonal = random_below(&t->seed, 4) == 0;
    for (int j = 0; j < n; j++)
        for (int i = 0; i < n; i++) {
            double complex value = STORED(t->a, i, j) ? draw_entry(t, i, j, decades) : 0;
            if (i == j && weak_diagonal && t->family != GROWTH && t->family != SHOOTING &&
                t->family != DEPENDENT)
                value *= exact ? 0 : small;
            if (t->family >= DEFINITE && i < j)
                value = AT(t->a, j, i);
            if (t->symmetry == NZ_HERMITIAN && i <= j)
                value = i == j ? creal(value) : conj(value);
            AT(t->a, i, j) = value;
        }
    t->singular = exact && n > 2 && (t->family == DEPENDENT || t->family == LAPLACIAN);
    if (t->family == DEFINITE || t->family == LAPLACIAN)
        set_diagonal(t, t->singular ? 0 : small);
    for (int j = 0; t->family == DEPENDENT && n > 2 && j < n; j++)
        if (STORED(t->a, 0, j))
            AT(t->a, 0, j) = AT(t->a, n / 2, j) - 3 * AT(t->a, n - 1, j) +
                             (exact ? 0 : small * random_value(&t->seed, t->type));
}

static model scaled(model a, const double *rows, const double *cols, bool divide)
{
    model b = model_op(a, NZ_OP_NONE);
    for (int j = 0; j < a.cols; j++)
        for (int i = 0; i < a.rows; i++) {
            long double factor = (long double)rows[i] * (cols ? cols[j] : 1);
            if (AT(a, i, j) != 0)
                AT(b, i, j) =
                    (double complex)(divide ? AT(a, i, j) / factor : AT(a, i, j) * factor);
        }
    return b;
}

static void draw_scales(trial *t)
{
    double decades =
        (double[]){0, 0.02, 0.2, 1}[random_below(&t->seed, 4)] * (nz_is_single(t->type) ? 12 : 150);
    for (int i = 0; i < t->a.rows; i++) {
        t->row_scale[i] = ldexp(1, (int)(3.32 * random_uniform(&t->seed, -decades, decades)));
        t->col_scale[i] = t->family >= DEFINITE
                              ? t->row_scale[i]
                              : ldexp(1, (int)(3.32 * random_uniform(&t->seed, -decades, decades)));
    }
}

/* Ruiz's iteration, for scales by which to divide. */
static void equilibrate(model a, double *rows, double *cols)
{
    int n = a.rows;
    double *peak = calloc(2 * (size_t)n, sizeof *peak);
    for (int sweep = 0; sweep < 12; sweep++) {
        for (int j = 0; j < n; j++)
            for (int i = 0; i < n; i++) {
                double size = STORED(a, i, j)
                                  ? fmax(fabs(creal(AT(a, i, j))), fabs(cimag(AT(a, i, j)))) /
                                        rows[i] / cols[j]
                                  : 0;
                peak[i] = NZ_MAX(peak[i], size);
                peak[n + j] = NZ_MAX(peak[n + j], size);
            }
        for (int k = 0; k < 2 * n; k++) {
            *(k < n ? &rows[k] : &cols[k - n]) *= peak[k] > 0 ? ldexp(1, ilogb(peak[k]) / 2) : 1;
            peak[k] = 0;
        }
    }
    free(peak);
}

/* By QR, which no growth can spoil. NaN for a matrix that is plainly singular. */
static model inverse_of(model a)
{
    int n = a.rows;
    model copy = model_op(a, NZ_OP_NONE), inverse = model_create(n, n);
    for (int i = 0; i < n; i++)
        AT(inverse, i, i) = 1;
    if (norm_of(a) == 0 ||
        LAPACKE_zgels(LAPACK_COL_MAJOR, 'N', n, n, n, copy.values, n, inverse.values, n))
        AT(inverse, 0, 0) = NAN;
    model_free(copy);
    return inverse;
}

static int failures;

static void expect(const trial *t, bool holds, const char *what, nz_status status, double figure)
{
    if (holds)
        return;
    print_error("seed %ld, family %d, %s, n = %d: %s (%s, %.1e)\n", (long)t->number, (int)t->family,
                nz_type_name(t->type), t->a.rows, what, nz_status_name(status), figure);
    failures++;
}

/* Judges the outcome for A x = b in the equilibration that Ruiz's iteration reaches from the given
 * scales. Returns whether the matrix is well enough conditioned there to demand a success. */
static bool judge(const trial *t, model a, model b, model x, nz_status status, double *rows,
                  double *cols)
{
    double epsilon = nz_epsilon(t->type);
    equilibrate(a, rows, cols);
    model e = scaled(a, rows, cols, true), inverse = inverse_of(e);
    double condition = norm_of(e) * norm_of(inverse);
    bool easy = condition < 1e-3 / epsilon;
    expect(t, !easy || status == NZ_OK, "needless refusal at this condition", status, condition);
    if (status == NZ_OK && condition < 0.1 / epsilon) {
        model y = scaled(x, cols, NULL, false), c = scaled(b, rows, NULL, true),
              zero = model_create(a.rows, 1);
        model r = residual_of(e, y, c), error = residual_of(inverse, r, zero);
        double ratio = norm_of(error) / norm_of(y) / (condition * epsilon);
        expect(t, ratio <= 100, "forward error over condition times epsilon", status, ratio);
        for (int k = 0; k < 5; k++)
            model_free((model[]){y, c, zero, r, error}[k]);
    }
    model_free(e);
    model_free(inverse);
    return easy;
}

static void run_round(nz_context *ctx, nz_solver *solver, trial *t, nz_symmetry declared)
{
    int n = t->a.rows;
    nz_op op = random_below(&t->seed, 2) ? NZ_OP_NONE : (nz_op)random_below(&t->seed, 3);
    draw_values(t);
    draw_scales(t);
    double *rows = op == NZ_OP_NONE ? t->row_scale : t->col_scale,
           *cols = op == NZ_OP_NONE ? t->col_scale : t->row_scale;
    model a = scaled(t->a, t->row_scale, t->col_scale, false),
          plain_b = random_vectors(&t->seed, t->type, n, 1);
    model b = scaled(plain_b, rows, NULL, false), x = model_create(n, 1);
    model_round(a, t->type);
    model op_a = model_op(a, op);

    nz_sparse *matrix = sparse_from(ctx, a, t->type, declared, NULL);
    nz_status status = nz_factor(ctx, solver, matrix);
    nz_inertia inertia = nz_solver_statistics(solver).inertia;
    if (status == NZ_OK) {
        model_free(x);
        status = solve_model(ctx, solver, op, b, t->type, n, &x);
    }
    double error = status <= NZ_NEAR_SINGULAR ? backward_error_of(op_a, x, b) : 0;
    expect(t, error <= 46 * nz_epsilon(t->type), "backward error", status, error);
    expect(t, !t->singular || status != NZ_OK, "success with a singular matrix", status, 0);
    expect(t, status <= NZ_ERR_SINGULAR || status == NZ_ERR_INACCURATE, "wrong status", status, 0);

    /* Once as the matrix was made, and once as someone sees it who does not know that. */
    if (judge(t, op_a, b, x, status, rows, cols) && inertia.negative >= 0 &&
        t->family >= DEFINITE) {
        model e = scaled(a, rows, rows, true);
        expect(t, inertia.negative == negative_eigenvalues_of(e), "inertia", status,
               (double)inertia.negative);
        model_free(e);
    }
    for (int i = 0; i < n; i++)
        rows[i] = cols[i] = 1;
    judge(t, op_a, b, x, status, rows, cols);
    nz_sparse_destroy(matrix);
    for (int k = 0; k < 5; k++)
        model_free((model[]){a, op_a, plain_b, b, x}[k]);
}

static void run_seed(nz_context *ctx, int64_t number)
{
    trial t = {.seed = (uint64_t)number * 7919, .number = number};
    t.family = (family)random_below(&t.seed, FAMILIES);
    t.type = (nz_type)random_below(&t.seed, NZ_COMPLEX64 + 1);
    t.symmetry = t.family < DEFINITE                                ? NZ_GENERAL
                 : t.family != DEFINITE && random_below(&t.seed, 2) ? NZ_SYMMETRIC
                                                                    : NZ_HERMITIAN;
    bool large = random_below(&t.seed, t.family == GROWTH || t.family == SHOOTING ? 4 : 25) == 0;
    int n = 1 + (int)random_below(&t.seed, large ? 150 : 30);
    nz_symmetry declared = random_below(&t.seed, 2) ? t.symmetry : NZ_GENERAL;
    double scales[2][150];
    t.a = model_create(n, n);
    t.row_scale = scales[0];
    t.col_scale = scales[1];
    draw_pattern(&t);
    nz_solver *solver = NULL;
    assert_ok(ctx, nz_solver_create(ctx, &(nz_solver_options){.mixed_precision = number % 8 == 7},
                                    &solver));
    for (int round = 0; round < ROUNDS; round++)
        run_round(ctx, solver, &t, declared);
    nz_solver_destroy(solver);
    model_free(t.a);
}

static int64_t setting(const char *name, int64_t otherwise)
{
    const char *text = getenv(name);
    return text ? strtoll(text, NULL, 10) : otherwise;
}

static void never_wrong_and_never_timid(void **state)
{
    (void)state;
    int64_t first = setting("NZ_RANDOM_FIRST", 0),
            systems = setting("NZ_RANDOM_SYSTEMS", test_samples(120, 2000));
    nz_context *ctx = test_context(NULL);
    for (int64_t k = 0; k * ROUNDS < systems; k++)
        run_seed(ctx, first + k);
    test_context_close(ctx);
    assert_int_equal(failures, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(never_wrong_and_never_timid)};
    return RUN_TESTS(tests);
}
