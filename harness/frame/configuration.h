/* The configuration that --config and --set describe. */
#ifndef HARNESS_CONFIGURATION_H
#define HARNESS_CONFIGURATION_H

#include "frame/options.h"

#include <laneway/config.h>

/* NULL on failure; otherwise the caller frees it. */
lw_config *configuration_from(const struct arguments *arguments, lw_error *error);

/* Applies each --set to a configuration from elsewhere. */
bool configuration_assign(lw_config *config, const struct arguments *arguments, lw_error *error);

#endif
