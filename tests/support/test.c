#include "support/test.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static bool device_is(const char *name)
{
    const char *wanted = getenv("NZ_TEST_DEVICE");
    return wanted && strcmp(wanted, name) == 0;
}

bool test_on_shim(void)
{
    return device_is("shim");
}

effort test_effort(void)
{
    const char *asked = getenv("NZ_TEST_EFFORT");
    if (asked)
        return !strcmp(asked, "full")    ? FULL_EFFORT
               : !strcmp(asked, "least") ? LEAST_EFFORT
                                         : LOW_EFFORT;
    return test_on_shim() ? LOW_EFFORT : USUAL_EFFORT;
}

bool test_is_brief(void)
{
    return test_on_shim() || test_effort() <= LOW_EFFORT;
}

uint16_t test_stride(void)
{
    return test_effort() == LEAST_EFFORT ? 5 : 1;
}

uint16_t test_samples(int brief, int usual)
{
    return test_is_brief() ? (brief + test_stride() - 1) / test_stride() : usual;
}

bool test_threads_overlap(void)
{
    return test_effort() > LEAST_EFFORT;
}

void test_run_threads(void *(*work)(void *), void *items, size_t size, int count)
{
    enum { MOST_THREADS = 8 };
    pthread_t threads[MOST_THREADS];
    assert_in_range(count, 1, MOST_THREADS);
    for (int started = 0, ended = 0; ended < count; pthread_join(threads[ended++], NULL))
        for (; started < (test_threads_overlap() ? count : ended + 1); started++)
            assert_int_equal(
                pthread_create(&threads[started], NULL, work, (char *)items + started * size), 0);
}

nz_device test_device(void)
{
    return device_is("cuda") || test_on_shim() ? NZ_CUDA : NZ_CPU;
}

bool test_device_missing(void)
{
    if (!device_is("cuda"))
        return false;
    nz_context *ctx = NULL;
    nz_status status = nz_context_create(&(nz_context_options){.device = NZ_CUDA}, &ctx);
    nz_context_destroy(ctx);
    return status == NZ_ERR_NO_DEVICE;
}

nz_context *test_context(const nz_context_options *options)
{
    nz_context_options chosen = options ? *options : (nz_context_options){0};
    chosen.device = test_device();
    nz_context *ctx = NULL;
    nz_status status = nz_context_create(&chosen, &ctx);
    assert_ok(ctx, status);
    return ctx;
}

void test_context_close(nz_context *ctx)
{
    nz_context *fresh = NULL;
    nz_context_trim(ctx);
    nz_status status =
        nz_context_create(&(nz_context_options){.device = nz_context_device(ctx)}, &fresh);
    assert_ok(fresh, status);
    assert_int_equal(nz_context_memory(ctx, NZ_CPU).bytes, nz_context_memory(fresh, NZ_CPU).bytes);
    assert_int_equal(nz_context_memory(ctx, NZ_CUDA).bytes,
                     nz_context_memory(fresh, NZ_CUDA).bytes);
    nz_context_destroy(fresh);
    nz_context_destroy(ctx);
}

void test_check_status(const nz_context *ctx, nz_status expected, nz_status got, const char *file,
                       int line)
{
    if (got == expected)
        return;
    print_error("expected %s, got %s: %s\n", nz_status_name(expected), nz_status_name(got),
                got == NZ_OK ? "" : nz_context_message(ctx));
    _fail(file, line);
}

uint64_t random_bits(uint64_t *state)
{
    uint64_t z = *state += 0x9e3779b97f4a7c15;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
}

int64_t random_below(uint64_t *state, int64_t bound)
{
    return (int64_t)(random_bits(state) % (uint64_t)bound);
}

double random_uniform(uint64_t *state, double low, double high)
{
    return low + (high - low) * ((double)(random_bits(state) >> 11) * 0x1p-53);
}
