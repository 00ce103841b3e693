/* Instantiates the kernels for all types, given VECTOR_BYTES. */
#pragma once

#include "core/accuracy.h"
#include "cpu/engine/float_mode.h"
#include "cpu/engine/kernels.h"
#include "cpu/fetch.h"
#include "cpu/kernels/vectors.h"

#define operands FN(operands)
#define front_view FN(front_view)
#define block_view FN(block_view)
#define row_map FN(row_map)
#define two_by_two FN(two_by_two)
#define magnitudes FN(magnitudes)
#define sweep_view FN(sweep_view)

#define NZ_BODY "cpu/kernels/body.inc"
#include "core/each_type.h"
