/* One row of results: named cells, as plain data that can cross from a trial's process. */
#ifndef HARNESS_ROW_H
#define HARNESS_ROW_H

#include <laneway/histogram.h>

/* Zeroed memory is an empty row. */
struct row {
    /* A list of the columns that it may have, or NULL for any. To name another, as by misspelling
     * one, ends the program. */
    const char *columns;
    uint16_t cell_count, used;
    struct cell {
        uint16_t name, value; /* offsets into storage */
        bool numeric;
    } cells[192];
    char storage[8192];
};

/* Each adds the cell or replaces it. Text is cut at 511 bytes. A real that is not finite leaves the
 * cell empty. */
void row_set_text(struct row *row, const char *column, const char *text);
void row_set_count(struct row *row, const char *column, uint64_t count);
void row_set_real(struct row *row, const char *column, double real);

/* Sets the cells that PERCENTILE_COLUMNS(prefix) names, unless nothing was counted. */
void row_set_percentiles(struct row *row, const char *prefix, const lw_percentiles *percentiles);
#define PERCENTILE_COLUMNS(prefix)                                                                 \
    " " prefix "_p50_ns " prefix "_p90_ns " prefix "_p95_ns " prefix "_p99_ns " prefix             \
    "_p999_ns " prefix "_max_ns " prefix "_mean_ns "

/* "", 0 and NAN for a cell that is empty; the last two also for text. */
const char *row_text(const struct row *row, const char *column);
uint64_t row_count(const struct row *row, const char *column);
double row_real(const struct row *row, const char *column);
bool row_is_numeric(const struct row *row, const char *column);
bool row_is(const struct row *row, const char *column, const char *text);

/* Lists of columns are names with spaces between. */
bool is_listed(const char *columns, const char *name);

/* Copies the next name and steps past it. */
#define COLUMN_NAME_SIZE 48
bool next_column(const char **columns, char name[COLUMN_NAME_SIZE]);

#endif
