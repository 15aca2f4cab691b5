/* The places where orderings are named. Those of code compiled without the shim are found from
 * return addresses, and kept in shared memory so that every later run numbers them alike. */
#include "engine.h"

#include <cstdlib>
#include <cstring>

namespace model
{
namespace
{

constexpr size_t most_found = 2048;
constexpr size_t call_slots = size_t{1} << 15;
constexpr int most_frames = 16;

/* Inlining gives one site many calls. */
struct Call {
    const void *caller;
    int purpose;           /* the use and the ordering */
    const FoundSite *site; /* NULL inside the standard library */
};

struct Table {
    size_t site_count, call_count;
    FoundSite sites[most_found];
    Call calls[call_slots];
} * table;

const FoundSite *as_found(const model_site *site)
{
    bool listed = site >= subject.first_site && site < subject.end_site;
    return listed ? nullptr : reinterpret_cast<const FoundSite *>(site);
}

const FoundSite *site_for(const Place &place, const void *caller, model_use use, int order)
{
    const char *file = place.file ? place.file : "?";
    for (const FoundSite *found = table->sites; found < table->sites + table->site_count; found++)
        if (found->site.line == place.line && found->site.order == order && found->use == use &&
            strcmp(found->file, file) == 0)
            return found;
    if (table->site_count == most_found)
        fail(End::unsupported, "more than %zu orderings", most_found);
    FoundSite *found = &table->sites[table->site_count++];
    *found = {{found->file, place.line, order}, use, caller, ""};
    (void)snprintf(found->file, sizeof found->file, "%s", file);
    return found;
}

const Call &call_from(const void *caller, model_use use, int order)
{
    int purpose = use << 3 | order;
    size_t slot = reinterpret_cast<uintptr_t>(caller) % call_slots;
    for (; table->calls[slot].caller; slot = (slot + 1) % call_slots)
        if (table->calls[slot].caller == caller && table->calls[slot].purpose == purpose)
            return table->calls[slot];
    if (++table->call_count > call_slots / 2)
        fail(End::unsupported, "more than %zu atomic operations in the code", call_slots / 2);
    Place place = place_of(caller);
    return table->calls[slot] = {caller, purpose,
                                 place.in_standard_library ? nullptr
                                                           : site_for(place, caller, use, order)};
}

} // namespace

void prepare_sites()
{
    if (static_cast<size_t>(subject.end_site - subject.first_site) > most_sites - most_found) {
        (void)fputs("model: no room for the list of orderings\n", stderr);
        exit(EXIT_FAILURE);
    }
    table = static_cast<Table *>(share(sizeof *table));
}

std::vector<const FoundSite *> found_sites()
{
    std::vector<const FoundSite *> sites(table->site_count);
    for (size_t i = 0; i < sites.size(); i++)
        sites[i] = &table->sites[i];
    return sites;
}

size_t index_of(const model_site *site)
{
    const FoundSite *found = as_found(site);
    return found ? most_sites - 1 - (found - table->sites) : site - subject.first_site;
}

const void *caller_at(const model_site *site, const void *otherwise)
{
    const FoundSite *found = as_found(site);
    return found ? found->caller : otherwise;
}

const char *order_name(int order)
{
    static const char *const names[] = {"relaxed", "acquire", "release", "acq_rel"};
    return order & MODEL_TOTAL ? "seq_cst" : names[order];
}

} // namespace model

using namespace model;

const model_site *model_site_at(const void *frame, model_use use, int order)
{
    if (!executing)
        return nullptr;
    /* A frame holds the caller's frame, and then the return address. */
    const auto *words = static_cast<const void *const *>(frame);
    const void *innermost = words[1];
    for (int depth = 0; depth < most_frames; depth++) {
        if (const FoundSite *found = call_from(words[1], use, order).site)
            return &found->site;
        words = static_cast<const void *const *>(words[0]);
    }
    return &site_for({}, innermost, use, order)->site;
}
