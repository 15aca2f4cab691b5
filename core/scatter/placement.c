#include "scatter/placement.h"
#include "base/report.h"
#include "scatter/costs.h"

#include <laneway/team.h>

#include <stdlib.h>
#include <time.h>

lw_status lw_placement_plan(struct lw_placement *placement, unsigned count, lw_pinning pin,
                            const struct lw_machine *machine, lw_error *error)
{
    placement->guest_cpu = -1;
    placement->members = calloc(count, sizeof *placement->members);
    if (!placement->members)
        return lw_error_set(error, LW_NO_MEMORY, "no memory for a scatter-gather pool's workers");
    placement->count = count;
    if (count == 1 || pin == LW_PINNING_OFF ||
        (pin == LW_PINNING_AUTO && count != machine->cpus.allowed_count))
        return LW_OK;

    lw_error cause;
    placement->topology = lw_topology_build(&machine->cpus.allowed, machine->synthetic, &cause);
    if (!placement->topology && pin == LW_PINNING_ON)
        return lw_error_set(error, cause.status, "%s", cause.message);
    if (!placement->topology)
        lw_log(LW_LOG_WARNING, "the scatter-gather pool is not pinned: %s", cause.message);

    for (unsigned member = 0; placement->topology && member < count; member++) {
        unsigned *victims = calloc(count - 1, sizeof *victims);
        if (!victims)
            return lw_error_set(error, LW_NO_MEMORY, "no memory to pin a scatter-gather pool");
        lw_topology_neighbours(placement->topology, member, count, victims);
        placement->members[member].victims = victims;
    }
    return LW_OK;
}

void lw_placement_free(struct lw_placement *placement)
{
    for (unsigned member = 0; member < placement->count; member++)
        free(placement->members[member].victims);
    free(placement->members);
    lw_topology_free(placement->topology);
}

void lw_placement_arrive(struct lw_placement *placement, unsigned member)
{
    placement->members[member].pin_refused =
        placement->topology && lw_topology_pin(placement->topology, member) != LW_OK;
}

void lw_placement_depart(struct lw_placement *placement, unsigned member)
{
    lw_latch_enter(&placement->moving);
    placement->members[member].has_ended = true;
    lw_latch_leave(&placement->moving);
}

/* An item may have ended the worker with pthread_exit. glibc would then move the calling thread. */
static void move_member(struct lw_placement *placement, unsigned member, unsigned place)
{
    lw_latch_enter(&placement->moving);
    if (!placement->members[member].has_ended)
        (void)lw_topology_pin_thread(placement->topology, placement->members[member].thread, place);
    lw_latch_leave(&placement->moving);
}

void lw_placement_make_way(struct lw_placement *placement)
{
    int cpu = sched_getcpu();
    if (lw_likely(cpu == placement->guest_cpu))
        return;
    placement->guest_cpu = cpu;
    unsigned place = placement->count - 1;
    while (place > 0 && (int)lw_topology_cpu(placement->topology, place) != cpu)
        place--;
    if (place == placement->vacant)
        return;
    if (placement->vacant > 0)
        move_member(placement, placement->vacant, placement->vacant);
    if (place > 0)
        move_member(placement, place, 0);
    placement->vacant = place;
}

static uint64_t member_cpu_time(const struct lw_member *member)
{
    clockid_t clock = 0;
    struct timespec time = {0};
    if (pthread_getcpuclockid(member->thread, &clock) != 0 || clock_gettime(clock, &time) != 0)
        return 0;
    return LW_SECONDS((uint64_t)time.tv_sec) + (uint64_t)time.tv_nsec;
}

/* A pinned worker that another program has pushed off its CPU would keep the guest waiting for that
 * program's whole time slice. The guest has nothing to do, so the worker may finish on its CPU. */
bool lw_placement_lend(struct lw_placement *placement, unsigned member, uint64_t spin_ns,
                       bool (*is_over)(void *arg), void *arg)
{
    /* Most waits end in the first poll, before any system call. */
    if (lw_team_poll(LW_WAKE_UP_NS, is_over, arg))
        return false;
    for (uint64_t polled = 0; polled < spin_ns; polled += LW_WAKE_UP_NS) {
        uint64_t before = member_cpu_time(&placement->members[member]);
        if (lw_team_poll(LW_WAKE_UP_NS, is_over, arg))
            return false;
        if (member_cpu_time(&placement->members[member]) == before) {
            move_member(placement, member, placement->vacant);
            return true;
        }
    }
    return false;
}

void lw_placement_send_home(struct lw_placement *placement, unsigned member)
{
    move_member(placement, member, member == placement->vacant ? 0 : member);
}
