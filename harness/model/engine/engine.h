/* What the parts of the checker share, and what its two programs call. Relacy takes over operator
 * new while it runs, so nothing here uses that during an execution. */
#ifndef HARNESS_MODEL_ENGINE_H
#define HARNESS_MODEL_ENGINE_H

#include "model.h"

#include <cstdio>
#include <vector>

namespace model
{

constexpr size_t most_sites = 8192;

struct Check {
    const char *name;
    void (*body)();
    const char *must_fail;
    unsigned cost;
};

struct Subject {
    const model_site *first_site, *end_site;
    void (*run)(void (*check)());
    /* Where it is loaded. */
    const char *path;
    uintptr_t base;
};

extern Subject subject;

enum class End {
    passed,
    fault,
    too_large,  /* for the model's tables */
    unsupported /* a call with no stand-in */
};

/* One run of one check, shared with the process that started it. */
struct Run {
    /* What to do. An execution's number is its seed. */
    uint64_t first, last;
    uint64_t deadline;                 /* in real_now() time, after which none starts; 0 for none */
    unsigned char removed[most_sites]; /* the part of each site's ordering to leave out */
    bool tracing;
    /* What happened. */
    uint64_t execution;        /* the last that ran */
    uint64_t steps, all_steps; /* of that one, and of all runs so far */
    End end;
    char failure[1024]; /* empty if none */
    bool reached[most_sites];
};

extern Run *run;

/* process.cpp */
std::vector<Check> &all_checks();
/* Call once, with the subject loaded. Files under source_root are named from there. */
void prepare(const char *source_root);
/* Runs executions first to last in a process of their own, with run->removed left out, up to the
 * first that fails. True if none did. */
bool passes(const Check &check, uint64_t first, uint64_t last);
/* Runs one execution, and prints it if it fails. */
void explain(const Check &check, uint64_t execution);
uint64_t real_now();
/* Zeroed memory that this process shares with those that it starts. */
void *share(size_t size);

/* execution.cpp */
void explore(const Check &check);
/* False while the subject's constructors run. */
extern bool executing;
/* False until an execution starts its second thread; nothing before that can race. */
extern bool concurrent;
/* How many stores back the load under way may look, and whether it must if it can. */
extern struct Staleness {
    unsigned most;
    bool forced;
} staleness;
/* A point at which another thread may run; likelier next to an ordering that was weakened. site
 * may be NULL. */
void step(const model_site *site, bool weakened);
/* Lets other threads run now and then, in case this one spins on a plain variable. */
void count_plain_access();
bool fails_spuriously();
[[noreturn]] void fail(End end, const char *format, ...) LW_PRINTF(2, 3);

/* memory.cpp */
void save_heap();
void forget_memory();
/* The block that address is in, counted from 1, and the offset there; 0 if none. */
size_t block_number(uintptr_t address, size_t *offset);

/* atomics.cpp */
void forget_atomics();
/* The latest value of the word, as the kernel would read it. */
uint32_t read_for_futex(const uint32_t *word);

/* image.cpp */
void save_image();
void restore_image();

/* sites.cpp: the shim's sites are known from the start, and any others are added as they run. */
struct FoundSite {
    model_site site;
    model_use use;
    const void *caller;
    char file[512];
};

void prepare_sites();
std::vector<const FoundSite *> found_sites();
/* For run->removed and run->reached. */
size_t index_of(const model_site *site);
/* A return address on the site's line: otherwise, for one of the shim's. */
const void *caller_at(const model_site *site, const void *otherwise);
/* "acq_rel" */
const char *order_name(int order);

/* source.cpp */
struct Place {
    const char *file, *function; /* NULL if unknown */
    int line;
    bool in_standard_library;
};

void set_source_root(const char *folder);
/* "queues/ring.c"; valid until the next call. */
const char *relative(const char *path);
/* Where a call was made from, looking out through inlined parts of the standard library. */
Place place_of(const void *caller);
/* The subject's variable at address, and the offset there; NULL if none. */
const char *variable_at(uintptr_t address, size_t *offset);
/* Prints that line of a file, if it can be read, after indent spaces. */
void print_source(FILE *out, int indent, const char *file, int line);

/* trace.cpp */
struct Event {
    const char *action;
    const model_site *site = nullptr;
    const void *object = nullptr;
    size_t size = 0; /* of the value; 0 if there is none */
    model_value value = 0;
    const void *caller = nullptr; /* for the line, when there is no site */
};

void record(const Event &event);

inline void trace(const Event &event)
{
    if (run->tracing)
        record(event);
}

/* Threads are shown in the order in which they started. */
inline unsigned shown(unsigned thread)
{
    return thread ? MODEL_THREADS - thread : 0;
}

/* Names a step that had a part in the failure. */
void blame(unsigned thread, const char *deed, const void *caller);
void blame_last_step(unsigned thread, const char *deed);
void print_trace(FILE *out);

} // namespace model

#endif
