/* A sweep's results, for a person. */
#include "frame/sweep.h"

#include <math.h>

static bool varies(const struct sweep *sweep, const char *setting)
{
    for (size_t i = 1; i < sweep->case_count; i++)
        if (!row_is(&sweep->cases[i].row, setting, row_text(&sweep->cases[0].row, setting)))
            return true;
    return false;
}

void sweep_label(const struct sweep *sweep, const struct row *row, bool varying, char *label,
                 size_t size)
{
    label[0] = '\0';
    char setting[COLUMN_NAME_SIZE];
    for (const char *settings = sweep->experiment->settings; next_column(&settings, setting);) {
        if (*row_text(row, setting) && varies(sweep, setting) == varying)
            add_to_list(label, size, ", ", "%s %s", setting, row_text(row, setting));
    }
}

static bool any_case_has(const struct sweep *sweep, const char *column)
{
    for (size_t i = 0; i < sweep->case_count; i++)
        if (!isnan(sweep_median(&sweep->cases[i], column)))
            return true;
    return false;
}

struct summary {
    const struct sweep *sweep;
    char settings[1024]; /* those that vary */
    uint64_t shown_mask; /* the experiment's shown columns that any case has */
    struct distances distances;
    struct table table;
};

/* A NULL case is the heading. */
static void add_line(struct summary *summary, const struct sweep_case *line,
                     struct distance distance)
{
    struct table *table = &summary->table;
    char setting[COLUMN_NAME_SIZE];
    for (const char *settings = summary->settings; next_column(&settings, setting);)
        table_left(table, "%s", line ? row_text(&line->row, setting) : setting);
    if (summary->distances.count > 1 && line) {
        table_right(table, "%s", quantity(round(distance.median), UNIT_NS).text);
        table_right(table, "%zu", sweep_trials_at(line, distance));
    } else if (summary->distances.count > 1) {
        table_right(table, "distance");
        table_right(table, "n");
    }
    const struct shown *shown = summary->sweep->experiment->shown;
    for (uint64_t mask = summary->shown_mask; mask; shown++, mask >>= 1)
        if (mask & 1)
            table_right(
                table, "%s",
                line ? quantity(sweep_median_at(line, shown->column, distance), shown->unit).text
                     : shown->heading);
    char notes[128] = "";
    if (line && (line->failure || row_count(&line->row, "oversubscribed")))
        add_to_list(notes, sizeof notes, "", "%s", line->failure ? line->failure : "*");
    if (line)
        sweep_caveats(line, notes, sizeof notes);
    table_left(table, "%s", notes);
    table_end_row(table);
}

/* Those with no distance come first, and then the cases at each. */
static void add_lines(struct summary *summary)
{
    const struct sweep *sweep = summary->sweep;
    size_t groups = summary->distances.count > 1 ? summary->distances.count : 0;
    for (size_t group = 0; group <= groups; group++)
        for (const struct sweep_case *line = sweep->cases; line < sweep->cases + sweep->case_count;
             line++) {
            struct distance distance = group ? summary->distances.at[group - 1] : ANY_DISTANCE;
            bool split = groups && !isnan(sweep_median(line, "core_to_core_ns"));
            if (group ? split && sweep_trials_at(line, distance) : !split)
                add_line(summary, line, distance);
        }
}

static void print_footnotes(const struct summary *summary)
{
    size_t reps = 0;
    bool oversubscribed = false;
    for (size_t i = 0; i < summary->sweep->case_count; i++) {
        const struct sweep_case *line = &summary->sweep->cases[i];
        reps = line->trial_count > reps ? line->trial_count : reps;
        oversubscribed |= !line->failure && row_count(&line->row, "oversubscribed");
    }
    char notes[256] = "";
    if (summary->distances.count > 1)
        add_to_list(notes, sizeof notes, " ",
                    "Medians of n repetitions at each distance, the round trip between two cores.");
    else if (reps > 1)
        add_to_list(notes, sizeof notes, " ", "Medians of %zu repetitions.", reps);
    if (oversubscribed)
        add_to_list(notes, sizeof notes, " ", "* More threads than cores.");
    if (*notes)
        printf("\n%s\n", notes);
}

void sweep_print(const struct sweep *sweep)
{
    char shared[1024];
    sweep_label(sweep, &sweep->cases[0].row, false, shared, sizeof shared);
    printf("%s\n\n", shared);

    struct summary summary = {sweep, .distances = sweep_distances(sweep)};
    char setting[COLUMN_NAME_SIZE];
    for (const char *settings = sweep->experiment->settings; next_column(&settings, setting);)
        if (varies(sweep, setting))
            add_to_list(summary.settings, sizeof summary.settings, " ", "%s", setting);
    const struct shown *shown = sweep->experiment->shown;
    for (unsigned i = 0; shown[i].column; i++)
        summary.shown_mask |= (uint64_t)any_case_has(sweep, shown[i].column) << i;
    add_line(&summary, NULL, ANY_DISTANCE);
    add_lines(&summary);
    table_print(&summary.table, stdout);
    print_footnotes(&summary);
}

bool sweep_has_results(const struct sweep *sweep)
{
    for (size_t i = 0; i < sweep->case_count; i++)
        if (sweep->cases[i].trial_count || sweep->cases[i].failure)
            return true;
    return false;
}
