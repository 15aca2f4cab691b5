/* Recording a trace, and reading it back with a JSON parser that checks UTF-8 too. */
#ifndef LW_TESTS_OBSERVING_READING_H
#define LW_TESTS_OBSERVING_READING_H

#include "support.h"

#include <yajl/yajl_tree.h>

FILE *start_trace(lw_runtime *runtime);
/* Closes the file, and checks that the trace is whole. Free it with yajl_tree_free. */
yajl_val read_trace(FILE *file);
yajl_val stop_trace(lw_runtime *runtime, FILE *file);

/* A member of the event, or else of its args. "" and NAN if there is none. */
const char *text_of(yajl_val event, const char *key);
double number_of(yajl_val event, const char *key);
bool flag_of(yajl_val event, const char *key);

/* Of the events with that category, or else phase, and that name; which may be NULL for any. */
size_t count_events(yajl_val trace, const char *kind, const char *name);
yajl_val nth_event(yajl_val trace, const char *kind, const char *name, size_t index);
/* Checks that there is just one. */
yajl_val the_event(yajl_val trace, const char *kind, const char *name);

/* The next post or submit of this thread has that label, until the next call. NULL for none. */
void use_label(const char *label, uint64_t id);

#endif
