/* From the subject's addresses to its source, by its debugging information. */
#include "engine.h"

#include <climits>
#include <cstdlib>
#include <cstring>
#include <dwarf.h>
#include <elfutils/libdwfl.h>

namespace model
{
namespace
{

const char *source_root = "";

/* NULL if it cannot be read. */
Dwfl_Module *subject_module()
{
    static Dwfl_Callbacks callbacks;
    static Dwfl_Module *module;
    if (!callbacks.find_debuginfo) {
        callbacks.find_debuginfo = dwfl_build_id_find_debuginfo;
        if (Dwfl *dwfl = dwfl_begin(&callbacks)) {
            module = dwfl_report_elf(dwfl, "subject", subject.path, -1, subject.base, true);
            (void)dwfl_report_end(dwfl, nullptr, nullptr);
        }
    }
    return module;
}

void set_line(Place &place, const char *file, int line)
{
    place.file = file;
    place.line = line;
    place.in_standard_library =
        file && (strstr(file, "/include/c++/") || strstr(file, "/lib/gcc/") ||
                 strstr(file, "/lib/clang/") || strstr(file, "/usr/include/x86_64-linux-gnu/c++/"));
}

Dwarf_Word number_in(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    (void)dwarf_formudata(dwarf_attr(entry, name, &attribute), &number);
    return number;
}

/* Visits the functions around address, innermost first. False if there is none under parent. */
bool look_outward(Dwarf_Die *parent, Dwarf_Addr address, Dwarf_Files *files, Place &place)
{
    Dwarf_Die entry;
    for (int end = dwarf_child(parent, &entry); !end; end = dwarf_siblingof(&entry, &entry)) {
        int tag = dwarf_tag(&entry);
        bool inlined = tag == DW_TAG_inlined_subroutine;
        bool around = (inlined || tag == DW_TAG_subprogram) && dwarf_haspc(&entry, address) == 1;
        bool below = (around || !inlined) && look_outward(&entry, address, files, place);
        if (around && inlined && place.in_standard_library)
            set_line(place,
                     dwarf_filesrc(files, number_in(&entry, DW_AT_call_file), nullptr, nullptr),
                     static_cast<int>(number_in(&entry, DW_AT_call_line)));
        else if (around && !place.function)
            place.function = dwarf_diename(&entry);
        if (around || below)
            return true;
    }
    return false;
}

} // namespace

void set_source_root(const char *folder)
{
    source_root = folder;
}

const char *relative(const char *path)
{
    size_t length = strlen(source_root);
    if (length && strncmp(path, source_root, length) == 0 && path[length] == '/')
        path += length + 1;
    while (strncmp(path, "./", 2) == 0)
        path += 2;

    /* "a/b/../c" is "a/c". */
    static char plain[PATH_MAX];
    (void)snprintf(plain, sizeof plain, "%s", path);
    for (char *from = plain, *up = nullptr; (up = strstr(from, "/../"));) {
        char *folder = up;
        while (folder > plain && folder[-1] != '/')
            folder--;
        bool removable = folder < up && *folder != '.';
        if (removable)
            memmove(folder, up + 4, strlen(up + 4) + 1);
        from = removable ? plain : up + 1;
    }
    return plain;
}

Place place_of(const void *caller)
{
    Place place = {};
    Dwfl_Module *module = caller ? subject_module() : nullptr;
    Dwarf_Addr bias = 0;
    /* Each unit is asked, since clang writes no index of addresses. */
    for (Dwarf_Die *unit = nullptr; module && (unit = dwfl_module_nextcu(module, unit, &bias));) {
        Dwarf_Addr address = reinterpret_cast<uintptr_t>(caller) - 1 - bias;
        Dwarf_Line *line =
            dwarf_haspc(unit, address) == 1 ? dwarf_getsrc_die(unit, address) : nullptr;
        Dwarf_Files *files = nullptr;
        int number = 0;
        if (!line || dwarf_lineno(line, &number) != 0 ||
            dwarf_getsrcfiles(unit, &files, nullptr) != 0)
            continue;
        set_line(place, dwarf_linesrc(line, nullptr, nullptr), number);
        look_outward(unit, address, files, place);
        break;
    }
    return place;
}

const char *variable_at(uintptr_t address, size_t *offset)
{
    GElf_Sym symbol;
    GElf_Off into = 0;
    Dwfl_Module *module = subject_module();
    const char *name =
        module ? dwfl_module_addrinfo(module, address, &into, &symbol, nullptr, nullptr, nullptr)
               : nullptr;
    *offset = into;
    return name && into < symbol.st_size ? name : nullptr;
}

void print_source(FILE *out, int indent, const char *file, int line)
{
    FILE *source = fopen(file, "re");
    if (!source)
        return;
    char *text = nullptr;
    size_t size = 0;
    int number = 0;
    while (number < line && getline(&text, &size, source) > 0)
        number++;
    if (number && number == line) {
        const char *start = text + strspn(text, " \t");
        (void)fprintf(out, "%*s%.*s\n", indent, "", static_cast<int>(strcspn(start, "\r\n")),
                      start);
    }
    free(text);
    (void)fclose(source);
}

} // namespace model
