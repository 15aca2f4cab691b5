/* Reading a result CSV, as the harness wrote it or as R, pandas or a spreadsheet saved it again:
 * with a byte-order mark, any line ends, semicolons or tabs, titles, blank rows, regional numbers.
 */
#ifndef HARNESS_COMPARE_SHEET_H
#define HARNESS_COMPARE_SHEET_H

#include "frame/report.h"

#include <stdio.h>

#define SHEET_MOST_COLUMNS 1024
#define SHEET_MOST_ROW_BYTES 65536
#define SHEET_MOST_LINES 20000000
#define SHEET_MOST_TITLE_LINES 100

/* The row being read. */
struct sheet {
    size_t line;
    const char *cells[SHEET_MOST_COLUMNS];
    size_t cell_count;
    char separator;
    char decimal_mark; /* 0 until a number has shown it */
};

struct sheet_reader {
    /* A row with cells called "format" and "kind". There are several if files were joined. */
    bool (*header)(struct sheet *sheet, void *arg, lw_error *error);
    /* A row after a header, unless it is blank. */
    bool (*row)(struct sheet *sheet, void *arg, lw_error *error);
    void *arg;
};

/* Reads to the end of file, or to the first error, whose message names the file and line. */
bool sheet_read(FILE *file, const char *name, const struct sheet_reader *reader, lw_error *error);

enum reading { READ_NUMBER, READ_NOTHING, READ_TEXT, READ_AMBIGUOUS };

/* A cell of this row as a number, which is finite and not negative. Whether 1,234 has decimals is
 * told from the numbers around it, and is otherwise ambiguous. */
enum reading sheet_number(struct sheet *sheet, const char *cell, double *number);

/* Learns the decimal mark from any cell, if only one mark makes it a number. */
void sheet_learn_from(struct sheet *sheet, const char *cell);

/* Learns it from a cell that is known to be below that limit. */
void sheet_expect_below(struct sheet *sheet, const char *cell, double limit);

#endif
