#include "frame/plugins.h"
#include "frame/names.h"

#include <laneway/registry.h>

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <nettle/sha2.h>
#include <nettle/version.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define HASH_SIZE (sizeof "sha256:" + (size_t)2 * SHA256_DIGEST_SIZE)

struct source {
    char *family, *name;
    char *peer_path;      /* NULL for a user's plugin */
    char hash[HASH_SIZE]; /* empty until it is used */
    char build[300];
};

/* Every peer that the folders under peers/ can build. */
static const struct {
    const char *family, *name, *package;
} known_peers[] = {
    {"loops", "openmp-dynamic", "libomp-dev"},
    {"loops", "openmp-static", "libomp-dev"},
    {"loops", "openmp-tasks", "libomp-dev"},
    {"loops", "pthreadpool", "libpthreadpool-dev"},
    {"loops", "rayon", "cargo and librust-rayon-dev"},
    {"loops", "tbb", "libtbb-dev"},
    {"loops", "tbb-affinity", "libtbb-dev"},
    {"patterns", "asio", "libboost-dev"},
    {"patterns", "crossbeam", "cargo and librust-crossbeam-channel-dev"},
    {"patterns", "glib", "libglib2.0-dev"},
    {"patterns", "libuv", "libuv1-dev"},
    {"patterns", "openmp", "libomp-dev"},
    {"patterns", "rayon", "cargo and librust-rayon-dev"},
    {"patterns", "tbb", "libtbb-dev"},
    {"patterns", "tbb-flow", "libtbb-dev"},
    {"patterns", "tokio", "cargo and librust-tokio-dev"},
    {"pools", "asio", "libboost-dev"},
    {"pools", "crossbeam", "cargo and librust-crossbeam-channel-dev"},
    {"pools", "glib", "libglib2.0-dev"},
    {"pools", "libuv", "libuv1-dev"},
    {"pools", "rayon", "cargo and librust-rayon-dev"},
    {"pools", "tbb", "libtbb-dev"},
    {"pools", "tokio", "cargo and librust-tokio-dev"},
    {"queues", "atomic_queue", "libatomic-queue-dev"},
    {"queues", "boost_lockfree", "libboost-dev"},
    {"queues", "moodycamel", "libconcurrentqueue-dev"},
    {"queues", "tbb_queue", "libtbb-dev"},
    {"queues", "xenium_ramalhete", "libxenium-dev"},
    {"queues", "xenium_vyukov", "libxenium-dev"},
};

static struct source *sources;
static size_t source_count;

static struct source *add_source(const char *family, const char *name)
{
    sources = must(reallocarray(sources, source_count + 1, sizeof *sources));
    sources[source_count] =
        (struct source){.family = must(strdup(family)), .name = must(strdup(name))};
    return &sources[source_count++];
}

static void add_peer(char *path)
{
    char *whole = must(strdup(path));
    *strrchr(path, '.') = '\0';
    char *name = strrchr(path, '/');
    *name++ = '\0';
    add_source(strrchr(path, '/') + 1, name)->peer_path = whole;
}

/* Peers are beside the program in a build tree, and under the library folder once installed. */
static void find_peers(void)
{
    static const char *const places[] = {"peers", HARNESS_INSTALLED_PEERS};
    static bool searched;
    char folder[PATH_MAX] = "";
    if (searched || readlink("/proc/self/exe", folder, sizeof folder - 1) <= 0)
        return;
    searched = true;
    *strrchr(folder, '/') = '\0';
    for (size_t place = 0; place < COUNT_OF(places); place++) {
        char pattern[2 * PATH_MAX + 256];
        char *end = pattern;
        for (const char *letter = folder; *letter; letter++) {
            if (strchr("*?[\\", *letter))
                *end++ = '\\';
            *end++ = *letter;
        }
        (void)snprintf(end, 256, "/%s/*/*.so", places[place]);
        glob_t found;
        if (glob(pattern, 0, NULL, &found) != 0)
            continue;
        for (size_t i = 0; i < found.gl_pathc; i++)
            add_peer(found.gl_pathv[i]);
        globfree(&found);
        return;
    }
}

static struct source *find_source(const char *family, const char *name)
{
    find_peers();
    for (size_t i = 0; i < source_count; i++)
        if (!strcmp(sources[i].family, family) && !strcmp(sources[i].name, name))
            return &sources[i];
    return NULL;
}

static void note_hash(struct source *source, const char *bytes, size_t size)
{
    struct sha256_ctx state;
    uint8_t digest[SHA256_DIGEST_SIZE];
    sha256_init(&state);
    sha256_update(&state, size, (const uint8_t *)bytes);
#if NETTLE_VERSION_MAJOR >= 4
    sha256_digest(&state, digest);
#else
    sha256_digest(&state, sizeof digest, digest);
#endif
    char *end = stpcpy(source->hash, "sha256:");
    for (size_t i = 0; i < sizeof digest; i++)
        end += snprintf(end, 3, "%02x", digest[i]);
}

/* Compilers leave a string about themselves in the file. With -g or -frecord-gcc-switches, GCC's
 * has its options too. Any file may have the last kind, from the C library's start-up code. */
static void note_build(struct source *source, const char *bytes, size_t size)
{
    static const char *const marks[] = {"GNU C++",        "GNU C1",         "GNU C2", "GNU C9",
                                        "rustc version ", "clang version ", "GCC: ("};
    for (size_t i = 0; i < COUNT_OF(marks) && !*source->build; i++) {
        const char *found = memmem(bytes, size, marks[i], strlen(marks[i]));
        if (found)
            (void)snprintf(source->build, sizeof source->build, "%.*s",
                           (int)strnlen(found, (size_t)(bytes + size - found)), found);
    }
}

static bool read_source(const char *path, struct source *source, lw_error *error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    size_t size = fd < 0 ? 0 : (size_t)lseek(fd, 0, SEEK_END);
    char *bytes = fd < 0 ? MAP_FAILED : mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    int cause = errno;
    if (fd >= 0)
        (void)close(fd);
    if (bytes == MAP_FAILED)
        return failure(error, "cannot read plugin %s: %s", path, strerror(cause));
    note_hash(source, bytes, size);
    note_build(source, bytes, size);
    (void)munmap(bytes, size);
    return true;
}

static const void *load_symbol(const char *path, const char *symbol, lw_error *error)
{
    /* Given a bare name, dlopen would search the system's libraries instead. */
    char whole[PATH_MAX];
    if (!realpath(path, whole)) {
        failure(error, "cannot read plugin %s: %s", path, strerror(errno));
        return NULL;
    }
    void *library = dlopen(whole, RTLD_NOW | RTLD_LOCAL);
    const void *found = library ? dlsym(library, symbol) : NULL;
    if (!library)
        failure(error, "cannot load plugin %s: %s", path, dlerror());
    else if (!found)
        failure(error,
                "plugin %s has no symbol %s; end its source with LW_EXPORT_QUEUE or "
                "LW_EXPORT_POOL",
                path, symbol);
    return found;
}

static const lw_module *register_module(const char *path, lw_error *error)
{
    const lw_module *module = load_symbol(path, "lw_plugin", error);
    if (!module || lw_register(module, error) == LW_OK)
        return module;
    failure(error, "plugin %s: %s", path, error->message);
    return NULL;
}

static bool note_backend(const char *path, const char *family, const char *name, lw_error *error)
{
    if (peer_exists(family, name))
        return failure(error, "plugin %s: the name \"%s\" is taken by a peer; choose another", path,
                       name);
    return read_source(path, add_source(family, name), error);
}

/* Whether the sanitizer that the plugin was built with, if any, is the one in this process. A
 * second runtime would end the process as it loads, with a status that means a failed check. */
static bool sanitizers_agree(const char *path, lw_error *error)
{
    static const struct {
        const char *name, *symbol, *gcc_library;
    } sanitizers[] = {{"address", "__asan_init", "libasan.so"},
                      {"thread", "__tsan_init", "libtsan.so"}};
    /* Those names would be in its table of dynamic strings, each a string of its own. */
    FILE *file = fopen(path, "rbe");
    bool wanted[COUNT_OF(sanitizers)] = {false};
    bool wants_gcc[COUNT_OF(sanitizers)] = {false};
    char *text = NULL;
    size_t size = 0;
    while (file && getdelim(&text, &size, '\0', file) > 0) {
        for (size_t i = 0; i < COUNT_OF(sanitizers); i++) {
            const char *library = sanitizers[i].gcc_library;
            wanted[i] |= strcmp(text, sanitizers[i].symbol) == 0;
            wants_gcc[i] |= strncmp(text, library, strlen(library)) == 0;
        }
    }
    free(text);
    if (file)
        (void)fclose(file);
    for (size_t i = 0; i < COUNT_OF(sanitizers); i++) {
        Dl_info own;
        if (!wanted[i] && !wants_gcc[i])
            continue;
        if (!dladdr(dlsym(RTLD_DEFAULT, sanitizers[i].symbol), &own))
            return failure(error,
                           "plugin %s was built with -fsanitize=%s, and this harness was not; "
                           "build one with -DLANEWAY_SANITIZE=%s",
                           path, sanitizers[i].name, sanitizers[i].name);
        if (wants_gcc[i] && !strstr(own.dli_fname, sanitizers[i].gcc_library))
            return failure(error,
                           "plugin %s needs gcc's runtime for -fsanitize=%s, and this harness has "
                           "another; build both with the same compiler",
                           path, sanitizers[i].name);
    }
    return true;
}

bool plugin_load(const char *path, lw_error *error)
{
    const lw_module *module = sanitizers_agree(path, error) ? register_module(path, error) : NULL;
    return module && (!module->queue || note_backend(path, "queues", module->queue->name, error)) &&
           (!module->pool || note_backend(path, "pools", module->pool->name, error));
}

const char *plugin_hash(const char *family, const char *name)
{
    const struct source *source = find_source(family, name);
    return source && *source->hash ? source->hash : NULL;
}

const char *plugin_build(const char *family, const char *name)
{
    return plugin_hash(family, name) ? find_source(family, name)->build : NULL;
}

const char *queue_choice(size_t index)
{
    const lw_queue_backend *queue = lw_queue_at(index);
    return queue ? queue->name : NULL;
}

const char *pool_choice(size_t index)
{
    const lw_pool_backend *pool = lw_pool_at(index);
    return pool ? pool->name : NULL;
}

static const char *source_name(const char *family, bool of_peer, size_t index)
{
    find_peers();
    for (size_t i = 0; i < source_count; i++)
        if ((sources[i].peer_path != NULL) == of_peer && !strcmp(sources[i].family, family) &&
            index-- == 0)
            return sources[i].name;
    return NULL;
}

const char *plugin_name(const char *family, size_t index)
{
    return source_name(family, false, index);
}

const char *peer_name(const char *family, size_t index)
{
    return source_name(family, true, index);
}

bool peer_exists(const char *family, const char *name)
{
    const struct source *source = find_source(family, name);
    return source && source->peer_path;
}

const char *peer_package(const char *family, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(known_peers); i++)
        if (!strcmp(known_peers[i].family, family) && names_match(known_peers[i].name, name))
            return known_peers[i].package;
    return NULL;
}

static bool is_missing(size_t known, const char *family)
{
    return !strcmp(known_peers[known].family, family) &&
           !peer_exists(family, known_peers[known].name);
}

const char *missing_peer(const char *family, size_t index)
{
    for (size_t i = 0; i < COUNT_OF(known_peers); i++)
        if (is_missing(i, family) && index-- == 0)
            return known_peers[i].name;
    return NULL;
}

void peers_warn_of_missing(const char *family)
{
    static bool named[COUNT_OF(known_peers)];
    char list[1024] = "";
    for (size_t i = 0; i < COUNT_OF(known_peers); i++)
        if (is_missing(i, family) && !named[i]) {
            add_to_list(list, sizeof list, ", ", "%s (%s)", known_peers[i].name,
                        known_peers[i].package);
            named[i] = true;
        }
    if (*list)
        complain("warning: these peers were not built, and are left out: %s", list);
}

static struct source *find_peer(const char *family, const char *name, lw_error *error)
{
    if (peer_exists(family, name))
        return find_source(family, name);
    const char *package = peer_package(family, name);
    failure(error, "the peer \"%s\" was not built; it needs %s, and scripts/run --with-peers", name,
            package ? package : "its library");
    return NULL;
}

bool peer_choose(const char *family, const char *name, lw_error *error)
{
    struct source *peer = find_peer(family, name, error);
    if (!peer)
        return false;
    if (*peer->hash)
        return true;
    if (!strcmp(family, "queues") && !register_module(peer->peer_path, error))
        return false;
    return read_source(peer->peer_path, peer, error);
}

const void *peer_symbol(const char *family, const char *name, const char *symbol, lw_error *error)
{
    const struct source *peer = find_peer(family, name, error);
    return peer ? load_symbol(peer->peer_path, symbol, error) : NULL;
}
