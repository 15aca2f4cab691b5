/* Names and source lines of addresses in this process, with the functions that were inlined. */
#include "check/stack.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <inttypes.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

static const char *without_folder(const char *path)
{
    const char *slash = path ? strrchr(path, '/') : NULL;
    return slash ? slash + 1 : path ? path : "?";
}

/* By a search, since clang writes no index of addresses. */
static Dwarf_Die *unit_at(Dwfl_Module *module, Dwarf_Addr address, Dwarf_Addr *bias)
{
    Dwarf_Die *unit = NULL;
    while ((unit = dwfl_module_nextcu(module, unit, bias)) &&
           dwarf_haspc(unit, address - *bias) <= 0)
        ;
    return unit;
}

static Dwarf_Word number_in(Dwarf_Die *scope, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    (void)dwarf_formudata(dwarf_attr(scope, name, &attribute), &number);
    return number;
}

struct place {
    Dwarf_Addr address;
    Dwarf_Files *files;
    const char *file; /* with line, in the next function to be printed */
    int line;
    bool printed;
};

/* Innermost first. Returns true once it has reached the function that was not inlined. Every scope
 * is searched, as dwarf_getscopes would miss a lambda, whose entry is inside another function's. */
static bool print_functions(Dwarf_Die *scope, struct place *place, FILE *out)
{
    Dwarf_Die child;
    for (int end = dwarf_child(scope, &child); !end; end = dwarf_siblingof(&child, &child))
        if (print_functions(&child, place, out))
            return true;
    int tag = dwarf_tag(scope);
    if ((tag != DW_TAG_subprogram && tag != DW_TAG_inlined_subroutine) ||
        dwarf_haspc(scope, place->address) <= 0)
        return false;
    const char *name = dwarf_diename(scope);
    name = name ? name : "?";
    int without_template = (int)strcspn(name, "<");
    (void)fprintf(out, "in %.*s (%s:%d)\n", without_template, name, without_folder(place->file),
                  place->line);
    place->printed = true;
    place->file = dwarf_filesrc(place->files, number_in(scope, DW_AT_call_file), NULL, NULL);
    place->line = (int)number_in(scope, DW_AT_call_line);
    return tag == DW_TAG_subprogram;
}

/* False if the code has no debugging information. */
static bool print_source(Dwfl_Module *module, Dwarf_Addr address, FILE *out)
{
    Dwarf_Addr bias = 0;
    Dwarf_Die *unit = unit_at(module, address, &bias);
    struct place place = {.address = address - bias};
    Dwarf_Line *line = unit ? dwarf_getsrc_die(unit, place.address) : NULL;
    if (!line || dwarf_getsrcfiles(unit, &place.files, NULL) != 0)
        return false;
    place.file = dwarf_linesrc(line, NULL, NULL);
    (void)dwarf_lineno(line, &place.line);
    (void)print_functions(unit, &place, out);
    return place.printed;
}

static void print_symbol(Dwfl_Module *module, Dwarf_Addr address, FILE *out)
{
    Dwarf_Addr base = 0;
    const char *path = dwfl_module_info(module, NULL, &base, NULL, NULL, NULL, NULL, NULL);
    const char *name = dwfl_module_addrname(module, address);
    (void)fprintf(out, "in %s (%s+%#" PRIx64 ")\n", name ? name : "?", without_folder(path),
                  address - base);
}

void symbols_print(const uintptr_t *frames, unsigned count, FILE *out)
{
    /* By build ID only: libdw's standard search may go to the network. */
    static const Dwfl_Callbacks files = {.find_elf = dwfl_linux_proc_find_elf,
                                         .find_debuginfo = dwfl_build_id_find_debuginfo};
    Dwfl *dwfl = dwfl_begin(&files);
    bool readable = dwfl && dwfl_linux_proc_report(dwfl, getpid()) == 0 &&
                    dwfl_report_end(dwfl, NULL, NULL) == 0;
    for (unsigned i = 0; i < count; i++) {
        Dwfl_Module *module = readable ? dwfl_addrmodule(dwfl, frames[i]) : NULL;
        if (!module)
            (void)fprintf(out, "in %#" PRIxPTR "\n", frames[i]);
        else if (!print_source(module, frames[i], out))
            print_symbol(module, frames[i], out);
    }
    dwfl_end(dwfl);
}
