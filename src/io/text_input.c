#include "io/text_input.h"

#include "core/memory.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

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

nz_status nz_text_open(nz_context *ctx, const char *path, nz_text_input *in)
{
    *in = (nz_text_input){.path = path, .line = 1, .file = gzopen(path, "rbe")};
    if (!in->file)
        return unreadable(ctx, in);
    (void)gzbuffer(in->file, 64 << 10);
    in->next = in->end = in->filled = in->buffer = nz_alloc(ctx, NZ_TEXT_BLOCK + 1, 1);
    return in->buffer ? NZ_OK : nz_out_of_memory(ctx);
}

void nz_text_close(nz_text_input *in)
{
    if (in->file)
        (void)gzclose(in->file);
    nz_free(in->buffer);
}

/* Turns CR LF and a lone CR into one '\n'. A CR in the last place waits for what follows it. */
static void unify_line_ends(char *text, const char *end)
{
    for (; text < end && (text = memchr(text, '\r', end - 1 - text)); text++)
        *text = text[1] == '\n' ? ' ' : '\n';
}

static nz_status read_bytes(nz_context *ctx, nz_text_input *in)
{
    int room = (int)(in->buffer + NZ_TEXT_BLOCK - in->filled), error;
    int count = gzread(in->file, in->filled, room);
    (void)gzerror(in->file, &error);
    if (error == Z_ERRNO)
        return unreadable(ctx, in);
    if (error == Z_MEM_ERROR)
        return nz_fail(ctx, NZ_ERR_MEMORY, "zlib ran out of memory");
    if (error != Z_OK)
        return nz_fail(ctx, NZ_ERR_FORMAT, "%s: the gzip data is %s", nz_short_path(in->path),
                       error == Z_BUF_ERROR ? "cut short" : "damaged");
    in->filled += count;
    in->bytes += count;
    in->finished = count < room;
    return NZ_OK;
}

nz_status nz_text_refill(nz_context *ctx, nz_text_input *in)
{
    if (in->finished)
        return NZ_OK;
    size_t unfinished_line = in->filled - in->end;
    memmove(in->buffer, in->end, unfinished_line);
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
    z_off_t packed = gzoffset(in->file);
    return packed > 0 ? (double)in->bytes / (double)packed : 1;
}
