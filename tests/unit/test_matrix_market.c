/* Matrix Market from C: exact round trips, and what failures leave behind. The forms of the format
 * are tested against SciPy in tests/cli. */
#include "core/scalar.h"
#include "support/budget.h"
#include "support/files.h"

#include <dirent.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void assert_text(const char *path, const char *expected)
{
    char text[256] = "";
    FILE *file = fopen(path, "r");
    assert_true(file && fread(text, 1, sizeof text - 1, file) > 0 && fclose(file) == 0);
    assert_string_equal(text, expected);
}

/* Empties the working folder, and returns how many files it held. */
static int remove_files(void)
{
    int count = 0;
    DIR *listing = opendir(".");
    for (struct dirent *entry; listing && (entry = readdir(listing));)
        count += unlink(entry->d_name) == 0;
    assert_true(listing && closedir(listing) == 0);
    return count;
}

static nz_dense random_dense(nz_context *ctx, nz_type type, int64_t rows, int64_t cols)
{
    nz_dense a;
    uint64_t seed = rows + type;
    assert_ok(ctx, nz_dense_create(ctx, NZ_CPU, type, rows, cols, &a));
    for (int64_t k = 0; k < rows * cols * (nz_is_complex(type) ? 2 : 1); k++) {
        double value =
            k == 0 ? -0.0 : random_uniform(&seed, -1, 1) * pow(10, (double)(k % 61 - 30));
        if (nz_is_single(type))
            ((float *)a.data)[k] = (float)value;
        else
            ((double *)a.data)[k] = value;
    }
    return a;
}

static void assert_same_dense(nz_dense a, nz_dense b)
{
    assert_true(a.type == b.type && a.rows == b.rows && a.cols == b.cols);
    assert_int_equal(memcmp(a.data, b.data, a.rows * a.cols * nz_type_size(a.type)), 0);
}

static void dense_matrices_read_back_exactly(void **state)
{
    (void)state;
    const struct {
        const char *path;
        int64_t rows, cols;
    } cases[] = {{"a.mtx", 3, 0}, {"a.mtx", 0, 0}, {"a.mtx.gz", 3000, 7}, {"a.mtx", 80000, 3}};
    nz_context *ctx = test_context(&(nz_context_options){.threads = 3});
    for (nz_type type = 0; type <= NZ_COMPLEX64; type++) {
        for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
            nz_dense a = random_dense(ctx, type, cases[i].rows, cases[i].cols), back;
            nz_read_options options = {.single_precision = nz_is_single(type)};
            assert_ok(ctx, nz_write_dense(ctx, cases[i].path, a));
            assert_ok(ctx, nz_read_dense(ctx, &options, cases[i].path, &back));
            assert_same_dense(a, back);
            nz_dense_destroy(&a);
            nz_dense_destroy(&back);
        }
    }
    assert_int_equal(remove_files(), 2);
    test_context_close(ctx);
}

enum { ORDER = 2000, ENTRIES = 5000 }; /* several of the writer's pieces, and some empty rows */

typedef struct sorted_rows {
    int64_t start[ORDER + 1], col[2 * ENTRIES];
    double values[4 * ENTRIES];
} sorted_rows;

static void to_sorted_rows(nz_context *ctx, const nz_sparse *a, sorted_rows *rows)
{
    int64_t nnz = nz_pattern_describe(nz_sparse_pattern(a)).nnz;
    nz_dense values = nz_vector(NZ_CPU, nz_sparse_values(a).type, nnz, rows->values);
    assert_ok(ctx, nz_sparse_to_csr(ctx, a, rows->start, rows->col, values));
}

static void check_sparse_round_trip(nz_context *ctx, nz_type type, nz_symmetry symmetry)
{
    int32_t row[ENTRIES], col[ENTRIES];
    uint64_t seed = 7;
    for (int k = 0; k < ENTRIES; k++) {
        col[k] = 1 + (int32_t)random_below(&seed, ORDER - 1);
        row[k] = (int32_t)random_below(&seed, col[k] + (symmetry != NZ_HERMITIAN));
    }
    nz_indices indices = {.format = NZ_COO,
                          .rows = ORDER,
                          .cols = ORDER,
                          .entries = ENTRIES,
                          .row = row,
                          .col = col,
                          .symmetry = symmetry,
                          .triangle = symmetry == NZ_GENERAL ? NZ_BOTH : NZ_UPPER};
    nz_dense values = random_dense(ctx, type, ENTRIES, 1);
    nz_read_options options = {.single_precision = nz_is_single(type)};
    nz_sparse *a, *back;
    assert_ok(ctx, nz_sparse_create(ctx, &indices, values, &a));
    assert_ok(ctx, nz_write_sparse(ctx, "a.mtx", a));
    assert_ok(ctx, nz_read_sparse(ctx, &options, "a.mtx", &back));

    sorted_rows expected = {0}, found = {0};
    to_sorted_rows(ctx, a, &expected);
    to_sorted_rows(ctx, back, &found);
    assert_memory_equal(&expected, &found, sizeof found);
    assert_int_equal(nz_pattern_describe(nz_sparse_pattern(back)).symmetry == NZ_GENERAL,
                     symmetry == NZ_GENERAL);
    nz_sparse_destroy(a);
    nz_sparse_destroy(back);
    nz_dense_destroy(&values);
}

static void sparse_matrices_read_back_exactly(void **state)
{
    (void)state;
    nz_context *ctx = test_context(NULL);
    for (nz_type type = 0; type <= NZ_COMPLEX64; type++)
        for (nz_symmetry symmetry = NZ_GENERAL; symmetry <= NZ_HERMITIAN; symmetry++)
            check_sparse_round_trip(ctx, type, symmetry);
    assert_int_equal(remove_files(), 1);
    test_context_close(ctx);
}

static void views_are_written_by_their_strides(void **state)
{
    (void)state;
    nz_context *ctx = test_context(NULL);
    const double values[] = {1, 0.1, -3, 4e30};
    assert_ok(ctx, nz_write_dense(ctx, "a.mtx", nz_row_major(NZ_CPU, NZ_FLOAT64, 2, 2, values)));
    assert_text("a.mtx", "%%MatrixMarket matrix array real general\n2 2\n1\n-3\n0.1\n4e+30\n");
    remove_files();
    test_context_close(ctx);
}

static void the_16_bit_types_are_written_as_their_values(void **state)
{
    (void)state;
    nz_context *ctx = test_context(NULL);
    for (nz_type type = NZ_FLOAT16; type <= NZ_BFLOAT16; type++) {
        uint16_t bits[2];
        nz_dense dense = nz_vector(NZ_CPU, type, 2, bits);
        nz_sparse *a;
        assert_ok(
            ctx, nz_dense_copy(ctx, nz_vector(NZ_CPU, NZ_FLOAT64, 2, (double[]){1.5, -96}), dense));
        assert_ok(ctx, nz_write_dense(ctx, "a.mtx", dense));
        assert_text("a.mtx", "%%MatrixMarket matrix array real general\n2 1\n1.5\n-96\n");
        assert_ok(ctx, nz_sparse_from_dense(ctx, dense, &a));
        assert_ok(ctx, nz_write_sparse(ctx, "a.mtx", a));
        assert_text("a.mtx",
                    "%%MatrixMarket matrix coordinate real general\n2 1 2\n1 1 1.5\n2 1 -96\n");
        nz_sparse_destroy(a);
    }
    remove_files();
    test_context_close(ctx);
}

static void a_false_declaration_of_symmetry_loses_no_entry(void **state)
{
    (void)state;
    const struct {
        nz_symmetry symmetry;
        int entries; /* of (1, 2), (2, 1) and (1, 1) */
        double values[6];
        const char *text;
    } cases[] = {
        {NZ_SYMMETRIC, 2, {1, 2, 1, 2}, "symmetric\n2 2 1\n2 1 1 2\n"},
        {NZ_SYMMETRIC, 1, {1, 2}, "general\n2 2 1\n1 2 1 2\n"},
        {NZ_SYMMETRIC, 2, {1, 2, 3, 2}, "general\n2 2 2\n1 2 1 2\n2 1 3 2\n"},
        {NZ_HERMITIAN, 2, {1, 2, 1, -2}, "hermitian\n2 2 1\n2 1 1 -2\n"},
        {NZ_HERMITIAN, 2, {1, 2, 1, 2}, "general\n2 2 2\n1 2 1 2\n2 1 1 2\n"},
        {NZ_HERMITIAN, 3, {1, 0, 1, 0, 4, 5}, "general\n2 2 3\n1 1 4 5\n1 2 1 0\n2 1 1 0\n"},
    };
    nz_context *ctx = test_context(NULL);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        nz_indices indices = {NZ_COO,
                              2,
                              2,
                              cases[i].entries,
                              (int[]){0, 1, 0},
                              (int[]){1, 0, 0},
                              .symmetry = cases[i].symmetry};
        nz_dense values = nz_vector(NZ_CPU, NZ_COMPLEX128, cases[i].entries, cases[i].values);
        nz_sparse *a;
        char expected[128] = "%%MatrixMarket matrix coordinate complex ";
        assert_ok(ctx, nz_sparse_create(ctx, &indices, values, &a));
        assert_ok(ctx, nz_write_sparse(ctx, "a.mtx", a));
        assert_text("a.mtx", strncat(expected, cases[i].text, sizeof expected / 2));
        nz_sparse_destroy(a);
    }
    remove_files();
    test_context_close(ctx);
}

static void trust_lifts_the_limit_on_empty_rows(void **state)
{
    (void)state;
    nz_context *ctx = test_context(NULL);
    nz_dense a = {0};
    write_text("a.mtx", "%%MatrixMarket matrix array real general\n2000000000 0\n");
    assert_status(ctx, NZ_ERR_LIMIT, nz_read_dense(ctx, NULL, "a.mtx", &a));
    assert_ok(ctx, nz_read_dense(ctx, &(nz_read_options){.trusted = true}, "a.mtx", &a));
    assert_int_equal(a.rows, 2000000000);
    nz_dense_destroy(&a);
    remove_files();
    test_context_close(ctx);
}

static void a_claimed_count_costs_no_memory(void **state)
{
    (void)state;
    nz_context *ctx = test_context(NULL);
    nz_sparse *a = NULL;
    write_text("a.mtx", "%%MatrixMarket matrix coordinate real general\n9 9 900000000000\n1 1 1\n");
    assert_status(ctx, NZ_ERR_FORMAT, nz_read_sparse(ctx, NULL, "a.mtx", &a));
    assert_non_null(strstr(nz_context_message(ctx), "a.mtx:3: the file ends after 1 of"));
    assert_null(a);
    assert_in_range(nz_context_memory(ctx, NZ_CPU).peak_bytes, 0, 5 << 20);
    remove_files();
    test_context_close(ctx);
}

static bool cancel(void *user, const char *phase, double fraction)
{
    (void)user, (void)phase, (void)fraction;
    return false;
}

static void a_cancelled_write_keeps_the_old_file(void **state)
{
    (void)state;
    nz_context *ctx = test_context(&(nz_context_options){.progress = cancel});
    nz_dense a = random_dense(ctx, NZ_FLOAT64, 50000, 1);
    write_text("a.mtx", "old");
    assert_status(ctx, NZ_ERR_CANCELLED, nz_write_dense(ctx, "a.mtx", a));
    assert_text("a.mtx", "old");
    assert_int_equal(remove_files(), 1);
    nz_dense_destroy(&a);
    test_context_close(ctx);
}

static nz_status read_and_write(nz_context *ctx, void *path)
{
    nz_read_options options = {.single_precision = true};
    nz_sparse *a = NULL;
    nz_dense dense = {0};
    nz_status status = nz_read_sparse(ctx, &options, "a.mtx", &a);
    if (status == NZ_OK)
        status = nz_write_sparse(ctx, path, a);
    if (status == NZ_OK)
        status = nz_read_dense(ctx, &options, "a.mtx", &dense);
    if (status == NZ_OK)
        status = nz_write_dense(ctx, path, dense);
    nz_sparse_destroy(a);
    nz_dense_destroy(&dense);
    return status;
}

static void every_allocation_may_fail(void **state)
{
    (void)state;
    write_text("a.mtx",
               "%%MatrixMarket matrix coordinate real skew-symmetric\n3 3 2\n2 1 5\n1 3 7\n");
    fail_each_allocation(read_and_write, "b.mtx.gz");
    fail_each_allocation(read_and_write, "b.mtx");
    assert_text("b.mtx",
                "%%MatrixMarket matrix array real general\n3 3\n0\n5\n-7\n-5\n0\n0\n7\n0\n0\n");
    assert_int_equal(remove_files(), 3);
}

/* Under the environment's locale; tests/cli runs this again under one with a decimal comma. */
int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dense_matrices_read_back_exactly),
        cmocka_unit_test(sparse_matrices_read_back_exactly),
        cmocka_unit_test(views_are_written_by_their_strides),
        cmocka_unit_test(the_16_bit_types_are_written_as_their_values),
        cmocka_unit_test(a_false_declaration_of_symmetry_loses_no_entry),
        cmocka_unit_test(trust_lifts_the_limit_on_empty_rows),
        cmocka_unit_test(a_claimed_count_costs_no_memory),
        cmocka_unit_test(a_cancelled_write_keeps_the_old_file),
        cmocka_unit_test(every_allocation_may_fail),
    };
    (void)setlocale(LC_ALL, "");
    return enter_temporary_folder() ? RUN_TESTS(tests) : 1;
}
