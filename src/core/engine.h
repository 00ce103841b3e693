/* The numeric factorization, as a back end offers it. An engine factors the matrix that an
 * nz_symbolic describes, with pivots chosen only inside a front's diagonal blocks, and reports how
 * that went. Scaling, judging the report and finding a better order are the solver's business. */
#pragma once

#include "core/context.h"
#include "core/csr.h"

typedef struct nz_symbolic nz_symbolic; /* analysis/symbolic.h */
typedef struct nz_factors nz_factors;   /* each engine's own; starts with an nz_factors_info */

/* The most columns that one solve takes. */
enum { NZ_MAX_WIDTH = 32 };

typedef enum nz_kind {
    NZ_KIND_CHOLESKY, /* Hermitian, without pivoting; every pivot must be positive */
    NZ_KIND_LDLH,     /* Hermitian or real symmetric, with 1x1 and 2x2 pivots */
    NZ_KIND_LDLT,     /* complex symmetric, likewise */
    NZ_KIND_LU,
} nz_kind;

NZ_ANYWHERE bool nz_is_hermitian(nz_kind kind)
{
    return kind == NZ_KIND_CHOLESKY || kind == NZ_KIND_LDLH;
}

static inline bool nz_takes_pairs(nz_kind kind)
{
    return kind == NZ_KIND_LDLH || kind == NZ_KIND_LDLT;
}

/* The triangles that are stored. */
static inline int nz_sides(nz_kind kind)
{
    return kind == NZ_KIND_LU ? 2 : 1;
}

typedef struct nz_factors_info {
    int64_t entries; /* without padding */
    double flops;
    size_t bytes; /* on the device, once factored; without the workspace of solves */
} nz_factors_info;

typedef struct nz_pivoting {
    /* The planned pivot (2x2 where the analysis has a pair, else 1x1) is kept while it makes no
     * multiplier inside its diagonal block larger than 1 / threshold. With 0 it is always kept. */
    double threshold;
    /* A pivot of magnitude at most `tiny` is counted, and replaced by one of magnitude
     * `replacement`. Cholesky ignores all three. */
    double tiny, replacement;
} nz_pivoting;

/* All zero is the report of an empty matrix, so that maxima and sums can build it. */
typedef struct nz_factor_report {
    double max_multiplier; /* the largest of L, roughly; not finite after overflow; Cholesky: 0 */
    int64_t breakdown;     /* Cholesky: n - the first position with a bad pivot, or 0 for none */
    int64_t negative;      /* LDLH: negative eigenvalues of D, apart from tiny pivots */
    int64_t tiny;
    /* Nonzero if a 2x2 pivot was taken by adding one of its rows to the other. The two unknowns
     * then share their rounding errors, so that updates are accurate in norm but not entry by
     * entry. */
    int64_t sheared;
} nz_factor_report;

/* Predicted seconds for one front, with its assembly and its share of a few solves. They steer
 * amalgamation and the choice of ordering, and so must not depend on the number of threads. */
typedef struct nz_cost_model {
    double (*work)(nz_kind kind, int32_t pivots, int32_t border); /* share of a busy device */
    double (*span)(nz_kind kind, int32_t pivots,
                   int32_t border); /* delay along a path to the root */

    /* A block triangular form has at most max_stages stages. If a stage has a price, that is only
     * the first number tried. */
    int32_t max_stages;
    double stage_seconds;
} nz_cost_model;

/* C -= A B^T on the calling thread. C is m by n and k is at most NZ_PRODUCT_DEPTH; all three are
 * column-major, in host memory, and have one stride. */
enum { NZ_PRODUCT_DEPTH = 65 };
typedef void nz_product(int32_t m, int32_t n, int32_t k, const void *a, const void *b, void *c,
                        int64_t stride);

/* Where the update of the last front goes, if the analysis has outer unknowns. */
typedef struct nz_update_job {
    void *to;     /* column-major, with both triangles; what no front reaches is left as it is */
    int64_t rows; /* the outer unknowns */
    const double *row_scale, *col_scale; /* powers of two that it is divided by; NULL for ones */
} nz_update_job;

struct nz_engine {
    nz_cost_model cost;

    /* Plans for `members` matrices of one pattern, but leaves the memory for values to the first
     * `factor`. `symbolic` outlives the plan. */
    nz_status (*plan)(nz_context *ctx, const nz_symbolic *symbolic, nz_kind kind, nz_type type,
                      int32_t members, nz_factors **out);
    void (*destroy)(nz_factors *factors);

    /* The arrays of these two lie on the device, and hold one member after another. Nothing of a
     * member is read or written if its byte in `skip` is set; `skip` may be NULL.
     *
     * `values` has the plan's type and the order of the analyzed matrix's entries, and is not read
     * afterwards. The bits depend on neither threads nor timing. */
    nz_status (*factor)(nz_context *ctx, nz_factors *factors, const void *values,
                        const nz_pivoting *pivoting, const uint8_t *skip,
                        nz_factor_report *reports);

    /* Solves in place with the permuted matrix or its plain transpose. x is n by width, row-major
     * without gaps. `workspace` holds anything; solves with their own may run at once. */
    size_t (*workspace_bytes)(const nz_context *ctx, const nz_factors *factors, int width);
    nz_status (*solve)(nz_context *ctx, const nz_factors *factors, bool transposed, void *x,
                       int width, const uint8_t *skip, void *workspace);

    /* Follows the factorization of one matrix. */
    nz_status (*read_update)(nz_context *ctx, const nz_factors *factors, const nz_update_job *job);

    /* The CPU's engines plan for no more members than one thread takes at once. This makes a plan
     * for as many again, which borrows all from `factors` but the memory for values. */
    nz_status (*replicate)(nz_context *ctx, const nz_factors *factors, nz_factors **out);

    /* The CPU's engine alone has these: for the pivot search, and for batches (core/lanes.h). */
    nz_product *(*find_product)(nz_type type);
    const struct nz_lanes *(*find_lanes)(void);
};

static inline const nz_factors_info *nz_factors_describe(const nz_factors *factors)
{
    return (const nz_factors_info *)(const void *)factors;
}
