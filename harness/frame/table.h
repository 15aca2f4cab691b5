/* Aligned tables for a person to read. */
#ifndef HARNESS_TABLE_H
#define HARNESS_TABLE_H

#include "frame/report.h"

#include <stdio.h>

enum unit {
    UNIT_PLAIN,   /* 1.25 */
    UNIT_COUNT,   /* 1000000 */
    UNIT_RATE,    /* 27.1M */
    UNIT_NS,      /* 4.20 us */
    UNIT_FRACTION /* 0.125 as 12.5% */
};

struct quantity {
    char text[32];
};

/* Three significant digits; "-" for NAN. */
struct quantity quantity(double value, enum unit unit);

/* Zeroed memory is an empty table. The first row is the heading. */
struct table {
    struct table_cell *cells;
    size_t count, column;
};

void table_left(struct table *table, const char *format, ...) LW_PRINTF(2, 3);
void table_right(struct table *table, const char *format, ...) LW_PRINTF(2, 3);
/* Sets the latest cell in bold, in Markdown. */
void table_embolden(struct table *table);
void table_end_row(struct table *table);

/* Each prints the table and empties it. */
void table_print(struct table *table, FILE *out);
void table_print_markdown(struct table *table, FILE *out);

/* Writes text so that Markdown shows it as it is. */
void markdown_print(const char *text, FILE *out);

#endif
