/* How the passes read and measure scalars. */
#pragma once

#include "cuda/passes/squad.cuh"

template <typename T>
struct narrowed {
    typedef float type;
};
template <typename R>
struct narrowed<complex_of<R>> {
    typedef complex64 type;
};
template <typename T>
using narrow_of = typename narrowed<T>::type;

template <typename T>
DEVICE wide_of<T> widen(T value)
{
    return convert<wide_of<T>>(value);
}

/* NaN becomes infinity, so that plain maxima keep it. */
template <typename T>
DEVICE double magnitude(T value)
{
    wide_of<T> z = widen(value);
    double square = re(z) * re(z) + im(z) * im(z);
    bool plain = scalar<T>::is_complex && square > 0x1p-1000 && square < 0x1p1000;
    double size = plain ? sqrt(square) : modulus(z);
    return size < INFINITY ? size : INFINITY;
}

template <typename T>
DEVICE T &at(const nz_dense &view, int64_t i, int64_t j)
{
    return ((T *)view.data)[i * view.row_stride + j * view.col_stride];
}

DEVICE complex128 read_any(const nz_dense &view, int64_t i, int64_t j)
{
    return view.type == NZ_FLOAT64      ? convert<complex128>(at<double>(view, i, j))
           : view.type == NZ_FLOAT32    ? convert<complex128>(at<float>(view, i, j))
           : view.type == NZ_COMPLEX128 ? at<complex128>(view, i, j)
                                        : convert<complex128>(at<complex64>(view, i, j));
}

template <typename T>
DEVICE T entry(const nz_operand &a, int64_t p, int32_t col)
{
    return ((const T *)a.values)[nz_value_place(&a, p, col)];
}

/* Neighbouring threads write neighbouring scalars of `to`, or, if only one of the two has its rows
 * together, short runs of both. */
template <typename T>
DEVICE void combine_entries(const squad &us, double alpha, const nz_dense &from, bool conjugated,
                            bool add, const nz_dense &to)
{
    enum { RUN = 8 };
    bool plain = from.type == to.type && alpha == 1 && !conjugated && !add;
    bool by_rows = to.cols > 1 && to.col_stride == 1;
    int64_t runs = (to.rows + RUN - 1) / RUN;
    FOR_SQUAD_ITEMS (us, item, runs * RUN * to.cols) {
        int64_t i = item, j = 0;
        if (by_rows)
            i = item / to.cols, j = item - i * to.cols;
        else if (to.cols > 1 && from.col_stride == 1)
            i = item / RUN / to.cols * RUN + item % RUN, j = item / RUN % to.cols;
        else if (to.cols > 1)
            j = item / (runs * RUN), i = item - j * runs * RUN;
        if (i >= to.rows)
            continue;
        if (plain) {
            at<T>(to, i, j) = at<T>(from, i, j);
            continue;
        }
        wide_of<T> term =
            conjugate_if(conjugated, convert<wide_of<T>>(read_any(from, i, j))) * alpha;
        at<T>(to, i, j) = convert<T>(add ? widen(at<T>(to, i, j)) + term : term);
    }
}
