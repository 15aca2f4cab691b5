/* From a result file's header to the places of its settings and figures. */
#include "compare/loader.h"
#include "frame/names.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* Each kind of result has some of these. */
#define USUAL_FIGURES                                                                              \
    "tasks_per_s successes_per_s ops_per_s wait_p50_ns wait_p99_ns op_p50_ns op_p99_ns "           \
    "call_p50_ns call_p99_ns unit_ns"

/* Settings that are names, and so stay as they are spelt: lanes 1.1 and 1.10 differ. */
#define NAME_COLUMNS "replay lane queue pool loop library machine title ours peer"

/* Settings that a file may lack with no loss: it was measured without them. */
#define EMPTY_BY_DEFAULT "replay replay_hash speed crowding deadline_ns max_wait_ms"

/* What a file of kind "queue" means by having no column for a setting. */
static const char *const queue_defaults[][2] = {{"placement", "cores"}, {"prefill", "0"},
                                                {"payload", "entry"},   {"pop_batch", "1"},
                                                {"work_spread", "0"},   {"latency", "op"}};

size_t layout_setting(const struct layout *layout, const char *column)
{
    size_t at = 0;
    while (at < layout->setting_count && !names_match(column, layout->settings[at]))
        at++;
    return at;
}

bool layout_add_setting(struct layout *layout, const char *name, size_t *at, lw_error *error)
{
    *at = layout_setting(layout, name);
    if (*at < layout->setting_count)
        return true;
    if (*at == MOST_SETTINGS || strlen(name) >= COLUMN_NAME_SIZE)
        return failure(error, "more than %d settings, or too long a name, at \"%.50s\"",
                       MOST_SETTINGS, name);
    for (size_t i = 0; name[i]; i++)
        layout->settings[*at][i] =
            (char)(isgraph((unsigned char)name[i]) ? tolower((unsigned char)name[i]) : '_');
    layout->setting_count++;
    return true;
}

static size_t position(const struct loader *loader, const char *column, size_t from)
{
    for (size_t at = from; *column && at < loader->header_size; at++)
        if (names_match(loader->header[at], column))
            return at;
    return ABSENT;
}

static bool locate(struct loader *loader, const char *column, size_t *at, lw_error *error)
{
    *at = position(loader, column, 0);
    if (*at == ABSENT)
        return true;
    if (*at >= loader->cells_needed)
        loader->cells_needed = *at + 1;
    return position(loader, column, *at + 1) == ABSENT ||
           failure(error, "the header has two columns called \"%s\"", column);
}

void loader_forget_header(struct loader *loader)
{
    while (loader->header_size)
        free(loader->header[--loader->header_size]);
}

bool loader_take_header(struct sheet *sheet, void *arg, lw_error *error)
{
    struct loader *loader = arg;
    loader_forget_header(loader);
    for (size_t i = 0; i < sheet->cell_count; i++)
        loader->header[loader->header_size++] = must(strdup(sheet->cells[i]));
    loader->mapped = false;
    loader->cells_needed = 0;
    loader->most_cells = sheet->cell_count;
    loader->plugin = position(loader, "plugin_hash", 0); /* often empty, and so cut off the end */
    return locate(loader, "format", &loader->format, error) &&
           locate(loader, "kind", &loader->kind, error) &&
           locate(loader, "status", &loader->status, error) &&
           locate(loader, "order", &loader->order, error) &&
           locate(loader, "settings", &loader->listed, error) &&
           ((loader->format != ABSENT && loader->kind != ABSENT) ||
            failure(error, "the header's quotes do not match"));
}

bool loader_complete_layout(struct loader *loader, const char *kind, lw_error *error)
{
    struct layout *layout = loader->layout;
    for (size_t i = 0; kind[i] && i + 1 < sizeof layout->kind; i++)
        layout->kind[i] = (char)tolower((unsigned char)kind[i]);
    const char *settings = *kind ? layout->settings_of(layout->kind) : NULL;
    if (!settings)
        return failure(error, "rows of kind \"%.40s\" are not repetitions that can be compared",
                       kind);
    char name[COLUMN_NAME_SIZE];
    size_t at;
    if (layout->splits_machines && !layout_add_setting(layout, "machine", &at, error))
        return false;
    while (next_column(&settings, name)) {
        if (!layout_add_setting(layout, name, &at, error))
            return false;
        layout->backends |= is_listed("queue pool loop library", name) ? setting_bit(at) : 0;
    }

    const char *const beside[SERIES_FIGURES] = {
        [SERIES_DISTANCE] = "core_to_core_ns",
        [SERIES_LOSS] = "loss",
        [SERIES_TAIL] = strcmp(layout->kind, "queue") ? "wait_p999_ns" : "op_p999_ns",
        [SERIES_SHARE] = "slowest_share",
        [SERIES_REP] = "rep",
        [SERIES_DISTURBED] = ""};
    for (size_t i = 0; i < SERIES_FIGURES; i++)
        (void)snprintf(layout->series[layout->series_count++], COLUMN_NAME_SIZE, "%s", beside[i]);
    const char *figures = layout->figures ? layout->figures : USUAL_FIGURES;
    while (layout->series_count < COUNT_OF(layout->series) && next_column(&figures, name))
        if (layout->figures || position(loader, name, 0) != ABSENT)
            memcpy(layout->series[layout->series_count++], name, sizeof name);
    return layout->series_count > SERIES_FIGURES ||
           failure(error,
                   "the header has none of the columns " USUAL_FIGURES "; name one with --figure");
}

static bool add_parameters(struct loader *loader, lw_error *error)
{
    for (size_t i = 0, at; i < loader->header_size; i++) {
        char start[sizeof PARAMETER_PREFIX + 1];
        (void)snprintf(start, sizeof start, "%.*sx", (int)strlen(PARAMETER_PREFIX),
                       loader->header[i]);
        if (!names_match(start, PARAMETER_PREFIX "x"))
            continue;
        if (!layout_add_setting(loader->layout, loader->header[i], &at, error))
            return false;
        loader->layout->parameters |= setting_bit(at);
    }
    return true;
}

static bool map_setting(struct loader *loader, size_t i, lw_error *error)
{
    const struct layout *layout = loader->layout;
    const char *name = layout->settings[i];
    loader->names |= is_listed(NAME_COLUMNS, name) ? setting_bit(i) : 0;
    loader->defaults[i] = NULL;
    loader->settings[i] = ABSENT;
    if (layout->listed & setting_bit(i))
        return true;
    if (!locate(loader, name, &loader->settings[i], error))
        return false;
    if (loader->settings[i] != ABSENT || layout->parameters & setting_bit(i))
        return true;
    for (size_t j = 0; !strcmp(layout->kind, "queue") && j < COUNT_OF(queue_defaults); j++)
        if (!strcmp(queue_defaults[j][0], name))
            loader->defaults[i] = queue_defaults[j][1];
    if (!loader->defaults[i] && !loader->results->absent && !is_listed(EMPTY_BY_DEFAULT, name))
        loader->results->absent = name;
    return true;
}

bool loader_map_columns(struct loader *loader, lw_error *error)
{
    const struct layout *layout = loader->layout;
    bool found = add_parameters(loader, error);
    for (size_t i = 0; found && i < layout->setting_count; i++)
        found = map_setting(loader, i, error);
    for (size_t i = 0; found && i < FACT_COUNT; i++)
        found = locate(loader, fact_columns[i], &loader->facts[i], error);
    for (size_t i = 0; found && i < COUNTED_CAVEATS; i++)
        found = locate(loader, caveat_columns[i], &loader->caveats[i], error);
    if (!loader->results->absent && !strcmp(layout->kind, "lane") && loader->listed == ABSENT)
        loader->results->absent = "settings";
    bool needed = layout->figures && !layout->figures_may_lack;
    for (size_t i = 0; found && i < layout->series_count; i++) {
        found = locate(loader, layout->series[i], &loader->series[i], error);
        if (loader->series[i] == ABSENT && i >= SERIES_FIGURES &&
            (needed || (!layout->figures && i == SERIES_FIGURES)))
            return failure(error, "the header has no column \"%s\"", layout->series[i]);
    }
    return loader->mapped = found;
}
