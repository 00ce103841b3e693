/* Reading and reshaping the benchmark's matrices. */
#include "library.h"
#include "problem.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

csr csr_create(int n, int entries, bool is_complex)
{
    csr a = {.n = n, .is_complex = is_complex};
    a.start = allocate((size_t)n + 2, sizeof *a.start);
    a.col = allocate(entries, sizeof *a.col);
    a.value = allocate(entries, scalar_bytes(&a));
    return a;
}

void csr_destroy(csr *a)
{
    free(a->start);
    free(a->col);
    free(a->value);
    *a = (csr){0};
}

static void copy_value(const csr *from, size_t k, csr *to, size_t place)
{
    size_t parts = from->is_complex ? 2 : 1;
    for (size_t part = 0; part < parts; part++)
        to->value[parts * place + part] = from->value[parts * k + part];
}

csr csr_transpose(const csr *a)
{
    csr t = csr_create(a->n, entry_count(a), a->is_complex);
    for (int k = 0; k < entry_count(a); k++)
        t.start[a->col[k] + 2]++;
    for (int i = 0; i < a->n; i++)
        t.start[i + 2] += t.start[i + 1];
    for (int i = 0; i < a->n; i++) {
        for (int k = a->start[i]; k < a->start[i + 1]; k++) {
            int place = t.start[a->col[k] + 1]++;
            t.col[place] = i;
            copy_value(a, k, &t, place);
        }
    }
    return t;
}

csr csr_upper_triangle(const csr *a, bool store_every_diagonal)
{
    csr upper = csr_create(a->n, entry_count(a) + a->n, a->is_complex);
    for (int i = 0, place = 0; i < a->n; upper.start[++i] = place) {
        int k = a->start[i], end = a->start[i + 1];
        while (k < end && a->col[k] < i)
            k++;
        if (store_every_diagonal && (k == end || a->col[k] != i))
            upper.col[place++] = i;
        for (; k < end; k++, place++) {
            upper.col[place] = a->col[k];
            copy_value(a, k, &upper, place);
        }
    }
    return upper;
}

static csr create_checked(int64_t rows, int64_t cols, int64_t entries, bool is_complex)
{
    if (rows != cols || rows < 1)
        fail("not a square matrix");
    if (entries < 0 || entries > INT_MAX - rows)
        fail("too large for 32-bit indices");
    return csr_create((int)rows, (int)entries, is_complex);
}

static void read_array(FILE *file, void *data, size_t count, size_t size)
{
    if (fread(data, size, count, file) != count)
        fail("the file is cut short");
}

static csr read_workload(const char *path)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        fail("cannot open the file");
    int64_t header[4];
    read_array(file, header, 4, sizeof *header);
    csr a = create_checked(header[0], header[1], header[2], header[3]);
    read_array(file, a.start, (size_t)a.n + 1, sizeof *a.start);
    read_array(file, a.col, header[2], sizeof *a.col);
    read_array(file, a.value, header[2], scalar_bytes(&a));
    (void)fclose(file);
    return a;
}

/* On one thread, so that no idle team of ours spins beside a peer's. */
static csr read_matrix_market(const char *path)
{
    nz_context *ctx = open_context((nz_context_options){.threads = 1});
    nz_sparse *matrix = NULL;
    require(ctx, nz_read_sparse(ctx, NULL, path, &matrix));
    nz_pattern_info info = nz_pattern_describe(nz_sparse_pattern(matrix));
    nz_type type = nz_sparse_values(matrix).type;
    csr a = create_checked(info.rows, info.cols, info.nnz, type == NZ_COMPLEX128);
    int64_t *start = allocate(info.rows + 1, sizeof *start), *col = allocate(info.nnz, sizeof *col);
    require(ctx,
            nz_sparse_to_csr(ctx, matrix, start, col, nz_vector(NZ_CPU, type, info.nnz, a.value)));
    for (int i = 0; i <= a.n; i++)
        a.start[i] = (int)start[i];
    for (int k = 0; k < info.nnz; k++)
        a.col[k] = (int)col[k];
    free(start);
    free(col);
    nz_sparse_destroy(matrix);
    nz_context_destroy(ctx);
    return a;
}

csr csr_read(const char *path)
{
    const char *extension = strrchr(path, '.');
    return extension && !strcmp(extension, ".csr") ? read_workload(path) : read_matrix_market(path);
}
