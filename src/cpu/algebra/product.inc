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

/* Adds A's block at `left` times some blocks of B to the sums, whose blocks are row-major. */
INLINE void FN(scatter_blocks)(const nz_terms *terms, const piece *p, T *restrict sums,
                               const STORED *left, span entries, block_sizes n)
{
    const nz_blocks of_a = {n.rows, n.inner, terms->a.rows.blocks.column_major};
    const nz_blocks of_b = {n.inner, n.cols, terms->b.rows.blocks.column_major};
    const bool conjugate = IS_COMPLEX && terms->a.conjugate != terms->b.conjugate;
    for (int64_t q = entries.begin; q < entries.end; q++) {
        const STORED *right = FN(values_of)(&terms->b, p->set) + q * n.inner * n.cols;
        T *sum = sums + (int64_t)(terms->b.rows.csr.col[q] - p->low) * n.rows * n.cols;
        for (int64_t i = 0; i < n.rows; i++)
            for (int k = 0; k < n.inner; k++) {
                T factor = LOAD(left[nz_in_block(of_a, i, k)]);
                factor = conjugate ? CONJ(factor) : factor;
                for (int j = 0; j < n.cols; j++)
                    sum[i * n.cols + j] += factor * LOAD(right[nz_in_block(of_b, k, j)]);
            }
    }
}

static void FN(finish_blocks)(const product_job *job, const piece *p, const T *sums)
{
    const nz_terms *terms = job->terms;
    const nz_rows *c = &job->c->rows, *d = &terms->d.rows;
    const int64_t size = nz_block_size(c->blocks);
    const T alpha = SCALAR(terms->alpha), beta = SCALAR(terms->beta);
    span added = nz_reads_addend(terms) ? clip(&d->csr, p->row, p) : (span){0, 0};
    for (int64_t q = p->begin; q < p->end; q++) {
        const T *sum = sums + (c->csr.col[q] - p->low) * size;
        const bool adds = added.begin < added.end && d->csr.col[added.begin] == c->csr.col[q];
        const STORED *addend =
            adds ? FN(values_of)(&terms->d, p->set) + added.begin++ * size : NULL;
        STORED *to = (STORED *)job->c->values + p->set * job->c->batch_stride + q * size;
        for (int32_t i = 0; i < c->blocks.rows; i++)
            for (int32_t j = 0; j < c->blocks.cols; j++, sum++) {
                T result = alpha * (terms->b.conjugate ? CONJ(*sum) : *sum);
                if (adds)
                    result += beta * LOAD(addend[nz_in_block(d->blocks, i, j)]);
                to[nz_in_block(c->blocks, i, j)] = STORE(result);
            }
    }
}

static void FN(multiply_blocks)(const product_job *job, const piece *p, T *restrict sums)
{
    const nz_terms *terms = job->terms;
    const nz_rows *a = &terms->a.rows;
    const block_sizes n = {a->blocks.rows, a->blocks.cols, terms->b.rows.blocks.cols};
    const int side = n.rows == n.inner && n.inner == n.cols ? n.rows : 0;
    const int64_t size = (int64_t)n.rows * n.cols;
    for (int64_t q = p->begin; q < p->end; q++)
        memset(sums + (job->c->rows.csr.col[q] - p->low) * size, 0, size * sizeof *sums);
    for (int64_t q = a->csr.start[p->row]; q < a->csr.start[p->row + 1]; q++) {
        const STORED *left = FN(values_of)(&terms->a, p->set) + q * n.rows * n.inner;
        const span entries = clip(&terms->b.rows.csr, a->csr.col[q], p);
        if (side == 2)
            FN(scatter_blocks)(terms, p, sums, left, entries, (block_sizes){2, 2, 2});
        else if (side == 3)
            FN(scatter_blocks)(terms, p, sums, left, entries, (block_sizes){3, 3, 3});
        else
            FN(scatter_blocks)(terms, p, sums, left, entries, n);
    }
    FN(finish_blocks)(job, p, sums);
}

/* Rows [begin, end) of the product, counted through all value sets. */
static void FN(multiply_rows)(void *argument, int thread, int64_t begin, int64_t end)
{
    const product_job *job = argument;
    const nz_csr *c = &job->c->rows.csr;
    T *sums = (T *)job->sums + (int64_t)thread * job->width * nz_block_size(job->c->rows.blocks);
    const bool has_blocks = nz_terms_have_blocks(job->terms);
    while (begin < end) {
        const int64_t set = begin / c->rows;
        const int32_t first = (int32_t)(begin % c->rows),
                      past = (int32_t)NZ_MIN(c->rows, first + end - begin);
        for (int32_t i = first; (i = follow_script(job, set, i, past)) < past; i++)
            for (int64_t at = c->start[i]; at < c->start[i + 1];) {
                piece p = next_piece(job, set, i, at);
                if (has_blocks)
                    FN(multiply_blocks)(job, &p, sums);
                else
                    FN(multiply_piece)(job, &p, sums);
                at = p.end;
            }
        begin += past - first;
    }
}
