/* How an operation reaches its operands, whatever their format and wherever they lie.
 *
 *     check shapes with nz_pattern_describe and nz_check_view, then
 *     nz_call call = nz_call_begin(ctx);
 *     TRY(nz_call_output(&call, &y, beta is not 0));
 *     TRY(nz_call_input(&call, &x));
 *     TRY(nz_call_sparse(&call, a, op, NZ_BY_BLOCKS, &view));
 *     TRY(the back end's kernel, which may use nz_scratch);
 *   done:
 *     return nz_call_end(&call, status);
 *
 * Operands that are ready cost nothing, and work on GPU memory is only queued. */
#pragma once

#include "core/scratch.h"
#include "matrix/forms.h"
#include "matrix/mask.h"

/* Where plans hang. A matrix that borrows its values has no such place, and gives NULL. */
nz_plans *nz_pattern_plans(nz_pattern *pattern);
nz_plans *nz_sparse_plans(const nz_sparse *a);

/* The number of matrices: value sets, or members with a pattern each. */
int64_t nz_sparse_batch(const nz_sparse *a);

/* Makes a pattern from valid rows on the context's device, whose map is just {cells}. It takes over
 * the blocks of `pool`, unless it fails. Waits for the stream. */
nz_status nz_pattern_adopt(nz_context *ctx, const nz_rows *rows, nz_pool *pool, nz_pattern **out);

/* A matrix that owns packed, unset values on the context's device; nz_sparse_values shows them. */
nz_status nz_sparse_allocate(nz_context *ctx, nz_pattern *pattern, nz_type type, int64_t batch,
                             nz_sparse **out);

/* Must follow every change to values that may already have been used. */
nz_status nz_sparse_values_changed(nz_context *ctx, nz_sparse *a);

/* What a coefficient of zero multiplies is not read. */
static inline bool nz_scalar_is_zero(nz_scalar x)
{
    return x.re == 0 && x.im == 0;
}

typedef struct nz_call {
    nz_context *ctx;
    nz_dense output, staged; /* the caller's, and where the kernel writes if that is elsewhere */
    nz_sparse *result;
    nz_form result_form;
    nz_spared spared; /* the members of the output that the context's mask skips */
    nz_pool leftovers;
    int64_t room; /* the bytes that its sparse operands and result leave for a plan */
} nz_call;

nz_call nz_call_begin(nz_context *ctx);

/* After success, delivers the output. Returns `status`, or its own failure. */
nz_status nz_call_end(nz_call *call, nz_status status);

/* These replace a checked view by one on the context's device, with `batch` at least 1, and
 * `batch_stride` 0 if it is 1. A call has one output, and names it first; an input that may overlap
 * it is then copied. `read` says that the output's present contents are needed. */
nz_status nz_call_output(nz_call *call, nz_dense *view, bool read);
nz_status nz_call_input(nz_call *call, nz_dense *view);

/* nz_pattern_form, for as long as the call lasts. */
nz_status nz_call_form(nz_call *call, nz_pattern *pattern, bool transposed, nz_grain grain,
                       nz_form *out);

/* op(A), with its values in the order of its cells. They are the matrix's own array if that is in
 * this order, without gaps, on the device. Otherwise they are gathered: once if the matrix
 * keeps them (nz_keeps_values), and else into scratch by every call. Checks `a` and `op`. */
nz_status nz_call_sparse(nz_call *call, const nz_sparse *a, nz_op op, nz_grain grain,
                         nz_sparse_view *out);

/* The values of C as the call's output, which nz_call_end puts back in the caller's order. A C
 * that stores one triangle gets that triangle of the result. */
nz_status nz_call_result(nz_call *call, nz_sparse *c, nz_grain grain, bool read,
                         nz_sparse_view *out);
