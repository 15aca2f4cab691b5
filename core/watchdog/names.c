#include "watchdog/names.h"
#include "watchdog/stack.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

/* The C++ runtime's, in a program that has one; any other has no names to demangle. */
__attribute__((weak, visibility("default"))) char *
cxx_demangle(const char *name, char *buffer, size_t *size, int *status) __asm__("__cxa_demangle");

void lw_symbol_print(const char *symbol, FILE *out)
{
    /* It would also take "f" or "i" for the name of a type. */
    char *plain =
        cxx_demangle && !strncmp(symbol, "_Z", 2) ? cxx_demangle(symbol, NULL, NULL, NULL) : NULL;
    (void)fputs(plain ? plain : symbol, out);
    free(plain);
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
        if (length > LW_FUNCTION_NAME_BYTES)
            plain[lw_utf8_cut(plain, LW_FUNCTION_NAME_BYTES)] = '\0';
        size_t size = (size_t)(lw_text_escape(escaped, plain) - escaped) + 1;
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
