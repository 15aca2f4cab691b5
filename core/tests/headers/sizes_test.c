/* Built programs allocate these structs, so their sizes are fixed while the soname is. A new field
 * takes its room from the reserved tail. Both supported machines lay them out alike. */
#include "support.h"

#include <laneway/histogram.h>
#include <laneway/load.h>
#include <laneway/team.h>

#include <stdio.h>

#define SIZE(type, bytes)                                                                          \
    {                                                                                              \
#type, sizeof(type), bytes                                                                 \
    }

static const struct {
    const char *name;
    size_t actual, fixed;
} sizes[] = {
    SIZE(lw_entry, 24),
    SIZE(lw_queue_parameter, 64),
    SIZE(lw_queue_setup, 64),
    SIZE(lw_queue_backend, 232),
    SIZE(lw_pool_backend, 128),
    SIZE(lw_module, 24),
    SIZE(lw_histogram, 22016),
    SIZE(lw_percentiles, 64),
    SIZE(lw_result, 24),
    SIZE(lw_load_step, 40),
    SIZE(lw_load_plan, 192),
    SIZE(lw_load_target, 32),
    SIZE(lw_load_level, 80),
    SIZE(lw_load_result, 752),
    SIZE(lw_lane_metrics, 392),
    SIZE(lw_runtime_metrics, 128),
    SIZE(lw_stage, 24),
    SIZE(lw_fifo, 64),
    SIZE(lw_scatter_options, 128),
    SIZE(lw_split, 16),
    SIZE(lw_error, 512),
    SIZE(lw_team, 8),
};

TEST(no_public_struct_has_changed_its_size)
{
    size_t changed = 0;
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        if (sizes[i].actual != sizes[i].fixed) {
            print_error("%s has %zu bytes, not %zu\n", sizes[i].name, sizes[i].actual,
                        sizes[i].fixed);
            changed++;
        }
    }
    assert_int_equal(changed, 0);
}
