/* A product straight from the caller's entries, which are checked as they are used. */
#pragma once

#include "core/product_ops.h"

nz_status nz_cpu_multiply_entries(nz_context *ctx, const nz_entries_job *job, bool *faulty);
