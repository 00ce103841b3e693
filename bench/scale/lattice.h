/* Matrices like the workloads, on lattices in place of meshes. Each row follows from its number, so
 * all cores make a hundred million entries in a moment. */
#pragma once

#include "../driver/clock.h"
#include "../driver/library.h"

#include <complex.h>

typedef enum physics { DIFFUSION, FLOW, HELMHOLTZ, CONTROL, SCRAMBLED } physics;

typedef struct family {
    const char *name;
    double points; /* at scale 1 */
    int dimensions;
    physics physics;
    int unknowns;   /* at each point */
    bool simplices; /* with the diagonals that cut each cell into triangles or tetrahedra */
    double gaps;    /* the share of the edges that is missing */
} family;

/* Ends with a NULL name. */
extern const family families[];

typedef struct lattice {
    const family *family;
    int64_t side, points, rows;
} lattice;

lattice lattice_at_scale(const family *kind, double scale);

enum { LONGEST_ROW = 64 };

typedef struct row {
    int length;
    int64_t col[LONGEST_ROW];
    double complex value[LONGEST_ROW];
} row;

typedef void row_maker(const void *matrix, int64_t i, row *out);
row_maker lattice_row;

/* Makes a matrix on the context's device. Exits on failure. */
nz_sparse *matrix_from_rows(nz_context *ctx, nz_type type, int64_t rows, int64_t cols,
                            row_maker *make, const void *matrix);

/* In [0, 1), and the same whenever it is asked for. */
double noise(int64_t i, int64_t j);
