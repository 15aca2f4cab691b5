/* A result file that only ever holds whole rows. */
#ifndef HARNESS_CSV_WRITER_H
#define HARNESS_CSV_WRITER_H

#include "frame/row.h"

/* A spreadsheet would run text that starts with one of these, so such text is written after an
 * apostrophe. So is text that starts with an apostrophe: a reader drops the first, always. */
#define CSV_GUARDED_STARTS "=+-@\t\r'"

/* Whether it is how R, pandas or a spreadsheet spells an empty cell. A name that happens to be
 * spelt so gets the apostrophe too. */
bool csv_spells_missing(const char *text);

struct csv_writer {
    const char *path, *columns; /* the caller's */
    int fd;
};

/* True for "-" and "/dev/stdout", false for any other path and for NULL. */
bool csv_is_standard_output(const char *path);

/* Writes the header. It refuses to replace a file unless overwrite is set. */
bool csv_writer_open(struct csv_writer *writer, const char *path, const char *columns,
                     bool overwrite, lw_error *error);
bool csv_writer_add(struct csv_writer *writer, const struct row *row, lw_error *error);
bool csv_writer_close(struct csv_writer *writer, lw_error *error);

#endif
