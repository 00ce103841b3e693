/* The numeric code, compiled for each instruction set and scalar type. */
#pragma once

#include "core/processor.h"
#include "cpu/engine/bundle.h"
#include "cpu/engine/team.h"

#include <stdalign.h>

/* One thread's share of the report. */
typedef struct nz_tally {
    alignas(NZ_CACHE_LINE) nz_factor_report report;
} nz_tally;

/* The `work` of a factorization's steps. */
typedef struct nz_factoring {
    const nz_factors *plan;
    const void *values;
    nz_pivoting pivoting;
    atomic_int *breakdown; /* the largest that any thread has found so far */
} nz_factoring;

/* The `work` of a solve's steps. */
typedef struct nz_solving {
    const nz_factors *plan;
    void *x;
    int32_t width;
    bool transposed;
    void *rows;     /* those of exported fronts, and then a stack for each thread */
    bool without_d; /* the forward sweep does not divide by D */
} nz_solving;

typedef struct nz_sweeps {
    nz_step *forward;  /* with L and D, or U^T and D */
    nz_step *backward; /* with U, or L^T */

    /* Applies the coupling entries in some rows: to these rows before their stage is solved, or
     * transposed, from them afterwards. */
    void (*couple)(const nz_solving *work, nz_span positions);
} nz_sweeps;

struct nz_kernels {
    int32_t lanes;
    nz_step *factor;
    nz_product *product;
    void (*gather)(void *to, const void *from, const int64_t *source, int64_t count);
    const nz_sweeps *sweeps[3]; /* for one column, two, and more */
};

/* By nz_type. The last two exist on x86-64 alone. */
extern const nz_kernels *const nz_baseline_kernels[NZ_TYPE_COUNT];
extern const nz_kernels *const nz_avx2_kernels[NZ_TYPE_COUNT];
extern const nz_kernels *const nz_avx512_kernels[NZ_TYPE_COUNT];

/* The bytes in one of a solve's rows: more than two columns are padded to whole vectors. */
static inline size_t nz_row_bytes(const nz_factors *plan, int width)
{
    size_t scalar = nz_type_size(plan->type);
    size_t vector = plan->lanes * scalar / (nz_is_complex(plan->type) ? 2 : 1);
    return width <= 2 ? width * scalar : (width * scalar + vector - 1) & -vector;
}
