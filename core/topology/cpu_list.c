#include "topology/cpu_list.h"
#include "base/number.h"
#include "base/report.h"
#include "topology/machine.h"

#include <string.h>
#include <strings.h>

struct cpu_list {
    bool of_nodes;
    struct lw_cpu_mask numbers; /* empty for auto */
};

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " \t\n");
}

static const char *read_index(const char *text, int64_t *index)
{
    text = lw_number_read(skip_spaces(text), false, index);
    return text && *index >= 0 && *index < LW_MOST_CPUS ? skip_spaces(text) : NULL;
}

/* "3", "0-3" or "0-14:2". Returns what follows, or NULL. */
static const char *read_range(const char *text, struct lw_cpu_mask *numbers)
{
    int64_t first = 0;
    int64_t step = 1;
    text = read_index(text, &first);
    int64_t last = first;
    if (text && *text == '-') {
        text = read_index(text + 1, &last);
        if (text && *text == ':')
            text = read_index(text + 1, &step);
    }
    if (!text || last < first || step == 0)
        return NULL;
    for (int64_t index = first; index <= last; index += step)
        CPU_SET_S((size_t)index, sizeof *numbers, numbers->sets);
    return text;
}

static bool read_cpu_list(const char *text, struct cpu_list *list)
{
    *list = (struct cpu_list){0};
    text = skip_spaces(text);
    if (strncasecmp(text, "auto", 4) == 0)
        return !*skip_spaces(text + 4);
    list->of_nodes = strncasecmp(text, "node", 4) == 0;
    if (list->of_nodes)
        text += 4 + (text[4] == ':');
    while ((text = read_range(text, &list->numbers)) && *text == ',')
        text++;
    return text && !*text;
}

bool lw_cpu_list_is_valid(const char *text)
{
    struct cpu_list list;
    return read_cpu_list(text, &list);
}

/* A CPU may belong to several nodes, such as one for each kind of memory. */
static void select_cpus(hwloc_topology_t machine, const struct cpu_list *list,
                        struct lw_cpu_mask *mask)
{
    hwloc_obj_type_t type = list->of_nodes ? HWLOC_OBJ_NUMANODE : HWLOC_OBJ_PU;
    for (hwloc_obj_t part = NULL; (part = hwloc_get_next_obj_by_type(machine, type, part));) {
        if (!CPU_ISSET_S(part->os_index, sizeof list->numbers, list->numbers.sets))
            continue;
        for (int cpu = -1; (cpu = hwloc_bitmap_next(part->cpuset, cpu)) >= 0;)
            CPU_SET_S((size_t)cpu, sizeof *mask, mask->sets);
    }
}

lw_status lw_cpu_list_parse_on(const char *synthetic, const char *text, struct lw_cpu_mask *mask,
                               lw_error *error)
{
    *mask = (struct lw_cpu_mask){0};
    struct cpu_list list;
    if (!read_cpu_list(text ? text : "auto", &list))
        return lw_error_set(error, LW_INVALID,
                            "\"cpus\" must be auto, a list such as 0-3,8, or a NUMA node such as "
                            "node:1, not \"%.64s\"",
                            text);
    if (lw_cpu_mask_count(&list.numbers) == 0)
        return LW_OK;

    hwloc_topology_t machine = lw_machine_load(synthetic);
    if (!machine)
        return lw_machine_failure(error);
    select_cpus(machine, &list, mask);
    char known[64];
    (void)hwloc_bitmap_list_snprintf(known, sizeof known,
                                     list.of_nodes ? hwloc_topology_get_topology_nodeset(machine)
                                                   : hwloc_topology_get_topology_cpuset(machine));
    hwloc_topology_destroy(machine);
    if (lw_cpu_mask_count(mask) > 0)
        return LW_OK;
    return lw_error_set(error, LW_INVALID,
                        "\"cpus: %.64s\" names no CPU that this process may use; its %s are %s",
                        text, list.of_nodes ? "nodes" : "CPUs", known);
}

lw_status lw_cpu_list_parse(const char *text, struct lw_cpu_mask *mask, lw_error *error)
{
    return lw_cpu_list_parse_on(NULL, text, mask, error);
}
