/* The default source of host memory. A fault on a small page costs ten times as much for each byte
 * as one on a huge page, and a first solve would spend half its time on them. So once a heap has
 * handed out a few megabytes, at once or in turns, its blocks of middling size are packed into huge
 * pages. The others come from malloc. */
#pragma once

#include "core/context.h"

#include <pthread.h>
#include <stddef.h>

typedef struct nz_pages {
    pthread_mutex_t lock;
    struct nz_region *regions;
    size_t turnover; /* the bytes of all blocks so far that were not small */
} nz_pages;

#define NZ_NO_PAGES ((nz_pages){.lock = PTHREAD_MUTEX_INITIALIZER})

/* The members of an nz_allocator, whose `user` is an nz_pages. Small blocks do not touch that. */
void *nz_pages_allocate(void *user, size_t bytes, void *stream);
void nz_pages_release(void *user, void *data, size_t bytes);

/* Gives the system back the pages that hold no block. */
void nz_pages_trim(nz_pages *pages);

/* memory.c. The same for the pages of a heap. */
void nz_heap_trim(nz_heap *heap);
