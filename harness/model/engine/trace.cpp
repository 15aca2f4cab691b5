/* A failing execution, for a person. It is recorded when it is run again, and only then. */
#include "engine.h"

#include <algorithm>
#include <cinttypes>
#include <cstdarg>
#include <cstring>

namespace model
{
namespace
{

/* Of each thread, so that a busy one does not push out the others' last steps. */
constexpr size_t kept = 150;
/* The most steps in one turn of a loop that is shown only once. */
constexpr size_t longest_loop = 16;

struct Record {
    size_t order;
    unsigned thread;
    Event event;
    int ordering; /* in force at the site */
    char note[96];
    uint64_t repeats; /* later steps of its thread that only went round a loop again */
};

Record records[MODEL_THREADS][kept];
size_t counts[MODEL_THREADS], total;

struct Culprit {
    unsigned thread;
    const char *deed;
    const void *caller;
    const model_site *site;
} culprits[MODEL_THREADS + 1];
size_t culprit_count;

Record &back(unsigned thread, size_t steps)
{
    return records[thread][(counts[thread] - 1 - steps) % kept];
}

bool alike(const Record &a, const Record &b)
{
    return a.event.action == b.event.action && a.event.site == b.event.site &&
           a.event.object == b.event.object && a.event.value == b.event.value &&
           a.event.caller == b.event.caller && strcmp(a.note, b.note) == 0;
}

/* If the thread's last steps are the same as those just before, drops them. */
void fold_loop(unsigned thread)
{
    for (size_t length = 1; length <= std::min(longest_loop, counts[thread] / 2); length++) {
        size_t same = 0;
        uint64_t steps = 0;
        for (; same < length && alike(back(thread, same), back(thread, same + length)); same++)
            steps += 1 + back(thread, same).repeats;
        if (same == length) {
            counts[thread] -= length;
            back(thread, 0).repeats += steps;
            return;
        }
    }
}

void add(const Event &event, const char *note)
{
    unsigned thread = model_self();
    int ordering = event.site ? event.site->order & ~run->removed[index_of(event.site)] : 0;
    Record &added = records[thread][counts[thread]++ % kept];
    added = {total++, thread, event, ordering, "", 0};
    (void)snprintf(added.note, sizeof added.note, "%s", note);
    fold_loop(thread);
}

struct Text {
    char letters[96];
};

/* "b3+16" in the third block allocated, or a variable's name; empty for any other address. */
Text name_of(uintptr_t address)
{
    Text name = {};
    size_t offset = 0;
    if (size_t block = block_number(address, &offset))
        (void)snprintf(name.letters, sizeof name, "b%zu+%zu", block, offset);
    else if (const char *variable = variable_at(address, &offset))
        (void)snprintf(name.letters, sizeof name, "%.60s+%zu", variable, offset);
    return name;
}

Text word_text(uint64_t word)
{
    Text text = {};
    Text name = name_of(word);
    if (name.letters[0])
        (void)snprintf(text.letters, sizeof text, "&%.90s", name.letters);
    else
        (void)snprintf(text.letters, sizeof text, word < 65536 ? "%" PRIu64 : "%#" PRIx64, word);
    return text;
}

/* "b3+16 = 7" */
Text object_text(const Event &event)
{
    Text text = name_of(reinterpret_cast<uintptr_t>(event.object));
    if (event.object && !text.letters[0])
        (void)snprintf(text.letters, sizeof text, "%p", event.object);
    for (size_t at = 0; at < event.size; at += 8) {
        size_t used = strlen(text.letters);
        (void)snprintf(text.letters + used, sizeof text - used, "%s%.40s",
                       at     ? ", "
                       : used ? " = "
                              : "",
                       word_text(static_cast<uint64_t>(event.value >> 8 * at)).letters);
    }
    return text;
}

Place place_at(const model_site *site, const void *caller)
{
    return site ? Place{site->file, nullptr, site->line, false} : place_of(caller);
}

void print_record(FILE *out, const Record &record)
{
    const Event &event = record.event;
    (void)fprintf(out, "  thread %u ", shown(record.thread));
    Place place = place_at(event.site, event.caller);
    if (!event.action)
        (void)fprintf(out, "%s\n", record.note);
    else if (place.file)
        (void)fprintf(out, "  %-14s %-7s %-30s %s:%d\n", event.action,
                      event.site ? order_name(record.ordering) : "", object_text(event).letters,
                      relative(place.file), place.line);
    else
        (void)fprintf(out, "  %-22s %s\n", event.action, object_text(event).letters);
    if (record.repeats)
        (void)fprintf(out, "  thread %u   (and the same again, for %" PRIu64 " more step%s)\n",
                      shown(record.thread), record.repeats, record.repeats == 1 ? "" : "s");
}

void print_culprit(FILE *out, const Culprit &culprit)
{
    Place place = place_at(culprit.site, culprit.caller);
    (void)fprintf(out, "  thread %u %s ", shown(culprit.thread), culprit.deed);
    if (!place.file) {
        (void)fputs("outside the source that is checked\n", out);
        return;
    }
    (void)fprintf(out, "at %s:%d%s%s\n", relative(place.file), place.line,
                  place.function ? ", in " : "", place.function ? place.function : "");
    print_source(out, 6, place.file, place.line);
}

} // namespace

void record(const Event &event)
{
    if (!event.site || event.site->file)
        add(event, "");
}

void blame(unsigned thread, const char *deed, const void *caller)
{
    if (culprit_count < std::size(culprits))
        culprits[culprit_count++] = {thread, deed, caller, nullptr};
}

void blame_last_step(unsigned thread, const char *deed)
{
    for (size_t steps = 0; steps < std::min(counts[thread], kept - longest_loop); steps++) {
        const Event &event = back(thread, steps).event;
        if ((event.site || event.caller) && culprit_count < std::size(culprits)) {
            culprits[culprit_count++] = {thread, deed, event.caller, event.site};
            return;
        }
    }
}

void print_trace(FILE *out)
{
    static const Record *all[MODEL_THREADS * kept];
    size_t count = 0;
    for (unsigned thread = 0; thread < MODEL_THREADS; thread++) {
        /* Folding a loop may have cost the oldest records. */
        size_t whole = std::min(counts[thread], kept - longest_loop);
        if (whole < counts[thread])
            (void)fprintf(out, "  thread %u (its first %zu steps are not shown)\n", shown(thread),
                          counts[thread] - whole);
        for (size_t steps = 0; steps < whole; steps++)
            all[count++] = &back(thread, steps);
    }
    std::sort(all, all + count,
              [](const Record *a, const Record *b) { return a->order < b->order; });
    for (size_t i = 0; i < count; i++)
        print_record(out, *all[i]);
    (void)fprintf(out, "\n%s\n", run->failure);
    for (size_t i = 0; i < culprit_count; i++)
        print_culprit(out, culprits[i]);
}

} // namespace model

using namespace model;

void model_note(const char *format, ...) // NOLINT(cert-dcl50-cpp)
{
    if (!executing || !run->tracing)
        return;
    char note[sizeof Record::note];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(note, sizeof note, format, arguments);
    va_end(arguments);
    add({}, note);
}

void model_event(const char *action, const void *object, const void *caller)
{
    if (executing)
        trace({action, nullptr, object, 0, 0, caller});
}
