/* The benchmark program for one solver: a row of TSV for each file and setting.
 *
 * A worker process goes through the rows. When it fails, crashes or hangs, the parent reports that
 * row and starts another worker on the next one. */
#include "measure.h"

#include <getopt.h>
#include <omp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SETTINGS_ROOM = 256 };

static const char usage[] =
    "usage: %s [OPTION]... FILE...\n"
    "Times %s on workloads (.csr) and Matrix Market files, with OMP_NUM_THREADS threads.\n\n"
    "  --settings LIST  such as a,b+c/d: all settings between commas are run, and one after a\n"
    "                   slash if the one before it failed. Words: default indefinite %s\n"
    "  --seconds S      repeat each phase for about this long (default 0.2)\n"
    "  --calls N        but at least this often (default 1)\n"
    "  --tolerance E    the largest backward error that counts as accurate (default 1e-12)\n"
    "  --timeout S      give up on a row after this long (default 600)\n";

typedef struct options {
    const char *settings;
    double seconds, calls, tolerance, timeout;
    char **files;
    int file_count;
} options;

/* The row in hand, in memory that the parent shares with its workers. */
static struct cursor {
    int file;
    char settings[SETTINGS_ROOM]; /* those left for this file; empty until it has been read */
    char failure[256];
} * cursor;

void fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(cursor->failure, sizeof cursor->failure, format, arguments);
    va_end(arguments);
    _exit(EXIT_FAILURE);
}

void *allocate(size_t count, size_t size)
{
    void *data = calloc(count ? count : 1, size);
    if (!data)
        fail("out of memory");
    return data;
}

static bool lists_word(const char *list, const char *word, size_t length)
{
    for (size_t n; *list; list += n + (list[n] != '\0')) {
        n = strcspn(list, "+ ");
        if (n == length && strncmp(list, word, n) == 0)
            return true;
    }
    return false;
}

bool has_word(const char *setting, const char *word)
{
    return lists_word(setting, word, strlen(word));
}

static bool settings_are_known(const char *list)
{
    for (size_t n; *list; list += n + (list[n] != '\0')) {
        n = strcspn(list, "+,/");
        if (!lists_word(solver_words, list, n) && !lists_word("default indefinite", list, n))
            return false;
    }
    return true;
}

static int setting_length(void)
{
    return (int)strcspn(cursor->settings, ",/");
}

static void advance(bool accurate)
{
    char *rest = cursor->settings + strcspn(cursor->settings, accurate ? "," : ",/");
    rest += *rest != '\0';
    memmove(cursor->settings, rest, strlen(rest) + 1);
    cursor->file += *cursor->settings == '\0';
}

static void begin_row(const options *o, const char *status)
{
    const char *name = basename(o->files[cursor->file]);
    printf("%.*s\t%s\t%.*s\t%d\t%s", (int)strcspn(name, "."), name, solver_name, setting_length(),
           cursor->settings, omp_get_max_threads(), status);
}

static void end_row(void)
{
    putchar('\n');
    (void)fflush(stdout);
}

static void run_setting(const options *o, problem p)
{
    static const char *const kinds[] = {"general", "symmetric", "hermitian", "definite"};
    char setting[SETTINGS_ROOM];
    (void)snprintf(setting, sizeof setting, "%.*s", setting_length(), cursor->settings);
    if (p.kind == DEFINITE && has_word(setting, "indefinite"))
        p.kind = indefinite_kind(&p);

    alarm((unsigned)o->timeout);
    measurement m = measure(&p, setting, o->seconds, (int)o->calls);
    alarm(0);
    bool accurate = m.error.normwise <= o->tolerance;
    begin_row(o, accurate ? "ok" : "inaccurate");
    printf("\t%s\t%d\t%d", kinds[p.kind], p.a.n, entry_count(&p.a));
    printf("\t%.5g\t%.5g\t%.5g", m.analyze_ms, m.factor_ms, m.first_solve_ms);
    printf("\t%.5g\t%.5g\t%.5g", m.refactor_ms, m.solve_ms, m.solve_many_ms);
    printf("\t%.0f\t%.4g\t%.1f\t%.1e\t%.1e", m.figures.factor_entries, m.figures.flops,
           m.peak_bytes / 1e6, m.error.normwise, m.error.componentwise);
    end_row();
    advance(accurate);
}

static void work(const options *o)
{
    while (cursor->file < o->file_count) {
        int file = cursor->file;
        problem p = problem_create(csr_read(o->files[file]));
        const char *defaults = solver_settings(&p);
        if (!defaults)
            cursor->file++;
        else if (!*cursor->settings)
            (void)snprintf(cursor->settings, SETTINGS_ROOM, "%s",
                           o->settings ? o->settings : defaults);
        while (cursor->file == file)
            run_setting(o, p);
        problem_destroy(&p);
    }
}

static int supervise(const options *o)
{
    while (cursor->file < o->file_count) {
        *cursor->failure = '\0';
        pid_t worker = fork();
        if (worker == 0) {
            work(o);
            exit(EXIT_SUCCESS);
        }
        int ending;
        if (worker < 0 || waitpid(worker, &ending, 0) < 0) {
            perror("fork");
            return EXIT_FAILURE;
        }
        if (cursor->file == o->file_count)
            break;
        begin_row(o, "failed: ");
        if (WIFSIGNALED(ending))
            printf("%s", WTERMSIG(ending) == SIGALRM ? "timed out" : strsignal(WTERMSIG(ending)));
        printf("%s", cursor->failure);
        end_row();
        advance(false);
    }
    return EXIT_SUCCESS;
}

static bool parse_options(int argc, char **argv, options *o)
{
    static const struct option known[] = {
        {"seconds", required_argument, NULL, 0},    {"calls", required_argument, NULL, 1},
        {"tolerance", required_argument, NULL, 2},  {"timeout", required_argument, NULL, 3},
        {"settings", required_argument, NULL, 's'}, {0}};
    double *numbers[] = {&o->seconds, &o->calls, &o->tolerance, &o->timeout};
    for (int key; (key = getopt_long(argc, argv, "", known, NULL)) != -1;) {
        char *end;
        if (key == 's')
            o->settings = optarg;
        else if (key == '?' || !((*numbers[key] = strtod(optarg, &end)) >= 0) || *end)
            return false;
    }
    o->files = argv + optind;
    o->file_count = argc - optind;
    return o->file_count > 0 && (!o->settings || settings_are_known(o->settings));
}

int main(int argc, char **argv)
{
    options o = {.seconds = 0.2, .calls = 1, .tolerance = 1e-12, .timeout = 600};
    if (!parse_options(argc, argv, &o)) {
        (void)fprintf(stderr, usage, argv[0], solver_name, solver_words);
        return 2;
    }
    cursor = mmap(NULL, sizeof *cursor, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (cursor == MAP_FAILED) {
        perror("mmap");
        return EXIT_FAILURE;
    }
    printf("matrix\tsolver\tsetting\tthreads\tstatus\tkind\trows\tnnz\tanalyze_ms\tfactor_ms"
           "\tfirst_solve_ms\trefactor_ms\tsolve_ms\tsolve32_ms\tfactor_entries\tflops\tpeak_mb"
           "\tbackward_error\tcomponentwise_error");
    end_row();
    return supervise(&o);
}
