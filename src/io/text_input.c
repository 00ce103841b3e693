#include "io/text_input.h"

#include "core/memory.h"
#include "core/scalar.h"
#include "io/decimal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { GZIP_FIRST = 0x1f, GZIP_SECOND = 0x8b, GZIP_WINDOW = 16 + MAX_WBITS };
enum { AHEAD_BYTES = NZ_TEXT_BLOCK / 64 };

const char *nz_short_path(const char *path)
{
    enum { LONGEST = 256 };
    size_t length = strlen(path);
    return length > LONGEST ? path + length - LONGEST : path;
}

void nz_text_explain(nz_context *ctx, const nz_text_input *in, int64_t line, const char *format,
                     ...)
{
    char cause[sizeof ctx->message];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    nz_set_message(ctx, "%s:%lld: %s", nz_short_path(in->path), (long long)line, cause);
}

nz_quote nz_quote_word(const char *text)
{
    nz_quote quote = {{0}};
    char *next = quote.text, *full = quote.text + sizeof quote.text - sizeof "\\xFF...";
    for (; *text != '\n' && !nz_is_blank(*text); text++) {
        if (next > full) {
            memcpy(next, "...", sizeof "...");
            break;
        }
        bool printable = *text > ' ' && *text <= '~';
        next += snprintf(next, sizeof "\\xFF", printable ? "%c" : "\\x%02X", (unsigned char)*text);
    }
    return quote;
}

static nz_status unreadable(nz_context *ctx, const nz_text_input *in)
{
    return nz_fail(ctx, NZ_ERR_IO, "cannot read %s: %s", nz_short_path(in->path), strerror(errno));
}

/* Adds to *count, and stops short of `room` only at the end of the file. */
static nz_status read_file(nz_context *ctx, nz_text_input *in, void *to, size_t room, size_t *count)
{
    for (ssize_t got = -1; got != 0 && *count < room;) {
        got = read(in->descriptor, (char *)to + *count, room - *count);
        if (got < 0) /* the caller's handler of a signal may want to cancel */
            RETURN_IF_FAILED(errno == EINTR ? nz_progress(ctx, "reading", 0) : unreadable(ctx, in));
        *count += NZ_MAX(got, 0);
        in->bytes_in_file += NZ_MAX(got, 0);
    }
    return NZ_OK;
}

static nz_status read_ahead(nz_context *ctx, nz_text_input *in)
{
    size_t count = 0;
    nz_status status = read_file(ctx, in, in->ahead, AHEAD_BYTES, &count);
    in->zip.next_in = in->ahead;
    in->zip.avail_in = (uInt)count;
    return status;
}

static void *allocate_for_zlib(void *ctx, uInt count, uInt size)
{
    return nz_alloc(ctx, count, size);
}

static void free_for_zlib(void *ctx, void *data)
{
    (void)ctx;
    nz_free(data);
}

z_stream nz_zlib_stream(const nz_context *ctx)
{
    return (z_stream){.zalloc = allocate_for_zlib, .zfree = free_for_zlib, .opaque = (void *)ctx};
}

nz_status nz_text_open(nz_context *ctx, const char *path, nz_text_input *in)
{
    *in = (nz_text_input){
        .path = path,
        .line = 1,
        .descriptor = open(path, O_RDONLY | O_CLOEXEC),
        .zip = nz_zlib_stream(ctx),
    };
    if (in->descriptor < 0)
        return unreadable(ctx, in);
    in->ahead = nz_alloc(ctx, AHEAD_BYTES, 1);
    if (!in->ahead)
        return nz_out_of_memory(ctx);
    RETURN_IF_FAILED(read_ahead(ctx, in));
    in->zipped = in->zip.avail_in >= 2 && in->ahead[0] == GZIP_FIRST && in->ahead[1] == GZIP_SECOND;
    return in->zipped && inflateInit2(&in->zip, GZIP_WINDOW) != Z_OK ? nz_out_of_memory(ctx)
                                                                     : NZ_OK;
}

void nz_text_close(nz_text_input *in)
{
    if (in->path && in->descriptor >= 0)
        (void)close(in->descriptor);
    if (in->zipped)
        (void)inflateEnd(&in->zip);
    nz_free(in->buffer);
    nz_free(in->previous);
    nz_free(in->ahead);
}

/* Turns CR LF and a lone CR into one '\n'. A CR in the last place waits for what follows it. */
static void unify_line_ends(char *text, const char *end)
{
    for (; text < end && (text = memchr(text, '\r', end - 1 - text)); text++)
        *text = text[1] == '\n' ? ' ' : '\n';
}

/* Members follow one another. What comes after the last is padding, as for gzip itself. */
static nz_status read_zipped(nz_context *ctx, nz_text_input *in, size_t room, size_t *count)
{
    z_stream *zip = &in->zip;
    zip->next_out = (Bytef *)in->filled;
    for (zip->avail_out = (uInt)room; zip->avail_out > 0;) {
        if (zip->avail_in == 0)
            RETURN_IF_FAILED(read_ahead(ctx, in));
        if (!in->inside_member && (zip->avail_in == 0 || *zip->next_in != GZIP_FIRST))
            break;
        int result = inflate(zip, Z_NO_FLUSH);
        if (result == Z_MEM_ERROR)
            return nz_out_of_memory(ctx);
        if (result != Z_OK && result != Z_STREAM_END)
            return nz_fail(ctx, NZ_ERR_FORMAT, "%s: the gzip data is %s", nz_short_path(in->path),
                           result == Z_BUF_ERROR ? "cut short" : "damaged");
        in->inside_member = result == Z_OK;
        if (!in->inside_member)
            (void)inflateReset(zip);
    }
    *count = room - zip->avail_out;
    return NZ_OK;
}

static nz_status read_plain(nz_context *ctx, nz_text_input *in, size_t room, size_t *count)
{
    *count = NZ_MIN(in->zip.avail_in, room);
    memcpy(in->filled, in->zip.next_in, *count);
    in->zip.next_in += *count;
    in->zip.avail_in -= (uInt)*count;
    return read_file(ctx, in, in->filled, room, count);
}

static nz_status read_bytes(nz_context *ctx, nz_text_input *in)
{
    size_t room = in->buffer + NZ_TEXT_BLOCK - in->filled, count = 0;
    RETURN_IF_FAILED((in->zipped ? read_zipped : read_plain)(ctx, in, room, &count));
    in->filled += count;
    in->bytes += (int64_t)count;
    in->finished = count < room;
    return NZ_OK;
}

nz_status nz_text_refill(nz_context *ctx, nz_text_input *in)
{
    if (in->finished)
        return NZ_OK;
    char *fresh = in->previous ? in->previous : nz_alloc(ctx, NZ_TEXT_BLOCK + NZ_READ_AHEAD, 1);
    if (!fresh)
        return nz_out_of_memory(ctx);
    size_t unfinished_line = in->buffer ? in->filled - in->end : 0;
    in->previous = in->buffer;
    in->buffer = unfinished_line ? memcpy(fresh, in->end, unfinished_line) : fresh;
    in->filled = in->buffer + unfinished_line;
    RETURN_IF_FAILED(read_bytes(ctx, in));
    if (in->finished && in->filled > in->buffer && in->filled[-1] != '\n')
        *in->filled++ = '\n';
    unify_line_ends(in->buffer, in->filled);

    const char *last = memrchr(in->buffer, '\n', in->filled - in->buffer);
    in->next = in->buffer;
    in->end = last ? last + 1 : in->buffer;
    if (!last && !in->finished)
        return nz_text_fail(ctx, NZ_ERR_LIMIT, in, in->line,
                            "the line is longer than the limit of %d MiB", NZ_TEXT_BLOCK >> 20);
    return NZ_OK;
}

double nz_text_inflation(const nz_text_input *in)
{
    int64_t packed = in->bytes_in_file - in->zip.avail_in;
    return packed > 0 ? (double)in->bytes / (double)packed : 1;
}
