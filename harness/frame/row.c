#include "frame/row.h"
#include "frame/report.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LONGEST_TEXT 511

static size_t position(const struct row *row, const char *column)
{
    size_t at = 0;
    while (at < row->cell_count && strcmp(row->storage + row->cells[at].name, column) != 0)
        at++;
    if (at == row->cell_count && row->columns && !is_listed(row->columns, column)) {
        complain("these results have no column \"%s\"", column);
        exit(EXIT_FAILED);
    }
    return at;
}

static uint16_t store(struct row *row, const char *text)
{
    size_t length = strnlen(text, LONGEST_TEXT);
    uint16_t start = row->used;
    if (start + length >= sizeof row->storage || row->cell_count == COUNT_OF(row->cells)) {
        complain("a row of results is too long, at \"%.60s\"", text);
        exit(EXIT_FAILED);
    }
    memcpy(row->storage + start, text, length);
    row->storage[start + length] = '\0';
    row->used = (uint16_t)(start + length + 1);
    return start;
}

static void set(struct row *row, const char *column, const char *text, bool numeric)
{
    size_t at = position(row, column);
    uint16_t name = at < row->cell_count ? row->cells[at].name : store(row, column);
    uint16_t value = store(row, text);
    row->cells[at] = (struct cell){name, value, numeric};
    row->cell_count += at == row->cell_count;
}

void row_set_text(struct row *row, const char *column, const char *text)
{
    set(row, column, text, false);
}

void row_set_count(struct row *row, const char *column, uint64_t count)
{
    char digits[24];
    (void)snprintf(digits, sizeof digits, "%" PRIu64, count);
    set(row, column, digits, true);
}

/* Five significant digits or more, and never an exponent. */
void row_set_real(struct row *row, const char *column, double real)
{
    char digits[LONGEST_TEXT] = "";
    if (isfinite(real)) {
        int decimals = real == floor(real) ? 0 : 4 - (int)floor(log10(fabs(real)));
        (void)snprintf(digits, sizeof digits, "%.*f", decimals > 0 ? decimals : 0, real);
    }
    set(row, column, digits, isfinite(real));
}

void row_set_percentiles(struct row *row, const char *prefix, const lw_percentiles *percentiles)
{
    const uint64_t values[] = {percentiles->p50_ns, percentiles->p90_ns,  percentiles->p95_ns,
                               percentiles->p99_ns, percentiles->p999_ns, percentiles->max_ns,
                               percentiles->mean_ns};
    const char *suffixes = PERCENTILE_COLUMNS("");
    char suffix[COLUMN_NAME_SIZE];
    for (size_t i = 0; percentiles->count && i < COUNT_OF(values); i++) {
        char column[2 * COLUMN_NAME_SIZE];
        next_column(&suffixes, suffix);
        (void)snprintf(column, sizeof column, "%s%s", prefix, suffix);
        row_set_count(row, column, values[i]);
    }
}

const char *row_text(const struct row *row, const char *column)
{
    size_t at = position(row, column);
    return at < row->cell_count ? row->storage + row->cells[at].value : "";
}

bool row_is_numeric(const struct row *row, const char *column)
{
    size_t at = position(row, column);
    return at < row->cell_count && row->cells[at].numeric;
}

uint64_t row_count(const struct row *row, const char *column)
{
    return row_is_numeric(row, column) ? strtoull(row_text(row, column), NULL, 10) : 0;
}

double row_real(const struct row *row, const char *column)
{
    return row_is_numeric(row, column) ? strtod(row_text(row, column), NULL) : NAN;
}

bool row_is(const struct row *row, const char *column, const char *text)
{
    return !strcmp(row_text(row, column), text);
}

bool is_listed(const char *columns, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = columns; length && (at = strstr(at, name)); at++)
        if ((at == columns || at[-1] == ' ') && (!at[length] || at[length] == ' '))
            return true;
    return false;
}

bool next_column(const char **columns, char name[COLUMN_NAME_SIZE])
{
    const char *start = *columns + strspn(*columns, " ");
    size_t length = strcspn(start, " ");
    (void)snprintf(name, COLUMN_NAME_SIZE, "%.*s", (int)length, start);
    *columns = start + length;
    return length > 0;
}
