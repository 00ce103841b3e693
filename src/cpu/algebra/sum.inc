/* Real factors, which most are, take a quarter of the arithmetic. */
INLINE STORED FN(combine)(T alpha, STORED a, T beta, STORED d, bool by_reals)
{
#if IS_COMPLEX
    if (by_reals)
        return RE(alpha) * a + RE(beta) * d;
#endif
    (void)by_reals;
    return STORE(alpha * LOAD(a) + beta * LOAD(d));
}

/* For blocks that are stored in different orders. Either may be NULL. */
static void FN(add_unlike)(const sum_job *job, const STORED *a, const STORED *d, STORED *c)
{
    const nz_blocks of_a = job->terms->a.rows.blocks, of_d = job->terms->d.rows.blocks;
    const nz_blocks of_c = job->c->rows.blocks;
    const T alpha = SCALAR(job->terms->alpha), beta = SCALAR(job->terms->beta);
    for (int32_t i = 0; i < of_c.rows; i++)
        for (int32_t j = 0; j < of_c.cols; j++)
            c[nz_in_block(of_c, i, j)] =
                FN(combine)(alpha, a ? a[nz_in_block(of_a, i, j)] : 0, beta,
                            d ? d[nz_in_block(of_d, i, j)] : 0, job->by_reals);
}

/* A block that is missing is read from zeros, so that no branch depends on the notes. */
INLINE void FN(add_blocks)(const sum_job *job, nz_sum_walk w, int64_t size)
{
    static const STORED zeros[SMALL_BLOCK];
    const T alpha = SCALAR(job->terms->alpha), beta = SCALAR(job->terms->beta);
    const bool order = job->c->rows.blocks.column_major, by_reals = job->by_reals;
    const bool is_alike = job->terms->a.rows.blocks.column_major == order &&
                          job->terms->d.rows.blocks.column_major == order;
    const int reads_d = nz_reads_addend(job->terms);
    const STORED *a = w.a, *d = w.d;
    STORED *c = w.c;
    for (int64_t k = 0; k < w.cells; k++, c += size) {
        const int64_t of_a = w.notes[k] & NZ_FROM_A, of_d = w.notes[k] / NZ_FROM_D & reads_d;
        if (!is_alike)
            FN(add_unlike)(job, of_a ? a : NULL, of_d ? d : NULL, c);
        for (int64_t at = 0; is_alike && at < size; at += SMALL_BLOCK) {
            const STORED *x = (const STORED *[]){zeros, a + at * of_a}[of_a];
            const STORED *y = (const STORED *[]){zeros, d + at * of_d}[of_d];
#pragma omp simd
            for (int64_t e = 0; e < NZ_MIN(size - at, SMALL_BLOCK); e++)
                c[at + e] = FN(combine)(alpha, x[e], beta, y[e], by_reals);
        }
        a += of_a * size;
        d += of_d * size;
    }
}

static void FN(add_scalars)(const sum_job *job, nz_sum_walk w)
{
    static const STORED zero = 0;
    const T alpha = SCALAR(job->terms->alpha), beta = SCALAR(job->terms->beta);
    const int reads_d = nz_reads_addend(job->terms);
    const bool by_reals = job->by_reals;
    if (reads_d && by_reals && !nz_is_half(job->c->type))
        follow_in_vectors(&w, nz_is_single(job->c->type) ? NZ_FLOATS : NZ_DOUBLES, IS_COMPLEX,
                          job->terms->alpha.re, job->terms->beta.re);
    const STORED *a[] = {&zero, w.a}, *d[] = {&zero, w.d};
    for (int64_t k = 0, p = 0, q = 0; k < w.cells; k++) {
        const int64_t of_a = w.notes[k] & NZ_FROM_A, of_d = w.notes[k] / NZ_FROM_D & reads_d;
        ((STORED *)w.c)[k] =
            FN(combine)(alpha, a[of_a][p & -of_a], beta, d[of_d][q & -of_d], by_reals);
        p += of_a;
        q += of_d;
    }
}

static void FN(add_alike)(const sum_job *job, nz_sum_walk w)
{
    const T alpha = SCALAR(job->terms->alpha), beta = SCALAR(job->terms->beta);
    const STORED *a = w.a, *d = w.d;
    for (int64_t k = 0; k < w.cells; k++)
        ((STORED *)w.c)[k] = FN(combine)(alpha, a[k], beta, d[k], job->by_reals);
}

/* Rows [begin, end) of the sum, counted through all value sets. */
static void FN(add_rows)(void *argument, int64_t begin, int64_t end)
{
    const sum_job *job = argument;
    const nz_sparse_view *a = &job->terms->a, *d = &job->terms->d, *c = job->c;
    const int64_t *start = c->rows.csr.start, rows = c->rows.csr.rows;
    const int64_t size = nz_block_size(c->rows.blocks);
    while (begin < end) {
        const int64_t set = begin / rows, i = begin % rows, past = NZ_MIN(rows, i + end - begin);
        const int64_t p = a->rows.csr.start[i], q = d->rows.csr.start[i];
        const nz_sum_walk w = {job->notes + start[i],
                               start[past] - start[i],
                               a->rows.map.cells - p,
                               d->rows.map.cells - q,
                               (const STORED *)a->values + set * a->batch_stride + p * size,
                               (const STORED *)d->values + set * d->batch_stride + q * size,
                               (STORED *)c->values + set * c->batch_stride + start[i] * size};
        if (size == 4)
            FN(add_blocks)(job, w, 4);
        else if (size == 9)
            FN(add_blocks)(job, w, 9);
        else if (size > 1)
            FN(add_blocks)(job, w, size);
        else if (nz_reads_addend(job->terms) &&
                 are_full(&a->rows.csr, &d->rows.csr, i, past, w.cells))
            FN(add_alike)(job, w);
        else
            FN(add_scalars)(job, w);
        begin += past - i;
    }
}
