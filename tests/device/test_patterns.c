/* Patterns from index arrays on either device, against a sort of the entries by qsort. */
#include "core/context.h"
#include "core/scalar.h"
#include "support/test.h"

#include <complex.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    int64_t member, row, col, order;
    double complex value;
} entry;

typedef struct {
    nz_indices indices;
    entry *entries; /* as given */
    int64_t batch_start[8];
    nz_dense arrays[2];
} drawn;

static int compare_places(const entry *a, const entry *b)
{
    int64_t by[] = {a->member - b->member, a->row - b->row, a->col - b->col};
    return by[0] ? (int)by[0] : by[1] ? (int)by[1] : (int)by[2];
}

static int by_place(const void *a, const void *b)
{
    int sign = compare_places(a, b);
    return sign ? sign : (int)(((const entry *)a)->order - ((const entry *)b)->order);
}

static int by_row(const void *left, const void *right)
{
    entry a = *(const entry *)left, b = *(const entry *)right;
    a.col = b.col = 0;
    return by_place(&a, &b);
}

static void swap_sides(entry *entries, int64_t count)
{
    for (entry *e = entries; e < entries + count; e++)
        *e = (entry){e->member, e->col, e->row, e->order, e->value};
}

/* A copy of any bytes on a device. */
static nz_dense place(nz_context *ctx, nz_device device, const void *data, size_t bytes)
{
    nz_dense copy;
    assert_ok(ctx, nz_dense_create(ctx, device, NZ_FLOAT32, (int64_t)bytes / 4, 1, &copy));
    assert_ok(ctx, nz_dense_copy(ctx, nz_vector(NZ_CPU, NZ_FLOAT32, copy.rows, data), copy));
    return copy;
}

static nz_dense place_indices(nz_context *ctx, const nz_indices *in, int64_t *array, int64_t count)
{
    for (int64_t k = 0; k < count; k++) {
        int32_t narrow = (int32_t)(array[k] += in->base);
        if (in->index_type == NZ_INT32)
            memcpy((char *)array + 4 * k, &narrow, 4);
    }
    return place(ctx, in->device, array, count * (in->index_type == NZ_INT32 ? 4 : 8));
}

/* From entries that are sorted by member, and by line unless they are coordinates. */
static void write_arrays(nz_context *ctx, drawn *d)
{
    nz_indices *in = &d->indices;
    bool swapped = in->format == NZ_CSC;
    int64_t lines = swapped ? in->cols : in->rows;
    int64_t length = in->format == NZ_COO ? in->entries : in->batch * (lines + 1);
    int64_t *major = calloc(length + in->entries + 1, sizeof *major), *minor = major + length;
    for (int64_t k = 0; k < in->entries; k++) {
        const entry *e = &d->entries[k];
        minor[k] = swapped ? e->row : e->col;
        if (in->format == NZ_COO)
            major[k] = e->row;
        else
            major[e->member * (lines + 1) + (swapped ? e->col : e->row) + 1]++;
        for (int64_t m = e->member; m < in->batch; m++)
            d->batch_start[m + 1]++;
    }
    for (int64_t k = 0; in->format != NZ_COO && k < length; k++)
        major[k] += k % (lines + 1) ? major[k - 1] : 0;
    d->arrays[swapped] = place_indices(ctx, in, major, length);
    d->arrays[!swapped] = place_indices(ctx, in, minor, in->entries);
    in->row = d->arrays[0].data;
    in->col = d->arrays[1].data;
    in->batch_start = d->batch_start;
    free(major);
}

/* Returns how many are left. */
static int64_t sort_and_merge(entry *entries, int64_t count)
{
    int64_t kept = 0;
    qsort(entries, count, sizeof *entries, by_place);
    for (int64_t k = 0; k < count; k++)
        if (kept && !compare_places(&entries[kept - 1], &entries[k]))
            entries[kept - 1].value += entries[k].value;
        else
            entries[kept++] = entries[k];
    return kept;
}

static bool in_other_triangle(const nz_indices *in, const entry *e)
{
    return in->triangle == NZ_LOWER ? e->row < e->col : in->triangle == NZ_UPPER && e->row > e->col;
}

static void draw(nz_context *ctx, uint64_t *seed, int64_t size, int64_t count, drawn *d)
{
    *d = (drawn){0};
    nz_indices *in = &d->indices;
    *in = (nz_indices){(nz_format)random_below(seed, 3), 1 + random_below(seed, size),
                       1 + random_below(seed, size), random_below(seed, count),
                       .index_type = (nz_index_type)random_below(seed, 2)};
    d->entries = calloc(count + 1, sizeof(entry));
    in->base = random_below(seed, 3) == 0;
    in->device = random_below(seed, 4) ? nz_context_device(ctx) : NZ_CPU;
    in->batch = random_below(seed, 4) ? 1 : 2 + random_below(seed, 4);
    in->ownership = (nz_ownership)random_below(seed, 2);
    if (random_below(seed, 3) == 0) {
        in->cols = in->rows;
        in->symmetry = (nz_symmetry)(1 + random_below(seed, 2));
        in->triangle = (nz_triangle)(1 + random_below(seed, 2));
        in->ignore_other_triangle = random_below(seed, 2);
    }
    int64_t crowded = random_below(seed, 3); /* one row, or one column, has half of the entries */
    for (int64_t k = 0; k < in->entries; k++)
        d->entries[k] = (entry){random_below(seed, in->batch),
                                crowded == 1 && k % 2 ? in->rows / 2 : random_below(seed, in->rows),
                                crowded == 2 && k % 2 ? in->cols - 1 : random_below(seed, in->cols),
                                k, CMPLX(random_uniform(seed, -1, 1), random_uniform(seed, -1, 1))};
    for (int64_t k = 0; !in->ignore_other_triangle && k < in->entries; k++)
        if (in_other_triangle(in, &d->entries[k]))
            swap_sides(&d->entries[k], 1);
    if (in->format == NZ_CSC)
        swap_sides(d->entries, in->entries);
    if (random_below(seed, 3) == 0)
        in->entries = sort_and_merge(d->entries, in->entries);
    else if (in->format != NZ_COO || in->batch > 1)
        qsort(d->entries, in->entries, sizeof(entry), by_row);
    if (in->format == NZ_CSC)
        swap_sides(d->entries, in->entries);
    write_arrays(ctx, d);
}

/* All cells of the matrix, sorted and merged; the caller frees them. */
static entry *expected_cells(const drawn *d, int64_t *count)
{
    const nz_indices *in = &d->indices;
    entry *cells = calloc(2 * in->entries + 1, sizeof *cells), *next = cells;
    for (int64_t k = 0; k < in->entries; k++) {
        entry e = d->entries[k];
        e.order = k;
        if (in_other_triangle(in, &e))
            continue;
        *next++ = e;
        if (in->triangle != NZ_BOTH && e.row != e.col)
            *next++ = (entry){e.member, e.col, e.row, k,
                              in->symmetry == NZ_HERMITIAN ? conj(e.value) : e.value};
    }
    *count = sort_and_merge(cells, next - cells);
    return cells;
}

/* Duplicates are summed in the order given, so the values agree to the last bit. */
static void assert_cells(nz_context *ctx, const nz_sparse *a, const entry *cells, int64_t count)
{
    assert_int_equal(nz_pattern_describe(nz_sparse_pattern(a)).nnz, count);
    int64_t *row = calloc(2 * count + 1, sizeof *row), *col = row + count, start[8];
    double complex *values = calloc(count + 1, sizeof *values);
    nz_index_arrays to = {NZ_COO, row, col, NZ_INT64, .batch_start = start};
    assert_ok(ctx, nz_sparse_export(ctx, a, &to, nz_vector(NZ_CPU, NZ_COMPLEX128, count, values)));
    for (int64_t k = 0; k < count; k++)
        assert_true(row[k] == cells[k].row && col[k] == cells[k].col &&
                    values[k] == cells[k].value && start[cells[k].member] <= k &&
                    k < start[cells[k].member + 1]);
    free(row);
    free(values);
}

/* The narrow columns of one matrix, against the cells of its transpose. */
static void assert_columns(nz_context *ctx, const nz_sparse *a, const entry *cells, int64_t count)
{
    int64_t cols = nz_pattern_describe(nz_sparse_pattern(a)).cols;
    int32_t *row = calloc(count + cols + 1, sizeof *row), *start = row + count;
    double complex *values = calloc(count + 1, sizeof *values);
    nz_index_arrays to = {.format = NZ_CSC, .row = row, .col = start};
    assert_ok(ctx, nz_sparse_export(ctx, a, &to, nz_vector(NZ_CPU, NZ_COMPLEX128, count, values)));
    for (int64_t k = 0; k < count; k++)
        assert_true(row[k] == cells[k].col && values[k] == cells[k].value &&
                    start[cells[k].row] <= k && k < start[cells[k].row + 1]);
    free(row);
    free(values);
}

/* The same entries match, and no longer once the last has moved by a row or by a column. */
static void assert_matches(nz_context *ctx, nz_pattern *pattern, const drawn *d)
{
    const nz_indices *in = &d->indices;
    entry *last = d->entries + NZ_MAX(in->entries - 1, 0), was = *last;
    for (int move = 0; move < (in->entries && in->triangle == NZ_BOTH ? 3 : 1); move++) {
        last->row = NZ_MIN(was.row + (move == 1), in->rows - 1);
        last->col = NZ_MIN(was.col + (move == 2), in->cols - 1);
        drawn again = {*in, .entries = d->entries};
        again.indices.base = move == 0 ? !in->base : in->base;
        write_arrays(ctx, &again);
        bool matches;
        assert_ok(ctx, nz_pattern_matches(ctx, pattern, &again.indices, &matches));
        assert_int_equal(matches, compare_places(last, &was) == 0);
        nz_dense_destroy(&again.arrays[0]);
        nz_dense_destroy(&again.arrays[1]);
    }
    *last = was;
}

static void check_drawn(nz_context *ctx, uint64_t *seed, int64_t size, int64_t count)
{
    drawn d;
    draw(ctx, seed, size, count, &d);
    entry *cells = expected_cells(&d, &count);
    nz_dense values = nz_vector(NZ_CPU, NZ_COMPLEX128, d.indices.entries, &d.entries->value);
    values.row_stride = sizeof(entry) / sizeof(double complex);
    nz_sparse *a = NULL, *transposed = NULL;
    assert_ok(ctx, nz_sparse_create(ctx, &d.indices, values, &a));
    assert_cells(ctx, a, cells, count);
    if (count < 1000)
        assert_matches(ctx, nz_sparse_pattern(a), &d);
    assert_ok(ctx, nz_sparse_transpose(ctx, a, NZ_OP_TRANSPOSE, &transposed));
    swap_sides(cells, count);
    sort_and_merge(cells, count);
    if (d.indices.batch == 1)
        assert_columns(ctx, a, cells, count);
    nz_sparse_destroy(a);
    nz_dense_destroy(&d.arrays[0]);
    nz_dense_destroy(&d.arrays[1]);
    assert_cells(ctx, transposed, cells, count);
    nz_sparse_destroy(transposed);
    free(cells);
    free(d.entries);
}

static void entries_come_out_sorted_and_merged(void **state)
{
    (void)state;
    nz_context *ctx = test_context(&(nz_context_options){.threads = 3});
    uint64_t seed = 1;
    for (int round = 0; round < test_samples(150, 600); round++)
        check_drawn(ctx, &seed, round % 2 ? 6 : 60, round % 3 ? 300 : 4);
    for (int round = 0; round < 16; round++)
        check_drawn(ctx, &seed, round % 2 ? 200 : 30000, test_is_brief() ? 24000 : 200000);
    test_context_close(ctx);
}

/* So wide that a GPU sorts the cells in three passes. */
static void very_wide_matrices_transpose(void **state)
{
    (void)state;
    enum { ROWS = 1 << 21, COLS = 1 << 22 };
    const int32_t row[] = {0, 7, 7, ROWS - 1}, col[] = {COLS - 1, 3, COLS - 1, 3};
    const double complex values[] = {1, 2, 3, 4};
    const entry cells[] = {
        {0, 3, 7, 0, 2}, {0, 3, ROWS - 1, 0, 4}, {0, COLS - 1, 0, 0, 1}, {0, COLS - 1, 7, 0, 3}};
    nz_context *ctx = test_context(NULL);
    nz_indices in = {NZ_COO, ROWS, COLS, 4, row, col, .base = 0};
    nz_sparse *a = NULL, *transposed = NULL;
    assert_ok(ctx, nz_sparse_create(ctx, &in, nz_vector(NZ_CPU, NZ_COMPLEX128, 4, values), &a));
    assert_ok(ctx, nz_sparse_transpose(ctx, a, NZ_OP_TRANSPOSE, &transposed));
    assert_cells(ctx, transposed, cells, 4);
    nz_sparse_destroy(a);
    nz_sparse_destroy(transposed);
    test_context_close(ctx);
}

static void assert_refused(nz_context *ctx, nz_indices in, nz_status status, const char *cause)
{
    int64_t counts[2] = {in.format == NZ_CSR ? in.rows + 1 : in.entries,
                         in.format == NZ_CSC ? in.cols + 1 : in.entries};
    size_t size = in.index_type == NZ_INT64 ? 8 : 4;
    in.device = nz_context_device(ctx);
    nz_dense row = place(ctx, in.device, in.row, counts[0] * size);
    nz_dense col = place(ctx, in.device, in.col, counts[1] * size);
    in.row = row.data;
    in.col = col.data;
    nz_pattern *pattern = NULL;
    assert_status(ctx, status, nz_pattern_create(ctx, &in, &pattern));
    assert_null(pattern);
    if (!strstr(nz_context_message(ctx), cause))
        fail_msg("\"%s\" lacks \"%s\"", nz_context_message(ctx), cause);
    nz_dense_destroy(&row);
    nz_dense_destroy(&col);
}

#define INTS(...) ((const int32_t[]){__VA_ARGS__})
#define TWO_BY_TWO(kind, rows_of, cols_of, ...)                                                    \
    ((nz_indices){kind, 2, 2, 2, rows_of, cols_of, __VA_ARGS__})

static void bad_indices_are_named(void **state)
{
    (void)state;
    const int64_t zeros[] = {0, 0}, wraps[] = {0, (int64_t)1 << 32}, least[] = {1, INT64_MIN};
    const struct {
        nz_indices in;
        const char *cause;
    } cases[] = {
        {TWO_BY_TWO(NZ_CSR, INTS(0, 1, 2), INTS(0, 2), .base = 0), "entry 1, at (1, 2)"},
        {TWO_BY_TWO(NZ_CSR, INTS(0, 1, 2), INTS(0, -1), .base = 0), "entry 1, at (1, -1)"},
        {TWO_BY_TWO(NZ_CSR, INTS(0, 3, 2), INTS(0, 1), .base = 0), "offset 1 points past"},
        {TWO_BY_TWO(NZ_CSR, INTS(0, -1, 2), INTS(0, 1), .base = 0), "offset 1 is less"},
        {TWO_BY_TWO(NZ_CSR, INTS(0, 1, 1), INTS(0, 1), .base = 0), "cover 1 entries"},
        {TWO_BY_TWO(NZ_CSR, INTS(0, 1, 2), INTS(1, 2), .base = 1), "not the base"},
        {TWO_BY_TWO(NZ_CSC, INTS(7, 9), INTS(1, 1, 3), .base = 1), "entry 0, at (7, 2)"},
        {TWO_BY_TWO(NZ_COO, INTS(1, 0), INTS(1, 1), .base = 1), "entry 1, at (0, 1)"},
        {TWO_BY_TWO(NZ_COO, zeros, wraps, .index_type = NZ_INT64), "at (0, 4294967296)"},
        {TWO_BY_TWO(NZ_COO, least, least, NZ_INT64, .base = 1), "entry 1"},
        {TWO_BY_TWO(NZ_COO, INTS(0, 2), INTS(0, 0), .batch = 2), "entry 1, at (2, 0)"},
        {TWO_BY_TWO(NZ_COO, zeros, zeros, .batch = 3), "equal shares"},
        {TWO_BY_TWO(NZ_COO, zeros, zeros, .batch_start = zeros), "batch_start"},
        {TWO_BY_TWO(NZ_COO, zeros, zeros, .blocks = {2, 2}), "only BSR"},
        {TWO_BY_TWO(NZ_COO, zeros, zeros, .reserved = {1}), "reserved"},
        {TWO_BY_TWO(NZ_CSC, INTS(0, 0), INTS(0, 1, 2), .symmetry = NZ_SYMMETRIC,
                    .triangle = NZ_LOWER),
         "at (0, 1), lies outside the lower triangle"},
    };
    nz_context *ctx = test_context(NULL);
    for (size_t k = 0; k < sizeof cases / sizeof *cases; k++)
        assert_refused(ctx, cases[k].in, NZ_ERR_INVALID, cases[k].cause);
    assert_refused(ctx, TWO_BY_TWO(NZ_BSR, zeros, zeros, .blocks = {3, 1}), NZ_ERR_SHAPE, "tile");
    assert_refused(ctx, (nz_indices){NZ_COO, INT32_MAX, 1, 2, zeros, zeros, .base = 0},
                   NZ_ERR_LIMIT, "2^31");
    test_context_close(ctx);
}

/* Five entries in four cells, which make [[4, 1], [2, 3]]. */
static const int32_t offsets[] = {0, 3, 5}, columns[] = {1, 0, 0, 1, 0};
static const double numbers[] = {1, 1, 3, 3, 2};

/* A pattern made on a GPU serves a CPU context once its matrix has been copied to the host. */
static void a_host_copy_needs_no_gpu(void **state)
{
    (void)state;
    nz_context *ctx = test_context(NULL), *cpu = NULL;
    nz_sparse *a = NULL, *copy = NULL;
    double dense[4] = {4, 1, 2, 3}, back[4];
    assert_ok(ctx, nz_sparse_from_dense(ctx, nz_row_major(NZ_CPU, NZ_FLOAT64, 2, 2, dense), &a));
    assert_ok(cpu, nz_context_create(NULL, &cpu));
    nz_dense view = nz_row_major(NZ_CPU, NZ_FLOAT64, 2, 2, back);
    assert_status(cpu, test_device() == NZ_CPU ? NZ_OK : NZ_ERR_INVALID,
                  nz_sparse_to_dense(cpu, a, view));
    assert_ok(ctx, nz_sparse_copy(ctx, a, NZ_CPU, &copy));
    nz_sparse_destroy(a);
    assert_ok(cpu, nz_sparse_to_dense(cpu, copy, view));
    assert_memory_equal(back, dense, sizeof dense);
    nz_sparse_destroy(copy);
    test_context_close(cpu);
    test_context_close(ctx);
}

typedef struct {
    const nz_sparse *a;
    nz_status status;
    double values[4];
} exporter;

static void *export_by_columns(void *argument)
{
    exporter *e = argument;
    nz_context *ctx = NULL;
    e->status = nz_context_create(&(nz_context_options){.device = test_device()}, &ctx);
    if (e->status == NZ_OK)
        e->status = nz_sparse_export(ctx, e->a, &(nz_index_arrays){.format = NZ_CSC},
                                     nz_vector(NZ_CPU, NZ_FLOAT64, 4, e->values));
    nz_context_destroy(ctx);
    return NULL;
}

static void threads_may_share_a_new_matrix(void **state)
{
    (void)state;
    nz_context *ctx = test_context(NULL);
    nz_indices in = {NZ_CSR, 2, 2, 5, offsets, columns, .base = 0};
    for (int round = 0; round < test_samples(10, 20); round++) {
        nz_sparse *a = NULL;
        assert_ok(ctx, nz_sparse_create(ctx, &in, nz_vector(NZ_CPU, NZ_FLOAT64, 5, numbers), &a));
        exporter all[] = {{.a = a}, {.a = a}, {.a = a}, {.a = a}};
        test_run_threads(export_by_columns, all, sizeof *all, 4);
        for (int k = 0; k < 4; k++)
            assert_true(all[k].status == NZ_OK && all[k].values[1] == 2 && all[k].values[2] == 1);
        nz_sparse_destroy(a);
    }
    test_context_close(ctx);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(entries_come_out_sorted_and_merged),
        cmocka_unit_test(very_wide_matrices_transpose),
        cmocka_unit_test(bad_indices_are_named),
        cmocka_unit_test(a_host_copy_needs_no_gpu),
        cmocka_unit_test(threads_may_share_a_new_matrix),
    };
    return RUN_TESTS(tests);
}
