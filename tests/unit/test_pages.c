/* The default source of host memory. */
#include "core/pages.h"
#include "support/test.h"

enum { SLOTS = 48, MARK_EVERY = 4096 };

typedef struct {
    unsigned char *data;
    size_t bytes;
} block;

static void mark(block b, int slot)
{
    for (size_t k = 0; k < b.bytes; k += MARK_EVERY)
        b.data[k] = (unsigned char)(slot + 1);
    b.data[b.bytes - 1] = (unsigned char)(slot + 1);
}

static void check_and_release(nz_pages *pages, block b, int slot)
{
    for (size_t k = 0; k < b.bytes; k += MARK_EVERY)
        assert_int_equal(b.data[k], slot + 1);
    assert_int_equal(b.data[b.bytes - 1], slot + 1);
    nz_pages_release(pages, b.data, b.bytes);
}

/* Sizes from a few bytes to more than is packed, and more in all than one region holds. */
static void blocks_keep_their_contents(void **state)
{
    (void)state;
    nz_pages pages = NZ_NO_PAGES;
    block blocks[SLOTS] = {0};
    uint64_t seed = 5;
    for (int turn = 0; turn < 4 * SLOTS; turn++) {
        int slot = turn < SLOTS ? turn : (int)random_below(&seed, SLOTS);
        if (blocks[slot].data)
            check_and_release(&pages, blocks[slot], slot);
        size_t bytes =
            1 + (size_t)random_below(&seed, (int64_t)40 << (8 + random_below(&seed, 13)));
        blocks[slot] = (block){nz_pages_allocate(&pages, bytes, NULL), bytes};
        assert_non_null(blocks[slot].data);
        mark(blocks[slot], slot);
        if (turn % 50 == 0)
            nz_pages_trim(&pages);
    }
    for (int slot = 0; slot < SLOTS; slot++)
        check_and_release(&pages, blocks[slot], slot);
    nz_pages_trim(&pages);
    assert_null(pages.regions);
    assert_int_equal(pages.turnover, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(blocks_keep_their_contents)};
    return RUN_TESTS(tests);
}
