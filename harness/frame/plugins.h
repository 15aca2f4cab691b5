/* Users' plugins, and the peers: other libraries behind plugins of our own, which are found as
 * FAMILY/NAME.so. The families are "queues", "pools", "loops" and "patterns". */
#ifndef HARNESS_PLUGINS_H
#define HARNESS_PLUGINS_H

#include "frame/report.h"

/* Loads a file that exports lw_plugin, and registers its backends. */
bool plugin_load(const char *path, lw_error *error);

/* The backends that users' plugins have added; NULL past the last. */
const char *plugin_name(const char *family, size_t index);

/* "sha256:..." of the file that a backend or chosen peer of that name came from; NULL if it is
 * built in. The family is "queues" for a queue and "pools" for a pool. */
const char *plugin_hash(const char *family, const char *name);

/* The compiler and options that such a file records in its debugging information, or else just the
 * compiler; "" if neither, and NULL if it is built in. */
const char *plugin_build(const char *family, const char *name);

/* The registry's names, for option_spec.choice. */
const char *queue_choice(size_t index);
const char *pool_choice(size_t index);

/* The peers that were built, in order of name; NULL past the last. Neither loads anything. */
const char *peer_name(const char *family, size_t index);
bool peer_exists(const char *family, const char *name);

/* The Debian package that a peer needs, whether or not it was built; NULL for any other name. */
const char *peer_package(const char *family, const char *name);

/* The peers that were not built; NULL past the last. */
const char *missing_peer(const char *family, size_t index);

/* Names those on standard error, the first time that it is called for a family. */
void peers_warn_of_missing(const char *family);

/* Notes a peer's hash. A queue is an ordinary plugin, and is registered too. The option parser
 * calls this for the peers that it is given. */
bool peer_choose(const char *family, const char *name, lw_error *error);

/* Loads a peer and finds one of its symbols; NULL on failure. Call it inside the trial, since
 * libraries count the CPUs, and may start threads, as they load. */
const void *peer_symbol(const char *family, const char *name, const char *symbol, lw_error *error);

#endif
