#include "matrix/plans.h"

#include "core/backend.h"

/* Nodes are appended once complete, so readers need no lock. */
typedef struct nz_plan_node {
    nz_pool pool; /* owns the node, the plan and its arrays */
    struct nz_plan_node *_Atomic next;
    nz_plan_key key;
    int gpu;
    void *plan;
} nz_plan_node;

static bool lies_on(const nz_context *ctx, const nz_plan_node *node, nz_device device)
{
    return node->key.device == device && (device == NZ_CPU || node->gpu == ctx->gpu);
}

void *nz_plan_find(const nz_context *ctx, const nz_plans *plans, nz_plan_key key)
{
    for (const nz_plan_node *node = plans->first; node; node = node->next)
        if (node->key.kind == key.kind && node->key.variant == key.variant &&
            lies_on(ctx, node, key.device))
            return node->plan;
    return NULL;
}

static nz_status build(nz_context *ctx, nz_plans *plans, nz_plan_key key, const void *argument,
                       void **out)
{
    const nz_backend *backend = nz_backend_on(ctx, key.device);
    if (backend->capturing && backend->capturing(ctx))
        return nz_fail(ctx, NZ_ERR_STATE,
                       "no plan can be made during a capture: make the same call once before it");
    nz_status status;
    nz_pool pool = {0};
    nz_plan_node *node = nz_take(ctx, &pool, 1, sizeof *node);
    void *plan = nz_take_zero(ctx, &pool, 1, key.kind->size);
    TRY(node && plan ? key.kind->build(ctx, argument, &pool, plan) : nz_out_of_memory(ctx));
    TRY(backend->wait(ctx));
    *node = (nz_plan_node){.pool = pool, .key = key, .gpu = ctx->gpu, .plan = plan};
    nz_plan_node *_Atomic *link = &plans->first;
    while (*link)
        link = &(*link)->next;
    *link = node;
    *out = plan;
    return NZ_OK;
done:
    if (plan && key.kind->release)
        key.kind->release(plan);
    nz_pool_free(&pool);
    return status;
}

nz_status nz_plan_get(nz_context *ctx, nz_plans *plans, nz_plan_key key, const void *argument,
                      void **plan)
{
    if ((*plan = nz_plan_find(ctx, plans, key)))
        return NZ_OK;
    pthread_mutex_lock(&plans->lock);
    *plan = nz_plan_find(ctx, plans, key);
    nz_status status = *plan ? NZ_OK : build(ctx, plans, key, argument, plan);
    pthread_mutex_unlock(&plans->lock);
    return status;
}

static void drop(nz_plan_node *_Atomic *link)
{
    nz_plan_node *node = *link;
    *link = node->next;
    if (node->key.kind->release)
        node->key.kind->release(node->plan);
    nz_pool_free(&node->pool);
}

/* A plan that this context cannot refresh is dropped, and made again when it is next needed. */
nz_status nz_plans_refresh(nz_context *ctx, nz_plans *plans, const nz_sparse *a)
{
    nz_status status = NZ_OK;
    for (nz_plan_node *_Atomic *link = &plans->first, *node; (node = *link);) {
        bool kept = status == NZ_OK && node->key.kind->refresh && lies_on(ctx, node, ctx->device);
        if (kept)
            status = node->key.kind->refresh(ctx, a, node->plan);
        if (kept && status == NZ_OK)
            link = &node->next;
        else
            drop(link);
    }
    return status;
}

size_t nz_plans_bytes(const nz_plans *plans, nz_device device)
{
    size_t bytes = 0;
    for (const nz_plan_node *node = plans->first; node; node = node->next)
        bytes += nz_pool_bytes(&node->pool, device);
    return bytes;
}

void nz_plans_free(nz_plans *plans)
{
    while (plans->first)
        drop(&plans->first);
    pthread_mutex_destroy(&plans->lock);
}
