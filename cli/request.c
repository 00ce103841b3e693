#include "request.h"

#include <ctype.h>
#include <getopt.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char help_text[] =
    "nz solves sparse linear systems A X = B, on the CPU or on an NVIDIA GPU.\n"
    "\n"
    "Usage:\n"
    "  nz solve A.mtx [B.mtx] [-o X.mtx] [OPTION]...   solve; without B, for A times ones\n"
    "  nz bench A.mtx [B.mtx] [-o X.mtx] [OPTION]...   also time repeated refactors and solves\n"
    "  nz multiply A.mtx B.mtx [-o C.mtx] [OPTION]...  the sparse product; without -o, its size\n"
    "  nz info  A.mtx [--spy FILE.svg] [--json]        size, norm and symmetry\n"
    "\n"
    "Files are Matrix Market, plain or gzip; - is standard input or output.\n"
    "\n"
    "Options, with the default first:\n"
    "  -o, --output X.mtx   write the solution; a failure leaves an older file as it was\n"
    "  --device D           auto (by predicted time), cpu, cuda\n"
    "  --gpu-memory SIZE    use no more of the card, such as 8G; auto then falls back to the CPU\n"
    "  --method M           auto, cholesky, ldlt, lu, lstsq\n"
    "  --ordering O         auto, nd, amd, colamd, natural\n"
    "  --precision P        double, single, mixed (a single factor, refined to double)\n"
    "  --threads N          use N threads instead of all cores\n"
    "  --json               print one JSON object, after a failure too\n"
    "  --spy FILE.svg       draw the pattern\n"
    "  -h, --help           print this help\n"
    "  --version            print the version\n"
    "\n"
    "Exit status:\n"
    "  0  solved\n"
    "  1  not solvable as asked\n"
    "  2  bad input or usage\n"
    "  3  solved, but the matrix is singular to working precision\n";

static const char *const command_names[] = {"solve", "bench", "info", "multiply", NULL};
static const char *const device_names[] = {"auto", "cpu", "cuda", NULL};
static const char *const precision_names[] = {"double", "single", "mixed", NULL};

enum { MAX_THREADS = 1024 };
enum { DEVICE = 256, GPU_MEMORY, METHOD, ORDERING, PRECISION, THREADS, JSON, SPY, VERSION };

static const struct option known_options[] = {
    {"output", required_argument, NULL, 'o'},
    {"device", required_argument, NULL, DEVICE},
    {"gpu-memory", required_argument, NULL, GPU_MEMORY},
    {"method", required_argument, NULL, METHOD},
    {"ordering", required_argument, NULL, ORDERING},
    {"precision", required_argument, NULL, PRECISION},
    {"threads", required_argument, NULL, THREADS},
    {"json", no_argument, NULL, JSON},
    {"spy", required_argument, NULL, SPY},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, VERSION},
    {0},
};

/* Parsing goes on after a mistake, since a later --json decides how it is reported. */
__attribute__((format(printf, 2, 3))) static void note_mistake(request *r, const char *format, ...)
{
    if (*r->mistake)
        return;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(r->mistake, sizeof r->mistake, format, arguments);
    va_end(arguments);
}

static int choose(request *r, const char *what, const char *word, const char *const names[])
{
    char choices[128] = "";
    for (int k = 0, length = 0; names[k]; k++) {
        if (strcmp(word, names[k]) == 0)
            return k;
        const char *separator = k == 0 ? "" : names[k + 1] ? ", " : " or ";
        length += snprintf(choices + length, sizeof choices - length, "%s%s", separator, names[k]);
    }
    note_mistake(r, "%s must be %s, not \"%.60s\"", what, choices, word);
    return 0;
}

static int parse_threads(request *r, const char *word)
{
    char *end;
    long threads = strtol(word, &end, 10);
    if (*end || threads < 1 || threads > MAX_THREADS)
        note_mistake(r, "--threads must be between 1 and %d, not \"%.60s\"", MAX_THREADS, word);
    return (int)threads;
}

static size_t parse_bytes(request *r, const char *word)
{
    const char *units = "KMGT";
    char *end;
    double bytes = strtod(word, &end);
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    if (unit)
        bytes = ldexp(bytes, 10 * (int)(unit - units + 1));
    if (!end[unit != NULL] && bytes >= 1 && bytes < 0x1p63)
        return (size_t)bytes;
    note_mistake(r, "--gpu-memory must be a size such as 500M or 1.5G, not \"%.60s\"", word);
    return 0;
}

static const char *path_or(const char *word, const char *standard_stream)
{
    return strcmp(word, "-") == 0 ? standard_stream : word;
}

static void take_operand(request *r, const char *word)
{
    if (!r->command && strcmp(word, "help") == 0)
        r->help = true;
    else if (!r->command)
        r->command = COMMAND_SOLVE + choose(r, "the command", word, command_names);
    else if (!r->matrix)
        r->matrix = path_or(word, "/dev/stdin");
    else if (!r->rhs && r->command != COMMAND_INFO)
        r->rhs = path_or(word, "/dev/stdin");
    else
        note_mistake(r, "\"%.100s\" is one file too many; an output goes after %s", word,
                     r->command == COMMAND_INFO ? "--spy" : "-o");
}

static void take_option(request *r, int key, const char *value)
{
    switch (key) {
    case 'o':
    case SPY:
        r->output = path_or(value, "/dev/stdout");
        break;
    case DEVICE:
        r->device = choose(r, "--device", value, device_names);
        break;
    case GPU_MEMORY:
        r->gpu_memory = parse_bytes(r, value);
        break;
    case METHOD:
        r->method = choose(r, "--method", value, nz_method_names());
        break;
    case ORDERING:
        r->ordering = choose(r, "--ordering", value, nz_ordering_names());
        break;
    case PRECISION:
        r->precision = choose(r, "--precision", value, precision_names);
        break;
    case THREADS:
        r->threads = parse_threads(r, value);
        break;
    default:
        r->json |= key == JSON;
        r->help |= key == 'h';
        r->version |= key == VERSION;
    }
}

static const char *option_name(int key)
{
    const struct option *option = known_options;
    while (option->val != key)
        option++;
    return option->name;
}

request parse_request(int argc, char **argv)
{
    request r = {0};
    int solver_option = 0, info_option = 0, method_option = 0;
    for (int key; (key = getopt_long(argc, argv, "-:o:h", known_options, NULL)) != -1;) {
        if (key == 1)
            take_operand(&r, optarg);
        else if (key == ':')
            note_mistake(&r, "--%s needs a value", option_name(optopt));
        else if (key == '?' && optopt > 0 && optopt < DEVICE)
            note_mistake(&r, "there is no option -%c", optopt);
        else if (key == '?')
            note_mistake(&r, "there is no option %.100s", argv[optind - 1]);
        else
            take_option(&r, key, optarg);
        if (key == 'o' || (key >= DEVICE && key <= PRECISION))
            solver_option = key;
        if (key == METHOD || key == ORDERING)
            method_option = key;
        if (key == SPY)
            info_option = key;
    }
    while (optind < argc)
        take_operand(&r, argv[optind++]);

    int misplaced = r.command == COMMAND_INFO ? solver_option : info_option;
    if (r.command == COMMAND_MULTIPLY && method_option)
        misplaced = method_option;
    if (!r.command)
        note_mistake(&r, "name a command: solve, bench, info or multiply");
    else if (!r.matrix)
        note_mistake(&r, "%s needs a matrix file", command_names[r.command - 1]);
    else if (r.command == COMMAND_MULTIPLY && !r.rhs)
        note_mistake(&r, "multiply needs two matrix files");
    else if (r.command == COMMAND_MULTIPLY && r.precision == PRECISION_MIXED)
        note_mistake(&r, "multiply has no mixed precision");
    else if (misplaced)
        note_mistake(&r, "%s does not take --%s", command_names[r.command - 1],
                     option_name(misplaced));
    return r;
}
