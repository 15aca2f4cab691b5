#include "replay/events.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <yajl/yajl_parse.h>

/* The parser holds a whole string or number, and a byte for each open bracket. */
#define CHUNK_SIZE ((size_t)64 * 1024)
#define MOST_CHUNKS_IN_VALUE 16
#define DEEPEST 64

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct reader {
    event_taker *take;
    void *arg;
    lw_error fault; /* why a callback stopped the parser */

    unsigned depth;       /* brackets that are open */
    unsigned list_depth;  /* that, inside the array of events; 0 outside one */
    unsigned event_depth; /* and inside an event */
    bool in_args;
    char key[sizeof((struct field *)NULL)->key];
    struct event event;

    uint64_t events, lines; /* the latter before this chunk */
    unsigned chunks_in_value;
    unsigned char chunk[CHUNK_SIZE];
};

const struct field *event_field(const struct event *event, bool in_args, const char *key)
{
    for (const struct field *field = event->fields; field < event->fields + event->count; field++)
        if (field->in_args == in_args && *field->key == *key && !strcmp(field->key, key))
            return field;
    return NULL;
}

const char *event_text(const struct event *event, bool in_args, const char *key)
{
    const struct field *field = event_field(event, in_args, key);
    return field ? field->text : "";
}

static void copy_text(char *to, size_t size, const void *text, size_t length)
{
    length = length < size ? length : size - 1;
    memcpy(to, text, length);
    to[length] = '\0';
}

static int take_value(struct reader *reader, enum field_type type, const void *text, size_t length)
{
    reader->chunks_in_value = 0;
    if (reader->depth == reader->list_depth)
        return failure(&reader->fault, "expected an event, which is a JSON object, but found %.*s",
                       (int)(length < 40 ? length : 40), (const char *)text);
    if (!reader->event_depth || reader->depth != reader->event_depth + reader->in_args)
        return true;
    struct event *event = &reader->event;
    event->has_more = event->count == MOST_FIELDS;
    if (event->has_more)
        return true;
    struct field *field = &event->fields[event->count++];
    field->in_args = reader->in_args;
    field->type = type;
    memcpy(field->key, reader->key, sizeof field->key);
    copy_text(field->text, sizeof field->text, text, length);
    return true;
}

static int on_null(void *reader)
{
    return take_value(reader, FIELD_OTHER, "null", 4);
}

static int on_boolean(void *reader, int value)
{
    return take_value(reader, FIELD_OTHER, value ? "true" : "false", value ? 4 : 5);
}

static int on_number(void *reader, const char *text, size_t length)
{
    return take_value(reader, FIELD_NUMBER, text, length);
}

static int on_string(void *reader, const unsigned char *text, size_t length)
{
    return take_value(reader, FIELD_TEXT, text, length);
}

static int on_key(void *self, const unsigned char *text, size_t length)
{
    struct reader *reader = self;
    copy_text(reader->key, sizeof reader->key, text, length);
    return true;
}

static int descend(struct reader *reader)
{
    return ++reader->depth <= DEEPEST ||
           failure(&reader->fault, "brackets nest more than %d deep", DEEPEST);
}

/* An object at the top is an event until it turns out to hold them. */
static int on_object(void *self)
{
    struct reader *reader = self;
    if (reader->depth == reader->list_depth) {
        reader->event_depth = reader->depth + 1;
        reader->event.count = 0;
        reader->event.has_more = false;
    } else if (reader->depth == reader->event_depth && !strcmp(reader->key, "args")) {
        reader->in_args = true;
    } else {
        (void)take_value(reader, FIELD_OTHER, "{", 1);
    }
    return descend(reader);
}

static int on_array(void *self)
{
    struct reader *reader = self;
    bool in_wrapper = reader->depth == 1 && !reader->list_depth;
    if (!reader->depth || (in_wrapper && !strcmp(reader->key, "traceEvents"))) {
        reader->list_depth = reader->depth + 1;
        reader->event_depth = 0;
    } else if (!take_value(reader, FIELD_OTHER, "[", 1)) {
        return false;
    }
    return descend(reader);
}

static int on_end(void *self)
{
    struct reader *reader = self;
    unsigned depth = reader->depth--;
    reader->chunks_in_value = 0;
    if (depth == reader->list_depth)
        reader->list_depth = 0;
    if (depth == reader->event_depth + 1)
        reader->in_args = false;
    if (depth != reader->event_depth)
        return true;
    reader->event_depth = 0;
    bool taken = reader->take(&reader->event, reader->arg, &reader->fault);
    reader->events += taken;
    return taken;
}

static uint64_t count_lines(const unsigned char *text, size_t size)
{
    uint64_t lines = 0;
    for (const unsigned char *end = text + size; (text = memchr(text, '\n', (size_t)(end - text)));
         text++)
        lines++;
    return lines;
}

/* A crash can leave zeros at the end of a file. */
static bool is_blank(const unsigned char *text, size_t size)
{
    while (size && strchr(" \t\r\n", text[size - 1]))
        size--;
    return !size;
}

static bool rest_is_blank(struct reader *reader, FILE *file, const unsigned char *from, size_t size)
{
    for (; is_blank(from, size); from = reader->chunk)
        if (!(size = fread(reader->chunk, 1, CHUNK_SIZE, file)))
            return true;
    return false;
}

static bool is_plain_text(const unsigned char *start, size_t size, const char *name,
                          lw_error *error)
{
    if (size >= 2 && !memcmp(start, "\x1f\x8b", 2))
        return failure(error, "%.200s is compressed; use zcat FILE | harness --replay -", name);
    if (size >= 2 &&
        (!memcmp(start, "\xff\xfe", 2) || !memcmp(start, "\xfe\xff", 2) || !start[0] != !start[1]))
        return failure(error, "%.200s is in UTF-16 or UTF-32; save it as UTF-8", name);
    return true;
}

static void note_syntax_error(struct reader *reader, yajl_handle parser)
{
    unsigned char *text = must(yajl_get_error(parser, 0, NULL, 0));
    failure(&reader->fault, "not JSON: %.*s", (int)strcspn((char *)text, "\n"), (char *)text);
    yajl_free_error(parser, text);
}

static bool parse(struct reader *reader, yajl_handle parser, FILE *file, const char *name,
                  bool *is_cut, lw_error *error)
{
    size_t size = fread(reader->chunk, 1, CHUNK_SIZE, file);
    if (!is_plain_text(reader->chunk, size, name, error))
        return false;
    size_t mark = size >= 3 && !memcmp(reader->chunk, BYTE_ORDER_MARK, 3) ? 3 : 0;
    for (; size; size = fread(reader->chunk, 1, CHUNK_SIZE, file), mark = 0) {
        const unsigned char *text = reader->chunk + mark;
        size -= mark;
        yajl_status status = yajl_parse(parser, text, size);
        size_t used = status == yajl_status_ok ? size : yajl_get_bytes_consumed(parser);
        used = used < size ? used : size;
        reader->lines += count_lines(text, used);
        if (status == yajl_status_ok && ++reader->chunks_in_value <= MOST_CHUNKS_IN_VALUE + 1)
            continue;
        if (status == yajl_status_ok)
            failure(&reader->fault, "a value, or the space before it, is longer than 1 MiB");
        if (status == yajl_status_error) {
            /* What an editor or a crash adds to half a line is still only a cut. */
            if (reader->depth && rest_is_blank(reader, file, text + used, size - used))
                break;
            note_syntax_error(reader, parser);
        }
        return failure(error, "%.200s:%" PRIu64 ": event %" PRIu64 ": %s", name, reader->lines + 1,
                       reader->events + 1, reader->fault.message);
    }
    if (ferror(file))
        return failure(error, "cannot read %.200s: %s", name, strerror(errno));
    *is_cut = reader->depth > 0;
    return true;
}

bool events_read(FILE *file, const char *name, event_taker *take, void *arg, bool *is_cut,
                 lw_error *error)
{
    static const yajl_callbacks callbacks = {.yajl_null = on_null,
                                             .yajl_boolean = on_boolean,
                                             .yajl_number = on_number,
                                             .yajl_string = on_string,
                                             .yajl_start_map = on_object,
                                             .yajl_map_key = on_key,
                                             .yajl_end_map = on_end,
                                             .yajl_start_array = on_array,
                                             .yajl_end_array = on_end};
    struct reader *reader = must(calloc(1, sizeof *reader));
    reader->take = take;
    reader->arg = arg;
    yajl_handle parser = must(yajl_alloc(&callbacks, NULL, reader));
    (void)yajl_config(parser, yajl_allow_multiple_values, 1);
    (void)yajl_config(parser, yajl_allow_comments, 1);
    /* A label's bytes only tell it from others, so one saved in another encoding does no harm. */
    (void)yajl_config(parser, yajl_dont_validate_strings, 1);
    bool parsed = parse(reader, parser, file, name, is_cut, error);
    yajl_free(parser);
    free(reader);
    return parsed;
}
