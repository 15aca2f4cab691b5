#include "compare/cases.h"
#include "compare/loader.h"
#include "frame/csv_writer.h"
#include "frame/names.h"

#include <ctype.h>
#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

const char *const fact_columns[FACT_COUNT] = {"machine", "machine_cpus", "kernel", "compiler",
                                              "flags"};

/* No round trip between cores takes this long, so 74,953 there has decimals. */
#define LONGEST_ROUND_TRIP_NS 10000

/* Without the apostrophe that keeps a spreadsheet from running it, or R from taking it for NA. */
static const char *text_at(const struct sheet *sheet, size_t at)
{
    const char *cell = at < sheet->cell_count ? sheet->cells[at] : "";
    return csv_spells_missing(cell) ? "" : cell + (*cell == '\'');
}

static bool refuse_number(const char *column, const char *cell, enum reading reading,
                          lw_error *error)
{
    return failure(error, "%s is \"%.40s\", which %s", column, cell,
                   reading == READ_AMBIGUOUS
                       ? "may or may not have decimals; save numbers without thousands "
                         "separators, with a decimal point, and with commas between columns"
                       : "is not a number of 0 or more");
}

/* NAN for an empty cell, or an absent column. */
static bool number_at(struct sheet *sheet, size_t at, const char *column, double *number,
                      lw_error *error)
{
    enum reading reading =
        at == ABSENT ? READ_NOTHING : sheet_number(sheet, sheet->cells[at], number);
    if (reading == READ_NOTHING)
        *number = NAN;
    return reading <= READ_NOTHING || refuse_number(column, sheet->cells[at], reading, error);
}

static void drop_row_name(struct loader *loader, struct sheet *sheet)
{
    if (!loader->mapped)
        loader->has_row_names = sheet->cell_count == loader->header_size + 1 &&
                                loader->kind == loader->format + 1 &&
                                !strcmp(sheet->cells[loader->kind], "1");
    if (loader->has_row_names)
        memmove((void *)sheet->cells, (const void *)(sheet->cells + 1),
                --sheet->cell_count * sizeof *sheet->cells);
}

static bool check_shape(struct loader *loader, struct sheet *sheet, lw_error *error)
{
    size_t filled = sheet->cell_count;
    if (!loader->mapped && filled > loader->most_cells)
        loader->most_cells = filled;
    while (filled > loader->header_size && filled <= loader->most_cells &&
           !*sheet->cells[filled - 1])
        filled--;
    if (filled > loader->header_size || filled < loader->cells_needed)
        return failure(error, "this row has %zu cells, but the header has %zu; %s", filled,
                       loader->header_size,
                       filled > loader->header_size ? "is a cell with a separator unquoted?"
                                                    : "is it cut short, or a note?");
    return true;
}

static bool check_row(struct loader *loader, struct sheet *sheet, lw_error *error)
{
    drop_row_name(loader, sheet);
    if (!check_shape(loader, sheet, error))
        return false;
    double format;
    if (sheet_number(sheet, sheet->cells[loader->format], &format) != READ_NUMBER || format != 1)
        return failure(error, "format is \"%.40s\", but this harness reads format 1; %s",
                       sheet->cells[loader->format],
                       format > 1 ? "use a newer one" : "remove rows that are not results");
    const char *kind = text_at(sheet, loader->kind);
    if (!*loader->layout->kind && !loader_complete_layout(loader, kind, error))
        return false;
    if (!names_match(kind, loader->layout->kind))
        return failure(error, "results of kind \"%.40s\" cannot be compared with \"%s\"", kind,
                       loader->layout->kind);
    return loader->mapped ||
           (loader_map_columns(loader, error) && check_shape(loader, sheet, error));
}

static void copy_printable(char *to, const char *from, size_t length)
{
    for (size_t i = 0; i < length; i++)
        to[i] = (char)(iscntrl((unsigned char)from[i]) ? '?' : from[i]);
    to[length] = '\0';
}

#define NO_BREAK_SPACE "\u00A0"
#define DIGITS_SIZE 32

/* Gives a number one spelling, so that 1E+06 and 1000000.0 meet 1000000. */
static enum reading respell(struct sheet *sheet, const char **cell, char digits[DIGITS_SIZE])
{
    double number;
    if (!isdigit((unsigned char)**cell) || !(*cell)[strspn(*cell, "0123456789")])
        return READ_TEXT;
    enum reading reading = sheet_number(sheet, *cell, &number);
    if (reading == READ_NUMBER) {
        (void)snprintf(digits, DIGITS_SIZE, "%.16g", number);
        *cell = digits;
    }
    return reading;
}

/* The values of a row's settings, which may point into the rest of it. */
struct settings {
    const char *values[MOST_SETTINGS];
    char digits[MOST_SETTINGS][DIGITS_SIZE];
    char list[MOST_SETTING_BYTES];
};

static bool read_listed(struct loader *loader, const char *list, struct settings *read,
                        lw_error *error)
{
    struct layout *layout = loader->layout;
    if (snprintf(read->list, sizeof read->list, "%s", list) >= (int)sizeof read->list)
        return failure(error, "the settings take more than %d bytes", MOST_SETTING_BYTES);
    for (char *space = read->list; (space = strstr(space, NO_BREAK_SPACE));)
        memset(space, ' ', strlen(NO_BREAK_SPACE));
    for (char *rest = read->list; rest;) {
        char *value = strsep(&rest, " ");
        const char *name = strsep(&value, "=");
        size_t at, known = layout->setting_count;
        if (!*name && !value)
            continue;
        if (!*name || !value)
            return failure(error, "settings is \"%.60s\", which is not a list of NAME=VALUE", list);
        if (!layout_add_setting(layout, name, &at, error))
            return false;
        if (at == known) {
            layout->listed |= setting_bit(at);
            loader->settings[at] = ABSENT;
        }
        read->values[at] = value;
    }
    return true;
}

static bool read_settings(struct loader *loader, struct sheet *sheet, struct settings *read,
                          lw_error *error)
{
    for (size_t i = 0; i < loader->layout->setting_count; i++) {
        const char **value = &read->values[i];
        *value = loader->defaults[i] ? loader->defaults[i] : text_at(sheet, loader->settings[i]);
        if (!(loader->names & setting_bit(i)) &&
            respell(sheet, value, read->digits[i]) == READ_AMBIGUOUS)
            return refuse_number(loader->layout->settings[i], *value, READ_AMBIGUOUS, error);
    }
    return read_listed(loader, text_at(sheet, loader->listed), read, error);
}

/* A case's text is an empty string, then the number and the value of each setting that it has. */
static bool write_text(struct result_case *wanted, const struct layout *layout,
                       const struct settings *read, lw_error *error)
{
    wanted->text[wanted->text_size++] = '\0';
    for (size_t i = 0; i < layout->setting_count; i++) {
        size_t length = strlen(read->values[i]);
        if (!length)
            continue;
        if (wanted->text_size + length + 2 > MOST_SETTING_BYTES)
            return failure(error, "the settings take more than %d bytes", MOST_SETTING_BYTES);
        wanted->text[wanted->text_size++] = (char)i;
        wanted->starts[i] = (uint16_t)wanted->text_size;
        copy_printable(wanted->text + wanted->text_size, read->values[i], length);
        wanted->text_size += length + 1;
    }
    return true;
}

static int by_text(const void *left, const void *right)
{
    const struct result_case *a = left, *b = right;
    return a->text_size == b->text_size  ? memcmp(a->text, b->text, a->text_size)
           : a->text_size < b->text_size ? -1
                                         : 1;
}

static struct result_case *add_case(struct loader *loader, const struct result_case *wanted)
{
    struct result_case *added = must(malloc(sizeof *added + wanted->text_size));
    *added = *wanted;
    added->text = memcpy(added + 1, wanted->text, wanted->text_size);
    struct results *results = loader->results;
    for (size_t i = 0; i < MOST_SETTINGS; i++)
        results->filled |= added->starts[i] ? setting_bit(i) : 0;
    results->cases = grown(results->cases, results->case_count, sizeof(struct result_case *));
    results->cases[results->case_count++] = added;
    must(tsearch(added, &loader->tree, by_text));
    return added;
}

static struct result_case *case_of_row(struct loader *loader, struct sheet *sheet, lw_error *error)
{
    char text[MOST_SETTING_BYTES];
    struct result_case wanted = {.text = text, .series_count = loader->layout->series_count};
    struct settings read;
    for (size_t i = 0; i < MOST_SETTINGS; i++)
        read.values[i] = "";
    if (!read_settings(loader, sheet, &read, error) ||
        !write_text(&wanted, loader->layout, &read, error))
        return NULL;
    struct result_case **found = tfind(&wanted, &loader->tree, by_text);
    if (found)
        return *found;
    if (loader->results->case_count < MOST_CASES_IN_FILE)
        return add_case(loader, &wanted);
    failure(error, "more than %d different sets of settings; split the file", MOST_CASES_IN_FILE);
    return NULL;
}

static void note_facts(struct loader *loader, struct sheet *sheet, struct result_case *measured)
{
    for (size_t i = 0; i < FACT_COUNT; i++) {
        char **seen = loader->results->facts[i];
        const char *cell = text_at(sheet, loader->facts[i]);
        char digits[DIGITS_SIZE], fact[200];
        if (!*cell || seen[1] || (seen[0] && !strcmp(seen[0], cell)))
            continue;
        (void)respell(sheet, &cell, digits);
        copy_printable(fact, cell, strnlen(cell, sizeof fact - 1));
        if (!seen[0] || strcmp(seen[0], fact) != 0)
            seen[seen[0] != NULL] = must(strdup(fact));
    }
    const char *plugin = text_at(sheet, loader->plugin);
    if (!*measured->plugin)
        (void)snprintf(measured->plugin, sizeof measured->plugin, "%s", plugin);
    loader->results->mixes_plugins |=
        *plugin && strncmp(measured->plugin, plugin, sizeof measured->plugin - 1) != 0;
}

static bool note_caveats(const struct loader *loader, struct sheet *sheet,
                         struct result_case *measured, lw_error *error)
{
    for (size_t i = 0; i < COUNTED_CAVEATS; i++) {
        double number;
        if (!number_at(sheet, loader->caveats[i], caveat_columns[i], &number, error))
            return false;
        measured->caveats[i] |= number > 0;
    }
    enum caveat of_order = caveat_of_order(text_at(sheet, loader->order));
    if (of_order < CAVEAT_COUNT)
        measured->caveats[of_order] = true;
    return true;
}

static bool take_row(struct sheet *sheet, void *arg, lw_error *error)
{
    struct loader *loader = arg;
    if (!check_row(loader, sheet, error))
        return false;
    sheet_expect_below(sheet, text_at(sheet, loader->series[SERIES_DISTANCE]),
                       LONGEST_ROUND_TRIP_NS);
    struct result_case *measured = case_of_row(loader, sheet, error);
    if (!measured)
        return false;
    note_facts(loader, sheet, measured);

    const char *status = text_at(sheet, loader->status);
    bool disturbed = names_match(status, "disturbed");
    if (*status && !disturbed && !names_match(status, "ok")) {
        measured->failures++;
        copy_printable(measured->failure, status, strnlen(status, sizeof measured->failure - 1));
        return true;
    }
    size_t width = measured->series_count;
    measured->trials = grown(measured->trials, measured->trial_count, width * sizeof(double));
    double *trial = measured->trials + width * measured->trial_count++;
    for (size_t i = 0; i < width; i++)
        if (!number_at(sheet, loader->series[i], loader->layout->series[i], &trial[i], error))
            return false;
    measured->has_distance |= !isnan(trial[SERIES_DISTANCE]);
    trial[SERIES_DISTURBED] = disturbed;
    measured->disturbed_count += disturbed;
    measured->caveats[CAVEAT_DISTURBED] = measured->disturbed_count == measured->trial_count;
    return note_caveats(loader, sheet, measured, error);
}

/* A run numbers the trials of a case from 1, so two rows with one number differ in something. */
static bool may_pool_cases(const struct results *results)
{
    bool repeats = false;
    for (size_t i = 0; i < results->case_count && !repeats; i++) {
        double *values;
        struct sample reps = case_sample(results->cases[i], SERIES_REP, ANY_DISTANCE, &values);
        repeats = reps.count < case_trials(results->cases[i], ANY_DISTANCE);
        for (size_t at = 1; at < reps.count; at++)
            repeats |= reps.values[at] == reps.values[at - 1];
        free(values);
    }
    return repeats;
}

static void keep(void *measured)
{
    (void)measured;
}

bool results_read(struct results *results, FILE *file, const char *name, struct layout *layout,
                  lw_error *error)
{
    *results = (struct results){.name = name};
    struct loader loader = {.results = results, .layout = layout};
    bool read = sheet_read(file, name,
                           &(struct sheet_reader){loader_take_header, take_row, &loader}, error);
    loader_forget_header(&loader);
    tdestroy(loader.tree, keep);
    if (read && results->absent && !may_pool_cases(results))
        results->absent = NULL;
    return read && (results->case_count || failure(error, "%s has a header but no rows", name));
}

bool results_load(struct results *results, const char *path, struct layout *layout, lw_error *error)
{
    if (!strcmp(path, "-"))
        return results_read(results, stdin, "standard input", layout, error);
    *results = (struct results){0};
    FILE *file = fopen(path, "re");
    if (!file)
        return failure(error, "cannot open %s: %s", path, strerror(errno));
    bool read = results_read(results, file, path, layout, error);
    (void)fclose(file);
    return read;
}

void results_free(struct results *results)
{
    for (size_t i = 0; i < results->case_count; i++) {
        free(results->cases[i]->trials);
        free(results->cases[i]);
    }
    free(results->cases);
    for (size_t i = 0; i < FACT_COUNT; i++) {
        free(results->facts[i][0]);
        free(results->facts[i][1]);
    }
}
