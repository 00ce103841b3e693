/* Runs the steps of matrix/steps.h on the CPU. */
#pragma once

#include "matrix/format_ops.h"

nz_status nz_cpu_run_step(nz_context *ctx, int step, int64_t count, const void *job);
