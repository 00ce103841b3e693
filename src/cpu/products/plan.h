/* The plan of products with dense matrices, which take as long as their loads and wrong branches.
 * It cuts the rows into bundles of consecutive ones, and leaves the values where they are. */
#pragma once

#include "core/product_ops.h"

typedef enum nz_bundle_kind {
    NZ_PLAIN_ROWS,   /* have nothing in common, and are taken in runs of one length */
    NZ_TWIN_ROWS,    /* have the same columns, as in blocks */
    NZ_SHIFTED_ROWS, /* have the columns of the row before plus one, as in stencils */
} nz_bundle_kind;

enum { NZ_MOST_TWINS = 4, NZ_FEWEST_SHIFTED = 16, NZ_MOST_BUNDLED = 256 };
enum { NZ_MOST_PLAIN_ENTRIES = 4096 }; /* before a bundle's last row */
enum { NZ_PACK = 8 }; /* entries that are multiplied at once; twins have no fewer */

typedef struct nz_bundle {
    int64_t entry; /* its first */
    int64_t
        list; /* of plain rows, the first run; of others, the first row's columns less `offset` */
    int32_t row, offset;
    int32_t length; /* of each row, unless they are plain */
    uint16_t rows;
    uint8_t kind;
} nz_bundle;

enum { NZ_ANY_LONGER = 63 }; /* as the length of a run */

typedef struct nz_run {
    uint16_t length, rows;
} nz_run;

/* Both count from the start of the bundle. */
typedef struct nz_plain_row {
    uint16_t entry, row;
} nz_plain_row;

typedef struct nz_bundle_plan {
    nz_bundle *bundles; /* and one more, which starts after all rows */
    int64_t count;
    int32_t *lists;
    nz_run *runs;
    nz_plain_row *plain; /* a bundle's lie where its rows do */
    bool is_scattered; /* neighbouring rows have their entries far apart, unlike those of a mesh */
} nz_bundle_plan;

nz_status nz_plan_bundles(nz_context *ctx, const nz_product_job *job, nz_pool *pool,
                          const void **out);

/* The first bundle that starts at `row` or later. */
const nz_bundle *nz_bundle_from(const nz_bundle_plan *plan, int64_t row);
