/* The step-over ring: a lock-free FIFO whose consumers step over a producer that has stopped
 * halfway, instead of waiting for it. docs/backends.md has the longer argument and the credits.
 *
 * Tickets number the places in line, and ticket t lives in cell t mod N. A producer claims a span
 * of one or more tickets by stamping the span's first cell WRITING, fills the cells, and publishes
 * them all by turning that stamp READY. What keeps this right:
 *
 * - Spans are claimed in order, with no gaps: producers walk from the start of one to the next.
 * - Ticket t is claimed only once head has passed t - N. A consumer copies an entry before it moves
 *   head, and throws the copy away if it loses that race, so it never holds a cell.
 * - A consumer turns WRITING into HELD only when a later span is READY. So a push is undone only
 *   because another has completed.
 * - A HELD span is left to its producer, lap after lap, until that producer marks it SKIPPED. Each
 *   lap restamps it, so that consumers can tell it from the end of the queue.
 * - Held cells waste tickets, up to one for each entry inside. So N is at least twice that many. */
#include <laneway/backend.h>

#include "backoff.h"
#include "payload.h"
#include "sizes.h"

/* A stamp is ticket | span | tag. Tickets count in steps of TICKET, so they wrap with the word. */
enum {
    READY = 0,   /* holds an entry, or did: a zeroed cell is one that was used a lap ago */
    WRITING = 1, /* its producer is inside */
    HELD = 2,    /* stepped over, and its producer is still inside */
    SKIPPED = 3, /* stepped over, and its producer has left */
    TAG_MASK = 3,
    SPAN_SHIFT = 2, /* the span's length, less one */
    LONGEST_SPAN = 64,
    TICKET = LONGEST_SPAN << SPAN_SHIFT
};

/* For a producer to finish before it is stepped over. */
enum { PATIENCE_NS = 500 };

/* A glance lasts for two or three calls of a thread that does nothing else. */
enum { GLANCES_IN_A_WAIT = 16 };

/* A consumer read each cell last, and a compare-and-set would wait out the whole miss. Asked for
 * any earlier, the line is taken back by the read-ahead of a consumer that is close behind. */
enum { PREFETCH_BYTES = 224 };

enum { PAGE_BYTES = 4096, MOST_PAGES_AHEAD = 16 };

struct cell {
    LW_ATOMIC(uint64_t) stamp;
    LW_ATOMIC(uint64_t) word[]; /* an entry or a pointer: as many as the ring's width */
};

struct ring {
    /* Fixed. */
    uint64_t lap; /* N tickets */
    char *cells;
    uint64_t backoff_ns;
    size_t width; /* the usual paths are given it as a constant */

    /* Written by producers. Either may fall back when a slow producer stores an old value. */
    alignas(LW_CACHE_LINE)
        LW_ATOMIC(uint64_t) tail; /* a span's start, with all before it claimed */
    LW_ATOMIC(uint64_t) limit;    /* at most head + lap */

    /* Written by consumers. */
    alignas(LW_CACHE_LINE) LW_ATOMIC(uint64_t) head; /* the next ticket to pop */
};

static inline uint64_t ticket_of(uint64_t stamp)
{
    return stamp & ~(uint64_t)(TICKET - 1);
}

static inline uint64_t tag_of(uint64_t stamp)
{
    return stamp & TAG_MASK;
}

static inline uint64_t with_tag(uint64_t stamp, uint64_t tag)
{
    return (stamp & ~(uint64_t)TAG_MASK) | tag;
}

/* The ticket that follows the stamp's span. */
static inline uint64_t end_of(uint64_t stamp)
{
    return ticket_of(stamp) + (stamp % TICKET >> SPAN_SHIFT) * TICKET + TICKET;
}

static inline size_t cell_size(size_t width)
{
    return sizeof(struct cell) + width * sizeof(uint64_t);
}

static inline struct cell *cell_at(const struct ring *ring, uint64_t ticket, size_t width)
{
    return (struct cell *)&ring->cells[(ticket & (ring->lap - 1)) / TICKET * cell_size(width)];
}

/* Every load of a stamp is acquire and every change to a span's first stamp is release. That hands
 * over the payload, and whoever sees a claim also sees all the claims before it. A producer's load
 * also puts a skipped producer's writes before its own. Unmodelled: in the model, writes to a word
 * land in the order in which they ran. */
static inline uint64_t stamp_at(const struct ring *ring, uint64_t ticket, size_t width)
{
    return lw_load(&cell_at(ring, ticket, width)->stamp, LW_ACQUIRE);
}

static inline bool restamp(struct cell *cell, uint64_t from, uint64_t to)
{
    return lw_cas(&cell->stamp, &from, to, LW_RELEASE, LW_RELAXED);
}

/* After losing the race for a ticket at the head or the tail. A winner that goes no further during
 * a glance is doing other work between its calls, and needs nobody to make way. */
static void make_way(struct ring *ring, LW_ATOMIC(uint64_t) *end, uint64_t lost,
                     unsigned earlier_losses)
{
    if (ring->backoff_ns && !earlier_losses) {
        lw_spin(ring->backoff_ns / GLANCES_IN_A_WAIT);
        if (!before(lost + TICKET, lw_load(end, LW_RELAXED)))
            return;
    }
    stand_back(ring->backoff_ns, earlier_losses);
}

/* Pushing */

static inline void fill(struct cell *cell, const payload_word *item, size_t width)
{
    lw_store(&cell->word[0], item[0], LW_RELAXED);
    if (width == ENTRY_WORDS) {
        lw_store(&cell->word[1], item[1], LW_RELAXED);
        lw_store(&cell->word[2], item[2], LW_RELAXED);
    }
}

/* On the first lap, faults in the pages from this ticket on, and returns the ticket after them. One
 * at a time they would delay a post in every 128, and each twice, since a consumer reads first. */
static uint64_t touch_ahead(struct ring *ring, uint64_t ticket)
{
    uint64_t page = PAGE_BYTES / cell_size(ring->width) * TICKET;
    uint64_t used = ticket - ring->lap;
    uint64_t end = ticket + LONGEST_SPAN * TICKET +
                   (used < MOST_PAGES_AHEAD * page ? used : MOST_PAGES_AHEAD * page);
    for (uint64_t next = ticket + page; before(next, end + page) && before(next, 2 * ring->lap);
         next += page)
        lw_fetch_add(&cell_at(ring, next, ring->width)->stamp, 0, LW_RELAXED);
    return end;
}

/* How many of the wanted tickets, from this one on, have cells that consumers are done with. */
static inline size_t room_at(struct ring *ring, uint64_t ticket, size_t wanted)
{
    /* Acquire, twice: pairs with advance(), directly or through the release below, so that the last
     * lap's entries were copied out before we overwrite them. Unmodelled: no load in the model
     * reads a store that has yet to run. */
    uint64_t limit = lw_load(&ring->limit, LW_ACQUIRE);
    if (lw_likely(!before(limit, ticket + wanted * TICKET)))
        return wanted;
    limit = lw_load(&ring->head, LW_ACQUIRE) + ring->lap;
    if (ticket - ring->lap < ring->lap) {
        uint64_t touched = touch_ahead(ring, ticket);
        limit = before(touched, limit) ? touched : limit;
    }
    lw_store(&ring->limit, limit, LW_RELEASE);
    if (!before(limit, ticket + wanted * TICKET))
        return wanted;
    return before(ticket, limit) ? (limit - ticket) / TICKET : 0;
}

/* Gives a held span back. Other producers may be restamping it meanwhile. */
static inline void leave(struct cell *first)
{
    uint64_t stamp;
    do
        stamp = lw_load(&first->stamp, LW_RELAXED);
    while (!restamp(first, stamp, with_tag(stamp, SKIPPED)));
}

/* Fills and publishes a span that was just claimed. False if it was stepped over. */
FOR_EACH_WIDTH bool write_span(struct ring *ring, struct cell *first, uint64_t claim,
                               const payload_word *items, size_t count, size_t width)
{
    uint64_t ticket = ticket_of(claim);
    /* Release: pairs with the loads of tail. A producer that starts from here must see the earlier
     * claims, or its own pop could stop short of its push. */
    lw_store(&ring->tail, ticket + count * TICKET, LW_RELEASE);
    lw_prefetch_to_write(
        cell_at(ring, ticket + (count + PREFETCH_BYTES / cell_size(width)) * TICKET, width));
    fill(first, items, width);
    for (size_t i = 1; i < count; i++) {
        /* Nobody reaches these cells but through the first, whose stamp orders them. */
        struct cell *cell = cell_at(ring, ticket + i * TICKET, width);
        fill(cell, &items[i * width], width);
        lw_store(&cell->stamp, (ticket + i * TICKET) | READY, LW_RELAXED);
    }
    if (lw_likely(restamp(first, claim, with_tag(claim, READY))))
        return true;
    leave(first);
    return false;
}

/* Claims count tickets, if the first still has this stamp, and pushes into them. */
FOR_EACH_WIDTH bool try_span(struct ring *ring, struct cell *first, uint64_t stamp, uint64_t ticket,
                             const payload_word *items, size_t count, size_t width)
{
    uint64_t claim = ticket | (count - 1) << SPAN_SHIFT | WRITING;
    return lw_likely(restamp(first, stamp, claim)) &&
           write_span(ring, first, claim, items, count, width);
}

/* Pushes up to wanted entries, at most LONGEST_SPAN, as one span. 0 if the ring is full. */
FOR_EACH_WIDTH size_t push_span(struct ring *ring, const payload_word *items, size_t wanted,
                                size_t width, bool lost_race, uint64_t lost)
{
    unsigned losses = 0;
    /* Acquire, here and after a loss: pairs with the release in write_span(). */
    uint64_t hint = lw_load(&ring->tail, LW_ACQUIRE);
    uint64_t ticket = hint;
    for (;;) {
        if (lost_race) {
            make_way(ring, &ring->tail, lost, losses++);
            hint = lw_load(&ring->tail, LW_ACQUIRE);
            ticket = before(ticket, hint) ? hint : ticket;
            lost_race = false;
        }
        lost = ticket;
        size_t room = room_at(ring, ticket, wanted);
        if (room == 0)
            return 0;
        struct cell *first = cell_at(ring, ticket, width);
        /* Acquire. Unmodelled: as in stamp_at(). */
        uint64_t stamp = lw_load(&first->stamp, LW_ACQUIRE);
        if (!before(stamp, ticket)) {
            /* If tail is moving, chasing it would slow its producer. If not, it is merely old. */
            lost_race = lw_load(&ring->tail, LW_RELAXED) != hint;
            ticket = ticket_of(stamp) == ticket ? end_of(stamp) : lw_load(&ring->head, LW_RELAXED);
        } else if (tag_of(stamp) == HELD) {
            (void)restamp(first, stamp, ticket | stamp % TICKET);
        } else {
            size_t count = 1;
            while (count < room && tag_of(stamp_at(ring, ticket + count * TICKET, width)) != HELD)
                count++;
            if (try_span(ring, first, stamp, ticket, items, count, width))
                return count;
            lost_race = true;
        }
    }
}

static __attribute__((noinline)) bool push_slowly(struct ring *ring, const payload_word *item,
                                                  bool lost_race, uint64_t lost)
{
    return push_span(ring, item, 1, ring->width, lost_race, lost) != 0;
}

/* The usual turn of push_span(), with its orderings, and with no call that it must come back from:
 * saving registers would add stores for the compare-and-set to wait on. */
FOR_EACH_WIDTH bool push_one(struct ring *ring, const payload_word *item, size_t width)
{
    uint64_t ticket = lw_load(&ring->tail, LW_ACQUIRE);
    /* Acquire, twice. Unmodelled: as in room_at() and stamp_at(). */
    if (lw_unlikely(!before(ticket, lw_load(&ring->limit, LW_ACQUIRE))))
        return push_slowly(ring, item, false, ticket);
    struct cell *cell = cell_at(ring, ticket, width);
    uint64_t stamp = lw_load(&cell->stamp, LW_ACQUIRE);
    if (lw_unlikely(!before(stamp, ticket) || tag_of(stamp) == HELD))
        return push_slowly(ring, item, !before(stamp, ticket), ticket);
    if (lw_unlikely(!try_span(ring, cell, stamp, ticket, item, 1, width)))
        return push_slowly(ring, item, true, ticket);
    return true;
}

FOR_EACH_WIDTH size_t push_some(void *self, const payload_word *items, size_t count, size_t width)
{
    return push_span(self, items, count < LONGEST_SPAN ? count : (size_t)LONGEST_SPAN, width, false,
                     0);
}

/* Popping */

static inline bool advance(struct ring *ring, uint64_t from, uint64_t to)
{
    /* Release: pairs with every load of head, so that what we saw and copied comes first. */
    return lw_cas(&ring->head, &from, to, LW_RELEASE, LW_RELAXED);
}

/* Whether a push has completed behind the span with this stamp. */
static bool is_overtaken(const struct ring *ring, uint64_t stamp)
{
    for (;;) {
        uint64_t ticket = end_of(stamp);
        stamp = stamp_at(ring, ticket, ring->width);
        if (ticket_of(stamp) != ticket)
            return false;
        if (tag_of(stamp) == READY)
            return true;
    }
}

static inline void copy_out(struct cell *cell, payload_word *item, size_t width)
{
    item[0] = lw_load(&cell->word[0], LW_RELAXED);
    if (width == ENTRY_WORDS) {
        item[1] = lw_load(&cell->word[1], LW_RELAXED);
        item[2] = lw_load(&cell->word[2], LW_RELAXED);
    }
}

/* Takes the item from a cell that was READY for this ticket, unless another consumer has. */
FOR_EACH_WIDTH bool try_take(struct ring *ring, struct cell *cell, uint64_t head,
                             payload_word *item, size_t width)
{
    payload_word copy[ENTRY_WORDS] = {0};
    copy_out(cell, copy, width);
    if (lw_unlikely(!advance(ring, head, head + TICKET)))
        return false;
    item[0] = copy[0];
    if (width == ENTRY_WORDS) {
        item[1] = copy[1];
        item[2] = copy[2];
    }
    return true;
}

static __attribute__((noinline)) lw_pop pop_slowly(struct ring *ring, payload_word *item,
                                                   bool lost_race, uint64_t lost)
{
    size_t width = ring->width;
    unsigned losses = 0;
    if (lost_race)
        make_way(ring, &ring->head, lost, losses++);
    for (;;) {
        /* Acquire: pairs with advance(). */
        uint64_t head = lw_load(&ring->head, LW_ACQUIRE);
        struct cell *cell = cell_at(ring, head, width);
        uint64_t stamp = lw_load(&cell->stamp, LW_ACQUIRE);
        if (before(stamp, head))
            return LW_POP_EMPTY;
        if (ticket_of(stamp) != head)
            continue;

        if (tag_of(stamp) == READY) {
            if (try_take(ring, cell, head, item, width))
                return LW_POP_ENTRY;
            make_way(ring, &ring->head, head, losses++);
        } else if (tag_of(stamp) != WRITING) {
            (void)advance(ring, head, end_of(stamp));
        } else if (is_overtaken(ring, stamp)) {
            lw_spin(PATIENCE_NS);
            (void)restamp(cell, stamp, with_tag(stamp, HELD));
        } else if (stamp_at(ring, head, width) == stamp) {
            return LW_POP_EMPTY;
        }
    }
}

/* The two usual turns of pop_slowly(), apart for the same reason as push_one(). */
FOR_EACH_WIDTH lw_pop pop_one(struct ring *ring, payload_word *item, size_t width)
{
    uint64_t head = lw_load(&ring->head, LW_ACQUIRE);
    struct cell *cell = cell_at(ring, head, width);
    uint64_t stamp = lw_load(&cell->stamp, LW_ACQUIRE);
    if (before(stamp, head))
        return LW_POP_EMPTY;
    if (lw_unlikely(ticket_of(stamp) != head || tag_of(stamp) != READY))
        return pop_slowly(ring, item, ticket_of(stamp) != head, head);
    if (lw_unlikely(!try_take(ring, cell, head, item, width)))
        return pop_slowly(ring, item, true, head);
    return LW_POP_ENTRY;
}

/* Takes the run of READY cells at head in one step. The rest is left to pop_slowly(). */
FOR_EACH_WIDTH lw_pop pop_some(void *self, payload_word *items, size_t *count, size_t width)
{
    struct ring *ring = self;
    /* Acquire: pairs with advance(). */
    uint64_t head = lw_load(&ring->head, LW_ACQUIRE);
    size_t ready = 0;
    for (uint64_t ticket = head; ready < *count; ready++, ticket += TICKET) {
        uint64_t stamp = stamp_at(ring, ticket, width);
        if (ticket_of(stamp) != ticket || tag_of(stamp) != READY)
            break;
        copy_out(cell_at(ring, ticket, width), &items[ready * width], width);
    }
    if (lw_likely(ready && advance(ring, head, head + ready * TICKET))) {
        *count = ready;
        return LW_POP_ENTRY;
    }
    *count = 1;
    return pop_slowly(ring, items, ready != 0, head);
}

DEFINE_PAYLOAD_FUNCTIONS(push_one, pop_one, push_some, pop_some)

/* Life cycle */

static size_t bytes_for(uint64_t lap, size_t width)
{
    return sizeof(struct ring) + lap / TICKET * cell_size(width);
}

static void *make(size_t most_entries, size_t width, uint64_t backoff_ns)
{
    uint64_t lap = power_of_two(2 * most_entries) * TICKET;
    struct ring *ring = lw_pages_alloc(bytes_for(lap, width));
    if (!ring)
        return NULL;
    ring->lap = lap;
    ring->cells = (char *)(ring + 1);
    ring->backoff_ns = backoff_ns;
    ring->width = width;
    /* Starting on the second lap makes the zeroed cells valid without touching them. */
    lw_store(&ring->head, lap, LW_RELAXED);
    lw_store(&ring->tail, lap, LW_RELAXED);
    lw_store(&ring->limit, lap, LW_RELAXED);
    return ring;
}

static const lw_queue_parameter parameters[] = {BACKOFF_PARAMETER(USUAL_BACKOFF_NS), {0}};

static void *ring_create(size_t most_entries)
{
    return make(most_entries, ENTRY_WORDS, parameters[0].fallback);
}

static void *ring_create_with(const lw_queue_setup *setup)
{
    return make(setup->most_entries, width_for(setup), setup->parameters[0]);
}

static void ring_destroy(void *queue)
{
    const struct ring *ring = queue;
    lw_pages_free(queue, bytes_for(ring->lap, ring->width));
}

static const lw_queue_backend ring_backend = {
    .name = "ring",
    .summary = "a ring whose consumers step over a stalled producer",
    .progress = LW_PROGRESS_LOCK_FREE,
    .create = ring_create,
    .create_with = ring_create_with,
    .parameters = parameters,
    .destroy = ring_destroy,
    PAYLOAD_FUNCTIONS,
};

LW_EXPORT_QUEUE(ring_backend);
