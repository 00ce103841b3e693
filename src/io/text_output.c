/* The helpers here fail as system calls do: with -1 or false, and the cause in errno. */
#include "io/text_output.h"

#include "core/memory.h"
#include "core/scalar.h"
#include "io/decimal.h"
#include "io/text_input.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_LINKS = 40, MAX_ATTEMPTS = 1000 };

static nz_status unwritable(nz_context *ctx, const nz_text_output *out)
{
    return nz_fail(ctx, NZ_ERR_IO, "cannot write %s: %s", nz_short_path(out->path),
                   strerror(errno));
}

static int folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash + 1 - path) : 0;
}

/* Writes the path of `name` as seen from the folder of `neighbour`, which may be `path` itself. */
static bool path_beside(const char *neighbour, const char *name, char path[PATH_MAX])
{
    size_t folder = *name == '/' ? 0 : folder_length(neighbour), size = strlen(name) + 1;
    if (folder + size > PATH_MAX) {
        errno = ENAMETOOLONG;
        return false;
    }
    memmove(path, neighbour, folder);
    memcpy(path + folder, name, size);
    return true;
}

/* The descriptor that a path such as /dev/fd/1 stands for, or -1. */
static int named_descriptor(const char *path)
{
    char folder[PATH_MAX];
    struct stat found, descriptors;
    int64_t number = 0;
    const char *end = nz_parse_count(path + folder_length(path), &number);
    bool is_named = end && !*end && number <= INT_MAX && path_beside(path, ".", folder) &&
                    stat(folder, &found) == 0 && stat("/proc/self/fd", &descriptors) == 0 &&
                    found.st_dev == descriptors.st_dev && found.st_ino == descriptors.st_ino;
    return is_named ? (int)number : -1;
}

/* Unlike realpath, this also reaches a file that does not exist yet, and stops at a descriptor. */
static bool follow_links(char path[PATH_MAX])
{
    for (int links = 0; links < MAX_LINKS; links++) {
        char name[PATH_MAX];
        ssize_t length = readlink(path, name, sizeof name - 1);
        if (length < 0 || named_descriptor(path) >= 0)
            return true;
        name[length] = '\0';
        if (!path_beside(path, name, path))
            return false;
    }
    errno = ELOOP;
    return false;
}

/* Not mkstemp, which would ignore the umask. */
static int create_temporary(nz_text_output *out, mode_t mode)
{
    int descriptor = -1;
    errno = EEXIST;
    for (int attempt = 0; descriptor < 0 && errno == EEXIST && attempt < MAX_ATTEMPTS; attempt++) {
        char name[64];
        (void)snprintf(name, sizeof name, ".nonzero-%d-%d.tmp", (int)gettid(), attempt);
        if (path_beside(out->target, name, out->temporary))
            descriptor = open(out->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    }
    if (descriptor < 0)
        *out->temporary = '\0';
    return descriptor;
}

static int open_target(nz_text_output *out)
{
    if (!path_beside("", out->path, out->target) || !follow_links(out->target))
        return -1;
    /* Opening it anew would lose the position in a file that the shell redirected to. */
    int named = named_descriptor(out->target);
    if (named >= 0)
        return fcntl(named, F_DUPFD_CLOEXEC, 0);

    struct stat old;
    if (stat(out->path, &old) != 0)
        return errno == ENOENT ? create_temporary(out, 0666) : -1;
    if (!S_ISREG(old.st_mode))
        return open(out->path, O_WRONLY | O_CLOEXEC);
    if (faccessat(AT_FDCWD, out->target, W_OK, AT_EACCESS) != 0)
        return -1;
    int descriptor = create_temporary(out, old.st_mode & 0777);
    if (descriptor >= 0) { /* as far as the user's rights and the file system allow */
        (void)!fchown(descriptor, old.st_uid, old.st_gid);
        (void)fchmod(descriptor, old.st_mode & 0777);
    }
    return descriptor;
}

static nz_status write_bytes(nz_context *ctx, nz_text_output *out, const void *data, size_t bytes)
{
    for (const char *next = data, *end = next + bytes; next < end;) {
        ssize_t written = write(out->descriptor, next, (size_t)(end - next));
        if (written < 0) /* the caller's handler of a signal may want to cancel */
            RETURN_IF_FAILED(errno == EINTR ? nz_progress(ctx, "writing", 0)
                                            : unwritable(ctx, out));
        next += NZ_MAX(written, 0);
    }
    return NZ_OK;
}

nz_status nz_output_open(nz_context *ctx, const char *path, nz_text_output *out)
{
    static const uint8_t gzip_header[] = {0x1f, 0x8b, Z_DEFLATED, 0, 0, 0, 0, 0, 4, 3};
    const char *extension = strrchr(path, '.');
    *out = (nz_text_output){.path = path, .zipped = extension && strcmp(extension, ".gz") == 0};
    out->descriptor = open_target(out);
    if (out->descriptor < 0)
        return unwritable(ctx, out);
    return out->zipped ? write_bytes(ctx, out, gzip_header, sizeof gzip_header) : NZ_OK;
}

/* Each piece is compressed by itself and ends on a whole byte, so together they are one stream. */
void nz_output_pack(const nz_context *ctx, const nz_text_output *out, nz_text_piece *piece)
{
    enum { MEMORY_LEVEL = 8, FLUSH_BYTES = 16 };
    z_stream zip = nz_zlib_stream(ctx);
    if (!out->zipped || piece->bytes == 0 ||
        deflateInit2(&zip, Z_BEST_SPEED, Z_DEFLATED, -MAX_WBITS, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        return;
    zip.next_in = (Bytef *)piece->text;
    zip.avail_in = (uInt)piece->bytes;
    zip.avail_out = (uInt)deflateBound(&zip, piece->bytes) + FLUSH_BYTES;
    zip.next_out = piece->packed = nz_alloc(ctx, zip.avail_out, 1);
    if (piece->packed)
        (void)deflate(&zip, Z_SYNC_FLUSH);
    piece->packed_bytes = zip.total_out;
    piece->checksum = (uint32_t)crc32_z(0, (const Bytef *)piece->text, piece->bytes);
    (void)deflateEnd(&zip);
}

nz_status nz_output_write_piece(nz_context *ctx, nz_text_output *out, nz_text_piece *piece)
{
    if (!out->zipped || piece->bytes == 0)
        return write_bytes(ctx, out, piece->text, piece->bytes);
    if (!piece->packed)
        return nz_out_of_memory(ctx);
    out->checksum = (uint32_t)crc32_combine(out->checksum, piece->checksum, (z_off_t)piece->bytes);
    out->bytes += (uint32_t)piece->bytes;
    nz_status status = write_bytes(ctx, out, piece->packed, piece->packed_bytes);
    nz_free(piece->packed);
    piece->packed = NULL;
    return status;
}

nz_status nz_output_write(nz_context *ctx, nz_text_output *out, const char *text, size_t bytes)
{
    nz_text_piece piece = {.text = text, .bytes = bytes};
    nz_output_pack(ctx, out, &piece);
    return nz_output_write_piece(ctx, out, &piece);
}

static nz_status end_gzip(nz_context *ctx, nz_text_output *out)
{
    uint8_t trailer[10] = {3, 0}; /* an empty last block */
    memcpy(trailer + 2, (uint32_t[]){htole32(out->checksum), htole32(out->bytes)}, 8);
    return write_bytes(ctx, out, trailer, sizeof trailer);
}

nz_status nz_output_close(nz_context *ctx, nz_text_output *out, nz_status status)
{
    if (out->zipped && status == NZ_OK)
        status = end_gzip(ctx, out);
    if (*out->temporary && status == NZ_OK &&
        (fsync(out->descriptor) != 0 || rename(out->temporary, out->target) != 0))
        status = unwritable(ctx, out);
    if (*out->temporary && status != NZ_OK)
        (void)unlink(out->temporary);
    if (out->descriptor >= 0 && close(out->descriptor) != 0 && status == NZ_OK)
        status = unwritable(ctx, out);
    return status;
}
