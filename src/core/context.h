/* The context's insides, and how a function reports failure. */
#pragma once

#include <nonzero/context.h>

typedef struct nz_backend nz_backend;
typedef struct nz_heap nz_heap;

/* The arguments of nz_context_set_mask. */
typedef struct nz_mask {
    const uint8_t *skip;
    nz_device device;
    int64_t members;
} nz_mask;

/* The members of a batch that the solver's passes run over; see core/matrix_ops.h. */
typedef struct nz_slice {
    int32_t members;     /* 0 for a single system */
    int32_t check_width; /* the columns that each member's nz_check has room for */
    const uint8_t *skip; /* on the device; may be NULL */
    /* For the CPU's lanes: how many members the arrays interleave, and the factors of the slice
     * that follows, if that one is to be fetched ahead. */
    int32_t room;
    const struct nz_factors *next;
} nz_slice;

struct nz_context {
    nz_device device;
    int gpu;
    void *stream;
    int threads;               /* for every num_threads clause; at least 1 */
    const nz_backend *backend; /* of `device`; NULL if the context failed to open */
    const nz_backend *host;    /* the CPU's, in a GPU context too */
    void *session;             /* the back end's own */
    nz_heap *heap;
    struct nz_chunk *scratch; /* for core/scratch.c alone */
    int scratch_users;
    nz_progress_callback progress;
    void *progress_user;
    nz_mask mask;
    nz_slice slice;
    char message[512];
};

/* One clean-up path: needs a local `status` and a label `done`. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        if ((status = (call)) != NZ_OK)                                                            \
            goto done;                                                                             \
    } while (0)

/* The same where there is nothing to clean up. */
#define RETURN_IF_FAILED(call)                                                                     \
    do {                                                                                           \
        nz_status failure_ = (call);                                                               \
        if (failure_ != NZ_OK)                                                                     \
            return failure_;                                                                       \
    } while (0)

__attribute__((format(printf, 2, 3))) void nz_set_message(nz_context *ctx, const char *format, ...);

/* Records the cause and gives `status`. Only the calling thread may use it. */
#define nz_fail(ctx, status, ...) (nz_set_message((ctx), __VA_ARGS__), (status))

/* The first check of a public function: the context is usable, and no required pointer is NULL. */
#define NZ_ENTER(ctx, pointers_given)                                                              \
    do {                                                                                           \
        if (!(ctx) || !(ctx)->backend)                                                             \
            return NZ_ERR_INVALID;                                                                 \
        if (!(pointers_given))                                                                     \
            return nz_fail((ctx), NZ_ERR_INVALID, "%s: a required argument is NULL", __func__);    \
    } while (0)

/* Refuses an option struct whose `reserved` array is not all zero. */
nz_status nz_check_reserved(nz_context *ctx, const int64_t reserved[8], const char *name);

/* Tells the caller's callback; NZ_ERR_CANCELLED if it says stop. Only from the calling thread. */
nz_status nz_progress(nz_context *ctx, const char *phase, double fraction);

/* A monotonic clock. */
double nz_now_ms(void);
