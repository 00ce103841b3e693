/* Following the notes of a sum, which say where each of its cells comes from. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { NZ_FROM_A = 1, NZ_FROM_D = 2 };

/* A walk along the columns, or the values, of both operands and of the result. The operands can be
 * read for as many elements as are `left` of them. */
typedef struct nz_sum_walk {
    const uint8_t *notes;
    int64_t cells, a_left, d_left;
    const void *a, *d;
    void *c;
} nz_sum_walk;

typedef enum nz_sum_element { NZ_COLUMNS, NZ_FLOATS, NZ_DOUBLES } nz_sum_element;

/* These go as far as whole vectors do, and leave the rest of the walk to the caller. */
void nz_follow_notes_avx2(nz_sum_walk *walk, nz_sum_element kind, bool is_complex, double alpha,
                          double beta);
void nz_follow_notes_avx512(nz_sum_walk *walk, nz_sum_element kind, double alpha, double beta);
