/* The plug-in through PETSc's public calls, on any number of ranks. Answers are judged by PETSc's
 * own products. */
#include <petscksp.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define OK(call) assert_int_equal(call, 0)
#define WORLD PETSC_COMM_WORLD
#define TOLERANCE (1e3 * PETSC_MACHINE_EPSILON)

#if defined(PETSC_USE_COMPLEX)
#define TWIST (0.25 * PETSC_i)
#else
#define TWIST 0
#endif

/* A chain whose link i joins nodes i and i + 1. With only `n` set it is a singular Laplacian. */
typedef struct chain {
    PetscInt n, block;
    MatType type;
    PetscScalar shift, drift; /* added to the diagonal, and to the links below it */
    PetscScalar twist;        /* added to the links above, and its conjugate to those below */
    PetscInt cut;             /* this node has no link to the one before it */
    PetscBool uneven;         /* the links differ, so that elimination has to round */
    PetscBool upper;          /* only that triangle is set */
} chain;

static PetscReal link_of(chain c, PetscInt i)
{
    return i < 0 || i + 1 >= c.n || i + 1 == c.cut ? 0 : c.uneven ? 1.1 + PetscSinReal(i) / 3 : 1;
}

static void set_values(Mat A, chain c)
{
    PetscInt first, end;
    OK(MatGetOwnershipRange(A, &first, &end));
    for (PetscInt i = first; i < end; i++) {
        PetscReal before = link_of(c, i - 1), after = link_of(c, i);
        OK(MatSetValue(A, i, i, before + after + c.shift, INSERT_VALUES));
        if (before > 0 && !c.upper)
            OK(MatSetValue(A, i, i - 1, c.drift + PetscConj(c.twist) - before, INSERT_VALUES));
        if (after > 0)
            OK(MatSetValue(A, i, i + 1, c.twist - after, INSERT_VALUES));
    }
    OK(MatAssemblyBegin(A, MAT_FINAL_ASSEMBLY));
    OK(MatAssemblyEnd(A, MAT_FINAL_ASSEMBLY));
}

static Mat matrix_of(chain c)
{
    Mat A;
    OK(MatCreate(WORLD, &A));
    OK(MatSetSizes(A, PETSC_DECIDE, PETSC_DECIDE, c.n, c.n));
    OK(MatSetBlockSize(A, PetscMax(c.block, 1)));
    OK(MatSetType(A, c.type ? c.type : MATAIJ));
    OK(MatSetUp(A));
    OK(MatSetOption(A, MAT_NEW_NONZERO_ALLOCATION_ERR, PETSC_FALSE));
    set_values(A, c);
    return A;
}

/* It reads `options`, which last until the next call. */
static KSP solver_for(Mat A, PCType type, const char *options)
{
    KSP ksp;
    PC pc;
    OK(PetscOptionsClearValue(NULL, "-pc_factor_shift_type"));
    OK(PetscOptionsClearValue(NULL, "-mat_nonzero_accept_near_singular"));
    OK(PetscOptionsClearValue(NULL, "-mat_nonzero_method"));
    OK(PetscOptionsInsertString(NULL, options));
    OK(KSPCreate(WORLD, &ksp));
    OK(KSPSetType(ksp, KSPPREONLY));
    OK(KSPGetPC(ksp, &pc));
    OK(PCSetType(pc, type));
    OK(PCFactorSetMatSolverType(pc, "nonzero"));
    OK(KSPSetOperators(ksp, A, A));
    OK(KSPSetFromOptions(ksp));
    return ksp;
}

static Mat factor_of(KSP ksp)
{
    PC pc;
    Mat F;
    OK(KSPGetPC(ksp, &pc));
    OK(PCSetUp(pc));
    OK(PCFactorGetMatrix(pc, &F));
    return F;
}

static void destroy(KSP ksp, Mat A)
{
    OK(KSPDestroy(&ksp));
    OK(MatDestroy(&A));
}

static PetscErrorCode multiply(Mat A, PetscBool transposed, Vec x, Vec y)
{
    return transposed ? MatMultTranspose(A, x, y) : MatMult(A, x, y);
}

/* |op(A) x - b| / |b| for a b in the range of op(A); infinite if the solver reports a failure. */
static PetscReal residual_of(KSP ksp, Mat A, PetscBool transposed)
{
    Vec x, b, r;
    PetscReal norm, size;
    KSPConvergedReason reason;
    OK(MatCreateVecs(A, &x, &b));
    OK(VecDuplicate(b, &r));
    OK(VecSetRandom(x, NULL));
    OK(multiply(A, transposed, x, b));
    OK(transposed ? KSPSolveTranspose(ksp, b, x) : KSPSolve(ksp, b, x));
    OK(KSPGetConvergedReason(ksp, &reason));
    OK(multiply(A, transposed, x, r));
    OK(VecAXPY(r, -1, b));
    OK(VecNorm(r, NORM_2, &norm));
    OK(VecNorm(b, NORM_2, &size));
    OK(VecDestroy(&x) || VecDestroy(&b) || VecDestroy(&r));
    return reason < 0 ? INFINITY : norm == 0 ? 0 : norm / size;
}

#define assert_solves(ksp, A) assert_true(residual_of(ksp, A, PETSC_FALSE) <= TOLERANCE)

#define assert_error(code, call)                                                                   \
    do {                                                                                           \
        OK(PetscPushErrorHandler(PetscReturnErrorHandler, NULL));                                  \
        PetscErrorCode got = (call);                                                               \
        OK(PetscPopErrorHandler());                                                                \
        assert_int_equal(got, code);                                                               \
    } while (0)

static void assert_inertia(KSP ksp, PetscInt negative, PetscInt zero, PetscInt positive)
{
    PetscInt got[3];
    OK(MatGetInertia(factor_of(ksp), &got[0], &got[1], &got[2]));
    assert_int_equal(got[0], negative);
    assert_int_equal(got[1], zero);
    assert_int_equal(got[2], positive);
}

static void assert_zero_pivot(KSP ksp, Mat A)
{
    PC pc;
    PCFailedReason reason;
    assert_true(isinf(residual_of(ksp, A, PETSC_FALSE)));
    OK(KSPGetPC(ksp, &pc));
    OK(PCGetFailedReason(pc, &reason));
    assert_int_equal(reason, PC_FACTOR_NUMERIC_ZEROPIVOT);
}

static void the_default_solvers_stay(void **state)
{
    (void)state;
    Mat A = matrix_of((chain){.n = 9, .shift = 1}), block, F;
    MatSolverType type;
    OK(MatGetDiagonalBlock(A, &block));
    OK(MatGetFactor(block, NULL, MAT_FACTOR_LU, &F));
    OK(MatFactorGetSolverType(F, &type));
    assert_string_equal(type, MATSOLVERPETSC);
    OK(MatDestroy(&F) || MatDestroy(&A));
}

static void every_format_is_solved_and_refactored(void **state)
{
    (void)state;
    const chain formats[] = {
        {.type = MATAIJ, .drift = 0.3 + TWIST},
        {.type = MATAIJ, .twist = TWIST},
        {.type = MATBAIJ, .block = 2, .drift = -0.4},
        {.type = MATSBAIJ, .upper = PETSC_TRUE, .twist = TWIST},
        {.type = MATSBAIJ, .block = 3},
        {.type = MATDENSE, .drift = 0.2},
    };
    const PetscInt sizes[] = {0, 6, 60}; /* the first two leave ranks without rows */
    const size_t count = sizeof formats / sizeof *formats;
    for (size_t k = 0; k < 2 * count * 3; k++) {
        chain c = formats[k / 2 % count];
        c.n = sizes[k / 2 / count];
        c.shift = 1;
        Mat A = matrix_of(c);
        KSP ksp = solver_for(A, k % 2 ? PCLU : PCCHOLESKY, "");
        for (int step = 0; step < 3; step++) {
            assert_solves(ksp, A);
            assert_true(residual_of(ksp, A, PETSC_TRUE) <= TOLERANCE);
            c.shift -= 0.83;
            set_values(A, c);
        }
        destroy(ksp, A);
    }
}

static void an_upper_triangle_stands_for_the_matrix(void **state)
{
    (void)state;
    chain c = {.n = 20, .shift = 1, .twist = TWIST};
    Mat whole = matrix_of(c);
    c.upper = PETSC_TRUE;
    for (int k = 0; k < 2; k++) {
        c.type = k ? MATSBAIJ : MATAIJ;
        Mat A = matrix_of(c);
        OK(MatSetOption(A, MAT_HERMITIAN, PETSC_TRUE));
        KSP ksp = solver_for(A, PCCHOLESKY, "");
        assert_solves(ksp, whole);
        assert_true(residual_of(ksp, whole, PETSC_TRUE) <= TOLERANCE);
        destroy(ksp, A);
    }
    OK(MatDestroy(&whole));
}

static void assert_product(Mat A, PetscBool transposed, Mat X, Mat B)
{
    Mat R;
    PetscReal norm;
    OK((transposed ? MatTransposeMatMult : MatMatMult)(A, X, MAT_INITIAL_MATRIX, 1, &R));
    OK(MatAXPY(R, -1, B, SAME_NONZERO_PATTERN));
    OK(MatNorm(R, NORM_FROBENIUS, &norm));
    assert_true(norm <= TOLERANCE);
    OK(MatDestroy(&R));
}

static void many_columns_are_solved_at_once(void **state)
{
    (void)state;
    Mat A = matrix_of((chain){.n = 31, .shift = 1, .drift = 0.3 + TWIST}), B, X, sparse;
    KSP ksp = solver_for(A, PCLU, "");
    Mat F = factor_of(ksp);
    PetscInt rows;
    OK(MatCreateDense(WORLD, PETSC_DECIDE, PETSC_DECIDE, 31, 40, NULL, &B));
    OK(MatSetRandom(B, NULL));
    OK(MatGetLocalSize(B, &rows, NULL));
    PetscScalar padded[40 * (31 + 5)];
    OK(MatCreateDense(WORLD, rows, PETSC_DECIDE, 31, 40, padded, &X));
    OK(MatDenseSetLDA(X, rows + 5));

    OK(KSPMatSolve(ksp, B, X));
    assert_product(A, PETSC_FALSE, X, B);
    OK(MatMatSolveTranspose(F, B, X));
    assert_product(A, PETSC_TRUE, X, B);
    OK(MatCopy(B, X, SAME_NONZERO_PATTERN));
    OK(MatMatSolve(F, X, X));
    assert_product(A, PETSC_FALSE, X, B);
    OK(MatConvert(B, MATAIJ, MAT_INITIAL_MATRIX, &sparse));
    OK(MatZeroEntries(X));
    OK(MatMatSolve(F, sparse, X));
    assert_product(A, PETSC_FALSE, X, B);
    OK(MatDestroy(&B) || MatDestroy(&X) || MatDestroy(&sparse));
    destroy(ksp, A);
}

static void a_new_pattern_is_noticed(void **state)
{
    (void)state;
    Mat A = matrix_of((chain){.n = 12, .shift = 1, .cut = 4});
    Mat other = matrix_of((chain){.n = 12, .shift = 1, .cut = 7});
    KSP ksp = solver_for(A, PCLU, "");
    OK(MatLUFactorNumeric(factor_of(ksp), other, NULL));
    assert_solves(ksp, other);
    set_values(A, (chain){.n = 12, .shift = 2});
    assert_solves(ksp, A);
    OK(MatDestroy(&other));
    destroy(ksp, A);
}

/* The chain's eigenvalues are 2 - 2 cos(k pi / n) for k from 0, plus the shift. */
static void inertia_counts_the_eigenvalues(void **state)
{
    (void)state;
    chain c = {.n = 40, .type = MATSBAIJ, .upper = PETSC_TRUE};
    Mat A = matrix_of(c);
    KSP ksp = solver_for(A, PCCHOLESKY, "");
    assert_inertia(ksp, 0, 1, 39);
    for (PetscInt negative = 1; negative < c.n; negative += 13) {
        c.shift = 2 * PetscCosReal((negative - 0.5) * PETSC_PI / c.n) - 2;
        set_values(A, c);
        assert_inertia(ksp, negative, 0, c.n - negative);
    }
    set_values(A, (chain){.n = 40, .uneven = PETSC_TRUE, .upper = PETSC_TRUE, .shift = 1e-17});
    PetscInt zero = 1; /* rounding decides whether it is found, but it is never overlooked */
    OK(PetscPushErrorHandler(PetscReturnErrorHandler, NULL));
    (void)MatGetInertia(factor_of(ksp), NULL, &zero, NULL);
    OK(PetscPopErrorHandler());
    assert_int_equal(zero, 1);
    destroy(ksp, A);

    A = matrix_of((chain){.n = 5, .shift = 1, .drift = 0.5});
    ksp = solver_for(A, PCCHOLESKY, "");
    assert_error(PETSC_ERR_SUP, MatGetInertia(factor_of(ksp), NULL, NULL, NULL));
    destroy(ksp, A);
}

static void failures_are_reported_and_pass(void **state)
{
    (void)state;
    const chain bad[] = {{.n = 30}, {.n = 30, .uneven = PETSC_TRUE}, {.n = 30, .shift = NAN}};
    const chain good = {.n = 30, .shift = 1};
    for (int k = 0; k < 6; k++) {
        Mat A = matrix_of(bad[k % 3]);
        KSP ksp = solver_for(A, k < 3 ? PCLU : PCCHOLESKY, "");
        assert_zero_pivot(ksp, A);
        set_values(A, good);
        assert_solves(ksp, A);
        destroy(ksp, A);
    }

    Mat A = matrix_of(bad[0]);
    KSP ksp = solver_for(A, PCLU, "");
    OK(KSPSetErrorIfNotConverged(ksp, PETSC_TRUE));
    assert_error(PETSC_ERR_MAT_LU_ZRPVT, KSPSetUp(ksp));
    destroy(ksp, A);

    A = matrix_of((chain){.n = 30, .shift = -1.3});
    ksp = solver_for(A, PCCHOLESKY, "-mat_nonzero_method cholesky");
    assert_zero_pivot(ksp, A);
    destroy(ksp, A);

    /* A singular matrix might meet an exact zero, which no option accepts. */
    A = matrix_of((chain){.n = 30, .shift = 2 * PETSC_MACHINE_EPSILON});
    ksp = solver_for(A, PCLU, "");
    assert_zero_pivot(ksp, A);
    OK(KSPDestroy(&ksp));
    ksp = solver_for(A, PCLU, "-mat_nonzero_accept_near_singular");
    assert_solves(ksp, A);
    destroy(ksp, A);
}

static void what_is_not_finite_passes_through(void **state)
{
    (void)state;
    Mat A = matrix_of((chain){.n = 9, .shift = 1});
    KSP ksp = solver_for(A, PCLU, "");
    Vec x, b;
    PetscReal norm;
    OK(MatCreateVecs(A, &x, &b));
    OK(VecSet(b, 1) || VecSetValue(b, 8, NAN, INSERT_VALUES));
    OK(VecAssemblyBegin(b) || VecAssemblyEnd(b));
    OK(KSPSolve(ksp, b, x));
    OK(VecNorm(x, NORM_2, &norm));
    assert_false(isfinite(norm));
    assert_solves(ksp, A);
    OK(VecDestroy(&x) || VecDestroy(&b));
    destroy(ksp, A);
}

static void shifts_are_added_only_where_needed(void **state)
{
    (void)state;
    const char *const options[] = {"-pc_factor_shift_type nonzero",
                                   "-pc_factor_shift_type inblocks",
                                   "-pc_factor_shift_type positive_definite"};
    for (int k = 0; k < 6; k++) {
        Mat A = matrix_of((chain){.n = 30, .uneven = k % 2});
        KSP ksp = solver_for(A, PCCHOLESKY, options[k / 2]);
        assert_true(residual_of(ksp, A, PETSC_FALSE) <= 100 * TOLERANCE);
        set_values(A, (chain){.n = 30, .shift = -0.7});
        if (k / 2 == 2)
            assert_inertia(ksp, 0, 0, 30);
        else
            assert_solves(ksp, A);
        destroy(ksp, A);
    }
}

/* The constant, and a vector that tells the two pieces of the chain apart. */
static void attach_null_space(Mat A, chain c)
{
    Vec z;
    MatNullSpace space;
    PetscInt first, end;
    OK(MatCreateVecs(A, &z, NULL));
    OK(VecGetOwnershipRange(z, &first, &end));
    for (PetscInt i = first; i < end; i++)
        OK(VecSetValue(z, i, i < c.cut ? c.n - c.cut : -c.cut, INSERT_VALUES));
    OK(VecAssemblyBegin(z) || VecAssemblyEnd(z) || VecNormalize(z, NULL));
    OK(MatNullSpaceCreate(WORLD, PETSC_TRUE, 1, &z, &space));
    OK(MatSetNullSpace(A, space));
    OK(MatNullSpaceDestroy(&space) || VecDestroy(&z));
}

static void a_declared_null_space_is_no_failure(void **state)
{
    (void)state;
    for (int k = 0; k < 4; k++) {
        chain c = {.n = 30, .cut = 11, .uneven = k % 2, .type = k < 2 ? MATAIJ : MATSBAIJ};
        Mat A = matrix_of(c);
        attach_null_space(A, c);
        KSP ksp = solver_for(A, k < 2 ? PCLU : PCCHOLESKY, "");
        assert_solves(ksp, A);
        assert_inertia(ksp, 0, 2, 28);
        c.shift = 1; /* the vectors are still attached, but no longer null */
        set_values(A, c);
        assert_inertia(ksp, 0, 0, 30);
        destroy(ksp, A);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_default_solvers_stay),
        cmocka_unit_test(every_format_is_solved_and_refactored),
        cmocka_unit_test(an_upper_triangle_stands_for_the_matrix),
        cmocka_unit_test(many_columns_are_solved_at_once),
        cmocka_unit_test(a_new_pattern_is_noticed),
        cmocka_unit_test(inertia_counts_the_eigenvalues),
        cmocka_unit_test(failures_are_reported_and_pass),
        cmocka_unit_test(what_is_not_finite_passes_through),
        cmocka_unit_test(shifts_are_added_only_where_needed),
        cmocka_unit_test(a_declared_null_space_is_no_failure),
    };
    PetscCall(PetscInitialize(&argc, &argv, NULL, NULL));
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    PetscCall(PetscFinalize());
    return failures != 0;
}
