/* Times one solver, with one setting, on one problem. */
#pragma once

#include "adapter.h"

typedef struct measurement {
    double analyze_ms, factor_ms, first_solve_ms, refactor_ms, solve_ms, solve_many_ms;
    solver_figures figures;
    double peak_bytes; /* to analyze, factor and solve for one column, beyond the problem itself */
    residual error;    /* the worst of all answers checked */
} measurement;

/* Each time is the median of as many calls as fit in `seconds`, and of at least `least_calls`. */
measurement measure(const problem *p, const char *setting, double seconds, int least_calls);
