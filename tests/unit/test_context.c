/* The options of a context, and the memory that it hands out. */
#include "core/memory.h"
#include "support/test.h"

#include <stdio.h>
#include <string.h>

static void bad_options_are_named(void **state)
{
    (void)state;
    const struct {
        nz_context_options options;
        const char *cause;
    } cases[] = {
        {{.threads = -1}, "threads"},
        {{.device = (nz_device)7}, "not a device"},
        {{.reserved = {[3] = 1}}, "reserved"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        nz_context *ctx = NULL;
        assert_int_equal(nz_context_create(&cases[i].options, &ctx), NZ_ERR_INVALID);
        assert_non_null(strstr(nz_context_message(ctx), cases[i].cause));
        assert_int_equal(nz_context_wait(ctx), NZ_ERR_INVALID);
        nz_context_destroy(ctx);
    }
}

static void the_limit_holds_and_is_named(void **state)
{
    (void)state;
    nz_context *ctx = test_context(&(nz_context_options){.memory_limit = 100000});
    nz_pool pool = {0};
    assert_non_null(nz_take(ctx, &pool, 60000, 1));
    assert_false(pool.failed);
    assert_null(nz_take(ctx, &pool, 60000, 1));
    assert_true(pool.failed);
    assert_int_equal(nz_out_of_memory(ctx), NZ_ERR_MEMORY);
    assert_non_null(strstr(nz_context_message(ctx), "limit of 100000"));
    nz_pool_free(&pool);
    test_context_close(ctx);
}

static void impossible_sizes_are_refused(void **state)
{
    (void)state;
    nz_context *ctx = test_context(NULL);
    assert_null(nz_alloc(ctx, INT64_MAX, 16));
    assert_null(nz_alloc(ctx, -1, 8));
    test_context_close(ctx);
}

static void blocks_are_aligned_and_outlive_their_context(void **state)
{
    (void)state;
    nz_context *ctx = test_context(NULL);
    char *block = nz_alloc_zero(ctx, 100, 1);
    nz_context_destroy(ctx);
    assert_int_equal((uintptr_t)block % 64, 0);
    assert_int_equal(block[99], 0);
    nz_free(block);
}

static void headers_and_library_have_one_version(void **state)
{
    (void)state;
    char version[32];
    (void)snprintf(version, sizeof version, "%d.%d.%d", NZ_VERSION_MAJOR, NZ_VERSION_MINOR,
                   NZ_VERSION_PATCH);
    assert_string_equal(version, nz_version());
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(headers_and_library_have_one_version),
        cmocka_unit_test(bad_options_are_named),
        cmocka_unit_test(the_limit_holds_and_is_named),
        cmocka_unit_test(impossible_sizes_are_refused),
        cmocka_unit_test(blocks_are_aligned_and_outlive_their_context),
    };
    return RUN_TESTS(tests);
}
