/* model [PART_OF_NAME [EXECUTIONS]]   runs checks
 * model --mutate PLACE...             weakens the orderings of those files, one at a time
 * model --mutate-part KEY PLACE...    weakens some of them, chosen by KEY */
#include "driver.h"

#include <cinttypes>
#include <cstdlib>
#include <cstring>

namespace model
{
namespace
{

constexpr uint64_t quick_executions = 1500;
constexpr uint64_t long_executions = 100000;

bool holds(const Check &check, uint64_t executions)
{
    bool passed = passes_its_share(check, 1, executions);
    if (!passed && !check.must_fail)
        explain(check, run->execution);
    bool right = check.must_fail ? strstr(run->failure, check.must_fail) != nullptr : passed;
    printf("%s %s", right ? "ok    " : "FAILED", check.name);
    if (!passed)
        printf(": execution %" PRIu64 ": %s", run->execution, run->failure);
    printf("\n");
    return right;
}

bool all_hold(const char *part_of_name, uint64_t executions)
{
    size_t ran = 0;
    size_t held = 0;
    for (const Check &check : all_checks()) {
        if (strstr(check.name, part_of_name)) {
            ran++;
            held += holds(check, executions);
        }
    }
    printf("%zu of %zu checks hold, over %" PRIu64 " executions each, or a tenth for long ones\n",
           held, ran, executions);
    return ran && held == ran;
}

} // namespace

bool is_long_run()
{
    const char *value = getenv("LANEWAY_LONG");
    return value && strcmp(value, "1") == 0;
}

bool passes_its_share(const Check &check, uint64_t first, uint64_t last)
{
    return passes(check, (first + check.cost - 1) / check.cost,
                  (last + check.cost - 1) / check.cost);
}

} // namespace model

using namespace model;

int main(int argc, char **argv)
{
    prepare(SOURCE_ROOT);
    if (argc > 2 && strcmp(argv[1], "--mutate") == 0)
        return mutate({argv + 2, argv + argc}) ? EXIT_SUCCESS : EXIT_FAILURE;
    if (argc > 3 && strcmp(argv[1], "--mutate-part") == 0)
        return mutate_part(argv[2], {argv + 3, argv + argc}) ? EXIT_SUCCESS : EXIT_FAILURE;

    uint64_t executions = is_long_run() ? long_executions : quick_executions;
    if (argc > 2)
        executions = std::max(1ULL, strtoull(argv[2], nullptr, 10));
    return all_hold(argc > 1 ? argv[1] : "", executions) ? EXIT_SUCCESS : EXIT_FAILURE;
}
