/* The pattern of a sparse product. A row is a union of sets of columns, which is formed in a bitmap
 * once to count it and once to write it. B's rows are packed into words of that bitmap beforehand
 * (Deveci, Trott and Rajamanickam, 2018), and only words are ever sorted. */
#include "core/parallel.h"
#include "core/processor.h"
#include "core/scalar.h"
#include "cpu/algebra/product.h"

enum { BITS = 64, WIDEST = 1 << 27, FEW_WORDS = 24 };

/* Row k has the columns BITS * word[p] + (each bit of mask[p]), for p from start[k] on. */
typedef struct {
    const nz_csr *b;
    int64_t *start;
    int32_t *word;
    uint64_t *mask;
} packed_rows;

typedef struct {
    const nz_terms *terms;
    packed_rows packed; /* no `mask` if packing does not pay */
    int32_t width;
    char *bitmaps;
    size_t bitmap_bytes; /* for each thread */
    int64_t *start;
    int32_t *col; /* NULL while counting */
} structure_job;

/* A set of columns within a window. Between rows all bits are clear. */
typedef struct {
    uint64_t *mask;
    uint64_t *summary; /* a bit for each word, only while sorting */
    int32_t *used;     /* the words that are not zero */
    int32_t count;
} bitmap;

static void count_words(void *argument, int64_t begin, int64_t end)
{
    const packed_rows *packed = argument;
    const nz_csr *b = packed->b;
    for (int64_t k = begin; k < end; k++) {
        int64_t words = b->start[k + 1] > b->start[k];
        for (int64_t p = b->start[k] + 1; p < b->start[k + 1]; p++)
            words += (b->col[p] ^ b->col[p - 1]) >= BITS;
        packed->start[k] = words;
    }
}

static void write_words(void *argument, int64_t begin, int64_t end)
{
    const packed_rows packed = *(const packed_rows *)argument;
    const nz_csr b = *packed.b;
    for (int64_t k = begin; k < end; k++) {
        int64_t at = packed.start[k] - 1;
        uint64_t mask = 0;
        int32_t previous = -1;
        for (int64_t p = b.start[k], past = b.start[k + 1]; p < past; p++) {
            uint32_t j = (uint32_t)b.col[p];
            int32_t word = (int32_t)(j / BITS);
            uint64_t fresh = word != previous;
            at += (int64_t)fresh;
            packed.mask[at] = mask = (mask & (fresh - 1)) | 1ULL << j % BITS;
            packed.word[at] = previous = word;
        }
    }
}

/* Packs B if its rows are used often and shrink enough, and there is memory to spare. */
static void pack_rows(nz_context *ctx, const nz_terms *terms, nz_pool *pool, packed_rows *packed)
{
    const nz_csr *b = packed->b = &terms->b.rows.csr;
    int64_t entries = terms->b.rows.map.cells;
    if (terms->a.rows.map.cells < 3 * (int64_t)b->rows ||
        (size_t)(entries + b->rows) * 12 > nz_spare_bytes(ctx))
        return;
    if (!(packed->start = nz_take(ctx, pool, b->rows + 1, sizeof *packed->start)))
        return;
    nz_parallel_for(ctx, b->rows, entries, count_words, packed);
    nz_prefix_sums(packed->start, b->rows);
    int64_t words = packed->start[b->rows];
    if (10 * words > 9 * entries || !(packed->word = nz_take(ctx, pool, words, sizeof(int32_t))))
        return;
    if ((packed->mask = nz_take(ctx, pool, words, sizeof *packed->mask)))
        nz_parallel_for(ctx, b->rows, entries, write_words, packed);
}

INLINE void insert(bitmap *set, int32_t word, uint64_t mask)
{
    uint64_t old = set->mask[word];
    set->used[set->count] = word;
    set->count += old == 0;
    set->mask[word] = old | mask;
}

/* Inserts the columns of row k in the window at `low`, and lowers *next to the first one beyond. */
INLINE void insert_row(bitmap *set, const nz_csr *b, int32_t k, int32_t low, int32_t width,
                       int32_t *next)
{
    int64_t p = low > 0 ? nz_csr_find(b, k, low) : b->start[k], end = b->start[k + 1];
    if (p < end && b->col[end - 1] - low >= width) {
        end = nz_csr_find(b, k, low + width);
        *next = NZ_MIN(*next, b->col[end]);
    }
    for (; p < end; p++) {
        uint32_t j = (uint32_t)(b->col[p] - low);
        insert(set, (int32_t)(j / BITS), 1ULL << j % BITS);
    }
}

/* Gathers a window of row i, and gives the start of the next, or INT32_MAX. */
INLINE int32_t gather(const structure_job *job, int32_t i, int32_t low, bitmap *set)
{
    const nz_csr *a = &job->terms->a.rows.csr;
    const packed_rows packed = job->packed;
    int32_t next = INT32_MAX;
    for (int64_t p = a->start[i], end = a->start[i + 1]; p < end; p++) {
        int32_t k = a->col[p];
        if (!packed.mask)
            insert_row(set, packed.b, k, low, job->width, &next);
        else
            for (int64_t q = packed.start[k], past = packed.start[k + 1]; q < past; q++)
                insert(set, packed.word[q], packed.mask[q]);
    }
    if (nz_has_addend(job->terms))
        insert_row(set, &job->terms->d.rows.csr, i, low, job->width, &next);
    return next;
}

INLINE void sort_few(int32_t *used, int32_t count)
{
    for (int32_t k = 1; k < count; k++) {
        int32_t word = used[k], place = k;
        for (; place > 0 && used[place - 1] > word; place--)
            used[place] = used[place - 1];
        used[place] = word;
    }
}

INLINE void sort_many(bitmap *set)
{
    int32_t least = INT32_MAX;
    for (int32_t k = 0; k < set->count; k++) {
        uint32_t word = (uint32_t)set->used[k];
        set->summary[word / BITS] |= 1ULL << word % BITS;
        least = NZ_MIN(least, (int32_t)word);
    }
    for (int32_t group = least / BITS, k = 0; k < set->count; group++) {
        for (uint64_t bits = set->summary[group]; bits; bits &= bits - 1)
            set->used[k++] = group * BITS + __builtin_ctzll(bits);
        set->summary[group] = 0;
    }
}

/* Empties the set, in order into `col` if there is one, and gives its size. */
INLINE int64_t drain(bitmap *set, int32_t low, int32_t *col)
{
    if (col && set->count <= FEW_WORDS)
        sort_few(set->used, set->count);
    else if (col)
        sort_many(set);
    int64_t size = 0;
    for (int32_t k = 0; k < set->count; k++) {
        int32_t word = set->used[k];
        uint64_t bits = set->mask[word];
        set->mask[word] = 0;
        if (!col)
            size += __builtin_popcountll(bits);
        else
            for (; bits; bits &= bits - 1)
                col[size++] = low + word * BITS + __builtin_ctzll(bits);
    }
    set->count = 0;
    return size;
}

static int64_t clear_words(int32_t width)
{
    return width / BITS + width / BITS / BITS + 1;
}

NZ_CLONED static void visit_rows(void *argument, int thread, int64_t begin, int64_t end)
{
    const structure_job job = *(const structure_job *)argument;
    uint64_t *words = (uint64_t *)(job.bitmaps + thread * job.bitmap_bytes);
    bitmap set = {words, words + job.width / BITS, (int32_t *)(words + clear_words(job.width)), 0};
    for (int32_t i = (int32_t)begin; i < end; i++) {
        int64_t size = 0;
        for (int32_t low = 0, next; low < INT32_MAX; low = next) {
            next = gather(&job, i, low, &set);
            size +=
                job.col ? drain(&set, low, job.col + job.start[i] + size) : drain(&set, 0, NULL);
        }
        if (!job.col)
            job.start[i] = size;
    }
}

nz_status nz_cpu_product_structure(nz_context *ctx, const nz_terms *terms, nz_pool *pool,
                                   nz_symbolic_result *out)
{
    nz_status status;
    nz_pool temporary = {0}, optional = {0};
    int32_t rows = terms->a.rows.csr.rows, cols = terms->b.rows.csr.cols;
    nz_windows windows = nz_fit_windows(ctx, nz_product_work(terms), NZ_MIN(cols, WIDEST), 0.2);
    structure_job job = {terms, {.b = &terms->b.rows.csr}, .width = windows.width};
    job.bitmap_bytes = nz_round_up(8 * clear_words(job.width) + 4 * (job.width / BITS + 1), 128);
    job.bitmaps = nz_take_zero(ctx, &temporary, windows.threads, job.bitmap_bytes);
    job.start = nz_take(ctx, pool ? pool : &temporary, rows + 1, sizeof *job.start);
    if (!job.bitmaps || !job.start)
        TRY(nz_out_of_memory(ctx));
    if (job.width >= cols)
        pack_rows(ctx, terms, &optional, &job.packed);

    TRY(nz_share_rows(ctx, windows, rows, "counting the product", visit_rows, &job));
    nz_prefix_sums(job.start, rows);
    out->cells = job.start[rows];
    if (!pool)
        goto done;
    if (!(job.col = nz_take(ctx, pool, out->cells, sizeof *job.col)))
        TRY(nz_out_of_memory(ctx));
    TRY(nz_share_rows(ctx, windows, rows, "forming the product", visit_rows, &job));
    out->csr = (nz_csr){rows, cols, job.start, job.col};
done:
    nz_pool_free(&temporary);
    nz_pool_free(&optional);
    return status;
}
