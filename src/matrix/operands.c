#include "matrix/operands.h"

#include "core/scalar.h"
#include "matrix/pattern.h"
#include "matrix/values.h"

enum { LEAST_ROOM = 4096 }; /* for the parts of a plan that do not shrink with its operands */

nz_call nz_call_begin(nz_context *ctx)
{
    nz_scratch_enter(ctx);
    return (nz_call){.ctx = ctx, .room = LEAST_ROOM};
}

static nz_status stage(nz_context *ctx, nz_dense *view, bool read)
{
    nz_dense original = *view;
    RETURN_IF_FAILED(nz_scratch_like(ctx, original, view));
    return read ? nz_transfer_once(ctx, original, *view) : NZ_OK;
}

nz_status nz_call_output(nz_call *call, nz_dense *view, bool read)
{
    call->output = *view = nz_plain_view(*view);
    RETURN_IF_FAILED(nz_set_aside(call->ctx, *view, &call->spared));
    if (view->device != call->ctx->device)
        RETURN_IF_FAILED(stage(call->ctx, view, read));
    call->staged = *view;
    return NZ_OK;
}

static bool is_usable(const nz_call *call, nz_dense view)
{
    return view.device == call->ctx->device && !nz_may_overlap(view, call->staged);
}

nz_status nz_call_input(nz_call *call, nz_dense *view)
{
    *view = nz_plain_view(*view);
    return is_usable(call, *view) ? NZ_OK : stage(call->ctx, view, true);
}

nz_status nz_call_form(nz_call *call, nz_pattern *pattern, bool transposed, nz_grain grain,
                       nz_form *out)
{
    return nz_pattern_form(call->ctx, pattern, transposed, grain, &call->leftovers, out);
}

/* The form of an operand or of a result, which later calls will probably want again. */
static nz_status lasting_form(nz_call *call, const nz_sparse *a, bool transposed, nz_grain grain,
                              bool is_result, nz_form *form)
{
    RETURN_IF_FAILED(nz_check_sparse(call->ctx, a));
    RETURN_IF_FAILED(nz_call_form(call, a->pattern, transposed, grain, form));
    const bool values_kept = !is_result && nz_keeps_values(a, form);
    RETURN_IF_FAILED(nz_add_ranks(call->ctx, a, values_kept, form));
    if (!values_kept) /* the first call must take the scratch that later ones will need */
        form->source = NULL;
    call->room += nz_room_beside(a, form);
    return NZ_OK;
}

/* Whether kernels can work on the matrix's own array. */
static bool is_ready(const nz_sparse *a, const nz_form *form)
{
    return nz_is_in_order(form) && !nz_is_spelled_out(form) &&
           (a->values.row_stride == 1 || a->values.rows <= 1);
}

/* A matrix's own values in the order of a form. */
typedef struct {
    const nz_sparse *a;
    nz_form form;
    nz_dense cells;
} gathered;

static nz_status gather_again(nz_context *ctx, const nz_sparse *a, void *plan)
{
    gathered *kept = plan;
    nz_call call = nz_call_begin(ctx);
    nz_status status = nz_gather_values(&call, a, &kept->form, false, false, kept->cells);
    kept->form.source = NULL;
    return nz_call_end(&call, status);
}

static nz_status gather_first(nz_context *ctx, const void *argument, nz_pool *pool, void *plan)
{
    gathered *kept = plan;
    *kept = *(const gathered *)argument;
    kept->cells.data = nz_take_on(ctx, pool, ctx->device, nz_scalars_in(kept->cells),
                                  nz_type_size(kept->cells.type));
    return kept->cells.data ? gather_again(ctx, kept->a, plan) : nz_out_of_memory(ctx);
}

static nz_status find_values(nz_call *call, const nz_sparse *a, const nz_form *form,
                             nz_dense *values)
{
    static const nz_plan_kind kind = {
        .size = sizeof(gathered), .build = gather_first, .refresh = gather_again};
    nz_context *ctx = call->ctx;
    *values = a->values;
    if (is_ready(a, form))
        return nz_call_input(call, values);
    *values = nz_cells_for(ctx, a, &form->rows);
    if (!nz_keeps_values(a, form)) {
        RETURN_IF_FAILED(nz_scratch_like(ctx, *values, values));
        return nz_gather_values(call, a, form, false, false, *values);
    }
    nz_plan_key key = {&kind, form->turned, ctx->device};
    void *kept;
    RETURN_IF_FAILED(
        nz_plan_get(ctx, nz_sparse_plans(a), key, &(gathered){a, *form, *values}, &kept));
    *values = ((const gathered *)kept)->cells;
    return NZ_OK;
}

static void set_values(nz_sparse_view *view, nz_dense values, bool conjugate)
{
    view->type = values.type;
    view->values = values.data;
    view->conjugate = conjugate && nz_is_complex(values.type);
    view->batch = values.batch;
    view->batch_stride = values.batch_stride;
}

nz_dense nz_values_of(const nz_context *ctx, const nz_sparse_view *view)
{
    int64_t count = view->rows.map.cells * nz_block_size(view->rows.blocks);
    return nz_batch(nz_vector(ctx->device, view->type, count, view->values), view->batch,
                    view->batch_stride);
}

nz_status nz_call_sparse(nz_call *call, const nz_sparse *a, nz_op op, nz_grain grain,
                         nz_sparse_view *out)
{
    nz_form form;
    nz_dense values;
    RETURN_IF_FAILED(nz_check_op(call->ctx, op));
    RETURN_IF_FAILED(lasting_form(call, a, op != NZ_OP_NONE, grain, false, &form));
    RETURN_IF_FAILED(find_values(call, a, &form, &values));
    out->rows = form.rows;
    set_values(out, values, op == NZ_OP_ADJOINT);
    return NZ_OK;
}

nz_status nz_call_result(nz_call *call, nz_sparse *c, nz_grain grain, bool read,
                         nz_sparse_view *out)
{
    nz_context *ctx = call->ctx;
    nz_dense values = c->values;
    nz_form *form = &call->result_form;
    if (ctx->mask.skip && c->pattern->info.batch > 1)
        return nz_fail(ctx, NZ_ERR_INVALID, "a mask needs a result whose members share a pattern");
    RETURN_IF_FAILED(lasting_form(call, c, false, grain, true, form));
    if (c->ownership == NZ_BORROW)
        RETURN_IF_FAILED(
            nz_check_view(ctx, values, NZ_WRITTEN | NZ_BATCHED | NZ_HALF, "the result's values"));
    if (is_ready(c, form)) {
        RETURN_IF_FAILED(nz_call_output(call, &values, read));
    } else {
        RETURN_IF_FAILED(nz_scratch_like(ctx, nz_cells_for(ctx, c, &form->rows), &values));
        if (read)
            RETURN_IF_FAILED(nz_gather_values(call, c, form, false, false, values));
        RETURN_IF_FAILED(nz_set_aside(ctx, c->values, &call->spared));
        call->output = c->values;
        call->staged = values;
    }
    call->result = c;
    out->rows = form->rows;
    set_values(out, values, false);
    return NZ_OK;
}

static nz_status deliver(const nz_call *call)
{
    if (call->staged.data == call->output.data)
        return NZ_OK;
    return call->result
               ? nz_scatter_values(call->ctx, call->result, &call->result_form, call->staged)
               : nz_transfer_once(call->ctx, call->staged, call->output);
}

nz_status nz_call_end(nz_call *call, nz_status status)
{
    if (status == NZ_OK)
        status = deliver(call);
    status = nz_put_back(call->ctx, &call->spared, status);
    if (status == NZ_OK && call->result)
        status = nz_sparse_values_changed(call->ctx, call->result);
    if (call->leftovers.last) { /* kernels may still be reading them */
        (void)call->ctx->backend->wait(call->ctx);
        nz_pool_free(&call->leftovers);
    }
    nz_scratch_leave(call->ctx);
    return status;
}
