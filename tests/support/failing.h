/* Makes each allocation of a piece of work fail in turn. */
#pragma once

#include "support/test.h"

/* `work` frees what it made, and returns its first failure. It is run until it passes. */
void fail_each_allocation(nz_status (*work)(nz_context *ctx));
