/* How the harness says that something went wrong. */
#ifndef HARNESS_REPORT_H
#define HARNESS_REPORT_H

#include <laneway/status.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

enum exit_status {
    EXIT_OK = 0,
    EXIT_FAILED = 1,       /* a trial, a check or a comparison failed */
    EXIT_USAGE = 2,        /* a bad flag, name or input file; nothing was run */
    EXIT_OUTPUT = 3,       /* results could not be written; the rows in the file are whole */
    EXIT_INTERRUPTED = 130 /* by a signal; the rows in the file are whole */
};

static inline enum exit_status worse_status(enum exit_status a, enum exit_status b)
{
    return a > b ? a : b;
}

/* One line on standard error, after "harness: ". */
void complain(const char *format, ...) LW_PRINTF(1, 2);

/* Writes the message into *error and returns false. */
bool failure(lw_error *error, const char *format, ...) LW_PRINTF(2, 3);

/* Adds an item to a list, after the separator unless it is the first. A full list ends in "...". */
void add_to_list(char *list, size_t size, const char *separator, const char *format, ...)
    LW_PRINTF(4, 5);

/* Returns pointer, or ends the program with "out of memory" if it is NULL. */
void *must(void *pointer) __attribute__((returns_nonnull));

/* Text that the caller frees. */
char *formatted(const char *format, ...) LW_PRINTF(1, 2) __attribute__((returns_nonnull));

/* Makes room for one more item in an array of count, which doubles. NULL is an empty array. */
void *grown(void *array, size_t count, size_t size) __attribute__((returns_nonnull));

/* A line that is rewritten in place when standard error is a terminal, and otherwise not shown. */
void progress_show(const char *format, ...) LW_PRINTF(1, 2);
void progress_clear(void);

#endif
