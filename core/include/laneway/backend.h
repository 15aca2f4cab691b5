/* Everything that a queue or pool backend may use. The same source file works compiled in or as a
 * plugin: fill in a descriptor, and end the file with LW_EXPORT_QUEUE or LW_EXPORT_POOL. */
#ifndef LANEWAY_BACKEND_H
#define LANEWAY_BACKEND_H

#include <laneway/atomics.h>
#include <laneway/clock.h>
#include <laneway/memory.h>
#include <laneway/park.h>
#include <laneway/topology.h>

LW_BEGIN_DECLS

#define LW_BACKEND_ABI 2

/* Queues */

/* Opaque to the queue, which must carry all of it, whatever its bits. */
typedef struct lw_entry {
    uint64_t word[3];
} lw_entry;

typedef enum lw_pop {
    LW_POP_ENTRY, /* here is the oldest entry */
    LW_POP_EMPTY, /* every push that had returned before this pop began has been popped */
    LW_POP_BUSY   /* an earlier push is half done: ask again */
} lw_pop;

typedef enum lw_progress {
    LW_PROGRESS_BLOCKING, /* a frozen thread can stop the others */
    LW_PROGRESS_LOCK_FREE /* it cannot */
} lw_progress;

/* A producer is a handle if the queue has them, and else a thread. Under the two weaker orders a
 * pop may answer LW_POP_EMPTY falsely, but only while another call is under way. */
typedef enum lw_order {
    LW_ORDER_FIFO,         /* linearizable: one order for all entries */
    LW_ORDER_PER_PRODUCER, /* each producer's entries come out in order */
    LW_ORDER_RELAXED       /* any entry may come out next */
} lw_order;

/* How many threads may push, and how many may pop, over the life of a queue. */
typedef enum lw_roles {
    LW_ROLES_MPMC = 0,
    LW_ROLES_SPMC = 1, /* the bit for a single producer */
    LW_ROLES_MPSC = 2, /* the bit for a single consumer */
    LW_ROLES_SPSC = 3
} lw_roles;

enum { LW_MOST_PARAMETERS = 8, LW_MOST_COUNTERS = 8 };

/* A number that tunes a queue, and an axis of `harness queue`. Lanes use the fallback. */
typedef struct lw_queue_parameter {
    const char *name; /* lower-case letters, digits and underscores */
    const char *summary;
    uint64_t fallback, least, most;
    bool is_duration; /* in nanoseconds */
    uint64_t reserved[2];
} lw_queue_parameter;

/* What a queue is made for. create_with is given every field; a caller of the registry may leave
 * any but the first zero, for its default. */
typedef struct lw_queue_setup {
    size_t most_entries;
    /* The most threads that will use it, and the most handles attached at once. A lane cannot know
     * who will post, and says LW_DEFAULT_THREADS: any more share a handle, if there are handles. */
    unsigned threads;
    unsigned producers, consumers; /* of those threads, the most that push, and that pop */
    bool pointers;              /* the functions for pointers will be used, not those for entries */
    const uint64_t *parameters; /* in the order of the backend's list; valid during the call */
    uint64_t reserved[4];
} lw_queue_setup;

enum { LW_DEFAULT_THREADS = 256 };

/* A bounded queue: a multi-producer multi-consumer FIFO, unless it declares less. A push happens
 * before the pop of its entry. */
typedef struct lw_queue_backend {
    const char *name;
    const char *summary;
    lw_progress progress;

    /* At most most_entries will be inside at once, each counted from before its push until after
     * its pop. NULL on failure. */
    void *(*create)(size_t most_entries);
    /* No other call is under way, but entries may be left. */
    void (*destroy)(void *queue);

    /* self is the queue, or this thread's handle if there is an attach. push returns false if it
     * cannot take the entry now; a lane then asks again. */
    bool (*push)(void *self, const lw_entry *entry);
    lw_pop (*pop)(void *self, lw_entry *entry);

    /* Optional: pushes the first of count entries in order, and returns how many. */
    size_t (*push_many)(void *self, const lw_entry *entries, size_t count);

    /* In place of push and pop, for a queue that carries one pointer. It is not NULL, is a multiple
     * of 32, and need not point to anything. A queue with create_with may have both pairs. */
    bool (*push_pointer)(void *self, void *pointer);
    lw_pop (*pop_pointer)(void *self, void **pointer);

    /* Optional: a handle that one thread at a time will use; NULL on failure. Each is detached
     * before destroy, perhaps by another thread. */
    void *(*attach)(void *queue);
    void (*detach)(void *queue, void *handle);

    /* All that follows is optional. */

    lw_order order;
    lw_roles roles;
    size_t largest_size; /* the greatest most_entries that it can be made for; 0 for no limit */

    /* In place of create. With both, create serves callers that know only a size, such as lanes. */
    void *(*create_with)(const lw_queue_setup *setup);
    /* Needs create_with. At most LW_MOST_PARAMETERS, and then one with no name. */
    const lw_queue_parameter *parameters;

    /* At most LW_MOST_COUNTERS names, spelt as parameters are, and then NULL. read_counters gives
     * their totals in that order. It is called with no other call under way and no handle attached,
     * so a handle can keep its own counts until detach. */
    const char *const *counters;
    void (*read_counters)(void *queue, uint64_t *totals);

    /* Pops up to count entries in order, and returns how many. After 0, pop tells why. */
    size_t (*pop_many)(void *self, lw_entry *entries, size_t count);
    /* As push_many and pop_many, for pointers. */
    size_t (*push_pointers)(void *self, void *const *pointers, size_t count);
    size_t (*pop_pointers)(void *self, void **pointers, size_t count);

    uint64_t reserved[8];
} lw_queue_backend;

/* Pools */

typedef struct lw_worker lw_worker;

/* What the lane does for a pool. Call each on the worker's own thread. */
typedef struct lw_pool_host {
    /* Takes the next task. After LW_POP_ENTRY, call run next. After LW_POP_BUSY, do not park. Once
     * should_stop is true it answers LW_POP_EMPTY. */
    lw_pop (*take)(lw_worker *worker);
    void (*run)(lw_worker *worker);

    /* True from before a post's push until its task is taken. To park without missing a post,
     * announce it with a seq_cst write, then check has_work and should_stop; notify and interrupt
     * look for the announcement with a seq_cst load. Neither side needs a fence. */
    bool (*has_work)(lw_worker *worker);
    /* True when work must return. */
    bool (*should_stop)(lw_worker *worker);

    /* For judging the lane's pace: how many tasks all its workers have taken, modulo 2^32, and
     * about how many are queued. Each reads a cache line that another thread is writing. */
    uint32_t (*taken)(lw_worker *worker);
    size_t (*queued)(lw_worker *worker);

    /* Call it before sleeping between a run and the next take. Until one of the two, metrics and
     * the watchdog count the worker as inside its last task. */
    void (*rest)(lw_worker *worker);
} lw_pool_host;

/* The lane's settings, fixed for one call of work. */
typedef struct lw_pool_settings {
    unsigned index;    /* of this worker, below threads */
    unsigned threads;  /* of the lane */
    uint64_t spin_ns;  /* the longest that an idle worker should search; 0 on one CPU */
    bool spin_is_auto; /* the pool may search for longer, while that pays */
    unsigned cpus;     /* that the runtime could use when it was opened */
} lw_pool_settings;

/* Decides which of a lane's workers are awake. The lane starts, names, pins and joins the threads,
 * and lends each to work. A reload makes them return, and may bring more or fewer back. */
typedef struct lw_pool_backend {
    const char *name;
    const char *summary;
    bool wants_pinning; /* what `pin: auto` means for this pool */

    /* NULL on failure. */
    void *(*create)(void);
    /* No other call is under way. */
    void (*destroy)(void *pool);

    /* Takes and runs tasks until should_stop. A worker that leaves must pass on any wake-up that it
     * was given. */
    void (*work)(void *pool, const lw_pool_host *host, lw_worker *worker,
                 const lw_pool_settings *settings);
    /* count tasks were pushed. Any thread, even while no worker is inside work. Each queued task
     * must get a worker while one is free, with no further call. */
    void (*notify)(void *pool, size_t count);
    /* Makes every worker inside work look at should_stop. Any thread. */
    void (*interrupt)(void *pool);

    uint64_t reserved[8];
} lw_pool_backend;

/* Modules */

/* What one source file or plugin offers. */
typedef struct lw_module {
    uint32_t abi;
    const lw_queue_backend *queue;
    const lw_pool_backend *pool;
} lw_module;

/* A plugin exports its module as lw_plugin. The build renames it for a compiled-in file. */
#ifdef LW_MODULE_SYMBOL
extern const lw_module LW_MODULE_SYMBOL;
#else
#define LW_MODULE_SYMBOL lw_plugin
extern LW_API const lw_module lw_plugin;
#endif

#define LW_EXPORT_QUEUE(backend)                                                                   \
    const lw_module LW_MODULE_SYMBOL = {LW_BACKEND_ABI, &(backend), NULL}
#define LW_EXPORT_POOL(backend)                                                                    \
    const lw_module LW_MODULE_SYMBOL = {LW_BACKEND_ABI, NULL, &(backend)}

LW_END_DECLS
#endif
