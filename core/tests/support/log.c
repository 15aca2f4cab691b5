#include "support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_PRINTED = 40 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char messages[1 << 18]; /* each ends in a NUL; those that do not fit are left out */
static LW_ATOMIC(size_t) used;

static void keep(lw_log_level level, const char *message, void *arg)
{
    (void)level;
    (void)arg;
    size_t size = strlen(message) + 1;
    pthread_mutex_lock(&lock);
    if (size <= sizeof messages - used) {
        memcpy(messages + used, message, size);
        used += size;
    }
    pthread_mutex_unlock(&lock);
}

void capture_log(void)
{
    lw_log_set(keep, NULL);
    pthread_mutex_lock(&lock);
    used = 0;
    pthread_mutex_unlock(&lock);
}

size_t logged(const char *text)
{
    size_t matches = 0;
    for (size_t at = 0; at < used; at += strlen(messages + at) + 1)
        matches += strstr(messages + at, text) != NULL;
    return matches;
}

static char note[256];

void note_for_failure(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    (void)vsnprintf(note, sizeof note, format, args);
    va_end(args);
}

static void print_line(const char *text)
{
    if (write(STDERR_FILENO, text, strlen(text)) < 0 || write(STDERR_FILENO, "\n", 1) < 0)
        _exit(EXIT_FAILURE);
}

static bool was_said_before(size_t message)
{
    for (size_t at = 0; at < message; at += strlen(messages + at) + 1)
        if (strcmp(messages + at, messages + message) == 0)
            return true;
    return false;
}

void print_captured_log(void)
{
    if (*note)
        print_line(note);
    size_t lines = 0;
    for (size_t at = 0; at < used && lines <= MOST_PRINTED; at += strlen(messages + at) + 1)
        if (!was_said_before(at))
            print_line(lines++ == MOST_PRINTED ? "(and more)" : messages + at);
}
