/* harness model: compiles a queue for the weak-memory engine, and becomes the program that runs it.
 * That program is apart because it is C++, which the harness can be built without. */
#include "frame/command.h"
#include "model/compile.h"

#include "model/places.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NO_LIMIT (UINT64_C(1) << 62)

static const struct option_spec model_options[] = {
    {"define", "NAME[=VALUE]", "define a macro; may be repeated", .kind = OPTION_TEXT},
    {"include", "DIR", "look there for headers; may be repeated", .kind = OPTION_TEXT},
    {"flag", "FLAG", "give the compiler one more, as in --flag=-std=c++17; may be repeated",
     .kind = OPTION_TEXT},
    {"duration", "TIME", "how long to search, unless --executions is given alone",
     .kind = OPTION_DURATION, .fallback = "15s", .least = LW_MS(1)},
    {"executions", "N", "run seeds 1 to N; with --weaken, for each weakening", .kind = OPTION_COUNT,
     .least = 1},
    {"seed", "N", "replay that one execution", .kind = OPTION_COUNT, .least = 1},
    {"weaken", NULL, "report which orderings are needed, and which could be weaker",
     .kind = OPTION_FLAG},
    {"line", "N", "with --weaken, weaken only that line, and print the execution that breaks",
     .kind = OPTION_COUNT, .least = 1, .most = INT_MAX},
    {0}};

/* They are beside the program in a build tree, and under the library folder once installed. */
static bool find_parts(struct model_parts *parts, lw_error *error)
{
    static const struct {
        const char *folder, *headers;
    } places[] = {{"model", "model/include"}, {MODEL_INSTALLED_PARTS, MODEL_INSTALLED_HEADERS}};
    char home[PATH_MAX - 256] = "";
    if (readlink("/proc/self/exe", home, sizeof home - 1) <= 0)
        return failure(error, "cannot find this program: %s; is /proc mounted?", strerror(errno));
    *strrchr(home, '/') = '\0';
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        (void)snprintf(parts->runner, sizeof parts->runner, "%s/%s/runner", home, places[i].folder);
        (void)snprintf(parts->stand_ins, sizeof parts->stand_ins, "%s/%s/libstand-ins.a", home,
                       places[i].folder);
        (void)snprintf(parts->headers, sizeof parts->headers, "%s/%s", home, places[i].headers);
        if (access(parts->runner, X_OK) == 0)
            return true;
    }
    return failure(error, "this harness was built without the model, which needs x86-64, a C++ "
                          "compiler, Relacy (relacy-dev), libdw and no sanitizer");
}

static bool options_agree(const struct arguments *arguments, lw_error *error)
{
    static const char *const searching[] = {"duration", "executions", "weaken"};
    for (size_t i = 0; argument_given(arguments, "seed") && i < COUNT_OF(searching); i++)
        if (argument_given(arguments, searching[i]))
            return failure(error, "--seed replays one execution, so leave out --%s", searching[i]);
    if (argument_given(arguments, "line") && !argument_given(arguments, "weaken"))
        return failure(error, "--line needs --weaken");
    return true;
}

/* As a shell would need it. */
static void write_word(FILE *out, const char *option, const char *word)
{
    static const char safe[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=./,:@";
    const char *quote = word[strspn(word, safe)] ? "'" : "";
    (void)fprintf(out, " %s%s", option, quote);
    for (; *word; word++)
        (void)fprintf(out, *word == '\'' ? "'\\''" : "%c", *word);
    (void)fputs(quote, out);
}

/* The command that compiles the same subject. The caller frees it. */
static char *same_command(const struct arguments *arguments)
{
    static const char *const options[][2] = {
        {"define", "--define "}, {"include", "--include "}, {"flag", "--flag="}};
    char *text = NULL;
    size_t size = 0;
    FILE *out = must(open_memstream(&text, &size));
    (void)fputs("harness model", out);
    for (size_t i = 0; i < arguments->operand_count; i++)
        write_word(out, "", arguments->operands[i]);
    for (size_t option = 0; option < COUNT_OF(options); option++) {
        const struct values *values = argument_values(arguments, options[option][0]);
        for (size_t i = 0; i < values->count; i++)
            write_word(out, options[option][1], values->items[i].text);
    }
    return must(fclose(out) == 0 ? text : NULL);
}

/* Returns only if it cannot. */
static void become_runner(const struct arguments *arguments, char *runner, int subject)
{
    bool counted = argument_given(arguments, "executions");
    bool timed = !counted || argument_given(arguments, "duration");
    const uint64_t numbers[] = {argument_number(arguments, "seed"),
                                counted ? argument_number(arguments, "executions") : NO_LIMIT,
                                timed ? argument_number(arguments, "duration") : NO_LIMIT,
                                argument_given(arguments, "weaken"),
                                argument_number(arguments, "line")};
    char path[32];
    char texts[COUNT_OF(numbers)][24];
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", subject);
    char *words[COUNT_OF(numbers) + 4] = {runner, path, same_command(arguments)};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        (void)snprintf(texts[i], sizeof texts[i], "%" PRIu64, numbers[i]);
        words[3 + i] = texts[i];
    }
    (void)execv(runner, words);
    complain("cannot run %s: %s", runner, strerror(errno));
    free(words[2]);
}

static int run_model(const struct arguments *arguments)
{
    struct model_parts parts;
    lw_error error;
    int subject = -1;
    if (options_agree(arguments, &error) && find_parts(&parts, &error) &&
        (subject = model_compile(arguments, &parts, &error)) >= 0)
        become_runner(arguments, parts.runner, subject);
    else
        complain("%s", error.message);
    return EXIT_USAGE;
}

const struct command model_command = {
    .name = "model",
    .summary = "Check a queue's source under the reorderings that C11 allows",
    .details = "A FILE is the C or C++ source of a queue plugin, which is compiled with $CC or "
               "$CXX. It may\n"
               "use <stdatomic.h>, std::atomic, the __atomic builtins or <laneway/atomics.h>, but "
               "no inline\n"
               "assembly. The exit status is 0 for a pass, 1 for a fault, which is printed with "
               "its source\n"
               "lines and its seed, and 2 if the queue cannot be modelled. A pass is evidence, not "
               "proof.\n",
    .operands = "FILE...",
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .options = model_options,
    .run = run_model};
