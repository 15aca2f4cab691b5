/* What has become of each entry, and the judge of each pop. The model sees none of it, so it orders
 * nothing.
 *
 * Each actor knows of the entries whose push happens before its present step. When its pop finds
 * the queue empty, or any pop takes an entry that was pushed after others, those must be gone: no
 * pop that begins later may return one. */
#ifndef HARNESS_MODEL_LEDGER_H
#define HARNESS_MODEL_LEDGER_H

#include <laneway/backend.h>

enum { MOST_ACTORS = 4, POINTER_ALIGNMENT = 32 /* as backend.h promises */ };

/* Of each actor's entries, the first so many. */
typedef union entry_set {
    uint16_t count[MOST_ACTORS];
    uint64_t bits;
} entry_set;

void model_entries_add(entry_set *set, entry_set more);

/* An actor's entries are numbered from 0, and shown as "actor.number". */
struct entry_name {
    unsigned actor, number;
};

void model_ledger_open(lw_order order, unsigned most_entries_each);

/* Begins the push of actor's next count entries, after those known. Returns the first. */
struct entry_name model_ledger_offer(unsigned actor, unsigned count, entry_set known);
/* Ends it, with the first taken of them inside the queue. */
void model_ledger_settle(struct entry_name first, unsigned count, unsigned taken, entry_set *known);

/* What the queue carries for an entry, and back. Anything else is a fault. */
lw_entry model_ledger_entry(struct entry_name name);
void *model_ledger_pointer(struct entry_name name);
struct entry_name model_ledger_read_entry(const lw_entry *entry);
struct entry_name model_ledger_read_pointer(const void *pointer);

/* Call as a pop begins, and give the answer to model_ledger_pop for each entry that it returns. */
entry_set model_ledger_gone(void);
void model_ledger_pop(struct entry_name name, entry_set *gone, entry_set *known);
void model_ledger_empty(entry_set known);

/* Entries whose push has returned and whose pop has not. */
unsigned model_ledger_waiting(void);
/* Call with no push or pop under way, once a pop has found the queue empty. */
void model_ledger_expect_none_waiting(void);

#endif
