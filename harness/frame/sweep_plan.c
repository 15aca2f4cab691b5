/* From a command line to a list of cases. */
#include "frame/cores.h"
#include "frame/machine.h"
#include "frame/plugins.h"
#include "frame/sweep.h"
#include "frame/trial.h"

#include <laneway/topology.h>

#include <stdlib.h>
#include <string.h>

#define MOST_CASES 10000

static const struct values *axis_of(const struct arguments *arguments, const char *setting)
{
    char name[COLUMN_NAME_SIZE];
    (void)snprintf(name, sizeof name, "%s", setting);
    for (char *underscore = name; (underscore = strchr(underscore, '_'));)
        *underscore = '-';
    char *unit = strrchr(name, '-');
    if (!argument_exists(arguments, name) && unit && !strcmp(unit, "-ns"))
        *unit = '\0';
    static const struct values none;
    return argument_exists(arguments, name) ? argument_values(arguments, name) : &none;
}

/* The last setting turns fastest. */
static void fill_settings(struct row *row, const char *settings, const struct arguments *arguments,
                          size_t index, size_t product)
{
    char setting[COLUMN_NAME_SIZE];
    while (next_column(&settings, setting)) {
        const struct values *axis = axis_of(arguments, setting);
        if (!axis->count)
            continue;
        product /= axis->count;
        const struct value *value = &axis->items[index / product % axis->count];
        if (value->numeric)
            row_set_real(row, setting, value->real);
        else
            row_set_text(row, setting, value->text);
    }
}

static bool settle_cores(struct row *row, lw_error *error)
{
    unsigned available = cores_available(error);
    if (!available)
        return false;
    if (!row_count(row, "cores"))
        row_set_count(row, "cores", lw_usable_cpus() < available ? lw_usable_cpus() : available);
    return row_count(row, "cores") <= available ||
           failure(error, "--cores %s is more than this process may use; choose from 1 to %u",
                   row_text(row, "cores"), available);
}

static void note_plugins(struct row *row)
{
    static const char *const columns[][2] = {
        {"queue", "queues"}, {"pool", "pools"}, {"loop", "loops"}, {"library", "patterns"}};
    char hashes[256] = "", builds[512] = "";
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        const char *family = columns[i][1];
        const char *name =
            is_listed(row->columns, columns[i][0]) ? row_text(row, columns[i][0]) : "";
        if (plugin_hash(family, name)) {
            add_to_list(hashes, sizeof hashes, " ", "%s", plugin_hash(family, name));
            add_to_list(builds, sizeof builds, "; ", "%s", plugin_build(family, name));
        }
    }
    row_set_text(row, "plugin_hash", hashes);
    row_set_text(row, "plugin_build", builds);
}

static void list_columns(struct sweep *sweep)
{
    sweep->columns =
        formatted("format kind %s rep status %s oversubscribed core_to_core_ns "
                  "interference seed started" MACHINE_COLUMNS "plugin_hash plugin_build problem",
                  sweep->experiment->settings, sweep->experiment->figures);
    sweep->known_columns = formatted("%s expected_ns", sweep->columns);
}

static bool is_planned(const struct sweep *sweep, const struct row *row)
{
    for (size_t i = 0; i < sweep->case_count; i++) {
        const char *settings = sweep->experiment->settings;
        char setting[COLUMN_NAME_SIZE];
        bool same = true;
        while (same && next_column(&settings, setting))
            same = row_is(&sweep->cases[i].row, setting, row_text(row, setting));
        if (same)
            return true;
    }
    return false;
}

bool sweep_plan(struct sweep *sweep, const struct arguments *arguments, lw_error *error)
{
    const struct experiment *experiment = sweep->experiment;
    size_t product = 1;
    char setting[COLUMN_NAME_SIZE];
    for (const char *settings = experiment->settings; next_column(&settings, setting);) {
        size_t count = axis_of(arguments, setting)->count;
        product *= count ? count : 1;
        if (product > MOST_CASES)
            return failure(error, "these lists make more than %d cases; shorten them", MOST_CASES);
    }
    list_columns(sweep);
    failure(error, "no combination of these options can be run");
    for (size_t index = 0; index < product; index++) {
        struct row row = {.columns = sweep->known_columns};
        row_set_count(&row, "format", 1);
        row_set_text(&row, "kind", experiment->kind);
        row_set_count(&row, "oversubscribed", 0);
        fill_settings(&row, experiment->settings, arguments, index, product);
        if (!settle_cores(&row, error))
            return false;
        enum plan plan =
            experiment->prepare ? experiment->prepare(&row, arguments, error) : PLAN_RUN;
        if (plan == PLAN_REFUSE)
            return false;
        if (plan == PLAN_SKIP || is_planned(sweep, &row))
            continue;
        note_plugins(&row);
        machine_describe(&row);
        sweep->cases = grown_apart(sweep->cases, sweep->case_count, sizeof *sweep->cases);
        sweep->cases[sweep->case_count++] = (struct sweep_case){.row = row, .arguments = arguments};
    }
    return sweep->case_count > 0;
}

void sweep_free(struct sweep *sweep)
{
    for (size_t i = 0; i < sweep->case_count; i++)
        free_apart(sweep->cases[i].trials, sweep->cases[i].trial_count, sizeof(struct row));
    free_apart(sweep->cases, sweep->case_count, sizeof *sweep->cases);
    free(sweep->columns);
    free(sweep->known_columns);
}
