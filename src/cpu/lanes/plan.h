/* An engine for core/lanes.h. Its members fill the vectors, so it needs no dense fronts: it factors
 * row by row, on the exact structure, with the pivots where the analysis put them. */
#pragma once

#include "analysis/exact.h"
#include "core/lanes.h"
#include "core/matrix_ops.h"
#include "core/memory.h"

enum { NESTED_ROWS = 4 };

/* B = L D U, with unit triangles. The symmetric kinds store no L, and read U in its place. */
struct nz_factors {
    nz_factors_info info;
    nz_pool pool;
    nz_type type;
    size_t bytes_of_vector, bytes_of_crowd;
    nz_exact exact;
    /* By position, how many rows of U from there on nest, up to NESTED_ROWS: each has the next
     * one's columns, and before them only those of that row's pivot. */
    uint8_t *nested;

    /* A replica's own, for the first vector of its members; the others' follow. `d` also holds the
     * row at work, and LU leaves nothing in it. */
    void *l, *u, *d, *inverse;
    void *d_off, *inverse_off; /* D(mate, p) and D^-1(p, mate), if there are mates */

    int64_t ahead; /* in a kernel's copy: the bytes to the next slice's replica, or 0 */
};

static inline int64_t nz_lanes_stored_of_l(const nz_exact *exact)
{
    return exact->kind == NZ_KIND_LU ? exact->lower.start[exact->n] : 0;
}

/* Lays the arrays out from `memory` on. */
static inline void nz_lanes_place(nz_factors *plan, char *memory)
{
    const nz_exact *exact = &plan->exact;
    size_t vector = plan->bytes_of_vector, diagonal = (size_t)exact->n * vector;
    plan->d = memory;
    plan->inverse = memory += diagonal;
    plan->l = memory += diagonal;
    plan->u = memory += (size_t)nz_lanes_stored_of_l(exact) * vector;
    plan->d_off = memory += (size_t)exact->upper.start[exact->n] * vector;
    plan->inverse_off = exact->mate ? memory + diagonal : NULL;
}

/* The parts of nz_lanes and its engine that every instruction set shares. */
bool nz_lanes_suit(const nz_symbolic *symbolic, nz_kind kind, nz_type type, int32_t members);
nz_status nz_lanes_plan(nz_context *ctx, nz_exact *exact, nz_type type, int lanes, int crowds,
                        nz_factors **out);
nz_status nz_lanes_replicate(nz_context *ctx, const nz_factors *plan, nz_factors **out);
void nz_lanes_destroy(nz_factors *plan);
