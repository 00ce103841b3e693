/* Scans and sorts of whole arrays. They are only queued, and work in the context's scratch. */
#pragma once

#include "cuda/device.cuh"

/* Replaces counts[0..n) by their exclusive prefix sums, and sets counts[n] to the total. */
nz_status nz_cuda_prefix_sums(nz_context *ctx, int64_t *counts, int64_t n);

/* A stable sort by the bits [first_bit, past_bit). */
nz_status nz_cuda_sort(nz_context *ctx, uint64_t *keys, int64_t n, int first_bit, int past_bit);
