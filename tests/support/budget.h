/* Counting allocations, and making them fail. */
#pragma once

#include "support/test.h"

typedef struct test_budget {
    _Atomic int64_t left; /* allocations that may still succeed; negative once one was refused */
    bool recovers;        /* only one is refused */
    _Atomic int64_t live; /* blocks that have not been released */
} test_budget;

/* Whether the budget allows one more. */
bool test_budget_spend(test_budget *budget);

/* Options for the device under test, under which host and GPU blocks draw on the budget. */
nz_context_options test_options_on(test_budget *budget);

/* A context with those options, and without limit as yet. */
nz_context *test_context_on(test_budget *budget);

/* On both devices, so far. */
int64_t test_allocations(const nz_context *ctx);

/* Runs `work` with each of its allocations failing in turn, until it passes. It frees what it made,
 * and returns its first failure. */
void fail_each_allocation(nz_status (*work)(nz_context *ctx, void *argument), void *argument);
