/* The result of analysis: all that an engine needs to know of a square matrix but its values.
 *
 * The matrix that is factored is B(p, q) = A(row_order[p], col_order[q]); p and q are positions. A
 * front is a dense square whose rows and columns are its pivots, a range of positions, and then its
 * border, an ascending list of later positions. An index into that sequence is a slot.
 *
 * Outer unknowns, where a Schur complement is wanted, take the positions from n on, and are never
 * pivots. The last front then has a border although it is a root. Its update must outlast the
 * factorization, and solves take the outer unknowns as zero. */
#pragma once

#include "core/csr.h"
#include "core/engine.h"
#include "core/memory.h"

#include <nonzero/solver.h>

/* Entries of A in n groups, one for each position. */
typedef struct nz_entry_lists {
    int64_t *start;  /* n + 1; NULL if there are no such lists */
    int32_t *index;  /* in any order; its meaning is given below */
    int64_t *source; /* the entry's place in A's values */
} nz_entry_lists;

struct nz_symbolic {
    nz_pool pool; /* owns the struct and its arrays, all in host memory */
    int32_t n, outer;
    int64_t entries;                /* of A */
    int32_t *row_order, *col_order; /* one array unless the kind is LU */
    bool *paired; /* paired[p]: p and p + 1, in one front, are a planned 2x2 pivot; may be NULL */
    uint8_t *column_count; /* of L with its diagonal, by position; 255 stands for any more */

    /* The assembly forest, in postorder: a subtree is a range of fronts that ends with its root. */
    int32_t fronts;
    int32_t *pivot_start;  /* fronts + 1 */
    int32_t *parent;       /* -1 at a root, which has no border but outer rows */
    int32_t *child_start;  /* fronts + 1 */
    int32_t *child;        /* ascending */
    int64_t *border_start; /* fronts + 1 */
    int32_t *border;       /* positions */
    int32_t *border_slot;  /* the same rows as slots of the parent, so also ascending */

    /* Entries by the pivot whose front assembles them; `index` is the other slot. */
    nz_entry_lists upper; /* B(p, q) with q >= p, under p */
    nz_entry_lists lower; /* B(q, p) with q > p, under p; for LU alone */

    /* B is block lower triangular. A stage is a range of whole trees, and is one diagonal block;
     * only LU has more than one. Entries below the blocks are not factored, only used in solves. */
    int32_t stages;
    int32_t *stage_start;      /* stages + 1 fronts */
    nz_entry_lists coupling;   /* B(p, q) under p, with index q; NULL lists with one stage */
    nz_entry_lists coupling_t; /* B(p, q) under q, with index p */

    nz_ordering ordering;   /* the one used; never NZ_ORDERING_AUTO */
    int64_t factor_entries; /* without padding: L with its diagonal, plus U above its own for LU */
    double flops;           /* for L: the sum of its squared column counts; for LU about twice */
    double seconds;         /* predicted for one factorization by the cost model */
};

/* The blocks of [A A12; A21 0], of which at least one has an entry. The engine's values are those
 * of A, of A12 and, for LU, of A21. For the other kinds A21 must mirror A12. */
typedef struct nz_outer {
    int32_t count;
    nz_csr right;               /* A12 */
    nz_transpose below;         /* of A21... */
    const int64_t *below_start; /* ...whose rows start here */
} nz_outer;

typedef struct nz_analysis_request {
    nz_kind kind; /* all but LU need a symmetric pattern */
    const nz_cost_model *cost;
    nz_ordering ordering;
    const int32_t *given; /* the order of the columns, for NZ_ORDERING_GIVEN */

    nz_transpose transpose; /* of the matrix, for LU */
    /* LU: the row to put on the diagonal of each column; NULL keeps the diagonal. */
    const int32_t *matched_row;
    /* LDLH and LDLT: the other half of each unknown's 2x2 pivot, or -1; NULL if there are none. */
    const int32_t *partner;
    /* The pivots were chosen by value: eliminate them in an order equivalent to `given`. */
    bool keep_order;
    const nz_outer *outer; /* may be NULL; with one, there is a single stage */
} nz_analysis_request;

/* Orders `a` and builds its fronts. The result keeps no pointer into the arguments. */
nz_status nz_symbolic_create(nz_context *ctx, const nz_csr *a, const nz_analysis_request *request,
                             nz_symbolic **out);
void nz_symbolic_destroy(nz_symbolic *symbolic);

/* Writes the first front of each front's subtree. */
void nz_find_subtree_starts(const nz_symbolic *symbolic, int32_t *first);

static inline int32_t nz_front_pivots(const nz_symbolic *symbolic, int32_t front)
{
    return symbolic->pivot_start[front + 1] - symbolic->pivot_start[front];
}

static inline int32_t nz_front_border(const nz_symbolic *symbolic, int32_t front)
{
    return (int32_t)(symbolic->border_start[front + 1] - symbolic->border_start[front]);
}

static inline int64_t nz_coupling_count(const nz_symbolic *symbolic)
{
    return symbolic->coupling.start ? symbolic->coupling.start[symbolic->n] : 0;
}
