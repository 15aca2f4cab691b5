/* The line between the model checker and its subject.
 *
 * The subject is one shared object: the library's sources with their checks, or a user's queue. Its
 * atomics come here through subject/shim.h or plugin/atomics.c, its plain accesses through the
 * compiler's ThreadSanitizer hooks, and its calls on the system through the stand-ins in subject/.
 * Each execution starts from the subject's data as it was when loaded. */
#ifndef HARNESS_MODEL_H
#define HARNESS_MODEL_H

#include <laneway/status.h>

LW_BEGIN_DECLS

/* An ordering is a set of these. */
enum { MODEL_ACQUIRE = 1, MODEL_RELEASE = 2, MODEL_TOTAL = 4 };

/* One place in the source where an ordering is named. A stand-in's has no file, and is neither
 * traced nor weakened. */
struct model_site {
    const char *file;
    int line;
    int order;
};

/* What an ordering is for. A compare-and-set has one for each outcome. */
enum model_use { MODEL_LOAD, MODEL_STORE, MODEL_UPDATE, MODEL_SWAP, MODEL_NO_SWAP, MODEL_FENCE };

/* The site of a call from code that was compiled without the shim, but with frame pointers. frame
 * is that of the function that it called. */
const struct model_site *model_site_at(const void *frame, enum model_use use, int order);

enum model_update {
    MODEL_EXCHANGE,
    MODEL_ADD,
    MODEL_SUB,
    MODEL_OR,
    MODEL_AND,
    MODEL_XOR,
    MODEL_NAND
};

__extension__ typedef unsigned __int128 model_value;

/* Atomics, of up to 16 bytes. Another thread may run before each. */
model_value model_load(const void *object, size_t size, const struct model_site *site);
void model_store(void *object, size_t size, model_value value, const struct model_site *site);
model_value model_update(void *object, size_t size, enum model_update update, model_value operand,
                         const struct model_site *site);
bool model_cas(void *object, size_t size, void *expected, model_value desired,
               const struct model_site *success, const struct model_site *failure);
/* Sometimes fails for no reason. */
bool model_weak_cas(void *object, size_t size, void *expected, model_value desired,
                    const struct model_site *success, const struct model_site *failure);
void model_fence(const struct model_site *site);

/* Plain memory. caller is a return address, for the report. Blocks are zeroed, and never reused
 * within an execution. */
void model_access(const void *start, size_t size, bool write, const void *caller);
/* Whether the last plain write of an aligned word happens before this moment. */
bool model_is_published(const uint64_t *word);
void *model_alloc(size_t size, size_t alignment, const void *caller);
/* Both take blocks from the C library too. */
void model_free(void *pointer, const void *caller);
size_t model_block_size(void *pointer);

/* Threads, numbered from 0, which runs the check. A number is used once in an execution. */
enum { MODEL_THREADS = 8 };
unsigned model_spawn(void (*body)(void));
unsigned model_self(void);
void *model_thread_storage(void);
/* Says that this thread is spinning, and lets ns of the model's time pass. */
void model_yield(uint64_t ns);
uint64_t model_now(void);
/* A futex, which orders nothing. */
bool model_park(uint32_t *word, uint32_t expected, uint64_t deadline);
int model_unpark(const void *word, int count);

/* For checks. */
unsigned model_choose(unsigned choices);
/* The same, with no line in the trace. */
unsigned model_random(unsigned choices);
/* Starts afresh the count of steps after which an execution is taken to have no end. */
void model_progress(void);
/* Has this thread call handler just before its atomic operation number steps from now; with 0,
 * never. Returns how many were left of the count before. */
unsigned model_interrupt_after(unsigned steps, void (*handler)(void));
/* While true, a deadlock or a spin without end is put down to this thread's having stopped. */
void model_set_stopped(bool stopped);

/* Lines for the trace. */
void model_note(const char *format, ...) LW_PRINTF(1, 2);
void model_event(const char *action, const void *object, const void *caller);

/* Ends of an execution: an expectation that failed, any other fault, and a call that the model has
 * no stand-in for, which says nothing about the subject. caller may be NULL. */
__attribute__((noreturn)) void model_fail(const char *file, int line, const char *what);
__attribute__((noreturn)) void model_fault(const void *caller, const char *format, ...)
    LW_PRINTF(2, 3);
__attribute__((noreturn)) void model_refuse(const void *caller, const char *what);

/* must_fail is NULL, or text that the check's failure has to contain. cost divides its number
 * of executions. */
void model_add_check(const char *name, void (*body)(void), const char *must_fail, unsigned cost);
/* run calls a check as a thread's whole life. */
void model_add_subject(const struct model_site *first, const struct model_site *end,
                       void (*run)(void (*check)(void)));

LW_END_DECLS
#endif
