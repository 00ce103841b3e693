/* Numbers to and from text, against the C library. */
#include "io/decimal.h"
#include "support/test.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROUNDS = 100000 };

static bool same_bits(double a, double b)
{
    return a == b && signbit(a) == signbit(b);
}

static double reference(const char *text, bool single)
{
    return single ? strtof(text, NULL) : strtod(text, NULL);
}

/* Digits follow the text's end, and must not count. Gives the number's length, or 0. */
static int parse(const char *text, bool single, double *value, bool *overflow)
{
    size_t size = strlen(text) + 1;
    char *copy = malloc(size - 1 + NZ_READ_AHEAD);
    memset(mempcpy(copy, text, size), '7', NZ_READ_AHEAD - 1);
    const char *end = nz_parse_real(copy, single, value, overflow);
    int length = end ? (int)(end - copy) : 0;
    free(copy);
    return length;
}

static void check_parse(const char *text)
{
    for (int single = 0; single < 2; single++) {
        double value, expected = reference(text, single);
        bool overflow;
        if (parse(text, single, &value, &overflow) != (int)strlen(text) ||
            !same_bits(value, expected) || overflow != !!isinf(expected))
            fail_msg("%s gives %a, not %a", text, value, expected);
    }
}

static void check_format(double value, bool single)
{
    char text[NZ_NUMBER_ROOM];
    *nz_format_real(text, value, single) = '\0';
    if (!same_bits(reference(text, single), value))
        fail_msg("%a was written as %s", value, text);
}

static double random_finite(uint64_t *seed, bool single)
{
    for (;;) {
        union {
            uint64_t bits;
            double wide;
            float narrow;
        } number = {random_bits(seed)};
        double value = single ? number.narrow : number.wide;
        if (isfinite(value))
            return value;
    }
}

static void random_digits_round_correctly(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < ROUNDS; round++) {
        char text[64];
        int length = 2 + (int)random_below(&seed, 25), range = round % 2 ? 350 : 50;
        for (int k = 0; k < length; k++)
            text[k] = (char)('0' + random_below(&seed, 10));
        text[random_below(&seed, length)] = '.';
        (void)snprintf(text + length, 16, "e%d", (int)random_below(&seed, 2 * range) - range);
        check_parse(text);
    }
}

static void numbers_at_and_near_ties_round_correctly(void **state)
{
    (void)state;
    static const int lengths[] = {16, 17, 18, 19, 20, 25, 800};
    uint64_t seed = 2;
    for (int round = 0; round < ROUNDS / 4; round++) {
        bool single = round % 2;
        double low = random_finite(&seed, single);
        double high = single ? nextafterf((float)low, 0) : nextafter(low, 0);
        char text[1024];
        (void)snprintf(text, sizeof text, "%.*Le", lengths[round % 7],
                       ((long double)low + high) / 2);
        check_parse(text);
        char *last_digit = strchr(text, 'e') - 1;
        *last_digit = *last_digit == '0' ? '1' : '0';
        check_parse(text);
    }
}

static void edges_of_the_range_round_correctly(void **state)
{
    (void)state;
    static const char *const edges[] = {"0",
                                        "-0.0",
                                        "0e999999999999999999999",
                                        "1e-99999999999999999999",
                                        "1e99999999999999999999",
                                        "4.9406564584124654e-324",
                                        "2.4703282292062327e-324",
                                        "2.4703282292062328e-324",
                                        "2.2250738585072011e-308",
                                        "1.7976931348623158e308",
                                        "1.7976931348623159e308",
                                        "3.4028235677973366e38",
                                        "9007199254740993",
                                        "9223372036854775807",
                                        "1e23",
                                        "+.5",
                                        "12.",
                                        "000000000000000000000001.5",
                                        NULL};
    for (const char *const *edge = edges; *edge; edge++)
        check_parse(*edge);
}

static void only_numbers_are_taken(void **state)
{
    (void)state;
    const struct {
        const char *text;
        int length;
        double value;
    } cases[] = {{"1.5D+02", 7, 150},
                 {"1d-1", 4, 0.1},
                 {"0.5-100", 7, 0.5e-100},
                 {"1.5-2", 3, 1.5},
                 {"1-100", 1, 1},
                 {"1,5", 1, 1},
                 {"1e+", 1, 1},
                 {"0x10", 1, 0},
                 {"-Infinity", 9, -INFINITY},
                 {".", 0, 0},
                 {"-", 0, 0},
                 {"e5", 0, 0},
                 {"--1", 0, 0},
                 {"1.25:", 4, 1.25},
                 {"1.25/", 4, 1.25},
                 {"1.2\xb5", 3, 1.2},
                 {"1.2\xff"
                  "5",
                  3, 1.2}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        double value;
        bool overflow;
        assert_int_equal(parse(cases[i].text, false, &value, &overflow), cases[i].length);
        assert_true(!cases[i].length || (value == cases[i].value && !overflow));
    }
}

static void written_numbers_read_back(void **state)
{
    (void)state;
    uint64_t seed = 3;
    for (int round = 0; round < ROUNDS; round++) {
        check_format(random_finite(&seed, round % 2), round % 2);
        check_format(random_uniform(&seed, -10, 10) * pow(10, round % 30 - 10), false);
    }
    for (int power = DBL_MIN_EXP - DBL_MANT_DIG; power < DBL_MAX_EXP; power++) {
        const double marks[] = {ldexp(1, power), pow(10, floor(power * log10(2)))};
        for (int k = 0; k < 2; k++) {
            check_format(marks[k], false);
            check_format(nextafter(marks[k], 0), false);
            check_format(nextafter(marks[k], INFINITY), false);
            check_format(nextafterf((float)marks[k], 0), true);
            check_format((float)marks[k], true);
        }
    }
    check_format(DBL_MAX, false);
    check_format(-0.0, false);
}

static void short_numbers_stay_short(void **state)
{
    (void)state;
    static const char *const texts[] = {"0",    "1",       "-2.5",    "0.1", "1000", "0.00125",
                                        "1e-9", "1.5e+20", "123.456", "nan", NULL};
    for (const char *const *expected = texts; *expected; expected++) {
        for (int single = 0; single < 2; single++) {
            char text[NZ_NUMBER_ROOM];
            *nz_format_real(text, reference(*expected, single), single) = '\0';
            assert_string_equal(text, *expected);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_digits_round_correctly),
        cmocka_unit_test(numbers_at_and_near_ties_round_correctly),
        cmocka_unit_test(edges_of_the_range_round_correctly),
        cmocka_unit_test(only_numbers_are_taken),
        cmocka_unit_test(written_numbers_read_back),
        cmocka_unit_test(short_numbers_stay_short),
    };
    return RUN_TESTS(tests);
}
