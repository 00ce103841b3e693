/* For the tests that call CUDA themselves. */
#pragma once

#include "support/test.h"

#include <cuda_runtime_api.h>

#define assert_cuda(call) assert_int_equal(call, cudaSuccess)
