/* A plugin built on the library, with more thread-local data than the loader keeps spare. */
#include <laneway/laneway.h>

static _Thread_local volatile char scratch[1 << 20];
static lw_runtime *runtime;
static int calls;

static lw_result touch(void *arg)
{
    scratch[0] = 1;
    return lw_ok(arg, NULL);
}

/* Under the loader's lock, as for a global C++ object. */
__attribute__((constructor)) static void begin(void)
{
    lw_config *config = lw_config_parse("lanes: {work: {threads: 1}}", NULL);
    runtime = lw_open(config, NULL);
    lw_config_free(config);
}

__attribute__((destructor)) static void end(void)
{
    lw_close(runtime);
}

/* How often it has been called since the plugin was loaded, or -1 on failure. */
__attribute__((visibility("default"))) int plugin_work(void);
int plugin_work(void)
{
    lw_lane *lane = lw_lane_get(runtime, "work");
    lw_later *later = lw_timeout(lw_submit(lane, LW_NORMAL, touch, NULL, NULL), LW_SECONDS(1000));
    lw_result result;
    bool worked = lw_await(later, LW_FOREVER, &result) == LW_OK && !result.error &&
                  lw_main_bind(runtime) == LW_OK && lw_main_unbind(runtime) == LW_OK;
    lw_unref(later);
    return worked ? ++calls : -1;
}
