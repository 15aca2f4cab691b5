/* harness compare: backends within a result file, or the same cases in two. */
#include "compare/commands.h"
#include "compare/page.h"
#include "frame/names.h"

#include <laneway/registry.h>

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char *format_choice(size_t index)
{
    static const char *const names[] = {[FORMAT_TEXT] = "text",
                                        [FORMAT_MARKDOWN] = "markdown",
                                        [FORMAT_LATEX] = "latex",
                                        [FORMAT_CSV] = "csv"};
    return index < COUNT_OF(names) ? names[index] : NULL;
}

static const struct option_spec options[] = {
    {"by", "COLUMN", "the settings that the two sides may differ in (by default, the backend)",
     OPTION_TEXT, .list = true},
    {"baseline", "NAME", "measure the others against this backend (default: this build's default)",
     OPTION_TEXT, .list = true},
    {"figure", "COLUMN", "compare these columns, in place of throughput and latency", OPTION_TEXT,
     .list = true},
    {"format", "NAME", "how to write the tables", OPTION_CHOICE, .fallback = "text",
     .choice = format_choice},
    {"bold", "NAME", "backends to set in bold (default: those from plugins)", OPTION_TEXT,
     .list = true},
    {"noise", "PERCENT",
     "a difference no greater than this is never clear (default 2; 5 between two files)",
     OPTION_REAL, .most = 1000},
    {"fail-if-slower", "PERCENT", "exit with 1 if a case is clearly slower by more than this",
     OPTION_REAL, .most = 100000},
    {0}};

static bool choose_by(struct comparison *comparison, const struct values *by, lw_error *error)
{
    const struct layout *layout = comparison->layout;
    comparison->by_given = by->given;
    comparison->by = by->given ? 0 : layout->backends;
    for (size_t i = 0; i < by->count; i++) {
        size_t at = layout_setting(layout, by->items[i].text);
        if (at < layout->setting_count) {
            comparison->by |= setting_bit(at);
            continue;
        }
        char known[400] = "";
        for (at = 0; at < layout->setting_count; at++)
            add_to_list(known, sizeof known, ", ", "%s", layout->settings[at]);
        return failure(error, "--by: \"%.40s\" is not a setting; choose from %s", by->items[i].text,
                       known);
    }
    if (comparison->by & layout->backends)
        comparison->by |= layout->parameters;
    return true;
}

/* The file's own spelling of a value of one of the `by` settings, or NULL. */
static const char *find_value(const struct comparison *comparison, const char *name)
{
    const char *found = NULL;
    for (size_t at = 0; at < comparison->first->case_count; at++)
        for (size_t i = 0; i < comparison->layout->setting_count; i++) {
            const char *value = case_setting(comparison->first->cases[at], i);
            if (comparison->by >> i & 1 &&
                (found ? !strcmp(value, name) : names_match(value, name)))
                found = value;
        }
    return found;
}

static bool choose_baseline(struct comparison *comparison, const struct values *names,
                            lw_error *error)
{
    const char *defaults[] = {lw_queue_find(NULL, NULL)->name, lw_pool_find(NULL, NULL)->name,
                              "laneway"};
    if (names->count + COUNT_OF(defaults) >= MOST_SETTINGS)
        return failure(error, "--baseline takes one value for each setting of --by");
    for (size_t i = 0; i < names->count; i++) {
        comparison->preferred[i] = find_value(comparison, names->items[i].text);
        if (!comparison->preferred[i])
            return failure(error, "--baseline: no case in %s has \"%.60s\" in %s",
                           comparison->first->name, names->items[i].text,
                           comparison->by_given ? "a setting of --by"
                                                : "queue, pool, loop or library");
    }
    comparison->named = names->count;
    memcpy(comparison->preferred + names->count, defaults, sizeof defaults);
    return true;
}

/* When producers post as fast as they can, a wait only says how full they keep the queue. */
static bool is_closed_loop_wait(const struct layout *layout, const struct pair *pair, size_t figure)
{
    size_t rate = layout_setting(layout, "rate");
    return !layout->figures && !strncmp(layout->series[figure], "wait_", 5) &&
           rate < layout->setting_count && !strcmp(case_setting(pair->other, rate), "0");
}

static enum exit_status gate_pair(const struct comparison *comparison, size_t index,
                                  const char *label, double allowed)
{
    const struct layout *layout = comparison->layout;
    const struct pair *pair = &comparison->pairs[index];
    if (pair->other->failures) {
        complain("%s: a trial %s", label, pair->other->failure);
        return EXIT_FAILED;
    }
    if (pair->is_apart) {
        complain("%s: the two sides never ran at the same distance; measure again", label);
        return EXIT_USAGE;
    }
    enum exit_status status = EXIT_OK;
    for (size_t figure = SERIES_FIGURES; figure < layout->series_count; figure++) {
        if (case_count(pair->base, figure, ANY_DISTANCE) &&
            !case_count(pair->other, figure, ANY_DISTANCE)) {
            complain("%s: %s was not measured", label, layout->series[figure]);
            return EXIT_FAILED;
        }
        struct finding finding = comparison_finding(comparison, index, figure);
        bool clear = finding.verdict == VERDICT_WORSE;
        bool suspect = finding.verdict == VERDICT_UNPROVEN && !pair->is_minor;
        if (!(clear || suspect) || finding.worse_by <= allowed ||
            is_closed_loop_wait(layout, pair, figure))
            continue;
        complain("%s: %s %s worse by %.1f%%%s", label, layout->series[figure],
                 clear ? "is" : "looks", 100 * finding.worse_by,
                 clear ? "" : ", but there are too few repetitions to tell");
        status = clear || status == EXIT_FAILED ? EXIT_FAILED : EXIT_USAGE;
    }
    return status;
}

static enum exit_status gate(const struct comparison *comparison, double allowed)
{
    setting_set varying = comparison_varying(comparison);
    enum exit_status status = EXIT_OK;
    for (size_t i = 0; i < comparison->pair_count; i++) {
        char label[400];
        case_label(comparison->layout, comparison->pairs[i].other, varying | comparison->by, label,
                   sizeof label);
        enum exit_status next = gate_pair(comparison, i, *label ? label : "the case", allowed);
        status = status == EXIT_FAILED || next == EXIT_OK ? status : next;
    }
    if (status == EXIT_OK && !comparison->test_count) {
        complain("--fail-if-slower had nothing to compare");
        return EXIT_USAGE;
    }
    return status;
}

/* Two runs are not interleaved, so the machine's drift adds to their difference. */
static double noise_of(const struct arguments *arguments)
{
    if (argument_given(arguments, "noise"))
        return argument_real(arguments, "noise") / 100;
    return arguments->operand_count > 1 ? USUAL_DRIFT : 0.02;
}

static int compare(const struct arguments *arguments)
{
    char figures[FIGURE_LIST_SIZE];
    struct layout layout = {.figures = argument_given(arguments, "figure") ? figures : NULL,
                            .settings_of = settings_of_kind};
    struct results files[2] = {0};
    bool gated = argument_given(arguments, "fail-if-slower");
    double allowed = gated ? argument_real(arguments, "fail-if-slower") / 100 : INFINITY;
    struct comparison comparison = {
        .layout = &layout,
        .first = &files[0],
        .second = arguments->operand_count > 1 ? &files[1] : NULL,
        .noise = fmin(noise_of(arguments), allowed),
        .drift = argument_given(arguments, "noise") ? noise_of(arguments) : USUAL_DRIFT};
    lw_error error;
    bool ready = list_figures(argument_values(arguments, "figure"), figures, &error);
    for (size_t i = 0; ready && i < arguments->operand_count; i++)
        ready = results_load(&files[i], arguments->operands[i], &layout, &error);
    ready = ready && choose_by(&comparison, argument_values(arguments, "by"), &error) &&
            choose_baseline(&comparison, argument_values(arguments, "baseline"), &error) &&
            comparison_pair(&comparison, &error);

    enum exit_status status = EXIT_USAGE;
    if (ready) {
        comparison_test(&comparison);
        bool printed =
            comparison_print(&comparison, (enum format)argument_number(arguments, "format"),
                             argument_values(arguments, "bold"), stdout, stderr);
        status = !printed ? EXIT_OUTPUT : gated ? gate(&comparison, allowed) : EXIT_OK;
    } else {
        complain("%s", error.message);
    }
    comparison_free(&comparison);
    results_free(&files[0]);
    results_free(&files[1]);
    return (int)status;
}

const struct command compare_command = {
    .name = "compare",
    .summary = "Compare the backends in a result file, or the same cases in two",
    .details = "Shows medians and their ratios, each with the interval in which a second run\n"
               "should fall nine times in ten. Only trials at the same distance between cores are\n"
               "paired. A difference is clear when the Mann-Whitney test finds it, allowing for\n"
               "the number of tests made. Measure with --reps 10 to have enough repetitions.\n",
    .operands = "A.csv [B.csv]",
    .least_operands = 1,
    .most_operands = 2,
    .options = options,
    .run = compare};
