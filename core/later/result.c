/* Failures. The value of one is its message, so a payload travels as any value does: it sits just
 * before the text, in the same allocation. */
#include "later/later.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct failure {
    void *payload;
    lw_free_fn free_payload;
    char message[];
};

static struct failure *failure_of(void *message)
{
    return (struct failure *)(void *)((char *)message - offsetof(struct failure, message));
}

/* Its address marks a value as one of our messages. */
static void free_failure(void *message)
{
    struct failure *failure = failure_of(message);
    if (failure->free_payload)
        failure->free_payload(failure->payload);
    free(failure);
}

lw_result lw_fail_with(int error, const char *message, void *payload, lw_free_fn free_payload)
{
    error = error ? error : LW_INVALID;
    const char *text = message ? message : lw_status_text(error);
    size_t size = strlen(text) + 1;
    struct failure *failure = message || payload ? malloc(sizeof *failure + size) : NULL;
    if (!failure) {
        if (free_payload)
            free_payload(payload);
        return (lw_result){.error = error};
    }
    failure->payload = payload;
    failure->free_payload = free_payload;
    return (lw_result){error, memcpy(failure->message, text, size), free_failure};
}

lw_result lw_fail(int error, const char *format, ...)
{
    char *message = NULL;
    va_list args;
    va_start(args, format);
    if (format && vasprintf(&message, format, args) < 0)
        message = NULL;
    va_end(args);
    lw_result result = lw_fail_with(error, message, NULL, NULL);
    free(message);
    return result;
}

void *lw_result_payload(lw_result result, lw_free_fn free_payload)
{
    struct failure *failure = result.error && result.value ? failure_of(result.value) : NULL;
    return failure && failure->free_payload == free_payload ? failure->payload : NULL;
}

const char *lw_result_message(lw_result result)
{
    return result.error && result.value ? result.value : lw_status_text(result.error);
}

const char *lw_result_safe_message(lw_result result)
{
    if (result.free_value != free_failure)
        result.value = NULL;
    return lw_result_message(result);
}
