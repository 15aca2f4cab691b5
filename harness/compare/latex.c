/* A comparison as LaTeX: floats for each figure, which need only the booktabs package. */
#include "compare/page.h"

#include <string.h>

/* Notes are superscripts, explained in the caption. The caveats' come first. */
enum { MARK_UNCLEAR = CAVEAT_COUNT, MARK_APART, MARK_COUNT };

static const struct {
    const char *sign, *meaning;
} marks[MARK_COUNT] = {[CAVEAT_OVERSUBSCRIBED] = {"*", "More threads than cores"},
                       [CAVEAT_ADAPTER] = {"a", "Through the pointer adapter"},
                       [CAVEAT_HANDLES] = {"h", "Short of handles"},
                       [CAVEAT_WEAK_ORDER] = {"r", "Relaxed order, not FIFO"},
                       [CAVEAT_BOUND] = {"u", "Not a queue: one fetch-and-add for each call"},
                       [CAVEAT_DISTURBED] = {"d", "Every trial was disturbed"},
                       [MARK_UNCLEAR] = {"\\dag", "No clear difference"},
                       [MARK_APART] = {"\\ddag", "Not measured at the baseline's distance"}};

static void put(const char *markup, FILE *out)
{
    (void)fputs(markup, out);
}

/* Braces round "[" and "*" keep the line break before them from taking them as its own. */
static void put_text(const char *text, FILE *out)
{
    static const char *const commands[][2] = {{"\\", "\\textbackslash{}"},
                                              {"^", "\\textasciicircum{}"},
                                              {"~", "\\textasciitilde{}"},
                                              {"<", "\\textless{}"},
                                              {">", "\\textgreater{}"},
                                              {"|", "\\textbar{}"},
                                              {"[", "{[}"},
                                              {"*", "{*}"}};
    for (; *text; text++) {
        size_t i = 0;
        while (i < COUNT_OF(commands) && *commands[i][0] != *text)
            i++;
        if (i < COUNT_OF(commands))
            put(commands[i][1], out);
        else
            (void)fprintf(out, "%s%c", strchr("{}$&#_%", *text) ? "\\" : "", *text);
    }
}

static void put_quantity(struct quantity amount, FILE *out)
{
    char *unit = strchr(amount.text, ' ');
    if (unit)
        *unit++ = '\0';
    put_text(strcmp(amount.text, "-") ? amount.text : "--", out);
    if (unit)
        (void)fprintf(out, "\\,%s", strcmp(unit, "us") ? unit : "$\\mu$s");
}

static void put_mark(size_t mark, FILE *out)
{
    (void)fprintf(out, "\\textsuperscript{%s}", marks[mark].sign);
}

struct float_table {
    struct page *page;
    size_t figure, first; /* pair */
    struct companion companions[MOST_COMPANIONS + 1];
    bool marked[MARK_COUNT];
};

static void put_headings(const struct float_table *table)
{
    const struct page *page = table->page;
    const struct layout *layout = page->comparison->layout;
    FILE *out = page->out;
    put("\\begin{tabular}{@{}", out);
    for (size_t i = 0; i < page->setting_count; i++)
        put("l", out);
    put(page->shows_distance ? "r" : "", out);
    put(page->shows_base ? "rrrrl" : "rrrl", out);
    for (const struct companion *next = table->companions; next->heading; next++)
        put("r", out);
    put("@{}}\n\\toprule\n", out);
    for (size_t i = 0; i < page->setting_count; i++) {
        const char *name = layout->settings[page->settings[i]];
        bool is_parameter = layout->parameters & setting_bit(page->settings[i]);
        put_text(name + (is_parameter ? strlen(PARAMETER_PREFIX) : 0), out);
        put(" & ", out);
    }
    put(page->shows_distance ? "distance & " : "", out);
    put(page->shows_base ? "$n$ & A & B & B/A & interval" : "$n$ & median & ratio & interval", out);
    for (const struct companion *next = table->companions; next->heading; next++)
        (void)fprintf(out, " & %s", next->series == SERIES_SHARE ? "slowest" : next->heading);
    put(" \\\\\n", out);
}

/* What a group shares is written only on its first line. */
static void put_settings(const struct page *page, const struct pair *pair, bool starts_group)
{
    for (size_t i = 0; i < page->setting_count; i++) {
        size_t setting = page->settings[i];
        const char *base = case_setting(pair->base, setting);
        const char *other = case_setting(pair->other, setting);
        bool bold = page_is_bold(page, pair->other, setting);
        if (page->shows_base && strcmp(base, other) != 0) {
            put_text(base, page->out);
            put(" $\\to$ ", page->out);
        }
        put(bold ? "\\textbf{" : "", page->out);
        put_text(starts_group || page->comparison->by & setting_bit(setting) ? other : "",
                 page->out);
        put(bold ? "} & " : " & ", page->out);
    }
    if (page->shows_distance && starts_group)
        put_quantity(quantity(round(pair->distance.median), UNIT_NS), page->out);
    put(page->shows_distance ? " & " : "", page->out);
}

static void put_pair(struct float_table *table, size_t index)
{
    struct page *page = table->page;
    FILE *out = page->out;
    const struct pair *pair = &page->comparison->pairs[index];
    struct finding finding = page_finding(page, index, table->figure);
    put(index == table->first || pair->base == pair->other ? "\\midrule\n" : "", out);
    put_settings(page, pair, page->shows_base || pair->base == pair->other);
    (void)fprintf(out, "%zu & ", case_count(pair->other, table->figure, pair->distance));
    if (page->shows_base) {
        put_quantity(page_median(page, pair, pair->base, table->figure), out);
        put(" & ", out);
    }
    if (pair->other->failures)
        put_text(pair->other->failure, out);
    else
        put_quantity(page_median(page, pair, pair->other, table->figure), out);
    for (size_t mark = 0; mark < CAVEAT_COUNT; mark++)
        if (pair->other->caveats[mark]) {
            put_mark(mark, out);
            table->marked[mark] = true;
        }
    put(" & ", out);
    put_quantity(quantity(pair->base == pair->other ? 1
                          : pair->other->failures   ? NAN
                                                    : finding.ratio.value,
                          UNIT_PLAIN),
                 out);
    put(" & ", out);
    if (!isnan(finding.ratio.low) && !pair->other->failures)
        (void)fprintf(out, "%s--%s", quantity(finding.ratio.low, UNIT_PLAIN).text,
                      quantity(finding.ratio.high, UNIT_PLAIN).text);
    if (finding.verdict > VERDICT_NONE && finding.verdict < VERDICT_BETTER) {
        size_t mark = finding.verdict == VERDICT_APART ? MARK_APART : MARK_UNCLEAR;
        put_mark(mark, out);
        table->marked[mark] = true;
    }
    for (const struct companion *next = table->companions; next->heading; next++) {
        put(" & ", out);
        put_quantity(page_median(page, pair, pair->other, next->series), out);
    }
    put(" \\\\\n", out);
}

static void put_caption(const struct float_table *table)
{
    const struct page *page = table->page;
    const char *figure = page->comparison->layout->series[table->figure];
    FILE *out = page->out;
    put("\\caption{", out);
    put_text(!strcmp(figure, "ops_per_s")     ? "Operations a second"
             : !strcmp(figure, "tasks_per_s") ? "Tasks a second"
                                              : figure,
             out);
    put(" (", out);
    put_text(page->shared, out);
    put(").\nMedians of $n$ trials. A second run's ratio should fall in the interval nine times in "
        "ten.\n",
        out);
    for (const struct companion *next = table->companions; next->heading; next++)
        if (next->series == SERIES_SHARE)
            put("Slowest is the slowest thread's share, over the mean.\n", out);
    if (page->shows_distance)
        put("Distance is the round trip between two cores.\n", out);
    for (size_t mark = 0; mark < MARK_COUNT; mark++)
        if (table->marked[mark]) {
            put_mark(mark, out);
            (void)fprintf(out, "%s.\n", marks[mark].meaning);
        }
    put("}\n", out);
}

/* A float cannot span pages. It ends between groups, with at most this many lines if it can. */
static size_t end_of_float(const struct comparison *comparison, size_t from)
{
    enum { MOST_LINES = 50 };
    size_t end = from;
    for (size_t at = from + 1; at <= comparison->pair_count; at++) {
        if (end > from && at - from > MOST_LINES)
            break;
        if (at == comparison->pair_count || comparison->second ||
            comparison->pairs[at].base == comparison->pairs[at].other)
            end = at;
    }
    return end;
}

static void put_float(struct page *page, size_t figure, size_t from, size_t to)
{
    struct float_table table = {page, .figure = figure, .first = from};
    page_companions(page, figure, table.companions);
    put("\\begin{table*}\n\\centering\\small\n", page->out);
    put_headings(&table);
    for (size_t i = from; i < to; i++)
        put_pair(&table, i);
    put("\\bottomrule\n\\end{tabular}\n", page->out);
    put_caption(&table);
    put("\\end{table*}\n", page->out);
}

void page_print_latex(struct page *page)
{
    const struct comparison *comparison = page->comparison;
    put("% Needs \\usepackage{booktabs}.\n", page->out);
    for (size_t figure = SERIES_FIGURES; figure < comparison->layout->series_count; figure++) {
        size_t count = page_shows(page, figure) ? comparison->pair_count : 0;
        for (size_t from = 0, to; from < count; from = to) {
            to = end_of_float(comparison, from);
            put_float(page, figure, from, to);
        }
    }
}
