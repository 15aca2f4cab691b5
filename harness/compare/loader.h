/* A result file being read: header.c finds its columns, and results.c takes its rows. */
#ifndef HARNESS_COMPARE_LOADER_H
#define HARNESS_COMPARE_LOADER_H

#include "compare/results.h"
#include "compare/sheet.h"

#define ABSENT SIZE_MAX /* the place of a column that the header lacks */

struct loader {
    struct results *results;
    struct layout *layout;
    void *tree; /* of cases, by text */

    char *header[SHEET_MOST_COLUMNS];
    size_t header_size;
    bool mapped; /* what follows is known for this header */
    size_t format, kind, status, order, plugin, listed;
    size_t settings[MOST_SETTINGS], series[SERIES_FIGURES + MOST_FIGURES], facts[FACT_COUNT];
    size_t caveats[COUNTED_CAVEATS];
    const char *defaults[MOST_SETTINGS]; /* for the settings that it lacks */
    setting_set names;                   /* those that are never numbers */
    size_t cells_needed;
    size_t most_cells;  /* the header's, or the first row's if rows end with spare separators */
    bool has_row_names; /* each row starts with a cell that the header lacks, as R may write */
};

/* For sheet_reader.header. */
bool loader_take_header(struct sheet *sheet, void *arg, lw_error *error);
void loader_forget_header(struct loader *loader);

/* The rest of a header is understood at its first row, which gives the kind. */
bool loader_complete_layout(struct loader *loader, const char *kind, lw_error *error);
bool loader_map_columns(struct loader *loader, lw_error *error);

/* Finds a setting, or adds it. */
bool layout_add_setting(struct layout *layout, const char *name, size_t *at, lw_error *error);

#endif
