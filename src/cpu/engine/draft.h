/* A bundle while its program is being written: its fronts, with their structure as sets of bits. */
#pragma once

#include "cpu/engine/bundle.h"

/* One of the bundle's fronts. A last one stands for the bundle's border: it is the parent of the
 * roots, and has no pivots. */
typedef struct nz_draft_front {
    int32_t first; /* pivot, counted within the bundle */
    int32_t pivots, rows;
    int32_t parent;
    struct nz_draft_line *lines; /* for each slot */
    uint16_t *value;             /* rows by rows: the index of each entry that exists */
} nz_draft_front;

/* The row and the column of one slot of a member. */
typedef struct nz_draft_line {
    uint64_t later[2]; /* by side: the slots where it has entries; earlier ones do not count */
    uint16_t level;    /* the longest chain of pivots that it waits for */
    uint16_t row;      /* in the bundle */
    uint8_t above;     /* its slot in the parent */
} nz_draft_line;

enum { NZ_LENGTH_CLASSES = 64 };

typedef struct nz_draft_step {
    uint16_t key[2];   /* for sorting: a class of length, and the level */
    uint8_t count[2];  /* of entries, by side */
    uint16_t value[2]; /* the first of those */
    int32_t word;
} nz_draft_step;

typedef struct nz_draft {
    const nz_factors *plan;
    const nz_front *front;
    int32_t member_count; /* without the border's */
    nz_draft_front *members;
    nz_draft_line *lines;
    uint16_t *tables;
    nz_draft_step *steps; /* for each pivot */
    uint16_t *order;      /* of the steps, and as many more for sorting */
    int32_t *buckets;     /* likewise */
} nz_draft;

/* Sets the members, the steps' counts and the order. */
void nz_draft_structure(nz_draft *draft, const nz_front *front);

/* The member to which a child of the bundle adds its update, and the slots there of its border. */
const nz_draft_front *nz_draft_receiver(const nz_draft *draft, const nz_front *child,
                                        uint8_t *slot);

static inline uint64_t nz_bits_after(int32_t slot)
{
    return ~UINT64_C(1) << slot;
}

/* Removes the lowest member of a set, and gives it. */
static inline int32_t nz_pop_bit(uint64_t *set)
{
    int32_t lowest = __builtin_ctzll(*set);
    *set &= *set - 1;
    return lowest;
}
