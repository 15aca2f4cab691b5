/* What every format shares: the shape of the page, its words, and the warnings. */
#include "compare/page.h"

#include <string.h>

#define CLEAR_LOSS 0.01 /* a greater difference in the share of tasks lost is pointed out */

enum unit unit_of(const char *figure)
{
    return strstr(figure, "_ns")                                 ? UNIT_NS
           : strstr(figure, "_per_s") || strstr(figure, "bytes") ? UNIT_RATE
           : strstr(figure, "share") || !strcmp(figure, "loss")  ? UNIT_FRACTION
                                                                 : UNIT_PLAIN;
}

bool page_has(const struct page *page, size_t series)
{
    const struct comparison *comparison = page->comparison;
    for (size_t i = 0; i < comparison->pair_count; i++)
        if (case_count(comparison->pairs[i].base, series, ANY_DISTANCE) ||
            case_count(comparison->pairs[i].other, series, ANY_DISTANCE))
            return true;
    return false;
}

bool page_shows(const struct page *page, size_t figure)
{
    return figure == SERIES_FIGURES || page_has(page, figure);
}

const struct companion *page_companions(const struct page *page, size_t figure,
                                        struct companion list[MOST_COMPANIONS + 1])
{
    static const struct companion all[MOST_COMPANIONS] = {
        {SERIES_LOSS, "loss"}, {SERIES_TAIL, "p99.9"}, {SERIES_SHARE, "slowest share"}};
    bool is_throughput = strstr(page->comparison->layout->series[figure], "_per_s");
    size_t count = 0;
    for (size_t i = 0; i < (is_throughput ? MOST_COMPANIONS : 1); i++)
        if (page_has(page, all[i].series))
            list[count++] = all[i];
    list[count] = (struct companion){0};
    return list;
}

struct quantity page_median(const struct page *page, const struct pair *pair,
                            const struct result_case *side, size_t series)
{
    return quantity(case_median(side, series, pair->distance),
                    unit_of(page->comparison->layout->series[series]));
}

bool page_is_bold(const struct page *page, const struct result_case *measured, size_t setting)
{
    const struct layout *layout = page->comparison->layout;
    if (!(layout->backends & setting_bit(setting)) || !*case_setting(measured, setting))
        return false;
    for (size_t i = 0; i < page->bold->count; i++)
        if (!strcmp(page->bold->items[i].text, case_setting(measured, setting)))
            return true;
    return !page->bold->count && case_is_users(layout, measured);
}

const char *verdict_words(const struct pair *pair, enum verdict verdict)
{
    static const char *const words[] = {[VERDICT_NONE] = "not measured",
                                        [VERDICT_UNCLEAR] = "no clear difference",
                                        [VERDICT_UNPROVEN] =
                                            "no clear difference (too few repetitions)",
                                        [VERDICT_APART] = "not compared (the cores moved)",
                                        [VERDICT_BETTER] = "better",
                                        [VERDICT_WORSE] = "worse"};
    return pair->base == pair->other ? "baseline" : words[verdict];
}

void page_notes(const struct page *page, const struct pair *pair, char *notes, size_t size)
{
    *notes = '\0';
    double more_lost = case_median(pair->other, SERIES_LOSS, pair->distance) -
                       case_median(pair->base, SERIES_LOSS, pair->distance);
    if (fabs(more_lost) > CLEAR_LOSS)
        add_to_list(notes, size, "; ", "loses %s tasks", more_lost > 0 ? "more" : "fewer");
    for (size_t i = 0; i < CAVEAT_COUNT; i++)
        if (pair->other->caveats[i] || (page->shows_base && pair->base->caveats[i]))
            add_to_list(notes, size, "; ", "%s%s", caveat_words[i],
                        pair->other->caveats[i] ? "" : " in A");
    if (pair->other->failures)
        add_to_list(notes, size, "; ", "%zu %s", pair->other->failures, pair->other->failure);
}

struct finding page_finding(struct page *page, size_t pair, size_t figure)
{
    struct finding finding = comparison_finding(page->comparison, pair, figure);
    page->apart += finding.verdict == VERDICT_APART;
    const struct pair *sides = &page->comparison->pairs[pair];
    if (finding.verdict == VERDICT_UNPROVEN && !sides->is_minor &&
        sides->other->trial_count > page->unproven_reps)
        page->unproven_reps = sides->other->trial_count;
    return finding;
}

#define WARNING "harness: warning: "

static void warn_of_file(const struct results *results, size_t unpaired, FILE *warnings)
{
    for (size_t i = 0; i < FACT_COUNT; i++)
        if (results->facts[i][1])
            (void)fprintf(
                warnings, WARNING "%s mixes machines or builds: %s is \"%s\" and \"%s\"\n",
                results->name, fact_columns[i], results->facts[i][0], results->facts[i][1]);
    if (results->absent)
        (void)fprintf(warnings,
                      WARNING
                      "%s has no column \"%s\"; rows that differed in it count as repetitions\n",
                      results->name, results->absent);
    if (results->mixes_plugins)
        (void)fprintf(warnings, WARNING "%s mixes builds of one plugin: see plugin_hash\n",
                      results->name);
    if (unpaired)
        (void)fprintf(warnings,
                      WARNING "%zu of the %zu cases in %s have no match in the other file\n",
                      unpaired, results->case_count, results->name);
}

static void warn_of_files(const struct comparison *comparison, FILE *warnings)
{
    const struct results *first = comparison->first, *second = comparison->second;
    warn_of_file(first, comparison->unpaired[0], warnings);
    if (!second)
        return;
    warn_of_file(second, comparison->unpaired[1], warnings);
    for (size_t i = 0; i < FACT_COUNT; i++)
        if (first->facts[i][0] && second->facts[i][0] &&
            strcmp(first->facts[i][0], second->facts[i][0]) != 0)
            (void)fprintf(warnings,
                          WARNING
                          "the machines or builds differ: %s is \"%s\" in %s, \"%s\" in %s\n",
                          fact_columns[i], first->facts[i][0], first->name, second->facts[i][0],
                          second->name);
}

static void warn_of_findings(const struct page *page, FILE *warnings)
{
    size_t tests = page->comparison->test_count, enough = 4;
    while (stats_least_p(enough, enough) * (double)tests > FALSE_DISCOVERY_RATE)
        enough++;
    if (page->unproven_reps)
        (void)fprintf(warnings,
                      WARNING
                      "too few repetitions for %zu tests; measure with --reps %zu or more\n",
                      tests, enough > page->unproven_reps ? enough : 2 * page->unproven_reps);
    if (page->apart)
        (void)fprintf(warnings, WARNING "some cases never ran at the same distance between cores "
                                        "(core_to_core_ns); measure again\n");
    if (!tests && !page->apart && !page->comparison->second)
        (void)fprintf(warnings, WARNING "nothing to compare; name a setting that varies with --by, "
                                        "or give a second file\n");
}

/* The settings that pairs share come first. */
static void order_settings(struct page *page, setting_set varying)
{
    const struct comparison *comparison = page->comparison;
    const setting_set sets[] = {varying & ~comparison->by, varying & comparison->by};
    for (size_t set = 0; set < COUNT_OF(sets); set++)
        for (size_t i = 0; i < comparison->layout->setting_count; i++)
            if (sets[set] & setting_bit(i))
                page->settings[page->setting_count++] = i;
}

/* Parameters that are not shown differ among backends, so they are not said to be shared. */
static void describe_shared(struct page *page, setting_set varying)
{
    const struct comparison *comparison = page->comparison;
    const struct layout *layout = comparison->layout;
    case_label(layout, comparison->pairs[0].base,
               ~(varying | (varying & layout->backends ? layout->parameters : 0)), page->shared,
               sizeof page->shared);
    double distance = NAN;
    for (size_t i = 0; i < comparison->pair_count; i++) {
        double next = comparison->pairs[i].distance.median;
        page->shows_distance |= fabs(next - distance) > 0;
        distance = isnan(next) ? distance : next;
    }
    if (!page->shows_distance && !isnan(distance))
        add_to_list(page->shared, sizeof page->shared, ", ", "distance %s",
                    quantity(round(distance), UNIT_NS).text);
}

bool comparison_print(const struct comparison *comparison, enum format format,
                      const struct values *bold, FILE *out, FILE *warnings)
{
    struct page page = {comparison, bold, out, .shows_base = comparison->second};
    setting_set varying = comparison_varying(comparison);
    order_settings(&page, varying);
    describe_shared(&page, varying);
    bool printed = true;
    if (format == FORMAT_CSV)
        printed = page_print_csv(&page);
    else if (format == FORMAT_LATEX)
        page_print_latex(&page);
    else
        page_print_tables(&page, format == FORMAT_MARKDOWN);
    (void)fflush(out);
    warn_of_files(comparison, warnings);
    warn_of_findings(&page, warnings);
    return printed;
}
