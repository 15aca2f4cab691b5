#include "frame/report.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static bool progress_visible;

void complain(const char *format, ...)
{
    char line[2048];
    va_list values;
    va_start(values, format);
    (void)vsnprintf(line, sizeof line, format, values);
    va_end(values);
    progress_clear();
    (void)fprintf(stderr, "harness: %s\n", line);
}

bool failure(lw_error *error, const char *format, ...)
{
    lw_error made = {.status = LW_INVALID}; /* the values may point into *error */
    va_list values;
    va_start(values, format);
    (void)vsnprintf(made.message, sizeof made.message, format, values);
    va_end(values);
    *error = made;
    return false;
}

void add_to_list(char *list, size_t size, const char *separator, const char *format, ...)
{
    size_t used = strlen(list);
    (void)snprintf(list + used, size - used, "%s", used ? separator : "");
    used = strlen(list);
    va_list values;
    va_start(values, format);
    if ((size_t)vsnprintf(list + used, size - used, format, values) >= size - used)
        memcpy(list + size - sizeof "...", "...", sizeof "...");
    va_end(values);
}

void *must(void *pointer)
{
    if (!pointer) {
        complain("out of memory");
        exit(EXIT_FAILED);
    }
    return pointer;
}

char *formatted(const char *format, ...)
{
    char *text;
    va_list values;
    va_start(values, format);
    int length = vasprintf(&text, format, values);
    va_end(values);
    return must(length < 0 ? NULL : text);
}

void *grown(void *array, size_t count, size_t size)
{
    return must(count & (count + 1) ? array : reallocarray(array, 2 * count + 1, size));
}

void progress_show(const char *format, ...)
{
    struct winsize terminal;
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &terminal) != 0)
        return;
    char line[256];
    va_list values;
    va_start(values, format);
    (void)vsnprintf(line, sizeof line, format, values);
    va_end(values);
    (void)fprintf(stderr, "\r%.*s\033[K", terminal.ws_col ? terminal.ws_col - 1 : 79, line);
    progress_visible = true;
}

void progress_clear(void)
{
    if (progress_visible)
        (void)fputs("\r\033[K", stderr);
    progress_visible = false;
}
