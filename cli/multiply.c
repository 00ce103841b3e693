/* nz multiply: the product of two sparse matrices. */
#include "commands.h"
#include "progress.h"

#include <math.h>

typedef struct product {
    nz_context *ctx;
    nz_sparse *a, *b, *c;
    int64_t rows, cols, nnz;
    double ms;
} product;

/* Makes a real matrix complex if the other one is. */
static bool match_type(outcome *o, nz_context *ctx, nz_sparse **matrix, const nz_sparse *other)
{
    nz_type type = nz_sparse_values(other).type;
    if (!is_complex(type) || is_complex(nz_sparse_values(*matrix).type))
        return true;
    nz_sparse *promoted = NULL;
    bool ok = convert_sparse(o, ctx, type, *matrix, &promoted);
    nz_sparse_destroy(*matrix);
    *matrix = promoted;
    return ok;
}

static bool read_factors(outcome *o, const request *r, product *p)
{
    nz_read_options options = {.single_precision = r->precision == PRECISION_SINGLE};
    if (!open_context(o, r, r->device == DEVICE_CUDA ? NZ_CUDA : NZ_CPU, &p->ctx) ||
        !note(o, p->ctx, nz_read_sparse(p->ctx, &options, r->matrix, &p->a)) ||
        !note(o, p->ctx, nz_read_sparse(p->ctx, &options, r->rhs, &p->b)))
        return false;
    nz_pattern_info a = nz_pattern_describe(nz_sparse_pattern(p->a));
    nz_pattern_info b = nz_pattern_describe(nz_sparse_pattern(p->b));
    if (b.rows != a.cols)
        return refuse(o, NZ_ERR_INVALID,
                      "B needs %lld rows, as A has columns, but %s is %lld by %lld",
                      (long long)a.cols, r->rhs, (long long)b.rows, (long long)b.cols);
    p->rows = a.rows;
    p->cols = b.cols;
    return match_type(o, p->ctx, &p->a, p->b) && match_type(o, p->ctx, &p->b, p->a);
}

static bool multiply(outcome *o, product *p, bool count_only)
{
    const nz_op none = NZ_OP_NONE;
    double start = now_ms();
    nz_status status = count_only
                           ? nz_sparse_multiply_count(p->ctx, none, p->a, none, p->b, NULL, &p->nnz)
                           : nz_sparse_multiply(p->ctx, nz_real(1), none, p->a, none, p->b,
                                                nz_real(0), NULL, &p->c);
    if (!note(o, p->ctx, status) || !note(o, p->ctx, nz_context_wait(p->ctx)))
        return false;
    p->ms = now_ms() - start;
    if (p->c)
        p->nnz = nz_pattern_describe(nz_sparse_pattern(p->c)).nnz;
    return true;
}

static void print_json(FILE *out, const request *r, const outcome *o, const product *p)
{
    json_begin(out, o);
    json_string(out, "file", r->matrix);
    json_string(out, "rhs", r->rhs);
    json_count(out, "rows", p->rows);
    json_count(out, "cols", p->cols);
    json_count(out, "nnz", p->nnz);
    json_string(out, "device", r->device == DEVICE_CUDA ? "cuda" : "cpu");
    json_number(out, "multiply_ms", p->ms);
    json_end(out);
}

static void print_summary(FILE *out, const request *r, const product *p)
{
    fprintf(out, "rows            %s\n", grouped(p->rows).text);
    fprintf(out, "columns         %s\n", grouped(p->cols).text);
    fprintf(out, "entries         %s\n", grouped(p->nnz).text);
    fprintf(out, "%-15s %s\n", r->output ? "multiplied in" : "counted in", duration(p->ms).text);
    fprintf(out, "product         %s\n", r->output ? r->output : "not computed; ask with -o C.mtx");
}

void run_multiply(const request *r, FILE *out, outcome *o)
{
    product p = {.rows = -1, .cols = -1, .nnz = -1, .ms = NAN};
    bool ok = o->status == NZ_OK && read_factors(o, r, &p) && multiply(o, &p, !r->output);
    if (ok && r->output) {
        defer_interrupts();
        ok = note(o, p.ctx, nz_write_sparse(p.ctx, r->output, p.c));
        deliver_interrupts();
    }
    progress_erase();
    if (r->json)
        print_json(out, r, o, &p);
    else if (ok)
        print_summary(out, r, &p);

    nz_sparse_destroy(p.a);
    nz_sparse_destroy(p.b);
    nz_sparse_destroy(p.c);
    nz_context_destroy(p.ctx);
}
