/* The residual of one column, and its norms. */

/* The terms a(i, j) x(j) of some entries. */
typedef struct {
    alignas(NZ_CACHE_LINE) double part[PARTS][WINDOW + WIDTH];
} term_window;

INLINE void FN(store_terms)(wides entries, wides x, term_window *window, int64_t k)
{
    wides terms = FN(product)(entries, x);
    UNROLLED_FOR (int part = 0; part < PARTS; part++)
        *(doubles *)(window->part[part] + k) = terms.part[part];
}

INLINE void FN(lay_out_some_terms)(const nz_operand *a, const T *x, wides entries,
                                   const int32_t *col, term_window *window, int64_t k)
{
    int64_t at[WIDTH];
    UNROLLED_FOR (int i = 0; i < WIDTH; i++)
        at[i] = (uint32_t)col[i];
    if (IS_COMPLEX && a->conjugate)
        entries.part[IS_COMPLEX] = -entries.part[IS_COMPLEX];
    FN(store_terms)(entries, FN(gather_wides)(x, at), window, k);
}

static void FN(lay_out_terms)(const nz_residual_job *job, int64_t begin, int64_t end,
                              term_window *restrict window)
{
    const nz_operand a = *job->a;
    const T *x = job->x, *values = a.values;
    int64_t p = begin;
    for (int64_t usual = a.origin ? 0 : NZ_MIN(end, a.nnz - WIDTH); p < usual; p += WIDTH) {
        wides entries = FN(load_wides)(values + p, WIDTH);
        FN(lay_out_some_terms)(&a, x, entries, a.csr.col + p, window, p - begin);
    }
    for (; p < end; p += WIDTH) {
        int32_t spare[WIDTH];
        const int32_t *col = columns_from(&a, p, spare);
        FN(lay_out_some_terms)(&a, x, FN(load_entries)(&a, p, col), col, window, p - begin);
    }
}

/* The same for a part of one row, whose columns need no gathering if they have no gaps. */
static void FN(lay_out_row)(const nz_residual_job *job, int64_t begin, int64_t end,
                            term_window *window)
{
    const nz_operand *a = job->a;
    int64_t count = end - begin;
    if (a->origin || a->conjugate || a->csr.col[end - 1] - a->csr.col[begin] >= count) {
        FN(lay_out_terms)(job, begin, end, window);
        return;
    }
    const T *values = (const T *)a->values + begin, *x = (const T *)job->x + a->csr.col[begin];
    for (int64_t k = 0; k < count; k += WIDTH) {
        wides entries = FN(load_wides)(values + k, count - k);
        FN(store_terms)(entries, FN(load_wides)(x + k, count - k), window, k);
    }
}

/* Folds the terms from k to `end`, and their sizes, into a vector each. */
INLINE wides FN(fold_terms)(const term_window *window, uint64_t k, uint64_t end, doubles *size)
{
    int64_t odd = (end - k) % WIDTH;
    wides sum, terms;
    UNROLLED_FOR (int part = 0; part < PARTS; part++)
        sum.part[part] = only_where(first_lanes(odd), *(const doubles *)(window->part[part] + k));
    *size = FN(size_of)(sum);
    for (k += odd; k < end; k += WIDTH) {
        UNROLLED_FOR (int part = 0; part < PARTS; part++)
            sum.part[part] += terms.part[part] = *(const doubles *)(window->part[part] + k);
        *size += FN(size_of)(terms);
    }
    return sum;
}

/* WIDTH rows of A x, and the sums of their terms' sizes. */
typedef struct {
    wides sum;
    doubles size;
} row_products;

INLINE row_products FN(sum_folded)(doubles sums[PARTS][WIDTH], doubles *sizes)
{
    row_products rows = {.size = sum_lanes_d(sizes)};
    UNROLLED_FOR (int part = 0; part < PARTS; part++)
        rows.sum.part[part] = sum_lanes_d(sums[part]);
    return rows;
}

/* The window holds these rows, and begins with entry `begin`. */
INLINE row_products FN(multiply_rows)(const term_window *window, const int64_t *start,
                                      int64_t begin)
{
    doubles sums[PARTS][WIDTH], sizes[WIDTH];
    UNROLLED_FOR (int i = 0; i < WIDTH; i++) {
        wides sum = FN(fold_terms)(window, start[i] - begin, start[i + 1] - begin, &sizes[i]);
        UNROLLED_FOR (int part = 0; part < PARTS; part++)
            sums[part][i] = sum.part[part];
    }
    return FN(sum_folded)(sums, sizes);
}

/* The same bits for rows of any length, each with windows of its own. */
static row_products FN(multiply_singly)(const nz_residual_job *job, const int64_t *start,
                                        term_window *window)
{
    doubles sums[PARTS][WIDTH], sizes[WIDTH];
    for (int i = 0; i < WIDTH; i++) {
        careful_sum sum[PARTS] = {0};
        doubles size = {0}, more;
        for (int64_t p = start[i], past = start[i + 1]; p < past; p += WINDOW) {
            int64_t end = NZ_MIN(p + WINDOW, past);
            FN(lay_out_row)(job, p, end, window);
            wides piece = FN(fold_terms)(window, 0, end - p, &more);
            UNROLLED_FOR (int part = 0; part < PARTS; part++)
                add_carefully(&sum[part], piece.part[part]);
            size += more;
        }
        sizes[i] = size;
        UNROLLED_FOR (int part = 0; part < PARTS; part++)
            sums[part][i] = sum[part].total;
    }
    return FN(sum_folded)(sums, sizes);
}

INLINE void FN(finish_rows)(const nz_residual_job *job, int64_t i, int64_t count, row_products rows,
                            norm_lanes *norms)
{
    const nz_operand *a = job->a;
    int64_t stride = job->b.row_stride, unknowns = NZ_MIN(count, a->csr.cols - i);
    wides b = FN(load_strided)((const T *)job->b.data + i * stride, stride, count);
    doubles scale = load_first(a->row_scale + i, count);
    wides r = FN(note_residual)(norms, b, rows.sum, rows.size, scale, job->met);
    FN(store_wides)((T *)job->residual + i, count, r);
    if (unknowns > 0)
        note_unknowns(norms, FN(modulus)(FN(load_wides)((const T *)job->x + i, unknowns)),
                      load_first(a->col_scale + i, unknowns));
}

static void FN(residual_of_vector)(const nz_residual_job *job, int64_t begin, int64_t end)
{
    const int64_t *start = job->a->csr.start;
    term_window window;
    norm_lanes norms = {0};
    for (int64_t i = begin; i < end;) {
        int64_t past = end_of_window(start, i, end), first_entry = start[i];
        bool held = past > i;
        if (held)
            FN(lay_out_terms)(job, first_entry, start[past], &window);
        for (; i + WIDTH <= past; i += WIDTH) {
            row_products rows = FN(multiply_rows)(&window, start + i, first_entry);
            FN(finish_rows)(job, i, WIDTH, rows, &norms);
        }
        if (held && i == past)
            continue;
        /* The range's last few rows, or some that are too long for one window. */
        int64_t count = NZ_MIN(WIDTH, end - i), spare[WIDTH + 1];
        const int64_t *padded = padded_starts(start + i, count, spare);
        row_products rows = held ? FN(multiply_rows)(&window, padded, first_entry)
                                 : FN(multiply_singly)(job, padded, &window);
        FN(finish_rows)(job, i, count, rows, &norms);
        i += count;
    }
    norm_lanes found = norms;
    merge_norms(job->check->column, &found, -1, end - begin == job->a->csr.rows);
}
