/* Any bytes as a Matrix Market file. A refusal must name the file; otherwise the sparse and the
 * dense reading must agree, with each other and with a copy that was written and read again. */
#include "fuzz.h"

#include <math.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct {
    int descriptor;
    char path[32];
} memory_file;

static memory_file file_with(const uint8_t *data, size_t size)
{
    memory_file file = {.descriptor = memfd_create("fuzz", 0)};
    require(write(file.descriptor, data, size) == (ssize_t)size);
    (void)snprintf(file.path, sizeof file.path, "/proc/self/fd/%d", file.descriptor);
    return file;
}

static bool accepted(nz_context *ctx, nz_status status, const char *path)
{
    require(status == NZ_OK || status == NZ_ERR_MEMORY || status == NZ_ERR_FORMAT ||
            status == NZ_ERR_LIMIT);
    if (status == NZ_ERR_FORMAT)
        require(strstr(nz_context_message(ctx), path));
    for (const char *c = nz_context_message(ctx); *c; c++)
        require(*c >= ' ' && *c <= '~');
    return status == NZ_OK;
}

static bool is_single(nz_type type)
{
    return type == NZ_FLOAT32 || type == NZ_COMPLEX64;
}

static bool same_numbers(nz_dense a, nz_dense b)
{
    size_t part = is_single(a.type) ? sizeof(float) : sizeof(double);
    size_t count = (size_t)(a.rows * a.cols) * nz_type_size(a.type) / part;
    for (size_t k = 0; k < count; k++) {
        double x = is_single(a.type) ? ((float *)a.data)[k] : ((double *)a.data)[k];
        double y = is_single(a.type) ? ((float *)b.data)[k] : ((double *)b.data)[k];
        if (x != y && !(isnan(x) && isnan(y)))
            return false;
    }
    return true;
}

/* The file at `path` holds `a`, unless memory is too short to tell. */
static void compare(nz_context *ctx, const nz_sparse *a, const char *path,
                    const nz_read_options *options)
{
    nz_pattern_info info = nz_pattern_describe(nz_sparse_pattern(a));
    nz_dense read = {0}, expected = {0};
    nz_status status = nz_read_dense(ctx, options, path, &read);
    require(status != NZ_ERR_FORMAT);
    if (accepted(ctx, status, path)) {
        require(read.rows == info.rows && read.cols == info.cols);
        require(read.type == nz_sparse_values(a).type);
        if (nz_dense_create(ctx, NZ_CPU, read.type, read.rows, read.cols, &expected) == NZ_OK &&
            nz_sparse_to_dense(ctx, a, expected) == NZ_OK)
            require(same_numbers(read, expected));
    }
    nz_dense_destroy(&read);
    nz_dense_destroy(&expected);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    nz_context *ctx = fuzz_context();
    size_t held = bytes_held(ctx);
    nz_read_options options = {.single_precision = size % 2, .trusted = size % 7 == 0};
    memory_file file = file_with(data, size), copy = file_with(data, 0);
    nz_sparse *a = NULL;
    if (accepted(ctx, nz_read_sparse(ctx, &options, file.path, &a), file.path)) {
        /* Duplicates are summed in double precision for a dense matrix, and may round otherwise. */
        if (!options.single_precision)
            compare(ctx, a, file.path, &options);
        if (accepted(ctx, nz_write_sparse(ctx, copy.path, a), copy.path))
            compare(ctx, a, copy.path, &options);
    } else {
        require(!a);
    }
    nz_sparse_destroy(a);
    close(file.descriptor);
    close(copy.descriptor);
    require(bytes_held(ctx) == held);
    return 0;
}
