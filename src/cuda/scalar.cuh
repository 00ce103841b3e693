/* The four scalar types in kernels. Write the complex algorithm; these overloads make it real. */
#pragma once

#include <cuda_runtime.h>

#define DEVICE static __device__ __forceinline__
#define MEMBER __device__ __forceinline__

template <typename R>
struct alignas(2 * sizeof(R)) complex_of {
    R re, im;
};
typedef complex_of<double> complex128;
typedef complex_of<float> complex64;

template <typename T>
struct scalar {
    typedef T real;
    typedef double wide;
    enum { is_complex = 0 };
};
template <typename R>
struct scalar<complex_of<R>> {
    typedef R real;
    typedef complex128 wide;
    enum { is_complex = 1 };
};
template <typename T>
using real_of = typename scalar<T>::real;
template <typename T>
using wide_of = typename scalar<T>::wide;

/* clang-format off */
template <typename R> DEVICE R re(R a) { return a; }
template <typename R> DEVICE R im(R) { return 0; }
template <typename R> DEVICE R conjugate(R a) { return a; }
template <typename R> DEVICE R abs1(R a) { return fabs(a); }
template <typename R> DEVICE R modulus(R a) { return fabs(a); }
template <typename R> DEVICE R reciprocal(R a) { return 1 / a; }
template <typename R> DEVICE R shuffle(R a, int lane) { return __shfl_sync(0xffffffff, a, lane); }
template <typename R> DEVICE R shuffle_xor(R a, int bits) { return __shfl_xor_sync(0xffffffff, a, bits); }

#define COMPLEX complex_of<R>
template <typename R> DEVICE R re(COMPLEX a) { return a.re; }
template <typename R> DEVICE R im(COMPLEX a) { return a.im; }
template <typename R> DEVICE COMPLEX conjugate(COMPLEX a) { return {a.re, -a.im}; }
template <typename R> DEVICE R abs1(COMPLEX a) { return fabs(a.re) + fabs(a.im); }
template <typename R> DEVICE R modulus(COMPLEX a) { return hypot(a.re, a.im); }
template <typename R> DEVICE COMPLEX shuffle(COMPLEX a, int lane) { return {shuffle(a.re, lane), shuffle(a.im, lane)}; }
template <typename R> DEVICE COMPLEX shuffle_xor(COMPLEX a, int bits) { return {shuffle_xor(a.re, bits), shuffle_xor(a.im, bits)}; }

template <typename R> DEVICE COMPLEX operator-(COMPLEX a) { return {-a.re, -a.im}; }
template <typename R> DEVICE COMPLEX operator+(COMPLEX a, COMPLEX b) { return {a.re + b.re, a.im + b.im}; }
template <typename R> DEVICE COMPLEX operator-(COMPLEX a, COMPLEX b) { return {a.re - b.re, a.im - b.im}; }
template <typename R> DEVICE COMPLEX operator*(COMPLEX a, R b) { return {a.re * b, a.im * b}; }
template <typename R> DEVICE COMPLEX operator*(R a, COMPLEX b) { return b * a; }
template <typename R> DEVICE COMPLEX operator*(COMPLEX a, COMPLEX b) { return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re}; }
template <typename R> DEVICE void operator+=(COMPLEX &a, COMPLEX b) { a = a + b; }
template <typename R> DEVICE void operator-=(COMPLEX &a, COMPLEX b) { a = a - b; }
/* clang-format on */

/* Scaled first, so that the squared modulus neither overflows nor underflows. */
template <typename R>
DEVICE COMPLEX reciprocal(COMPLEX a)
{
    R scale = 1 / abs1(a);
    COMPLEX unit = a * scale;
    return conjugate(unit) * (scale / (unit.re * unit.re + unit.im * unit.im));
}
#undef COMPLEX

template <typename T>
DEVICE T conjugate_if(bool condition, T a)
{
    return condition ? conjugate(a) : a;
}

/* A real T drops the imaginary part. */
template <typename T>
DEVICE T make(real_of<T> real, real_of<T> imaginary = 0)
{
    if constexpr (scalar<T>::is_complex)
        return {real, imaginary};
    else
        return real;
}

template <typename To, typename From>
DEVICE To convert(From a)
{
    return make<To>((real_of<To>)re(a), (real_of<To>)im(a));
}

template <typename V>
DEVICE void trade(V &a, V &b)
{
    V kept = a;
    a = b, b = kept;
}
