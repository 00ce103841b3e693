/* Either block may be NULL. */
static void FN(add_block)(const sum_job *job, const STORED *a, const STORED *d, STORED *c)
{
    const nz_blocks of_a = job->terms->a.rows.blocks, of_d = job->terms->d.rows.blocks;
    const nz_blocks of_c = job->c->rows.blocks;
    const T alpha = SCALAR(job->terms->alpha), beta = SCALAR(job->terms->beta);
    if (of_a.column_major == of_c.column_major && of_d.column_major == of_c.column_major) {
        for (int64_t k = 0; k < nz_block_size(of_c); k++)
            c[k] = STORE(alpha * LOAD(a ? a[k] : 0) + beta * LOAD(d ? d[k] : 0));
        return;
    }
    for (int32_t i = 0; i < of_c.rows; i++)
        for (int32_t j = 0; j < of_c.cols; j++)
            c[nz_in_block(of_c, i, j)] = STORE(alpha * LOAD(a ? a[nz_in_block(of_a, i, j)] : 0) +
                                               beta * LOAD(d ? d[nz_in_block(of_d, i, j)] : 0));
}

static void FN(add_blocks)(const sum_job *job, nz_sum_walk w)
{
    const int64_t size = nz_block_size(job->c->rows.blocks);
    const bool reads_d = nz_reads_addend(job->terms);
    const STORED *a = w.a, *d = w.d;
    for (int64_t k = 0; k < w.cells; k++) {
        const int note = w.notes[k];
        const STORED *addend = note & NZ_FROM_D && reads_d ? d : NULL;
        FN(add_block)(job, note & NZ_FROM_A ? a : NULL, addend, (STORED *)w.c + k * size);
        a += (note & NZ_FROM_A) * size;
        d += note / NZ_FROM_D * size;
    }
}

static void FN(add_scalars)(const sum_job *job, nz_sum_walk w)
{
    static const STORED zero = 0;
    const T alpha = SCALAR(job->terms->alpha), beta = SCALAR(job->terms->beta);
    const int reads_d = nz_reads_addend(job->terms);
#if defined(__x86_64__) && !IS_COMPLEX
    if (reads_d && !nz_is_half(job->c->type) && nz_widest_isa() == NZ_ISA_AVX512)
        _Generic(alpha, float
                 : nz_add_floats_avx512, default
                 : nz_add_doubles_avx512)(&w, alpha, beta);
#endif
    const STORED *a[] = {&zero, w.a}, *d[] = {&zero, w.d};
    for (int64_t k = 0, p = 0, q = 0; k < w.cells; k++) {
        const int64_t of_a = w.notes[k] & NZ_FROM_A, of_d = w.notes[k] / NZ_FROM_D & reads_d;
        ((STORED *)w.c)[k] =
            STORE(alpha * LOAD(a[of_a][p & -of_a]) + beta * LOAD(d[of_d][q & -of_d]));
        p += of_a;
        q += of_d;
    }
}

static void FN(add_alike)(const sum_job *job, nz_sum_walk w)
{
    const T alpha = SCALAR(job->terms->alpha), beta = SCALAR(job->terms->beta);
    const STORED *a = w.a, *d = w.d;
    for (int64_t k = 0; k < w.cells; k++)
        ((STORED *)w.c)[k] = STORE(alpha * LOAD(a[k]) + beta * LOAD(d[k]));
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
        if (size > 1)
            FN(add_blocks)(job, w);
        else if (nz_reads_addend(job->terms) &&
                 are_full(&a->rows.csr, &d->rows.csr, i, past, w.cells))
            FN(add_alike)(job, w);
        else
            FN(add_scalars)(job, w);
        begin += past - i;
    }
}
