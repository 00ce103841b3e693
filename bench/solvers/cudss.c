/* NVIDIA's cuDSS 1.0, with its threading layer. */
#include "adapter.h"

#include <cudss.h>
#include <math.h>
#include <stdlib.h>

struct solver {
    const problem *p;
    cudssConfig_t config;
    cudssData_t data;
    void *start, *col, *values, *b, *x;
    cudssMatrix_t a, b_one, x_one, b_many, x_many;
};

const char solver_name[] = "cudss";
const char solver_words[] = "nomatching matching refine amd nd btf bunchkaufman deterministic";

/* One for the process, since it holds the kernels that cuDSS compiles at run time. */
static cudssHandle_t handle;

const char *solver_settings(const problem *p)
{
    if (p->kind == DEFINITE)
        return "default/indefinite+refine";
    return "nomatching/nomatching+refine/matching/matching+refine";
}

#define CONFIGURE(word, parameter, type, value)                                                    \
    if (has_word(setting, word))                                                                   \
    CHECK(cudssConfigSet(s->config, CUDSS_CONFIG_##parameter, &(type){value}, sizeof(type)))

static void configure(solver *s, const char *setting)
{
    CHECK(cudssConfigCreate(&s->config));
    CONFIGURE("nomatching", MATCHING_ALG, cudssMatchingAlg_t, CUDSS_MATCHING_ALG_NONE);
    CONFIGURE("matching", MATCHING_ALG, cudssMatchingAlg_t, CUDSS_MATCHING_ALG_MAX_DIAG_PRODUCT);
    CONFIGURE("refine", IR_N_STEPS, int, 2);
    CONFIGURE("amd", REORDERING_ALG, cudssReorderingAlg_t, CUDSS_REORDERING_ALG_AMD);
    CONFIGURE("nd", REORDERING_ALG, cudssReorderingAlg_t, CUDSS_REORDERING_ALG_NESTED_DISSECTION);
    CONFIGURE("btf", REORDERING_ALG, cudssReorderingAlg_t, CUDSS_REORDERING_ALG_BTF_COLAMD);
    CONFIGURE("bunchkaufman", PIVOT_TYPE, cudssPivotType_t, CUDSS_PIVOT_BUNCH_KAUFMAN);
    CONFIGURE("deterministic", DETERMINISTIC_MODE, int, 1);
}

static void *upload(const void *host, size_t bytes)
{
    void *data;
    CHECK(cudaMalloc(&data, bytes));
    CHECK(host ? cudaMemcpy(data, host, bytes, cudaMemcpyHostToDevice)
               : cudaMemset(data, 0, bytes));
    return data;
}

static cudaDataType_t scalar_type(const problem *p)
{
    return p->a.is_complex ? CUDA_C_64F : CUDA_R_64F;
}

static void upload_matrix(solver *s, const problem *p)
{
    const cudssMatrixType_t types[] = {[GENERAL] = CUDSS_MTYPE_GENERAL,
                                       [SYMMETRIC] = CUDSS_MTYPE_SYMMETRIC,
                                       [HERMITIAN] = CUDSS_MTYPE_HERMITIAN,
                                       [DEFINITE] =
                                           p->a.is_complex ? CUDSS_MTYPE_HPD : CUDSS_MTYPE_SPD};
    bool whole = p->kind == GENERAL;
    csr a = whole ? p->a : csr_upper_triangle(&p->a, true);
    s->start = upload(a.start, (a.n + 1) * sizeof *a.start);
    s->col = upload(a.col, entry_count(&a) * sizeof *a.col);
    s->values = upload(a.value, entry_count(&a) * scalar_bytes(&a));
    CHECK(cudssMatrixCreateCsr(&s->a, a.n, a.n, entry_count(&a), s->start, NULL, s->col, s->values,
                               CUDA_R_32I, CUDA_R_32I, scalar_type(p), types[p->kind],
                               whole ? CUDSS_MVIEW_FULL : CUDSS_MVIEW_UPPER, CUDSS_BASE_ZERO));
    if (!whole)
        csr_destroy(&a);
}

static cudssMatrix_t dense_view(const problem *p, void *data, int columns)
{
    cudssMatrix_t view;
    CHECK(cudssMatrixCreateDn(&view, p->a.n, columns, p->a.n, data, scalar_type(p),
                              CUDSS_LAYOUT_COL_MAJOR));
    return view;
}

solver *solver_open(const problem *p, const char *setting)
{
    if (!handle) {
        CHECK(cudssCreate(&handle));
        CHECK(cudssSetThreadingLayer(handle, "libcudss_mtlayer_gomp.so.1"));
    }
    solver *s = allocate(1, sizeof *s);
    s->p = p;
    configure(s, setting);
    CHECK(cudssDataCreate(handle, &s->data));
    upload_matrix(s, p);
    size_t bytes = scalar_bytes(&p->a) * p->a.n * MANY_COLUMNS;
    s->b = upload(p->b, bytes);
    s->x = upload(NULL, bytes);
    s->b_one = dense_view(p, s->b, 1);
    s->x_one = dense_view(p, s->x, 1);
    s->b_many = dense_view(p, s->b, MANY_COLUMNS);
    s->x_many = dense_view(p, s->x, MANY_COLUMNS);
    CHECK(cudaDeviceSynchronize());
    return s;
}

void solver_close(solver *s)
{
    cudssMatrix_t matrices[] = {s->a, s->b_one, s->x_one, s->b_many, s->x_many};
    void *arrays[] = {s->start, s->col, s->values, s->b, s->x};
    CHECK(cudssDataDestroy(handle, s->data));
    CHECK(cudssConfigDestroy(s->config));
    for (size_t k = 0; k < sizeof arrays / sizeof *arrays; k++) {
        CHECK(cudssMatrixDestroy(matrices[k]));
        CHECK(cudaFree(arrays[k]));
    }
    free(s);
}

static void execute(solver *s, cudssPhase_t phase, bool many)
{
    cudssStatus_t status = cudssExecute(handle, phase, s->config, s->data, s->a,
                                        many ? s->x_many : s->x_one, many ? s->b_many : s->b_one);
    /* A refinement that falls short still leaves an answer, which the driver judges. */
    if (status != CUDSS_STATUS_SUCCESS && status != CUDSS_STATUS_IR_FAILED)
        fail("phase %d gave status %d", phase, status);
    CHECK(cudaDeviceSynchronize());
}

void solver_analyze(solver *s)
{
    execute(s, CUDSS_PHASE_ANALYSIS, false);
}

void solver_factor(solver *s, bool again)
{
    execute(s, again ? CUDSS_PHASE_REFACTORIZATION : CUDSS_PHASE_FACTORIZATION, false);
}

void solver_solve(solver *s, int columns)
{
    execute(s, CUDSS_PHASE_SOLVE, columns > 1);
}

void solver_fetch(solver *s, int column)
{
    const problem *p = s->p;
    CHECK(cudaMemcpy(column_of(p, p->x, column), column_of(p, s->x, column),
                     p->a.n * scalar_bytes(&p->a), cudaMemcpyDeviceToHost));
}

/* The k-th of the `count` integers that cuDSS keeps under a name, or NAN. */
static double query(const solver *s, cudssDataParam_t name, int count, int k)
{
    int64_t values[16] = {0};
    size_t written;
    cudssStatus_t status =
        cudssDataGet(handle, s->data, name, values, count * sizeof *values, &written);
    return status == CUDSS_STATUS_SUCCESS ? (double)values[k] : NAN;
}

solver_figures solver_describe(solver *s)
{
    return (solver_figures){query(s, CUDSS_DATA_LU_NNZ, 1, 0), query(s, CUDSS_DATA_FLOPS, 1, 0),
                            query(s, CUDSS_DATA_MEMORY_ESTIMATES, 16, 1)};
}
