/* Instantiates the kernels for all types, given VECTOR_BYTES. */
#pragma once

#include "core/half.h"
#include "core/scalar.h"
#include "cpu/kernels/vectors.h"
#include "cpu/products/kernels.h"

/* Sums that fit the registers, and how many entries ahead their dense rows are asked for. */
enum { STRIP_VECTORS = 8, ROWS_AHEAD = 8 };
enum { STREAM_BYTES_AHEAD = 4096 };

#define NZ_BODY "cpu/products/body.inc"
#include "core/each_type.h"
