#include "support/budget.h"

#include "core/memory.h"

#include <pthread.h>
#include <stdlib.h>

bool test_budget_spend(test_budget *budget)
{
    int64_t left = budget->left--;
    return left > 0 || (left < 0 && budget->recovers);
}

static void *allocate_on_host(void *user, size_t bytes, void *stream)
{
    (void)stream;
    test_budget *budget = user;
    void *data = test_budget_spend(budget) ? malloc(bytes) : NULL;
    budget->live += data != NULL;
    return data;
}

static void release_on_host(void *user, void *data, size_t bytes)
{
    (void)bytes;
    ((test_budget *)user)->live--;
    free(data);
}

/* GPU blocks are borrowed from another context, which serves the shim as well as a card. */
typedef struct loan {
    nz_pool pool;
    void *data;
    struct loan *next;
} loan;

static pthread_mutex_t loans_lock = PTHREAD_MUTEX_INITIALIZER;
static nz_context *lender;
static loan *loans;

static void *allocate_on_gpu(void *user, size_t bytes, void *stream)
{
    (void)stream;
    test_budget *budget = user;
    if (!test_budget_spend(budget))
        return NULL;
    loan *made = calloc(1, sizeof *made);
    pthread_mutex_lock(&loans_lock);
    if (!lender)
        lender = test_context(NULL);
    void *data = made->data = nz_take_on(lender, &made->pool, NZ_CUDA, (int64_t)bytes, 1);
    made->next = loans;
    loans = made;
    pthread_mutex_unlock(&loans_lock);
    budget->live++;
    return data;
}

static void release_on_gpu(void *user, void *data, size_t bytes)
{
    (void)bytes;
    pthread_mutex_lock(&loans_lock);
    loan **link = &loans;
    while ((*link)->data != data)
        link = &(*link)->next;
    loan *found = *link;
    *link = found->next;
    pthread_mutex_unlock(&loans_lock);
    nz_pool_free(&found->pool);
    free(found);
    ((test_budget *)user)->live--;
}

nz_context_options test_options_on(test_budget *budget)
{
    return (nz_context_options){.device = test_device(),
                                .host_allocator = {allocate_on_host, release_on_host, budget},
                                .gpu_allocator = {allocate_on_gpu, release_on_gpu, budget}};
}

nz_context *test_context_on(test_budget *budget)
{
    *budget = (test_budget){.left = INT64_MAX};
    nz_context_options options = test_options_on(budget);
    return test_context(&options);
}

int64_t test_allocations(const nz_context *ctx)
{
    return nz_context_memory(ctx, NZ_CPU).allocations + nz_context_memory(ctx, NZ_CUDA).allocations;
}

void fail_each_allocation(nz_status (*work)(nz_context *ctx, void *argument), void *argument)
{
    test_budget budget;
    nz_context *ctx = test_context_on(&budget);
    nz_status status = NZ_ERR_MEMORY;
    for (int allowed = 0; status != NZ_OK; allowed++) {
        nz_context_trim(ctx);
        budget.left = allowed;
        status = work(ctx, argument);
        assert_status(ctx, budget.left < 0 ? NZ_ERR_MEMORY : NZ_OK, status);
    }
    test_context_close(ctx);
}
