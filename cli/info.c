/* nz info: what a matrix is like. */
#include "commands.h"
#include "progress.h"

#include <math.h>
#include <string.h>

typedef struct facts {
    int64_t rows, cols, nnz;
    const char *field, *symmetry;
    bool symmetric_pattern;
    double norm;
} facts;

/* The place of an entry, or -1. */
static int64_t find(const entries *e, int64_t row, int64_t col)
{
    int64_t low = e->start[row], high = e->start[row + 1];
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (e->col[middle] < col)
            low = middle + 1;
        else
            high = middle;
    }
    return low < e->start[row + 1] && e->col[low] == col ? low : -1;
}

/* From the values, whatever the banner says. A stored zero needs no mirror image. */
static void find_symmetry(const entries *e, facts *f)
{
    bool square = e->rows == e->cols, symmetric = square, hermitian = square, skew = square;
    f->symmetric_pattern = square;
    for (int64_t row = 0; square && row < e->rows; row++) {
        for (int64_t k = e->start[row]; k < e->start[row + 1]; k++) {
            int64_t mirror = find(e, e->col[k], row);
            double complex value = entry_value(e, k),
                           image = mirror < 0 ? 0 : entry_value(e, mirror);
            f->symmetric_pattern &= mirror >= 0;
            symmetric &= value == image || mirror == k;
            hermitian &= value == conj(image);
            skew &= value == -image;
        }
    }
    f->symmetry = symmetric   ? "symmetric"
                  : hermitian ? "hermitian"
                  : skew      ? "skew-symmetric"
                              : "general";
}

static facts describe(const entries *e, double norm)
{
    facts f = {.rows = e->rows, .cols = e->cols, .nnz = e->count, .norm = norm};
    f.field = is_complex(e->values.type) ? "complex" : "real";
    find_symmetry(e, &f);
    return f;
}

static void print_json(FILE *out, const request *r, const outcome *o, const facts *f)
{
    json_begin(out, o);
    json_string(out, "file", r->matrix);
    json_count(out, "rows", f->rows);
    json_count(out, "cols", f->cols);
    json_count(out, "nnz", f->nnz);
    json_number(out, "frobenius_norm", f->norm);
    json_string(out, "field", f->field);
    json_string(out, "symmetry", f->symmetry);
    json_literal(out, "symmetric_pattern",
                 !f->field              ? "null"
                 : f->symmetric_pattern ? "true"
                                        : "false");
    json_end(out);
}

static void print_summary(FILE *out, const request *r, const facts *f)
{
    fprintf(out, "rows            %s\n", grouped(f->rows).text);
    fprintf(out, "columns         %s\n", grouped(f->cols).text);
    fprintf(out, "entries         %s, %s\n", grouped(f->nnz).text, f->field);
    fprintf(out, "Frobenius norm  %.12g\n", f->norm);
    fprintf(out, "symmetry        %s%s\n", f->symmetry,
            f->symmetric_pattern && strcmp(f->symmetry, "general") == 0
                ? ", with a symmetric pattern"
                : "");
    if (r->output)
        fprintf(out, "picture         %s\n", r->output);
}

void run_info(const request *r, FILE *out, outcome *o)
{
    nz_context *ctx = NULL;
    nz_sparse *a = NULL;
    entries e = {0};
    facts f = {.rows = -1, .cols = -1, .nnz = -1, .norm = NAN};

    bool ok = o->status == NZ_OK && open_context(o, r, NZ_CPU, &ctx) &&
              note(o, ctx, nz_read_sparse(ctx, NULL, r->matrix, &a)) &&
              entries_create(o, ctx, a, &e) &&
              note(o, ctx, nz_dense_norm(ctx, e.values, NZ_NORM_TWO, &f.norm));
    if (ok)
        f = describe(&e, f.norm);
    progress_erase();
    ok = ok && (!r->output || write_spy(o, ctx, &e, r->output));
    if (r->json)
        print_json(out, r, o, &f);
    else if (ok)
        print_summary(out, r, &f);

    entries_destroy(&e);
    nz_sparse_destroy(a);
    nz_context_destroy(ctx);
}
