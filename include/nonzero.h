/* nonzero: sparse linear algebra with one API on the CPU and on NVIDIA GPUs.
 *
 * Every function that can fail takes a context first and returns an nz_status; the cause is then
 * in nz_context_message. A failed call leaves its outputs untouched and its objects usable.
 * Options follow the context and outputs the inputs, except that a function named `set` starts with
 * what it changes. An object that a function makes is the caller's to destroy. Destructors accept
 * NULL, and objects may be destroyed in any order, by any thread.
 *
 * In every option struct zero means the default, so `{0}` and designated initializers are enough.
 * The `reserved` members let a struct grow without a change of ABI, and must stay zero. */
#pragma once

/* Of these headers. nz_version gives that of the library that is loaded. */
#define NZ_VERSION_MAJOR 0
#define NZ_VERSION_MINOR 1
#define NZ_VERSION_PATCH 0

#include "nonzero/algebra.h"
#include "nonzero/batch.h"
#include "nonzero/context.h"
#include "nonzero/dense.h"
#include "nonzero/dense_ops.h"
#include "nonzero/factors.h"
#include "nonzero/index_set.h"
#include "nonzero/io.h"
#include "nonzero/products.h"
#include "nonzero/schur.h"
#include "nonzero/solver.h"
#include "nonzero/sparse.h"
#include "nonzero/triangular.h"
#include "nonzero/types.h"
