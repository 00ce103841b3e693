/* Compares the orderings with CHOLMOD's analysis by METIS: time, fill, flops and tree height.
 *
 *   ordering [-t THREADS] [-r REPEATS] [-m METHODS] [-s SEED] FILE...
 *
 * Files are METIS .graph files without weights, or matrices, whose pattern is made symmetric.
 * METHODS has d for dissection, a for AMD and m for METIS. With a seed, vertices are shuffled.
 * CHOLMOD counts the fill of every method; only METIS's time includes that count. */
#include "ordering/ordering.h"
#include "driver/failure.h"
#include "driver/problem.h"

#include <cholmod.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

typedef struct {
    int threads, repeats;
    const char *methods;
    long seed;
} settings;

typedef struct {
    double wall_ms, cpu_ms;
} timing;

static void expect(bool condition, const char *failure)
{
    if (!condition)
        fail("%s", failure);
}

static cholmod_sparse *new_pattern(int64_t n, int64_t entries, cholmod_common *common)
{
    cholmod_sparse *a = cholmod_allocate_sparse((size_t)n, (size_t)n, (size_t)entries, false, true,
                                                0, CHOLMOD_PATTERN, common);
    expect(a, "out of memory");
    return a;
}

static cholmod_sparse *read_matrix(const char *path, cholmod_common *common)
{
    csr matrix = csr_read(path);
    cholmod_sparse *a = new_pattern(matrix.n, entry_count(&matrix), common);
    memcpy(a->p, matrix.start, (a->ncol + 1) * sizeof *matrix.start);
    memcpy(a->i, matrix.col, entry_count(&matrix) * sizeof *matrix.col);
    csr_destroy(&matrix);
    return a;
}

static char *next_line(FILE *file, char **line, size_t *size)
{
    do
        expect(getline(line, size, file) >= 0, "the file is cut short");
    while (**line == '%');
    return *line;
}

static cholmod_sparse *read_graph(const char *path, cholmod_common *common)
{
    FILE *file = fopen(path, "r");
    expect(file, "cannot open the file");
    char *line = NULL;
    size_t size = 0;
    char *at = next_line(file, &line, &size);
    long n = strtol(at, &at, 10), entries = 2 * strtol(at, &at, 10);
    expect(strtol(at, &at, 10) == 0, "weighted .graph files are not read");
    cholmod_sparse *a = new_pattern(n, entries, common);
    int *start = a->p, *row = a->i, count = 0;
    for (long v = 0; v < n; v++) {
        at = next_line(file, &line, &size);
        for (long u; count < entries && (u = strtol(at, &at, 10)) > 0;)
            row[count++] = (int)u - 1;
        start[v + 1] = count;
    }
    free(line);
    (void)fclose(file);
    return a;
}

static void shuffle(cholmod_sparse *a, long seed, cholmod_common *common)
{
    int n = (int)a->ncol, *label = allocate(a->ncol, sizeof *label);
    srand48(seed);
    for (int v = 0; v < n; v++) {
        long other = lrand48() % (v + 1);
        label[v] = label[other];
        label[other] = v;
    }
    for (int turn = 0; turn < 2; turn++) {
        cholmod_sparse *next = cholmod_ptranspose(a, 0, label, NULL, 0, common), old = *a;
        expect(next, "out of memory");
        *a = *next;
        *next = old;
        cholmod_free_sparse(&next, common);
    }
    free(label);
}

/* Both triangles, without the diagonal. */
static cholmod_sparse *load(const char *path, long seed, cholmod_common *common)
{
    cholmod_sparse *a = (strstr(path, ".graph") ? read_graph : read_matrix)(path, common);
    expect(cholmod_check_sparse(a, common), "the pattern is malformed");
    if (seed)
        shuffle(a, seed, common);
    a->stype = 0;
    cholmod_sparse *transpose = cholmod_transpose(a, 0, common);
    cholmod_sparse *sum = cholmod_add(a, transpose, NULL, NULL, false, true, common);
    expect(sum, "out of memory");
    sum->stype = 1;
    cholmod_sparse *graph = cholmod_copy(sum, 0, -1, common);
    expect(graph && cholmod_sort(graph, common), "out of memory");
    graph->stype = 1;
    cholmod_free_sparse(&a, common);
    cholmod_free_sparse(&transpose, common);
    cholmod_free_sparse(&sum, common);
    return graph;
}

static timing now(void)
{
    return (timing){nz_now_ms(), 1e3 * (double)clock() / CLOCKS_PER_SEC};
}

static timing since(timing start)
{
    timing end = now();
    return (timing){end.wall_ms - start.wall_ms, end.cpu_ms - start.cpu_ms};
}

/* The best of several runs. */
static timing order_with(nz_context *ctx, char method, const cholmod_sparse *a, int repeats,
                         int32_t *order)
{
    int64_t *start = allocate(a->ncol + 1, sizeof *start);
    for (size_t v = 0; v <= a->ncol; v++)
        start[v] = ((const int *)a->p)[v];
    nz_graph graph = {(int32_t)a->ncol, start, a->i, NULL};
    timing best = {0};
    for (int k = 0; k < repeats; k++) {
        timing begin = now();
        nz_status status = (method == 'a' ? nz_order_amd : nz_order_dissection)(ctx, &graph, order);
        timing spent = since(begin);
        expect(status == NZ_OK, ctx->message);
        best = k == 0 || spent.wall_ms < best.wall_ms ? spent : best;
    }
    free(start);
    return best;
}

/* Columns on the longest path of the elimination tree. */
static int tree_height(cholmod_sparse *a, int *order, cholmod_common *common)
{
    int n = (int)a->ncol, height = 0, *parent = allocate(2 * a->ncol + 1, sizeof *parent);
    cholmod_sparse *lower = cholmod_ptranspose(a, 0, order, NULL, 0, common);
    cholmod_sparse *upper = cholmod_transpose(lower, 0, common);
    expect(upper && cholmod_etree(upper, parent, common), "out of memory");
    int *depth = parent + n;
    for (int v = n - 1; v >= 0; v--) {
        depth[v] = parent[v] < 0 ? 1 : depth[parent[v]] + 1;
        height = depth[v] > height ? depth[v] : height;
    }
    cholmod_free_sparse(&lower, common);
    cholmod_free_sparse(&upper, common);
    free(parent);
    return height;
}

static void measure(nz_context *ctx, const char *path, const settings *how, cholmod_common *common)
{
    cholmod_sparse *a = load(path, how->seed, common);
    int32_t *order = allocate(a->ncol + 1, sizeof *order);
    for (const char *method = how->methods; *method; method++) {
        bool peer = *method == 'm';
        timing spent = peer ? now() : order_with(ctx, *method, a, how->repeats, order);
        common->nmethods = 1;
        common->method[0].ordering = peer ? CHOLMOD_METIS : CHOLMOD_GIVEN;
        common->supernodal = peer ? CHOLMOD_AUTO : CHOLMOD_SIMPLICIAL;
        cholmod_factor *factor = cholmod_analyze_p(a, peer ? NULL : order, NULL, 0, common);
        expect(factor, "CHOLMOD's analysis failed");
        spent = peer ? since(spent) : spent;
        printf("%s\t%s\t%.1f\t%.1f\t%.4g\t%.4g\t%d\n", basename(path),
               peer             ? "metis"
               : *method == 'a' ? "amd"
                                : "dissection",
               spent.wall_ms, spent.cpu_ms, common->lnz, common->fl,
               tree_height(a, factor->Perm, common));
        (void)fflush(stdout);
        cholmod_free_factor(&factor, common);
    }
    free(order);
    cholmod_free_sparse(&a, common);
}

int main(int argc, char **argv)
{
    settings how = {.repeats = 1, .methods = "dm"};
    for (int option; (option = getopt(argc, argv, "t:r:m:s:")) != -1;) {
        expect(option != '?', "usage: [-t THREADS] [-r REPEATS] [-m METHODS] [-s SEED] FILE...");
        if (option == 'm')
            how.methods = optarg;
        else if (option == 's')
            how.seed = strtol(optarg, NULL, 10);
        else
            *(option == 't' ? &how.threads : &how.repeats) = (int)strtol(optarg, NULL, 10);
    }
    expect(how.repeats > 0 && !how.methods[strspn(how.methods, "dam")], "bad repeats or methods");

    nz_context *ctx = NULL;
    cholmod_common common;
    expect(nz_context_create(&(nz_context_options){.threads = how.threads}, &ctx) == NZ_OK &&
               cholmod_start(&common),
           "cannot start");
    printf("matrix\tmethod\twall_ms\tcpu_ms\tfactor_entries\tflops\theight\n");
    for (int k = optind; k < argc; k++)
        measure(ctx, argv[k], &how, &common);
    cholmod_finish(&common);
    nz_context_destroy(ctx);
    return 0;
}
