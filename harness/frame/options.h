/* Command lines, read against tables of options. */
#ifndef HARNESS_OPTIONS_H
#define HARNESS_OPTIONS_H

#include "frame/report.h"

enum option_kind {
    OPTION_FLAG,     /* takes no value */
    OPTION_TEXT,     /* may be repeated */
    OPTION_COUNT,    /* 1000000, 1_000_000, 1e6, 1M */
    OPTION_DURATION, /* 250ms, 1.5us, 0: the number is in nanoseconds */
    OPTION_REAL,     /* 2.5: see value.real */
    OPTION_CHOICE    /* a name from choice: the number is its index. A list also takes "all". */
};

/* A table of these ends with {0}. */
struct option_spec {
    const char *name;        /* "queue" for --queue */
    const char *placeholder; /* "NAME" in the help; NULL for a flag */
    const char *help;
    enum option_kind kind;
    bool list;            /* takes a,b,c; "\," is a comma within an item */
    const char *fallback; /* the default, as it would be typed; NULL for none */
    uint64_t least, most; /* the range of a number; most 0 means 2^53 */
    const char *keyword;  /* a word that may stand in place of a value; its number is 0 */
    const char *(*choice)(size_t index); /* NULL past the last */
    const char *peers; /* a family of peers (plugins.h) that are choices too; "peers" is all */
};

struct value {
    char *text;
    uint64_t number; /* NO_CHOICE for a peer */
    double real;
    bool numeric;
};

#define NO_CHOICE UINT64_MAX

struct values {
    const struct option_spec *spec;
    struct value *items;
    size_t count;
    bool given; /* on the command line, not by default */
};

struct arguments {
    struct values *options;
    size_t option_count;
    char **operands; /* the words that are not options */
    size_t operand_count;
};

/* Reads words against a NULL-ended list of tables, loading each --plugin first. Call
 * arguments_free afterwards, whatever it returns. */
bool arguments_parse(struct arguments *arguments, const struct option_spec *const *tables,
                     char *const *words, size_t word_count, lw_error *error);
void arguments_free(struct arguments *arguments);

/* Whether a table has that option. To ask the functions below for any other ends the program. */
bool argument_exists(const struct arguments *arguments, const char *name);

const struct values *argument_values(const struct arguments *arguments, const char *name);

/* The last value: NULL or 0 when there is none. */
const char *argument_text(const struct arguments *arguments, const char *name);
uint64_t argument_number(const struct arguments *arguments, const char *name);
double argument_real(const struct arguments *arguments, const char *name);
bool argument_given(const struct arguments *arguments, const char *name);

/* Reads one OPTION_COUNT, OPTION_DURATION or OPTION_REAL. */
bool number_parse(enum option_kind kind, const char *text, double *number);

/* Its lines of the help. */
void option_print(const struct option_spec *spec);

#endif
