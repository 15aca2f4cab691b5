#include "check/verdict.h"

#include "check/checks.h"
#include "check/crew.h"
#include "frame/trial.h"

#include <errno.h>
#include <inttypes.h>
#include <malloc.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *heading, *explanation;
} fault_texts[FAULT_COUNT] = {
    {"lost", "entries were lost"},
    {"repeated", "entries came out again"},
    {"garbled", "entries came out that nobody had pushed"},
    {"reordered", "entries came out ahead of one pushed before them"},
    {"false empty", "pops answered empty while an entry was inside all along"},
    {"false busy", "pops answered busy with no other call under way"},
    {"false full", "pushes were refused with room inside and no other call under way"}};

typedef bool check_fn(struct examination *examination, lw_error *error);

/* What a check's process is given, and gives back however it ends. */
struct errand {
    struct examination examination;
    check_fn *check;
    uint64_t patience_ns;
    struct stack stuck_at;
};

/* One backend's line of a table. */
struct line {
    struct session *session;
    struct table *table;
    const char *name;
    struct errand *errand;
    struct examination *examination; /* the errand's */
    bool failed;
};

static struct line begin_line(struct session *session, struct table *table, const char *name)
{
    const struct arguments *arguments = session->arguments;
    unsigned threads = (unsigned)argument_number(arguments, "threads");
    if (!threads)
        threads = 2 * lw_usable_cpus() + 2;
    table_left(table, "%s", name);
    struct errand *errand = must(calloc(1, sizeof *errand));
    struct examination *examination = &errand->examination;
    examination->threads = threads < MOST_CHECK_THREADS ? threads : MOST_CHECK_THREADS;
    examination->seed = argument_number(arguments, "seed");
    examination->duration_ns = argument_number(arguments, "duration");
    examination->freezes_wanted = argument_number(arguments, "freezes");
    examination->freezing_ns = LW_SECONDS(6) + LW_MS(10) * examination->freezes_wanted;
    return (struct line){session, table, name, errand, examination, .failed = false};
}

static void end_line(struct line *line)
{
    table_left(line->table, line->failed ? "FAIL" : "pass");
    table_end_row(line->table);
    line->session->failed |= line->failed;
    free(line->errand);
}

LW_PRINTF(3, 4)
static void note(const struct line *line, const char *check, const char *format, ...)
{
    FILE *notes = line->session->notes;
    (void)fprintf(notes, "- %s, %s: ", line->name, check);
    va_list values;
    va_start(values, format);
    (void)vfprintf(notes, format, values);
    va_end(values);
    (void)fputc('\n', notes);
}

/* Lines that go under the latest note, indented so that Markdown too keeps their shape. */
struct block {
    FILE *stream;
    char *text;
    size_t size;
};

static FILE *begin_block(struct block *block)
{
    return block->stream = must(open_memstream(&block->text, &block->size));
}

static void end_block(const struct line *line, struct block *block)
{
    FILE *notes = line->session->notes;
    char *rest = must(fclose(block->stream) == 0 ? block->text : NULL);
    for (char *text; (text = strtok_r(rest, "\n", &rest)) != NULL;)
        (void)fprintf(notes, "%s      %s\n", text == block->text ? "\n" : "", text);
    (void)fputc('\n', notes);
    free(block->text);
}

static void note_stack(const struct line *line, const struct stack *stack)
{
    if (!stack->depth)
        return;
    struct block block;
    stack_print(stack, begin_block(&block));
    end_block(line, &block);
}

static bool run_errand(void *data, lw_error *error)
{
    struct errand *errand = data;
#ifdef M_PERTURB
    (void)mallopt(M_PERTURB, 0xa5); /* so that a use after free is more likely to show */
#endif
    stack_watch(&errand->stuck_at, errand->patience_ns);
    return errand->check(&errand->examination, error);
}

static enum trial_end examine(struct line *line, const char *name, check_fn *check,
                              uint64_t expected_ns)
{
    struct session *session = line->session;
    if (session->interrupted)
        return TRIAL_INTERRUPTED;
    progress_show("%s: %s", line->name, name);
    uint64_t overrun_ns = argument_number(session->arguments, "time-limit");
    line->errand->check = check;
    line->errand->patience_ns = expected_ns + overrun_ns / 2;
    line->errand->stuck_at.depth = 0;
    lw_error error;
    enum trial_end end =
        trial_run(run_errand, line->errand, sizeof *line->errand, expected_ns + overrun_ns, &error);
    progress_clear();
    session->interrupted = end == TRIAL_INTERRUPTED;
    if (end != TRIAL_OK) {
        line->failed = true;
        note(line, name, "%s: %s", trial_end_name(end), error.message);
    }
    if (end == TRIAL_CRASHED || end == TRIAL_HUNG)
        note_stack(line, &line->errand->stuck_at);
    return end;
}

static void write_histories(const struct line *line, FILE *file)
{
    const struct examination *examination = line->examination;
    (void)fprintf(file,
                  "Histories of the queue \"%s\". Each call takes a time from one counter as\n"
                  "it starts and as it ends. Entries are numbered in order of push.\n",
                  line->name);
    for (enum fault fault = 0; fault < FAULT_COUNT; fault++) {
        const struct excerpt *excerpt = &examination->excerpts[fault];
        if (!excerpt->length)
            continue;
        (void)fprintf(file, "\n== %s\n\n", fault_texts[fault].heading);
        excerpt_print_witness(excerpt, fault, file);
        (void)fputs("\nThe same, among the calls around them:\n", file);
        excerpt_print_calls(excerpt, file);
    }
}

static void save_histories(const struct line *line)
{
    char *path;
    const char *folder = argument_text(line->session->arguments, "save");
    if (asprintf(&path, "%s/%s.history.txt", folder, line->name) < 0)
        path = NULL;
    path = must(path);
    for (char *slash = path + strlen(folder) + 1; (slash = strchr(slash, '/')) != NULL;)
        *slash = '_';
    FILE *file = fopen(path, "we");
    if (file)
        write_histories(line, file);
    bool written = file && !ferror(file);
    if (file && fclose(file) == 0 && written)
        note(line, "histories", "saved as %s, with the calls around them", path);
    else
        complain("cannot save %s: %s", path, strerror(errno));
    free(path);
}

/* Returns whether entries can be relied on to come out at all. */
static bool add_histories(struct line *line, bool worth_trying)
{
    struct examination *examination = line->examination;
    const struct findings *findings = &examination->findings;
    enum trial_end end = TRIAL_OK;
    for (const struct scenario *scenario = scenarios;
         worth_trying && scenario->name && end == TRIAL_OK; scenario++) {
        examination->scenario = scenario;
        end = examine(line, scenario->name, scenario->play,
                      examination->duration_ns / 100 * scenario->most_percent);
    }
    table_right(line->table, "%s",
                end == TRIAL_OK ? quantity((double)findings->operations, UNIT_RATE).text
                                : trial_end_name(end));
    table_right(line->table, "%s", quantity((double)examination->longest_life, UNIT_RATE).text);
    table_right(line->table, "%s", quantity((double)examination->deepest_backlog, UNIT_RATE).text);
    bool any = false;
    for (enum fault fault = 0; fault < FAULT_COUNT; fault++) {
        uint64_t count = findings->faults[fault];
        bool applies = fault != FAULT_ORDER || examination->queue->order != LW_ORDER_RELAXED;
        if (count || (worth_trying && end == TRIAL_OK && applies))
            table_right(line->table, "%" PRIu64, count);
        else
            table_right(line->table, "-");
        if (!count)
            continue;
        any = line->failed = true;
        note(line, "histories", "%" PRIu64 " %s", count, fault_texts[fault].explanation);
        if (!examination->excerpts[fault].length)
            continue;
        struct block block;
        excerpt_print_witness(&examination->excerpts[fault], fault, begin_block(&block));
        end_block(line, &block);
    }
    if (any)
        save_histories(line);
    if (findings->passing_fulls)
        note(line, "histories",
             "%" PRIu64 " pushes were refused while another call was under way, which is allowed",
             findings->passing_fulls);
    return worth_trying && end == TRIAL_OK && !findings->faults[FAULT_LOSS];
}

static void add_declaration(const struct line *line)
{
    const lw_queue_backend *queue = line->examination->queue;
    char text[64] = "";
    add_to_list(text, sizeof text, "",
                queue->progress == LW_PROGRESS_LOCK_FREE ? "lock-free" : "blocking");
    if (queue->order != LW_ORDER_FIFO)
        add_to_list(text, sizeof text, ", ", "%s", lw_order_name(queue->order));
    if (queue->roles != LW_ROLES_MPMC)
        add_to_list(text, sizeof text, ", ", "%s", lw_roles_name(queue->roles));
    table_left(line->table, "%s", text);
}

static void add_freezing(struct line *line, bool worth_trying)
{
    const struct examination *examination = line->examination;
    bool declares_lock_free = examination->queue->progress == LW_PROGRESS_LOCK_FREE;
    if (!worth_trying || !examination->freezes_wanted) {
        table_left(line->table, "not tried");
        return;
    }
    enum trial_end end = examine(line, "freeze test", check_freezing, examination->freezing_ns);
    if (end != TRIAL_OK)
        table_left(line->table, "%s", trial_end_name(end));
    else if (examination->stalled)
        table_left(line->table, "blocking (freeze %" PRIu64 ")", examination->freezes);
    else if (examination->allocator_stalls)
        table_left(line->table, "blocking in malloc");
    else if (!examination->freezes)
        table_left(line->table, "never caught inside");
    else
        table_left(line->table, "no stall in %" PRIu64, examination->freezes);

    const char *claim = declares_lock_free ? "declared lock-free, but " : "";
    if (examination->stalled)
        note(line, "freeze test", "%sa frozen thread stopped the others from here:", claim);
    else if (examination->allocator_stalls)
        note(line, "freeze test",
             "%sa frozen thread stopped the others in %" PRIu64 " of %" PRIu64
             " freezes, and only while it held the allocator's lock, as here:",
             claim, examination->allocator_stalls, examination->freezes);
    else if (end == TRIAL_OK && !examination->freezes && declares_lock_free)
        note(line, "freeze test", "no signal arrived inside a call, so the claim is untested");
    note_stack(line, &examination->frozen_at);
    line->failed |= declares_lock_free && (examination->stalled || examination->allocator_stalls ||
                                           !examination->freezes);
}

static void add_headings(struct table *table, const char *const *headings)
{
    while (*headings)
        table_left(table, "%s", *headings++);
}

void verdict_on_queue(struct session *session, const lw_queue_backend *queue)
{
    struct table *table = &session->queues;
    if (!table->count) {
        add_headings(table, (const char *[]){"queue", "capacity", NULL});
        table_right(table, "calls");
        table_right(table, "life");
        table_right(table, "backlog");
        for (enum fault fault = 0; fault < FAULT_COUNT; fault++)
            table_right(table, "%s", fault_texts[fault].heading);
        add_headings(table, (const char *[]){"declared", "observed", "verdict", NULL});
        table_end_row(table);
    }
    struct line line = begin_line(session, table, queue->name);
    line.examination->queue = queue;
    enum trial_end end = examine(&line, "capacity", check_capacity, 0);
    table_left(table, "%s", trial_end_name(end));
    /* What hangs on one thread would only hang again. */
    bool entries_come_out = add_histories(&line, end != TRIAL_HUNG);
    add_declaration(&line);
    add_freezing(&line, entries_come_out);
    end_line(&line);
}

void verdict_on_pool(struct session *session, const lw_pool_backend *pool)
{
    static const char *const headings[] = {"pool",  "wakes for a post", "uses every worker",
                                           "stops", "verdict",          NULL};
    static check_fn *const checks[] = {check_pool_wakes, check_pool_spreads, check_pool_stops};
    struct table *table = &session->pools;
    if (!table->count) {
        add_headings(table, headings);
        table_end_row(table);
    }
    struct line line = begin_line(session, table, pool->name);
    line.examination->pool = pool;
    for (size_t i = 0; i < COUNT_OF(checks); i++) {
        enum trial_end end = examine(&line, headings[i + 1], checks[i],
                                     line.examination->duration_ns / POOL_CHECKS_A_DURATION);
        table_left(table, "%s", trial_end_name(end));
    }
    end_line(&line);
}
