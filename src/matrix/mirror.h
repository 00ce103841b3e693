/* The short way from one triangle to the whole pattern, for one thread on the host. */
#pragma once

#include "matrix/format_ops.h"

/* `in` has valid offsets, but its columns are unchecked. Unless each row ascends strictly within
 * the triangle, `out` is left as it was, for the way that sorts and that names faults. */
nz_status nz_mirror_triangle(nz_context *ctx, const nz_entries *in, bool upper, bool hermitian,
                             nz_sorted *out);
