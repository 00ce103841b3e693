/* alpha A + beta D. The symbolic phase merges the rows and notes where each cell comes from; with
 * these notes, columns and values follow without a comparison or a branch. */
#include "cpu/algebra/sum.h"

#include "core/algebra_ops.h"
#include "core/parallel.h"
#include "core/processor.h"
#include "core/scalar.h"
#include "core/scratch.h"
#include "cpu/backend.h"
#include "cpu/isa.h"

#include <string.h>

enum { RANGE_ENTRIES = 8192, LONG_ROW = 12, SLACK = 16, SMALL_BLOCK = 64 };

typedef struct {
    const nz_csr *a, *d;
    uint8_t *drafts; /* each range of rows has room for a note for each entry, and some slack */
    uint8_t *notes;  /* by cell */
    int64_t *start;
    int32_t *col;
    int64_t range_rows;
} merge_job;

typedef struct {
    const nz_terms *terms;
    const uint8_t *notes;
    const nz_sparse_view *c;
    bool by_reals; /* alpha and beta are */
} sum_job;

static int64_t length_of(const nz_csr *a, int64_t i)
{
    return a->start[i + 1] - a->start[i];
}

enum { LANES = 4 };
typedef int32_t columns __attribute__((vector_size(LANES * sizeof(int32_t)), aligned(4)));

/* Zeros if row i, which fills a vector, is the row before it with every column moved by `shift`. */
INLINE columns deviation(const nz_csr *a, int64_t i, int32_t shift)
{
    const int64_t length = length_of(a, i);
    const int32_t *col = a->col + a->start[i], *last = col + length - LANES;
    columns differs = (*(const columns *)last - *(const columns *)(last - length)) ^ shift;
    for (; col < last; col += LANES)
        differs |= (*(const columns *)col - *(const columns *)(col - length)) ^ shift;
    return differs;
}

/* Then both rows merge as those before them did, which is usual in stencils and blocks. */
INLINE bool repeats_merge(const nz_csr *a, const nz_csr *d, int64_t i)
{
    if (length_of(a, i) != length_of(a, i - 1) || length_of(d, i) != length_of(d, i - 1) ||
        length_of(d, i) < LANES)
        return false;
    const int32_t shift = a->col[a->start[i]] - a->col[a->start[i - 1]];
    const columns differs = deviation(a, i, shift) | deviation(d, i, shift);
    return !(differs[0] | differs[1] | differs[2] | differs[3]);
}

/* Whether the operands have the same pattern in these rows. */
static bool are_alike(const merge_job *job, int64_t first, int64_t past)
{
    const int64_t *a = job->a->start, *d = job->d->start;
    for (int64_t i = past; i > first; i--)
        if (a[i] - a[first] != d[i] - d[first])
            return false;
    return a[past] == a[first] || !memcmp(job->a->col + a[first], job->d->col + d[first],
                                          (a[past] - a[first]) * sizeof(int32_t));
}

/* Merges what is left of two rows until one of them ends. */
typedef struct {
    const int32_t *a, *a_end, *d, *d_end;
    uint8_t *note;
} merging;

static inline merging merge_by_branches(merging m)
{
    while (m.a < m.a_end && m.d < m.d_end)
        if (*m.a == *m.d)
            m.a++, m.d++, *m.note++ = NZ_FROM_A | NZ_FROM_D;
        else if (*m.a < *m.d)
            m.a++, *m.note++ = NZ_FROM_A;
        else
            m.d++, *m.note++ = NZ_FROM_D;
    return m;
}

/* Loads each column a step early, so that no comparison waits for a load. This reads one column
 * past each row. */
static inline merging merge_by_masks(merging m)
{
    for (int64_t i = *m.a, j = *m.d; (m.a < m.a_end) & (m.d < m.d_end);) {
        const int64_t keeps_a = (j - i) >> 63, keeps_d = (i - j) >> 63;
        i = m.a[1] ^ ((i ^ m.a[1]) & keeps_a);
        j = m.d[1] ^ ((j ^ m.d[1]) & keeps_d);
        m.a += 1 + keeps_a;
        m.d += 1 + keeps_d;
        *m.note++ = (uint8_t)((1 + keeps_a) * NZ_FROM_A + (1 + keeps_d) * NZ_FROM_D);
    }
    return m;
}

/* Returns the number of notes, and may write into the slack after them. */
INLINE int64_t merge_row(const nz_csr *a, const nz_csr *d, int64_t i, uint8_t *first, bool by_masks)
{
    merging m = {a->col + a->start[i], a->col + a->start[i + 1], d->col + d->start[i],
                 d->col + d->start[i + 1], first};
    by_masks =
        by_masks && m.a_end < a->col + a->start[a->rows] && m.d_end < d->col + d->start[d->rows];
    m = by_masks ? merge_by_masks(m) : merge_by_branches(m);
    const int64_t rest = (m.a_end - m.a) + (m.d_end - m.d);
    const uint64_t eight = (NZ_FROM_D - (m.a < m.a_end)) * (UINT64_MAX / UINT8_MAX);
    int64_t k = 0;
    do
        memcpy(m.note + k, (uint64_t[]){eight, eight}, SLACK);
    while ((k += SLACK) < rest);
    return m.note - first + rest;
}

/* Short rows of one length usually come from a pattern that the processor predicts. */
static bool suits_masks(const merge_job *job, int64_t first, int64_t past)
{
    const nz_csr *a = job->a;
    int64_t changes = 0;
    for (int64_t i = first + 1; i < past; i++)
        changes += length_of(a, i) != length_of(a, i - 1);
    return 3 * changes > past - first ||
           a->start[past] - a->start[first] > LONG_ROW * (past - first);
}

static int64_t first_row(const merge_job *job, int64_t range)
{
    return NZ_MIN(range * job->range_rows, job->a->rows);
}

static uint8_t *drafts_of(const merge_job *job, int64_t range)
{
    const int64_t i = first_row(job, range);
    return job->drafts + job->a->start[i] + job->d->start[i] + range * SLACK;
}

INLINE void merge_rows(const merge_job *job, int64_t first, int64_t past, uint8_t *note,
                       bool by_masks)
{
    const nz_csr a = *job->a, d = *job->d;
    int64_t *lengths = job->start;
    for (int64_t i = first, length = 0; i < past; note += lengths[i++] = length) {
        const bool is_long = length_of(&a, i) >= LONG_ROW;
        if (is_long && i > first && repeats_merge(&a, &d, i))
            memcpy(note, note - length, length);
        else if (is_long && are_alike(job, i, i + 1))
            memset(note, NZ_FROM_A | NZ_FROM_D, length = length_of(&a, i));
        else
            length = merge_row(&a, &d, i, note, by_masks);
    }
}

static void merge_ranges(void *argument, int64_t begin, int64_t end)
{
    const merge_job *job = argument;
    for (int64_t range = begin; range < end; range++) {
        const int64_t first = first_row(job, range), past = first_row(job, range + 1);
        if (are_alike(job, first, past))
            for (int64_t i = first; i < past; i++)
                job->start[i] = length_of(job->a, i);
        else if (suits_masks(job, first, past))
            merge_rows(job, first, past, drafts_of(job, range), true);
        else
            merge_rows(job, first, past, drafts_of(job, range), false);
    }
}

/* Walks on with the widest vectors that there are, and then with narrower ones. */
static void follow_in_vectors(nz_sum_walk *w, nz_sum_element kind, bool is_complex, double alpha,
                              double beta)
{
#if defined(__x86_64__)
    const nz_isa isa = nz_widest_isa();
    if (isa == NZ_ISA_AVX512 && !is_complex)
        nz_follow_notes_avx512(w, kind, alpha, beta);
    if (isa >= NZ_ISA_AVX2)
        nz_follow_notes_avx2(w, kind, is_complex, alpha, beta);
#endif
    (void)w, (void)kind, (void)is_complex, (void)alpha, (void)beta;
}

/* Where the operands' entries go does not depend on where rows end. */
static void merge_columns(nz_sum_walk w)
{
    follow_in_vectors(&w, NZ_COLUMNS, false, 0, 0);
    const int32_t *a = w.a, *d = w.d;
    for (int64_t k = 0; k < w.cells; k++) {
        const int note = w.notes[k];
        ((int32_t *)w.c)[k] = *(const int32_t *[]){d, a}[note & NZ_FROM_A];
        a += note & NZ_FROM_A;
        d += note / NZ_FROM_D;
    }
}

/* Whether both operands have all the cells of these rows of their sum. */
static bool are_full(const nz_csr *a, const nz_csr *d, int64_t first, int64_t past, int64_t cells)
{
    return a->start[past] - a->start[first] == cells && d->start[past] - d->start[first] == cells;
}

static void write_columns(void *argument, int64_t begin, int64_t end)
{
    const merge_job *job = argument;
    const nz_csr *a = job->a, *d = job->d;
    for (int64_t range = begin; range < end; range++) {
        const int64_t i = first_row(job, range), past = first_row(job, range + 1);
        const int64_t p = job->start[i], cells = job->start[past] - p;
        if (cells == 0)
            continue;
        if (are_full(a, d, i, past, cells)) {
            memset(job->notes + p, NZ_FROM_A | NZ_FROM_D, cells);
            memcpy(job->col + p, a->col + a->start[i], cells * sizeof *job->col);
            continue;
        }
        memcpy(job->notes + p, drafts_of(job, range), cells);
        merge_columns((nz_sum_walk){job->notes + p, cells, a->start[a->rows] - a->start[i],
                                    d->start[d->rows] - d->start[i], a->col + a->start[i],
                                    d->col + d->start[i], job->col + p});
    }
}

static nz_status find_structure(nz_context *ctx, const nz_terms *terms, nz_pool *pool,
                                nz_symbolic_result *out)
{
    const int32_t rows = terms->a.rows.csr.rows;
    const int64_t entries = terms->a.rows.map.cells + terms->d.rows.map.cells;
    merge_job job = {&terms->a.rows.csr, &terms->d.rows.csr,
                     .range_rows = 1 + RANGE_ENTRIES * (int64_t)rows / (entries + rows + 1)};
    const int64_t ranges = nz_ceil_div(rows, job.range_rows);
    job.drafts = nz_scratch(ctx, entries + ranges * SLACK, sizeof *job.drafts);
    job.start = nz_take(ctx, pool, rows + 1, sizeof *job.start);
    if (!job.drafts || !job.start)
        return nz_out_of_memory(ctx);
    nz_parallel_for(ctx, ranges, 2 * (entries + rows), merge_ranges, &job);
    nz_prefix_sums(job.start, rows);
    job.notes = nz_take(ctx, pool, job.start[rows], sizeof *job.notes);
    job.col = nz_take(ctx, pool, job.start[rows], sizeof *job.col);
    if (pool->failed)
        return nz_out_of_memory(ctx);
    nz_parallel_for(ctx, ranges, entries + rows, write_columns, &job);
    *out =
        (nz_symbolic_result){{rows, job.a->cols, job.start, job.col}, job.start[rows], job.notes};
    return NZ_OK;
}

#define NZ_BODY "cpu/algebra/sum.inc"
#include "core/each_stored_type.h"

static nz_status compute(nz_context *ctx, const nz_terms *terms, const void *plan,
                         const nz_sparse_view *c)
{
    static nz_range_body *const add_rows[] = NZ_BY_STORED_TYPE(add_rows);
    nz_parallel_for(ctx, c->rows.csr.rows * c->batch,
                    c->rows.map.cells * nz_block_size(c->rows.blocks) * c->batch, add_rows[c->type],
                    &(sum_job){terms, plan, c, terms->alpha.im == 0 && terms->beta.im == 0});
    return NZ_OK;
}

const nz_algebra_ops nz_cpu_sparse_sum = {.find_structure = find_structure, .compute = compute};
