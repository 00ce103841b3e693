/* Instantiates the kernels for all types, given VECTOR_BYTES. */
#pragma once

#include "cpu/kernels/vectors.h"
#include "cpu/results/squares.h"

#include <stdalign.h>

#define square_view FN(square_view)
#define product FN(product)

#define NZ_BODY "cpu/results/body.inc"
#include "core/each_type.h"
