/* The insides of an nz_schur.
 *
 *   schur.c        its life, and the steps of a factorization
 *   blocks.c       cuts the matrix into its four blocks
 *   complement.c   takes S from the interior's solver, with check.c as its judge
 *   solves.c       condenses and expands */
#pragma once

#include "solver/outer.h"

#include <nonzero/dense_ops.h>
#include <nonzero/products.h>
#include <nonzero/schur.h>

typedef enum nz_schur_part { NZ_INTERIOR, NZ_INTERFACE, NZ_SCHUR_PARTS } nz_schur_part;

/* All that depends on the matrix's pattern and type. */
typedef struct nz_partition {
    nz_pool pool;
    nz_system whole;
    int32_t size[NZ_SCHUR_PARTS];
    int32_t *unknowns[NZ_SCHUR_PARTS];  /* of A, in host memory */
    nz_index_set *rows[NZ_SCHUR_PARTS]; /* the same on the device */

    /* The blocks borrow their values, which lie one after the other. */
    nz_sparse *block[NZ_SCHUR_PARTS][NZ_SCHUR_PARTS];
    void *values;
    nz_sparse *moduli[NZ_SCHUR_PARTS][NZ_SCHUR_PARTS]; /* room for the check, in outer.joined */
    nz_entry_map map; /* from the cells of `whole` to those values */
    nz_outer_blocks outer;
    nz_dense complement;
} nz_partition;

struct nz_schur {
    nz_solver *solver; /* of A11 */
    nz_method method;  /* as the caller named it */
    int32_t count;
    int32_t *interface;
    int32_t *order; /* the caller's permutation of all unknowns, or NULL */
    int32_t order_size;

    nz_partition parts;
    bool analyzed, factored;
    double analyze_ms, factor_ms, backward_error;
};

/* blocks.c. The first needs `whole` bound, and leaves the partition to be freed if it fails. The
 * second only queues the values of `whole` into the blocks. */
nz_status nz_cut_blocks(nz_context *ctx, int32_t count, const int32_t *interface,
                        nz_partition *parts);
nz_status nz_fill_blocks(nz_context *ctx, const nz_partition *parts);
void nz_partition_free(nz_partition *parts);

typedef struct nz_checker {
    const nz_schur *schur;
    nz_dense interface,
        interior; /* vectors in the context's scratch, which the caller has entered */
} nz_checker;

typedef struct nz_update_verdict {
    double backward_error;
    bool normwise, entrywise; /* it passes */
} nz_update_verdict;

/* check.c. The update lies where the complement will. A status is that of a solve. */
bool nz_can_check_update(const nz_solver *solver);
nz_status nz_begin_checks(nz_context *ctx, const nz_schur *schur, nz_checker *checker);
nz_status nz_check_update(nz_context *ctx, const nz_checker *checker, nz_update_verdict *verdict);

/* complement.c. Follows a successful factorization of the interior, which it may renew. */
nz_status nz_form_complement(nz_context *ctx, nz_schur *schur);

/* schur.c. Gives `status`, with the solver's message about it put in the caller's terms. */
nz_status nz_explain_interior(nz_context *ctx, const nz_schur *schur, nz_status status);

/* solves.c. Y = alpha B X + beta Y, where B is the block of op(A) in the rows of `part` and the
 * columns of the other. */
nz_status nz_couple(nz_context *ctx, const nz_schur *schur, nz_op op, nz_schur_part part,
                    double alpha, nz_dense x, double beta, nz_dense y);

/* Y = op(A11)^-1 op(A)12 V */
nz_status nz_extend(nz_context *ctx, const nz_schur *schur, nz_op op, nz_dense v, nz_dense y);

/* Column-major vectors from the context's scratch, which the caller has entered. */
nz_status nz_take_vectors(nz_context *ctx, nz_type type, int64_t rows, int64_t cols, nz_dense *out);

static inline bool nz_is_sheared(const nz_solver *solver)
{
    return solver->system.found.report.sheared;
}

/* Whether a solve with this status has written its result. */
static inline bool nz_has_answer(nz_status status)
{
    return status == NZ_OK || status == NZ_NEAR_SINGULAR;
}
