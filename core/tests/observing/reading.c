#include "reading.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

FILE *start_trace(lw_runtime *runtime)
{
    FILE *file = tmpfile();
    assert_non_null(file);
    assert_ok(lw_trace_start(runtime, file));
    return file;
}

yajl_val read_trace(FILE *file)
{
    long size = ftell(file);
    assert_true(size > 0);
    char *text = calloc(1, (size_t)size + 1);
    rewind(file);
    assert_int_equal(fread(text, 1, (size_t)size, file), size);
    assert_int_equal(fclose(file), 0);
    char why[256] = "";
    yajl_val trace = yajl_tree_parse(text, why, sizeof why);
    free(text);
    assert_string_equal(why, "");
    assert_true(YAJL_IS_ARRAY(trace));
    assert_true(number_of(the_event(trace, "M", "laneway_trace"), "format") == 1);
    assert_int_equal(number_of(the_event(trace, "end", NULL), "events"),
                     count_events(trace, "task", NULL) + count_events(trace, "refused", NULL) +
                         count_events(trace, "dropped", NULL) + count_events(trace, "shed", NULL) +
                         count_events(trace, "cancelled", NULL));
    return trace;
}

yajl_val stop_trace(lw_runtime *runtime, FILE *file)
{
    assert_ok(lw_trace_stop(runtime));
    return read_trace(file);
}

static yajl_val member_of(yajl_val event, const char *key)
{
    yajl_val own = yajl_tree_get(event, (const char *[]){key, NULL}, yajl_t_any);
    return own ? own : yajl_tree_get(event, (const char *[]){"args", key, NULL}, yajl_t_any);
}

const char *text_of(yajl_val event, const char *key)
{
    yajl_val member = member_of(event, key);
    return YAJL_IS_STRING(member) ? member->u.string : "";
}

double number_of(yajl_val event, const char *key)
{
    yajl_val member = member_of(event, key);
    return YAJL_IS_NUMBER(member) ? member->u.number.d : NAN;
}

bool flag_of(yajl_val event, const char *key)
{
    yajl_val member = member_of(event, key);
    return YAJL_IS_TRUE(member);
}

static bool matches(yajl_val event, const char *kind, const char *name)
{
    return (!strcmp(text_of(event, "cat"), kind) || !strcmp(text_of(event, "ph"), kind)) &&
           (!name || !strcmp(text_of(event, "name"), name));
}

size_t count_events(yajl_val trace, const char *kind, const char *name)
{
    size_t count = 0;
    for (size_t i = 0; i < trace->u.array.len; i++)
        count += matches(trace->u.array.values[i], kind, name);
    return count;
}

yajl_val nth_event(yajl_val trace, const char *kind, const char *name, size_t index)
{
    for (size_t i = 0; i < trace->u.array.len; i++)
        if (matches(trace->u.array.values[i], kind, name) && index-- == 0)
            return trace->u.array.values[i];
    fail_msg("too few events of kind %s, named %s", kind, name ? name : "anything");
    return NULL;
}

yajl_val the_event(yajl_val trace, const char *kind, const char *name)
{
    note_for_failure("looking for %s %s", kind, name ? name : "");
    assert_int_equal(count_events(trace, kind, name), 1);
    return nth_event(trace, kind, name, 0);
}

void use_label(const char *label, uint64_t id)
{
    lw_context_unref(lw_context_swap(label ? lw_context_new(label, id, NULL, NULL) : NULL));
}
