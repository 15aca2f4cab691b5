/* The harness: finds the subcommand, reads its options and runs it. */
#include "frame/command.h"
#include "frame/csv_writer.h"

#include "build_facts.h"

#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define COMMAND(name) extern const struct command name##_command;
#include "commands.inc"
#undef COMMAND

static const struct command *const commands[] = {
#define COMMAND(name) &name##_command,
#include "commands.inc"
#undef COMMAND
    NULL};

/* What runs when the first word is an option. */
#define DEFAULT_COMMAND "lane"

static const struct option_spec common_options[] = {
    {"plugin", "FILE", "load a queue or pool backend; may be repeated", .kind = OPTION_TEXT},
    {"help", NULL, "show this", .kind = OPTION_FLAG},
    {"version", NULL, "show the version and the build", .kind = OPTION_FLAG},
    {0}};

struct tables {
    const struct option_spec *list[4];
};

static struct tables tables_of(const struct command *command)
{
    struct tables tables = {0};
    size_t count = 0;
    if (command->options)
        tables.list[count++] = command->options;
    if (command->experiment)
        tables.list[count++] = sweep_options;
    tables.list[count] = common_options;
    return tables;
}

const struct command *command_find(const char *name)
{
    const struct command *const *command = commands;
    while (*command && strcmp((*command)->name, name) != 0)
        command++;
    return *command;
}

bool command_parse(const struct command *command, struct arguments *arguments, char *const *words,
                   size_t word_count, lw_error *error)
{
    return arguments_parse(arguments, tables_of(command).list, words, word_count, error);
}

bool command_plan(const struct command *command, struct sweep *sweep,
                  const struct arguments *arguments, lw_error *error)
{
    *sweep = (struct sweep){.experiment = command->experiment};
    return (command->plan ? command->plan : sweep_plan)(sweep, arguments, error);
}

static void print_commands(void)
{
    printf("Usage: harness [COMMAND] [OPTION]...\n\nCommands (each has its own --help):\n");
    for (const struct command *const *command = commands; *command; command++)
        printf("  %-9s %s\n", (*command)->name, (*command)->summary);
    printf("\nWith no command, harness runs \"" DEFAULT_COMMAND "\".\n\n");
}

static void print_help(const struct command *command, const struct arguments *arguments)
{
    printf("Usage: harness %s [OPTION]...%s%s\n%s\n\n", command->name, command->operands ? " " : "",
           command->operands ? command->operands : "", command->summary);
    if (command->details)
        printf("%s\n", command->details);
    for (size_t i = 0; i < arguments->option_count; i++)
        option_print(arguments->options[i].spec);
}

static int run_experiment(const struct command *command, const struct arguments *arguments)
{
    struct sweep sweep;
    lw_error error;
    enum exit_status status = EXIT_USAGE;
    if (command_plan(command, &sweep, arguments, &error))
        status = sweep_run(&sweep, arguments);
    else
        complain("%s", error.message);
    if (sweep_has_results(&sweep) && !csv_is_standard_output(argument_text(arguments, "csv")))
        sweep_print(&sweep);
    sweep_free(&sweep);
    return (int)status;
}

static int run(const struct command *command, const struct arguments *arguments, bool named)
{
    if (argument_given(arguments, "help")) {
        if (!named)
            print_commands();
        print_help(command, arguments);
        return EXIT_OK;
    }
    if (argument_given(arguments, "version")) {
        printf("harness (Laneway) %s\ncommit %s, %s, %s\n", lw_version(), BUILD_COMMIT,
               BUILD_COMPILER, BUILD_FLAGS);
        return EXIT_OK;
    }
    if (arguments->operand_count > command->most_operands) {
        const char *extra = arguments->operands[command->most_operands];
        complain("unexpected \"%s\"; %s", extra,
                 command_find(extra) ? "the command comes before the options"
                                     : "options start with --, and a list has no spaces");
        return EXIT_USAGE;
    }
    if (arguments->operand_count < command->least_operands) {
        complain("%s needs %s", command->name, command->operands);
        return EXIT_USAGE;
    }
    return command->run ? command->run(arguments) : run_experiment(command, arguments);
}

static void refuse_command(const char *name)
{
    char known[256] = "";
    for (size_t i = 0; commands[i]; i++)
        add_to_list(known, sizeof known, ", ", "%s", commands[i]->name);
    complain("unknown command \"%s\"; choose from %s", name, known);
}

/* Otherwise the next file to be opened would take a closed stream's place, and get its text. Each
 * is opened the wrong way round, so that using it still fails. */
static void reserve_closed_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", fd ? O_RDONLY : O_WRONLY) != fd)
            exit(EXIT_OUTPUT);
}

int main(int argc, char **argv)
{
    reserve_closed_streams();

    /* Numbers keep their dots, even if a plugin sets the process's locale. */
    locale_t plain = must(newlocale(LC_ALL_MASK, "C", NULL));
    uselocale(plain);

    static char help[] = "--help";
    char *just_help[] = {argv[0], help};
    if (argc < 2 || (argc == 2 && (!strcmp(argv[1], "-h") || !strcmp(argv[1], "help")))) {
        argv = just_help;
        argc = 2;
    }
    bool named = argv[1][0] != '-';
    const char *name = named ? argv[1] : DEFAULT_COMMAND;
    const struct command *command = command_find(name);
    if (!command) {
        refuse_command(name);
        return EXIT_USAGE;
    }
    (void)signal(SIGXFSZ, SIG_IGN); /* so that a size limit is a failed write, like a full disk */

    struct arguments arguments;
    lw_error error;
    int status = EXIT_USAGE;
    if (command_parse(command, &arguments, argv + 1 + named, (size_t)(argc - 1 - named), &error))
        status = run(command, &arguments, named);
    else
        complain("%s", error.message);
    arguments_free(&arguments);
    if (fflush(stdout) != 0) {
        complain("cannot write the output: %s", strerror(errno));
        return EXIT_OUTPUT;
    }
    return status;
}
