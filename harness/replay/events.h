/* Chrome trace JSON as a stream of events, in constant memory. The events may stand in an array, in
 * the member "traceEvents" of an object, or one after another. */
#ifndef HARNESS_REPLAY_EVENTS_H
#define HARNESS_REPLAY_EVENTS_H

#include "frame/report.h"

#include <stdio.h>

enum field_type { FIELD_TEXT, FIELD_NUMBER, FIELD_OTHER };

/* A member of an event or of its "args". Text that does not fit is cut. */
struct field {
    bool in_args;
    enum field_type type;
    char key[32], text[256]; /* "true", "null", "[" and so on for FIELD_OTHER */
};

#define MOST_FIELDS 64

struct event {
    size_t count;
    bool has_more; /* than MOST_FIELDS */
    struct field fields[MOST_FIELDS];
};

/* NULL and "" for one that is absent. */
const struct field *event_field(const struct event *event, bool in_args, const char *key);
const char *event_text(const struct event *event, bool in_args, const char *key);

typedef bool event_taker(const struct event *event, void *arg, lw_error *error);

/* Gives each whole event to take, and stops if that fails. An error names its place in the file.
 * *is_cut says whether the JSON stopped short of its end. */
bool events_read(FILE *file, const char *name, event_taker *take, void *arg, bool *is_cut,
                 lw_error *error);

#endif
