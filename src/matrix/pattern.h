/* The insides of patterns and sparse matrices. */
#pragma once

#include "core/matrix_ops.h"
#include "matrix/dense.h"

#include <nonzero/sparse.h>
#include <pthread.h>
#include <stdatomic.h>

/* A pattern's arrays in one device's memory. */
typedef struct nz_structure {
    nz_csr csr;
    nz_entry_map map; /* map.cells is the number of entries in `csr` */

    /* Made on demand. Entry p of the transpose, in its column i, is entry offset[p] of row i. A
     * symmetric pattern shares its arrays with its transpose. */
    nz_csr transposed;
    const int32_t *offset;
} nz_structure;

/* Whether the pattern equals its transpose, which must have been made. */
static inline bool nz_is_symmetric_structure(const nz_structure *structure)
{
    return structure->transposed.start == structure->csr.start;
}

struct nz_pattern {
    nz_pool pool; /* owns the struct, and the arrays on every device */
    atomic_long references;
    int64_t entries;
    nz_symmetry symmetry;
    bool mirrored; /* one triangle is stored, and the other made from it */
    nz_structure host;

    pthread_mutex_t lock; /* for all that is made on demand, and so for `pool` */
    struct nz_gpu_structure *gpu_structures;
};

struct nz_sparse {
    nz_pool pool; /* owns the struct, and the values unless they are borrowed */
    nz_pattern *pattern;
    nz_dense values;
    nz_ownership ownership;
    nz_staging staging;
};

nz_pattern *nz_pattern_retain(nz_pattern *pattern);

/* Whether two patterns have the same cells. Their entries may be stored in different ways. */
bool nz_pattern_equal(const nz_pattern *a, const nz_pattern *b);

/* Whether two equal patterns also take the same entries in the same order. */
bool nz_pattern_stored_alike(const nz_pattern *a, const nz_pattern *b);

/* The arrays in host memory or on the context's GPU, complete on return. Safe from any thread. */
nz_status nz_pattern_structure(nz_context *ctx, nz_pattern *pattern, nz_device device,
                               bool with_transpose, nz_structure *out);

/* A square pattern with the cells of its transpose or of the diagonal added, as zeros. It takes the
 * same entries. If nothing is missing, the result is a new reference to `pattern`. */
nz_status nz_pattern_complete(nz_context *ctx, nz_pattern *pattern, bool transpose, bool diagonal,
                              nz_pattern **out);

/* An empty pattern with one reference; NULL if memory ran out. */
nz_pattern *nz_pattern_allocate(const nz_context *ctx);
