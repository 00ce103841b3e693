/* The assignment problem behind the matchings. An entry costs -log2 |a| in fixed point, so that
 * all arithmetic is exact and nothing overflows. A dual is the logarithm of a scale factor, and an
 * entry's slack, cost - row dual - column dual, is -log2 of its scaled magnitude. */
#pragma once

#include "core/csr.h"
#include "core/memory.h"
#include "core/parallel.h"

enum {
    NZ_OCTAVE_BITS = 4,
    NZ_OCTAVE = 1 << NZ_OCTAVE_BITS, /* the cost of a factor of two */
    NZ_NO_ENTRY = INT16_MAX,         /* the cost of a stored zero */
};

/* The rows of the matrix, or its columns. */
typedef struct nz_side {
    nz_csr lines;
    int16_t *cost; /* of each entry of `lines` */
    int64_t *dual;
    int32_t *mate; /* on the other side, or -1 */
} nz_side;

typedef struct nz_assignment {
    int32_t n;
    int threads;
    bool symmetric; /* both sides have the same lines and costs */
    nz_side rows, cols;
} nz_assignment;

static inline void nz_for_lines(const nz_assignment *p, nz_part_body *body, const void *job)
{
    nz_for_parts(p->threads, p->n, body, (void *)job);
}

static inline int32_t nz_count_matched(const nz_assignment *p)
{
    int32_t count = 0;
    for (int32_t i = 0; i < p->n; i++)
        count += p->rows.mate[i] >= 0;
    return count;
}

/* Sets duals that nearly balance the matrix and leave no slack negative. */
void nz_guess_duals(const nz_assignment *p);

/* nz_assign's first step: matches many of the entries without slack. A symmetric matrix gets only
 * rows.mate, in pairs and diagonal entries, and the sum of both sides' duals in rows.dual. */
void nz_match_greedily(const nz_assignment *p);

/* Its last step, if the exact search takes too long: completes the matching, and takes slack of
 * less than an octave for none. */
nz_status nz_match_by_auction(nz_context *ctx, const nz_assignment *p);

/* Finds a matching of the greatest size, starting from those duals. If it is perfect, no slack is
 * negative and the matched entries have none, which proves it the cheapest; after an auction they
 * have less than an octave. A symmetric matrix gets equal duals on both sides. */
nz_status nz_assign(nz_context *ctx, const nz_assignment *p, int32_t *rank);

/* Moves the duals of a perfect matching away from the bounds that the other entries set. */
nz_status nz_centre_duals(nz_context *ctx, const nz_assignment *p);

/* Shifts a common term between the sides so that the most extreme dual is least so; gives its size.
 */
int64_t nz_share_duals_evenly(const nz_assignment *p);

/* Sets duals without regard to a matching: each line's largest entry becomes about 1. */
nz_status nz_equilibrate_duals(nz_context *ctx, const nz_assignment *p);
