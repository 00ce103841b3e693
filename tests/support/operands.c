#include "support/operands.h"

#include "core/half.h"
#include "core/scalar.h"

#include <math.h>
#include <stdlib.h>

static bool one_in(uint64_t *seed, int64_t n)
{
    return random_below(seed, n) == 0;
}

nz_type random_type(uint64_t *seed, bool with_half)
{
    return (nz_type)random_below(seed, with_half ? NZ_STORED_TYPE_COUNT : NZ_TYPE_COUNT);
}

static double complex random_value(uint64_t *seed, nz_type type)
{
    double re = (double)(random_below(seed, 33) - 16) / 16;
    return CMPLX(re, nz_is_complex(type) ? (double)(random_below(seed, 33) - 16) / 16 : 0);
}

nz_scalar random_coefficient(uint64_t *seed, nz_type type)
{
    double complex value = one_in(seed, 2) ? !one_in(seed, 3) : 2 * random_value(seed, type);
    return nz_complex(creal(value), cimag(value));
}

int64_t random_size(uint64_t *seed, int64_t most)
{
    int64_t size = 1 + random_below(seed, most);
    if (one_in(seed, 12))
        return random_below(seed, 2);
    return size >= 12 && one_in(seed, 2) ? size / 12 * 12 : size;
}

static void encode(nz_type type, void *data, int64_t k, double complex value)
{
    if (type == NZ_FLOAT64)
        ((double *)data)[k] = creal(value);
    else if (type == NZ_FLOAT32)
        ((float *)data)[k] = (float)creal(value);
    else if (type == NZ_COMPLEX128)
        ((double complex *)data)[k] = value;
    else if (type == NZ_COMPLEX64)
        ((float complex *)data)[k] = (float complex)value;
    else
        ((uint16_t *)data)[k] =
            (type == NZ_FLOAT16 ? nz_to_float16 : nz_to_bfloat16)((float)creal(value));
}

/* Writes row-major members, or NaN if there are none. */
static void write_dense(nz_context *ctx, const double complex *values, nz_dense view)
{
    int64_t size = view.rows * view.cols, batch = NZ_MAX(view.batch, 1);
    void *raw = calloc(size * batch + 1, nz_type_size(view.type));
    for (int64_t k = 0; k < size * batch; k++)
        encode(view.type, raw, k, values ? values[k] : NAN);
    nz_dense packed = nz_row_major(NZ_CPU, view.type, view.rows, view.cols, raw);
    assert_ok(ctx, nz_dense_copy(ctx, nz_batch(packed, batch, size), view));
    free(raw);
}

static nz_device random_place(const nz_context *ctx, uint64_t *seed)
{
    return one_in(seed, 8) ? NZ_CPU : nz_context_device(ctx);
}

test_dense random_dense(nz_context *ctx, uint64_t *seed, nz_type type, int64_t rows, int64_t cols,
                        int64_t batch)
{
    test_dense dense = {.twin = reference_create(rows, cols, batch)};
    bool by_rows = one_in(seed, 2), gaps = one_in(seed, 2);
    int64_t inner = gaps && one_in(seed, 3) ? 2 : 1, skip = gaps ? random_below(seed, 3) : 0;
    int64_t outer = NZ_MAX(by_rows ? cols : rows, 1) * inner + (gaps ? random_below(seed, 5) : 0);
    int64_t member = outer * NZ_MAX(by_rows ? rows : cols, 1) + skip;
    assert_ok(ctx, nz_dense_create(ctx, random_place(ctx, seed), type, member * dense.twin.batch, 1,
                                   &dense.storage));
    write_dense(ctx, NULL, dense.storage);

    nz_dense view = nz_column_major(dense.storage.device, type, rows, cols, NULL);
    view.row_stride = by_rows ? outer : inner;
    view.col_stride = by_rows ? inner : outer;
    if (gaps && rows > 0 && one_in(seed, 4)) {
        skip += (rows - 1) * view.row_stride;
        view.row_stride = -view.row_stride;
    }
    view.data = (char *)dense.storage.data + skip * nz_type_size(type);
    dense.view = batch > 1 ? nz_batch(view, batch, member) : view;
    for (int64_t k = 0; k < rows * cols * dense.twin.batch; k++) {
        dense.twin.values[k] = random_value(seed, type);
        dense.twin.stored[k] = true;
    }
    test_dense_update(ctx, &dense);
    return dense;
}

void test_dense_update(nz_context *ctx, const test_dense *dense)
{
    write_dense(ctx, dense->twin.values, dense->view);
}

void test_dense_free(test_dense *dense)
{
    nz_dense_destroy(&dense->storage);
    reference_free(&dense->twin);
}

/* Index arrays as they grow. A line is a row or a column of cells, as the format has it. */
typedef struct {
    nz_indices indices;
    bool by_columns, untidy;
    uint64_t mirror_seed; /* not 0 if the pattern is symmetric */
    int64_t *line, *across, *offsets, *place;
    int64_t offset_count, value_count;
} draft;

static int32_t random_divisor(uint64_t *seed, int64_t size)
{
    int32_t divisor = (int32_t)(1 + random_below(seed, one_in(seed, 4) ? 16 : 4));
    while (size % divisor)
        divisor--;
    return divisor;
}

static draft draw_format(uint64_t *seed, const sparse_recipe *recipe)
{
    draft d = {.indices = {.rows = recipe->rows, .cols = recipe->cols, .blocks = {1, 1, false}}};
    nz_format format = (nz_format)random_below(seed, NZ_BSC + 1);
    format = d.indices.format = !recipe->blocks.rows ? format : format % 2 ? NZ_BSR : NZ_BSC;
    d.indices.index_type = (nz_index_type)random_below(seed, 2);
    d.indices.base = one_in(seed, 4);
    d.by_columns = format == NZ_CSC || format == NZ_BSC;
    d.untidy = one_in(seed, 3);
    if (format == NZ_BSR || format == NZ_BSC) {
        d.indices.blocks.rows = random_divisor(seed, recipe->rows);
        d.indices.blocks.cols = random_divisor(seed, recipe->cols);
        d.indices.blocks.column_major = one_in(seed, 2);
        if (recipe->cols % d.indices.blocks.rows == 0 && one_in(seed, 2))
            d.indices.blocks.cols = d.indices.blocks.rows;
    }
    if (recipe->blocks.rows)
        d.indices.blocks.rows = recipe->blocks.rows, d.indices.blocks.cols = recipe->blocks.cols;
    return d;
}

static void draw_symmetry(uint64_t *seed, draft *d)
{
    nz_indices *in = &d->indices;
    if (in->rows != in->cols || in->blocks.rows != in->blocks.cols || one_in(seed, 4))
        return;
    d->mirror_seed = random_bits(seed) | 1;
    if (in->format == NZ_BSR || in->format == NZ_BSC || one_in(seed, 3))
        return;
    in->triangle = one_in(seed, 2) ? NZ_LOWER : NZ_UPPER;
    in->symmetry = one_in(seed, 2) ? NZ_SYMMETRIC : NZ_HERMITIAN;
}

static bool lies_outside(nz_triangle triangle, int64_t i, int64_t j)
{
    return triangle == NZ_LOWER ? i < j : triangle == NZ_UPPER && i > j;
}

/* A cell and its mirror image draw the same number. */
static bool is_drawn_symmetric(const draft *d, double density, int64_t line, int64_t across)
{
    uint64_t seed = d->mirror_seed + NZ_MIN(line, across) * d->indices.rows + NZ_MAX(line, across);
    return random_uniform(&seed, 0, 1) < density &&
           !lies_outside(d->indices.triangle, d->by_columns ? across : line,
                         d->by_columns ? line : across);
}

static void add_cell(draft *d, const reference *twin, int64_t member, int64_t line, int64_t across)
{
    nz_blocks blocks = d->indices.blocks;
    int64_t top = (d->by_columns ? across : line) * blocks.rows;
    int64_t left = (d->by_columns ? line : across) * blocks.cols;
    d->line[d->indices.entries] = line;
    d->across[d->indices.entries++] = across;
    for (int32_t k = 0; k < blocks.rows * blocks.cols; k++) {
        int32_t i = blocks.column_major ? k % blocks.rows : k / blocks.cols;
        int32_t j = blocks.column_major ? k / blocks.rows : k % blocks.cols;
        d->place[d->value_count++] = reference_at(twin, member, top + i, left + j);
    }
}

static void draw_member(uint64_t *seed, draft *d, const test_sparse *sparse, int64_t member)
{
    nz_blocks blocks = d->indices.blocks;
    int64_t thick = d->by_columns ? blocks.cols : blocks.rows;
    int64_t wide = d->by_columns ? blocks.rows : blocks.cols;
    int64_t lines = (d->by_columns ? d->indices.cols : d->indices.rows) / thick;
    int64_t length = (d->by_columns ? d->indices.rows : d->indices.cols) / wide;
    int64_t first = d->indices.entries;
    d->offsets[d->offset_count++] = 0;
    for (int64_t line = 0; line < lines; line++) {
        double density = one_in(seed, 40) ? 1 : one_in(seed, 10) ? 0 : sparse->recipe.density;
        for (int64_t k = 0; k < length; k++) {
            int64_t across = d->untidy ? (length - 1 - k + line) % length : k;
            bool diagonal =
                across * wide < (line + 1) * thick && line * thick < (across + 1) * wide;
            bool drawn = d->mirror_seed
                             ? is_drawn_symmetric(d, sparse->recipe.density, line, across)
                             : random_uniform(seed, 0, 1) < density;
            if (!drawn && !(diagonal && sparse->recipe.dominant))
                continue;
            for (int copies = 1 + (d->untidy && one_in(seed, 4)); copies > 0; copies--)
                add_cell(d, &sparse->twin, member, line, across);
        }
        d->offsets[d->offset_count++] = d->indices.entries - first;
    }
}

/* Rewrites an array with the pattern's base and index type. */
static const void *finish_indices(const nz_indices *indices, int64_t *array, int64_t count)
{
    for (int64_t k = 0; k < count; k++) {
        array[k] += indices->base;
        int32_t narrow = (int32_t)array[k];
        if (indices->index_type == NZ_INT32)
            memcpy((char *)array + k * sizeof narrow, &narrow, sizeof narrow);
    }
    return array;
}

nz_dense placed_indices(nz_context *ctx, nz_device device, const void *array, int64_t count)
{
    nz_dense copy;
    assert_ok(ctx, nz_dense_create(ctx, device, NZ_FLOAT64, count, 1, &copy));
    assert_ok(ctx, nz_dense_copy(ctx, nz_vector(NZ_CPU, NZ_FLOAT64, count, array), copy));
    return copy;
}

/* Half of all patterns are made on the context's device. */
static nz_pattern *create_pattern(nz_context *ctx, draft d, const void *line, const void *across)
{
    nz_indices *in = &d.indices;
    in->device = in->entries % 2 ? nz_context_device(ctx) : NZ_CPU;
    nz_dense major =
        placed_indices(ctx, in->device, line, in->format == NZ_COO ? in->entries : d.offset_count);
    nz_dense minor = placed_indices(ctx, in->device, across, in->entries);
    in->row = (d.by_columns ? minor : major).data;
    in->col = (d.by_columns ? major : minor).data;
    nz_pattern *pattern = NULL;
    assert_ok(ctx, nz_pattern_create(ctx, in, &pattern));
    nz_dense_destroy(&major);
    nz_dense_destroy(&minor);
    return pattern;
}

static nz_pattern *draw_pattern(nz_context *ctx, uint64_t *seed, test_sparse *sparse)
{
    const sparse_recipe *recipe = &sparse->recipe;
    int64_t members = recipe->own_patterns ? sparse->twin.batch : 1;
    int64_t most = 2 * (recipe->rows + 1) * (recipe->cols + 1) * members;
    draft d = draw_format(seed, recipe);
    if (recipe->any_symmetry)
        draw_symmetry(seed, &d);
    sparse->triangle = d.indices.triangle;
    sparse->hermitian = d.indices.symmetry == NZ_HERMITIAN;
    d.line = malloc((3 * most + members + 1) * sizeof *d.line);
    d.across = d.line + most;
    d.offsets = d.across + most;
    d.place = sparse->place = malloc(most * sizeof *d.place);
    int64_t *batch_start = d.offsets + most;
    for (int64_t member = 0; member < members; member++) {
        batch_start[member] = d.indices.entries;
        draw_member(seed, &d, sparse, member);
    }
    batch_start[members] = d.indices.entries;
    if (members > 1) {
        d.indices.batch = members;
        d.indices.batch_start = batch_start;
    }

    const void *across = finish_indices(&d.indices, d.across, d.indices.entries);
    const void *line = d.indices.format == NZ_COO
                           ? finish_indices(&d.indices, d.line, d.indices.entries)
                           : finish_indices(&d.indices, d.offsets, d.offset_count);
    nz_pattern *pattern = create_pattern(ctx, d, line, across);
    assert_int_equal(nz_pattern_describe(pattern).entries, d.value_count);
    free(d.line);
    return pattern;
}

void reference_mirror(reference *r, const test_sparse *sparse)
{
    for (int64_t k = 0; sparse->triangle != NZ_BOTH && k < r->batch * r->rows * r->cols; k++) {
        const int64_t member = k / r->cols / r->rows, i = k / r->cols % r->rows, j = k % r->cols;
        const int64_t image = reference_at(r, member, j, i);
        if (!lies_outside(sparse->triangle, i, j))
            continue;
        r->values[k] = sparse->hermitian ? conj(r->values[image]) : r->values[image];
        r->stored[k] = r->stored[image];
    }
}

static void draw_values(nz_context *ctx, uint64_t *seed, test_sparse *sparse)
{
    reference *twin = &sparse->twin;
    int64_t entries = sparse->values.rows, sets = NZ_MAX(sparse->values.batch, 1);
    double small = exp2(-ceil(log2(4.0 * (double)NZ_MAX(twin->cols, 1))));
    double complex *values = calloc(entries * sets + 1, sizeof *values);
    memset(twin->values, 0, twin->rows * twin->cols * twin->batch * sizeof *values);
    for (int64_t k = 0; k < entries * sets; k++) {
        int64_t place = sparse->place[k % entries] + k / entries * twin->rows * twin->cols;
        values[k] = random_value(seed, sparse->recipe.type);
        if (sparse->recipe.dominant && place / twin->cols % twin->rows == place % twin->cols)
            values[k] += 3;
        else if (sparse->recipe.dominant)
            values[k] *= small;
        twin->values[place] += values[k];
        twin->stored[place] = true;
    }
    reference_mirror(twin, sparse);
    write_dense(ctx, values, sparse->values);
    free(values);
}

test_sparse random_sparse(nz_context *ctx, uint64_t *seed, sparse_recipe recipe)
{
    test_sparse sparse = {.twin = reference_create(recipe.rows, recipe.cols, recipe.batch),
                          .recipe = recipe};
    nz_pattern *pattern = draw_pattern(ctx, seed, &sparse);
    int64_t entries = nz_pattern_describe(pattern).entries;
    int64_t sets = recipe.own_patterns ? 1 : sparse.twin.batch;
    assert_ok(ctx, nz_dense_create(ctx, random_place(ctx, seed), recipe.type, entries, sets,
                                   &sparse.values));
    sparse.values.cols = 1;
    sparse.values.batch = sets;
    sparse.values.batch_stride = entries;
    draw_values(ctx, seed, &sparse);
    nz_ownership ownership = one_in(seed, 2) ? NZ_COPY : NZ_BORROW;
    assert_ok(ctx, nz_sparse_on_pattern(ctx, pattern, sparse.values, ownership, &sparse.matrix));
    nz_pattern_destroy(pattern);
    return sparse;
}

void test_sparse_redraw(nz_context *ctx, uint64_t *seed, test_sparse *sparse)
{
    draw_values(ctx, seed, sparse);
    assert_ok(ctx, nz_sparse_set_values(ctx, sparse->matrix, sparse->values));
}

void test_sparse_free(test_sparse *sparse)
{
    nz_sparse_destroy(sparse->matrix);
    nz_dense_destroy(&sparse->values);
    reference_free(&sparse->twin);
    free(sparse->place);
}
