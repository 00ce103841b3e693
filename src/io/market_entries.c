/* The entries of a Matrix Market file, one to a line. Each block of text is cut into pieces. Their
 * entries are counted first, so that threads can then parse them straight into their places,
 * while the calling one fetches the next block. */
#include "core/scalar.h"
#include "io/decimal.h"
#include "io/market.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { PIECE_BYTES = NZ_TEXT_BLOCK / 32, MAX_PIECES = NZ_TEXT_BLOCK / PIECE_BYTES + 1 };

typedef struct piece {
    const char *text, *end;
    int64_t lines, entries;                     /* how many it holds */
    int64_t line, entry;                        /* the numbers of the next ones in the file */
    int64_t first_line_below, first_line_above; /* the diagonal; 0 if there is none */
    char fault[192];                            /* of `line`; empty if there is none */
} piece;

/* The parsers of fields step over trailing blanks, or give NULL and leave the cause in `p`. */
#define FAULT(p, ...) ((void)snprintf((p)->fault, sizeof(p)->fault, __VA_ARGS__), NULL)

static const char *after_line(const char *text, const char *end)
{
    return *text == '\n' ? text + 1 : (const char *)memchr(text, '\n', end - text) + 1;
}

static bool ends_field(const char *text)
{
    return text && (nz_is_blank(*text) || nz_market_line_is_over(text));
}

static const char *bad_field(piece *p, const char *text, const char *name, const char *kind)
{
    if (nz_market_line_is_over(text))
        return FAULT(p, "the line ends before the %s", name);
    nz_quote word = nz_quote_word(text);
    bool has_comma = strchr(word.text, ',');
    return FAULT(p, "the %s \"%s\" is not a %s%s", name, word.text, kind,
                 has_comma ? "; write a decimal point, no commas, and blanks between fields" : "");
}

static const char *parse_index(piece *p, const char *text, const char *name, int64_t size,
                               int32_t *index)
{
    int64_t number = 0;
    const char *end = nz_parse_count(text, &number);
    if (!ends_field(end))
        return bad_field(p, text, name, "positive integer");
    if (number < 1 || number > size)
        return FAULT(p, "the %s %s is not between 1 and %lld", name, nz_quote_word(text).text,
                     (long long)size);
    *index = (int32_t)(number - 1);
    return nz_skip_blanks(end);
}

static const char *parse_value(piece *p, const char *text, const char *name, bool single,
                               double *value)
{
    bool overflow;
    const char *end = nz_parse_real(text, single, value, &overflow);
    if (!ends_field(end))
        return bad_field(p, text, name, "number");
    if (overflow)
        return FAULT(p, "the %s %s is too large for %s precision", name, nz_quote_word(text).text,
                     single ? "single" : "double");
    return nz_skip_blanks(end);
}

/* Holds an entry of a coordinate file against the banner's symmetry. */
static const char *check_place(const nz_market *m, piece *p, const char *text)
{
    int32_t row = m->row[p->entry], col = m->col[p->entry];
    const double *value = m->value + m->parts * p->entry;
    if (!p->first_line_below && row > col)
        p->first_line_below = p->line;
    if (!p->first_line_above && row < col)
        p->first_line_above = p->line;
    if (m->symmetry == NZ_MARKET_SKEW && row == col && (value[0] != 0 || value[m->parts - 1] != 0))
        return FAULT(p, "the diagonal of a skew-symmetric matrix must be zero");
    return text;
}

/* Whether the k-th value of a packed lower triangle starts a column. Counted from the end, columns
 * have 1, 2, 3... values, so the values left must be a triangular number. */
static bool starts_packed_column(const nz_market *m, int64_t k)
{
    int64_t left = m->declared - k, length = (int64_t)sqrt(2 * (double)left);
    return length * (length + 1) / 2 == left;
}

static bool on_diagonal(const nz_market *m, int64_t k)
{
    return m->is_array ? starts_packed_column(m, k) : m->row[k] == m->col[k];
}

static const char *parse_entry(const nz_market *m, piece *p, const char *text)
{
    int64_t k = p->entry;
    if (k >= m->declared)
        return FAULT(p, "more entries follow than the %lld that line %lld declares",
                     (long long)m->declared, (long long)m->size_line);
    bool single = m->options.single_precision;
    double *value = m->value + m->parts * k;
    if (!m->is_array) {
        m->col[k] = 0;
        text = parse_index(p, text, "row index", m->rows, &m->row[k]);
        if (text && !m->is_vector)
            text = parse_index(p, text, "column index", m->cols, &m->col[k]);
    }
    if (m->is_pattern)
        *value = 1;
    else if (text)
        text = parse_value(p, text, "value", single, value);
    if (text && m->parts == 2)
        text = parse_value(p, text, "imaginary part", single, value + 1);
    if (!text)
        return NULL;
    if (!nz_market_line_is_over(text))
        return FAULT(p, "\"%s\" is one field more than an entry has under this banner",
                     nz_quote_word(text).text);
    if (m->symmetry == NZ_MARKET_HERMITIAN && value[1] != 0 && on_diagonal(m, k))
        return FAULT(p, "the diagonal of a Hermitian matrix must be real");
    return m->is_array || m->symmetry == NZ_MARKET_GENERAL ? text : check_place(m, p, text);
}

/* What sorts before the signs of numbers: blanks, ends of lines and comments among them. */
static bool may_start_no_entry(char c)
{
    return c < '+';
}

/* Gives 0 unless each line has an entry at its very start. The compiler vectorizes this. */
static int64_t count_plain_lines(const char *text, const char *end)
{
    enum { STRETCH = 240 }; /* whose counts fit in a byte */
    int64_t lines = 1;
    uint8_t doubt = may_start_no_entry(*text);
    for (; text + 1 < end && !doubt; text += NZ_MIN(STRETCH, end - 1 - text)) {
        uint8_t ends = 0;
        for (int64_t k = 0; k < NZ_MIN(STRETCH, end - 1 - text); k++) {
            ends += text[k] == '\n';
            doubt |= (text[k] == '\n') & may_start_no_entry(text[k + 1]);
        }
        lines += ends;
    }
    return doubt ? 0 : lines;
}

static void count_piece(piece *p)
{
    p->entries = p->lines = count_plain_lines(p->text, p->end);
    if (p->lines > 0)
        return;
    for (const char *text = p->text; text < p->end; text = after_line(text, p->end), p->lines++) {
        text = nz_skip_blanks(text);
        p->entries += !nz_market_line_is_over(text);
    }
}

static void parse_piece(const nz_market *m, piece *p)
{
    for (const char *text = p->text; text < p->end; text = after_line(text, p->end), p->line++) {
        text = nz_skip_blanks(text);
        if (nz_market_line_is_over(text))
            continue;
        text = parse_entry(m, p, text);
        if (!text)
            return;
        p->entry++;
    }
}

static int cut_into_pieces(nz_text_input *in, piece pieces[MAX_PIECES])
{
    int count = 0;
    while (in->next < in->end) {
        const char *cut = in->next + NZ_MIN(in->end - in->next, PIECE_BYTES) - 1;
        pieces[count] = (piece){.text = in->next, .end = after_line(cut, in->end)};
        in->next = pieces[count++].end;
    }
    return count;
}

/* Numbers the pieces' lines and entries, and makes room for them. Room that is never filled costs
 * only addresses, so it grows fourfold, but never past what the header declares. */
static nz_status place_pieces(nz_context *ctx, nz_market *m, piece *pieces, int count)
{
    int64_t entries = m->count;
    for (piece *p = pieces; p < pieces + count; p++) {
        p->line = m->in.line;
        p->entry = entries;
        m->in.line += p->lines;
        entries += p->entries;
    }
    if (entries > m->capacity)
        RETURN_IF_FAILED(nz_market_reserve(ctx, m, NZ_MIN(4 * entries, m->declared), !m->is_array));
    m->count = entries;
    return NZ_OK;
}

static nz_status read_block(nz_context *ctx, nz_market *m)
{
    piece pieces[MAX_PIECES];
    int count = cut_into_pieces(&m->in, pieces);
    int threads = count < 4 ? 1 : ctx->threads;
#pragma omp parallel for schedule(dynamic) num_threads(threads) if (threads > 1)
    for (int i = 0; i < count; i++)
        count_piece(&pieces[i]);
    RETURN_IF_FAILED(place_pieces(ctx, m, pieces, count));
    nz_status fetched = NZ_OK;
#pragma omp parallel num_threads(threads) if (threads > 1)
    {
#pragma omp master
        fetched = nz_market_refill(ctx, m);
#pragma omp for schedule(dynamic) nowait
        for (int i = 0; i < count; i++)
            parse_piece(m, &pieces[i]);
    }

    for (const piece *p = pieces; p < pieces + count; p++) {
        if (*p->fault)
            return nz_market_malformed(ctx, m, p->line, "%s", p->fault);
        if (!m->first_line_below)
            m->first_line_below = p->first_line_below;
        if (!m->first_line_above)
            m->first_line_above = p->first_line_above;
    }
    return fetched;
}

nz_status nz_market_read_entries(nz_context *ctx, nz_market *m)
{
    while (m->in.next < m->in.end || !m->in.finished) {
        double done = (double)m->count / (double)NZ_MAX(m->declared, 1);
        if (!m->in.finished)
            RETURN_IF_FAILED(nz_progress(ctx, "reading", done));
        RETURN_IF_FAILED(read_block(ctx, m));
    }
    if (m->count < m->declared)
        return nz_market_malformed(
            ctx, m, m->in.line - 1,
            "the file ends after %lld of the %lld entries that line %lld declares",
            (long long)m->count, (long long)m->declared, (long long)m->size_line);
    return nz_market_reserve(ctx, m, m->count, !m->is_array);
}
