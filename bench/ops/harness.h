/* The benchmark of operations: ours through the public API, beside the device's peer library.
 *
 * A family of operations has a file here, which times ours, and one each in cusparse/ and mkl/. */
#pragma once

#include "library.h"
#include "problem.h"

#include <math.h>

/* What is made from a workload lies on its device, and lasts until the next `report`. */
typedef struct workload {
    const char *name;
    csr a;
    nz_context *ctx;
    nz_device device;
} workload;

void *device_copy(const workload *w, const void *host, size_t bytes);
void *device_memory(const workload *w, size_t bytes);
nz_dense device_values(const workload *w, const double *host, int64_t count, nz_type type);
nz_dense random_matrix(const workload *w, nz_type type, int64_t rows, int64_t cols); /* row-major */

/* The largest difference in a sample of rows, relative to the largest entry. */
double difference(const workload *w, nz_dense ours, nz_dense theirs);

/* Microseconds. A first call is one on a new matrix, with loaded code and a warm allocator. */
typedef struct timing {
    double first, repeated;
} timing;

/* Figures that are left at 0 are printed as NA. */
typedef struct result {
    const char *operation;
    nz_type type;
    timing ours, peer;
    double unplanned_us, plan_us, plan_bytes;
    double floor_bytes; /* the operands and the result, in plain CSR with 32-bit indices */
    double difference;
} result;

/* Whether the command line asks for this row. */
bool wanted(const char *operation, nz_type type);
void report(const workload *w, result row);
void report_also(const workload *w, result row); /* frees nothing */
void report_heading(void);
extern const char *const type_names[];

#define OURS(w, call) require((w)->ctx, call)

/* Waits for the device, and reads the clock. */
double finished_us(const workload *w);

/* Sets `us` to the time of one call, from an idle device to completion. */
#define TIME_ONCE(w, us, call)                                                                     \
    do {                                                                                           \
        double start_ = finished_us(w);                                                            \
        call;                                                                                      \
        (us) = finished_us(w) - start_;                                                            \
    } while (0)

/* Sets `us` to the time of a call among others, back to back: the median of several rounds. */
#define TIME_REPEATED(w, us, call)                                                                 \
    for (stopwatch watch_ = {0}; another_round(w, &watch_, &(us));)                                \
        for (int call_ = 0; call_ < watch_.calls; call_++)                                         \
    call

enum { ROUNDS = 5 };
typedef struct stopwatch {
    int round, calls;
    double start, us[ROUNDS];
} stopwatch;
bool another_round(const workload *w, stopwatch *watch, double *us);

/* The peer's. */
extern const nz_device peer_device;
extern const nz_allocator peer_allocator; /* on a GPU, ours draws on the same warm pool */
void peer_open(void);
