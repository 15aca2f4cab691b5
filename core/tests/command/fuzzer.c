/* Any line, under any permission, gets well-formed lines back and keeps the ownership rule. */
#include <laneway/atomics.h>
#include <laneway/laneway.h>

#include <stdlib.h>
#include <string.h>

struct reply {
    LW_ATOMIC(unsigned) lines, ends;
};

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void take_line(const char *line, void *arg)
{
    struct reply *reply = arg;
    require(lw_load(&reply->ends, LW_RELAXED) == 0);
    for (; *line; line++)
        require((unsigned char)*line >= ' ' || *line == '\t');
    lw_fetch_add(&reply->lines, 1, LW_RELAXED);
}

static void take_end(void *arg)
{
    lw_fetch_add(&((struct reply *)arg)->ends, 1, LW_RELAXED);
}

static lw_runtime *open_runtime(void)
{
    lw_config *config = lw_config_parse("lanes: {io: {threads: 1}, '7': {threads: 1}, "
                                        "'a \"b\" 2': {threads: 1}}\nwatchdog: {enabled: false}\n"
                                        "shutdown: {drain-ms: forever}",
                                        NULL);
    lw_runtime *runtime = lw_open(config, NULL);
    lw_config_free(config);
    /* Bound, so that closing drains what a bench has left on the main lane. */
    require(lw_main_bind(runtime) == LW_OK);
    return runtime;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static lw_runtime *runtime;
    char *line = strndup((const char *)data, size);
    require(line != NULL);
    /* As an admin, that would create a file of any name. */
    lw_permission highest = strcasestr(line, "start") ? LW_PERMISSION_USE : LW_PERMISSION_ADMIN;
    for (lw_permission permission = 0; permission <= highest; permission++) {
        if (!runtime)
            runtime = open_runtime();
        struct reply reply = {0, 0};
        lw_status status = lw_command(runtime, line, permission, take_line, &reply, take_end);
        if (status == LW_OK && strcasestr(line, "bench")) {
            require(lw_close(runtime) == LW_OK);
            runtime = NULL;
        }
        unsigned lines = lw_load(&reply.lines, LW_RELAXED);
        require(lw_load(&reply.ends, LW_RELAXED) == (status == LW_OK));
        require(status == LW_OK ? permission != LW_PERMISSION_NONE || lines == 0 : lines == 1);
    }
    free(line);
    return 0;
}
