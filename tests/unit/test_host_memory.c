/* A container's limit on memory, read from copies of the kernel's files. */
#include "cpu/host_memory.h"
#include "support/files.h"

#include <sys/stat.h>

static size_t limit_under(const char *listing)
{
    write_text("listing", listing);
    return nz_control_group_limit("listing", ".");
}

static void the_least_limit_of_all_ancestors_holds(void **state)
{
    (void)state;
    assert_int_equal(nz_control_group_limit("absent", "."), SIZE_MAX);
    assert_int_equal(mkdir("job", 0700) | mkdir("job/step", 0700) | mkdir("memory", 0700), 0);
    write_text("job/step/memory.max", "max\n");
    assert_int_equal(limit_under("0::/job/step\n"), SIZE_MAX);
    write_text("job/memory.max", "8589934592\n");
    assert_int_equal(limit_under("0::/job/step\n"), 8589934592);
    write_text("job/step/memory.max", "4096\n");
    assert_int_equal(limit_under("0::/job/step\n"), 4096);
    assert_int_equal(limit_under("0::/\n"), SIZE_MAX);

    write_text("memory/memory.limit_in_bytes", "1048576\n");
    assert_int_equal(limit_under("5:cpu:/job\n4:memory:/docker/1f\n0::/\n"), 1048576);
    write_text("memory.max", "2097152\n");
    assert_int_equal(limit_under("0::/\n"), 2097152);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_least_limit_of_all_ancestors_holds)};
    return enter_temporary_folder() ? RUN_TESTS(tests) : 1;
}
