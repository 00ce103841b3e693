/* The rows for making a matrix and for conversions. Each starts from the caller's arrays, so
 * nothing is kept from one call to the next. */
#pragma once

#include "harness.h"

/* Arrays on the device, in float64. `row` has offsets or coordinates. */
typedef struct entry_arrays {
    int n, entries;
    int *row, *col;
    nz_dense values;
} entry_arrays;

void time_formats(const workload *w);

/* Microseconds to write CSR with sorted columns: from coordinates, and of the transpose of CSR. */
double peer_coo_to_csr(const workload *w, entry_arrays from, entry_arrays to);
double peer_transpose(const workload *w, entry_arrays from, entry_arrays to);
