/* Names and source lines of addresses in this process, with the functions that were inlined. */
#include "check/stack.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdlib.h>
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

/* False if the code has no debugging information. */
static bool print_source(Dwfl_Module *module, Dwarf_Addr address, FILE *out)
{
    Dwarf_Addr bias = 0;
    Dwarf_Die *unit = unit_at(module, address, &bias);
    Dwarf_Line *place = unit ? dwarf_getsrc_die(unit, address - bias) : NULL;
    Dwarf_Files *files = NULL;
    Dwarf_Die *innermost = NULL;
    if (!place || dwarf_getsrcfiles(unit, &files, NULL) != 0 ||
        dwarf_getscopes(unit, address - bias, &innermost) <= 0)
        return false;
    /* Those are the scopes of the source. These are the scopes of the code, after inlining. */
    Dwarf_Die *scopes = NULL;
    int count = dwarf_getscopes_die(innermost, &scopes);
    const char *file = dwarf_linesrc(place, NULL, NULL);
    int line = 0;
    (void)dwarf_lineno(place, &line);
    bool printed = false;
    for (int i = 0; i < count; i++) {
        int tag = dwarf_tag(&scopes[i]);
        if (tag != DW_TAG_subprogram && tag != DW_TAG_inlined_subroutine)
            continue;
        const char *name = dwarf_diename(&scopes[i]);
        (void)fprintf(out, "in %s (%s:%d)\n", name ? name : "?", without_folder(file), line);
        printed = true;
        if (tag == DW_TAG_subprogram)
            break;
        file = dwarf_filesrc(files, number_in(&scopes[i], DW_AT_call_file), NULL, NULL);
        line = (int)number_in(&scopes[i], DW_AT_call_line);
    }
    free(scopes);
    free(innermost);
    return printed;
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
