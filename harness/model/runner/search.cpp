#include "runner.h"

#include <algorithm>

namespace model
{
namespace
{

/* In the search for a shorter failure. */
constexpr uint64_t more_seeds = 20000;
constexpr unsigned more_failures = 100;
constexpr uint64_t more_ns = LW_SECONDS(2);

/* A few long executions may outgrow the model. If more do, the rest say too little. */
bool too_many(uint64_t left_out, uint64_t executions)
{
    return left_out > executions / 8 + (executions > 1 ? 4 : 0);
}

} // namespace

Finding search(uint64_t first, uint64_t last, uint64_t deadline)
{
    Finding finding;
    run->deadline = deadline;
    for (uint64_t next = first;; next = run->execution + 1) {
        passes(all_checks().front(), next, last);
        finding.seed = run->execution;
        finding.steps = run->steps;
        if (run->end != End::too_large || too_many(++finding.left_out, finding.seed - first + 1)) {
            finding.end = run->end;
            finding.failure = run->failure;
            return finding;
        }
        if (finding.seed == last || real_now() >= deadline)
            return finding;
    }
}

Finding show_shortest(Finding finding)
{
    uint64_t deadline = real_now() + more_ns;
    uint64_t last = finding.seed + more_seeds;
    uint64_t seed = finding.seed;
    for (unsigned i = 0; i < more_failures && seed < last && real_now() < deadline; i++) {
        Finding other = search(seed + 1, last, deadline);
        if (other.end != End::fault)
            break;
        seed = other.seed;
        if (other.steps < finding.steps)
            finding = other;
    }
    explain(all_checks().front(), finding.seed);
    return finding;
}

} // namespace model
