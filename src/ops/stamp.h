/* A stamp stands for one pattern. It can be held after the pattern is gone, so that it is never
 * mistaken for a later one at the same address, and holds none of the pattern's memory. */
#pragma once

#include <nonzero/sparse.h>

typedef struct nz_stamp nz_stamp;

/* The pattern's stamp, with a reference for the caller. */
nz_status nz_stamp_take(nz_context *ctx, nz_pattern *pattern, nz_stamp **out);
void nz_stamp_drop(nz_stamp *stamp);

bool nz_stamp_is_of(const nz_context *ctx, const nz_stamp *stamp, nz_pattern *pattern);
