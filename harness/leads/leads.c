/* harness leads: runs the table of targets, and shows each lead with its interval. */
#include "frame/command.h"
#include "frame/csv_writer.h"
#include "frame/machine.h"
#include "frame/plugins.h"
#include "leads/contests.h"
#include "stats/stats.h"

#include <laneway/registry.h>

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SUMMARY_COLUMNS                                                                            \
    "format kind row title figure ours ours_value peer peer_value lead low high target verdict "   \
    "reps cores core_to_core_ns command" MACHINE_COLUMNS

static const struct option_spec options[] = {
    {"reps", "N", "repetitions of each contender; an interval needs 4", OPTION_COUNT,
     .fallback = "11", .least = 1, .most = 1000},
    {"cores", "N", "confine each trial to this many cores", OPTION_COUNT, .fallback = "all",
     .least = 1, .keyword = "all"},
    {"seed", "N", "seeds the order of trials", OPTION_COUNT, .fallback = "1", .most = UINT32_MAX},
    {"details", NULL, "show every contender's figures too", .kind = OPTION_FLAG},
    {"commands", NULL, "show the command behind each row, and run nothing", .kind = OPTION_FLAG},
    {"summary", "FILE", "write the table as CSV", .kind = OPTION_TEXT},
    {"trials", "FOLDER", "write each command's repetitions there, as ROW.csv", .kind = OPTION_TEXT},
    {"overwrite", NULL, "let those replace files", .kind = OPTION_FLAG},
    {0}};

static bool starts_with(const char *text, const char *start)
{
    return !strncmp(text, start, strlen(start));
}

static bool is_wanted(const struct goal *goal, const struct arguments *arguments)
{
    bool wanted = !arguments->operand_count;
    for (size_t i = 0; goal->name && i < arguments->operand_count; i++)
        wanted |= starts_with(goal->name, arguments->operands[i]);
    return goal->name && wanted;
}

static bool is_named(const char *names, const char *family, const char *contender)
{
    char name[COLUMN_NAME_SIZE];
    while (names && next_column(&names, name))
        if (!strcmp(name, contender) || (!strcmp(name, "peers") && peer_exists(family, contender)))
            return true;
    return false;
}

struct command_line {
    char text[1024]; /* after "harness " */
};

/* Adds those of the names that this build has. */
static void add_contenders(struct command_line *list, const struct arena *arena, const char *names)
{
    char name[COLUMN_NAME_SIZE];
    while (next_column(&names, name)) {
        bool built = !strcmp(name, "peers")
                         ? peer_name(arena->family, 0) != NULL
                         : strcmp(arena->key, "queue") != 0 || peer_exists(arena->family, name) ||
                               lw_queue_find(name, NULL);
        if (built)
            add_to_list(list->text, sizeof list->text, ",", "%s", name);
    }
}

static struct command_line command_for(const struct contest *contest,
                                       const struct arguments *arguments)
{
    struct command_line contenders = {""};
    for (size_t i = 0; i < COUNT_OF(contest->goals); i++) {
        const struct goal *goal = &contest->goals[i];
        bool as_before = i && goal->ours == goal[-1].ours && is_wanted(&goal[-1], arguments);
        if (!is_wanted(goal, arguments) || as_before)
            continue;
        add_contenders(&contenders, contest->arena,
                       goal->ours ? goal->ours : lw_pool_find(NULL, NULL)->name);
        add_contenders(&contenders, contest->arena, goal->rivals);
    }
    struct command_line line = {""};
    add_to_list(line.text, sizeof line.text, "", "%s %s --%s %s --reps %s", contest->arena->command,
                contest->options, contest->arena->key, contenders.text,
                argument_text(arguments, "reps"));
    static const char *const passed_on[] = {"cores", "seed"};
    for (size_t i = 0; i < COUNT_OF(passed_on); i++)
        if (argument_given(arguments, passed_on[i]))
            add_to_list(line.text, sizeof line.text, " ", "--%s %s", passed_on[i],
                        argument_text(arguments, passed_on[i]));
    return line;
}

static bool parse_line(struct command_line *line, const char *csv, bool overwrite,
                       struct arguments *parsed, lw_error *error)
{
    static char csv_flag[] = "--csv";
    static char overwrite_flag[] = "--overwrite";
    char *words[64];
    size_t count = 0;
    char *rest = line->text;
    const struct command *command = command_find(strsep(&rest, " "));
    while (rest)
        words[count++] = strsep(&rest, " ");
    char *path = must(strdup(csv));
    if (*path) {
        words[count++] = csv_flag;
        words[count++] = path;
    }
    if (overwrite)
        words[count++] = overwrite_flag;
    bool parsed_well = command_parse(command, parsed, words, count, error);
    free(path);
    return parsed_well;
}

/* NULL if no contender of that side has the figure. */
static const struct sweep_case *best_of(const struct sweep *sweep, const struct arena *arena,
                                        const struct goal *goal, bool rivals)
{
    const struct sweep_case *best = NULL;
    double best_score = -INFINITY;
    for (size_t i = 0; i < sweep->case_count; i++) {
        const char *name = row_text(&sweep->cases[i].row, arena->key);
        bool is_rival = is_named(goal->rivals, arena->family, name);
        bool is_ours = goal->ours ? is_named(goal->ours, arena->family, name) : !is_rival;
        double score =
            sweep_median(&sweep->cases[i], goal->figure) * (goal->unit == UNIT_NS ? -1 : 1);
        if ((rivals ? is_rival : is_ours) && !sweep->cases[i].failure && score > best_score) {
            best = &sweep->cases[i];
            best_score = score;
        }
    }
    return best;
}

static struct estimate ratio_of(const struct sweep_case *over, const struct sweep_case *under,
                                const char *figure)
{
    double *above;
    double *below;
    struct estimate ratio = stats_ratio(sweep_sample(over, figure, ANY_DISTANCE, &above),
                                        sweep_sample(under, figure, ANY_DISTANCE, &below));
    free(above);
    free(below);
    return ratio;
}

/* A question mark says that the interval does not settle it. */
static const char *verdict(struct estimate lead, double target)
{
    if (lead.value >= target)
        return lead.low >= target ? "met" : "met?";
    return lead.high < target ? "missed" : "missed?";
}

static void judge(struct row *row, const struct sweep *sweep, const struct arena *arena,
                  const struct goal *goal)
{
    const struct sweep_case *ours = best_of(sweep, arena, goal, false);
    const struct sweep_case *rival = best_of(sweep, arena, goal, true);
    row_set_text(row, "verdict", ours ? "no peer" : "failed");
    if (!ours)
        return;
    row_set_text(row, "ours", goal->ours ? row_text(&ours->row, arena->key) : "laneway");
    row_set_real(row, "ours_value", sweep_median(ours, goal->figure));
    row_set_count(row, "reps", ours->trial_count);
    row_set_count(row, "cores", row_count(&ours->row, "cores"));
    row_set_real(row, "core_to_core_ns", sweep_median(ours, "core_to_core_ns"));
    if (!rival)
        return;
    struct estimate lead = goal->unit == UNIT_NS ? ratio_of(rival, ours, goal->figure)
                                                 : ratio_of(ours, rival, goal->figure);
    row_set_text(row, "peer", row_text(&rival->row, arena->key));
    row_set_real(row, "peer_value", sweep_median(rival, goal->figure));
    row_set_real(row, "lead", lead.value);
    row_set_real(row, "low", lead.low);
    row_set_real(row, "high", lead.high);
    row_set_text(row, "verdict", verdict(lead, goal->target));
}

struct report {
    const struct arguments *arguments;
    struct csv_writer *summary; /* NULL without --summary */
};

#define LINE_FORMAT "%-15s %9s %9s %-16s %7s %14s %6s  %s\n"

/* Lines are of fixed width, so that each can be shown as soon as it is known. */
static void print_line(const struct row *row, const struct goal *goal)
{
    char lead[40] = "-";
    char interval[80] = "";
    char target[32];
    if (row_is_numeric(row, "lead"))
        (void)snprintf(lead, sizeof lead, "%sx", quantity(row_real(row, "lead"), UNIT_PLAIN).text);
    if (row_is_numeric(row, "low"))
        (void)snprintf(interval, sizeof interval, "%s to %s",
                       quantity(row_real(row, "low"), UNIT_PLAIN).text,
                       quantity(row_real(row, "high"), UNIT_PLAIN).text);
    (void)snprintf(target, sizeof target, "%gx", goal->target);
    printf(LINE_FORMAT, goal->name, quantity(row_real(row, "ours_value"), goal->unit).text,
           quantity(row_real(row, "peer_value"), goal->unit).text, row_text(row, "peer"), lead,
           interval, target, row_text(row, "verdict"));
    (void)fflush(stdout);
}

static bool report_goal(const struct report *report, const struct sweep *sweep,
                        const struct contest *contest, const struct goal *goal, lw_error *error)
{
    char command[sizeof "harness " + sizeof(struct command_line)];
    (void)snprintf(command, sizeof command, "harness %s",
                   command_for(contest, report->arguments).text);
    struct row row = {0};
    row_set_count(&row, "format", 1);
    row_set_text(&row, "kind", "lead");
    row_set_text(&row, "row", goal->name);
    row_set_text(&row, "title", goal->title);
    row_set_text(&row, "figure", goal->figure);
    row_set_real(&row, "target", goal->target);
    row_set_text(&row, "command", command);
    machine_describe(&row);
    judge(&row, sweep, contest->arena, goal);
    print_line(&row, goal);
    return !report->summary || csv_writer_add(report->summary, &row, error);
}

static enum exit_status report_contest(const struct report *report, const struct sweep *sweep,
                                       const struct contest *contest)
{
    lw_error error;
    for (size_t i = 0; i < COUNT_OF(contest->goals); i++)
        if (is_wanted(&contest->goals[i], report->arguments) &&
            !report_goal(report, sweep, contest, &contest->goals[i], &error)) {
            complain("%s", error.message);
            return EXIT_OUTPUT;
        }
    if (argument_given(report->arguments, "details")) {
        printf("\n");
        sweep_print(sweep);
        printf("\n");
    }
    return EXIT_OK;
}

static enum exit_status worse(enum exit_status a, enum exit_status b)
{
    return a > b ? a : b;
}

static enum exit_status run_contest(const struct report *report, const struct contest *contest)
{
    if (!command_find(contest->arena->command))
        return EXIT_OK;
    struct command_line line = command_for(contest, report->arguments);
    if (argument_given(report->arguments, "commands")) {
        printf("%-15s harness %s\n", contest->name, line.text);
        return EXIT_OK;
    }
    char csv[4096] = "";
    if (argument_given(report->arguments, "trials"))
        (void)snprintf(csv, sizeof csv, "%s/%s.csv", argument_text(report->arguments, "trials"),
                       contest->name);
    struct arguments parsed;
    struct sweep sweep = {.experiment = command_find(contest->arena->command)->experiment};
    lw_error error;
    enum exit_status status = EXIT_USAGE;
    if (parse_line(&line, csv, argument_given(report->arguments, "overwrite"), &parsed, &error) &&
        sweep_plan(&sweep, &parsed, &error))
        status = sweep_run(&sweep, &parsed);
    else
        complain("%s: %s", contest->name, error.message);
    if (status <= EXIT_FAILED)
        status = worse(status, report_contest(report, &sweep, contest));
    sweep_free(&sweep);
    arguments_free(&parsed);
    return status;
}

static bool is_a_row(const char *start)
{
    char known[1024] = "";
    for (const struct contest *contest = contests; contest->name; contest++)
        for (size_t i = 0; i < COUNT_OF(contest->goals) && contest->goals[i].name; i++) {
            if (starts_with(contest->goals[i].name, start))
                return true;
            add_to_list(known, sizeof known, ", ", "%s", contest->goals[i].name);
        }
    complain("no row starts with \"%s\"; choose from %s", start, known);
    return false;
}

static int leads(const struct arguments *arguments)
{
    for (size_t i = 0; i < arguments->operand_count; i++)
        if (!is_a_row(arguments->operands[i]))
            return EXIT_USAGE;
    bool measuring = !argument_given(arguments, "commands");
    const char *path = measuring ? argument_text(arguments, "summary") : NULL;
    struct csv_writer summary;
    lw_error error;
    if (path && !csv_writer_open(&summary, path, SUMMARY_COLUMNS,
                                 argument_given(arguments, "overwrite"), &error)) {
        complain("%s", error.message);
        return EXIT_OUTPUT;
    }
    if (measuring)
        printf(LINE_FORMAT, "row", "Laneway", "best peer", "", "lead", "95% interval", "target",
               "");
    struct report report = {arguments, path ? &summary : NULL};
    enum exit_status status = EXIT_OK;
    for (const struct contest *contest = contests; contest->name && status <= EXIT_FAILED;
         contest++)
        if (is_wanted(&contest->goals[0], arguments) || is_wanted(&contest->goals[1], arguments))
            status = worse(status, run_contest(&report, contest));
    if (path && !csv_writer_close(&summary, &error)) {
        complain("%s", error.message);
        return EXIT_OUTPUT;
    }
    return (int)status;
}

const struct command leads_command = {
    .name = "leads",
    .summary = "Measure Laneway's lead over the best peer on each row of its table of targets",
    .details =
        "Each ROW picks the rows whose names start with it; --commands lists them. A lead is a\n"
        "ratio of medians, above 1 when Laneway is ahead. A verdict ends in ? when the interval\n"
        "holds the target.\n",
    .operands = "[ROW]...",
    .most_operands = SIZE_MAX,
    .options = options,
    .run = leads};
