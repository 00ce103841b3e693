/* Arranges a factorization, and makes ordinary matrices of it. */
#include "core/scalar.h"
#include "matrix/arrays.h"
#include "matrix/pattern.h"
#include "solver/results/weights.h"

static nz_status allocate_arrangement(nz_context *ctx, nz_triangles *t)
{
    nz_arrangement *a = &t->arrangement;
    int64_t n = t->n;
    size_t size = nz_type_size(t->type);
    char *block = nz_take_on(ctx, &a->pool, ctx->device, n, 2 * size + 4 * sizeof(int32_t));
    if (!block) {
        nz_pool_free(&a->pool);
        return nz_out_of_memory(ctx);
    }
    a->d = block;
    a->d_below = block + n * size;
    int32_t *numbers = (int32_t *)(block + 2 * n * size);
    for (int64_t side = 0; side < 2; side++) {
        a->place[side] = numbers + 2 * side * n;
        t->exponent[side] = a->place[side] + n;
    }
    return NZ_OK;
}

nz_status nz_arrange_triangles(nz_context *ctx, nz_triangles *t, bool for_lists)
{
    if (!t->arrangement.d)
        RETURN_IF_FAILED(allocate_arrangement(ctx, t));
    if (t->n == 0)
        return NZ_OK;
    RETURN_IF_FAILED(ctx->backend->factors->arrange(ctx, t->factors, for_lists, &t->arrangement));
    for (int side = 0; side < 2; side++) {
        nz_place_scale_job job = {t->order[side], t->arrangement.place[side], t->scale[side],
                                  t->exponent[side]};
        RETURN_IF_FAILED(NZ_RUN(ctx, ctx->device, nz_place_scale, t->n, &job));
    }
    return ctx->backend->wait(ctx); /* other streams may use it next */
}

static nz_triplets take_triplets(const nz_context *ctx, nz_pool *pool, nz_type type, int64_t count)
{
    return (nz_triplets){count, nz_take_on(ctx, pool, ctx->device, count, sizeof(int32_t)),
                         nz_take_on(ctx, pool, ctx->device, count, sizeof(int32_t)),
                         nz_take_on(ctx, pool, ctx->device, count, nz_type_size(type))};
}

/* Weighs the job's entries, and sorts them into a matrix. */
static nz_status make_matrix(nz_context *ctx, int32_t n, nz_weigh_entry_job job, nz_sparse **out)
{
    nz_status status;
    nz_pool kept = {0}, scratch = {0};
    nz_pattern *pattern = NULL;
    nz_triplets listed = job.entries;
    nz_sorted sorted = {.csr_pool = &kept, .map_pool = &scratch};
    int64_t overflow;
    job.overflow = nz_take_on(ctx, &scratch, ctx->device, 1, sizeof overflow);
    TRY(job.overflow ? ctx->backend->zero(ctx, job.overflow, sizeof overflow)
                     : nz_out_of_memory(ctx));
    TRY(NZ_RUN(ctx, ctx->device, nz_weigh_entry, listed.count, &job));
    TRY(ctx->backend->download(ctx, &overflow, job.overflow, sizeof overflow));
    if (overflow)
        TRY(nz_fail(ctx, NZ_ERR_INACCURATE,
                    "without its scaling a factor overflows; NZ_FORM_EQUILIBRATED keeps that"));
    nz_entries entries = {n, n, listed.count, .row = listed.row, .col = listed.col};
    TRY(nz_compress(ctx, ctx->device, &entries, &sorted));
    nz_rows rows = {sorted.csr, {.cells = sorted.map.cells}, {1, 1, false}, 1};
    TRY(nz_pattern_adopt(ctx, &rows, &kept, &pattern));
    TRY(nz_sparse_allocate(ctx, pattern, job.type, 1, out));
    TRY(ctx->backend->matrix->assemble(
        ctx, &sorted.map, nz_vector(ctx->device, job.type, listed.count, listed.values),
        (*out)->values.data));
    TRY(ctx->backend->wait(ctx));
done:
    nz_pattern_destroy(pattern);
    nz_pool_free(&kept);
    nz_pool_free(&scratch);
    return status;
}

static nz_status export_side(nz_context *ctx, const nz_triangles *t, nz_factor_form form, int side,
                             nz_sparse **out)
{
    const nz_factor_ops *ops = ctx->backend->factors;
    nz_status status;
    nz_pool pool = {0};
    nz_triplets all =
        take_triplets(ctx, &pool, t->type, t->n ? t->n + ops->most_entries(t->factors) : 0);
    TRY(pool.failed ? nz_out_of_memory(ctx) : NZ_OK);
    nz_list_diagonal_job ones = {.out = all, .type = t->type};
    nz_triplets below = {0, all.row + t->n, all.col + t->n,
                         (char *)all.values + t->n * nz_type_size(t->type)};
    TRY(NZ_RUN(ctx, ctx->device, nz_list_diagonal, t->n, &ones));
    if (t->n > 0)
        TRY(ops->list(ctx, t->factors, &t->arrangement, nz_held_side(t, side), &below));
    all.count = t->n + below.count;
    nz_weigh_entry_job job = {all, t->type, .transpose = side == 1,
                              .conjugate = nz_is_conjugate_side(t, side)};
    if (form == NZ_FORM_LAPACK)
        job.weights = nz_weights_of(t, side);
    TRY(make_matrix(ctx, t->n, job, out));
done:
    nz_pool_free(&pool);
    return status;
}

static nz_status export_diagonal(nz_context *ctx, const nz_triangles *t, nz_factor_form form,
                                 nz_sparse **out)
{
    bool has_pairs = nz_takes_pairs(t->kind);
    nz_status status;
    nz_pool pool = {0};
    nz_list_diagonal_job band = {
        .out = take_triplets(ctx, &pool, t->type, (int64_t)t->n * (has_pairs ? 3 : 1)),
        .type = t->type,
        .n = t->n,
        .diagonal = has_pairs || form == NZ_FORM_EQUILIBRATED ? t->arrangement.d : NULL,
        .below = has_pairs ? t->arrangement.d_below : NULL,
        .hermitian = t->kind == NZ_KIND_LDLH};
    nz_weigh_entry_job job = {.entries = band.out, .type = t->type};
    if (has_pairs && form == NZ_FORM_LAPACK)
        job.weights = (nz_weights){t->exponent[0], t->exponent[0], .power = -1};
    TRY(pool.failed ? nz_out_of_memory(ctx) : NZ_OK);
    TRY(NZ_RUN(ctx, ctx->device, nz_list_diagonal, t->n, &band));
    TRY(make_matrix(ctx, t->n, job, out));
done:
    nz_pool_free(&pool);
    return status;
}

/* `numbers` are the host's copy of the side's places, and then of its exponents. */
static void write_side(const nz_triangles *t, const nz_factor_parts *parts, int side,
                       const int32_t *numbers)
{
    int64_t *order = side ? parts->col_order : parts->row_order;
    double *scale = side ? parts->col_scale : parts->row_scale;
    const int32_t *exponent = numbers + t->n;
    for (int32_t p = 0; p < t->n; p++) {
        int32_t unknown = t->host_order[side][p], place = numbers[p];
        if (order)
            order[place] = unknown;
        if (scale)
            scale[unknown] = parts->form == NZ_FORM_LAPACK ? 1 : nz_power_of_two(exponent[place]);
    }
}

nz_status nz_export_triangles(nz_context *ctx, const nz_triangles *t, const nz_factor_parts *parts)
{
    nz_status status;
    nz_sparse *made[3] = {NULL}, **wanted[3] = {parts->l, parts->u, parts->d};
    int64_t count = 4 * (int64_t)t->n;
    int32_t *numbers = nz_alloc(ctx, count, sizeof *numbers);
    TRY(numbers ? ctx->backend->download(ctx, numbers, t->arrangement.place[0],
                                         (size_t)count * sizeof *numbers)
                : nz_out_of_memory(ctx));
    for (int k = 0; k < 3; k++)
        if (wanted[k])
            TRY(k < 2 ? export_side(ctx, t, parts->form, k, &made[k])
                      : export_diagonal(ctx, t, parts->form, &made[k]));
    for (int side = 0; side < 2; side++)
        write_side(t, parts, side, numbers + side * count / 2);
    for (int k = 0; k < 3; k++) {
        if (wanted[k])
            *wanted[k] = made[k];
        made[k] = NULL;
    }
done:
    for (int k = 0; k < 3; k++)
        nz_sparse_destroy(made[k]);
    nz_free(numbers);
    return status;
}
