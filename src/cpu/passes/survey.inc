/* Surveys of a matrix's rows, and the scales that follow from them. A thorough survey looks at the
 * diagonal and at symmetry too. */

/* Of the entries from `begin` on, unscaled. A vector may reach past the last, where scales are
 * finite. */
typedef struct {
    int64_t begin;
    int64_t past; /* the row after those that it holds whole */
    alignas(NZ_CACHE_LINE) double modulus[WINDOW + WIDTH], col_scale[WINDOW + WIDTH];
    double row_scale[WINDOW + WIDTH]; /* filled as the rows are folded */
    double column[WINDOW + WIDTH], positive[WINDOW + WIDTH];
    double asymmetry[WINDOW + WIDTH], non_hermitian[WINDOW + WIDTH];
} entry_window;

INLINE void FN(lay_out_details)(const nz_survey_job *job, int64_t p, const int32_t *col,
                                wides entries, entry_window *window, int64_t k)
{
    typedef int32_t indices __attribute__((vector_size(WIDTH * sizeof(int32_t)), aligned(4)));
    wides image = entries, gap, conjugate_gap;
    if (job->mirror == NZ_MIRROR_LOOK_UP)
        image = FN(gather_images)(&job->a, job->a.csr.start, job->mirror_offset, p, col);
    UNROLLED_FOR (int part = 0; part < PARTS; part++) {
        gap.part[part] = entries.part[part] - image.part[part];
        conjugate_gap.part[part] = part ? entries.part[part] + image.part[part] : gap.part[part];
    }
    *(doubles *)(window->column + k) = __builtin_convertvector(*(const indices *)col, doubles);
    *(doubles *)(window->positive + k) = only_where(entries.part[0] > 0, everywhere(1));
    *(doubles *)(window->asymmetry + k) = FN(size_of)(gap);
    *(doubles *)(window->non_hermitian + k) = FN(size_of)(conjugate_gap);
}

INLINE void FN(lay_out_some_entries)(const nz_operand *a, wides entries, const int32_t *col,
                                     entry_window *window, int64_t k)
{
#define LANE(i) a->col_scale[(uint32_t)col[i]]
    *(doubles *)(window->col_scale + k) = (doubles){BY_LANE(LANE)};
#undef LANE
    *(doubles *)(window->modulus + k) = FN(modulus)(entries);
}

static void FN(lay_out_entries)(const nz_survey_job *job, bool thorough, int64_t begin, int64_t end,
                                entry_window *restrict window)
{
    const nz_operand a = job->a;
    const T *values = a.values;
    int64_t p = window->begin = begin;
    int64_t usual = a.origin || thorough ? 0 : NZ_MIN(end, a.nnz - WIDTH);
    for (; p < usual; p += WIDTH) {
        wides entries = FN(load_wides)(values + p, WIDTH);
        FN(lay_out_some_entries)(&a, entries, a.csr.col + p, window, p - begin);
    }
    for (; p < end; p += WIDTH) {
        int32_t spare[WIDTH];
        const int32_t *col = columns_from(&a, p, spare);
        wides entries = FN(load_entries)(&a, p, col);
        FN(lay_out_some_entries)(&a, entries, col, window, p - begin);
        if (thorough)
            FN(lay_out_details)(job, p, col, entries, window, p - begin);
    }
    *(doubles *)(window->col_scale + (p - begin)) = (doubles){0};
}

/* Writes the copies that the job asks for, once the window's rows are folded. */
static void FN(write_window)(const nz_survey_job *job, entry_window *window, int64_t end)
{
    int64_t begin = window->begin, count = end - begin;
    const T *values = (const T *)job->a.values + begin;
    bool narrow = IS_DOUBLE && job->narrow;
    void *scaled = job->scaled;
    *(doubles *)(window->row_scale + count) = (doubles){0};
    if (job->copy && count > 0)
        memcpy((T *)job->copy + begin, values, (size_t)count * sizeof(T));
    for (int64_t k = 0; scaled && k < count; k += WIDTH) {
        wides x = FN(load_wides)(values + k, count - k);
        UNROLLED_FOR (int part = 0; part < PARTS; part++)
            x.part[part] = x.part[part] * *(const doubles *)(window->row_scale + k) *
                           *(const doubles *)(window->col_scale + k);
        if (!narrow)
            FN(store_wides)((T *)scaled + begin + k, count - k, x);
        for (int64_t i = 0; narrow && i < NZ_MIN(count - k, WIDTH); i++)
            for (int part = 0; part < PARTS; part++)
                ((float *)scaled)[(begin + k + i) * PARTS + part] = (float)x.part[part][i];
    }
}

/* Adds the wanted ones of WIDTH entries of row i. */
INLINE void FN(fold_some)(entry_window *window, bool thorough, int64_t i, uint64_t k, truths wanted,
                          row_summaries *row)
{
#define SOME(plane) only_where(wanted, *(const doubles *)(window->plane + k))
    doubles col_scale = *(const doubles *)(window->col_scale + k);
    doubles size = SOME(modulus), scaled = size * row->scale * col_scale;
    *(doubles *)(window->row_scale + k) = row->scale;
    row->sum += size;
    row->scaled_sum += scaled;
    row->peak = raised(row->peak, scaled);
    if (!thorough)
        return;
    truths on_diagonal = SOME(column) == (double)i;
    row->diagonal += only_where(on_diagonal, scaled);
    row->positive += only_where(on_diagonal, SOME(positive));
    row->asymmetry = raised(row->asymmetry, SOME(asymmetry) * row->scale * col_scale);
    if (IS_COMPLEX)
        row->non_hermitian =
            raised(row->non_hermitian, SOME(non_hermitian) * row->scale * col_scale);
#undef SOME
}

/* Folds the entries of row i from k to `end` into a vector for each figure. */
INLINE void FN(fold_entries)(entry_window *window, bool thorough, int64_t i, uint64_t k,
                             uint64_t end, row_summaries *row)
{
    int64_t odd = (end - k) % WIDTH;
    FN(fold_some)(window, thorough, i, k, first_lanes(odd), row);
    for (k += odd; k < end; k += WIDTH)
        FN(fold_some)(window, thorough, i, k, ~(truths){0}, row);
}

/* WIDTH rows, from `first` on, that the window holds. */
INLINE row_summaries FN(summarize_held)(bool thorough, int64_t first, const int64_t *start,
                                        const double *scale, entry_window *window)
{
    int64_t begin = window->begin;
    row_summaries folded[WIDTH];
    UNROLLED_FOR (int i = 0; i < WIDTH; i++) {
        folded[i] = (row_summaries){.scale = everywhere(scale[i])};
        int64_t k = start[i] - begin, end = start[i + 1] - begin;
        FN(fold_entries)(window, thorough, first + i, k, end, &folded[i]);
    }
    return sum_up_rows(folded, thorough, IS_COMPLEX);
}

/* The same bits for rows of any length, each with windows of its own. */
static row_summaries FN(summarize_singly)(const nz_survey_job *job, bool thorough, int64_t first,
                                          const int64_t *start, const double *scale,
                                          entry_window *window)
{
    row_summaries folded[WIDTH];
    for (int i = 0; i < WIDTH; i++) {
        row_summaries row = {.scale = everywhere(scale[i])};
        for (int64_t p = start[i]; p < start[i + 1]; p += WINDOW) {
            int64_t end = NZ_MIN(p + WINDOW, start[i + 1]);
            FN(lay_out_entries)(job, thorough, p, end, window);
            FN(fold_entries)(window, thorough, first + i, 0, end - p, &row);
            FN(write_window)(job, window, end);
        }
        folded[i] = row;
    }
    return sum_up_rows(folded, true, IS_COMPLEX);
}

/* The next WIDTH rows of a range, or those that are left, under the given scales. */
INLINE row_summaries FN(summarize)(const nz_survey_job *job, bool thorough, int64_t i, int64_t end,
                                   doubles scales, entry_window *window)
{
    const int64_t *start = job->a.csr.start;
    if (window->past <= i && (window->past = end_of_window(start, i, end)) > i)
        FN(lay_out_entries)(job, thorough, start[i], start[window->past], window);
    int64_t spare[WIDTH + 1];
    double scale[WIDTH];
    *(doubles *)scale = scales;
    const int64_t *rows = padded_starts(start + i, NZ_MIN(WIDTH, end - i), spare);
    if (window->past <= i)
        return FN(summarize_singly)(job, thorough, i, rows, scale, window);
    row_summaries summaries = FN(summarize_held)(thorough, i, rows, scale, window);
    if (window->past <= i + WIDTH)
        FN(write_window)(job, window, rows[WIDTH]);
    return summaries;
}

/* The rows from the first that holds NaN or infinity to the matrix's last, or 0. */
static double FN(find_not_finite)(const nz_operand *a, int64_t begin, int64_t end)
{
    for (int64_t i = begin; i < end; i++)
        for (int64_t p = a->csr.start[i]; p < a->csr.start[i + 1]; p++)
            if (!isfinite(RE(FN(entry)(a, p))) || !isfinite(IM(FN(entry)(a, p))))
                return (double)(a->csr.rows - i);
    return 0;
}

INLINE void FN(survey_range)(const nz_survey_job *job, bool thorough, int64_t begin, int64_t end)
{
    const nz_operand a = job->a;
    entry_window window;
    survey_lanes survey = survey_of_no_rows();
    window.past = begin;
    for (int64_t i = begin; i < end; i += WIDTH) {
        int64_t count = NZ_MIN(WIDTH, end - i);
        doubles scales = load_first(a.row_scale + i, count);
        note_some_rows(&survey, &a, i, count, thorough,
                       FN(summarize)(job, thorough, i, end, scales, &window));
    }
    bool alone = end - begin == a.csr.rows;
    survey_lanes found = survey;
    merge_survey(job, &found, alone);
    if (isinf(greatest(survey.norm)))
        nz_merge_maximum(&job->survey->not_finite, FN(find_not_finite)(&job->a, begin, end), alone);
}

static void FN(survey)(void *argument, int64_t begin, int64_t end)
{
    const nz_survey_job *job = argument;
    if (job->diagonal || job->mirror == NZ_MIRROR_LOOK_UP ||
        (IS_COMPLEX && job->mirror == NZ_MIRROR_SAME))
        FN(survey_range)(job, true, begin, end);
    else
        FN(survey_range)(job, false, begin, end);
}

static void FN(rescale)(void *argument, int64_t begin, int64_t end)
{
    const nz_rescale_job *job = argument;
    const nz_survey_job plain = {.a = *job->a};
    entry_window window;
    window.past = begin;
    for (int64_t i = begin; i < end; i += WIDTH) {
        doubles peak = FN(summarize)(&plain, false, i, end, everywhere(1), &window).peak;
        for (int k = 0; k < NZ_MIN(WIDTH, end - i); k++)
            job->new_scale[i + k] = nz_next_scale(job->rule, plain.a.row_scale[i + k], peak[k]);
    }
}
