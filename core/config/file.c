/* Reading a configuration from a file. */
#include "config/config.h"
#include "config/document.h"
#include "config/parse.h"

#include "base/report.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static lw_status refuse_errno(const struct lw_origin *origin, const char *action)
{
    int cause = errno;
    (void)lw_refuse(origin, "cannot %s: %s", action, strerror(cause));
    if (origin->error && (cause == ENOMEM || cause == EMFILE || cause == ENFILE))
        origin->error->status = LW_NO_MEMORY;
    return LW_INVALID;
}

/* Reads one byte past the limit at most, so that an endless file is refused like a large one. */
static lw_status read_file(const struct lw_origin *origin, char *text, size_t *size)
{
    LW_NO_CANCEL_IN_SCOPE;
    FILE *file = fopen(origin->file, "rbe");
    if (!file)
        return refuse_errno(origin, "open it");
    *size = fread(text, 1, LW_MOST_YAML_BYTES + 1, file);
    lw_status status = ferror(file) ? refuse_errno(origin, "read it") : LW_OK;
    (void)fclose(file);
    return status;
}

/* Not realpath(): a reload must follow a symbolic link that has since been pointed elsewhere. */
static lw_status remember_path(lw_config *config, const struct lw_origin *origin)
{
    char folder[PATH_MAX] = "";
    bool relative = origin->file[0] != '/';
    if (relative && !getcwd(folder, sizeof folder))
        return refuse_errno(origin, "find the working directory");
    size_t size = strlen(folder) + strlen(origin->file) + 2;
    config->path = malloc(size);
    if (!config->path)
        return lw_config_no_memory(origin->error);
    (void)snprintf(config->path, size, "%s%s%s", folder, relative ? "/" : "", origin->file);
    return LW_OK;
}

/* "2048" cut to "20" is still valid. Editors also leave out the last newline, so only warn. */
static void warn_if_cut_in_a_number(const char *text, size_t size, const struct lw_origin *origin)
{
    if (size == 0 || text[size - 1] < '0' || text[size - 1] > '9')
        return;
    for (size_t i = size; i > 0 && text[i - 1] != '\n'; i--) {
        if (text[i - 1] == '#')
            return;
    }
    lw_warn(origin, "the file ends in a digit with no newline; check that it was not cut short");
}

lw_config *lw_config_load(const char *path, lw_error *error)
{
    const struct lw_origin origin = {.file = path, .error = error};
    if (!path || !*path) {
        (void)lw_error_set(error, LW_INVALID, "the path of the configuration file is empty");
        return NULL;
    }
    char *text = malloc(LW_MOST_YAML_BYTES + 1);
    if (!text) {
        (void)lw_config_no_memory(error);
        return NULL;
    }
    size_t size = 0;
    lw_config *config = NULL;
    if (read_file(&origin, text, &size) == LW_OK)
        config = lw_config_parse_bytes(text, size, path, error);
    if (config)
        warn_if_cut_in_a_number(text, size, &origin);
    free(text);

    if (config && remember_path(config, &origin) != LW_OK) {
        lw_config_free(config);
        return NULL;
    }
    return config;
}
