/* Shows that each ordering is needed, and that the checks would notice its loss.
 *
 * Acquire and release become relaxed, acq_rel becomes each of its halves, and seq_cst loses its
 * total order. Some check that reaches the ordering must then fail, unless the comment above it has
 * "Unmodelled:" and the reason, or one further up has "Unmodelled below:". */
#include "driver.h"

#include <algorithm>
#include <cinttypes>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <random>
#include <tuple>

namespace model
{
namespace
{

constexpr uint64_t baseline_executions = 1000;
/* Executions, shared among the checks that reach an ordering. The short form stops after two. */
constexpr uint64_t rounds[] = {1000, 8000, 60000, 400000};
/* Of a part: no ordering is begun after this many steps. About 20 s. */
constexpr uint64_t part_steps = 60000000;
constexpr char excuse[] = "Unmodelled:";
constexpr char excuse_for_the_rest[] = "Unmodelled below:";

/* An ordering in a header has a site in each file that includes it. */
struct Ordering {
    std::string file;
    int line, order;

    bool operator<(const Ordering &other) const
    {
        return std::tie(file, line, order) < std::tie(other.file, other.line, other.order);
    }
};

using Sites = std::vector<size_t>;

struct Witness {
    const Check *check;
    std::vector<bool> reached;
    size_t catches;
};

std::string place_of(const Ordering &ordering)
{
    return ordering.file + ":" + std::to_string(ordering.line);
}

bool named_exactly(const Ordering &ordering, const std::vector<std::string> &places)
{
    return std::find(places.begin(), places.end(), place_of(ordering)) != places.end();
}

/* A compiler cache may have made the name relative to the build. */
std::string source_of(const model_site *site)
{
    return relative((std::filesystem::path(BUILD_ROOT) / site->file).lexically_normal().c_str());
}

std::map<Ordering, Sites> orderings_in(const std::vector<std::string> &places)
{
    std::map<Ordering, Sites> orderings;
    for (const model_site *site = subject.first_site; site != subject.end_site; site++) {
        if (!site->file)
            continue;
        Ordering ordering = {source_of(site), site->line, site->order};
        bool wanted = named_exactly(ordering, places);
        for (const std::string &place : places)
            wanted = wanted || ordering.file.find(place) != std::string::npos;
        if (wanted && ordering.order)
            orderings[ordering].push_back(site - subject.first_site);
    }
    return orderings;
}

/* Looks at the nearest comment in the ordering's paragraph, on its line or above. */
bool is_excused(const Ordering &ordering)
{
    std::ifstream source(SOURCE_ROOT "/" + ordering.file);
    bool excused = false;
    std::string line;
    for (int number = 1; number <= ordering.line && std::getline(source, line); number++) {
        if (line.find(excuse_for_the_rest) != std::string::npos)
            return true;
        if (line.empty() || line.find("/*") != std::string::npos)
            excused = false;
        excused = excused || line.find(excuse) != std::string::npos;
    }
    return excused;
}

class Trial
{
public:
    Trial(bool explaining, bool in_full) : explains(explaining), thorough(in_full)
    {
    }

    /* False if a check fails with nothing weakened. */
    bool learn_coverage()
    {
        for (const Check &check : all_checks()) {
            if (check.must_fail)
                continue;
            if (!passes_its_share(check, 1, baseline_executions)) {
                printf("FAILED %s, with nothing weakened: %s\n", check.name, run->failure);
                return false;
            }
            witnesses.push_back(
                {&check, std::vector<bool>(run->reached, run->reached + most_sites), 0});
        }
        return true;
    }

    void judge(const Ordering &ordering, const Sites &sites)
    {
        int parts = ordering.order & MODEL_TOTAL ? MODEL_TOTAL : ordering.order;
        for (int part : {MODEL_ACQUIRE, MODEL_RELEASE, MODEL_TOTAL})
            if (parts & part)
                judge(ordering, sites, part);
    }

    bool conclude() const
    {
        for (const auto &[verdict, count] : tally)
            printf("%zu %s\n", count, verdict.c_str());
        if (!all_accounted)
            printf(
                "Add a check that needs each of these, remove the ordering, or put \"%s\" and the "
                "reason in its comment.\n",
                excuse);
        return all_accounted && !tally.empty();
    }

private:
    void judge(const Ordering &ordering, const Sites &sites, int part)
    {
        std::vector<Witness *> reaching;
        for (Witness &witness : witnesses)
            if (std::any_of(sites.begin(), sites.end(),
                            [&](size_t i) { return witness.reached[i]; }))
                reaching.push_back(&witness);
        std::stable_sort(reaching.begin(), reaching.end(),
                         [](Witness *a, Witness *b) { return a->catches > b->catches; });

        bool excused = is_excused(ordering);
        std::string catcher = find_catcher(reaching, sites, part,
                                           excused    ? 1
                                           : thorough ? std::size(rounds)
                                                      : 2);
        const char *verdict = !catcher.empty()   ? "caught"
                              : excused          ? "excused"
                              : reaching.empty() ? "UNREACHED"
                                                 : "SURVIVED";
        tally[verdict]++;
        all_accounted = all_accounted && (excused || !catcher.empty());
        printf("%-9s %s %s -> %s%s\n", verdict, place_of(ordering).c_str(),
               order_name(ordering.order),
               part == MODEL_TOTAL ? "no total order" : order_name(ordering.order & ~part),
               catcher.c_str());
    }

    static void weaken(const Sites &sites, int part)
    {
        memset(run->removed, 0, sizeof run->removed);
        for (size_t site : sites)
            run->removed[site] = part;
    }

    std::string find_catcher(const std::vector<Witness *> &reaching, const Sites &sites, int part,
                             size_t round_count) const
    {
        weaken(sites, part);
        for (size_t round = 0; round < round_count; round++) {
            for (Witness *witness : reaching) {
                uint64_t done = round ? rounds[round - 1] / reaching.size() : 0;
                if (passes_its_share(*witness->check, done + 1, rounds[round] / reaching.size()))
                    continue;
                witness->catches++;
                if (explains)
                    explain(*witness->check, run->execution);
                return std::string(": ") + witness->check->name + ", execution " +
                       std::to_string(run->execution) + ": " + run->failure;
            }
        }
        return "";
    }

    bool explains, thorough;
    std::vector<Witness> witnesses;
    std::map<std::string, size_t> tally;
    bool all_accounted = true;
};

} // namespace

bool mutate(const std::vector<std::string> &places)
{
    Trial trial(places.size() == 1 && places[0].find(':') != std::string::npos, is_long_run());
    if (!trial.learn_coverage())
        return false;
    for (const auto &[ordering, sites] : orderings_in(places))
        trial.judge(ordering, sites);
    return trial.conclude();
}

/* A verdict depends only on the executions that are tried, which are the long form's. So a part
 * fails only where the whole does. */
bool mutate_part(const std::string &key, const std::vector<std::string> &places)
{
    Trial trial(false, true);
    if (!trial.learn_coverage())
        return false;
    std::map<Ordering, Sites> all = orderings_in(places);
    std::vector<std::pair<Ordering, Sites>> shuffled(all.begin(), all.end());
    std::seed_seq seed(key.begin(), key.end());
    std::shuffle(shuffled.begin(), shuffled.end(), std::mt19937(seed));

    uint64_t enough = run->all_steps + part_steps;
    size_t judged = 0;
    for (; judged < shuffled.size() && run->all_steps < enough; judged++)
        trial.judge(shuffled[judged].first, shuffled[judged].second);
    printf("%zu of %zu orderings, chosen by \"%s\"\n", judged, all.size(), key.c_str());
    return trial.conclude();
}

} // namespace model
