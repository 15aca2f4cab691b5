/* Each view first takes all its rows, so that they are of one moment however slow the reply is. */
#include "command/tasks.h"

#include "lane/lane.h"
#include "lane/profile.h"
#include "watchdog/names.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TOP_ROWS = 20 };

struct row {
    const lw_lane *lane;
    struct lw_time_spent spent;
    unsigned worker;
    struct lw_running running;
};

struct table {
    struct row *rows;
    size_t count, room;
    bool is_short;
    const lw_lane *lane; /* of the rows that come now */
};

static void add_row(struct table *table, struct row row)
{
    if (table->count == table->room) {
        size_t room = 2 * table->room + 16;
        struct row *rows = realloc(table->rows, room * sizeof *rows);
        table->is_short |= !rows;
        if (!rows)
            return;
        table->rows = rows;
        table->room = room;
    }
    row.lane = table->lane;
    table->rows[table->count++] = row;
}

static void add_running(unsigned index, const struct lw_running *running, void *table)
{
    struct lw_time_spent spent = {running->function, running->label, running->age_ns,
                                  running->age_ns};
    add_row(table, (struct row){.spent = spent, .worker = index, .running = *running});
}

static void add_time_spent(const struct lw_time_spent *spent, void *table)
{
    add_row(table, (struct row){.spent = *spent});
}

/* False without memory. */
static bool take_rows(lw_runtime *runtime, bool ended_too, struct table *table)
{
    *table = (struct table){0};
    LW_EACH_LANE (lane, lw_domain_of(runtime)) {
        table->lane = lane;
        if (ended_too)
            lw_lane_each_time_spent(lane, add_time_spent, table);
        lw_lane_each_running(lane, add_running, table);
    }
    return !table->is_short;
}

static void free_table(struct table *table)
{
    free(table->rows);
}

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int by_most_time(const void *left, const void *right)
{
    return ORDER(((const struct row *)right)->spent.ns, ((const struct row *)left)->spent.ns);
}

static int by_name(const void *left, const void *right)
{
    const struct row *a = left;
    const struct row *b = right;
    if (a->lane != b->lane)
        return ORDER((uintptr_t)a->lane, (uintptr_t)b->lane);
    return a->spent.function != b->spent.function
               ? ORDER(a->spent.function, b->spent.function)
               : strcmp(a->spent.label.text, b->spent.label.text);
}

static void sort_rows(struct table *table, int (*compare)(const void *, const void *))
{
    if (table->count)
        qsort(table->rows, table->count, sizeof *table->rows, compare);
}

struct quoted {
    char text[LW_ESCAPED_SIZE(LW_LABEL_SHOWN_BYTES) + 2];
};

static struct quoted quote(const union lw_label *label)
{
    struct quoted quoted = {"\""};
    *lw_text_escape(quoted.text + 1, label->text) = '"';
    return quoted;
}

lw_status lw_view_tasks(lw_runtime *runtime, const struct lw_reply *reply)
{
    __attribute__((cleanup(free_table))) struct table table;
    __attribute__((cleanup(lw_names_clear))) struct lw_names names = {0};
    if (!take_rows(runtime, false, &table))
        return lw_reply_failure(reply, "tasks", LW_NO_MEMORY);
    if (!table.count)
        lw_reply_line(reply, "no task is running");
    sort_rows(&table, by_most_time);
    for (size_t i = 0; i < table.count; i++) {
        const struct row *row = &table.rows[i];
        const struct lw_running *running = &row->running;
        char context[sizeof(struct quoted) + 48] = "";
        if (running->has_context)
            (void)snprintf(context, sizeof context, ", context %s (id %" PRIu64 ")",
                           quote(&running->label).text, running->id);
        lw_reply_line(reply, "%s: thread %u (tid %d), %s%s%s: %s", lw_lane_name(row->lane),
                      row->worker, (int)running->tid, running->is_age_exact ? "" : "at least ",
                      lw_duration_text(running->age_ns).text, context,
                      lw_names_get(&names, running->function));
    }
    return LW_OK;
}

/* Leaves one row for each name. Returns the time of them all. */
static uint64_t merge_rows(struct table *table, bool by_label)
{
    uint64_t total = 0;
    for (size_t i = 0; i < table->count; i++) {
        struct lw_time_spent *spent = &table->rows[i].spent;
        if (!by_label)
            *spent->label.text = '\0';
        else if (*spent->label.text)
            spent->function = 0;
        total += spent->ns;
    }
    sort_rows(table, by_name);
    size_t kept = 0;
    for (size_t i = 0; i < table->count; i++) {
        const struct row *row = &table->rows[i];
        if (!kept || by_name(&table->rows[kept - 1], row) != 0) {
            table->rows[kept++] = *row;
            continue;
        }
        struct lw_time_spent *sum = &table->rows[kept - 1].spent;
        sum->ns += row->spent.ns;
        if (row->spent.longest_ns > sum->longest_ns)
            sum->longest_ns = row->spent.longest_ns;
    }
    table->count = kept;
    return total;
}

lw_status lw_view_top(lw_runtime *runtime, bool by_label, const struct lw_reply *reply)
{
    __attribute__((cleanup(free_table))) struct table table;
    __attribute__((cleanup(lw_names_clear))) struct lw_names names = {0};
    if (!take_rows(runtime, true, &table))
        return lw_reply_failure(reply, "top", LW_NO_MEMORY);
    uint64_t total = merge_rows(&table, by_label);
    if (!total) {
        lw_reply_line(reply, "no time has been spent in tasks");
        return LW_OK;
    }
    sort_rows(&table, by_most_time);
    lw_reply_line(reply, "share       time    longest  lane: %s",
                  by_label ? "label or function" : "function");
    for (size_t i = 0; i < table.count && i < TOP_ROWS; i++) {
        const struct lw_time_spent *spent = &table.rows[i].spent;
        struct quoted label = quote(&spent->label);
        lw_reply_line(reply, "%4u%% %10s %10s  %s: %s",
                      (unsigned)(100 * ((double)spent->ns / (double)total) + 0.5),
                      lw_duration_text(spent->ns).text, lw_duration_text(spent->longest_ns).text,
                      lw_lane_name(table.rows[i].lane),
                      *spent->label.text ? label.text
                      : spent->function  ? lw_names_get(&names, spent->function)
                                         : "(other functions)");
    }
    if (table.count > TOP_ROWS)
        lw_reply_line(reply, "and %zu more", table.count - TOP_ROWS);
    return LW_OK;
}
