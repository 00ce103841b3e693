/* The banner and the size line of a Matrix Market file. */
#include "io/decimal.h"
#include "io/market.h"

#include <string.h>

enum { MAX_DIMENSION = INT32_MAX - 1 };

/* Gives the next line that is not blank, from its first word; NULL at the end of the file. */
static nz_status next_line(nz_context *ctx, nz_market *m, const char **text, int64_t *line)
{
    nz_text_input *in = &m->in;
    do {
        if (in->next == in->end)
            RETURN_IF_FAILED(nz_market_refill(ctx, m));
        *line = in->line;
        *text = NULL;
        if (in->next == in->end)
            return NZ_OK;
        bool has_mark = in->line == 1 && strncmp(in->next, "\xEF\xBB\xBF", 3) == 0;
        *text = nz_skip_blanks(in->next + (has_mark ? 3 : 0));
        in->next = (const char *)memchr(*text, '\n', in->end - *text) + 1;
        in->line++;
    } while (**text == '\n');
    return NZ_OK;
}

/* Steps over `word`, which is in lower case, if the text has it in any case. */
static bool take(const char **text, const char *word)
{
    const char *at = *text;
    for (; *word; at++, word++)
        if ((*at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at) != *word)
            return false;
    if (*at != '\n' && !nz_is_blank(*at))
        return false;
    *text = nz_skip_blanks(at);
    return true;
}

static nz_status unexpected(nz_context *ctx, nz_market *m, int64_t line, const char *text,
                            const char *expected)
{
    if (*text == '\n')
        return nz_market_malformed(ctx, m, line, "expected %s, but the line ends", expected);
    return nz_market_malformed(ctx, m, line, "expected %s, but found \"%s\"", expected,
                               nz_quote_word(text).text);
}

static nz_status parse_symmetry(nz_context *ctx, nz_market *m, int64_t line, const char *text)
{
    if (take(&text, "symmetric"))
        m->symmetry = NZ_MARKET_SYMMETRIC;
    else if (take(&text, "hermitian"))
        m->symmetry = m->parts == 2 ? NZ_MARKET_HERMITIAN : NZ_MARKET_SYMMETRIC;
    else if (take(&text, "skew-symmetric"))
        m->symmetry = NZ_MARKET_SKEW;
    else if (!take(&text, "general"))
        return unexpected(ctx, m, line, text,
                          "the symmetry (general, symmetric, hermitian or skew-symmetric)");
    if (!nz_market_line_is_over(text))
        return unexpected(ctx, m, line, text, "the end of the banner");
    if (m->is_pattern && (m->is_array || m->symmetry == NZ_MARKET_SKEW))
        return nz_market_malformed(ctx, m, line, "a pattern has no values, so it cannot be %s",
                                   m->is_array ? "an array" : "skew-symmetric");
    return NZ_OK;
}

/* Names what users give in place of a plain file, as the SuiteSparse collection's .tar.gz. */
static nz_status refuse_other_formats(nz_context *ctx, nz_market *m, int64_t line, const char *text)
{
    enum { TAR_MARK = 257 };
    if (strncmp(text, "\xFF\xFE", 2) == 0 || strncmp(text, "\xFE\xFF", 2) == 0)
        return nz_market_malformed(ctx, m, line, "the text is UTF-16; save it as ASCII or UTF-8");
    if (m->in.end - text > TAR_MARK && strncmp(text + TAR_MARK, "ustar", 5) == 0 &&
        memchr(text, '\0', TAR_MARK))
        return nz_market_malformed(ctx, m, line, "this is a tar archive; unpack it first");
    return NZ_OK;
}

static nz_status parse_banner(nz_context *ctx, nz_market *m, int64_t line, const char *text)
{
    RETURN_IF_FAILED(refuse_other_formats(ctx, m, line, text));
    const char *name = nz_skip_blanks(text + strspn(text, "%"));
    if (name == text || !take(&name, "matrixmarket"))
        return unexpected(ctx, m, line, text, "the banner \"%%MatrixMarket\"");
    text = name;

    m->is_vector = take(&text, "vector");
    if (!m->is_vector && !take(&text, "matrix"))
        return unexpected(ctx, m, line, text, "the object (matrix or vector)");
    m->is_array = take(&text, "array");
    if (!m->is_array && !take(&text, "coordinate"))
        return unexpected(ctx, m, line, text, "the format (coordinate or array)");
    m->parts = 1;
    if (take(&text, "complex"))
        m->parts = 2;
    else if (take(&text, "pattern"))
        m->is_pattern = true;
    else if (!take(&text, "real") && !take(&text, "double") && !take(&text, "integer") &&
             !take(&text, "unsigned-integer"))
        return unexpected(ctx, m, line, text, "the field (real, complex, integer or pattern)");
    return parse_symmetry(ctx, m, line, text);
}

static nz_status parse_size(nz_context *ctx, nz_market *m, const char **text, const char *name,
                            int64_t *size)
{
    const char *end = nz_parse_count(*text, size);
    if (!end || !(nz_is_blank(*end) || nz_market_line_is_over(end)))
        return unexpected(ctx, m, m->size_line, *text, name);
    *text = nz_skip_blanks(end);
    return NZ_OK;
}

static int64_t entries_of_array(const nz_market *m)
{
    if (m->symmetry == NZ_MARKET_GENERAL)
        return m->rows * m->cols;
    return m->rows * (m->rows + (m->symmetry == NZ_MARKET_SKEW ? -1 : 1)) / 2;
}

static nz_status parse_sizes(nz_context *ctx, nz_market *m, const char *text)
{
    m->cols = 1;
    RETURN_IF_FAILED(parse_size(ctx, m, &text, "the number of rows", &m->rows));
    if (!m->is_vector)
        RETURN_IF_FAILED(parse_size(ctx, m, &text, "the number of columns", &m->cols));
    if (!m->is_array)
        RETURN_IF_FAILED(parse_size(ctx, m, &text, "the number of entries", &m->declared));
    if (!nz_market_line_is_over(text))
        return unexpected(ctx, m, m->size_line, text, "the end of the size line");

    if (m->rows > MAX_DIMENSION || m->cols > MAX_DIMENSION)
        return nz_text_fail(ctx, NZ_ERR_LIMIT, &m->in, m->size_line,
                            "the number of %s is past the limit of %d",
                            m->rows > MAX_DIMENSION ? "rows" : "columns", MAX_DIMENSION);
    if (m->declared == INT64_MAX)
        return nz_text_fail(ctx, NZ_ERR_LIMIT, &m->in, m->size_line,
                            "the number of entries is past the limit of 10^18");
    if (m->symmetry != NZ_MARKET_GENERAL && m->rows != m->cols)
        return nz_market_malformed(ctx, m, m->size_line,
                                   "the banner's symmetry needs a square matrix, not %lld by %lld",
                                   (long long)m->rows, (long long)m->cols);
    if (m->is_array)
        m->declared = entries_of_array(m);
    return NZ_OK;
}

nz_status nz_market_read_header(nz_context *ctx, nz_market *m)
{
    const char *text;
    int64_t line;
    RETURN_IF_FAILED(next_line(ctx, m, &text, &line));
    if (!text)
        return nz_market_malformed(ctx, m, 1, "the file is empty");
    RETURN_IF_FAILED(parse_banner(ctx, m, line, text));
    do
        RETURN_IF_FAILED(next_line(ctx, m, &text, &m->size_line));
    while (text && *text == '%');
    if (!text)
        return nz_market_malformed(ctx, m, m->size_line - 1, "the file ends before its size line");
    return parse_sizes(ctx, m, text);
}
