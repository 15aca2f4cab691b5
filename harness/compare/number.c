/* Numbers as spreadsheets write them: 1234.5, 1,234.5, 1.234,5, 1 234,5 and 1,2345E+03. */
#include "compare/sheet.h"
#include "frame/csv_writer.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"

/* The length of the mark between thousands that text starts with, or 0. */
static size_t group_mark(const char *text, char decimal_mark)
{
    static const char *const marks[] = {",", ".", " ", "'", "\u00A0", "\u202F", "\u2019"};
    for (size_t i = 0; *text && *text != decimal_mark && i < COUNT_OF(marks); i++)
        if (!strncmp(text, marks[i], strlen(marks[i])))
            return strlen(marks[i]);
    return 0;
}

/* NAN unless all of text is a number with that decimal mark. */
static double read_with(const char *text, char decimal_mark)
{
    char plain[64];
    size_t length = strspn(text, DIGITS);
    if (strlen(text) >= sizeof plain || !(length || *text == decimal_mark))
        return NAN;
    memcpy(plain, text, length);
    bool may_group = length <= 3 && *text != '0';
    text += length;
    for (size_t mark; may_group && (mark = group_mark(text, decimal_mark)); text += mark + 3) {
        if (strspn(text + mark, DIGITS) != 3)
            return NAN;
        memcpy(plain + length, text + mark, 3);
        length += 3;
    }
    if (*text && *text != decimal_mark && tolower((unsigned char)*text) != 'e')
        return NAN;
    memcpy(plain + length, text, strlen(text) + 1);
    if (*text == decimal_mark)
        plain[length] = '.';
    char *rest;
    double number = strtod(plain, &rest);
    return *rest || isinf(number) ? NAN : number;
}

void sheet_learn_from(struct sheet *sheet, const char *cell)
{
    if (sheet->decimal_mark || !strpbrk(cell, ".,"))
        return;
    bool not_dot = isnan(read_with(cell, '.'));
    if (not_dot != (bool)isnan(read_with(cell, ',')))
        sheet->decimal_mark = not_dot ? ',' : '.';
}

void sheet_expect_below(struct sheet *sheet, const char *cell, double limit)
{
    double with_dot = read_with(cell, '.'), with_comma = read_with(cell, ',');
    if (fmin(with_dot, with_comma) < limit && fmax(with_dot, with_comma) >= limit)
        sheet->decimal_mark = with_dot < limit ? '.' : ',';
}

/* Where a number is due, more can mean none: a pool may be called "null", but no figure is. */
static bool means_nothing(const char *cell)
{
    static const char *const spellings[] = {"", "N/A", "null", "-"};
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (!strcasecmp(cell, spellings[i]))
            return true;
    return csv_spells_missing(cell);
}

enum reading sheet_number(struct sheet *sheet, const char *cell, double *number)
{
    cell += *cell == '\'' || *cell == '+';
    *number = read_with(cell, '.');
    if (!strpbrk(cell, ".,"))
        return !isnan(*number) ? READ_NUMBER : means_nothing(cell) ? READ_NOTHING : READ_TEXT;

    double with_comma = read_with(cell, ',');
    if (isnan(*number) && isnan(with_comma))
        return READ_TEXT;
    if (isnan(*number) || isnan(with_comma)) {
        sheet->decimal_mark = isnan(*number) ? ',' : '.';
    } else {
        for (size_t i = 0; i < sheet->cell_count; i++)
            sheet_learn_from(sheet, sheet->cells[i]);
        bool as_written = sheet->separator == ',' && !strchr(cell, ',');
        if (!sheet->decimal_mark && !as_written)
            return READ_AMBIGUOUS;
    }
    if (sheet->decimal_mark == ',')
        *number = with_comma;
    return READ_NUMBER;
}
