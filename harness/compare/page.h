/* A comparison, written out. */
#ifndef HARNESS_COMPARE_PAGE_H
#define HARNESS_COMPARE_PAGE_H

#include "compare/comparison.h"
#include "frame/options.h"
#include "frame/table.h"

enum format { FORMAT_TEXT, FORMAT_MARKDOWN, FORMAT_LATEX, FORMAT_CSV };

/* Prints a table for each figure, and warnings. CSV always goes to standard output, and the result
 * is false if it could not. With no names in bold, the backends from users' plugins are set so. */
bool comparison_print(const struct comparison *comparison, enum format format,
                      const struct values *bold, FILE *out, FILE *warnings);

/* The rest is for the formats. */

struct page {
    const struct comparison *comparison;
    const struct values *bold;
    FILE *out;
    size_t settings[MOST_SETTINGS], setting_count; /* those that get a column, in order */
    char shared[2 * MOST_SETTING_BYTES];           /* the others, in words */
    bool shows_base, shows_distance;
    size_t apart;         /* findings of that verdict so far */
    size_t unproven_reps; /* the most trials that still left one unproven */
};

void page_print_tables(struct page *page, bool markdown);
bool page_print_csv(struct page *page);
void page_print_latex(struct page *page);

/* Whether any case has that series, and whether that figure gets a table. */
bool page_has(const struct page *page, size_t series);
bool page_shows(const struct page *page, size_t figure);

/* What stands beside a figure: loss, and beside throughput also its price in tail and fairness. */
#define MOST_COMPANIONS 3
struct companion {
    size_t series;
    const char *heading; /* NULL after the last */
};
const struct companion *page_companions(const struct page *page, size_t figure,
                                        struct companion list[MOST_COMPANIONS + 1]);

enum unit unit_of(const char *figure);
struct quantity page_median(const struct page *page, const struct pair *pair,
                            const struct result_case *side, size_t series);
bool page_is_bold(const struct page *page, const struct result_case *measured, size_t setting);

/* As comparison_finding, and counts it for the warnings. */
struct finding page_finding(struct page *page, size_t pair, size_t figure);
const char *verdict_words(const struct pair *pair, enum verdict verdict);

/* The pair's caveats, losses and failures, with semicolons between. */
#define NOTES_SIZE 256
void page_notes(const struct page *page, const struct pair *pair, char *notes, size_t size);

#endif
