/* The commands. Each works unless `o` already holds a failure, and reports on `out`: as JSON in any
 * case, and for people if it has a result. */
#pragma once

#include "entries.h"
#include "request.h"

void run_solve(const request *r, FILE *out, outcome *o);
void run_info(const request *r, FILE *out, outcome *o);
void run_multiply(const request *r, FILE *out, outcome *o);

/* A context with the request's threads and the progress bar. Destroy it after a failure too. */
bool open_context(outcome *o, const request *r, nz_device device, nz_context **ctx);

/* Writes the pattern as SVG. */
bool write_spy(outcome *o, nz_context *ctx, const entries *e, const char *path);
