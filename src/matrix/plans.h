/* What is derived from a pattern, or from a matrix's own values, once, and then kept with it. */
#pragma once

#include "core/memory.h"

#include <nonzero/sparse.h>
#include <pthread.h>
#include <stdatomic.h>

/* A family of plans is known by the address of its static description. */
typedef struct nz_plan_kind {
    size_t size;
    /* Fills the zeroed host struct `plan`, with all lasting memory from `pool`. It may ask for
     * other plans. The stream is waited for afterwards, since other streams may use the plan next.
     */
    nz_status (*build)(nz_context *ctx, const void *argument, nz_pool *pool, void *plan);
    /* For plans on a matrix: queues what brings the plan up to date with new values, in place, so
     * that captured graphs stay right. Plans are refreshed oldest first. */
    nz_status (*refresh)(nz_context *ctx, const nz_sparse *a, void *plan);
    /* Optional: lets go of what the plan holds outside its pool, after a failed build too. */
    void (*release)(void *plan);
} nz_plan_kind;

typedef struct nz_plan_key {
    const nz_plan_kind *kind;
    int64_t variant;  /* the family's own: op, type, triangle... */
    nz_device device; /* NZ_CPU or the context's; each GPU has its own plans */
} nz_plan_key;

typedef struct nz_plans {
    struct nz_plan_node *_Atomic first;
    pthread_mutex_t lock; /* held while one is built */
} nz_plans;

#define NZ_NO_PLANS                                                                                \
    {                                                                                              \
        NULL, PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP                                               \
    }

/* The plan, or NULL if it has not been built. Takes no lock. */
void *nz_plan_find(const nz_context *ctx, const nz_plans *plans, nz_plan_key key);

/* The plan, built from `argument` if need be. Safe from any thread; a failure keeps nothing. */
nz_status nz_plan_get(nz_context *ctx, nz_plans *plans, nz_plan_key key, const void *argument,
                      void **plan);

nz_status nz_plans_refresh(nz_context *ctx, nz_plans *plans, const nz_sparse *a);
size_t nz_plans_bytes(const nz_plans *plans, nz_device device);
void nz_plans_free(nz_plans *plans);
