/* The block triangular form of an unsymmetric matrix. */
#pragma once

#include "analysis/problem.h"

/* Gives the problem at most `most` stages, with arrays from `pool`. */
nz_status nz_find_stages(nz_context *ctx, nz_pool *pool, int32_t most, nz_problem *problem);
