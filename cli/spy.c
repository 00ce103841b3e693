/* A picture of the pattern. Entries are counted in a bounded grid of cells, and each run of equally
 * shaded cells is one stroke, so the file's size does not follow the matrix's. */
#include "commands.h"
#include "io/text_output.h"
#include "progress.h"

#include <math.h>
#include <stdlib.h>

enum { MAX_CELLS = 160, SHADES = 4, PLOT = 640, THINNEST = 40, MARGIN = 16, CAPTION = 28 };

typedef struct grid {
    int rows, cols;
    int64_t fullest;
    int64_t count[MAX_CELLS][MAX_CELLS];
} grid;

/* The rows or columns in a cell. All but the last take as many, or shades would form bands. */
static int64_t cell_size(int64_t length)
{
    return length > MAX_CELLS ? (length + MAX_CELLS - 1) / MAX_CELLS : 1;
}

static void count_entries(const entries *e, grid *g)
{
    int64_t height = cell_size(e->rows), width = cell_size(e->cols);
    g->rows = (int)((e->rows + height - 1) / height);
    g->cols = (int)((e->cols + width - 1) / width);
    for (int64_t row = 0; row < e->rows; row++) {
        for (int64_t k = e->start[row]; k < e->start[row + 1]; k++) {
            int64_t count = ++g->count[row / height][e->col[k] / width];
            g->fullest = count > g->fullest ? count : g->fullest;
        }
    }
}

/* 0 for an empty cell, and otherwise up to SHADES, on a logarithmic scale. */
static int shade_of(const grid *g, int row, int col)
{
    return (int)ceil(SHADES * (log1p((double)g->count[row][col]) / log1p((double)g->fullest)));
}

static void draw_shade(FILE *svg, const grid *g, int shade)
{
    static const char *const colours[SHADES] = {"#9dc0e3", "#5b93c9", "#2a62a3", "#0b2f5e"};
    fprintf(svg, "<path stroke=\"%s\" d=\"M0 .5", colours[shade - 1]);
    int pen_row = 0, pen_col = 0;
    for (int row = 0; row < g->rows; row++) {
        for (int col = 0; col < g->cols; col++) {
            int first = col;
            while (col < g->cols && shade_of(g, row, col) == shade)
                col++;
            if (col == first)
                continue;
            fprintf(svg, "m%d %dh%d", first - pen_col, row - pen_row, col - first);
            pen_row = row;
            pen_col = col;
        }
    }
    fputs("\"/>\n", svg);
}

static void draw(FILE *svg, const entries *e, const grid *g)
{
    double longer = fmax(1, fmax((double)e->rows, (double)e->cols));
    int width = (int)fmax(THINNEST, PLOT * (double)e->cols / longer);
    int height = (int)fmax(THINNEST, PLOT * (double)e->rows / longer);
    int page_width = PLOT + 2 * MARGIN, page_height = height + 2 * MARGIN + CAPTION;
    int left = (page_width - width) / 2;

    fprintf(svg,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" viewBox=\"0 0 %d "
            "%d\">\n",
            page_width, page_height, page_width, page_height);
    fputs("<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n", svg);
    if (g->fullest > 0) {
        fprintf(svg,
                "<g transform=\"translate(%d %d) scale(%.6g %.6g)\" fill=\"none\" "
                "shape-rendering=\"crispEdges\">\n",
                left, MARGIN, (double)width / g->cols, (double)height / g->rows);
        for (int shade = 1; shade <= SHADES; shade++)
            draw_shade(svg, g, shade);
        fputs("</g>\n", svg);
    }
    fprintf(
        svg,
        "<rect x=\"%d.5\" y=\"%d.5\" width=\"%d\" height=\"%d\" fill=\"none\" stroke=\"#888\"/>\n",
        left - 1, MARGIN - 1, width + 1, height + 1);
    fprintf(svg,
            "<text x=\"50%%\" y=\"%d\" text-anchor=\"middle\" font-family=\"sans-serif\" "
            "font-size=\"15\" fill=\"#333\">%s &#215; %s, %s entries</text>\n</svg>\n",
            page_height - MARGIN, grouped(e->rows).text, grouped(e->cols).text,
            grouped(e->count).text);
}

/* The library's own writer, so that a picture is replaced as safely as a solution. */
static bool save(outcome *o, nz_context *ctx, const char *path, const char *text, size_t bytes)
{
    nz_text_output file;
    defer_interrupts();
    nz_status status = nz_output_open(ctx, path, &file);
    if (status == NZ_OK)
        status = nz_output_write(ctx, &file, text, bytes);
    status = nz_output_close(ctx, &file, status);
    deliver_interrupts();
    return note(o, ctx, status);
}

bool write_spy(outcome *o, nz_context *ctx, const entries *e, const char *path)
{
    char *text = NULL;
    size_t bytes = 0;
    grid *g = calloc(1, sizeof *g);
    FILE *svg = g ? open_memstream(&text, &bytes) : NULL;
    if (svg) {
        count_entries(e, g);
        draw(svg, e, g);
    }
    bool ok = svg && fclose(svg) == 0 ? save(o, ctx, path, text, bytes)
                                      : refuse(o, NZ_ERR_MEMORY, "out of memory");
    free(text);
    free(g);
    return ok;
}
