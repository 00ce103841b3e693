/* The passes that take in a matrix's values, and survey and scale them. */
#include "cuda/passes/entries.cuh"
#include "cuda/passes/rows.cuh"

template <typename T>
DEVICE T source_value(const nz_dense &entries, int64_t source)
{
    return source == NZ_NO_SOURCE ? T{} : conjugate_if(source & 1, at<T>(entries, source >> 1, 0));
}

template <typename T>
static __global__ void assemble_kernel(roster all, nz_entry_map map, nz_dense entries, void *first)
{
    const squad us(all);
    if (!us.live)
        return;
    T *values = us.part<T>(first, map.cells);
    entries = us.view<T>(entries);
    FOR_SQUAD_ITEMS (us, k, map.cells) {
        wide_of<T> sum = {};
        if (!map.start)
            sum = widen(source_value<T>(entries, map.source ? map.source[k] : 2 * k));
        else
            for (int64_t p = map.start[k]; p < map.start[k + 1]; p++)
                sum += widen(source_value<T>(entries, map.source[p]));
        values[k] = convert<T>(sum);
    }
}

nz_status nz_cuda_pass_assemble(nz_context *ctx, const nz_entry_map *map, nz_dense entries,
                                void *values)
{
    return launch_pass(ctx, INSTANCE(assemble_kernel, entries.type),
                       shape_for_pass(ctx, map->cells), *map, entries, values);
}

template <typename T>
static __global__ void shift_kernel(roster all, nz_csr a, nz_dense by, void *first)
{
    const squad us(all);
    if (!us.live)
        return;
    T *values = us.part<T>(first, a.start[a.rows]);
    by = by.type == NZ_FLOAT64 ? us.view<double>(by) : us.view<float>(by);
    FOR_SQUAD_ITEMS (us, i, a.rows) {
        T &diagonal = values[nz_csr_find(&a, (int32_t)i, (int32_t)i)];
        diagonal = convert<T>(widen(diagonal) + make<wide_of<T>>(read_any(by, i, 0).re));
    }
}

nz_status nz_cuda_pass_shift(nz_context *ctx, const nz_csr *a, nz_dense by, nz_type type,
                             void *values)
{
    return launch_pass(ctx, INSTANCE(shift_kernel, type), shape_for_pass(ctx, a->rows), *a, by,
                       values);
}

template <typename T>
struct survey_pass {
    enum { SUM, SCALED_SUM, PEAK, DIAGONAL, ASYMMETRY, NON_HERMITIAN, FLAWS, FIELDS };
    enum { POSITIVE = 1, NOT_FINITE = 2 }; /* in FLAWS; the second makes the first irrelevant */
    typedef tally<2, FIELDS - 2> part;
    const nz_survey_job &job;
    nz_survey found;

    __device__ void write(int64_t p, T value, wide_of<T> scaled) const
    {
        if (job.copy)
            ((T *)job.copy)[p] = value;
        if (job.scaled && job.narrow)
            ((narrow_of<T> *)job.scaled)[p] = convert<narrow_of<T>>(scaled);
        else if (job.scaled)
            ((T *)job.scaled)[p] = convert<T>(scaled);
    }
    __device__ part sum(int32_t i, int64_t first, int64_t past, int step) const
    {
        const nz_operand &a = job.a;
        double row_scale = a.row_scale[i];
        part row = {};
        for (int64_t p = first; p < past; p += step) {
            int32_t j = a.csr.col[p];
            T value = entry<T>(a, p, j), image = value;
            if (job.mirror == NZ_MIRROR_LOOK_UP)
                image = ((const T *)a.values)[a.csr.start[j] + job.mirror_offset[p]];
            double col_scale = a.col_scale[j], size = magnitude(value),
                   scaled = size * row_scale * col_scale;
            write(p, value, widen(value) * row_scale * col_scale);
            row.take(SUM, size);
            row.take(SCALED_SUM, scaled);
            row.take(PEAK, scaled);
            row.take(DIAGONAL, j == i ? scaled : 0);
            row.take(FLAWS, !isfinite(re(value)) || !isfinite(im(value)) ? NOT_FINITE
                            : j == i && re(value) > 0                    ? POSITIVE
                                                                         : 0);
            if (job.mirror != NZ_MIRROR_NONE) {
                row.take(ASYMMETRY, abs1(widen(value) - widen(image)) * row_scale * col_scale);
                row.take(NON_HERMITIAN,
                         abs1(widen(value) - conjugate(widen(image))) * row_scale * col_scale);
            }
        }
        return row;
    }
    __device__ void finish(int32_t i, const part &row)
    {
        nz_row_summary summary = {job.a.row_scale[i],       row.at[SUM],
                                  row.at[SCALED_SUM],       row.at[PEAK],
                                  row.at[DIAGONAL],         row.at[ASYMMETRY],
                                  row.at[NON_HERMITIAN],    row.at[FLAWS] != NOT_FINITE,
                                  row.at[FLAWS] == POSITIVE};
        nz_note_row(&found, &summary, job.a.csr.rows - i);
        if (job.diagonal)
            nz_note_diagonal(&found, &summary, job.a.csr.rows - i);
    }
};

template <typename T, bool PACKED>
static __global__ void __launch_bounds__(ROW_THREADS, RESIDENT_BLOCKS)
    survey_kernel(roster all, nz_survey_job job, row_team team)
{
    const squad us(all, PACKED);
    if (us.may_leave())
        return;
    job.a = us.operand<T>(job.a);
    job.scaled = us.part<T>(job.scaled, job.a.nnz);
    survey_pass<T> pass = {job, {}};
    walk_rows(us, job.a.csr, team, pass);
    raise_maxima(us, us.survey(job.survey), pass.found, 1, 1, gridDim.x == 1);
}

static __global__ void clear_surveys_kernel(nz_slice slice, nz_survey *first)
{
    FOR_EACH_ITEM (m, slice.members)
        if (!slice.skip || !slice.skip[m])
            *(nz_survey *)((nz_factor_findings *)first + m) = nz_survey{};
}

nz_status nz_cuda_pass_survey(nz_context *ctx, const nz_survey_job *job)
{
    row_team team = team_for(ctx, job->a, 1);
    pass_shape shape = shape_for_rows(ctx, job->a.csr.rows, team);
    if (!shape.members.packed_size && shape.launch.blocks > 1)
        RETURN_IF_FAILED(launch(ctx, clear_surveys_kernel, shape_for(ctx, ctx->slice.members),
                                ctx->slice, job->survey));
    return launch_pass(ctx, SQUAD_INSTANCE(survey_kernel, job->a.type, shape), shape, *job, team);
}

template <typename T>
struct rescale_pass {
    typedef tally<0, 1> part;
    const nz_operand &a;
    nz_scale_rule rule;
    double *new_scale;

    __device__ part sum(int32_t i, int64_t first, int64_t past, int step) const
    {
        part size = {};
        for (int64_t p = first; rule != NZ_SCALE_ONE && p < past; p += step) {
            int32_t j = a.csr.col[p];
            if (rule != NZ_SCALE_DIAGONAL)
                size.take(0, magnitude(entry<T>(a, p, j)) * a.col_scale[j]);
            else if (j == i)
                size.take(0, magnitude(entry<T>(a, p, j)));
        }
        return size;
    }
    __device__ void finish(int32_t i, const part &size)
    {
        bool afresh = rule == NZ_SCALE_ONE || rule == NZ_SCALE_DIAGONAL;
        new_scale[i] = nz_next_scale(rule, afresh ? 1 : a.row_scale[i], size.at[0]);
    }
};

template <typename T>
static __global__ void __launch_bounds__(ROW_THREADS, RESIDENT_BLOCKS)
    rescale_kernel(roster all, nz_operand a, row_team team, nz_scale_rule rule, double *new_scale)
{
    const squad us(all);
    if (us.may_leave())
        return;
    a = us.operand<T>(a);
    rescale_pass<T> pass = {a, rule, us.scales(new_scale, a.csr.rows)};
    walk_rows(us, a.csr, team, pass);
}

nz_status nz_cuda_pass_rescale(nz_context *ctx, const nz_operand *a, nz_scale_rule rule,
                               double *new_scale)
{
    row_team team = team_for(ctx, *a, 1);
    return launch_pass(ctx, INSTANCE(rescale_kernel, a->type),
                       shape_for_rows(ctx, a->csr.rows, team), *a, team, rule, new_scale);
}
