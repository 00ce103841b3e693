/* Lists of indices on the device, and copies of rows through them. */
#include "core/scalar.h"
#include "matrix/arrays.h"
#include "matrix/pattern.h"
#include "matrix/steps.h"

#include <inttypes.h>
#include <nonzero/index_set.h>

struct nz_index_set {
    nz_pool pool; /* owns the struct and `index` */
    nz_device device;
    int gpu;
    int64_t count, *index;
    int64_t bound;  /* above every index */
    bool ascending; /* so none repeats */
    nz_plans plans;
};

static nz_index_set *allocate(nz_context *ctx, int64_t count)
{
    nz_pool pool = {0};
    nz_index_set *set = nz_take(ctx, &pool, 1, sizeof *set);
    int64_t *index = nz_take_on(ctx, &pool, ctx->device, count, sizeof *index);
    if (!set || !index) {
        nz_pool_free(&pool);
        return NULL;
    }
    *set = (nz_index_set){pool, ctx->device, ctx->gpu, count, index, .plans = NZ_NO_PLANS};
    return set;
}

void nz_index_set_destroy(nz_index_set *set)
{
    if (!set)
        return;
    nz_plans_free(&set->plans);
    nz_pool_free(&set->pool);
}

int64_t nz_index_set_size(const nz_index_set *set)
{
    return set ? set->count : 0;
}

/* Fills a set from indices on its device, and finds its bound and order. */
static nz_status take_in(nz_context *ctx, const void *indices, bool wide, nz_index_set *set)
{
    nz_entry_findings report;
    nz_index_job job = {indices, wide, set->count, set->index, .found = NULL};
    RETURN_IF_FAILED(nz_clear_findings(ctx, ctx->device, &report, &job.found));
    RETURN_IF_FAILED(
        NZ_RUN(ctx, ctx->device, nz_take_indices, nz_ceil_div(job.count, NZ_PIECE), &job));
    RETURN_IF_FAILED(nz_fetch_findings(ctx, &report, job.found));
    if (report.entry_fault)
        return nz_fail(ctx, NZ_ERR_INVALID, "index %" PRId64 " of the set is negative or too large",
                       set->count - report.entry_fault);
    set->bound = report.bound;
    set->ascending = !report.descents;
    return NZ_OK;
}

nz_status nz_index_set_create(nz_context *ctx, nz_device device, nz_index_type type, int64_t count,
                              const void *indices, nz_index_set **out)
{
    NZ_ENTER(ctx, out);
    RETURN_IF_FAILED(nz_check_indexing(ctx, type, 0, device));
    if (count < 0)
        return nz_fail(ctx, NZ_ERR_INVALID, "a set cannot have %" PRId64 " indices", count);
    if (count > 0)
        RETURN_IF_FAILED(nz_check_index_array(ctx, indices, type, device, "indices"));
    nz_status status;
    nz_pool copies = {0};
    nz_shipment shipment = {ctx, device, ctx->device, &copies, NZ_OK};
    nz_index_set *set = allocate(ctx, count);
    nz_scratch_enter(ctx);
    TRY(set ? NZ_OK : nz_out_of_memory(ctx));
    if (device != ctx->device)
        indices = nz_ship(&shipment, indices, count, type == NZ_INT64 ? 8 : 4);
    TRY(shipment.status);
    TRY(take_in(ctx, indices, type == NZ_INT64, set));
    *out = set;
    set = NULL;
done:
    nz_scratch_leave(ctx);
    nz_index_set_destroy(set);
    nz_pool_free(&copies);
    return status;
}

static nz_status check_device(nz_context *ctx, const nz_index_set *set)
{
    if (set->device != ctx->device || (set->device != NZ_CPU && set->gpu != ctx->gpu))
        return nz_fail(ctx, NZ_ERR_INVALID, "the index set was made for another device");
    return NZ_OK;
}

nz_status nz_index_set_read(nz_context *ctx, const nz_index_set *set, int64_t *indices)
{
    NZ_ENTER(ctx, set && (indices || set->count == 0));
    RETURN_IF_FAILED(check_device(ctx, set));
    return ctx->backend->download(ctx, indices, set->index, (size_t)set->count * sizeof *indices);
}

nz_status nz_index_set_split(nz_context *ctx, nz_dense vector, nz_index_set **zero,
                             nz_index_set **nonzero)
{
    NZ_ENTER(ctx, zero && nonzero);
    RETURN_IF_FAILED(nz_check_vector(ctx, vector, vector.rows, "the vector"));
    nz_status status;
    nz_index_set *made[2] = {NULL, NULL};
    int64_t n = vector.rows, zeros;
    nz_call call = nz_call_begin(ctx);
    nz_split_row_job job = {vector, nz_scratch(ctx, n + 1, sizeof(int64_t)), NULL, NULL};
    TRY(job.zeros_before ? nz_call_input(&call, &job.vector) : nz_out_of_memory(ctx));
    TRY(NZ_RUN(ctx, ctx->device, nz_split_row, n, &job));
    TRY(ctx->backend->formats->prefix_sums(ctx, job.zeros_before, n));
    TRY(nz_peek(ctx, ctx->device, job.zeros_before, true, n, &zeros));
    made[0] = allocate(ctx, zeros);
    made[1] = allocate(ctx, n - zeros);
    TRY(made[0] && made[1] ? NZ_OK : nz_out_of_memory(ctx));
    job.zero = made[0]->index;
    job.nonzero = made[1]->index;
    TRY(NZ_RUN(ctx, ctx->device, nz_split_row, n, &job));
    TRY(take_in(ctx, job.zero, true, made[0]));
    TRY(take_in(ctx, job.nonzero, true, made[1]));
    *zero = made[0];
    *nonzero = made[1];
    made[0] = made[1] = NULL;
done:
    nz_index_set_destroy(made[0]);
    nz_index_set_destroy(made[1]);
    return nz_call_end(&call, status);
}

/* An empty plan, which exists once the set is known not to repeat an index. It is looked for on
 * first use as a destination, whose rows then bound the memory that this takes. */
static nz_status prove_distinct(nz_context *ctx, const void *argument, nz_pool *pool, void *plan)
{
    (void)pool, (void)plan;
    const nz_index_set *set = argument;
    nz_status status;
    nz_pool marks = {0};
    nz_entry_findings report;
    nz_index_job job = {.count = set->count, .index = set->index};
    job.claim = nz_take_on(ctx, &marks, ctx->device, set->bound, sizeof *job.claim);
    TRY(job.claim ? nz_clear_findings(ctx, ctx->device, &report, &job.found)
                  : nz_out_of_memory(ctx));
    TRY(ctx->backend->zero(ctx, job.claim, (size_t)set->bound * sizeof *job.claim));
    TRY(NZ_RUN(ctx, ctx->device, nz_claim_index, set->count, &job));
    TRY(NZ_RUN(ctx, ctx->device, nz_check_claim, set->count, &job));
    TRY(nz_fetch_findings(ctx, &report, job.found));
    if (report.entry_fault)
        status = nz_fail(ctx, NZ_ERR_INVALID, "index %" PRId64 " of `to` comes again later",
                         set->count - report.entry_fault);
done:
    nz_pool_free(&marks);
    return status;
}

static nz_status check_set(nz_context *ctx, const nz_index_set *set, nz_dense view,
                           const char *name)
{
    if (set && set->bound > view.rows)
        return nz_fail(ctx, NZ_ERR_SHAPE, "`%s` names row %" PRId64 ", but there are %" PRId64,
                       name, set->bound - 1, view.rows);
    return set ? check_device(ctx, set) : NZ_OK;
}

nz_status nz_dense_copy_rows(nz_context *ctx, nz_dense in, const nz_index_set *from, nz_dense out,
                             const nz_index_set *to)
{
    static const nz_plan_kind distinct = {.build = prove_distinct};
    NZ_ENTER(ctx, true);
    RETURN_IF_FAILED(nz_check_view(ctx, in, NZ_BATCHED | NZ_HALF, "the source"));
    RETURN_IF_FAILED(nz_check_view(ctx, out, NZ_WRITTEN | NZ_BATCHED | NZ_HALF, "the destination"));
    RETURN_IF_FAILED(nz_check_type(ctx, in, out.type, "the source"));
    RETURN_IF_FAILED(nz_check_batch(ctx, in.batch, nz_members(out), "the source"));
    RETURN_IF_FAILED(check_set(ctx, from, in, "from"));
    RETURN_IF_FAILED(check_set(ctx, to, out, "to"));
    int64_t count = to ? to->count : out.rows;
    nz_dense chosen = {.rows = from ? from->count : in.rows, .cols = in.cols};
    RETURN_IF_FAILED(nz_check_shape(ctx, chosen, count, out.cols, "what is read"));
    nz_status status;
    void *proof;
    nz_call call = nz_call_begin(ctx);
    if (to && !to->ascending)
        TRY(nz_plan_get(ctx, (nz_plans *)&to->plans, (nz_plan_key){&distinct, 0, ctx->device}, to,
                        &proof));
    TRY(nz_call_output(&call, &out, count < out.rows));
    TRY(nz_call_input(&call, &in));
    nz_copy_row_job job = {
        in, out, from ? from->index : NULL, to ? to->index : NULL, count, nz_runs_across(out)};
    TRY(NZ_RUN(ctx, ctx->device, nz_copy_row_entry, count * out.cols * out.batch, &job));
done:
    return nz_call_end(&call, status);
}

nz_status nz_sparse_set_entries(nz_context *ctx, nz_sparse *a, const nz_index_set *to,
                                nz_dense values, const nz_index_set *from)
{
    NZ_ENTER(ctx, a);
    RETURN_IF_FAILED(nz_check_sparse(ctx, a));
    RETURN_IF_FAILED(nz_dense_copy_rows(ctx, values, from, a->values, to));
    return nz_sparse_values_changed(ctx, a);
}
