/* Users' text, which may hold any bytes. */
#ifndef LW_BASE_TEXT_H
#define LW_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>

bool lw_is_utf8(const char *text);

/* Where to cut a text that is at least most bytes long, so as to split no character. */
size_t lw_utf8_cut(const char *text, size_t most);

/* Room for any text of so many bytes, once it is escaped. */
#define LW_ESCAPED_SIZE(bytes) (6 * (bytes) + 1)

/* Writes text as the inside of a JSON string, which is also safe in a terminal or a log: it has no
 * control character, and U+FFFD stands for each byte that is not UTF-8. Returns the end of what it
 * wrote, where it leaves a zero. */
char *lw_text_escape(char *out, const char *text);

#endif
