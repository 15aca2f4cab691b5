#include "queue/parameters.h"
#include "queue/subject.h"

#include <stdlib.h>
#include <string.h>

#define PARAMETER_PREFIX "param_"

enum { MOST_AXES = 16, MOST_SHOWN = 48, MOST_QUEUES_WITH_COUNTERS_SHOWN = 3, LIST_SIZE = 4096 };

/* What a sweep points to. Each --param is an option of its own here, which makes it an axis. */
struct extension {
    struct extension *next;
    struct experiment experiment;
    struct arguments arguments;
    char settings[LIST_SIZE], figures[LIST_SIZE];
    struct shown shown[MOST_SHOWN];
    struct column_name shown_columns[MOST_SHOWN], option_names[MOST_AXES];
    struct option_spec specs[MOST_AXES];
    size_t shown_count, axis_count;
};

static struct extension *extensions; /* they last as long as the process */

static struct column_name column_for(const char *prefix, const char *name)
{
    struct column_name column;
    (void)snprintf(column.text, sizeof column.text, "%s%.36s", prefix, name);
    return column;
}

struct column_name counter_column(const char *name)
{
    return column_for("counter_", name);
}

static const lw_queue_parameter *parameter_at(const lw_queue_backend *backend, size_t index)
{
    return backend->parameters && backend->parameters[index].name ? &backend->parameters[index]
                                                                  : NULL;
}

static void list_parameters(const struct values *queues, const char *prefix, char *list,
                            size_t size)
{
    for (size_t queue = 0; queue < queues->count; queue++) {
        const lw_queue_backend *backend = backend_named(queues->items[queue].text);
        for (size_t i = 0; parameter_at(backend, i); i++) {
            struct column_name column = column_for(prefix, parameter_at(backend, i)->name);
            if (!is_listed(list, column.text))
                add_to_list(list, size, " ", "%s", column.text);
        }
    }
}

static struct values *axis_for(struct extension *it, const char *name)
{
    struct column_name option = column_for(PARAMETER_PREFIX, name);
    for (char *underscore = option.text; (underscore = strchr(underscore, '_'));)
        *underscore = '-';
    struct values *axes = &it->arguments.options[it->arguments.option_count - it->axis_count];
    for (size_t i = 0; i < it->axis_count; i++)
        if (!strcmp(it->specs[i].name, option.text))
            return &axes[i];
    if (it->axis_count == MOST_AXES)
        return NULL;
    size_t added = it->axis_count++;
    it->arguments.option_count++;
    it->option_names[added] = option;
    it->specs[added] = (struct option_spec){
        .name = it->option_names[added].text, .kind = OPTION_TEXT, .list = true};
    axes[added] = (struct values){.spec = &it->specs[added], .given = true};
    add_to_list(it->settings, sizeof it->settings, " ", "%s",
                column_for(PARAMETER_PREFIX, name).text);
    return &axes[added];
}

/* text is NAME=VALUE,... The values stay text, since each queue says what kind it takes. */
static bool add_axis(struct extension *it, const char *text, const char *known, lw_error *error)
{
    const char *values = strchr(text, '=');
    if (!values)
        return failure(error, "--param takes NAME=VALUE,..., not \"%.60s\"", text);
    char name[COLUMN_NAME_SIZE];
    (void)snprintf(name, sizeof name, "%.*s", (int)(values - text), text);
    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    if (!*name || strchr(name, ' ') || !is_listed(known, name))
        return failure(error,
                       "--param: none of these queues has a parameter \"%s\"; they have %.300s",
                       name, *known ? known : "none");
    struct values *axis = axis_for(it, name);
    if (!axis)
        return failure(error, "--param names more than %d parameters", MOST_AXES);
    while (*values) {
        values += 1 + strspn(values + 1, " ");
        size_t length = strcspn(values, ",");
        if (length == 0)
            return failure(error, "--param %s has an empty value", name);
        if (length == 3 && axis->count && values[0] == '0' && strspn(values, "0123456789") == 3)
            return failure(error,
                           "--param: a comma separates a list's values; write 1000 or 1_000");
        axis->items = must(reallocarray(axis->items, axis->count + 1, sizeof *axis->items));
        axis->items[axis->count++] = (struct value){.text = must(strndup(values, length))};
        values += length;
    }
    return true;
}

static void add_counters(struct extension *it, const lw_queue_backend *backend, bool shown)
{
    for (size_t i = 0; backend->counters && backend->counters[i]; i++) {
        struct column_name column = counter_column(backend->counters[i]);
        if (is_listed(it->figures, column.text))
            continue;
        add_to_list(it->figures, sizeof it->figures, " ", "%s", column.text);
        if (shown && it->shown_count + 1 < MOST_SHOWN) {
            it->shown_columns[it->shown_count] = column;
            it->shown[it->shown_count] = (struct shown){it->shown_columns[it->shown_count].text,
                                                        backend->counters[i], UNIT_RATE};
            it->shown_count++;
        }
    }
}

static struct extension *extend(const struct experiment *base, const struct arguments *arguments)
{
    struct extension *it = must(calloc(1, sizeof *it));
    it->next = extensions;
    extensions = it;
    it->experiment = *base;
    it->experiment.settings = it->settings;
    it->experiment.figures = it->figures;
    it->experiment.shown = it->shown;
    add_to_list(it->settings, sizeof it->settings, " ", "%s", base->settings);
    add_to_list(it->figures, sizeof it->figures, " ", "%s", base->figures);
    for (; base->shown[it->shown_count].column; it->shown_count++)
        it->shown[it->shown_count] = base->shown[it->shown_count];
    it->arguments = *arguments;
    it->arguments.options =
        must(calloc(arguments->option_count + MOST_AXES, sizeof(struct values)));
    memcpy(it->arguments.options, arguments->options,
           arguments->option_count * sizeof(struct values));
    return it;
}

bool parameters_plan(const struct experiment *base, struct sweep *sweep,
                     const struct arguments *arguments, lw_error *error)
{
    struct extension *it = extend(base, arguments);
    sweep->experiment = &it->experiment;
    const struct values *queues = argument_values(arguments, "queue");
    const struct values *given = argument_values(arguments, "param");
    char known[LIST_SIZE] = "";
    list_parameters(queues, "", known, sizeof known);
    for (size_t i = 0; i < given->count; i++)
        if (!add_axis(it, given->items[i].text, known, error))
            return false;

    /* The others are recorded, but would only widen the table as settings. */
    char name[COLUMN_NAME_SIZE];
    for (const char *names = known; next_column(&names, name);)
        if (!is_listed(it->settings, column_for(PARAMETER_PREFIX, name).text))
            add_to_list(it->figures, sizeof it->figures, " ", PARAMETER_PREFIX "%s", name);
    for (size_t i = 0; i < queues->count; i++)
        add_counters(it, backend_named(queues->items[i].text),
                     queues->count <= MOST_QUEUES_WITH_COUNTERS_SHOWN);
    return sweep_plan(sweep, &it->arguments, error);
}

static bool settle(struct row *row, const lw_queue_backend *backend,
                   const lw_queue_parameter *parameter, lw_error *error)
{
    struct column_name column = column_for(PARAMETER_PREFIX, parameter->name);
    const char *text = row_text(row, column.text);
    double number = 0;
    if (*text &&
        (!number_parse(parameter->is_duration ? OPTION_DURATION : OPTION_COUNT, text, &number) ||
         number < (double)parameter->least || number > (double)parameter->most ||
         number > 0x1p53)) {
        enum unit unit = parameter->is_duration ? UNIT_NS : UNIT_COUNT;
        return failure(error, "--param %s: queue %s takes %s from %s to %s, not \"%.60s\"",
                       parameter->name, backend->name,
                       parameter->is_duration ? "a time with its unit (ns, us, ms, s)"
                                              : "a whole number",
                       quantity((double)parameter->least, unit).text,
                       quantity((double)parameter->most, unit).text, text);
    }
    row_set_count(row, column.text, *text ? (uint64_t)number : parameter->fallback);
    return true;
}

bool parameters_settle(struct row *row, const struct arguments *arguments,
                       const lw_queue_backend *backend, lw_error *error)
{
    for (size_t i = 0; parameter_at(backend, i); i++)
        if (!settle(row, backend, parameter_at(backend, i), error))
            return false;
    char known[LIST_SIZE] = "";
    char column[COLUMN_NAME_SIZE];
    list_parameters(argument_values(arguments, "queue"), PARAMETER_PREFIX, known, sizeof known);
    for (const char *columns = known; next_column(&columns, column);)
        if (*row_text(row, column) && !row_is_numeric(row, column))
            row_set_text(row, column, "");
    return true;
}

void parameters_read(const struct row *row, const lw_queue_backend *backend,
                     uint64_t values[LW_MOST_PARAMETERS])
{
    for (size_t i = 0; parameter_at(backend, i); i++)
        values[i] =
            row_count(row, column_for(PARAMETER_PREFIX, parameter_at(backend, i)->name).text);
}
