#include "topology/cpu_list.h"
#include "masks.h"

#include <string.h>

#define TWO_NODES "numa:2 core:4 pu:2"

static void assert_names(const char *text, struct lw_cpu_mask expected)
{
    struct lw_cpu_mask mask;
    assert_true(lw_cpu_list_is_valid(text));
    assert_ok(lw_cpu_list_parse_on(TWO_NODES, text, &mask, NULL));
    assert_memory_equal(&mask, &expected, sizeof mask);
}

static void assert_refused(const char *text, const char *reason)
{
    struct lw_cpu_mask mask;
    lw_error error;
    assert_status(lw_cpu_list_parse_on(TWO_NODES, text, &mask, &error), LW_INVALID);
    if (!strstr(error.message, reason))
        fail_msg("%s: %s", text, error.message);
}

TEST(a_list_has_numbers_ranges_and_steps)
{
    assert_names("5", mask_of(5, 1, 1));
    assert_names(" 2 - 4, 5,3\n", mask_of(2, 4, 1));
    assert_names("1-10:3", mask_of(1, 4, 3));
    assert_names("Auto", mask_of(0, 0, 1));
}

TEST(a_node_stands_for_its_cpus)
{
    assert_names("node:1", mask_of(8, 8, 1));
    assert_names("Node 0", mask_of(0, 8, 1));
    assert_names("node:0-1", mask_of(0, 16, 1));
}

TEST(cpus_that_the_machine_lacks_are_left_out_but_one_must_remain)
{
    assert_names("14-8191", mask_of(14, 2, 1));
    assert_refused("16-31", "its CPUs are 0-15");
    assert_refused("node:2", "its nodes are 0-1");
}

TEST(anything_else_is_refused)
{
    static const char *const wrong[] = {"",      ",",     "1,",  "-1",   "1-",
                                        "3-1",   "0-4:0", "1:2", "8192", "node",
                                        "node:", "auto1", "0 1", "0x3",  "1.5"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        assert_false(lw_cpu_list_is_valid(wrong[i]));
        assert_refused(wrong[i], "a list such as 0-3,8");
    }
}
