/* The fetch-and-add bound of Yang and Mellor-Crummey (PPoPP 2016): the least that any queue must do
 * if each call takes a ticket from a shared counter. */
#include "queue/item.h"
#include "queue/subject.h"

#include <stdlib.h>

struct tickets {
    alignas(LW_CACHE_LINE) LW_ATOMIC(uint64_t) tail;
    alignas(LW_CACHE_LINE) LW_ATOMIC(uint64_t) head;
};

static void *make_tickets(const lw_queue_setup *setup)
{
    (void)setup;
    return lw_lines_alloc(sizeof(struct tickets));
}

static bool count_word_in(void *self, void *pointer)
{
    (void)pointer;
    lw_fetch_add(&((struct tickets *)self)->tail, 1, LW_RELAXED);
    return true;
}

static lw_pop count_word_out(void *self, void **pointer)
{
    lw_fetch_add(&((struct tickets *)self)->head, 1, LW_RELAXED);
    *pointer = word_for(0, 1, false);
    return LW_POP_ENTRY;
}

static bool count_entry_in(void *self, const lw_entry *entry)
{
    (void)entry;
    return count_word_in(self, NULL);
}

static lw_pop count_entry_out(void *self, lw_entry *entry)
{
    void *word;
    *entry = blank_entry(0);
    return count_word_out(self, &word);
}

const lw_queue_backend faa_bound = {
    .name = "faa",
    .summary = "one fetch-and-add a call: a bound, not a queue",
    .progress = LW_PROGRESS_LOCK_FREE,
    .create_with = make_tickets,
    .destroy = free,
    .push = count_entry_in,
    .pop = count_entry_out,
    .push_pointer = count_word_in,
    .pop_pointer = count_word_out,
};
