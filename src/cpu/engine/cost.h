/* Predicted seconds on one core of a recent server, in double precision. */
#pragma once

#include "core/engine.h"

double nz_cpu_factor_seconds(nz_kind kind, int32_t pivots, int32_t border);
double nz_cpu_solve_seconds(nz_kind kind, int32_t pivots, int32_t border);

/* The members of nz_cost_model. */
double nz_cpu_front_work(nz_kind kind, int32_t pivots, int32_t border);
double nz_cpu_front_span(nz_kind kind, int32_t pivots, int32_t border);
