#include "frame/names.h"

#include <ctype.h>
#include <string.h>

static int folded(char letter)
{
    return letter == '-' || letter == ' ' ? '_' : tolower((unsigned char)letter);
}

static bool is_blank(const char *text)
{
    return !text[strspn(text, " ")];
}

bool names_match(const char *a, const char *b)
{
    a += strspn(a, " ");
    b += strspn(b, " ");
    while (*a && folded(*a) == folded(*b))
        a++, b++;
    return is_blank(a) && is_blank(b);
}
