/* A back end's way with a batch of small systems. They are factored entry by entry, on their exact
 * structure, and no pivot is moved. On the CPU each lane of a SIMD vector holds one member; on a
 * GPU some lanes of a warp do. */
#pragma once

#include "core/backend.h"
#include "core/factor_ops.h"

struct nz_exact; /* analysis/exact.h */

/* A slice of members with no more entries in their factors stays near the CPU's core. */
enum { NZ_LANES_CACHED_ENTRIES = 60000 };

/* Tells the members of a slice apart by a struct of `bytes` that each has on the device, `stride`
 * after the one before. Its words are compared as by nz_matrix_ops.worst. */
typedef struct nz_sieve {
    const void *first;
    size_t stride, bytes;
    const void *limits; /* such a struct, in host memory */
    bool keeps_beyond;  /* the members with a word above its limit, rather than the others */
} nz_sieve;

typedef struct nz_lanes {
    /* The CPU has passes of its own, for slices with room for a multiple of `count` members. Where
     * core/matrix_ops.h and core/engine.h have arrays that follow one another, these and the engine
     * interleave them scalar by scalar, with that room. Surveys, reports and checks still lie
     * apart, and nothing is narrowed. A GPU has 1 and NULL. */
    int count;
    const nz_matrix_ops *matrix;
    const nz_engine *engine;         /* without `plan` */
    const struct nz_lanes *narrower; /* for when more slices matter more; may be NULL */

    /* Whether these serve such a batch better than the usual engine. */
    bool (*suit)(const nz_symbolic *symbolic, nz_kind kind, nz_type type, int32_t members);

    /* For a slice with room for `members`. May take over exact->pool. */
    nz_status (*plan)(nz_context *ctx, struct nz_exact *exact, nz_type type, int32_t members,
                      nz_factors **out);

    /* As in core/factor_ops.h, for the context's slice. */
    nz_status (*multiply_pivots)(nz_context *ctx, const nz_determinant_job *job,
                                 nz_long_product *products);

    /* A GPU's alone, for any batch. Sets `skip`, which may be the slice's own, to leave those of
     * the slice's members that the sieve keeps. */
    nz_status (*sift)(nz_context *ctx, const nz_sieve *sieve, uint8_t *skip);

    /* A GPU's alone too: an engine that takes members as dense matrices, each with its own pivots.
     */
    const struct nz_lanes *dense;
} nz_lanes;

NZ_ANYWHERE nz_long_product nz_long_reciprocal(nz_long_product x)
{
    double square = x.value.re * x.value.re + x.value.im * x.value.im;
    nz_long_product reciprocal = {{x.value.re / square, -x.value.im / square}, -x.exponent};
    return reciprocal;
}

/* Their engines' `workspace_bytes`. */
static inline size_t nz_no_workspace(const nz_context *ctx, const nz_factors *factors, int width)
{
    (void)ctx, (void)factors, (void)width;
    return 0;
}
