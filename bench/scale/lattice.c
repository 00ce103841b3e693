#include "lattice.h"

#include <math.h>
#include <stdlib.h>
#include <sys/mman.h>

const family families[] = {
    {"cloth", 2e5, 2, DIFFUSION, 3, true, 0},
    {"grid2d", 1e6, 2, DIFFUSION, 1, false, 0},
    {"grid3d", 1e6, 3, DIFFUSION, 1, false, 0},
    {"network", 2.2e5, 2, DIFFUSION, 3, false, 0.4},
    {"solid", 1e5, 3, DIFFUSION, 3, true, 0},
    {"kkt", 1.6e5, 2, CONTROL, 1, false, 0},
    {"kkt3d", 6.4e4, 3, CONTROL, 1, false, 0},
    {"helmholtz", 4.9e5, 2, HELMHOLTZ, 1, false, 0},
    {"flow2d", 5e5, 2, FLOW, 1, true, 0},
    {"flow3d", 2.6e5, 3, FLOW, 1, false, 0},
    {"scrambled", 1.1e5, 3, SCRAMBLED, 1, false, 0},
    {"circuit", 5e5, 2, FLOW, 1, false, 0.4},
    {0},
};

double noise(int64_t i, int64_t j)
{
    uint64_t z = (uint64_t)i * 0x9e3779b97f4a7c15 + (uint64_t)j;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return (double)(z >> 11) * 0x1p-53;
}

static double symmetric_noise(int64_t i, int64_t j)
{
    return i < j ? noise(i, j) : noise(j, i);
}

lattice lattice_at_scale(const family *kind, double scale)
{
    int64_t side = llround(fmax(pow(kind->points * scale, 1.0 / kind->dimensions), 2));
    int64_t points = side * side * (kind->dimensions == 3 ? side : 1);
    return (lattice){kind, side, points, points * (kind->physics == CONTROL ? 3 : kind->unknowns)};
}

static void append(row *r, int64_t col, double complex value)
{
    r->col[r->length] = col;
    r->value[r->length++] = value;
}

/* The point one step along each axis in the set `axes`, forward or back; -1 if no edge leads there.
 */
static int64_t neighbour(const lattice *l, int64_t point, int axes, int direction)
{
    int64_t other = point, stride = 1;
    for (int rest = axes; rest; rest >>= 1, stride *= l->side) {
        int64_t place = point / stride % l->side + direction;
        if (rest & 1 && (place < 0 || place == l->side))
            return -1;
        other += (rest & 1) * direction * stride;
    }
    bool oblique = axes & (axes - 1);
    bool missing = (oblique && !l->family->simplices) ||
                   (axes && symmetric_noise(-point, -other) < l->family->gaps);
    return missing ? -1 : other;
}

/* Appends row i of a weighted Laplacian with a small mass, from column `first` on. */
static void laplacian_row(const lattice *l, int64_t i, int64_t first, row *r)
{
    const family *f = l->family;
    int sets = 1 << f->dimensions, diagonal = 0;
    double sum = 1e-3;
    for (int step = 1 - sets; step < sets; step++) {
        int64_t point = neighbour(l, i / f->unknowns, abs(step), step < 0 ? -1 : 1);
        for (int64_t j = point * f->unknowns; point >= 0 && j < (point + 1) * f->unknowns; j++) {
            double drift = f->physics == FLOW && j < i ? 4 * noise(i, j) : 0;
            double weight = j == i ? 0 : 0.5 + symmetric_noise(i, j) + drift;
            diagonal = j == i ? r->length : diagonal;
            append(r, first + j, -weight);
            sum += weight;
        }
    }
    r->value[diagonal] = f->physics == HELMHOLTZ ? sum - 0.1 + 0.005 * I : sum;
}

/* The saddle point [H1 0 L; 0 H2 -I; L -I 0]. */
static void control_row(const lattice *l, int64_t i, row *r)
{
    int64_t n = l->points;
    if (i < 2 * n)
        append(r, i, (i < n ? 1 : 1e-2) * (0.5 + noise(i, i)));
    if (i < n || i >= 2 * n)
        laplacian_row(l, i % n, i < n ? 2 * n : 0, r);
    if (i >= n)
        append(r, i < 2 * n ? i + n : i - n, -1);
}

/* No dominance, an unsymmetric pattern, shuffled rows and wild units. */
static void scrambled_row(const lattice *l, int64_t place, row *r)
{
    const int64_t prime = 2147483647;
    int64_t i = place * prime % l->rows;
    row plain = {0};
    laplacian_row(l, i, 0, &plain);
    for (int k = 0; k < plain.length; k++) {
        int64_t j = plain.col[k];
        double value = j == i ? 2 + noise(i, j) : 3.5 * (noise(i, j) - 0.5);
        if (j == i || noise(j, -i) < 0.8)
            append(r, j, value * pow(10, 12 * (noise(i, -1) + noise(-1, j) - 1)));
    }
}

void lattice_row(const void *matrix, int64_t i, row *out)
{
    const lattice *l = matrix;
    out->length = 0;
    if (l->family->physics == CONTROL)
        control_row(l, i, out);
    else if (l->family->physics == SCRAMBLED)
        scrambled_row(l, i, out);
    else
        laplacian_row(l, i, 0, out);
}

static void *map(int64_t bytes)
{
    void *data = mmap(NULL, bytes + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED)
        fail("out of memory");
    (void)madvise(data, bytes, MADV_HUGEPAGE);
    return data;
}

static void store(void *values, nz_type type, int64_t p, double complex value)
{
    if (type == NZ_COMPLEX128)
        ((double complex *)values)[p] = value;
    else if (type == NZ_FLOAT64)
        ((double *)values)[p] = creal(value);
    else
        ((float *)values)[p] = (float)creal(value);
}

nz_sparse *matrix_from_rows(nz_context *ctx, nz_type type, int64_t rows, int64_t cols,
                            row_maker *make, const void *matrix)
{
    int64_t index_size = sizeof(int64_t), value_size = (int64_t)nz_type_size(type);
    int64_t *start = map((rows + 1) * index_size);
    row r;
#pragma omp parallel for private(r)
    for (int64_t i = 0; i < rows; i++) {
        make(matrix, i, &r);
        start[i + 1] = r.length;
    }
    for (int64_t i = 0; i < rows; i++)
        start[i + 1] += start[i];
    int64_t entries = start[rows], *col = map(entries * index_size);
    void *values = map(entries * value_size);
#pragma omp parallel for private(r)
    for (int64_t i = 0; i < rows; i++) {
        make(matrix, i, &r);
        for (int k = 0; k < r.length; k++) {
            col[start[i] + k] = r.col[k];
            store(values, type, start[i] + k, r.value[k]);
        }
    }
    nz_sparse *a = NULL;
    nz_indices indices = {NZ_CSR, rows, cols, entries, start, col, .index_type = NZ_INT64};
    require(ctx, nz_sparse_create(ctx, &indices, nz_vector(NZ_CPU, type, entries, values), &a));
    munmap(start, (rows + 1) * index_size + 1);
    munmap(col, entries * index_size + 1);
    munmap(values, entries * value_size + 1);
    return a;
}
