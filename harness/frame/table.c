#include "frame/table.h"

#include <ctype.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define MOST_COLUMNS 128

struct table_cell {
    char *text;
    size_t column;
    bool right, bold;
};

struct quantity quantity(double value, enum unit unit)
{
    static const char *const suffixes[][4] = {[UNIT_PLAIN] = {""},
                                              [UNIT_COUNT] = {""},
                                              [UNIT_RATE] = {"", "k", "M", "G"},
                                              [UNIT_NS] = {" ns", " us", " ms", " s"},
                                              [UNIT_FRACTION] = {"%"}};
    struct quantity out = {"-"};
    if (isnan(value))
        return out;
    value *= unit == UNIT_FRACTION ? 100 : 1;
    if (unit == UNIT_FRACTION && value > 0 && value < 0.01)
        return (struct quantity){"<0.01%"};
    size_t step = 0;
    for (; step < 3 && suffixes[unit][step + 1] && fabs(value) >= 999.5; step++)
        value /= 1000;
    bool whole = unit == UNIT_COUNT || (!step && unit != UNIT_PLAIN && value == floor(value));
    int decimals = whole || fabs(value) >= 99.95 ? 0 : fabs(value) >= 9.995 ? 1 : 2;
    decimals += unit == UNIT_PLAIN && value > 0 && value < 0.0995;
    (void)snprintf(out.text, sizeof out.text, "%.*f%s", decimals, value, suffixes[unit][step]);
    return out;
}

static LW_PRINTF(3, 0) void add(struct table *table, bool right, const char *format, va_list values)
{
    char *text;
    text = must(vasprintf(&text, format, values) < 0 ? NULL : text);
    table->cells = grown(table->cells, table->count, sizeof *table->cells);
    table->cells[table->count++] =
        (struct table_cell){text, table->column++ % MOST_COLUMNS, right, false};
}

void table_left(struct table *table, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    add(table, false, format, values);
    va_end(values);
}

void table_right(struct table *table, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    add(table, true, format, values);
    va_end(values);
}

void table_embolden(struct table *table)
{
    table->cells[table->count - 1].bold = true;
}

void table_end_row(struct table *table)
{
    table->column = 0;
}

/* In UTF-8 characters. */
static int width_of(const char *text)
{
    int width = 0;
    for (; *text; text++)
        width += (*text & 0xc0) != 0x80;
    return width;
}

static bool ends_row(const struct table *table, size_t at)
{
    return at + 1 == table->count || table->cells[at + 1].column == 0;
}

static void empty(struct table *table)
{
    for (size_t i = 0; i < table->count; i++)
        free(table->cells[i].text);
    free(table->cells);
    *table = (struct table){0};
}

void table_print(struct table *table, FILE *out)
{
    int widths[MOST_COLUMNS] = {0};
    for (size_t i = 0; i < table->count; i++) {
        const struct table_cell *cell = &table->cells[i];
        if (width_of(cell->text) > widths[cell->column])
            widths[cell->column] = width_of(cell->text);
    }
    int owed = 0; /* spaces, held back so that no line ends in them */
    for (size_t i = 0; i < table->count; i++) {
        const struct table_cell *cell = &table->cells[i];
        int padding = widths[cell->column] - width_of(cell->text);
        owed += cell->right ? padding : 0;
        if (*cell->text) {
            (void)fprintf(out, "%*s%s", owed, "", cell->text);
            owed = 0;
        }
        owed += 2 + (cell->right ? 0 : padding);
        if (ends_row(table, i)) {
            (void)fputc('\n', out);
            owed = 0;
        }
    }
    empty(table);
}

/* An underscore inside a word, and a "<" before a number, mean nothing there. */
void markdown_print(const char *text, FILE *out)
{
    for (const char *at = text; *at; at++) {
        bool in_word = at > text && isalnum((unsigned char)at[-1]) && isalnum((unsigned char)at[1]);
        if (strchr("\\`*[|~&$#", *at) || (*at == '_' && !in_word) ||
            (*at == '<' && !isdigit((unsigned char)at[1])))
            (void)fputc('\\', out);
        (void)fputc(*at, out);
    }
}

void table_print_markdown(struct table *table, FILE *out)
{
    for (size_t i = 0; i < table->count; i++) {
        const char *stars = table->cells[i].bold ? "**" : "";
        (void)fprintf(out, "| %s", stars);
        markdown_print(table->cells[i].text, out);
        (void)fprintf(out, "%s %s", stars, ends_row(table, i) ? "|\n" : "");
        bool ends_heading = ends_row(table, i) && table->cells[i].column == i;
        for (size_t column = 0; ends_heading && column <= i; column++)
            (void)fprintf(out, "|---%s%s", table->cells[column].right ? ":" : "",
                          column == i ? "|\n" : "");
    }
    empty(table);
}
