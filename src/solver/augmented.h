/* The augmented matrix K = [dI A; A^H -dI] of a least-squares problem, and the solver for it. */
#pragma once

#include "solver/solver.h"

/* The columns of nz_lstsq.vectors. Each has m entries for the equations and n for the unknowns. */
enum {
    RIGHT,    /* [r; 0], the right-hand side for K */
    SOLVED,   /* [s; y], its solution */
    RESIDUAL, /* [b - A x; x] */
    SCRATCH,
    VECTORS
};

/* Constants and results that passes need on the device. */
typedef struct {
    double zero[2], signs[2], norm;
    nz_check check;
} scalars;

typedef struct nz_lstsq {
    pthread_mutex_t lock; /* solves take turns, since they may change d */
    nz_solver *inner;
    nz_sparse *k; /* the upper triangle, which is A: it borrows the system's values */
    nz_pool pool;
    double *shift;
    scalars *scalars;
    nz_dense vectors;
    nz_buffer x;
    nz_staging staging;
    double norm;    /* at least the 2-norm of A */
    double largest; /* singular value, estimated; 0 until it is needed */
    double delta;
    bool factored; /* with that delta */
} nz_lstsq;

/* The d that each factorization starts with. */
double nz_first_delta(const nz_lstsq *ls);

/* Factors K with this d. */
nz_status nz_lstsq_regularize(nz_context *ctx, nz_solver *solver, double delta);

/* Brings the statistics up to date with those of the inner solver. */
void nz_lstsq_describe(nz_solver *solver);
