/* harness cases: a result file as JSON, so that scripts read it exactly as compare does. */
#include "compare/cases.h"
#include "compare/commands.h"

#include <stdlib.h>
#include <string.h>

static const struct option_spec options[] = {
    {"figure", "COLUMN", "give these columns, where the file has them, in place of the usual ones",
     OPTION_TEXT, .list = true},
    {0}};

/* The reader has replaced control characters. */
static void print_string(const char *before, const char *text)
{
    printf("%s\"", before);
    for (; *text; text++)
        printf("%s%c", strchr("\"\\", *text) ? "\\" : "", *text);
    printf("\"");
}

static void print_figures(const struct layout *layout, const struct result_case *measured,
                          struct distance distance)
{
    const char *separator = "";
    for (size_t series = SERIES_FIGURES; series < layout->series_count; series++) {
        double *values;
        struct sample sample = case_sample(measured, series, distance, &values);
        if (sample.count) {
            print_string(separator, layout->series[series]);
            for (size_t i = 0; i < sample.count; i++)
                printf("%s%.16g", i ? ", " : ": [", sample.values[i]);
            printf("]");
            separator = ", ";
        }
        free(values);
    }
}

static void print_case(const struct layout *layout, const struct result_case *measured,
                       struct distance distance)
{
    printf("{\"settings\": {");
    for (size_t i = 0; i < layout->setting_count; i++) {
        print_string(i ? ", " : "", layout->settings[i]);
        print_string(": ", case_setting(measured, i));
    }
    printf("}, \"users\": %s", case_is_users(layout, measured) ? "true" : "false");
    print_string(", \"failure\": ", measured->failure);
    printf(", \"caveats\": [");
    for (size_t i = 0, count = 0; i < CAVEAT_COUNT; i++)
        if (measured->caveats[i])
            print_string(count++ ? ", " : "", caveat_words[i]);
    if (isnan(distance.median))
        printf("], \"distance_ns\": null");
    else
        printf("], \"distance_ns\": %.0f", distance.median);
    printf(", \"figures\": {");
    print_figures(layout, measured, distance);
    printf("}}");
}

static void print_results(const struct layout *layout, const struct results *results)
{
    struct distances distances = results_distances(results, NULL);
    print_string("{\"kind\": ", layout->kind);
    printf(", \"cases\": [");
    size_t printed = 0;
    for (size_t i = 0; i < results->case_count; i++) {
        const struct result_case *measured = results->cases[i];
        bool has_distance = case_count(measured, SERIES_DISTANCE, ANY_DISTANCE);
        for (size_t at = 0; at < (has_distance ? distances.count : 1); at++)
            if (!has_distance || case_count(measured, SERIES_DISTANCE, distances.at[at])) {
                printf(printed++ ? ",\n" : "\n");
                print_case(layout, measured, has_distance ? distances.at[at] : ANY_DISTANCE);
            }
    }
    printf("]}\n");
}

/* A table of leads has no repetitions to compare, but is drawn too. */
static const char *settings_of(const char *kind)
{
    return strcmp(kind, "lead") ? settings_of_kind(kind) : "row title ours peer notes";
}

static int cases(const struct arguments *arguments)
{
    char figures[FIGURE_LIST_SIZE];
    struct layout layout = {.figures = argument_given(arguments, "figure") ? figures : NULL,
                            .figures_may_lack = true,
                            .settings_of = settings_of,
                            .splits_machines = true};
    struct results results = {0};
    lw_error error;
    bool read = list_figures(argument_values(arguments, "figure"), figures, &error) &&
                results_load(&results, arguments->operands[0], &layout, &error);
    if (read)
        print_results(&layout, &results);
    else
        complain("%s", error.message);
    results_free(&results);
    return read ? EXIT_OK : EXIT_USAGE;
}

const struct command cases_command = {
    .name = "cases",
    .summary = "Write the cases of a result file as JSON, as compare reads them",
    .details = "A case appears once for each distance between cores at which it ran, with the\n"
               "values of each figure there. Disturbed trials count only if it has no others.\n",
    .operands = "FILE.csv",
    .least_operands = 1,
    .most_operands = 1,
    .options = options,
    .run = cases};
