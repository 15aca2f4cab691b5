/* --weaken: runs the queue with each of its orderings made weaker, one at a time.
 *
 * Most weakenings fail at once, and the rest need every execution that there is time for. So they
 * take turns, in rounds that grow, and each line's weakest form that still stands is the one run.
 */
#include "runner.h"

#include <algorithm>
#include <cinttypes>
#include <cstring>
#include <tuple>

namespace model
{
namespace
{

constexpr uint64_t first_round = 200;
/* With fewer, that nothing failed is too little to report. */
constexpr uint64_t fewest_executions = 2000;
/* Of the time, what is kept for trying all the weaker forms together. */
constexpr uint64_t together_one_in = 8;

struct Form {
    int order;
    uint64_t executions = 0;
    bool broken = false;
    Finding finding = {};
};

struct Ordering {
    const FoundSite *found;
    std::vector<Form> forms; /* weakest first */

    /* The weakest that has not failed; NULL if the ordering is needed. */
    Form *standing()
    {
        auto form =
            std::find_if(forms.begin(), forms.end(), [](const Form &one) { return !one.broken; });
        return form == forms.end() ? nullptr : &*form;
    }

    void apply(const Form &form) const
    {
        run->removed[index_of(&found->site)] = found->site.order & ~form.order;
    }
};

std::vector<Form> weaker_forms(const FoundSite &found)
{
    int halves = found.use == MODEL_STORE ? MODEL_RELEASE
                 : found.use == MODEL_LOAD || found.use == MODEL_NO_SWAP
                     ? MODEL_ACQUIRE
                     : MODEL_ACQUIRE | MODEL_RELEASE;
    std::vector<Form> forms;
    for (int order = 0; order <= (MODEL_ACQUIRE | MODEL_RELEASE); order++)
        if (!(order & ~(halves & found.site.order)) && order != found.site.order)
            forms.push_back({order});
    return forms;
}

std::vector<Ordering> list_orderings(int only_line)
{
    std::vector<const FoundSite *> sites = found_sites();
    auto key = [](const FoundSite *found) {
        return std::tuple(std::string(found->file), found->site.line, found->use,
                          found->site.order);
    };
    std::sort(sites.begin(), sites.end(), [&](auto *a, auto *b) { return key(a) < key(b); });
    std::vector<Ordering> orderings;
    for (const FoundSite *found : sites)
        if (found->site.order && (!only_line || found->site.line == only_line))
            orderings.push_back({found, weaker_forms(*found)});
    return orderings;
}

void restore_orderings()
{
    memset(run->removed, 0, sizeof run->removed);
}

/* Brings the ordering's weakest standing form up to that many executions. */
void advance(Ordering &ordering, uint64_t executions, uint64_t deadline)
{
    Form *form = nullptr;
    while ((form = ordering.standing()) && form->executions < executions && real_now() < deadline) {
        ordering.apply(*form);
        form->finding = search(form->executions + 1, executions, deadline);
        form->executions = form->finding.seed;
        form->broken = form->finding.end == End::fault;
        restore_orderings();
    }
}

void run_rounds(std::vector<Ordering> &orderings, uint64_t most, uint64_t deadline)
{
    auto stands = [](Ordering &ordering) { return ordering.standing() != nullptr; };
    for (uint64_t round = first_round, done = 0;
         done < most && real_now() < deadline &&
         std::any_of(orderings.begin(), orderings.end(), stands);
         round += round / 2) {
        done = std::min(round, most);
        for (Ordering &ordering : orderings)
            advance(ordering, done, deadline);
    }
}

/* "data race" */
std::string kind_of(const Finding &finding)
{
    return finding.failure.substr(0, finding.failure.find(": "));
}

void print_place(const FoundSite &found)
{
    static const char *const uses[] = {"load", "store", "update", "CAS", "failed CAS", "fence"};
    printf("%s:%d: %s %s", relative(found.file), found.site.line, order_name(found.site.order),
           uses[found.use]);
}

/* Returns whether a weaker form stands. */
bool print_verdict(Ordering &ordering, uint64_t enough)
{
    const Form *standing = ordering.standing();
    bool weaker = standing && standing->executions >= enough;
    print_place(*ordering.found);
    if (weaker)
        printf(" could be %s: no fault in %" PRIu64 " executions\n", order_name(standing->order),
               standing->executions);
    else if (standing)
        printf(" is undecided: as %s it had only %" PRIu64 " executions; raise --duration\n",
               order_name(standing->order), standing->executions);
    else
        printf(" is needed\n");
    print_source(stdout, 4, ordering.found->file, ordering.found->site.line);
    for (const Form &form : ordering.forms)
        if (form.broken)
            printf("    as %s: %s, in execution %" PRIu64 "\n", order_name(form.order),
                   kind_of(form.finding).c_str(), form.finding.seed);
    return weaker;
}

void try_together(const std::vector<Ordering *> &weaker, uint64_t most, uint64_t deadline)
{
    for (Ordering *ordering : weaker)
        ordering->apply(*ordering->standing());
    Finding finding = search(1, most, deadline);
    restore_orderings();
    if (finding.end == End::fault)
        printf("They cannot all be weakened together (%s): change one, and run this again.\n",
               kind_of(finding).c_str());
    else
        printf("With all of those weakened together, there is no fault in %" PRIu64
               " executions.\n",
               finding.seed);
}

/* The strongest form that fails shows best what the ordering is for. */
void show_failure(const Ordering &ordering)
{
    auto form = std::find_if(ordering.forms.rbegin(), ordering.forms.rend(),
                             [](const Form &one) { return one.broken; });
    if (form == ordering.forms.rend())
        return;
    printf("\nWith ");
    print_place(*ordering.found);
    printf(" as %s:\n", order_name(form->order));
    ordering.apply(*form);
    show_shortest(form->finding);
    restore_orderings();
}

} // namespace

Status weaken(const Request &request, uint64_t deadline)
{
    std::vector<Ordering> orderings = list_orderings(request.line);
    if (orderings.empty() && request.line) {
        (void)fprintf(stderr, "harness: no ordering stronger than relaxed ran on line %d\n",
                      request.line);
        return unusable;
    }
    if (orderings.empty()) {
        printf("No ordering stronger than relaxed ran, so there is nothing to weaken.\n");
        return passed;
    }
    uint64_t kept = request.duration_ns / together_one_in;
    run_rounds(orderings, request.executions, deadline - kept);

    printf("\n");
    std::vector<Ordering *> weaker;
    size_t needed = 0;
    for (Ordering &ordering : orderings) {
        needed += !ordering.standing();
        if (print_verdict(ordering, std::min(fewest_executions, request.executions)))
            weaker.push_back(&ordering);
    }
    printf("\nOf %zu orderings that ran, %zu needed and %zu could be weaker.\n", orderings.size(),
           needed, weaker.size());
    if (weaker.size() > 1)
        try_together(weaker, request.executions, real_now() + kept);
    if (request.line)
        std::for_each(orderings.begin(), orderings.end(), show_failure);
    else if (needed)
        printf("To see why one is needed: %s --weaken --line N\n", request.command);

    printf(
        "\n\"Needed\" is shown by an execution. \"Could be\" is only the lack of one: the model\n"
        "samples schedules of at most 4 threads, never lets a load see a later store or one more\n"
        "than 2 back, gives updates and failed CASes the latest value, and orders seq_cst\n"
        "operations as they ran. C11 allows more, so argue for a weaker ordering before you use\n"
        "it. Lines that never ran are not listed.\n");
    return passed;
}

} // namespace model
