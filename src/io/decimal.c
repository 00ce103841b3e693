/* Both directions scale by a power of ten in 64-bit floating point, which leaves 11 bits to spare.
 * As in Lemire, "Number parsing at a gigabyte per second" (2021), a result is kept when its error
 * cannot change the rounding; the C library decides the few that lie too near a tie. */
#include "io/decimal.h"

#include <endian.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* bits * 2^exponent, with the top bit set. */
typedef struct wide {
    uint64_t bits;
    int exponent;
} wide;

/* Integers up to this, which many files are full of, need no rounding in either precision. */
enum { EXACT_INTEGER = 1 << FLT_MANT_DIG };

enum { POWER_STEP = 27, LEAST_POWER = -351, GREATEST_POWER = 350 };

/* 10^(LEAST_POWER + k POWER_STEP), rounded to nearest. */
static const wide coarse_powers[] = {
    {0x8049a4ac0c5811ae, -1229}, {0xcf42894a5dce35ea, -1140}, {0xa76c582338ed2622, -1050},
    {0x873e4f75e2224e68, -960},  {0xda7f5bf590966849, -871},  {0xb080392cc4349ded, -781},
    {0x8e938662882af53e, -691},  {0xe65829b3046b0afa, -602},  {0xba121a4650e4ddec, -512},
    {0x964e858c91ba2655, -422},  {0xf2d56790ab41c2a3, -333},  {0xc428d05aa4751e4d, -243},
    {0x9e74d1b791e07e48, -153},  {0x8000000000000000, -63},   {0xcecb8f27f4200f3a, 26},
    {0xa70c3c40a64e6c52, 116},   {0x86f0ac99b4e8dafd, 206},   {0xda01ee641a708dea, 295},
    {0xb01ae745b101e9e4, 385},   {0x8e41ade9fbebc27d, 475},   {0xe5d3ef282a242e82, 564},
    {0xb9a74a0637ce2ee1, 654},   {0x95f83d0a1fb69cd9, 744},   {0xf24a01a73cf2dcd0, 833},
    {0xc3b8358109e84f07, 923},   {0x9e19db92b4e31ba9, 1013}};

static const uint64_t powers_of_five[POWER_STEP] = {1,
                                                    5,
                                                    25,
                                                    125,
                                                    625,
                                                    3125,
                                                    15625,
                                                    78125,
                                                    390625,
                                                    1953125,
                                                    9765625,
                                                    48828125,
                                                    244140625,
                                                    1220703125,
                                                    6103515625,
                                                    30517578125,
                                                    152587890625,
                                                    762939453125,
                                                    3814697265625,
                                                    19073486328125,
                                                    95367431640625,
                                                    476837158203125,
                                                    2384185791015625,
                                                    11920928955078125,
                                                    59604644775390625,
                                                    298023223876953125,
                                                    1490116119384765625};

static wide widen(uint64_t nonzero, int exponent)
{
    int zeros = __builtin_clzll(nonzero);
    return (wide){nonzero << zeros, exponent - zeros};
}

static wide multiply(wide a, wide b)
{
    __uint128_t product = (__uint128_t)a.bits * b.bits;
    uint64_t high = (uint64_t)(product >> 64), low = (uint64_t)product;
    int shift = !(high >> 63);
    return (wide){high << shift | (low >> 63 & shift), a.exponent + b.exponent + 64 - shift};
}

/* x 10^power, within 5 units of the last place. */
static wide scale(wide x, int power)
{
    int coarse = (power - LEAST_POWER) / POWER_STEP, fine = (power - LEAST_POWER) % POWER_STEP;
    return multiply(x, multiply(coarse_powers[coarse], widen(powers_of_five[fine], fine)));
}

static uint64_t power_of_ten(int power)
{
    return powers_of_five[power] << power;
}

/* Rounds digits 10^power, or returns false if it is near a tie or near overflow. The margin covers
 * scale's error, and 19 units for what may have followed the first 19 digits. */
static bool round_decimal(uint64_t digits, int64_t power, bool single, double *value)
{
    enum { MARGIN = 24 };
    if (power > GREATEST_POWER)
        return false;
    wide x = scale(widen(digits, 0), power < LEAST_POWER ? LEAST_POWER : (int)power);
    int exponent = x.exponent + 64, least = single ? FLT_MIN_EXP : DBL_MIN_EXP;
    int lost = exponent < least ? least - exponent : 0; /* bits that a subnormal number lacks */
    int spare = 64 - (single ? FLT_MANT_DIG : DBL_MANT_DIG) + lost;
    if (spare > 63 || exponent >= (single ? FLT_MAX_EXP : DBL_MAX_EXP)) {
        *value = 0;
        return spare > 65; /* under a quarter of the least number */
    }
    uint64_t half = UINT64_C(1) << (spare - 1), rest = x.bits & (2 * half - 1);
    if (rest + MARGIN - half <= 2 * MARGIN)
        return false;
    uint64_t significand = (x.bits >> spare) + (rest > half);
    if (single && lost) {
        *value = (double)significand * FLT_TRUE_MIN;
        return true;
    }
    /* The leading bit, and a carry out of the rounding, add themselves to the exponent field. */
    uint64_t field = (uint64_t)(exponent + lost - DBL_MIN_EXP) << (DBL_MANT_DIG - 1);
    uint64_t bits = field + (significand << (single ? DBL_MANT_DIG - FLT_MANT_DIG : 0));
    memcpy(value, &bits, sizeof bits);
    return true;
}

/* Hands strtod the digits without their point, which is all that a locale could change. No tie
 * between doubles has more than 768 digits, so the later ones count only as zero or not. */
static double round_exactly(const char *text, const char *end, int64_t power, bool single)
{
    enum { KEPT = 770 };
    char plain[KEPT + NZ_NUMBER_ROOM];
    int length = 0;
    for (; text < end; text++) {
        if (*text == '.' || (*text == '0' && length == 0))
            continue;
        if (length < KEPT) {
            plain[length++] = *text;
            continue;
        }
        power++;
        if (*text != '0')
            plain[KEPT - 1] = '1';
    }
    (void)snprintf(plain + length, NZ_NUMBER_ROOM, "e%lld", (long long)power);
    return single ? strtof(plain, NULL) : strtod(plain, NULL);
}

static const char *parse_word(const char *text, double *value)
{
    /* Not strncasecmp, under which "INF" is not "inf" in a Turkish locale. */
    static const char *const words[] = {"infinity", "inf", "nan"};
    for (int w = 0; w < 3; w++) {
        int k = 0;
        while (words[w][k] && (text[k] | 0x20) == words[w][k])
            k++;
        if (!words[w][k]) {
            *value = w < 2 ? INFINITY : NAN;
            return text + k;
        }
    }
    return NULL;
}

/* Returns `text` if no exponent starts there. After a point, Fortran drops the letter from one of
 * three digits: 1.0-100. */
static const char *parse_exponent(const char *text, bool after_point, int64_t *power)
{
    enum { BEYOND_ANY_LINE = 1 << 30 };
    bool has_letter = (*text | 0x20) == 'e' || (*text | 0x20) == 'd';
    const char *sign = text + has_letter, *digits = sign + (*sign == '+' || *sign == '-');
    int64_t size = 0;
    const char *end = nz_is_digit(*digits) ? nz_parse_count(digits, &size) : NULL;
    if (!end || !(has_letter || (after_point && end - digits == 3)))
        return text;
    size = size < BEYOND_ANY_LINE ? size : BEYOND_ANY_LINE;
    *power = *sign == '-' ? -size : size;
    return end;
}

/* Gathers up to 19 significant digits, and counts the others as dropped. */
static const char *parse_digits(const char *text, uint64_t *digits, int64_t *dropped)
{
    uint64_t value = *digits;
    for (; nz_is_digit(*text) && value < UINT64_C(1000000000000000000); text++)
        value = 10 * value + (uint64_t)(*text - '0');
    for (; nz_is_digit(*text); text++)
        ++*dropped;
    *digits = value;
    return text;
}

/* Appends the digits among the next eight characters, up to the first other one, without a branch.
 * Neighbours are joined into numbers of two, four and eight digits. */
static const char *parse_eight_digits(const char *text, uint64_t *digits)
{
    const uint64_t ones = 0x0101010101010101;
    uint64_t word;
    memcpy(&word, text, sizeof word);
    word = le64toh(word) ^ '0' * ones;
    uint64_t others = (word | (word + (0x80 - 10) * ones)) & 0x80 * ones;
    int count = (__builtin_ctzll(others >> 7 | UINT64_C(1) << 63) + 1) / 8;
    word = word << (32 - 4 * count) << (32 - 4 * count);
    word = (word * (10 << 8 | 1) >> 8) & 0x00FF00FF00FF00FF;
    word = (word * (100 << 16 | 1) >> 16) & 0x0000FFFF0000FFFF;
    *digits = *digits * power_of_ten(count) + (word * (UINT64_C(10000) << 32 | 1) >> 32);
    return text + count;
}

static const char *parse_fraction(const char *text, uint64_t *digits, int64_t *dropped)
{
    if (*digits < 1000) /* then sixteen more fit */
        text = parse_eight_digits(parse_eight_digits(text, digits), digits);
    return parse_digits(text, digits, dropped);
}

static const char *parse_magnitude(const char *text, bool single, double *value, bool *overflow)
{
    uint64_t digits = 0;
    int64_t dropped = 0, power = 0;
    const char *point = parse_digits(text, &digits, &dropped);
    bool has_point = *point == '.';
    const char *last = has_point ? parse_fraction(point + 1, &digits, &dropped) : point;
    if (last - text == has_point)
        return parse_word(text, value);
    const char *end = parse_exponent(last, has_point, &power);
    power -= last - point - has_point;
    if (digits == 0 || (power == 0 && digits <= EXACT_INTEGER)) {
        *value = (double)(int64_t)digits;
    } else if (!round_decimal(digits, power + dropped, single, value)) {
        *value = round_exactly(text, last, power, single);
        *overflow = isinf(*value);
    }
    return end;
}

const char *nz_parse_real(const char *text, bool single, double *value, bool *overflow)
{
    bool negative = *text == '-';
    double magnitude = 0;
    *overflow = false;
    text = parse_magnitude(text + (negative | (*text == '+')), single, &magnitude, overflow);
    *value = copysign(magnitude, 0.5 - negative);
    return text;
}

static int count_digits(uint64_t count)
{
    int guess = (64 - __builtin_clzll(count | 1)) * 1233 >> 12; /* 1233 / 4096 is log10(2) */
    return guess + ((count | 1) >= power_of_ten(guess));
}

char *nz_format_count(char *text, uint64_t count)
{
    char *end = text + count_digits(count), *digit = end;
    for (; count >= 10; count /= 100) {
        unsigned pair = (unsigned)(count % 100);
        *--digit = (char)('0' + pair % 10);
        *--digit = (char)('0' + pair / 10);
    }
    if (digit > text)
        *text = (char)('0' + count);
    return end;
}

/* Writes digits 10^power, with an exponent only where a plain form would need padding. */
static char *format_decimal(char *text, uint64_t digits, int power)
{
    for (; digits % 10000 == 0; digits /= 10000)
        power += 4;
    for (; digits % 10 == 0; digits /= 10)
        power++;
    int length = count_digits(digits), whole = length + power;
    if (power >= 0 && whole <= DBL_DIG)
        return nz_format_count(text, digits * power_of_ten(power));
    if (whole <= 0 && whole > -4) {
        memset(text, '0', 2 - whole);
        text[1] = '.';
        return nz_format_count(text + 2 - whole, digits);
    }
    bool plain = whole > 0 && power < 0;
    int before_point = plain ? whole : 1;
    char *end = nz_format_count(text + 1, digits);
    memmove(text, text + 1, before_point);
    text[before_point] = '.';
    if (plain)
        return end;
    end -= length == 1;
    *end++ = 'e';
    *end++ = whole > 0 ? '+' : '-';
    return nz_format_count(end, abs(whole - 1));
}

/* The integer nearest to x, which lies between 1 and 2^63. */
static uint64_t nearest_integer(wide x)
{
    return ((x.bits >> (-x.exponent - 1)) + 1) / 2;
}

/* 17 digits, or 9 for a float, always read back: half a unit of the last one, with scale's error,
 * is less than half the gap between neighbours. 15 or 6 are written where they do, so that 0.1
 * stays 0.1. */
static char *format_positive(char *text, double value, bool single)
{
    int exponent;
    double fraction = frexp(value, &exponent);
    wide x = widen((uint64_t)(int64_t)(fraction * 0x1p53), exponent - 53);
    int full = single ? FLT_DECIMAL_DIG : DBL_DECIMAL_DIG;
    int power = (int)floor((exponent - 1) * 0.30102999566398120) + 1 - full;
    uint64_t digits = nearest_integer(scale(x, -power));
    if (digits >= power_of_ten(full))
        digits = nearest_integer(scale(x, -++power));

    uint64_t fewer = single ? (digits + 500) / 1000 : (digits + 50) / 100;
    int fewer_power = power + (single ? 3 : 2);
    double read_back;
    if (round_decimal(fewer, fewer_power, single, &read_back) && read_back == value)
        return format_decimal(text, fewer, fewer_power);
    return format_decimal(text, digits, power);
}

char *nz_format_real(char *text, double value, bool single)
{
    if (isnan(value))
        return mempcpy(text, "nan", 3);
    *text = '-';
    text += signbit(value) != 0;
    if (isinf(value))
        return mempcpy(text, "inf", 3);
    double size = fabs(value);
    if (size <= EXACT_INTEGER && size == (int)size)
        return nz_format_count(text, (int)size);
    return format_positive(text, size, single);
}
