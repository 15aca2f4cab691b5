#include "base/number.h"

#include <string.h>

static size_t digits_at(const char *text)
{
    return strspn(text, "0123456789");
}

const char *lw_number_read(const char *text, bool thousands, int64_t *number)
{
    bool negative = *text == '-';
    if (negative || *text == '+')
        text++;
    if (!digits_at(text))
        return NULL;
    int64_t size = 0;
    for (;; text++) {
        if (*text >= '0' && *text <= '9')
            size = size < INT64_MAX / 10 ? size * 10 + (*text - '0') : INT64_MAX;
        else if (!(*text == '_' && digits_at(text + strspn(text, "_"))) &&
                 !(*text == ',' && thousands && digits_at(text + 1) == 3))
            break;
    }
    *number = negative ? -size : size;
    return text;
}
