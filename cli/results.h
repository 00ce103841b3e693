/* What nz solve and nz bench found out. Unknown counts are -1, and unknown numbers NAN. */
#pragma once

#include "report.h"
#include "request.h"

typedef struct results {
    int64_t rows, cols, nnz, rhs_cols;
    nz_device device;
    bool analyzed, factored, solved;
    nz_solver_stats stats;        /* of the first calls */
    double refactor_ms, solve_ms; /* medians in a benchmark */
} results;

void print_results_json(FILE *out, const request *r, const outcome *o, const results *found);
void print_results(FILE *out, const request *r, const results *found);
