/* The passes of core/matrix_ops.h that take in a slice's values. */

INLINE wides FN(source_value)(const nz_dense *entries, const reach *lanes, int64_t source)
{
    if (source == NZ_NO_SOURCE)
        return (wides){0};
    const T *first = (const T *)entries->data + (source >> 1) * entries->row_stride;
    return FN(conjugate_if)(source & 1, FN(load_from)(first, lanes));
}

static void FN(assemble)(const crowd *given, nz_entry_map map, nz_dense entries, void *values)
{
    const crowd members = *given;
    const reach lanes = reach_of(&entries, &members);
    for (int64_t k = 0, fetched = 0; k < map.cells; k++) {
        wides sum = {0};
        for (; fetched * map.cells <= k * entries.rows && fetched < entries.rows; fetched++)
            FN(fetch_row_ahead)
        ((const T *)entries.data + fetched * entries.row_stride, fetched, &lanes);
        if (!map.start)
            sum = FN(source_value)(&entries, &lanes, map.source ? map.source[k] : 2 * k);
        else
            for (int64_t p = map.start[k]; p < map.start[k + 1]; p++)
                sum = FN(add)(sum, 1, FN(source_value)(&entries, &lanes, map.source[p]));
        FN(store_live)((T *)values + interleaved(&members, k), sum, &members);
    }
}

static void FN(shift)(crowd members, const nz_csr *a, nz_dense by, void *values)
{
    for (int32_t i = 0; i < a->rows; i++) {
        T *diagonal = (T *)values + interleaved(&members, nz_csr_find(a, i, i));
        FOR_LIVE (l, members) {
            int64_t k = i * by.row_stride + (members.first + l) * by.batch_stride;
            diagonal[l] = (T)(diagonal[l] + (by.type == NZ_FLOAT64 ? ((const double *)by.data)[k]
                                                                   : ((const float *)by.data)[k]));
        }
    }
}

INLINE wides FN(entry)(const crowd *members, const nz_operand *a, int64_t p)
{
    return FN(load)((const T *)a->values +
                    interleaved(members, nz_value_place(a, p, a->csr.col[p])));
}

/* In the order of storage, even if A is transposed. */
INLINE void FN(fetch_entry_ahead)(const crowd *members, const nz_operand *a, int64_t p)
{
    nz_fetch_for_later((const T *)a->values + interleaved(members, p),
                       members->ahead * a->nnz * (int64_t)sizeof(T), WIDTH * sizeof(T));
}

INLINE row_summaries FN(survey_row)(const crowd *members, const nz_survey_job *job, bool mirrored,
                                    int32_t i)
{
    const nz_operand *a = &job->a;
    row_summaries row = {.scale = *scales_at(members, a->row_scale, i)};
    for (int64_t p = a->csr.start[i], past = a->csr.start[i + 1]; p < past; p++) {
        int32_t j = a->csr.col[p];
        doubles col_scale = *scales_at(members, a->col_scale, j);
        FN(fetch_entry_ahead)(members, a, p);
        wides value = FN(entry)(members, a, p),
              scaled = FN(scale)(FN(scale)(value, row.scale), col_scale);
        doubles size = FN(modulus)(value);
        doubles scaled_size = IS_COMPLEX ? size * row.scale * col_scale : FN(size_of)(scaled);
        row.sum += size;
        row.scaled_sum += scaled_size;
        row.peak = raised(row.peak, scaled_size);
        if (job->scaled)
            FN(numbers_of)(members, job->scaled, a->nnz)[p] = FN(narrow)(scaled);
        if (!mirrored)
            continue;
        wides image = job->mirror == NZ_MIRROR_SAME
                          ? value
                          : FN(entry)(members, a, a->csr.start[j] + job->mirror_offset[p]);
        row.asymmetry =
            raised(row.asymmetry, FN(size_of)(FN(add)(value, -1, image)) * row.scale * col_scale);
        image = FN(conjugate_if)(true, image);
        row.non_hermitian = raised(row.non_hermitian,
                                   FN(size_of)(FN(add)(value, -1, image)) * row.scale * col_scale);
    }
    return row;
}

/* The rows from each member's first that holds NaN or infinity to its last, or 0. */
static doubles FN(find_not_finite)(crowd members, const nz_operand *a)
{
    doubles from_end = {0};
    for (int32_t i = 0; i < a->csr.rows; i++) {
        for (int64_t p = a->csr.start[i]; p < a->csr.start[i + 1]; p++) {
            truths finite = FN(size_of)(FN(scale)(FN(entry)(&members, a, p), everywhere(0))) == 0;
            from_end = raised(from_end, only_where(~finite, everywhere(a->csr.rows - i)));
        }
    }
    return from_end;
}

INLINE survey_lanes FN(survey_rows)(const crowd *members, const nz_survey_job *job, bool mirrored)
{
    survey_lanes found = survey_of_no_rows();
    for (int32_t i = 0; i < job->a.csr.rows; i++) {
        fetch_scales_ahead(members, job->a.row_scale, job->a.csr.rows, i);
        row_summaries row = FN(survey_row)(members, job, mirrored, i);
        note_rows(&found, row, everywhere(0));
        if (mirrored)
            note_asymmetry(&found, row);
    }
    return found;
}

/* Every lane's scaled values are written, so that the engine can factor them all: a member that is
 * skipped beside a live one gets the factor that it had. */
static void FN(survey)(const crowd *given, const nz_survey_job *shared)
{
    const crowd members = *given;
    const nz_survey_job job = *shared;
    bool mirrored = job.mirror == NZ_MIRROR_LOOK_UP || (IS_COMPLEX && job.mirror == NZ_MIRROR_SAME);
    survey_lanes found =
        mirrored ? FN(survey_rows)(&members, &job, true) : FN(survey_rows)(&members, &job, false);
    bool suspect = false;
    FOR_LIVE (l, members)
        suspect |= isinf(found.norm[l]);
    store_surveys(members, &found,
                  suspect ? FN(find_not_finite)(members, &shared->a) : everywhere(0), job.survey);
}

static void FN(rescale)(const crowd *members, const nz_operand *a, nz_scale_rule rule,
                        double *new_scale)
{
    for (int32_t i = 0; i < a->csr.rows; i++) {
        doubles size = {0};
        for (int64_t p = a->csr.start[i]; rule != NZ_SCALE_ONE && p < a->csr.start[i + 1]; p++) {
            int32_t j = a->csr.col[p];
            if (rule != NZ_SCALE_DIAGONAL)
                size = raised(size, FN(modulus)(FN(entry)(members, a, p)) *
                                        *scales_at(members, a->col_scale, j));
            else if (j == i)
                size = FN(modulus)(FN(entry)(members, a, p));
        }
        doubles *to = scales_at(members, new_scale, i);
        *to = either(members->live, next_scales(rule, *scales_at(members, a->row_scale, i), size),
                     *to);
    }
}
