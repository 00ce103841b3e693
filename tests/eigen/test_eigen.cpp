/* The Eigen header, judged by dense products. It is compiled as C++11, and uses few of Eigen's
 * templates, which are slow to compile. */
#include <Eigen/IterativeLinearSolvers>
#include <nonzero/eigen.hpp>
#include <random>
#include <thread>

extern "C" {
#include "support/test.h"
}

using Eigen::MatrixXd;
using Eigen::VectorXd;
using Sparse = Eigen::SparseMatrix<double>;
using Complex = std::complex<double>;

template <class Solver>
static Solver &on_device(Solver &solver)
{
    return solver.setDevice(nz_device_names()[test_device()]);
}

template <class Scalar>
using Dense = Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic>;

/* About three entries in a row besides the diagonal. */
template <class Scalar>
static Dense<Scalar> random_matrix(int n, double diagonal)
{
    std::mt19937 generator(n);
    Dense<Scalar> a = Dense<Scalar>::Random(n, n);
    for (int j = 0; j < n; j++)
        for (int i = 0; i < n; i++)
            a(i, j) = i == j ? Scalar(diagonal) : generator() % n < 3 ? a(i, j) : Scalar(0);
    return a;
}

static MatrixXd definite_matrix(int n)
{
    MatrixXd half = random_matrix<double>(n, 6);
    return half + half.transpose();
}

using Reference = Dense<Complex>;

template <class X>
static Reference plain(const X &x)
{
    return Dense<typename X::Scalar>(x).template cast<Complex>();
}

static Reference times(const Reference &a, const Reference &b)
{
    return a.lazyProduct(b);
}

static bool is_near(const Reference &x, const Reference &expected, double tolerance = 1e-12)
{
    return (x - expected).norm() <= tolerance * expected.norm();
}

#define assert_near(x, expected) assert_true(is_near(plain(x), plain(expected)))
#define assert_solves(a, x, b) assert_near(times(plain(a), plain(x)), b)

/* `stored` is what the solver is given, and `a` what that stands for. */
template <class Solver>
static void check_solver(const Dense<typename Solver::Scalar> &stored, const Reference &a)
{
    using Columns = Dense<typename Solver::Scalar>;
    double tolerance = 1e4 * Eigen::NumTraits<typename Solver::Scalar>::epsilon();
    typename Solver::MatrixType sparse = stored.sparseView();
    Columns b = Columns::Random(a.rows(), 3);
    Solver solver;
    on_device(solver).analyzePattern(sparse);
    assert_int_equal(solver.info(), Eigen::Success);
    solver.factorize(sparse);
    assert_true(is_near(times(a, plain(solver.solve(b))), plain(b), tolerance));
    assert_true(
        is_near(times(a.transpose(), plain(solver.transpose().solve(b))), plain(b), tolerance));
    assert_true(is_near(times(a.adjoint(), plain(solver.adjoint().solve(b))), plain(b), tolerance));
    sparse *= -1;
    sparse.uncompress();
    solver.setMethod("auto").factorize(sparse);
    assert_true(is_near(times(-a, plain(solver.solve(b))), plain(b), tolerance));
    assert_int_equal(solver.info(), Eigen::Success);
}

static void every_layout_and_type_is_solved(void **)
{
    using RowsOfComplex = Eigen::SparseMatrix<Complex, Eigen::RowMajor, long>;
    MatrixXd real = random_matrix<double>(40, 12);
    check_solver<nonzero::LLT<Sparse>>(real, plain(real).selfadjointView<Eigen::Lower>());
    Dense<Complex> z = random_matrix<Complex>(30, 0.1);
    check_solver<nonzero::LDLT<RowsOfComplex, Eigen::Upper>>(z, z.selfadjointView<Eigen::Upper>());
    check_solver<nonzero::LU<RowsOfComplex, Eigen::COLAMDOrdering<long>>>(z, z);
    Dense<float> single = random_matrix<float>(20, 2);
    check_solver<nonzero::LU<Eigen::SparseMatrix<float>>>(single, plain(single));
}

static void operands_may_be_expressions(void **)
{
    MatrixXd a = definite_matrix(25), b = MatrixXd::Random(25, 6);
    Sparse sparse = a.sparseView();
    nonzero::LLT<Sparse> solver;
    on_device(solver).compute(0.5 * (sparse + sparse));
    MatrixXd x = solver.solve(b);
    assert_solves(a, x, b);

    Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor> by_rows = b;
    by_rows = solver.solve(by_rows);
    assert_near(by_rows, x);
    MatrixXd wide = MatrixXd::Zero(4, 30);
    wide.row(2).segment(3, 25).transpose() = solver.solve(b.col(0) + b.col(1));
    assert_near(wide.row(2).segment(3, 25).transpose(), x.col(0) + x.col(1));
    VectorXd v = b.col(0);
    v = solver.solve(v);
    assert_near(v, x.col(0));
    v.reverse() = solver.solve(b.col(1));
    assert_near(v.reverse(), x.col(1));
    Sparse sparse_b = b.sparseView(), sparse_x = solver.solve(sparse_b);
    assert_near(sparse_x.toDense(), x);
    Dense<Complex> z = solver.solve(b * Complex(0, 1));
    assert_near(z.imag(), x);

    a.diagonal().setConstant(3 + 2 * a(0, 0));
    assert_solves(a, solver.setShift(3, 2).compute(sparse).solve(b), b);
    solver.compute(Sparse(0, 0));
    assert_int_equal(VectorXd(solver.solve(VectorXd())).size(), 0);
    assert_int_equal(solver.info(), Eigen::Success);
}

static void a_new_pattern_is_analyzed(void **)
{
    MatrixXd a(3, 3), other(3, 3);
    a << 4, 1, 0, 1, 4, 0, 0, 0, 4;
    other << 4, 0, 1, 0, 4, 0, 1, 0, 4;
    nonzero::LU<Sparse> solver;
    on_device(solver).compute(a.sparseView());
    solver.factorize((2 * a).sparseView());
    assert_int_equal(solver.statistics().analyses, 1);
    solver.factorize(other.sparseView());
    assert_near(solver.solve(Eigen::Vector3d(7, 8, 13)), Eigen::Vector3d(1, 2, 3));
}

static void determinants_have_sign_and_size(void **)
{
    Reference a(2, 2);
    a << 1, 2, Complex(0, 3), 4;
    nonzero::LU<Eigen::SparseMatrix<Complex, Eigen::RowMajor, long>, Eigen::COLAMDOrdering<long>>
        lu;
    on_device(lu).compute(a.sparseView());
    assert_true(std::abs(lu.determinant() - Complex(4, -6)) < 1e-14);
    assert_true(std::abs(lu.signDeterminant() * lu.absDeterminant() - Complex(4, -6)) < 1e-14);
    assert_true(std::abs(lu.logAbsDeterminant() - std::log(52) / 2) < 1e-14);
}

static void failures_show_in_info_and_as_nan(void **)
{
    MatrixXd indefinite(2, 2), b = MatrixXd::Ones(2, 1);
    indefinite << 1, 3, 3, 1;
    nonzero::LLT<Sparse> llt;
    on_device(llt).compute(indefinite.sparseView());
    assert_int_equal(llt.info(), Eigen::NumericalIssue);
    assert_true(MatrixXd(llt.solve(b)).hasNaN());
    assert_true(Sparse(llt.matrixL()).toDense().hasNaN());
    assert_int_equal(llt.status(), NZ_ERR_NOT_POSITIVE_DEFINITE);
    llt.factorize(MatrixXd(indefinite + 4 * MatrixXd::Identity(2, 2)).sparseView());
    assert_true(MatrixXd(llt.solve(b * NAN)).hasNaN());
    assert_int_equal(llt.info(), Eigen::NumericalIssue);
    assert_near(llt.solve(b), b / 8);
    assert_int_equal(llt.info(), Eigen::Success);
    llt.analyzePattern(indefinite.sparseView());
    assert_true(MatrixXd(llt.solve(b)).hasNaN());
    assert_int_equal(llt.info(), Eigen::InvalidInput);

    nonzero::LU<Sparse> lu;
    on_device(lu).compute(MatrixXd::Ones(2, 2).sparseView());
    assert_int_equal(lu.info(), Eigen::NumericalIssue);
    assert_true(lu.determinant() == 0);
    assert_int_equal(lu.compute(MatrixXd::Ones(3, 2).sparseView()).status(), NZ_ERR_SHAPE);

    nonzero::cuda::LU<Sparse> on_card(indefinite.sparseView());
    assert_int_equal(on_card.status(), nz_gpu_count() > 0 ? NZ_OK : NZ_ERR_NO_DEVICE);
}

static void methods_and_orderings_go_by_name(void **)
{
    MatrixXd a = definite_matrix(30), b = MatrixXd::Random(30, 1);
    nonzero::LU<Sparse> solver;
    on_device(solver);
    for (int k = 1; k <= 4; k++) {
        solver.setMethod(nz_method_names()[k]).setOrdering(nz_ordering_names()[k]);
        solver.factorize(a.sparseView());
        assert_solves(a, solver.solve(b), b);
        assert_int_equal(solver.statistics().method, k);
        assert_int_equal(solver.statistics().ordering, k);
    }
    MatrixXd tall = a.leftCols(20);
    Reference x = plain(solver.compute(tall.sparseView()).solve(b)), left = plain(tall).adjoint();
    assert_solves(left, times(plain(tall), x), times(left, plain(b)));
    assert_int_equal(solver.setOrdering("metis").compute(a.sparseView()).info(),
                     Eigen::InvalidInput);
    assert_string_equal(solver.lastErrorMessage().c_str(),
                        "the ordering must be auto, nd, amd, colamd or natural, not \"metis\"");
}

template <class Solver>
static Reference multiply_out(const Solver &solver, const MatrixXd &d)
{
    MatrixXd l = Sparse(solver.matrixL()), u = Sparse(solver.matrixU());
    return solver.permutationPinv() * times(times(plain(l), plain(d)), plain(u)) *
           solver.permutationP();
}

static void factors_are_as_in_eigen(void **)
{
    MatrixXd a = definite_matrix(30), identity = MatrixXd::Identity(30, 30);
    nonzero::LLT<Sparse> llt;
    assert_near(multiply_out(on_device(llt).compute(a.sparseView()), identity), a);
    assert_near(multiply_out(llt.compute((2 * a).sparseView()), identity), 2 * a);
    VectorXd b = VectorXd::Random(30), y = llt.matrixL().solve(llt.permutationP() * b);
    assert_near(llt.permutationPinv() * VectorXd(llt.matrixU().solve(y)), llt.solve(b));

    nonzero::LLT<Sparse, Eigen::Lower, Eigen::NaturalOrdering<int>> natural;
    on_device(natural).compute(a.sparseView());
    MatrixXd l = Sparse(natural.matrixL());
    assert_solves(l, l.transpose(), a);

    nonzero::LDLT<Sparse> ldlt;
    on_device(ldlt);
    for (double sign : {1.0, -1.0}) {
        ldlt.compute((sign * a).sparseView());
        assert_near(multiply_out(ldlt, ldlt.vectorD().asDiagonal()), sign * a);
        assert_near(Sparse(ldlt.matrixL()).toDense().diagonal(), VectorXd::Ones(30));
    }
    MatrixXd hollow = identity.rowwise().reverse();
    ldlt.compute(hollow.sparseView());
    assert_near(multiply_out(ldlt, ldlt.matrixD().toDense()), hollow);
    assert_true(ldlt.vectorD().hasNaN());
    assert_int_equal(ldlt.info(), Eigen::InvalidInput);
}

static void it_preconditions_eigens_iterations(void **)
{
    Sparse a = definite_matrix(30).sparseView();
    VectorXd b = VectorXd::Random(30);
    Eigen::ConjugateGradient<Sparse, Eigen::Lower, nonzero::LLT<Sparse>> cg;
    on_device(cg.preconditioner());
    assert_solves(a, cg.compute(a).solve(b), b);
    assert_true(cg.iterations() <= 2);
}

static void threads_solve_with_one_factor(void **)
{
    MatrixXd a = definite_matrix(40), b = MatrixXd::Random(40, 4), x(40, 4);
    nonzero::LLT<Sparse> solver;
    on_device(solver).compute(a.sparseView());
    std::vector<std::thread> threads(4);
    for (int j = 0; j < 4; j++)
        threads[j] = std::thread([&, j] {
            for (int round = 0; round < (test_is_brief() ? 2 : 200); round++)
                x.col(j) = solver.solve(b.col(j));
        });
    for (std::thread &thread : threads)
        thread.join();
    assert_solves(a, x, b);
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_layout_and_type_is_solved),
        cmocka_unit_test(operands_may_be_expressions),
        cmocka_unit_test(a_new_pattern_is_analyzed),
        cmocka_unit_test(determinants_have_sign_and_size),
        cmocka_unit_test(failures_show_in_info_and_as_nan),
        cmocka_unit_test(methods_and_orderings_go_by_name),
        cmocka_unit_test(factors_are_as_in_eigen),
        cmocka_unit_test(it_preconditions_eigens_iterations),
        cmocka_unit_test(threads_solve_with_one_factor),
    };
    return RUN_TESTS(tests);
}
