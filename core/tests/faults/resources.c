/* The linker sends the library's requests here. */
#include "faults.h"

#include "base/blocks.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define WRAP(type, name, ...)                                                                      \
    type __real_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__)

static LW_ATOMIC(uint64_t) requests, refusals, first_refused, first_granted_again;

uint64_t requests_so_far(void)
{
    return requests;
}

uint64_t refusals_so_far(void)
{
    return refusals;
}

void plan_refusals(uint64_t granted, uint64_t refused)
{
    first_granted_again = 0;
    first_refused = requests + granted;
    first_granted_again = first_refused + refused;
}

static bool refuses(int error)
{
    uint64_t number = requests++;
    if (number >= first_granted_again || number < first_refused)
        return false;
    refusals++;
    errno = error;
    return true;
}

/* The ledger of live blocks. The C library allocates some that we are asked to free, so a count
 * would not do. */

struct block {
    struct block *next;
    uintptr_t address; /* inverted, to hide it from LeakSanitizer */
    size_t size;
};

void *__real_malloc(size_t size);
void __real_free(void *pointer);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct block *buckets[4099];
static struct holdings held;

static void *enter(void *pointer, size_t size)
{
    if (!pointer)
        return NULL;
    struct block *block = __real_malloc(sizeof *block);
    struct block **bucket = &buckets[(uintptr_t)pointer % COUNT_OF(buckets)];
    if (!block)
        abort();
    pthread_mutex_lock(&lock);
    *block = (struct block){*bucket, ~(uintptr_t)pointer, size};
    *bucket = block;
    held.blocks++;
    held.bytes += (int64_t)size;
    pthread_mutex_unlock(&lock);
    return pointer;
}

static void strike(void *pointer)
{
    struct block **link = &buckets[(uintptr_t)pointer % COUNT_OF(buckets)];
    pthread_mutex_lock(&lock);
    while (*link && (*link)->address != ~(uintptr_t)pointer)
        link = &(*link)->next;
    struct block *block = *link;
    if (block) {
        *link = block->next;
        held.blocks--;
        held.bytes -= (int64_t)block->size;
    }
    pthread_mutex_unlock(&lock);
    __real_free(block);
}

static void count_threads(int change)
{
    pthread_mutex_lock(&lock);
    held.threads += change;
    pthread_mutex_unlock(&lock);
}

struct holdings holdings(void)
{
    pthread_mutex_lock(&lock);
    struct holdings copy = held;
    pthread_mutex_unlock(&lock);
    return copy;
}

/* Memory */

WRAP(void *, malloc, size_t size)
{
    return refuses(ENOMEM) ? NULL : enter(__real_malloc(size), size);
}

WRAP(void *, calloc, size_t count, size_t size)
{
    return refuses(ENOMEM) ? NULL : enter(__real_calloc(count, size), count * size);
}

WRAP(void *, aligned_alloc, size_t alignment, size_t size)
{
    return refuses(ENOMEM) ? NULL : enter(__real_aligned_alloc(alignment, size), size);
}

WRAP(char *, strdup, const char *text)
{
    return refuses(ENOMEM) ? NULL : enter(__real_strdup(text), strlen(text) + 1);
}

WRAP(void *, realloc, void *pointer, size_t size)
{
    if (refuses(ENOMEM))
        return NULL;
    strike(pointer);
    return enter(__real_realloc(pointer, size), size);
}

WRAP(void, free, void *pointer)
{
    strike(pointer);
    __real_free(pointer);
}

/* In a sweep no spare block serves, so that each Later and each member can be refused. */
WRAP(void *, lw_block_alloc, enum lw_block_class size)
{
    static const size_t sizes[] = {LW_SMALL_BLOCK_SIZE, LW_MEDIUM_BLOCK_SIZE, LW_LARGE_BLOCK_SIZE};
    return requests < first_granted_again ? __wrap_malloc(sizes[size])
                                          : __real_lw_block_alloc(size);
}

WRAP(void *, mmap, void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    void *pages =
        refuses(ENOMEM) ? MAP_FAILED : __real_mmap(address, size, protection, flags, fd, offset);
    return pages == MAP_FAILED ? pages : enter(pages, size);
}

WRAP(int, munmap, void *pages, size_t size)
{
    strike(pages);
    return __real_munmap(pages, size);
}

WRAP(FILE *, open_memstream, char **text, size_t *length)
{
    return refuses(ENOMEM) ? NULL : __real_open_memstream(text, length);
}

/* Threads */

WRAP(int, pthread_create, pthread_t *thread, const pthread_attr_t *attributes,
     void *(*body)(void *), void *arg)
{
    int failure = refuses(EAGAIN) ? EAGAIN : __real_pthread_create(thread, attributes, body, arg);
    count_threads(!failure);
    return failure;
}

WRAP(int, pthread_join, pthread_t thread, void **result)
{
    int failure = __real_pthread_join(thread, result);
    count_threads(-!failure);
    return failure;
}

/* A sanitizer calls these two before it is ready to run our code. */
#if !INSTRUMENTED
WRAP(int, pthread_key_create, pthread_key_t *key, void (*destructor)(void *))
{
    return refuses(EAGAIN) ? EAGAIN : __real_pthread_key_create(key, destructor);
}

WRAP(int, pthread_setspecific, pthread_key_t key, const void *value)
{
    return value && refuses(ENOMEM) ? ENOMEM : __real_pthread_setspecific(key, value);
}
#endif

/* Descriptors */

WRAP(int, eventfd, unsigned count, int flags)
{
    return refuses(EMFILE) ? -1 : __real_eventfd(count, flags);
}

WRAP(int, open, const char *path, int flags, ...)
{
    va_list args;
    va_start(args, flags);
    unsigned mode = flags & O_CREAT ? va_arg(args, unsigned) : 0;
    va_end(args);
    return refuses(EMFILE) ? -1 : __real_open(path, flags, mode);
}

WRAP(FILE *, fopen, const char *path, const char *mode)
{
    return refuses(EMFILE) ? NULL : __real_fopen(path, mode);
}
