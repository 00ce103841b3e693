/* Makes a smaller graph by merging and removing vertices. */
#pragma once

#include "ordering/dissection/level.h"

typedef enum nz_role { NZ_LEADS, NZ_FOLLOWS, NZ_LEAVES } nz_role;

typedef struct nz_contraction {
    const uint8_t *role; /* each vertex that leads becomes the origin of a new one, in order */
    const int32_t *next; /* chains from leaders through their followers to -1; NULL if none */
    bool eliminate;      /* join the neighbours of each vertex that leaves; none of them does */
    bool add_strengths;
} nz_contraction;

/* Where the parts of the result go, by how long they are needed. These may be one arena. */
typedef struct nz_destination {
    nz_arena *vertices, *lists, *rest;
} nz_destination;

bool nz_contract(const nz_level *fine, const nz_contraction *how, nz_destination to,
                 nz_level *coarse);
