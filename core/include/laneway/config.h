/* A configuration: plain data that lw_open and lw_reload copy. One thread at a time may change
 * one; any number may read it. Only lw_config_load blocks. */
#ifndef LANEWAY_CONFIG_H
#define LANEWAY_CONFIG_H

#include <laneway/status.h>

LW_BEGIN_DECLS

/* What gives when a lane is full. */
typedef enum lw_policy {
    LW_REJECT,      /* the newcomer gets LW_REJECTED */
    LW_DROP_NEWEST, /* the newcomer is cancelled quietly */
    LW_DROP_LOWEST, /* the oldest task of the lowest level below the newcomer's gives way */
    LW_CALLER_RUNS, /* the caller runs the newcomer */
    LW_BLOCK        /* the caller waits, up to block-ms */
} lw_policy;

/* "REJECT", "DROP_NEWEST" and so on, as a static string; NULL past the last policy. */
LW_API const char *lw_policy_name(lw_policy policy);

/* The defaults, a YAML file, or YAML text. The caller frees the result. NULL on failure. A number
 * out of range is clamped, here and in lw_config_set, with a warning to the log sink. */
LW_API lw_config *lw_config_new(void);
LW_API lw_config *lw_config_load(const char *path, lw_error *error);
LW_API lw_config *lw_config_parse(const char *yaml, lw_error *error);

/* Changes one setting, such as ("lanes.io.threads", "8"). A new lane name adds that lane. On
 * failure the configuration is unchanged. */
LW_API lw_status lw_config_set(lw_config *config, const char *key, const char *value,
                               lw_error *error);

/* Room for any value that lw_config_get writes. */
#define LW_CONFIG_VALUE_SIZE 256

/* Writes a setting into value, as text that lw_config_set accepts. LW_INVALID for an unknown key
 * or lane, or if size is too small. */
LW_API lw_status lw_config_get(const lw_config *config, const char *key, char *value, size_t size,
                               lw_error *error);

/* The name of a lane, counting from 0 and leaving out the main lane; NULL past the last. Lent until
 * the configuration is changed or freed. */
LW_API const char *lw_config_lane_at(const lw_config *config, size_t index);

/* One row of the table of settings. */
typedef struct lw_setting {
    const char *section; /* "main", "lanes", "watchdog" or "shutdown" */
    const char *name;    /* the key is section.name, or lanes.<lane>.name */
    const char *values;  /* what it accepts, for a person */
    const char *initial; /* its default; NULL when the build chooses */
    const char *summary;
    uint64_t least, most; /* the range of a number; both 0 for nice and for words */
} lw_setting;

/* By position, from 0; NULL past the last. Static. Any thread. */
LW_API const lw_setting *lw_setting_at(size_t index);

/* Called on each worker, before its first task and after its last. index counts from 0. */
typedef void (*lw_worker_hook)(const char *lane, unsigned index, void *arg);

/* Either hook may be NULL. A runtime keeps the hooks that it was opened with across reloads; arg
 * stays the caller's and must outlive the runtime. */
LW_API void lw_config_set_worker_hooks(lw_config *config, lw_worker_hook on_start,
                                       lw_worker_hook on_stop, void *arg);

/* NULL is accepted. */
LW_API void lw_config_free(lw_config *config);

LW_END_DECLS
#endif
