/* What every test program uses: cmocka, the device under test, and seeded random numbers. */
#pragma once

#include <nonzero.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* NZ_TEST_DEVICE is "cpu" (the default), "cuda", or "shim": the CUDA back end built for the host.
 */
nz_device test_device(void);

bool test_on_shim(void);

/* NZ_TEST_EFFORT may be "least" or "low", for slow tools, or "full". It is low by default on the
 * shim, which is hundreds of times slower than a card. */
typedef enum effort { LEAST_EFFORT, LOW_EFFORT, USUAL_EFFORT, FULL_EFFORT } effort;
effort test_effort(void);

/* Whether tests shrink their operands and take fewer samples. */
bool test_is_brief(void);

/* With the least effort tests take every fifth of their cases, and otherwise all. */
uint16_t test_stride(void);

/* How many random samples to take. */
uint16_t test_samples(int brief, int usual);

/* With the least effort threads take turns. That effort is for racecheck, which loses track of
 * kernels that are launched at the same time, and looks for races only within a block. */
bool test_threads_overlap(void);

/* Runs `work` in a thread of its own for each of `count` items of `size` bytes, and waits. */
void test_run_threads(void *(*work)(void *), void *items, size_t size, int count);

/* A context on the device under test, with `options` (which may be NULL) otherwise. */
nz_context *test_context(const nz_context_options *options);

/* Fails the test if anything made with the context is still alive, and destroys it. */
void test_context_close(nz_context *ctx);

/* Runs a cmocka group; gives CTest's code for a skipped test if a card is wanted and absent. */
#define RUN_TESTS(tests)                                                                           \
    (test_device_missing() ? 77 : cmocka_run_group_tests(tests, NULL, NULL) != 0)
bool test_device_missing(void);

#define assert_status(ctx, expected, call)                                                         \
    test_check_status(ctx, expected, call, __FILE__, __LINE__)
#define assert_ok(ctx, call) assert_status(ctx, NZ_OK, call)
void test_check_status(const nz_context *ctx, nz_status expected, nz_status got, const char *file,
                       int line);

/* SplitMix64; the state is the seed. */
uint64_t random_bits(uint64_t *state);
int64_t random_below(uint64_t *state, int64_t bound);
double random_uniform(uint64_t *state, double low, double high);
