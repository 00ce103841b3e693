/* An engine for batches of small systems. A team of lanes holds one member's factor in shared
 * memory, and runs a program that all members share: rounds of steps that do not depend on one
 * another, a step for each lane. */
#pragma once

#include "analysis/exact.h"
#include "core/lanes.h"

enum {
    NO_CELL = 0xffff,
    ROUNDS_TOGETHER = 4, /* are fetched at once, and one such group ahead */
    WIDEST_TEAM = 32,    /* a warp */
    WIDEST_SWEEP = 2,
    LANES_SHARED_BYTES = 96 * 1024, /* for one block, at most */
};

/* A factor's cells are D's diagonal, then U, and for LU then L. If there are 2x2 pivots, n more
 * hold each row's other entry of D.
 *
 *   factoring   cell[to] -= cell[a] cell[c] cell[b]; or, if `to` is c, a pivot is inverted
 *   solving     x[to] -= cell[a] x[b]; or, if `to` is b, x is multiplied by a pivot's inverse
 *
 * A pivot has the rows from `to` to `a`. A Hermitian matrix conjugates cell[a] when factoring, and
 * when solving if c is 1. An idle step has NO_CELL for `to`. */
typedef struct __attribute__((aligned(8))) lane_step {
    uint16_t to, a, b, c;
} lane_step;

typedef struct lane_program {
    const lane_step *steps; /* round after round, and then idle ones to fetch ahead */
    int32_t rounds;         /* a multiple of ROUNDS_TOGETHER */
    int32_t team;           /* lanes for each member: a power of two */
} lane_program;

typedef struct lane_plan {
    nz_kind kind;
    int32_t n, cells, members;
    int64_t entries;       /* of A */
    const int32_t *source; /* of each cell in A's values, or -1 */
    const uint16_t *pivot; /* by which each cell is divided in the end, or NO_CELL */
    /* NULL without 2x2 pivots: as in nz_exact, and each cell's neighbour in the pivot's other row.
     */
    const int8_t *mate;
    const uint16_t *neighbour;
    lane_program factor, solve[2] /* plain and transposed */;
    void *values; /* `cells` for each member: D^-1, and the unit triangles */
} lane_plan;

/* The plan of dense.cu, which takes the members that this one's pivots do not suit. */
enum { MOST_DENSE_ROWS = 160, DENSE_WARPS = 8 /* at most */ };

typedef struct dense_entry {
    int32_t source; /* in A's values */
    uint16_t row, col;
} dense_entry;

typedef struct dense_position {
    uint8_t row; /* of B that is eliminated here; if B is symmetric also the column */
    int8_t mate; /* as in nz_exact */
    bool flips;  /* the determinant's sign */
} dense_position;

typedef struct dense_plan {
    nz_kind kind;
    int32_t n, members, listed;
    int64_t entries;           /* of A */
    const dense_entry *list;   /* B's entries; for the symmetric kinds one half */
    dense_position *positions; /* n for each member */
    void *values;              /* n rows for each: D^-1, and the unit triangles */
} dense_plan;

/* Of a row. It is odd, so that a column meets all banks of the shared memory. */
NZ_ANYWHERE int dense_stride(int n)
{
    return n | 1;
}

static inline size_t dense_shared_bytes(int32_t n, nz_type type)
{
    return (size_t)n *
           (((size_t)dense_stride(n) + DENSE_WARPS) * nz_type_size(type) + sizeof(dense_position));
}

struct nz_factors {
    nz_factors_info info;
    nz_pool pool;
    nz_type type;
    union {
        lane_plan plan;
        dense_plan dense;
    };
};

/* program.c. These are in host memory, from `pool`, which tells of failure. `fewest_lanes` is what
 * keeps a warp's members within its shared memory. */
lane_program nz_program_factorization(const nz_context *ctx, nz_pool *pool, const nz_exact *exact,
                                      int fewest_lanes);
lane_program nz_program_solve(const nz_context *ctx, nz_pool *pool, const nz_exact *exact,
                              bool transposed, int fewest_lanes);

static inline int32_t cell_of_upper(const nz_exact *exact, int32_t place)
{
    return exact->n + place;
}

static inline int32_t cell_of_lower(const nz_exact *exact, int32_t place)
{
    return exact->n + exact->upper.start[exact->n] + place;
}

static inline int32_t cell_beside_diagonal(const nz_exact *exact, int32_t p)
{
    return cell_of_lower(exact, exact->kind == NZ_KIND_LU ? exact->lower.start[exact->n] : 0) + p;
}

static inline int32_t count_cells(const nz_exact *exact)
{
    return cell_beside_diagonal(exact, exact->mate ? exact->n : 0);
}

/* From an entry of U in row p to that in the other row of its pivot; 0 if there is none. */
static inline int32_t way_to_neighbour(const nz_exact *exact, int32_t p)
{
    return exact->upper.start[nz_mate_of(exact, p)] - exact->upper.start[p];
}

/* Sets cell[q] for the entries (p, q) of a row. */
void nz_find_cells(const nz_exact *exact, int32_t p, uint16_t *cell);

/* dense.cu */
nz_status nz_cuda_dense_members_factor(nz_context *ctx, nz_factors *factors, const void *values,
                                       const nz_pivoting *pivoting, const uint8_t *skip,
                                       nz_factor_report *reports);
nz_status nz_cuda_dense_members_solve(nz_context *ctx, const nz_factors *factors, bool transposed,
                                      void *x, int width, const uint8_t *skip, void *workspace);
nz_status nz_cuda_dense_members_multiply_pivots(nz_context *ctx, const nz_determinant_job *job,
                                                nz_long_product *products);

/* run.cu */
nz_status nz_cuda_lanes_factor(nz_context *ctx, nz_factors *factors, const void *values,
                               const nz_pivoting *pivoting, const uint8_t *skip,
                               nz_factor_report *reports);
nz_status nz_cuda_lanes_solve(nz_context *ctx, const nz_factors *factors, bool transposed, void *x,
                              int width, const uint8_t *skip, void *workspace);
nz_status nz_cuda_lanes_multiply_pivots(nz_context *ctx, const nz_determinant_job *job,
                                        nz_long_product *products);
