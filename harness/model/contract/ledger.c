#include "subject/stand_in.h"

#include "ledger.h"

#include <string.h>

struct record {
    /* Stands for what the producer wrote before the push. */
    alignas(POINTER_ALIGNMENT) uint64_t contents;
    entry_set earlier;
    bool offered, pushed, popped;
    bool overtaken; /* why it must be gone: by that entry, or else by an empty answer */
    struct entry_name overtaker;
};

static struct {
    lw_order order;
    unsigned most_each, made[MOST_ACTORS], waiting;
    struct record *records;
    entry_set gone;
} ledger;

void model_entries_add(entry_set *set, entry_set more)
{
    for (unsigned actor = 0; actor < MOST_ACTORS; actor++)
        if (set->count[actor] < more.count[actor])
            set->count[actor] = more.count[actor];
}

static struct record *record_of(struct entry_name name)
{
    return &ledger.records[name.number * MOST_ACTORS + name.actor];
}

void model_ledger_open(lw_order order, unsigned most_entries_each)
{
    ledger.order = order;
    ledger.most_each = most_entries_each;
    ledger.records = model_alloc(sizeof(struct record) * MOST_ACTORS * most_entries_each,
                                 alignof(struct record), NULL);
}

struct entry_name model_ledger_offer(unsigned actor, unsigned count, entry_set known)
{
    struct entry_name first = {actor, ledger.made[actor]};
    for (struct entry_name name = first; name.number < first.number + count; name.number++) {
        struct record *record = record_of(name);
        model_access(&record->contents, sizeof record->contents, true, NULL);
        known.count[actor] = (uint16_t)name.number;
        record->earlier = known;
        record->offered = true;
    }
    return first;
}

void model_ledger_settle(struct entry_name first, unsigned count, unsigned taken, entry_set *known)
{
    for (unsigned i = 0; i < count; i++) {
        struct record *record = record_of((struct entry_name){first.actor, first.number + i});
        record->offered = record->pushed = i < taken;
        if (record->popped && !record->pushed)
            model_fault(NULL,
                        "false refusal: entry %u.%u was popped, but its push says it was full",
                        first.actor, first.number + i);
        ledger.waiting += record->pushed && !record->popped;
    }
    ledger.made[first.actor] += taken;
    known->count[first.actor] = (uint16_t)ledger.made[first.actor];
}

/* The first entry has no bit set, and the next has a word with all of them. */
lw_entry model_ledger_entry(struct entry_name name)
{
    uint64_t index = record_of(name) - ledger.records;
    return (lw_entry){{-index, index * 0x9e3779b97f4a7c15, index << 48 | index}};
}

void *model_ledger_pointer(struct entry_name name)
{
    return record_of(name);
}

static bool find(uint64_t index, struct entry_name *name)
{
    *name = (struct entry_name){index % MOST_ACTORS, (unsigned)(index / MOST_ACTORS)};
    return index / MOST_ACTORS < ledger.most_each;
}

struct entry_name model_ledger_read_entry(const lw_entry *entry)
{
    struct entry_name name;
    bool found = find(-entry->word[0], &name);
    lw_entry whole = found ? model_ledger_entry(name) : (lw_entry){{0}};
    if (!found || memcmp(entry, &whole, sizeof whole) != 0)
        model_fault(NULL, "garbled entry: a pop returned words that were not pushed together");
    return name;
}

struct entry_name model_ledger_read_pointer(const void *pointer)
{
    struct entry_name name;
    uintptr_t offset = (uintptr_t)pointer - (uintptr_t)ledger.records;
    if (offset % sizeof(struct record) || !find(offset / sizeof(struct record), &name))
        model_fault(NULL, "garbled entry: a pop returned %p, which was never pushed", pointer);
    return name;
}

entry_set model_ledger_gone(void)
{
    return ledger.gone;
}

static void mark_gone(entry_set entries, const struct entry_name *overtaker)
{
    for (unsigned actor = 0; actor < MOST_ACTORS; actor++) {
        for (uint16_t *gone = &ledger.gone.count[actor]; *gone < entries.count[actor]; ++*gone) {
            struct record *record = record_of((struct entry_name){actor, *gone});
            record->overtaken = overtaker != NULL;
            if (overtaker)
                record->overtaker = *overtaker;
        }
    }
}

static void judge(struct entry_name name, entry_set gone)
{
    const struct record *record = record_of(name);
    if (!record->offered)
        model_fault(NULL, "invented entry: a pop returned %u.%u, which no push has put in",
                    name.actor, name.number);
    if (record->popped)
        model_fault(NULL, "repeated entry: %u.%u was popped twice", name.actor, name.number);
    if (!model_is_published(&record->contents))
        model_fault(NULL,
                    "data race: the push of entry %u.%u does not happen before its pop, so the "
                    "consumer may not see what the producer wrote",
                    name.actor, name.number);
    if (name.number >= gone.count[name.actor])
        return;
    if (record->overtaken)
        model_fault(NULL, "reordered entry: %u.%u was pushed before %u.%u, but popped after it",
                    name.actor, name.number, record->overtaker.actor, record->overtaker.number);
    model_fault(NULL,
                "false empty: a pop that came after the push of entry %u.%u answered "
                "LW_POP_EMPTY, and a later pop returned that entry",
                name.actor, name.number);
}

void model_ledger_pop(struct entry_name name, entry_set *gone, entry_set *known)
{
    judge(name, *gone);
    struct record *record = record_of(name);
    record->popped = true;
    ledger.waiting -= record->pushed;
    model_entries_add(known, record->earlier);

    entry_set ahead = {.bits = 0};
    if (ledger.order == LW_ORDER_FIFO)
        ahead = record->earlier;
    else if (ledger.order == LW_ORDER_PER_PRODUCER)
        ahead.count[name.actor] = (uint16_t)name.number;
    mark_gone(ahead, &name);
    model_entries_add(gone, ahead);
}

void model_ledger_empty(entry_set known)
{
    mark_gone(known, NULL);
}

unsigned model_ledger_waiting(void)
{
    return ledger.waiting;
}

void model_ledger_expect_none_waiting(void)
{
    for (unsigned actor = 0; ledger.waiting && actor < MOST_ACTORS; actor++)
        for (unsigned number = 0; number < ledger.made[actor]; number++)
            if (!record_of((struct entry_name){actor, number})->popped)
                model_fault(NULL,
                            "lost entry: %u.%u was pushed and never popped, yet the queue is empty",
                            actor, number);
}
