/* All kernels for one scalar type. */
#include "cpu/passes/arithmetic.inc"

#include "cpu/lanes/numbers.inc"

#include "cpu/lanes/factor.inc"
#include "cpu/lanes/sweeps.inc"
#include "cpu/lanes/values.inc"
#include "cpu/lanes/vectors.inc"
