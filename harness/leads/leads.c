/* harness leads: runs the table of targets, and shows each lead with its interval and its price. */
#include "frame/command.h"
#include "frame/csv_writer.h"
#include "frame/plugins.h"
#include "leads/judge.h"

#include <laneway/registry.h>

#include <stdlib.h>
#include <string.h>

static const struct option_spec options[] = {
    {"reps", "N", "repetitions of each contender; an interval needs 4 at one distance",
     OPTION_COUNT, .fallback = "11", .least = 1, .most = 1000},
    {"retries", "N", "how often a disturbed trial is run again before it is marked", OPTION_COUNT,
     .fallback = "2", .most = 100},
    {"cores", "N", "confine each trial to this many cores", OPTION_COUNT, .fallback = "all",
     .least = 1, .keyword = "all"},
    {"seed", "N", "seeds the order of trials", OPTION_COUNT, .fallback = "1", .most = UINT32_MAX},
    {"alone", NULL, "run only Laneway's side, as when tuning it", .kind = OPTION_FLAG},
    {"details", NULL, "show every contender's figures too", .kind = OPTION_FLAG},
    {"commands", NULL, "show the command behind each row, and run nothing", .kind = OPTION_FLAG},
    {"summary", "FILE", "write the table as CSV", .kind = OPTION_TEXT},
    {"trials", "FOLDER", "write each command's repetitions there, as ROW.csv", .kind = OPTION_TEXT},
    {"overwrite", NULL, "let those replace files", .kind = OPTION_FLAG},
    {0}};

/* Which rows are run */

static bool starts_with(const char *text, const char *start)
{
    return !strncmp(text, start, strlen(start));
}

static struct entrant entrant_in(const struct contest *contest)
{
    return (struct entrant){contest->has_no_queue ? NULL : plugin_name("queues", 0),
                            contest->has_no_pool ? NULL : plugin_name("pools", 0)};
}

/* With a plugin, only the rows that it can run are. */
static bool is_wanted(const struct contest *contest, const struct goal *goal,
                      const struct arguments *arguments)
{
    struct entrant entrant = entrant_in(contest);
    if (!goal->name ||
        (argument_given(arguments, "plugin") && (goal->ours || !(entrant.queue || entrant.pool))))
        return false;
    bool wanted = !arguments->operand_count;
    for (size_t i = 0; i < arguments->operand_count; i++)
        wanted |= starts_with(goal->name, arguments->operands[i]);
    return wanted;
}

static bool has_wanted_goal(const struct contest *contest, const struct arguments *arguments)
{
    for (size_t i = 0; i < MOST_GOALS; i++)
        if (is_wanted(contest, &contest->goals[i], arguments))
            return command_find(contest->arena->command);
    return false;
}

static bool is_a_row(const char *start)
{
    char known[2048] = "";
    for (const struct contest *contest = contests; contest->name; contest++)
        for (size_t i = 0; i < MOST_GOALS && contest->goals[i].name; i++) {
            if (starts_with(contest->goals[i].name, start))
                return true;
            add_to_list(known, sizeof known, ", ", "%s", contest->goals[i].name);
        }
    complain("no row starts with \"%s\"; choose from %s", start, known);
    return false;
}

/* The command behind a contest */

struct words {
    char **list;
    size_t count;
};

static void add_word(struct words *words, const char *word)
{
    words->list = grown(words->list, words->count, sizeof(char *));
    words->list[words->count++] = must(strdup(word));
}

static void add_option(struct words *words, const char *name, const char *value)
{
    char flag[COLUMN_NAME_SIZE];
    (void)snprintf(flag, sizeof flag, "--%s", name);
    add_word(words, flag);
    add_word(words, value);
}

static void words_free(struct words *words)
{
    while (words->count)
        free(words->list[--words->count]);
    free(words->list);
}

/* A plugin's queue is among "all" the bare queues. In a lane it runs beside the default. */
static void add_contenders(struct words *words, const struct contest *contest, bool is_alone)
{
    const struct arena *arena = contest->arena;
    bool is_lane = !strcmp(arena->command, "lane");
    char list[256] = "";
    if (strcmp(arena->setting, "queue") != 0)
        add_to_list(list, sizeof list, ",", "%s",
                    is_lane ? lw_pool_find(NULL, NULL)->name : "laneway");
    else if (is_alone)
        add_to_list(list, sizeof list, ",", "%s",
                    entrant_in(contest).queue ? entrant_in(contest).queue
                                              : lw_queue_find(NULL, NULL)->name);
    if (contest->contenders && !is_alone)
        add_to_list(list, sizeof list, ",", "%s", contest->contenders);
    add_option(words, arena->setting, list);
    struct entrant entrant = entrant_in(contest);
    if (entrant.pool)
        add_option(words, "pool", entrant.pool);
    if (entrant.queue && is_lane) {
        add_option(words, "queue", lw_queue_find(NULL, NULL)->name);
        add_option(words, "queue", entrant.queue);
    }
}

/* After the command's name, and without --plugin, which this process has loaded already. */
static struct words words_for(const struct contest *contest, const struct arguments *arguments)
{
    struct words words = {0};
    char word[COLUMN_NAME_SIZE];
    for (const char *rest = contest->options; next_column(&rest, word);)
        add_word(&words, word);
    add_contenders(&words, contest, argument_given(arguments, "alone"));
    unsigned reps = (unsigned)argument_number(arguments, "reps");
    (void)snprintf(word, sizeof word, "%u", contest->is_slow ? (reps + 1) / 2 : reps);
    add_option(&words, "reps", word);
    if (contest->is_slow || argument_given(arguments, "retries"))
        add_option(&words, "retries", contest->is_slow ? "0" : argument_text(arguments, "retries"));
    static const char *const passed_on[] = {"cores", "seed"};
    for (size_t i = 0; i < COUNT_OF(passed_on); i++)
        if (argument_given(arguments, passed_on[i]))
            add_option(&words, passed_on[i], argument_text(arguments, passed_on[i]));
    return words;
}

static void describe_command(const struct contest *contest, const struct arguments *arguments,
                             char *text, size_t size)
{
    struct words words = words_for(contest, arguments);
    const struct values *plugins = argument_values(arguments, "plugin");
    for (size_t i = 0; i < plugins->count; i++)
        add_option(&words, "plugin", plugins->items[i].text);
    (void)snprintf(text, size, "harness %s", contest->arena->command);
    for (size_t i = 0; i < words.count; i++)
        add_to_list(text, size, " ", "%s", words.list[i]);
    words_free(&words);
}

static bool plan_contest(const struct contest *contest, const struct arguments *arguments,
                         struct arguments *parsed, struct sweep *sweep)
{
    struct words words = words_for(contest, arguments);
    if (argument_given(arguments, "trials")) {
        char *path = formatted("%s/%s.csv", argument_text(arguments, "trials"), contest->name);
        add_option(&words, "csv", path);
        free(path);
    }
    if (argument_given(arguments, "overwrite"))
        add_word(&words, "--overwrite");
    const struct command *command = command_find(contest->arena->command);
    lw_error error;
    bool planned = command_parse(command, parsed, words.list, words.count, &error) &&
                   command_plan(command, sweep, parsed, &error);
    if (!planned)
        complain("%s: %s", contest->name, error.message);
    words_free(&words);
    return planned;
}

/* The table */

static void add_both(struct table *table, const struct row *row, const char *ours, const char *peer,
                     enum unit unit)
{
    if (row_is_numeric(row, ours))
        table_right(table, "%s / %s", quantity(row_real(row, ours), unit).text,
                    quantity(row_real(row, peer), unit).text);
    else
        table_right(table, "%s", "");
}

static void add_factor(struct table *table, const struct row *row, const char *column)
{
    table_right(table, "%s%s", quantity(row_real(row, column), UNIT_PLAIN).text,
                row_is_numeric(row, column) ? "x" : "");
}

static void add_headings(struct table *table)
{
    static const char *const headings[] = {
        "<row",       "distance", "ours", "<",     "rival",         "<",    "lead",
        "second run", "target",   "<",    "p99.9", "slowest share", "CPUs", "<notes"};
    for (size_t i = 0; i < COUNT_OF(headings); i++)
        (*headings[i] == '<' ? table_left : table_right)(table, "%s",
                                                         headings[i] + (*headings[i] == '<'));
    table_end_row(table);
}

static void add_line(struct table *table, const struct row *row, enum unit unit)
{
    table_left(table, "%s", row_text(row, "row"));
    table_right(table, "%s", quantity(row_real(row, "core_to_core_ns"), UNIT_NS).text);
    table_right(table, "%s", quantity(row_real(row, "ours_value"), unit).text);
    table_left(table, "%s", row_text(row, "ours"));
    table_right(table, "%s", quantity(row_real(row, "peer_value"), unit).text);
    table_left(table, "%s", row_text(row, "peer"));
    add_factor(table, row, "lead");
    if (row_is_numeric(row, "low"))
        table_right(table, "%s to %s", quantity(row_real(row, "low"), UNIT_PLAIN).text,
                    quantity(row_real(row, "high"), UNIT_PLAIN).text);
    else
        table_right(table, "%s", "");
    add_factor(table, row, "target");
    table_left(table, "%s", row_text(row, "verdict"));
    add_both(table, row, "ours_p999_ns", "peer_p999_ns", UNIT_NS);
    add_both(table, row, "ours_share", "peer_share", UNIT_FRACTION);
    add_both(table, row, "ours_cpus", "peer_cpus", UNIT_PLAIN);

    char notes[1024];
    (void)snprintf(notes, sizeof notes, "%s", row_text(row, "notes"));
    if (*row_text(row, "bound"))
        add_to_list(notes, sizeof notes, "; ", "%s: %s", row_text(row, "bound"),
                    quantity(row_real(row, "bound_value"), unit).text);
    if (*row_text(row, "missing"))
        add_to_list(notes, sizeof notes, "; ", "without %s", row_text(row, "missing"));
    table_left(table, "%s", notes);
    table_end_row(table);
}

struct report {
    const struct arguments *arguments;
    struct csv_writer *summary; /* NULL without --summary */
    struct table table;
};

static bool report_race(struct report *report, const struct race *race, lw_error *error)
{
    char command[512];
    describe_command(race->contest, report->arguments, command, sizeof command);
    struct distances distances = race_distances(race);
    for (size_t i = 0; i < distances.count; i++) {
        struct row row = {.columns = LEAD_COLUMNS};
        row_set_count(&row, "format", 1);
        row_set_text(&row, "kind", "lead");
        row_set_text(&row, "row", race->goal->name);
        row_set_text(&row, "title", race->goal->title);
        row_set_text(&row, "figure", race->goal->figure);
        row_set_text(&row, "command", command);
        machine_describe(&row);
        race_judge(race, distances.at[i], &row);
        add_line(&report->table, &row, race->goal->unit);
        if (report->summary && !csv_writer_add(report->summary, &row, error))
            return false;
    }
    return true;
}

/* The contests that were asked for, in step. */
struct meeting {
    const struct contest **contests;
    struct arguments *parsed;
    struct sweep *sweeps;
    size_t count;
};

static enum exit_status report_meeting(struct report *report, const struct meeting *meeting)
{
    lw_error error;
    bool written = true;
    add_headings(&report->table);
    for (size_t i = 0; i < meeting->count; i++) {
        const struct contest *contest = meeting->contests[i];
        for (const struct goal *goal = contest->goals; goal < contest->goals + MOST_GOALS; goal++)
            if (written && is_wanted(contest, goal, report->arguments))
                written = report_race(
                    report, &(struct race){contest, goal, &meeting->sweeps[i], entrant_in(contest)},
                    &error);
        if (argument_given(report->arguments, "details")) {
            sweep_print(&meeting->sweeps[i]);
            printf("\n");
        }
    }
    table_print(&report->table, stdout);
    printf("\nWhere there are two figures, the first is ours and the second the best rival's.\n");
    if (!written)
        complain("%s", error.message);
    return written ? EXIT_OK : EXIT_OUTPUT;
}

static enum exit_status hold_meeting(struct meeting *meeting, const struct arguments *arguments)
{
    for (size_t i = 0; i < meeting->count; i++)
        if (!plan_contest(meeting->contests[i], arguments, &meeting->parsed[i],
                          &meeting->sweeps[i]))
            return EXIT_USAGE;
    const char *path = argument_text(arguments, "summary");
    struct csv_writer summary;
    lw_error error;
    if (path && !csv_writer_open(&summary, path, LEAD_COLUMNS,
                                 argument_given(arguments, "overwrite"), &error)) {
        complain("%s", error.message);
        return EXIT_OUTPUT;
    }
    enum exit_status status = sweeps_run(meeting->sweeps, meeting->parsed, meeting->count);
    struct report report = {arguments, path ? &summary : NULL, {0}};
    if (status != EXIT_OUTPUT && sweep_has_results(&meeting->sweeps[meeting->count - 1]))
        status = worse_status(status, report_meeting(&report, meeting));
    if (path && !csv_writer_close(&summary, &error)) {
        complain("%s", error.message);
        return EXIT_OUTPUT;
    }
    return status;
}

static enum exit_status run_meeting(struct meeting *meeting, const struct arguments *arguments)
{
    if (!meeting->count) {
        complain("the plugin has no part in these rows");
        return EXIT_USAGE;
    }
    if (!argument_given(arguments, "commands"))
        return hold_meeting(meeting, arguments);
    for (size_t i = 0; i < meeting->count; i++) {
        char command[4096];
        describe_command(meeting->contests[i], arguments, command, sizeof command);
        printf("%-16s %s\n", meeting->contests[i]->name, command);
    }
    return EXIT_OK;
}

static int leads(const struct arguments *arguments)
{
    for (size_t i = 0; i < arguments->operand_count; i++)
        if (!is_a_row(arguments->operands[i]))
            return EXIT_USAGE;
    if (plugin_name("queues", 1) || plugin_name("pools", 1)) {
        complain("leads races one queue and one pool at a time; give fewer plugins");
        return EXIT_USAGE;
    }
    size_t most = 0;
    while (contests[most].name)
        most++;
    struct meeting meeting = {must(calloc(most + 1, sizeof(struct contest *))),
                              must(calloc(most + 1, sizeof *meeting.parsed)),
                              must(calloc(most + 1, sizeof *meeting.sweeps)), 0};
    for (const struct contest *contest = contests; contest->name; contest++)
        if (has_wanted_goal(contest, arguments))
            meeting.contests[meeting.count++] = contest;
    enum exit_status status = run_meeting(&meeting, arguments);
    for (size_t i = 0; i < meeting.count; i++) {
        sweep_free(&meeting.sweeps[i]);
        arguments_free(&meeting.parsed[i]);
    }
    free(meeting.sweeps);
    free(meeting.parsed);
    free((void *)meeting.contests);
    return (int)status;
}

const struct command leads_command = {
    .name = "leads",
    .summary = "Measure Laneway's lead over the best rival on each row of its table of targets",
    .details =
        "Each ROW picks the rows whose names start with it; --commands lists them. A lead is a\n"
        "ratio of medians at one distance between cores, above 1 when Laneway is ahead. A verdict\n"
        "ends in ? when a second run might find otherwise. With --plugin, the plugin takes the\n"
        "place of Laneway's queue or pool, which becomes a rival.\n",
    .operands = "[ROW]...",
    .most_operands = SIZE_MAX,
    .options = options,
    .run = leads};
