/* Each unknown is its own flag: it starts as a NaN with all bits set, which no result is allowed to
 * be, so one load both waits for it and fetches it. */
#pragma once

#include "cuda/ptx.cuh"

/* One row of WIDTH columns of X. */
template <typename T, int WIDTH>
struct unknowns {
    T of[WIDTH];
};

DEVICE unsigned leading_word(float value)
{
    return (unsigned)__float_as_int(value);
}

DEVICE unsigned leading_word(double value)
{
    return (unsigned)__double2hiint(value);
}

template <typename R>
DEVICE unsigned leading_word(complex_of<R> value)
{
    return max(leading_word(value.re), leading_word(value.im));
}

/* Of several numbers, the highest. */
template <typename T, int WIDTH>
DEVICE unsigned leading_word(unknowns<T, WIDTH> x)
{
    unsigned highest = 0;
#pragma unroll
    for (int j = 0; j < WIDTH; j++)
        highest = max(highest, leading_word(x.of[j]));
    return highest;
}

template <typename V>
DEVICE bool is_pending(V value)
{
    return leading_word(value) == ~0U;
}

enum reach { NEAR, FAR }; /* shared memory, or global */

template <reach WHERE, typename T, int WIDTH>
DEVICE unknowns<T, WIDTH> peek(const unknowns<T, WIDTH> *from)
{
    unknowns<T, WIDTH> x;
    real_of<T> parts[sizeof x / sizeof(real_of<T>)];
#pragma unroll
    for (unsigned k = 0; k < sizeof x / sizeof *parts; k++)
        parts[k] = WHERE == NEAR ? load_shared_relaxed((const real_of<T> *)from + k)
                                 : load_relaxed((const real_of<T> *)from + k);
    memcpy(&x, parts, sizeof x);
    return x;
}

template <reach WHERE, typename T, int WIDTH>
DEVICE void post(unknowns<T, WIDTH> *to, unknowns<T, WIDTH> x)
{
    real_of<T> parts[sizeof x / sizeof(real_of<T>)];
    memcpy(parts, &x, sizeof x);
#pragma unroll
    for (unsigned k = 0; k < sizeof x / sizeof *parts; k++)
        if (WHERE == NEAR)
            store_shared_relaxed((real_of<T> *)to + k, parts[k]);
        else
            store_relaxed((real_of<T> *)to + k, parts[k]);
}
