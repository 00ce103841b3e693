/* The block triangular form of an unsymmetric matrix. */
#pragma once

#include "analysis/problem.h"

/* Sets the problem's stages, with arrays from `pool`. */
nz_status nz_find_stages(nz_context *ctx, nz_pool *pool, nz_problem *problem);
