#include "frame/options.h"
#include "frame/names.h"
#include "frame/plugins.h"
#include "frame/table.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LARGEST_NUMBER (UINT64_C(1) << 53)

struct suffix {
    const char *text;
    double scale;
};

static const struct suffix count_suffixes[] = {{"", 1},    {"k", 1e3}, {"K", 1e3},
                                               {"M", 1e6}, {"G", 1e9}, {0}};
static const struct suffix duration_suffixes[] = {
    {"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}, {0}};
static const struct suffix real_suffixes[] = {{"", 1}, {"%", 1}, {0}};

bool number_parse(enum option_kind kind, const char *text, double *number)
{
    char digits[64];
    size_t length = 0;
    for (; *text && length < sizeof digits - 1; text++)
        if (*text != '_')
            digits[length++] = *text;
    digits[length] = '\0';
    if (*text || !isdigit((unsigned char)digits[digits[0] == '.']))
        return false;

    char *rest;
    *number = strtod(digits, &rest);
    const struct suffix *suffix = kind == OPTION_COUNT      ? count_suffixes
                                  : kind == OPTION_DURATION ? duration_suffixes
                                                            : real_suffixes;
    while (suffix->text && strcmp(suffix->text, rest) != 0)
        suffix++;
    if (!suffix->text)
        return *number == 0 && !*rest;
    double scaled = *number * suffix->scale;
    *number = kind == OPTION_REAL ? scaled : round(scaled);
    return kind != OPTION_COUNT || fabs(*number - scaled) < 1e-6;
}

static void append(struct values *values, const char *text, struct value value)
{
    value.text = must(strdup(text));
    values->items = must(reallocarray(values->items, values->count + 1, sizeof value));
    values->items[values->count++] = value;
}

static void list_choices(const struct option_spec *spec, char *list, size_t size)
{
    list[0] = '\0';
    for (size_t i = 0; spec->choice(i); i++)
        if (!spec->peers || !peer_exists(spec->peers, spec->choice(i)))
            add_to_list(list, size, ", ", "%s", spec->choice(i));
    if (spec->list)
        add_to_list(list, size, ", ", "%s", "all");
    if (spec->keyword)
        add_to_list(list, size, ", ", "%s", spec->keyword);
    for (size_t i = 0; spec->peers && peer_name(spec->peers, i); i++)
        add_to_list(list, size, ", ", "%s", peer_name(spec->peers, i));
    if (spec->list && spec->peers && peer_name(spec->peers, 0))
        add_to_list(list, size, ", ", "%s", "peers");
}

/* An exact name wins over one that differs only in case. */
static uint64_t find_choice(const struct option_spec *spec, const char *text)
{
    uint64_t found = NO_CHOICE;
    for (size_t i = 0; spec->choice(i); i++)
        if (!strcmp(spec->choice(i), text) ||
            (found == NO_CHOICE && names_match(spec->choice(i), text)))
            found = i;
    return found;
}

static bool add_choice(struct values *values, const char *text, lw_error *error)
{
    const struct option_spec *spec = values->spec;
    uint64_t index = find_choice(spec, text);
    if (index != NO_CHOICE) {
        append(values, spec->choice(index), (struct value){.number = index});
        return true;
    }
    bool all = spec->list && names_match(text, "all");
    bool all_peers = spec->list && names_match(text, "peers");
    size_t before = values->count;
    for (size_t i = 0; all && spec->choice(i); i++)
        if (!spec->peers || !peer_exists(spec->peers, spec->choice(i)))
            append(values, spec->choice(i), (struct value){.number = i});
    for (size_t i = 0; spec->peers && peer_name(spec->peers, i); i++) {
        const char *peer = peer_name(spec->peers, i);
        if (!all_peers && !names_match(peer, text))
            continue;
        if (!peer_choose(spec->peers, peer, error))
            return false;
        append(values, peer, (struct value){.number = find_choice(spec, peer)});
    }
    if (all_peers && spec->peers)
        peers_warn_of_missing(spec->peers);
    if (values->count > before || (all_peers && spec->peers))
        return true;
    if (spec->peers && peer_package(spec->peers, text))
        return peer_choose(spec->peers, text, error);
    char choices[400];
    list_choices(spec, choices, sizeof choices);
    return failure(error, "unknown --%s \"%.60s\"; choose from %s", spec->name, text, choices);
}

static bool add_number(struct values *values, const char *text, lw_error *error)
{
    const struct option_spec *spec = values->spec;
    if (spec->list && values->count && strlen(text) == 3 && text[0] == '0' &&
        strspn(text, "0123456789") == 3)
        return failure(error, "--%s: a comma separates a list's values; write 1000 or 1_000",
                       spec->name);
    uint64_t most = spec->most ? spec->most : LARGEST_NUMBER;
    double number;
    if (number_parse(spec->kind, text, &number) && number >= (double)spec->least &&
        number <= (double)most) {
        append(values, text, (struct value){NULL, (uint64_t)number, number, true});
        return true;
    }
    const char *wanted = spec->kind == OPTION_COUNT      ? "a whole number"
                         : spec->kind == OPTION_DURATION ? "a time with its unit (ns, us, ms, s)"
                                                         : "a number";
    enum unit unit = spec->kind == OPTION_DURATION ? UNIT_NS : UNIT_COUNT;
    return failure(error, "--%s takes %s from %s to %s%s%s, not \"%.60s\"", spec->name, wanted,
                   quantity((double)spec->least, unit).text,
                   spec->most        ? quantity((double)most, unit).text
                   : unit == UNIT_NS ? "100 days"
                                     : "2^53",
                   spec->keyword ? ", or " : "", spec->keyword ? spec->keyword : "", text);
}

static bool add_item(struct values *values, const char *text, lw_error *error)
{
    if (values->spec->keyword && names_match(text, values->spec->keyword)) {
        append(values, values->spec->keyword, (struct value){0});
        return true;
    }
    if (values->spec->kind == OPTION_CHOICE)
        return add_choice(values, text, error);
    if (values->spec->kind != OPTION_TEXT)
        return add_number(values, text, error);
    if (!*text)
        return failure(error, "--%s has an empty value", values->spec->name);
    append(values, text, (struct value){0});
    return true;
}

/* Copies the next item of a list, without the spaces around it. Returns where it ended. */
static const char *next_item(const char *text, char *item)
{
    char *end = item;
    for (text += strspn(text, " "); *text && *text != ','; text++) {
        text += text[0] == '\\' && text[1] == ',';
        *end++ = *text;
    }
    while (end > item && end[-1] == ' ')
        end--;
    *end = '\0';
    return text;
}

static bool add_values(struct values *values, const char *text, lw_error *error)
{
    const struct option_spec *spec = values->spec;
    if (!spec->list || (spec->kind == OPTION_CHOICE && find_choice(spec, text) != NO_CHOICE))
        return add_item(values, text, error);
    char *item = must(malloc(strlen(text) + 1));
    bool added;
    do {
        text = next_item(text, item);
        added = add_item(values, item, error);
    } while (added && *text++);
    free(item);
    return added;
}

static struct values *find(const struct arguments *arguments, const char *name, size_t length)
{
    for (size_t i = 0; i < arguments->option_count; i++) {
        const char *known = arguments->options[i].spec->name;
        if (strlen(known) == length && !strncmp(known, name, length))
            return &arguments->options[i];
    }
    return NULL;
}

static bool refuse_option(const struct arguments *arguments, const char *word, lw_error *error)
{
    char known[420] = "";
    for (size_t i = 0; i < arguments->option_count; i++)
        add_to_list(known, sizeof known, ", ", "--%s", arguments->options[i].spec->name);
    return failure(error, "unknown option \"%.50s\"; choose from %s", word, known);
}

/* Takes the option at words[*at] with its value, which is "" for a flag. NULL on failure. */
static struct values *next_option(const struct arguments *arguments, char *const *words,
                                  size_t word_count, size_t *at, const char **text, lw_error *error)
{
    const char *word = words[*at];
    const char *equals = strchrnul(word, '=');
    struct values *values =
        word[1] == '-' ? find(arguments, word + 2, (size_t)(equals - word - 2)) : NULL;
    *text = *equals ? equals + 1 : "";
    if (!values) {
        refuse_option(arguments, word, error);
    } else if (values->spec->kind == OPTION_FLAG) {
        if (!*equals)
            return values;
        failure(error, "--%s takes no value", values->spec->name);
    } else if (*equals) {
        return values;
    } else if (*at + 1 < word_count && strncmp(words[*at + 1], "--", 2) != 0) {
        *text = words[++*at];
        return values;
    } else {
        failure(error, "--%s needs a value: --%s %s", values->spec->name, values->spec->name,
                values->spec->placeholder);
    }
    return NULL;
}

/* Plugins get a pass of their own, since they add to the choices of the other options. */
static bool read_words(struct arguments *arguments, char *const *words, size_t word_count,
                       bool plugins, lw_error *error)
{
    bool only_operands = false;
    for (size_t at = 0; at < word_count; at++) {
        if (only_operands || words[at][0] != '-' || !words[at][1]) {
            if (!plugins)
                arguments->operands[arguments->operand_count++] = words[at];
            continue;
        }
        only_operands = !strcmp(words[at], "--");
        if (only_operands)
            continue;
        const char *text;
        struct values *values = next_option(arguments, words, word_count, &at, &text, error);
        if (!values)
            return false;
        if (plugins != !strcmp(values->spec->name, "plugin"))
            continue;
        values->given = true;
        if (values->spec->kind != OPTION_FLAG && !add_values(values, text, error))
            return false;
        if (plugins && !plugin_load(text, error))
            return false;
    }
    return true;
}

bool arguments_parse(struct arguments *arguments, const struct option_spec *const *tables,
                     char *const *words, size_t word_count, lw_error *error)
{
    *arguments = (struct arguments){.operands = must(calloc(word_count + 1, sizeof(char *)))};
    for (; *tables; tables++)
        for (const struct option_spec *spec = *tables; spec->name; spec++) {
            if (find(arguments, spec->name, strlen(spec->name)))
                continue;
            arguments->options = must(reallocarray(arguments->options, arguments->option_count + 1,
                                                   sizeof *arguments->options));
            arguments->options[arguments->option_count++] = (struct values){.spec = spec};
        }
    if (!read_words(arguments, words, word_count, true, error) ||
        !read_words(arguments, words, word_count, false, error))
        return false;
    for (size_t i = 0; i < arguments->option_count; i++) {
        struct values *values = &arguments->options[i];
        const struct option_spec *spec = values->spec;
        if (!values->given && spec->fallback && !add_values(values, spec->fallback, error))
            return false;
        if (values->given && spec->peers && !values->count)
            return failure(error, "--%s: no peers were built", spec->name);
    }
    return true;
}

void arguments_free(struct arguments *arguments)
{
    for (size_t i = 0; i < arguments->option_count; i++) {
        for (size_t item = 0; item < arguments->options[i].count; item++)
            free(arguments->options[i].items[item].text);
        free(arguments->options[i].items);
    }
    free(arguments->options);
    free(arguments->operands);
}

bool argument_exists(const struct arguments *arguments, const char *name)
{
    return find(arguments, name, strlen(name));
}

const struct values *argument_values(const struct arguments *arguments, const char *name)
{
    const struct values *values = find(arguments, name, strlen(name));
    if (!values) {
        complain("this command has no option --%s to read", name);
        exit(EXIT_FAILED);
    }
    return values;
}

static struct value last_value(const struct arguments *arguments, const char *name)
{
    const struct values *values = argument_values(arguments, name);
    return values->count ? values->items[values->count - 1] : (struct value){0};
}

const char *argument_text(const struct arguments *arguments, const char *name)
{
    return last_value(arguments, name).text;
}

uint64_t argument_number(const struct arguments *arguments, const char *name)
{
    return last_value(arguments, name).number;
}

double argument_real(const struct arguments *arguments, const char *name)
{
    return last_value(arguments, name).real;
}

bool argument_given(const struct arguments *arguments, const char *name)
{
    return argument_values(arguments, name)->given;
}

enum { HELP_INDENT = 26, HELP_WIDTH = 100 };

static void print_wrapped(const char *text)
{
    while (*text) {
        size_t length = strlen(text);
        if (length > HELP_WIDTH - HELP_INDENT) {
            const char *space = memrchr(text, ' ', HELP_WIDTH - HELP_INDENT + 1);
            length = space ? (size_t)(space - text) : length;
        }
        printf("%.*s\n", (int)length, text);
        text += length + (text[length] == ' ');
        if (*text)
            printf("%*s", HELP_INDENT, "");
    }
}

void option_print(const struct option_spec *spec)
{
    char flag[64];
    char choices[2048] = "";
    char text[4096];
    (void)snprintf(flag, sizeof flag, "--%s %s%s", spec->name,
                   spec->placeholder ? spec->placeholder : "", spec->list ? ",..." : "");
    if (spec->choice)
        list_choices(spec, choices, sizeof choices);
    (void)snprintf(text, sizeof text, "%s%s%s%s%s%s", spec->help, *choices ? ": " : "", choices,
                   spec->fallback ? " (default " : "", spec->fallback ? spec->fallback : "",
                   spec->fallback ? ")" : "");
    printf("  %-*s ", HELP_INDENT - 3, flag);
    print_wrapped(text);
}
