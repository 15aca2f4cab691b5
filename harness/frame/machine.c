#include "frame/machine.h"
#include "frame/report.h"

#include "build_facts.h"

#include <laneway/clock.h>

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

/* A hypervisor may give a whole family one name, and Arm gives none, so the numbers follow. */
static void read_processor(char *name, size_t size)
{
    static const struct {
        const char *field, *word;
    } wanted[] = {
        {"model name", ""},        {"cpu family", "family "},           {"model", "model "},
        {"stepping", "stepping "}, {"CPU implementer", "implementer "}, {"CPU part", "part "}};
    FILE *file = fopen("/proc/cpuinfo", "re");
    for (size_t i = 0; file && i < COUNT_OF(wanted) && fseek(file, 0, SEEK_SET) == 0; i++)
        for (char line[256]; fgets(line, sizeof line, file) && *line != '\n';) {
            const char *colon = strstr(line, ": ");
            line[strcspn(line, "\t:")] = '\0';
            if (colon && !strcmp(line, wanted[i].field))
                add_to_list(name, size, ", ", "%s%.*s", wanted[i].word,
                            (int)strcspn(colon + 2, "\n"), colon + 2);
        }
    if (file)
        (void)fclose(file);
}

void machine_describe(struct row *row)
{
    static char processor[160];
    if (!*processor)
        read_processor(processor, sizeof processor);
    struct utsname system = {0};
    (void)uname(&system);
    char text[256];
    (void)snprintf(text, sizeof text, "%s %s", system.machine, processor);
    row_set_text(row, "machine", text);
    row_set_count(row, "machine_cpus", (uint64_t)sysconf(_SC_NPROCESSORS_ONLN));
    (void)snprintf(text, sizeof text, "%s %s", system.sysname, system.release);
    row_set_text(row, "kernel", text);
    row_set_text(row, "compiler", BUILD_COMPILER);
    row_set_text(row, "flags", BUILD_FLAGS);
    (void)snprintf(text, sizeof text, "v%s", lw_version());
    row_set_text(row, "version", text);
    row_set_text(row, "commit", BUILD_COMMIT);
}

struct usage usage_now(void)
{
    struct timespec cpu = {0};
    struct rusage used = {0};
    (void)clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
    (void)getrusage(RUSAGE_SELF, &used);
    return (struct usage){LW_SECONDS((uint64_t)cpu.tv_sec) + (uint64_t)cpu.tv_nsec,
                          (uint64_t)(used.ru_nvcsw + used.ru_nivcsw), lw_now()};
}

void usage_describe(struct row *row, struct usage before, struct usage after)
{
    row_set_count(row, "cpu_ns", after.cpu_ns - before.cpu_ns);
    /* A running thread's time is brought up to date only at each tick, so this can overshoot. */
    double busy = (double)(after.cpu_ns - before.cpu_ns) / (double)(after.at_ns - before.at_ns);
    row_set_real(row, "cpus_busy", fmin(busy, row_real(row, "cores")));
    row_set_count(row, "context_switches", after.context_switches - before.context_switches);
}
