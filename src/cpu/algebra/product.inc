static inline const STORED *FN(values_of)(const nz_sparse_view *a, int64_t set)
{
    return (const STORED *)a->values + set * a->batch_stride;
}

/* Adds `factor` times some entries of a row to the sums, which start at column `low`. A row's
 * columns differ, so four sums can be read before any is written. */
static inline void FN(scatter)(T *restrict sums, int64_t low, T factor, const int32_t *col,
                               const STORED *value, span entries)
{
    int64_t q = entries.begin;
    for (; q + 4 <= entries.end; q += 4) {
        T next[4];
#pragma GCC unroll 4
        for (int k = 0; k < 4; k++)
            next[k] = sums[col[q + k] - low] + factor * LOAD(value[q + k]);
#pragma GCC unroll 4
        for (int k = 0; k < 4; k++)
            sums[col[q + k] - low] = next[k];
    }
    for (; q < entries.end; q++)
        sums[col[q] - low] += factor * LOAD(value[q]);
}

static inline void FN(multiply_piece)(const product_job *job, const piece *p, T *restrict sums)
{
    const nz_terms *terms = job->terms;
    const nz_csr a = terms->a.rows.csr, b = terms->b.rows.csr;
    const STORED *a_value = FN(values_of)(&terms->a, p->set);
    const STORED *b_value = FN(values_of)(&terms->b, p->set);
    const int32_t *col = job->c->rows.csr.col;
    STORED *c = (STORED *)job->c->values + p->set * job->c->batch_stride;
    int64_t low = p->low;

    /* A conj(B) is the conjugate of conj(A) B. */
    bool conjugate_a = IS_COMPLEX && terms->a.conjugate != terms->b.conjugate;
    bool conjugate_sum = IS_COMPLEX && terms->b.conjugate;
    for (int64_t q = p->begin; q < p->end; q++)
        sums[col[q] - low] = 0;
    for (int64_t q = a.start[p->row]; q < a.start[p->row + 1]; q++) {
        T factor = LOAD(a_value[q]);
        factor = conjugate_a ? CONJ(factor) : factor;
        FN(scatter)(sums, low, factor, b.col, b_value, clip(&b, a.col[q], p));
    }

    T alpha = SCALAR(terms->alpha);
    if (!conjugate_sum && !nz_reads_addend(terms)) {
        for (int64_t q = p->begin; q < p->end; q++)
            c[q] = STORE(alpha * sums[col[q] - low]);
        return;
    }
    for (int64_t q = p->begin; q < p->end; q++) {
        T *sum = &sums[col[q] - low];
        *sum = alpha * (conjugate_sum ? CONJ(*sum) : *sum);
    }
    if (nz_reads_addend(terms)) {
        const nz_csr *d = &terms->d.rows.csr;
        const STORED *d_value = FN(values_of)(&terms->d, p->set);
        FN(scatter)(sums, low, SCALAR(terms->beta), d->col, d_value, clip(d, p->row, p));
    }
    for (int64_t q = p->begin; q < p->end; q++)
        c[q] = STORE(sums[col[q] - low]);
}

/* Rows [begin, end) of the product, counted through all value sets. */
static void FN(multiply_rows)(void *argument, int thread, int64_t begin, int64_t end)
{
    const product_job *job = argument;
    const nz_csr *c = &job->c->rows.csr;
    T *sums = (T *)job->sums + (int64_t)thread * job->width;
    int64_t set = begin / c->rows;
    int32_t i = (int32_t)(begin % c->rows);
    for (int64_t left = end - begin; left > 0; left--) {
        for (int64_t at = c->start[i]; at < c->start[i + 1];) {
            piece p = next_piece(job, set, i, at);
            FN(multiply_piece)(job, &p, sums);
            at = p.end;
        }
        if (++i == c->rows)
            i = 0, set++;
    }
}
