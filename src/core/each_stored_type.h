/* Like core/each_type.h, with two more instances for the 16-bit types, name_h and name_b, in which
 * T is float. The body sees T, IS_COMPLEX, FN and CONJ, and also
 *
 *   STORED        the scalar as it lies in memory
 *   LOAD, STORE   STORED to T, and back
 *   SCALAR(s)     an nz_scalar as T */
#include "core/half.h"

/* Initializes an array, indexed by nz_type, of the instances. */
#define NZ_BY_STORED_TYPE(name)                                                                    \
    {                                                                                              \
        name##_d, name##_s, name##_z, name##_c, name##_h, name##_b                                 \
    }

#define SCALAR(s) ((T)CMPLX((s).re, (s).im))
#define STORED uint16_t
#define T float
#define IS_COMPLEX 0
#define CONJ(x) (x)

#include <complex.h>

#define FN(name) name##_h
#define LOAD nz_from_float16
#define STORE nz_to_float16
#include NZ_BODY
#undef FN
#undef LOAD
#undef STORE

#define FN(name) name##_b
#define LOAD nz_from_bfloat16
#define STORE nz_to_bfloat16
#include NZ_BODY
#undef FN
#undef LOAD
#undef STORE

#undef STORED
#undef T
#undef IS_COMPLEX
#undef CONJ

#define STORED T
#define LOAD(x) (x)
#define STORE(x) (x)
#include "core/each_type.h"
#undef STORED
#undef LOAD
#undef STORE
#undef SCALAR
