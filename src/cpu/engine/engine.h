/* nz_cpu_engine plans with the widest instruction set at hand. Tests take the others too. */
#pragma once

#include "core/engine.h"
#include "cpu/isa.h"

nz_status nz_cpu_plan(nz_context *ctx, const nz_symbolic *symbolic, nz_kind kind, nz_type type,
                      nz_isa isa, nz_factors **out);

/* The members of nz_engine. */
size_t nz_cpu_workspace_bytes(const nz_context *ctx, const nz_factors *plan, int width);
nz_status nz_cpu_solve(nz_context *ctx, const nz_factors *plan, bool transposed, void *x, int width,
                       const uint8_t *skip, void *workspace);
nz_status nz_cpu_read_update(nz_context *ctx, const nz_factors *plan, const nz_update_job *job);

/* One sweep of a factorization in one stage, without D; see nz_sweep_job in core/factor_ops.h. */
void nz_cpu_sweep(nz_context *ctx, const nz_factors *plan, int side, bool forward, void *x,
                  int width, void *workspace);
