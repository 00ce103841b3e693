/* Sets MKL up, and measures the memory. */
#include "../harness.h"

#include <mkl_service.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

const nz_device peer_device = NZ_CPU;
const nz_allocator peer_allocator = {0};

/* The fastest of some passes that read a word of each line of a gigabyte, in bytes per second. */
static double read_rate(void)
{
    enum { WORDS = 1 << 27, LINE = 8, AHEAD = 1024, PASSES = 10, HUGE_PAGE = 2 << 20 };
    uint64_t *words = aligned_alloc(HUGE_PAGE, WORDS * sizeof *words + HUGE_PAGE), sum = 0;
    CHECK(!words);
    (void)madvise(words, WORDS * sizeof *words, MADV_HUGEPAGE);
#pragma omp parallel for
    for (int k = 0; k < WORDS; k += LINE)
        words[k] = 1;
    double least = INFINITY;
    for (int pass = 0; pass < PASSES; pass++) {
        const double start = omp_get_wtime();
#pragma omp parallel for reduction(+ : sum)
        for (int k = 0; k < WORDS; k += LINE) {
            __builtin_prefetch(words + k + AHEAD);
            sum += words[k];
        }
        least = fmin(least, omp_get_wtime() - start);
    }
    CHECK(sum != (uint64_t)PASSES * WORDS / LINE);
    free(words);
    return WORDS * sizeof *words / least;
}

/* With one OpenMP runtime for both, neither's idle threads spin beside the other's. */
void peer_open(void)
{
    mkl_set_threading_layer(MKL_THREADING_GNU);
    if (wanted("bandwidth", NZ_FLOAT64))
        (void)fprintf(stderr, "the memory is read at %.0f GB/s\n", read_rate() / 1e9);
}
