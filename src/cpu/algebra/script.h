/* The plan of a product that is computed again. It knows where each term goes, so a processor that
 * can spread a vector over marked lanes adds several at once, with no branch to mispredict. */
#pragma once

#include "core/algebra_ops.h"

enum { NZ_GROUP_CELLS = 8, NZ_SCRIPT_REACH = UINT8_MAX + 1 };

/* Consecutive entries of a row of B, whose products fall into one group of cells of a row of C. */
typedef struct nz_product_step {
    uint8_t cells, group; /* a bit for each cell of the group */
    uint8_t of_a, of_b;   /* counted from the starts of their rows */
} nz_product_step;

/* The steps of row i are sorted by group, and end at start[i + 1]. They may be those of the row
 * before. */
typedef struct nz_product_script {
    int64_t *start;
    uint16_t *count; /* 0 for a row that goes without */
    nz_product_step *steps;
} nz_product_script;

static inline bool nz_suits_script(const nz_terms *terms)
{
    return (terms->a.type == NZ_FLOAT64 || terms->a.type == NZ_FLOAT32) &&
           !nz_terms_have_blocks(terms) && !nz_reads_addend(terms);
}

nz_status nz_cpu_rehearse_product(nz_context *ctx, const nz_terms *terms, const nz_rows *c,
                                  int64_t room, nz_pool *pool, const void **plan);

/* Computes alpha A B in float32 or float64, from row i on until one has no steps. Returns that. */
int32_t nz_follow_script_avx512(const nz_product_script *script, const nz_terms *terms,
                                const nz_sparse_view *c, int64_t set, int32_t i, int32_t past);
