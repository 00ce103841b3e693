/* First fit in regions of address space. Freed pages are kept for the next block, as malloc would
 * keep them, but are given back before much new memory is touched, so they do not add to a peak. */
#include "core/pages.h"

#include "core/processor.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
    HUGE_PAGE = 2 << 20,
    REGION = 64 << 20,
    SMALLEST_PACKED = 16 << 10,
    BUSY_HEAP = 6 << 20, /* less would not repay a huge page */
};

/* A sanitizer finds overruns only of the blocks that it hands out. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || defined(NZ_SANITIZE)
enum { LARGEST_PACKED = 0 };
#else
enum { LARGEST_PACKED = REGION / 2 }; /* up to which malloc would reuse memory too */
#endif

/* Heads a block. A region's blocks are listed by address. */
typedef struct extent {
    struct extent *next;
    char *end;
} extent;

/* Lies at its own start, as its first block. */
typedef struct nz_region {
    extent first;
    struct nz_region *next;
    char *touched; /* nothing from here on is resident */
} region;

static char *round_up(char *address, size_t multiple)
{
    return address + -(uintptr_t)address % multiple;
}

static char *end_of_gap(region *r, const extent *before)
{
    return before->next ? (char *)before->next : (char *)r + REGION;
}

/* For the huge pages that lie wholly within a range. */
static void advise(char *begin, char *end, int advice)
{
    begin = round_up(begin, HUGE_PAGE);
    end -= (uintptr_t)end % HUGE_PAGE;
    if (begin < end)
        (void)madvise(begin, (size_t)(end - begin), advice);
}

static region *map_region(void)
{
    char *raw =
        mmap(NULL, REGION + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (raw == MAP_FAILED)
        return NULL;
    char *start = round_up(raw + 1, HUGE_PAGE);
    (void)munmap(raw, (size_t)(start - raw));
    if (start < raw + HUGE_PAGE)
        (void)munmap(start + REGION, (size_t)(raw + HUGE_PAGE - start));
    advise(start, start + REGION, MADV_HUGEPAGE);
    region *r = (region *)start;
    *r = (region){.first.end = start + NZ_CACHE_LINE, .touched = start + NZ_CACHE_LINE};
    return r;
}

static void trim_regions(nz_pages *pages)
{
    for (region **link = &pages->regions, *r; (r = *link);) {
        extent *e = &r->first;
        for (; e->next; e = e->next)
            advise(e->end, (char *)e->next, MADV_DONTNEED);
        advise(e->end, round_up(r->touched, HUGE_PAGE), MADV_DONTNEED);
        r->touched = e->end;
        if (r->first.next) {
            link = &r->next;
        } else {
            *link = r->next;
            (void)munmap(r, REGION);
        }
    }
}

static void *pack(nz_pages *pages, size_t bytes)
{
    size_t size = NZ_CACHE_LINE + bytes + -bytes % NZ_CACHE_LINE;
    for (region **link = &pages->regions; *link || (*link = map_region()); link = &(*link)->next) {
        region *r = *link;
        extent *before = &r->first;
        while (before && (size_t)(end_of_gap(r, before) - before->end) < size)
            before = before->next;
        if (!before)
            continue;
        extent *block = (extent *)before->end;
        *block = (extent){before->next, before->end + size};
        before->next = block;
        if (block->end > r->touched + HUGE_PAGE)
            trim_regions(pages);
        r->touched = block->end > r->touched ? block->end : r->touched;
        return (char *)block + NZ_CACHE_LINE;
    }
    return NULL;
}

/* Whether the block lay in a region. */
static bool unpack(nz_pages *pages, char *data)
{
    region *r = pages->regions;
    while (r && (uintptr_t)data - (uintptr_t)r >= REGION)
        r = r->next;
    if (!r)
        return false;
    extent *before = &r->first;
    while ((char *)before->next != data - NZ_CACHE_LINE)
        before = before->next;
    before->next = before->next->next;
    return true;
}

void *nz_pages_allocate(void *user, size_t bytes, void *stream)
{
    (void)stream;
    if (bytes < SMALLEST_PACKED)
        return malloc(bytes);
    nz_pages *pages = user;
    char *data = NULL;
    pthread_mutex_lock(&pages->lock);
    pages->turnover += bytes < BUSY_HEAP ? bytes : BUSY_HEAP;
    if (bytes > LARGEST_PACKED)
        trim_regions(pages);
    else if (pages->turnover >= BUSY_HEAP)
        data = pack(pages, bytes);
    if (!data && (data = malloc(bytes)))
        advise(data, data + bytes, MADV_HUGEPAGE);
    pthread_mutex_unlock(&pages->lock);
    return data;
}

void nz_pages_release(void *user, void *data, size_t bytes)
{
    bool packed = false;
    if (bytes >= SMALLEST_PACKED) {
        nz_pages *pages = user;
        pthread_mutex_lock(&pages->lock);
        packed = unpack(pages, data);
        pthread_mutex_unlock(&pages->lock);
    }
    if (!packed)
        free(data);
}

void nz_pages_trim(nz_pages *pages)
{
    pthread_mutex_lock(&pages->lock);
    trim_regions(pages);
    pages->turnover = pages->regions ? pages->turnover : 0;
    pthread_mutex_unlock(&pages->lock);
}
