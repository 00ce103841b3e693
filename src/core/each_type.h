/* Includes the file named by NZ_BODY once for each scalar type. Write the complex algorithm: real
 * is the case where CONJ does nothing. The body sees
 *
 *   T, REAL      the scalar and its real counterpart
 *   WIDE         the scalar in double precision
 *   IS_COMPLEX   0 or 1
 *   FN(name)     name_d, name_s, name_z or name_c
 *   CONJ, RE, IM, ABS, and ABS1 = |re| + |im|, which take T or WIDE */
#include <complex.h>
#include <math.h>

#define IS_COMPLEX 0
#define WIDE double
#define CONJ(x) (x)
#define RE(x) (x)
#define IM(x) ((REAL)0)
#define ABS(x) _Generic((x), float : fabsf, default : fabs)(x)
#define ABS1(x) ABS(x)

#define T double
#define REAL double
#define FN(name) name##_d
#include NZ_BODY
#undef T
#undef REAL
#undef FN

#define T float
#define REAL float
#define FN(name) name##_s
#include NZ_BODY
#undef T
#undef REAL
#undef FN

#undef IS_COMPLEX
#undef WIDE
#undef CONJ
#undef RE
#undef IM
#undef ABS
#undef ABS1

#define IS_COMPLEX 1
#define WIDE double complex
#define CONJ(x) _Generic((x), float complex : conjf, default : conj)(x)
#define RE(x) _Generic((x), float complex : crealf, default : creal)(x)
#define IM(x) _Generic((x), float complex : cimagf, default : cimag)(x)
#define ABS(x) _Generic((x), float complex : cabsf, default : cabs)(x)
#define ABS1(x)                                                                                    \
    (_Generic((x), float complex                                                                   \
              : fabsf, default                                                                     \
              : fabs)(RE(x)) +                                                                     \
     _Generic((x), float complex                                                                   \
              : fabsf, default                                                                     \
              : fabs)(IM(x)))

#define T double complex
#define REAL double
#define FN(name) name##_z
#include NZ_BODY
#undef T
#undef REAL
#undef FN

#define T float complex
#define REAL float
#define FN(name) name##_c
#include NZ_BODY
#undef T
#undef REAL
#undef FN

#undef IS_COMPLEX
#undef WIDE
#undef CONJ
#undef RE
#undef IM
#undef ABS
#undef ABS1
#undef NZ_BODY
