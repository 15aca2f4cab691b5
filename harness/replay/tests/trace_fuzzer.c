/* Reads the input as a trace. Whatever is accepted must be a script that the load driver can run.
 */
#include "replay/recording.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    FILE *in = must(fmemopen((void *)data, size, "r"));
    struct recording recording;
    lw_error error;
    bool read = recording_read(&recording, in, "input", "db", &error);
    lw_load_step step;
    for (uint64_t i = 0, due_ns = 0; read && i < recording.tasks.count; i++, due_ns = step.due_ns)
        if (!playback_steps(&(struct playback){&recording, 0.001, false}, i, &step, 1) ||
            step.due_ns < due_ns || step.due_ns >> 60 || step.cpu_ns > step.run_ns ||
            step.priority < LW_IDLE || step.priority > LW_CRITICAL)
            abort();
    struct recorded_task task;
    for (uint64_t place = 1; read && spool_get(&recording.tasks, place, &task); place++)
        if (task.source >= place || (task.next_follower && task.next_follower <= place) ||
            (task.first_follower && task.first_follower <= place && task.family))
            abort();
    recording_close(&recording);
    (void)fclose(in);
    return 0;
}
