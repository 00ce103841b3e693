#include "ops/stamp.h"

#include "matrix/operands.h"

struct nz_stamp {
    atomic_long references;
};

static nz_status issue(nz_context *ctx, const void *argument, nz_pool *pool, void *plan)
{
    (void)argument, (void)pool;
    nz_stamp *stamp = *(nz_stamp **)plan = nz_alloc(ctx, 1, sizeof *stamp);
    if (!stamp)
        return nz_out_of_memory(ctx);
    atomic_init(&stamp->references, 1);
    return NZ_OK;
}

static void withdraw(void *plan)
{
    nz_stamp_drop(*(nz_stamp **)plan);
}

static const nz_plan_kind kind = {.size = sizeof(nz_stamp *), .build = issue, .release = withdraw};
static const nz_plan_key key = {.kind = &kind, .device = NZ_CPU};

nz_status nz_stamp_take(nz_context *ctx, nz_pattern *pattern, nz_stamp **out)
{
    void *plan = NULL;
    RETURN_IF_FAILED(nz_plan_get(ctx, nz_pattern_plans(pattern), key, NULL, &plan));
    *out = *(nz_stamp **)plan;
    (*out)->references++;
    return NZ_OK;
}

void nz_stamp_drop(nz_stamp *stamp)
{
    if (stamp && atomic_fetch_sub(&stamp->references, 1) == 1)
        nz_free(stamp);
}

bool nz_stamp_is_of(const nz_context *ctx, const nz_stamp *stamp, nz_pattern *pattern)
{
    nz_stamp **own = nz_plan_find(ctx, nz_pattern_plans(pattern), key);
    return own && *own == stamp;
}
