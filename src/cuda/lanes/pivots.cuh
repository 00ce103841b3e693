/* How the engines for small members invert a pivot, and what they report of it. */
#pragma once

#include "cuda/arrays.cuh"
#include "cuda/ptx.cuh"

extern "C" {
#include "cuda/lanes/plan.h"
}

/* Notes a pivot that has `from_end` rows from its own to the last, replaces it if it is tiny, and
 * returns its reciprocal. */
template <typename T>
DEVICE T take_pivot(nz_kind kind, const nz_pivoting &pivoting, int from_end, T d,
                    nz_factor_report &found)
{
    if (nz_is_hermitian(kind))
        d = make<T>(re(d));
    if (kind == NZ_KIND_CHOLESKY) {
        if (!(re(d) > 0 && re(d) < INFINITY))
            found.breakdown = max(found.breakdown, (int64_t)from_end);
    } else if (abs1(d) <= pivoting.tiny) {
        found.tiny++;
        d = make<T>((real_of<T>)pivoting.replacement);
    } else {
        found.negative += kind == NZ_KIND_LDLH && re(d) < 0;
        found.max_multiplier = abs1(d) < INFINITY ? found.max_multiplier : INFINITY;
    }
    return reciprocal(d);
}

template <typename T>
struct pivot_pair {
    T first, above, below, second;
};

/* The same for the pivot [first above; above' second]. Its condition counts as a multiplier, since
 * the inverse magnifies rounding errors by as much. */
template <typename T>
DEVICE pivot_pair<T> take_pair(nz_kind kind, const nz_pivoting &pivoting, T first, T above,
                               T second, nz_factor_report &found)
{
    typedef wide_of<T> W;
    bool hermitian = nz_is_hermitian(kind);
    W a = convert<W>(first), b = convert<W>(above), c = convert<W>(second);
    if (hermitian)
        a = make<W>(re(a)), c = make<W>(re(c));
    W below = conjugate_if(hermitian, b), determinant = a * c - b * below;
    double size = fmax(fmax(abs1(a), abs1(c)), abs1(b));
    if (hermitian)
        determinant = make<W>(re(determinant));
    if (abs1(determinant) <= pivoting.tiny * size) {
        found.tiny++;
        determinant = make<W>(pivoting.replacement);
    } else if (hermitian) {
        found.negative += re(determinant) < 0 ? 1 : re(a) < 0 ? 2 : 0;
    }
    W over = reciprocal(determinant);
    found.max_multiplier = max_or_nan(
        found.max_multiplier, abs1(determinant) < INFINITY ? size * size * abs1(over) : INFINITY);
    return {convert<T>(c * over), convert<T>(-b * over), convert<T>(-below * over),
            convert<T>(a * over)};
}

/* Member m's determinant, given the determinant of the inverse of each pivot p. */
template <typename InverseOf>
DEVICE nz_long_product multiply_pivots_of(const nz_determinant_job &job, const uint8_t *skip,
                                          int64_t m, int n, InverseOf inverse_of)
{
    nz_long_product inverse = {{1, 0}, 0};
    for (int p = 0; p < n && !(skip && skip[m]); p++) {
        auto x = inverse_of(p);
        inverse = nz_long_times(
            inverse, nz_lengthen({re(x), im(x)}, nz_scales_exponent(&job, 2 * m * n + p)));
    }
    return nz_long_reciprocal(inverse);
}

/* Runs a kernel that calls that for each member, and brings the products to the host. */
template <typename Kernel, typename Plan>
static nz_status fetch_products(nz_context *ctx, Kernel kernel, const Plan &plan,
                                const nz_determinant_job *job, nz_long_product *products)
{
    nz_status status;
    nz_scratch_enter(ctx);
    nz_long_product *on_card = take_scratch<nz_long_product>(ctx, plan.members);
    TRY(on_card ? NZ_OK : nz_out_of_memory(ctx));
    TRY(launch(ctx, kernel, shape_for(ctx, plan.members), plan, *job, ctx->slice.skip, on_card));
    TRY(ctx->backend->download(ctx, products, on_card, plan.members * sizeof *products));
done:
    nz_scratch_leave(ctx);
    return status;
}
