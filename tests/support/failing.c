#include "support/failing.h"

#include "support/budget.h"

void fail_each_allocation(nz_status (*work)(nz_context *ctx))
{
    test_budget budget;
    nz_context *ctx = test_context_on(&budget);
    nz_status status = NZ_ERR_MEMORY;
    for (int allowed = 0; status != NZ_OK; allowed++) {
        nz_context_trim(ctx);
        budget.left = allowed;
        status = work(ctx);
        assert_status(ctx, budget.left < 0 ? NZ_ERR_MEMORY : NZ_OK, status);
    }
    test_context_close(ctx);
}
