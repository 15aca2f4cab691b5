/* Counting, and refusing, the library's requests for memory, threads and descriptors. */
#ifndef LW_TESTS_FAULTS_H
#define LW_TESTS_FAULTS_H

#include "support.h"

/* resources.c */

struct holdings {
    int64_t blocks, bytes; /* of the heap and of mappings */
    int64_t threads;
};

struct holdings holdings(void);
uint64_t requests_so_far(void);
/* From now on, refuses that many requests after granting the first few. */
void plan_refusals(uint64_t granted, uint64_t refused);
uint64_t refusals_so_far(void);

/* sweep.c */

/* Runs scenario again and again, each time in a new process. In the nth, the nth request after
 * begin_faults is refused; and then, unless INSTRUMENTED, with every later one refused too. Each
 * run must give back all that it took. */
void sweep(void (*scenario)(void));
/* Only the runs in which one request is refused. */
void sweep_singly(void (*scenario)(void));
void begin_faults(void);
void end_faults(void);

/* Asserts that status is LW_OK, or LW_NO_MEMORY after a refusal. True for the first. */
#define survived(status) check_survived(status, __FILE__, __LINE__)
bool check_survived(int status, const char *file, int line);

#endif
