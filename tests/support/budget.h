/* Counting allocations, and making them fail. */
#pragma once

#include "support/test.h"

typedef struct test_budget {
    _Atomic int64_t left; /* allocations that may still succeed */
} test_budget;

/* A context without limit as yet. Every block on a GPU has a header on the host, so it fails too.
 */
nz_context *test_context_on(test_budget *budget);

/* On both devices, so far. */
int64_t test_allocations(const nz_context *ctx);
