/* Products and sums of sparse matrices: the checks, and keeping the symbolic phase. */
#include "core/algebra_ops.h"
#include "core/scalar.h"
#include "matrix/pattern.h"
#include "ops/stamp.h"

#include <inttypes.h>
#include <nonzero/algebra.h>

enum { LEFT, RIGHT, ADDEND, OPERANDS };

/* The caller's request. A sum has no right factor, and a product may have no addend. */
typedef struct {
    nz_scalar alpha, beta;
    const nz_sparse *matrix[OPERANDS];
    nz_op op[OPERANDS];
    nz_grain grain; /* of the operands and the result alike */
} expression;

typedef struct {
    int64_t rows, cols;
    nz_type type;
    int64_t members, sets; /* patterns, and value sets on one; not both above 1 */
    nz_blocks blocks;
} outline;

static const nz_algebra_ops *ops_for(const nz_context *ctx, const expression *e)
{
    return e->matrix[RIGHT] ? ctx->backend->sparse_product : ctx->backend->sparse_sum;
}

static outline outline_of(const nz_sparse *a, nz_op op)
{
    nz_pattern_info info = nz_pattern_describe(nz_sparse_pattern(a));
    nz_dense values = nz_sparse_values(a);
    bool flip = op != NZ_OP_NONE;
    return (outline){flip ? info.cols : info.rows,
                     flip ? info.rows : info.cols,
                     values.type,
                     NZ_MAX(info.batch, 1),
                     nz_members(values),
                     flip ? nz_transposed_blocks(info.blocks) : info.blocks};
}

static bool same_shape(nz_blocks a, nz_blocks b)
{
    return a.rows == b.rows && a.cols == b.cols;
}

/* Blocks are kept whole if they fit together, and then the result has some too. */
static nz_grain choose_grain(const expression *e, const outline *of, nz_blocks *result)
{
    const nz_blocks left = of[LEFT].blocks, right = e->matrix[RIGHT] ? of[RIGHT].blocks : left;
    *result = (nz_blocks){left.rows, right.cols, false};
    if ((!e->matrix[RIGHT] || left.cols == right.rows) &&
        (!e->matrix[ADDEND] || same_shape(of[ADDEND].blocks, *result)))
        return NZ_BY_BLOCKS;
    *result = (nz_blocks){1, 1, false};
    return NZ_BY_SCALARS;
}

static nz_status check_fit(nz_context *ctx, outline got, outline wanted, const char *name)
{
    if (got.type != wanted.type)
        return nz_fail(ctx, NZ_ERR_TYPE, "%s is %s, but A is %s", name, nz_type_name(got.type),
                       nz_type_name(wanted.type));
    if (got.rows != wanted.rows || got.cols != wanted.cols)
        return nz_fail(ctx, NZ_ERR_SHAPE,
                       "%s is %" PRId64 " by %" PRId64 ", but must be %" PRId64 " by %" PRId64,
                       name, got.rows, got.cols, wanted.rows, wanted.cols);
    if (got.members != wanted.members)
        return nz_fail(ctx, NZ_ERR_SHAPE, "%s has %" PRId64 " patterns, but A has %" PRId64, name,
                       got.members, wanted.members);
    return nz_check_batch(ctx, got.sets, wanted.sets, name);
}

/* Also sets the grain. */
static nz_status check_expression(nz_context *ctx, expression *e, outline *result)
{
    outline of[OPERANDS] = {0};
    int64_t sets = 1;
    for (int k = 0; k < OPERANDS; k++) {
        RETURN_IF_FAILED(nz_check_op(ctx, e->op[k]));
        if (e->matrix[k])
            of[k] = outline_of(e->matrix[k], e->op[k]);
        sets = NZ_MAX(sets, of[k].sets);
    }
    *result = of[LEFT];
    result->sets = sets;
    e->grain = choose_grain(e, of, &result->blocks);
    RETURN_IF_FAILED(nz_check_batch(ctx, of[LEFT].sets, sets, "A"));
    if (e->matrix[RIGHT]) {
        result->cols = of[RIGHT].cols;
        outline wanted = *result;
        wanted.rows = of[LEFT].cols;
        RETURN_IF_FAILED(check_fit(ctx, of[RIGHT], wanted, "op(B)"));
    }
    if (e->matrix[ADDEND])
        RETURN_IF_FAILED(check_fit(ctx, of[ADDEND], *result, e->matrix[RIGHT] ? "D" : "B"));
    RETURN_IF_FAILED(nz_check_scalar(ctx, e->alpha, result->type, "alpha"));
    return nz_check_scalar(ctx, e->beta, result->type, "beta");
}

/* Brings the operands' patterns to the device, and also their values if asked. */
static nz_status view_terms(nz_call *call, const expression *e, bool with_values, nz_terms *terms)
{
    *terms = (nz_terms){.alpha = e->alpha, .beta = e->beta};
    nz_sparse_view *views[OPERANDS] = {&terms->a, &terms->b, &terms->d};
    for (int k = 0; k < OPERANDS; k++) {
        const nz_sparse *a = e->matrix[k];
        nz_form form;
        if (k > LEFT && a == e->matrix[LEFT] && e->op[k] == e->op[LEFT]) {
            *views[k] = terms->a;
        } else if (a && with_values) {
            RETURN_IF_FAILED(nz_call_sparse(call, a, e->op[k], e->grain, views[k]));
        } else if (a) {
            RETURN_IF_FAILED(
                nz_call_form(call, nz_sparse_pattern(a), e->op[k] != NZ_OP_NONE, e->grain, &form));
            views[k]->rows = form.rows;
        }
    }
    return NZ_OK;
}

/* What the pattern of a result keeps: whose result it is, and the back end's plan. */
typedef struct {
    nz_stamp *stamp[OPERANDS];
    bool transposed[OPERANDS];
    const void *plan;
    nz_pattern *twin; /* a reference to an equal pattern that holds the plan, or NULL */
} origin;

typedef struct {
    const expression *e;
    const void *plan;
    nz_pattern *twin;
} origin_request;

static void forget_origin(void *plan)
{
    for (int k = 0; k < OPERANDS; k++)
        nz_stamp_drop(((origin *)plan)->stamp[k]);
    nz_pattern_destroy(((origin *)plan)->twin);
}

static nz_status record_origin(nz_context *ctx, const void *argument, nz_pool *pool, void *plan)
{
    (void)pool;
    const origin_request *request = argument;
    origin *o = plan;
    o->plan = request->plan;
    o->twin = nz_pattern_share(request->twin);
    for (int k = 0; k < OPERANDS; k++) {
        const nz_sparse *a = request->e->matrix[k];
        o->transposed[k] = request->e->op[k] != NZ_OP_NONE;
        if (a)
            RETURN_IF_FAILED(nz_stamp_take(ctx, nz_sparse_pattern(a), &o->stamp[k]));
    }
    return NZ_OK;
}

/* A pattern remembers so many: a result is often updated in place, and is then its own operand. */
enum { ORIGINS = 2 };

static nz_plan_key origin_key(const nz_context *ctx, int number)
{
    static const nz_plan_kind kind = {
        .size = sizeof(origin), .build = record_origin, .release = forget_origin};
    return (nz_plan_key){&kind, number, ctx->device};
}

static bool is_origin_of(const nz_context *ctx, const origin *o, const expression *e)
{
    for (int k = 0; k < OPERANDS; k++) {
        const nz_sparse *a = e->matrix[k];
        if (a ? !nz_stamp_is_of(ctx, o->stamp[k], nz_sparse_pattern(a)) : o->stamp[k] != NULL)
            return false;
        if (o->transposed[k] != (e->op[k] != NZ_OP_NONE))
            return false;
    }
    return true;
}

/* NULL unless the pattern is known to result from these operands' patterns. */
static const origin *find_origin(const nz_context *ctx, nz_pattern *pattern, const expression *e)
{
    for (int number = 0; number < ORIGINS; number++) {
        const origin *o = nz_plan_find(ctx, nz_pattern_plans(pattern), origin_key(ctx, number));
        if (o && is_origin_of(ctx, o, e))
            return o;
    }
    return NULL;
}

/* Does nothing if the pattern has all its origins. */
static nz_status add_origin(nz_context *ctx, nz_pattern *pattern, origin_request request)
{
    nz_plans *plans = nz_pattern_plans(pattern);
    void *kept = NULL;
    for (int number = 0; number < ORIGINS; number++)
        if (!nz_plan_find(ctx, plans, origin_key(ctx, number)))
            return nz_plan_get(ctx, plans, origin_key(ctx, number), &request, &kept);
    return NZ_OK;
}

/* The symbolic phase. *pattern is the caller's to destroy, even after a failure. */
static nz_status make_pattern(nz_context *ctx, const expression *e, nz_blocks blocks,
                              nz_pattern **pattern)
{
    nz_status status;
    nz_pool pool = {0};
    nz_terms terms;
    nz_symbolic_result found = {0};
    nz_call call = nz_call_begin(ctx);
    TRY(view_terms(&call, e, false, &terms));
    TRY(ops_for(ctx, e)->find_structure(ctx, &terms, &pool, &found));
    nz_rows rows = {found.csr, {.cells = found.cells}, blocks, terms.a.rows.members};
    TRY(nz_pattern_adopt(ctx, &rows, &pool, pattern));
    TRY(add_origin(ctx, *pattern, (origin_request){e, found.plan, NULL}));
done:
    if (pool.last) /* kernels may still be writing there */
        (void)ctx->backend->wait(ctx);
    nz_pool_free(&pool);
    (void)nz_call_end(&call, status); /* which has nothing to deliver */
    return status;
}

typedef struct {
    const nz_algebra_ops *ops;
    const nz_terms *terms;
    const nz_rows *c;
    int64_t room;
    const void *plan;
} rehearsal;

static nz_status rehearse(nz_context *ctx, const void *argument, nz_pool *pool, void *plan)
{
    const rehearsal *r = argument;
    *(const void **)plan = r->plan;
    return r->ops->rehearse(ctx, r->terms, r->c, r->room, pool, plan);
}

/* A result that is computed again will be computed often, so a better plan is worth its price. It
 * changes no bit, so a capture can do without. */
static nz_status improve_plan(nz_context *ctx, nz_sparse *c, rehearsal *r)
{
    static const nz_plan_kind kind = {.size = sizeof r->plan, .build = rehearse};
    const nz_plan_key key = {.kind = &kind, .device = ctx->device};
    nz_plans *plans = nz_pattern_plans(nz_sparse_pattern(c));
    void *kept = nz_plan_find(ctx, plans, key);
    if (!kept && r->ops->rehearse && !(ctx->backend->capturing && ctx->backend->capturing(ctx)))
        RETURN_IF_FAILED(nz_plan_get(ctx, plans, key, r, &kept));
    r->plan = kept ? *(const void **)kept : r->plan;
    return NZ_OK;
}

/* The numeric phase. It is `repeated` if these operands made C's pattern, in an earlier call. */
static nz_status compute(nz_context *ctx, const expression *e, const origin *o, bool repeated,
                         nz_sparse *c)
{
    nz_status status;
    nz_terms terms;
    nz_sparse_view result;
    nz_call call = nz_call_begin(ctx);
    TRY(nz_call_result(&call, c, e->grain, false, &result));
    TRY(view_terms(&call, e, true, &terms));
    if (result.rows.map.cells == 0)
        goto done;
    rehearsal r = {ops_for(ctx, e), &terms, &result.rows, call.room, o->plan};
    if (repeated)
        TRY(improve_plan(ctx, c, &r));
    TRY(r.ops->compute(ctx, &terms, r.plan, &result));
done:
    return nz_call_end(&call, status);
}

static nz_status evaluate(nz_context *ctx, expression *e, nz_sparse **out)
{
    nz_status status;
    outline result;
    nz_pattern *pattern = NULL;
    nz_sparse *c = NULL;
    nz_mask mask = nz_lift_mask(ctx);
    TRY(check_expression(ctx, e, &result));
    TRY(make_pattern(ctx, e, result.blocks, &pattern));
    TRY(nz_sparse_allocate(ctx, pattern, result.type, result.sets, &c));
    TRY(compute(ctx, e, find_origin(ctx, pattern, e), false, c));
    *out = c;
    c = NULL;
done:
    ctx->mask = mask;
    nz_sparse_destroy(c);
    nz_pattern_destroy(pattern);
    return status;
}

/* `made` has the shape of C, and is in this grain. */
static nz_status check_pattern(nz_context *ctx, const nz_pattern *made, nz_grain grain,
                               const nz_sparse *c)
{
    nz_status status;
    nz_form form;
    nz_call call = nz_call_begin(ctx);
    bool equal = made->info.nnz == c->pattern->info.nnz;
    if (equal) {
        TRY(nz_call_form(&call, c->pattern, false, grain, &form));
        TRY(nz_same_cells(ctx, &made->home.csr, &form.rows.csr, form.rows.map.cells, &equal));
    }
    TRY(equal ? NZ_OK : nz_fail(ctx, NZ_ERR_PATTERN, "C does not have the pattern of the result"));
done:
    return nz_call_end(&call, status);
}

/* For a C that was made in some other way, the symbolic phase is repeated to check it. */
static nz_status compute_if_equal(nz_context *ctx, const expression *e, nz_blocks blocks,
                                  nz_sparse *c)
{
    nz_status status;
    nz_pattern *twin = NULL;
    TRY(make_pattern(ctx, e, blocks, &twin));
    TRY(check_pattern(ctx, twin, e->grain, c));
    const origin *o = find_origin(ctx, twin, e);
    TRY(add_origin(ctx, nz_sparse_pattern(c), (origin_request){e, o->plan, twin}));
    TRY(compute(ctx, e, o, false, c));
    TRY(ctx->backend->wait(ctx));
done:
    nz_pattern_destroy(twin);
    return status;
}

static nz_status evaluate_into(nz_context *ctx, expression *e, nz_sparse *c)
{
    outline result, given = outline_of(c, NZ_OP_NONE);
    RETURN_IF_FAILED(check_expression(ctx, e, &result));
    RETURN_IF_FAILED(nz_check_batch(ctx, result.sets, given.sets, "an operand"));
    result.sets = given.sets;
    RETURN_IF_FAILED(check_fit(ctx, given, result, "C"));
    RETURN_IF_FAILED(nz_check_whole(ctx, c));
    if (!same_shape(given.blocks, result.blocks))
        e->grain = NZ_BY_SCALARS, result.blocks = (nz_blocks){1, 1, false};
    const origin *kept = find_origin(ctx, nz_sparse_pattern(c), e);
    return kept ? compute(ctx, e, kept, !kept->twin, c)
                : compute_if_equal(ctx, e, result.blocks, c);
}

nz_status nz_sparse_multiply(nz_context *ctx, nz_scalar alpha, nz_op op_a, const nz_sparse *a,
                             nz_op op_b, const nz_sparse *b, nz_scalar beta, const nz_sparse *d,
                             nz_sparse **c)
{
    NZ_ENTER(ctx, a && b && c);
    return evaluate(ctx, &(expression){alpha, beta, {a, b, d}, .op = {op_a, op_b}}, c);
}

nz_status nz_sparse_multiply_into(nz_context *ctx, nz_scalar alpha, nz_op op_a, const nz_sparse *a,
                                  nz_op op_b, const nz_sparse *b, nz_scalar beta,
                                  const nz_sparse *d, nz_sparse *c)
{
    NZ_ENTER(ctx, a && b && c);
    return evaluate_into(ctx, &(expression){alpha, beta, {a, b, d}, .op = {op_a, op_b}}, c);
}

nz_status nz_sparse_multiply_count(nz_context *ctx, nz_op op_a, const nz_sparse *a, nz_op op_b,
                                   const nz_sparse *b, const nz_sparse *d, int64_t *nnz)
{
    NZ_ENTER(ctx, a && b && nnz);
    nz_status status;
    expression e = {.matrix = {a, b, d}, .op = {op_a, op_b}};
    outline result;
    nz_terms terms;
    nz_symbolic_result found = {0};
    nz_call call = nz_call_begin(ctx);
    TRY(check_expression(ctx, &e, &result));
    TRY(view_terms(&call, &e, false, &terms));
    TRY(ops_for(ctx, &e)->find_structure(ctx, &terms, NULL, &found));
    *nnz = found.cells * nz_block_size(result.blocks);
done:
    return nz_call_end(&call, status);
}

nz_status nz_sparse_add(nz_context *ctx, nz_scalar alpha, const nz_sparse *a, nz_scalar beta,
                        const nz_sparse *b, nz_sparse **c)
{
    NZ_ENTER(ctx, a && b && c);
    return evaluate(ctx, &(expression){alpha, beta, .matrix = {a, NULL, b}}, c);
}

nz_status nz_sparse_add_into(nz_context *ctx, nz_scalar alpha, const nz_sparse *a, nz_scalar beta,
                             const nz_sparse *b, nz_sparse *c)
{
    NZ_ENTER(ctx, a && b && c);
    return evaluate_into(ctx, &(expression){alpha, beta, .matrix = {a, NULL, b}}, c);
}
