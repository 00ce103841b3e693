/* Checks of an nz_indices that read none of its arrays but `batch_start`. */
#pragma once

#include "core/context.h"

#include <nonzero/sparse.h>

nz_status nz_check_indices(nz_context *ctx, const nz_indices *in);
