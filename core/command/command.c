/* Reads a command line, checks its permission and runs it. */
#include "base/number.h"
#include "command/bench.h"
#include "command/tasks.h"
#include "command/tracing.h"
#include "command/views.h"
#include "config/spelling.h"
#include "runtime/runtime.h"

#include <laneway/lane.h>
#include <laneway/metrics.h>
#include <laneway/runtime.h>

#include <stdlib.h>
#include <string.h>

#define SPACES " \t\r\n"
#define DEFAULT_BENCH_TASKS 100000
#define MOST_BENCH_TASKS 1000000000

struct request {
    lw_runtime *runtime;
    lw_permission permission;
    char *operands; /* with no space at either end */
    const struct lw_reply *reply;
};

struct command {
    const char *name;
    const char *operands; /* "" if it takes none */
    const char *summary;
    lw_status (*run)(const struct request *request);
    lw_permission needs;
    bool replies_later;
};

static char *trim(char *text)
{
    text += strspn(text, SPACES);
    for (char *end = text + strlen(text); end > text && strchr(SPACES, end[-1]); end--)
        end[-1] = '\0';
    return text;
}

static lw_status refuse_lane(const struct request *request, const char *name)
{
    struct lw_hint hint = {.typed = name};
    for (lw_lane *lane = NULL; (lane = lw_lane_next(request->runtime, lane));)
        lw_hint_offer(&hint, lw_lane_name(lane));
    if (*name)
        lw_reply_line(request->reply, "unknown lane \"%s\"; %s", name, lw_hint_text(&hint));
    else
        lw_reply_line(request->reply, "which lane? %s", hint.text);
    return LW_INVALID;
}

static lw_status show_status(const struct request *request)
{
    return lw_view_status(request->runtime, request->reply);
}

static lw_status show_lanes(const struct request *request)
{
    return lw_view_lanes(request->runtime, request->reply);
}

static lw_status show_lane(const struct request *request)
{
    lw_lane *lane = lw_lane_get(request->runtime, request->operands);
    return lane ? lw_view_lane(lane, request->reply) : refuse_lane(request, request->operands);
}

static lw_status show_metrics(const struct request *request)
{
    char *text = lw_prometheus_text(request->runtime);
    if (!text)
        return lw_reply_failure(request->reply, "metrics", LW_NO_MEMORY);
    char *rest = NULL;
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        lw_reply_line(request->reply, "%s", line);
    free(text);
    return LW_OK;
}

static lw_status show_tasks(const struct request *request)
{
    return lw_view_tasks(request->runtime, request->reply);
}

static lw_status show_top(const struct request *request)
{
    bool by_label = !*request->operands || lw_same_name(request->operands, "labels");
    if (by_label || lw_same_name(request->operands, "functions"))
        return lw_view_top(request->runtime, by_label, request->reply);
    lw_reply_line(request->reply, "top takes \"labels\" or \"functions\", not \"%s\"",
                  request->operands);
    return LW_INVALID;
}

/* Ends text at its first word, and returns the rest. */
static char *split_off_word(char *text)
{
    char *word_end = text + strcspn(text, SPACES);
    char *rest = trim(word_end);
    *word_end = '\0';
    return rest;
}

static lw_status trace(const struct request *request)
{
    const char *verb = request->operands;
    const char *path = split_off_word(request->operands);
    if (!*verb)
        return lw_tracing_show(request->runtime, request->reply);
    if (lw_same_name(verb, "start") && *path)
        return lw_tracing_start(request->runtime, path, request->reply);
    if (lw_same_name(verb, "stop") && !*path)
        return lw_tracing_stop(request->runtime, request->reply);
    lw_reply_line(request->reply, "trace takes \"start <file>\", \"stop\" or nothing");
    return LW_INVALID;
}

/* 0 for anything but a number in range. */
static uint64_t read_tasks(const char *word)
{
    int64_t tasks = 0;
    const char *rest = lw_number_read(word, true, &tasks);
    return rest && !*rest && tasks > 0 && tasks <= MOST_BENCH_TASKS ? (uint64_t)tasks : 0;
}

/* A lane's name may hold spaces or be a number, so the whole text is tried as a name first. */
static lw_status bench(const struct request *request)
{
    char *name = request->operands;
    char *last_word = name + strlen(name);
    while (last_word > name && !strchr(SPACES, last_word[-1]))
        last_word--;

    uint64_t tasks = DEFAULT_BENCH_TASKS;
    lw_lane *lane = lw_lane_get(request->runtime, name);
    if (!lane && *last_word && strchr("0123456789+-", *last_word)) {
        tasks = read_tasks(last_word);
        if (!tasks) {
            lw_reply_line(request->reply, "bench: \"%s\" is not a number of tasks from 1 to %d",
                          last_word, MOST_BENCH_TASKS);
            return LW_INVALID;
        }
        *last_word = '\0';
        lane = lw_lane_get(request->runtime, trim(name));
    }
    if (!*name) {
        lw_lane *main_lane = lw_lane_next(request->runtime, NULL);
        lane = lw_lane_next(request->runtime, main_lane);
        lane = lane ? lane : main_lane;
    }
    return lane ? lw_bench_start(request->runtime, lane, tasks, request->reply)
                : refuse_lane(request, name);
}

static lw_status reset(const struct request *request)
{
    lw_status status = lw_reset_metrics(request->runtime);
    if (status != LW_OK)
        return lw_reply_failure(request->reply, "reset", status);
    lw_reply_line(request->reply, "metrics reset");
    return LW_OK;
}

static lw_status reload(const struct request *request)
{
    lw_error error;
    lw_status status = lw_reload(request->runtime, NULL, &error);
    if (status == LW_OK)
        lw_reply_line(request->reply, "configuration reloaded");
    else
        lw_reply_line(request->reply, "reload failed, and nothing has changed: %s", error.message);
    return status;
}

static lw_status help(const struct request *request);

static const struct command commands[] = {
    {"help", "", "these commands", help, LW_PERMISSION_USE, false},
    {"status", "", "the runtime and its main lane", show_status, LW_PERMISSION_USE, false},
    {"lanes", "", "a line for each lane", show_lanes, LW_PERMISSION_USE, false},
    {"lane", "<name>", "one lane's settings, counters and times", show_lane, LW_PERMISSION_USE,
     false},
    {"metrics", "", "everything, as Prometheus text", show_metrics, LW_PERMISSION_USE, false},
    {"tasks", "", "what is running now", show_tasks, LW_PERMISSION_USE, false},
    {"top", "[labels|functions]", "where the workers' time has gone", show_top, LW_PERMISSION_USE,
     false},
    {"trace", "[start <file>|stop]", "record every task", trace, LW_PERMISSION_ADMIN, false},
    {"bench", "[lane] [tasks]", "time empty tasks on a lane", bench, LW_PERMISSION_ADMIN, true},
    {"reset", "", "start the metrics again from zero", reset, LW_PERMISSION_ADMIN, false},
    {"reload", "", "read the configuration file again", reload, LW_PERMISSION_ADMIN, false},
    {0}};

/* A value that is no permission grants nothing. */
static bool permits(lw_permission permission, const struct command *command)
{
    return permission == LW_PERMISSION_ADMIN || permission == command->needs;
}

static lw_status help(const struct request *request)
{
    for (const struct command *command = commands; command->name; command++)
        if (permits(request->permission, command))
            lw_reply_line(request->reply, "%s %-*s %s", command->name,
                          25 - (int)strlen(command->name), command->operands, command->summary);
    return LW_OK;
}

static lw_status dispatch(const char *name, const struct request *request)
{
    struct lw_hint hint = {.typed = name};
    const struct command *command = commands;
    for (; command->name && !lw_same_name(command->name, name); command++)
        lw_hint_offer(&hint, command->name);
    if (!command->name) {
        lw_reply_line(request->reply, "unknown command \"%s\"; %s", name, lw_hint_text(&hint));
        return LW_INVALID;
    }
    if (!permits(request->permission, command)) {
        lw_reply_line(request->reply, "%s needs the \"%s\" permission", command->name,
                      command->needs == LW_PERMISSION_ADMIN ? "admin" : "use");
        return LW_DENIED;
    }
    if (*request->operands && !*command->operands) {
        lw_reply_line(request->reply, "%s takes no arguments", command->name);
        return LW_INVALID;
    }
    if (lw_domain_is_forked(lw_domain_of(request->runtime)))
        return lw_reply_failure(request->reply, command->name, LW_CLOSED); /* after a fork */

    lw_status status = command->run(request);
    if (status == LW_OK && !command->replies_later)
        lw_reply_end(request->reply);
    return status;
}

lw_status lw_command(lw_runtime *runtime, const char *line, lw_permission permission,
                     lw_output_fn output, void *arg, lw_free_fn free_arg)
{
    const struct lw_reply reply = {output, arg, free_arg};
    if (!runtime || !line) {
        lw_reply_line(&reply, "lw_command needs a runtime and a line");
        return LW_INVALID;
    }
    char copy[LW_COMMAND_MOST_BYTES + 1];
    if (!memccpy(copy, line, '\0', sizeof copy)) {
        lw_reply_line(&reply, "the command is longer than the limit of %d bytes",
                      LW_COMMAND_MOST_BYTES);
        return LW_INVALID;
    }
    char *name = trim(copy);
    /* Replies quote the command, and must not carry a second line or an escape sequence. */
    for (const char *letter = name; *letter; letter++) {
        if (((unsigned char)*letter < ' ' && *letter != '\t') || *letter == '\x7f') {
            lw_reply_line(&reply, "a command is one line, without control characters");
            return LW_INVALID;
        }
    }
    if (!*name) {
        lw_reply_end(&reply);
        return LW_OK;
    }

    const struct request request = {runtime, permission, split_off_word(name), &reply};
    return dispatch(name, &request);
}
