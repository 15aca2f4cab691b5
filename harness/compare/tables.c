/* A comparison as plain text, Markdown or CSV. */
#include "compare/page.h"
#include "frame/csv_writer.h"

#include <stdlib.h>
#include <string.h>

#define INTERVAL "second run"

static void add_interval(struct table *table, struct estimate estimate, enum unit unit)
{
    if (isnan(estimate.low))
        table_left(table, "%s", "");
    else
        table_left(table, "%s to %s", quantity(estimate.low, unit).text,
                   quantity(estimate.high, unit).text);
}

/* One figure's table. */
struct part {
    struct table table;
    struct page *page;
    size_t figure;
    struct companion companions[MOST_COMPANIONS + 1];
};

static void add_side(struct part *part, const struct pair *pair, const struct result_case *side)
{
    const struct comparison *comparison = part->page->comparison;
    enum unit unit = unit_of(comparison->layout->series[part->figure]);
    struct estimate median = comparison_median(comparison, pair, side, part->figure);
    table_right(&part->table, "%zu", case_count(side, part->figure, pair->distance));
    table_right(&part->table, "%s", quantity(median.value, unit).text);
    add_interval(&part->table, median, unit);
    for (const struct companion *next = part->companions; next->heading; next++)
        table_right(&part->table, "%s", page_median(part->page, pair, side, next->series).text);
}

static void add_side_headings(struct part *part, const char *median)
{
    table_right(&part->table, "n");
    table_right(&part->table, "%s", median);
    table_left(&part->table, INTERVAL);
    for (const struct companion *next = part->companions; next->heading; next++)
        table_right(&part->table, "%s", next->heading);
}

static void add_headings(struct part *part)
{
    const struct page *page = part->page;
    struct table *table = &part->table;
    for (size_t i = 0; i < page->setting_count; i++)
        table_left(table, "%s", page->comparison->layout->settings[page->settings[i]]);
    if (page->shows_distance)
        table_right(table, "distance");
    if (page->shows_base)
        add_side_headings(part, "A");
    add_side_headings(part, page->shows_base ? "B" : "median");
    table_right(table, page->shows_base ? "B/A" : "ratio");
    table_left(table, INTERVAL);
    table_right(table, "p");
    table_left(table, "verdict");
    table_end_row(table);
}

static void add_settings(struct table *table, const struct page *page, const struct pair *pair)
{
    for (size_t i = 0; i < page->setting_count; i++) {
        const char *base = case_setting(pair->base, page->settings[i]);
        const char *other = case_setting(pair->other, page->settings[i]);
        if (page->shows_base && strcmp(base, other) != 0)
            table_left(table, "%s -> %s", *base ? base : "-", *other ? other : "-");
        else
            table_left(table, "%s", *other ? other : "-");
        if (page_is_bold(page, pair->other, page->settings[i]))
            table_embolden(table);
    }
    if (page->shows_distance)
        table_right(table, "%s", quantity(round(pair->distance.median), UNIT_NS).text);
}

static void add_pair(struct part *part, size_t index)
{
    struct table *table = &part->table;
    const struct pair *pair = &part->page->comparison->pairs[index];
    struct finding finding = page_finding(part->page, index, part->figure);
    add_settings(table, part->page, pair);
    if (part->page->shows_base)
        add_side(part, pair, pair->base);
    add_side(part, pair, pair->other);
    bool tested = !isnan(finding.p);
    table_right(table, "%s", tested ? quantity(finding.ratio.value, UNIT_PLAIN).text : "");
    add_interval(table, finding.ratio, UNIT_PLAIN);
    if (!tested || finding.p < 0.001)
        table_right(table, "%s", tested ? "<0.001" : "");
    else
        table_right(table, "%.3f", finding.p);
    char notes[NOTES_SIZE];
    page_notes(part->page, pair, notes, sizeof notes);
    table_left(table, "%s%s%s", verdict_words(pair, finding.verdict), *notes ? "; " : "", notes);
    table_end_row(table);
}

/* A long table comes in parts, so that it need not all be held. */
static void print_figure(struct page *page, size_t figure, bool markdown)
{
    enum { ROWS_IN_PART = 10000 };
    const struct comparison *comparison = page->comparison;
    struct part part = {.page = page, .figure = figure};
    page_companions(page, figure, part.companions);
    for (size_t from = 0; from < comparison->pair_count; from += ROWS_IN_PART) {
        add_headings(&part);
        for (size_t i = from; i < comparison->pair_count && i < from + ROWS_IN_PART; i++)
            add_pair(&part, i);
        (void)fprintf(page->out, markdown ? "\n`%s`\n\n" : "\n%s\n",
                      comparison->layout->series[figure]);
        (markdown ? table_print_markdown : table_print)(&part.table, page->out);
    }
}

void page_print_tables(struct page *page, bool markdown)
{
    const struct comparison *comparison = page->comparison;
    char *title = comparison->second ? formatted("A is %s, B is %s\n%s", comparison->first->name,
                                                 comparison->second->name, page->shared)
                                     : formatted("%s", page->shared);
    if (markdown)
        markdown_print(title, page->out);
    (void)fprintf(page->out, "%s\n", markdown ? "" : title);
    free(title);
    for (size_t figure = SERIES_FIGURES; figure < comparison->layout->series_count; figure++)
        if (page_shows(page, figure))
            print_figure(page, figure, markdown);
}

#define CSV_FIGURES                                                                                \
    "distance_ns n median low high loss p999_ns slowest_share baseline baseline_n "                \
    "baseline_median ratio ratio_low ratio_high p verdict notes"

static void fill_row(struct row *row, struct page *page, size_t index, size_t figure)
{
    const struct comparison *comparison = page->comparison;
    const struct layout *layout = comparison->layout;
    const struct pair *pair = &comparison->pairs[index];
    row_set_text(row, "figure", layout->series[figure]);
    for (size_t i = 0; i < layout->setting_count; i++)
        row_set_text(row, layout->settings[i], case_setting(pair->other, i));
    row_set_real(row, "distance_ns", pair->distance.median);

    struct estimate median = comparison_median(comparison, pair, pair->other, figure);
    row_set_count(row, "n", case_count(pair->other, figure, pair->distance));
    row_set_real(row, "median", median.value);
    row_set_real(row, "low", median.low);
    row_set_real(row, "high", median.high);
    row_set_real(row, "loss", case_median(pair->other, SERIES_LOSS, pair->distance));
    row_set_real(row, "p999_ns", case_median(pair->other, SERIES_TAIL, pair->distance));
    row_set_real(row, "slowest_share", case_median(pair->other, SERIES_SHARE, pair->distance));

    char text[400];
    case_label(layout, pair->base, comparison->by, text, sizeof text);
    row_set_text(row, "baseline", text);
    row_set_count(row, "baseline_n", case_count(pair->base, figure, pair->distance));
    row_set_real(row, "baseline_median", case_median(pair->base, figure, pair->distance));
    struct finding finding = page_finding(page, index, figure);
    row_set_real(row, "ratio", finding.ratio.value);
    row_set_real(row, "ratio_low", finding.ratio.low);
    row_set_real(row, "ratio_high", finding.ratio.high);
    row_set_real(row, "p", finding.p);
    row_set_text(row, "verdict", verdict_words(pair, finding.verdict));
    page_notes(page, pair, text, sizeof text);
    row_set_text(row, "notes", text);
}

bool page_print_csv(struct page *page)
{
    const struct comparison *comparison = page->comparison;
    const struct layout *layout = comparison->layout;
    char columns[MOST_SETTINGS * COLUMN_NAME_SIZE + sizeof "figure " CSV_FIGURES] = "figure";
    for (size_t i = 0; i < layout->setting_count; i++)
        add_to_list(columns, sizeof columns, " ", "%s", layout->settings[i]);
    add_to_list(columns, sizeof columns, " ", CSV_FIGURES);
    struct csv_writer writer;
    lw_error error;
    bool open = csv_writer_open(&writer, "-", columns, false, &error), written = open;
    for (size_t figure = SERIES_FIGURES; figure < layout->series_count; figure++) {
        size_t count = page_shows(page, figure) ? comparison->pair_count : 0;
        for (size_t i = 0; written && i < count; i++) {
            struct row row = {.columns = columns};
            fill_row(&row, page, i, figure);
            written = csv_writer_add(&writer, &row, &error);
        }
    }
    written = open && csv_writer_close(&writer, &error) && written;
    if (!written)
        complain("%s", error.message);
    return written;
}
