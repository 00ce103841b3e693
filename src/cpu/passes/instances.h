/* Instantiates the passes for all types, given VECTOR_BYTES. */
#pragma once

#include "cpu/kernels/vectors.h"
#include "cpu/passes/kernels.h"

#include <stdalign.h>

#define NZ_BODY "cpu/kernels/simd.inc"
#include "core/each_type.h"

#include "cpu/passes/reductions.h"

#define IS_DOUBLE _Generic((REAL)0, double : true, default : false)

#define wides FN(wides)
#define row_products FN(row_products)
#define term_window FN(term_window)
#define entry_window FN(entry_window)

#define NZ_BODY "cpu/passes/body.inc"
#include "core/each_type.h"
