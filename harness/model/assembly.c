/* The compiler instruments neither inline assembly nor the intrinsics for fences and the like, so
 * the model would take a queue that uses them for one with no ordering at all. */
#include "model/compile.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BLANK " \t\r\n"

struct reader {
    char **files; /* by their numbers in .file and .loc */
    size_t file_count;
    size_t file;
    unsigned long line;
    bool is_inline;
};

static bool starts_with_any(const char *text, const char *const *starts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strncmp(text, starts[i], strlen(starts[i])) == 0)
            return true;
    return false;
}

static bool is_hidden(const char *statement, bool is_inline)
{
    static const char *const hints[] = {"pause", "prefetch", "nop", "rep nop"};
    static const char *const intrinsics[] = {"mfence", "sfence", "lfence", "lock",  "movnt",
                                             "vmovnt", "xbegin", "umwait", "rdtsc", "rdrand"};
    if (strchr(statement, ':') && !is_inline)
        return false; /* a label, such as lock: */
    if (!is_inline)
        return starts_with_any(statement, intrinsics, COUNT_OF(intrinsics));
    /* "rep; nop" is the old spelling of pause. */
    return *statement && strcmp(statement, "rep") != 0 &&
           !starts_with_any(statement, hints, COUNT_OF(hints));
}

/* .file NUMBER ["FOLDER"] "NAME" */
static void read_file_name(struct reader *reader, char *text)
{
    size_t number = strtoul(text, &text, 10);
    char *end = strrchr(text, '"');
    if (!end || number > 1000000)
        return;
    *end = '\0';
    const char *start = strrchr(text, '"');
    if (number >= reader->file_count) {
        reader->files = must(reallocarray(reader->files, number + 1, sizeof *reader->files));
        while (reader->file_count <= number)
            reader->files[reader->file_count++] = NULL;
    }
    free(reader->files[number]);
    reader->files[number] = must(strdup(start ? start + 1 : ""));
}

/* Returns the line's first statement that the model cannot see, or NULL. */
static const char *read_line(struct reader *reader, char *text)
{
    text += strspn(text, BLANK);
    if (strncmp(text, "#APP", 4) == 0 || strncmp(text, "#NO_APP", 7) == 0) {
        reader->is_inline = text[1] == 'A';
    } else if (strncmp(text, ".file", 5) == 0) {
        read_file_name(reader, text + 5);
    } else if (strncmp(text, ".loc", 4) == 0 && strchr(BLANK, text[4])) {
        reader->file = strtoul(text + 4, &text, 10);
        reader->line = strtoul(text, NULL, 10);
    } else if (*text != '.' || (reader->is_inline && strncmp(text, ".byte", 5) == 0)) {
        /* gcc leaves #APP on over its own labels and directives, so only .byte is suspect. */
        text[strcspn(text, "#\r\n")] = '\0';
        for (char *statement; (statement = strsep(&text, ";"));) {
            statement += strspn(statement, BLANK);
            if (is_hidden(statement, reader->is_inline))
                return statement;
        }
    }
    return NULL;
}

bool assembly_is_visible(const char *path, const char *source, lw_error *error)
{
    FILE *in = fopen(path, "re");
    if (!in)
        return failure(error, "the compiler wrote nothing for %s: %s", source, strerror(errno));
    struct reader reader = {0};
    char *text = NULL;
    size_t size = 0;
    const char *hidden = NULL;
    while (!hidden && getline(&text, &size, in) > 0)
        hidden = read_line(&reader, text);
    if (hidden) {
        const char *file = reader.file < reader.file_count ? reader.files[reader.file] : NULL;
        failure(error,
                "%s:%lu: the model cannot see into %s (%.*s); use <stdatomic.h>, std::atomic or "
                "the __atomic builtins, which also have 16-byte forms",
                file ? file : source, reader.line,
                reader.is_inline ? "inline assembly" : "this instruction",
                (int)strcspn(hidden, "\t"), hidden);
    }
    for (size_t i = 0; i < reader.file_count; i++)
        free(reader.files[i]);
    free(reader.files);
    free(text);
    (void)fclose(in);
    return !hidden;
}
