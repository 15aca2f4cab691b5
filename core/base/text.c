#include "base/text.h"

#include <stdint.h>
#include <string.h>

static bool continues(char byte)
{
    return ((unsigned char)byte & 0xc0) == 0x80;
}

/* The length of the first character, or 0 if RFC 3629 forbids it. The C library's decoders follow
 * the locale, or allocate. */
static unsigned decode(const char *text, uint32_t *code)
{
    static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
    *code = (unsigned char)*text;
    if (*code < 0x80)
        return 1;
    if (*code < 0xc0 || *code >= 0xf8)
        return 0;
    unsigned extra = 1 + (*code >= 0xe0) + (*code >= 0xf0);
    *code &= 0x3fU >> extra;
    for (unsigned i = 1; i <= extra; i++) {
        if (!continues(text[i]))
            return 0;
        *code = *code << 6 | ((unsigned char)text[i] & 0x3fU);
    }
    bool is_surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < least[extra] || *code > 0x10ffff || is_surrogate ? 0 : extra + 1;
}

bool lw_is_utf8(const char *text)
{
    uint32_t code;
    for (unsigned length = 1; *text && length; text += length)
        length = decode(text, &code);
    return !*text;
}

size_t lw_utf8_cut(const char *text, size_t most)
{
    size_t cut = most;
    while (cut > 0 && most - cut < 3 && continues(text[cut]))
        cut--;
    return cut;
}

static bool is_control(uint32_t code)
{
    return code < ' ' || (code >= 0x7f && code < 0xa0) || code == 0x2028 || code == 0x2029;
}

char *lw_text_escape(char *out, const char *text)
{
    while (*text) {
        uint32_t code;
        unsigned length = decode(text, &code);
        if (!length) {
            out = stpcpy(out, "\xef\xbf\xbd");
            text++;
        } else if (is_control(code)) {
            out = stpcpy(out, "\\u");
            for (int shift = 12; shift >= 0; shift -= 4)
                *out++ = "0123456789abcdef"[code >> shift & 15];
            text += length;
        } else {
            if (code == '"' || code == '\\')
                *out++ = '\\';
            while (length--)
                *out++ = *text++;
        }
    }
    *out = '\0';
    return out;
}
