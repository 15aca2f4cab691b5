/* The heap, copies, and the compiler's hooks for plain accesses. */
#include "stand_in.h"

#include <stdlib.h>
#include <string.h>

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

enum { DIRT = 0xa5 };

static void *fill(void *to, int byte, size_t size)
{
    void *next = to;
    __asm__ volatile("rep stosb"
                     : "+D"(next), "+c"(size)
                     : "a"(byte)
                     : "memory"); /* memset is hidden here */
    return to;
}

void *model_alloc_dirty(size_t size, size_t alignment, const void *caller)
{
    return fill(model_alloc(size, alignment, caller), DIRT, size);
}

void *malloc(size_t size)
{
    return model_alloc_dirty(size, alignof(max_align_t), CALLER);
}

void *calloc(size_t count, size_t size)
{
    return model_alloc(count * size, alignof(max_align_t), CALLER);
}

void *aligned_alloc(size_t alignment, size_t size)
{
    return model_alloc_dirty(size, alignment, CALLER);
}

void *lw_lines_alloc(size_t size)
{
    return model_alloc((size + LW_CACHE_LINE - 1) & -(size_t)LW_CACHE_LINE, LW_CACHE_LINE, CALLER);
}

void *lw_pages_alloc(size_t size)
{
    return model_alloc(size, MODEL_PAGE, CALLER);
}

void free(void *block)
{
    model_free(block, CALLER);
}

void lw_pages_free(void *pages, size_t size)
{
    (void)size;
    model_free(pages, CALLER);
}

static void *copy(void *to, const void *from, size_t size, const void *caller)
{
    model_access(from, size, false, caller);
    model_access(to, size, true, caller);
    bcopy(from, to, size); // NOLINT(*bcopy,*-unsafe-functions): memmove is hidden here
    return to;
}

void *realloc(void *block, size_t size)
{
    if (!block)
        return malloc(size);
    size_t old_size = model_block_size(block);
    void *moved = copy(malloc(size), block, size < old_size ? size : old_size, CALLER);
    model_free(block, CALLER);
    return moved;
}

void *memcpy(void *to, const void *from, size_t size)
{
    return copy(to, from, size, CALLER);
}

void *memmove(void *to, const void *from, size_t size)
{
    return copy(to, from, size, CALLER);
}

void *memset(void *to, int byte, size_t size)
{
    model_access(to, size, true, CALLER);
    return fill(to, byte, size);
}

/* What instrumented code calls at each plain access. */
#define ACCESS_HOOKS(size)                                                                         \
    HOOK(void, read##size, (void *at), model_access(at, size, false, CALLER))                      \
    HOOK(void, write##size, (void *at), model_access(at, size, true, CALLER))                      \
    HOOK(void, unaligned_read##size, (void *at), model_access(at, size, false, CALLER))            \
    HOOK(void, unaligned_write##size, (void *at), model_access(at, size, true, CALLER))

ACCESS_HOOKS(1)
ACCESS_HOOKS(2)
ACCESS_HOOKS(4)
ACCESS_HOOKS(8)
ACCESS_HOOKS(16)
HOOK(void, read_range, (void *at, size_t size), model_access(at, size, false, CALLER))
HOOK(void, write_range, (void *at, size_t size), model_access(at, size, true, CALLER))
HOOK(void *, memcpy, (void *to, const void *from, size_t size), return copy(to, from, size, CALLER))
HOOK(void *, memmove, (void *to, const void *from, size_t size),
     return copy(to, from, size, CALLER))
HOOK(void *, memset, (void *to, int byte, size_t size), return memset(to, byte, size))
HOOK(void, func_entry, (void *caller), (void)caller)
HOOK(void, func_exit, (void), )
HOOK(void, init, (void), )

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
