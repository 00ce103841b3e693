/* What takes the scaling out of a factor. From R A C = L D U,
 *
 *     Cholesky  A = F F^H                               with F = R^-1 L D^(1/2)
 *     LDL       A = (R^-1 L R) (R^-1 D R^-1) (R L^H R^-1)
 *     LU        A = (R^-1 L R) (R^-1 D U C^-1)                                      */
#pragma once

#include "matrix/steps.h"
#include "solver/results/triangles.h"

/* The side that holds the triangle of `side`, or its conjugate. */
static inline int nz_held_side(const nz_triangles *t, int side)
{
    return t->kind == NZ_KIND_LU ? side : 0;
}

static inline bool nz_is_conjugate_side(const nz_triangles *t, int side)
{
    return side == 1 && nz_is_hermitian(t->kind);
}

static inline nz_weights nz_weights_of(const nz_triangles *t, int side)
{
    if (t->kind == NZ_KIND_CHOLESKY)
        return (nz_weights){t->exponent[0], t->exponent[0], 0, t->arrangement.d, .root = true};
    if (nz_held_side(t, side) == 0)
        return (nz_weights){t->exponent[0], t->exponent[0], .power = 1};
    return (nz_weights){t->exponent[1], t->exponent[0], -1, .d = t->arrangement.d};
}
