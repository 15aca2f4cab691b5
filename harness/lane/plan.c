/* From a case's settings to a plan for the load driver. */
#include "frame/names.h"
#include "lane/lane.h"

#include <string.h>

/* "name" or "name:amount", where kind OPTION_FLAG takes no amount. */
struct form {
    const char *name;
    enum option_kind kind;
    double most;
};

/* The index of the form that text has, or -1. */
static int match(const struct form *forms, size_t count, const char *text, double *amount)
{
    size_t length = strcspn(text, ":");
    char name[COLUMN_NAME_SIZE];
    (void)snprintf(name, sizeof name, "%.*s", (int)length, text);
    *amount = 0;
    for (size_t i = 0; i < count; i++) {
        if (!names_match(forms[i].name, name))
            continue;
        if (forms[i].kind == OPTION_FLAG)
            return text[length] ? -1 : (int)i;
        if (text[length] && number_parse(forms[i].kind, text + length + 1, amount) &&
            *amount >= 1 && *amount <= forms[i].most)
            return (int)i;
    }
    return -1;
}

static bool read_work(const char *text, lw_load_plan *plan, lw_error *error)
{
    static const struct form forms[] = {[LW_WORK_EMPTY] = {"empty", OPTION_FLAG, 0},
                                        [LW_WORK_SPIN] = {"spin", OPTION_DURATION, 1e11},
                                        [LW_WORK_SLEEP] = {"sleep", OPTION_DURATION, 1e11},
                                        [LW_WORK_MEMORY] = {"memory", OPTION_COUNT, 1e11},
                                        [LW_WORK_TAIL] = {"tail", OPTION_DURATION, 1e11}};
    double amount;
    int form = match(forms, COUNT_OF(forms), text, &amount);
    if (form < 0)
        return failure(error,
                       "unknown --work \"%.60s\"; choose from empty, spin:5us, sleep:1ms, tail:5us "
                       "(times from 1ns to 100s), memory:64M (bytes, up to 100G)",
                       text);
    plan->work = (lw_work)form;
    plan->work_size = (uint64_t)amount;
    return true;
}

static bool read_arrivals(const char *text, lw_load_plan *plan, lw_error *error)
{
    static const struct form forms[] = {[LW_ARRIVE_FIXED] = {"fixed", OPTION_FLAG, 0},
                                        [LW_ARRIVE_POISSON] = {"poisson", OPTION_FLAG, 0},
                                        [LW_ARRIVE_BURSTS] = {"bursts", OPTION_COUNT, 1e9}};
    double amount;
    int form = match(forms, COUNT_OF(forms), *text ? text : "fixed", &amount);
    if (form < 0)
        return failure(
            error, "unknown --arrivals \"%.60s\"; choose from fixed, poisson, bursts:100", text);
    plan->arrivals = (lw_arrivals)form;
    plan->burst = (unsigned)amount;
    return true;
}

static bool read_mix(const char *text, lw_load_plan *plan, lw_error *error)
{
    struct form forms[2 * LW_PRIORITY_COUNT];
    for (int level = 0; level < LW_PRIORITY_COUNT; level++) {
        const char *name = lw_priority_name((lw_priority)(LW_IDLE + level));
        forms[level] = (struct form){name, OPTION_COUNT, 1e6};
        forms[LW_PRIORITY_COUNT + level] = (struct form){name, OPTION_FLAG, 0};
    }
    char copy[512];
    (void)snprintf(copy, sizeof copy, "%s", text);
    for (char *rest = copy; rest && strcmp(text, "normal") != 0;) {
        const char *part = strsep(&rest, "+");
        double share;
        int form = match(forms, COUNT_OF(forms), part, &share);
        if (form < 0)
            return failure(error,
                           "cannot read --mix \"%.60s\"; join critical, high, normal, low or idle "
                           "with +, each with its share: high:1+normal:9",
                           text);
        plan->mix[form % LW_PRIORITY_COUNT] += share ? (unsigned)share : 1;
    }
    return true;
}

bool lane_plan(const struct row *row, lw_load_plan *plan, lw_error *error)
{
    *plan = (lw_load_plan){.tasks = row_count(row, "tasks"),
                           .duration_ns = row_count(row, "duration_ns"),
                           .producers = (unsigned)row_count(row, "producers"),
                           .batch = (unsigned)row_count(row, "batch"),
                           .rate = row_real(row, "rate"),
                           .deadline_ns = row_count(row, "deadline_ns"),
                           .seed = row_count(row, "seed") << 16 | row_count(row, "rep")};
    if (is_replay(row)) {
        plan->rate = 0;
        replay_plan(row, plan);
        return true;
    }
    return read_work(row_text(row, "work"), plan, error) &&
           read_arrivals(row_text(row, "arrivals"), plan, error) &&
           read_mix(row_text(row, "mix"), plan, error);
}

uint64_t lane_most_tasks(const struct row *row, const lw_load_plan *plan, uint64_t ns)
{
    if (plan->work == LW_WORK_EMPTY || plan->work == LW_WORK_MEMORY)
        return 0;
    uint64_t workers = row_count(row, "threads") ? row_count(row, "threads") : 1;
    if (plan->work != LW_WORK_SLEEP && workers > row_count(row, "cores"))
        workers = row_count(row, "cores");
    return (ns / plan->work_size + 1) * workers;
}
