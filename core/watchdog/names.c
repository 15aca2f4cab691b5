#include "watchdog/names.h"
#include "watchdog/stack.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

/* The C++ runtime's, in a program that has one; any other has no names to demangle. */
__attribute__((weak, visibility("default"))) char *
cxx_demangle(const char *name, char *buffer, size_t *size, int *status) __asm__("__cxa_demangle");

/* gcc names the body of a coroutine after its frame, whose type is <length><the coroutine's own
 * symbol>.Frame. Returns that symbol, for the caller to free, or NULL. */
static char *coroutine_in(const char *symbol)
{
    const char *end = strstr(symbol, ".Frame.actor");
    for (const char *digits = symbol; end && digits < end; digits++) {
        char *name;
        unsigned long length = strtoul(digits, &name, 10);
        if (!strncmp(name, "_Z", 2) && name < end &&
            length == (size_t)(end - name) + strlen(".Frame"))
            return strndup(name, (size_t)(end - name));
    }
    return NULL;
}

void lw_symbol_print(const char *symbol, FILE *out)
{
    char *coroutine = coroutine_in(symbol);
    symbol = coroutine ? coroutine : symbol;
    /* It would also take "f" or "i" for the name of a type. */
    char *plain =
        cxx_demangle && !strncmp(symbol, "_Z", 2) ? cxx_demangle(symbol, NULL, NULL, NULL) : NULL;
    (void)fputs(plain ? plain : symbol, out);
    free(plain);
    free(coroutine);
}

struct lw_name {
    uintptr_t function;
    char text[];
};

static int compare_names(const void *left, const void *right)
{
    uintptr_t a = ((const struct lw_name *)left)->function;
    uintptr_t b = ((const struct lw_name *)right)->function;
    return (a > b) - (a < b);
}

/* The C++ header calls a function object through a template in lw::detail, whose first argument is
 * in_word<its type> or in_box<its type>. This cuts such a name down to that type. */
static char *unwrap_name(char *name)
{
    char *wrapper = strstr(name, "lw::detail::");
    char *arguments = strchr(name, '<');
    if (!wrapper || !arguments || arguments < wrapper ||
        strncmp(arguments, "<lw::detail::in_", strlen("<lw::detail::in_")) != 0)
        return name;
    char *type = strchr(arguments + 1, '<');
    int depth = 0;
    for (char *at = type; at && *at; at++) {
        depth += (*at == '<') - (*at == '>');
        if (!depth) {
            at[at[-1] == ' ' ? -1 : 0] = '\0';
            return type + 1;
        }
    }
    return name;
}

/* What tells two lambdas of one function apart comes last, so a long name loses its middle. */
static void shorten_name(char *name)
{
    enum { HALF = (LW_FUNCTION_NAME_BYTES - 3) / 2 };
    size_t length = strlen(name);
    if (length <= LW_FUNCTION_NAME_BYTES)
        return;
    const char *tail = name + length - HALF;
    while ((*tail & 0xc0) == 0x80)
        tail++;
    char *gap = memset(name + lw_utf8_cut(name, HALF), '.', 3);
    memmove(gap + 3, tail, strlen(tail) + 1);
}

static struct lw_name *look_up(struct lw_symbols *symbols, uintptr_t function)
{
    char *plain = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&plain, &length);
    if (!out)
        return NULL;
    lw_symbols_print_function(symbols, function, out);
    struct lw_name *name = NULL;
    if (fclose(out) == 0 && plain) {
        char escaped[LW_ESCAPED_SIZE(LW_FUNCTION_NAME_BYTES)];
        char *shown = unwrap_name(plain);
        shorten_name(shown);
        size_t size = (size_t)(lw_text_escape(escaped, shown) - escaped) + 1;
        name = malloc(sizeof *name + size);
        if (name) {
            name->function = function;
            memcpy(name->text, escaped, size);
        }
    }
    free(plain);
    return name;
}

static const struct lw_name *add_name(struct lw_names *names, uintptr_t function)
{
    struct lw_name *name = names->symbols ? look_up(names->symbols, function) : NULL;
    /* Its module may have been loaded since the symbols were read. */
    if (!name || !strncmp(name->text, "0x", 2)) {
        free(name);
        lw_symbols_close(names->symbols);
        names->symbols = lw_symbols_open();
        name = look_up(names->symbols, function);
    }
    if (name && tsearch(name, &names->tree, compare_names))
        return name;
    free(name);
    return NULL;
}

const char *lw_names_get(struct lw_names *names, uintptr_t function)
{
    if (!names->latest || names->latest->function != function) {
        struct lw_name **found = tfind(&(struct lw_name){function}, &names->tree, compare_names);
        names->latest = found ? *found : add_name(names, function);
    }
    if (names->latest)
        return names->latest->text;
    (void)snprintf(names->address, sizeof names->address, "%#" PRIxPTR, function);
    return names->address;
}

void lw_names_clear(struct lw_names *names)
{
    tdestroy(names->tree, free);
    lw_symbols_close(names->symbols);
    *names = (struct lw_names){0};
}
