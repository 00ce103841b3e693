/* A plain or gzip file, as blocks of whole lines. */
#pragma once

#include "core/context.h"

#include <zlib.h>

/* A block's size, and so the length that no line may reach. A fuzzer's short inputs should cross
 * the seams of blocks too. */
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
enum { NZ_TEXT_BLOCK = 1 << 10 };
#else
enum { NZ_TEXT_BLOCK = 4 << 20 };
#endif

typedef struct nz_text_input {
    const char *path;
    /* The unread lines of the block. Each ends in '\n', whatever ended it in the file. */
    const char *next, *end;
    int64_t line;  /* the number of the line at `next`, from 1; whoever moves `next` counts */
    int64_t bytes; /* of text so far */
    bool finished; /* no block follows this one */
    char *buffer, *filled;
    char *previous; /* the buffer of the block before */

    int descriptor;
    bool zipped, inside_member;
    z_stream zip;          /* its input is what was read ahead, in a plain file too */
    unsigned char *ahead;  /* room for that */
    int64_t bytes_in_file; /* so far; gzread could not count them in a pipe */
} nz_text_input;

/* One that takes its memory from the context. */
z_stream nz_zlib_stream(const nz_context *ctx);

/* Opens a file. Close `in` after a failure too. */
nz_status nz_text_open(nz_context *ctx, const char *path, nz_text_input *in);
void nz_text_close(nz_text_input *in);

/* Moves on from a block that was read to its end, and whose text lasts until the next call. The new
 * one is empty only at the end of the file. */
nz_status nz_text_refill(nz_context *ctx, nz_text_input *in);

/* Bytes of text for each byte of the file so far. */
double nz_text_inflation(const nz_text_input *in);

/* As nz_fail, with "path:line: " before the cause. */
#define nz_text_fail(ctx, status, in, line, ...)                                                   \
    (nz_text_explain((ctx), (in), (line), __VA_ARGS__), (status))
__attribute__((format(printf, 4, 5))) void nz_text_explain(nz_context *ctx, const nz_text_input *in,
                                                           int64_t line, const char *format, ...);

static inline bool nz_is_blank(char c)
{
    return c == ' ' || c == '\t';
}

static inline const char *nz_skip_blanks(const char *text)
{
    while (nz_is_blank(*text))
        text++;
    return text;
}

/* The word at `text` for a message: shortened, and with what is not printable ASCII in hex. */
typedef struct nz_quote {
    char text[44];
} nz_quote;
nz_quote nz_quote_word(const char *text);

/* The end of a path that is too long to leave room for the cause in a message. */
const char *nz_short_path(const char *path);
