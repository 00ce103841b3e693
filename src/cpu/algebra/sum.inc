/* Rows [begin, end) of the sum, counted through all value sets. */
static void FN(add_rows)(void *argument, int64_t begin, int64_t end)
{
    static const STORED zero = 0;
    const sum_job *job = argument;
    const nz_sparse_view *first = &job->terms->a, *second = &job->terms->d, *result = job->c;
    const nz_csr *cells = &result->rows.csr;
    T alpha = SCALAR(job->terms->alpha), beta = SCALAR(job->terms->beta);
    int read_d = nz_reads_addend(job->terms) ? FROM_D : 0;
    int64_t set = begin / cells->rows, i = begin % cells->rows;
    for (int64_t left = end - begin; left > 0; left--) {
        int64_t p = first->rows.csr.start[i], q = second->rows.csr.start[i];
        const STORED *a = (const STORED *)first->values + set * first->batch_stride + p;
        const STORED *d = (const STORED *)second->values + set * second->batch_stride + q;
        STORED *c = (STORED *)result->values + set * result->batch_stride + cells->start[i];
        int64_t length = length_of(cells, i);
        if (length == length_of(&first->rows.csr, i) && length == length_of(&second->rows.csr, i)) {
            for (int64_t k = 0; k < length; k++)
                c[k] = STORE(alpha * LOAD(a[k]) + beta * LOAD(read_d ? d[k] : zero));
        } else {
            const uint8_t *notes = job->notes + p + q;
            for (int64_t k = 0; k < length; k++) {
                const STORED *from_a[] = {&zero, a}, *from_d[] = {&zero, d};
                int note = notes[k];
                c[k] = STORE(alpha * LOAD(*from_a[note & FROM_A]) +
                             beta * LOAD(*from_d[(note & read_d) / FROM_D]));
                a += note & FROM_A;
                d += note / FROM_D;
            }
        }
        if (++i == cells->rows)
            i = 0, set++;
    }
}
