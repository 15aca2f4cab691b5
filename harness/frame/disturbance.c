#include "frame/disturbance.h"
#include "frame/cores.h"

#include <laneway/clock.h>

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define HARMLESS_SHARE 0.05

/* The unit of /proc/stat: a hundredth of a second. */
static double clock_unit_ns(void)
{
    return 1e9 / (double)sysconf(_SC_CLK_TCK);
}

static double cpu_ns_of(int whom)
{
    struct rusage used = {0};
    (void)getrusage(whom, &used);
    return 1e9 * (double)(used.ru_utime.tv_sec + used.ru_stime.tv_sec) +
           1e3 * (double)(used.ru_utime.tv_usec + used.ru_stime.tv_usec);
}

/* A line of /proc/stat, after "cpu". */
static void add_core(struct core_clocks *clocks, char *fields)
{
    enum { IDLE = 3, IOWAIT = 4, STEAL = 7 };
    if (!cores_include(clocks->cores, (unsigned)strtoul(fields, &fields, 10)))
        return;
    for (int field = 0; field <= STEAL; field++)
        *(field == IDLE || field == IOWAIT ? &clocks->idle : &clocks->busy) +=
            strtod(fields, &fields) * clock_unit_ns();
}

struct core_clocks core_clocks_read(unsigned count)
{
    struct core_clocks clocks = {count, (double)lw_now(),
                                 .own = cpu_ns_of(RUSAGE_SELF) + cpu_ns_of(RUSAGE_CHILDREN)};
    FILE *file = fopen("/proc/stat", "re");
    for (char line[256]; file && fgets(line, sizeof line, file) && !strncmp(line, "cpu", 3);)
        if (isdigit((unsigned char)line[3]))
            add_core(&clocks, line + 3);
    if (file)
        (void)fclose(file);
    return clocks;
}

/* The kernel samples busy time, and what is not idle includes the cost of waking a core, so the
 * lesser account is taken. Rounding gives each core's an error of deviation 1 / sqrt(6) units; only
 * what exceeds two and a half deviations is believed. */
struct interference interference_between(struct core_clocks before, struct core_clocks after)
{
    double whole = (after.now - before.now) * after.cores;
    double busy = fmin(after.busy - before.busy, whole - (after.idle - before.idle));
    double taken = fmax(0, busy - (after.own - before.own));
    double rounding = 2.5 * clock_unit_ns() * sqrt(after.cores / 6.0);
    return (struct interference){taken / whole, taken > fmax(HARMLESS_SHARE * whole, rounding)};
}
