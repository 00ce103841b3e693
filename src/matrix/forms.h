/* How operations see a pattern that was made in another form.
 *
 * What is kept for an operand must not outgrow it, which leaves no room for a map from the new
 * cells to the entries. So a transpose keeps its rows, and beside them either its values or the
 * ranks that lead to them. Blocks are spelled out anew by each call, in scratch. */
#pragma once

#include "core/rows.h"
#include "matrix/plans.h"
#include "matrix/steps/turns.h"

typedef struct nz_form {
    nz_rows rows;  /* as asked for; here and in `whole` the map only counts the cells */
    nz_rows whole; /* the same with its blocks whole */
    nz_rows home;  /* the pattern's own, with the map to its entries */

    bool turned;           /* `whole` is the transpose of `home` */
    nz_ranks ranks;        /* of its cells in `home` */
    const int64_t *source; /* from `whole` to `home`, only in the call that transposed */
} nz_form;

static inline bool nz_is_spelled_out(const nz_form *form)
{
    return nz_block_size(form->rows.blocks) != nz_block_size(form->whole.blocks);
}

/* Whether the cells of `whole` are the caller's entries, in their order. */
static inline bool nz_is_in_order(const nz_form *form)
{
    return !form->turned && !form->home.map.source;
}

/* The rows of the pattern or of its transpose on the context's device, while scratch is entered.
 * `leftovers` gets the memory of `source`. */
nz_status nz_pattern_form(nz_context *ctx, nz_pattern *pattern, bool transposed, nz_grain grain,
                          nz_pool *leftovers, nz_form *out);

/* Gives a transpose its ranks, unless they would not fit: beside `values_kept`, they do only if the
 * pattern is symmetric. */
nz_status nz_add_ranks(nz_context *ctx, const nz_sparse *a, bool values_kept, nz_form *form);

/* Queues a job for the cells of a transpose, by the fastest way that the form allows. The caller
 * sets the job's members from `output` on. */
nz_status nz_turn(nz_context *ctx, const nz_form *form, nz_turn_job job);

/* The bytes of the matrix with one set of values, less what this form keeps at most. It does not
 * depend on who owns the values, since it decides on plans, and thus on the bits of results. */
int64_t nz_room_beside(const nz_sparse *a, const nz_form *form);

/* Whether the matrix keeps a copy of its values in this form's order. */
bool nz_keeps_values(const nz_sparse *a, const nz_form *form);
