#include "model/compile.h"

#include "frame/trial.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

struct language {
    const char *name, *variable, *compiler, *standard;
};

static const struct language c_language = {"C", "CC", "cc", "-std=gnu17"};
static const struct language cxx_language = {"C++", "CXX", "c++", "-std=gnu++20"};

/* ThreadSanitizer's hooks without its runtime, and hidden from the source, so that the code which
 * is checked is the code which ships. Thread-locals must be found by a call, and copies must be
 * calls, for the stand-ins to see them. */
static const char instrumenting[] =
    "-S -O1 -gdwarf-4 -w -fPIC -pthread -mcx16 -fsanitize=thread -U__SANITIZE_THREAD__ -fno-lto "
    "-fno-builtin -U_FORTIFY_SOURCE -fno-omit-frame-pointer -ftls-model=global-dynamic "
    "-Dtls_model(model)=";

/* Every call must end at a stand-in if there is one, even a call from inside libstdc++. */
static const char linking[] = "-shared -Wl,-z,now,-z,relro,-Bsymbolic,--exclude-libs,ALL";

/* A command line, ended by NULL. */
struct words {
    char **items;
    size_t count;
};

static void add_word(struct words *words, const char *format, ...) LW_PRINTF(2, 3);
static void add_word(struct words *words, const char *format, ...)
{
    char *word = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&word, format, arguments);
    va_end(arguments);
    words->items = must(reallocarray(words->items, words->count + 2, sizeof *words->items));
    words->items[words->count++] = must(length < 0 ? NULL : word);
    words->items[words->count] = NULL;
}

static void add_words(struct words *words, const char *text)
{
    for (size_t length; (length = strcspn(text += strspn(text, " \t"), " \t")); text += length)
        add_word(words, "%.*s", (int)length, text);
}

static void add_each(struct words *words, const char *prefix, const struct values *values)
{
    for (size_t i = 0; i < values->count; i++)
        add_word(words, "%s%s", prefix, values->items[i].text);
}

static struct words compiler_for(const struct language *language)
{
    struct words words = {0};
    const char *chosen = getenv(language->variable);
    add_words(&words, chosen ? chosen : "");
    if (!words.count)
        add_words(&words, language->compiler);
    return words;
}

/* Frees the words. */
static bool run_compiler(struct words words, const struct language *language, const char *task,
                         const char *file, lw_error *error)
{
    posix_spawnattr_t attributes;
    sigset_t none;
    pid_t child = 0;
    int status = 0;
    (void)sigemptyset(&none);
    (void)posix_spawnattr_init(&attributes);
    (void)posix_spawnattr_setsigmask(&attributes, &none);
    (void)posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    int cause = posix_spawnp(&child, words.items[0], NULL, &attributes, words.items, environ);
    (void)posix_spawnattr_destroy(&attributes);
    bool done = !cause && waitpid(child, &status, 0) == child && status == 0;
    if (cause)
        failure(error, "cannot run the %s compiler \"%s\": %s; install gcc or clang, or set %s",
                language->name, words.items[0], strerror(cause), language->variable);
    else if (!done)
        failure(error, "%s does not %s", file, task);
    for (size_t i = 0; i < words.count; i++)
        free(words.items[i]);
    free(words.items);
    return done;
}

/* NULL if the file is not source that can be read. */
static const struct language *language_of(const char *path, lw_error *error)
{
    static const char *const cxx_endings[] = {".cpp", ".cc", ".cxx", ".c++", ".C"};
    struct stat facts;
    if (stat(path, &facts) != 0 || access(path, R_OK) != 0) {
        failure(error, "cannot read %s: %s", path, strerror(errno));
        return NULL;
    }
    const char *ending = S_ISREG(facts.st_mode) ? strrchr(path, '.') : NULL;
    if (ending && strcmp(ending, ".c") == 0)
        return &c_language;
    for (size_t i = 0; ending && i < COUNT_OF(cxx_endings); i++)
        if (strcmp(ending, cxx_endings[i]) == 0)
            return &cxx_language;
    failure(error, "%s is not a .c or .cpp file; the model compiles a queue from its source", path);
    return NULL;
}

static bool compile(const struct arguments *arguments, const struct model_parts *parts,
                    const char *source, const struct language *language, const char *output,
                    lw_error *error)
{
    struct words words = compiler_for(language);
    add_word(&words, "%s", language->standard);
    add_word(&words, "-D_GNU_SOURCE=");
    add_each(&words, "-D", argument_values(arguments, "define"));
    add_each(&words, "-I", argument_values(arguments, "include"));
    add_word(&words, "-I%s", parts->headers);
    add_each(&words, "", argument_values(arguments, "flag"));
    add_words(&words, instrumenting);
    add_word(&words, "-o%s", output);
    add_word(&words, "%s%s", *source == '-' ? "./" : "", source);
    return run_compiler(words, language, "compile", source, error) &&
           assembly_is_visible(output, source, error);
}

static int build_in(const char *folder, const struct arguments *arguments,
                    const struct model_parts *parts, lw_error *error)
{
    char path[PATH_MAX + 64];
    const struct language *linker = &c_language;
    for (size_t i = 0; i < arguments->operand_count; i++) {
        const struct language *language = language_of(arguments->operands[i], error);
        (void)snprintf(path, sizeof path, "%s/%zu.s", folder, i);
        if (!language || !compile(arguments, parts, arguments->operands[i], language, path, error))
            return -1;
        if (language == &cxx_language)
            linker = language;
    }

    struct words words = compiler_for(linker);
    add_words(&words, linking);
    for (size_t i = 0; i < arguments->operand_count; i++)
        add_word(&words, "%s/%zu.s", folder, i);
    add_words(&words, "-Wl,--whole-archive");
    add_word(&words, "%s", parts->stand_ins);
    add_words(&words, "-Wl,--no-whole-archive -lm");
    if (linker == &cxx_language)
        add_words(&words, "-static-libstdc++");
    (void)snprintf(path, sizeof path, "%s/subject.so", folder);
    add_word(&words, "-o%s", path);
    if (!run_compiler(words, linker, "link", arguments->operands[0], error))
        return -1;
    int subject = open(path, O_RDONLY); // NOLINT(android-cloexec-open): the runner inherits it
    if (subject < 0)
        failure(error, "the linker wrote nothing: %s", strerror(errno));
    return subject;
}

static int remove_one(const char *path, const struct stat *facts, int kind, struct FTW *place)
{
    (void)facts, (void)kind, (void)place;
    return remove(path);
}

int model_compile(const struct arguments *arguments, const struct model_parts *parts,
                  lw_error *error)
{
    const char *temporary = getenv("TMPDIR");
    char folder[PATH_MAX];
    if (!temporary || !*temporary)
        temporary = "/tmp";
    (void)snprintf(folder, sizeof folder, "%s/harness-model-XXXXXX", temporary);
    int subject = -1;
    interrupts_hold(true); /* until the folder is gone */
    if (mkdtemp(folder)) {
        subject = build_in(folder, arguments, parts, error);
        (void)nftw(folder, remove_one, 4, FTW_DEPTH | FTW_PHYS);
    } else {
        failure(error, "cannot make a folder in %s: %s; set TMPDIR", temporary, strerror(errno));
    }
    interrupts_hold(false);
    return subject;
}
