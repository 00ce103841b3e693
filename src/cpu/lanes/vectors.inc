/* The passes of core/matrix_ops.h over a slice's right-hand sides and solutions. */

static void FN(gather)(const nz_context *ctx, const crowd *given, const nz_permute_job *shared)
{
    const crowd members = *given;
    const nz_permute_job job = *shared;
    const nz_dense from = job.vectors;
    const reach lanes = reach_of(&from, &members);
    int64_t stride = from.cols + job.probe;
    number *work = FN(numbers_of)(&members, job.work, from.rows * stride);
    for (int j = 0; j < from.cols; j++) {
        doubles factor = column_factors(ctx, members, &job, j);
        for (int64_t p = 0; p < from.rows; p++) {
            int32_t i = job.order[p];
            FN(fetch_row_ahead)
            ((const T *)from.data + p * from.row_stride + j * from.col_stride, p, &lanes);
            fetch_scales_ahead(&members, job.scale, from.rows, p);
            wides value = FN(load_from)(
                (const T *)from.data + i * from.row_stride + j * from.col_stride, &lanes);
            value = FN(scale)(FN(scale)(value, factor), multipliers(&members, &job, i));
            work[p * stride + j] = FN(narrow)(FN(conjugate_if)(job.conjugate, value));
        }
    }
    for (int64_t p = 0; p < from.rows && job.probe; p++)
        work[p * stride + from.cols] =
            FN(narrow)((wides){{everywhere(nz_probe_entry(job.order[p]))}});
}

static void FN(scatter)(const nz_context *ctx, const crowd *given, const nz_permute_job *shared)
{
    const crowd members = *given;
    const nz_permute_job job = *shared;
    const nz_dense to = job.vectors;
    int64_t stride = to.cols + job.probe;
    const number *work = FN(numbers_of)(&members, job.work, to.rows * stride);
    for (int j = 0; j < to.cols; j++) {
        doubles undo = everywhere(1);
        crowd written = job.correction ? being_corrected(ctx, members, &job, j, &undo) : members;
        for (int64_t p = 0; p < to.rows; p++) {
            int32_t i = job.order[p];
            fetch_scales_ahead(&members, job.scale, to.rows, p);
            T *target = (T *)to.data + members.first + i * to.row_stride + j * to.col_stride;
            wides value = FN(conjugate_if)(job.conjugate, FN(widen)(work[p * stride + j]));
            value = FN(scale)(value, multipliers(&members, &job, i));
            if (job.correction)
                value = FN(add)(FN(load)(target), 1, FN(scale)(value, undo));
            FN(store_live)(target, value, &written);
        }
    }
    if (!job.probe)
        return;
    doubles probe = {0};
    for (int64_t p = 0; p < to.rows; p++)
        probe = raised(probe, at_most_infinite(FN(modulus)(FN(widen)(work[p * stride + to.cols]))));
    FOR_LIVE (l, members)
        check_at(ctx, job.check, &members, l)->probe = probe[l];
}

INLINE wides FN(multiply_row)(const crowd *members, const nz_operand *a, int32_t i, const T *x,
                              int64_t stride, doubles *size)
{
    wides sum = {0};
    for (int64_t p = a->csr.start[i], end = a->csr.start[i + 1]; p < end;) {
        wides piece = {0};
        for (int64_t past = NZ_MIN(end, p + PIECE); p < past; p++) {
            FN(fetch_entry_ahead)(members, a, p);
            wides term = FN(product)(FN(conjugate_if)(a->conjugate, FN(entry)(members, a, p)),
                                     FN(load)(x + a->csr.col[p] * stride));
            piece = FN(add)(piece, 1, term);
            *size += FN(size_of)(term);
        }
        sum = FN(add)(sum, 1, piece);
    }
    return sum;
}

static void FN(residual)(const nz_context *ctx, const crowd *given, const nz_operand *shared,
                         nz_dense b, const void *solution, double met, void *out, nz_check *check)
{
    const crowd members = *given;
    const nz_operand a = *shared;
    const reach lanes = reach_of(&b, &members);
    int64_t stride = b.cols * members.room;
    for (int64_t j = 0; j < b.cols; j++) {
        const T *x = (const T *)solution + interleaved(&members, j);
        T *residual = (T *)out + interleaved(&members, j);
        norm_lanes norms = {0};
        for (int32_t i = 0; i < a.csr.rows; i++) {
            doubles size = {0};
            wides wanted =
                FN(load_from)((const T *)b.data + i * b.row_stride + j * b.col_stride, &lanes);
            wides product = FN(multiply_row)(&members, &a, i, x, stride, &size);
            FN(store)
            (residual + i * stride, FN(note_residual)(&norms, wanted, product, size,
                                                      *scales_at(&members, a.row_scale, i), met));
            note_unknowns(&norms, FN(modulus)(FN(load)(x + i * stride)),
                          *scales_at(&members, a.col_scale, i));
        }
        const norm_lanes found = norms;
        store_norms(ctx, members, &found, check, (int)j);
    }
}

static void FN(copy_out)(const crowd *given, nz_dense from, nz_dense to)
{
    const crowd members = *given;
    const reach lanes = reach_of(&to, &members);
    for (int64_t j = 0; j < to.cols; j++) {
        for (int64_t i = 0; i < to.rows; i++) {
            const T *source =
                (const T *)from.data + members.first + i * from.row_stride + j * from.col_stride;
            T *target = (T *)to.data + i * to.row_stride + j * to.col_stride;
            FN(fetch_row_ahead)(target, i, &lanes);
            if (members.whole && lanes.together)
                memcpy(target + members.first, source, WIDTH * sizeof(T));
            else if (members.whole)
                FOR_LANES (l)
                    target[lanes.offset[l]] = source[l];
            else
                FOR_LIVE (l, members)
                    target[lanes.offset[l]] = source[l];
        }
    }
}
