/* How the CPU holds the inverse on a front (see core/descent.h), and the kernels that make it.
 *
 * A dense front has one whole square for each of the engine's sides: Z, and for LU then Z^T. So an
 * entry of the matrix on some side finds its result at the same place of that side's square, and
 * the square is made with the other side's panel. A square is cut into strips like a panel. Its
 * rows are the front's, and so are its columns, but without the padding.
 *
 * A bundle has one scalar for each value of its program, with the same meaning. */
#pragma once

#include "cpu/engine/bundle.h"

typedef struct nz_square_job {
    const nz_factors *plan;
    const nz_front *front, *parent; /* the second is NULL at a root */
    void *square;
    const void *parent_square;
    void *values; /* the results */

    const uint16_t *words_in_parent; /* if that is a bundle: the targets of this front's update */
    const int32_t *step_word;        /* for a bundle: where each step starts in its program */
} nz_square_job;

/* Spans are of the front's rows, and lie all among the pivots or all in the border. */
typedef struct nz_square_kernels {
    /* Takes a rectangle of the border from the parent. */
    void (*gather)(const nz_square_job *job, nz_span rows, nz_span columns);
    /* Subtracts the terms in `inner` from a tile, which starts from zero if it is `fresh`. */
    void (*subtract)(const nz_square_job *job, nz_span rows, nz_span columns, nz_span inner,
                     bool fresh);
    /* Solves for a tile that has had all terms beyond its columns, and writes its mirror image. */
    void (*finish)(const nz_square_job *job, nz_span rows, nz_span columns);
    /* Writes the results for the matrix's entries in some finished columns. */
    void (*deliver)(const nz_square_job *job, nz_span columns);

    /* A bundle first takes its border, and then does all the rest. */
    void (*gather_bundle)(const nz_square_job *job);
    void (*invert_bundle)(const nz_square_job *job);
} nz_square_kernels;

/* By nz_type. The last two exist on x86-64 alone. */
extern const nz_square_kernels *const nz_baseline_squares[NZ_TYPE_COUNT];
extern const nz_square_kernels *const nz_avx2_squares[NZ_TYPE_COUNT];
extern const nz_square_kernels *const nz_avx512_squares[NZ_TYPE_COUNT];

/* The vectors in one side of a dense front's square. */
static inline int64_t nz_square_size(const nz_front *front, int32_t lanes)
{
    return (int64_t)(nz_front_rows(front, lanes) / lanes) * (front->columns + front->border);
}

/* The words of the bundle's step that starts at `word`. */
static inline int32_t nz_words_from(const nz_factors *plan, const uint16_t *word)
{
    return nz_step_words(plan, word[1], word[plan->sides]);
}
