/* Elements live in segments, each twice the size of the last, so none ever moves. An append makes
 * sure of its segments, then reserves its indices by compare-and-set, so running out of memory
 * leaves no hole. It copies its elements and marks them complete, and waits for nobody.
 *
 * A mark is a byte beside an element, saying how many elements are complete from there. Readers
 * follow the marks to find the complete prefix, and remember how far they got. */
#include "base/sanitizer.h"

#include <laneway/atomics.h>
#include <laneway/list.h>
#include <laneway/memory.h>
#include <laneway/park.h>

#include <stdlib.h>
#include <string.h>

/* A segment starts with its marks; as they are a multiple of 64, the elements stay aligned. */
enum { FIRST_BITS = 6, FIRST_LENGTH = 1 << FIRST_BITS, SEGMENTS = 42 };
#define MOST_ELEMENTS (((size_t)FIRST_LENGTH << SEGMENTS) - FIRST_LENGTH)

typedef LW_ATOMIC(uint8_t) mark;

struct lw_list {
    /* Written when the list grows. */
    size_t element_size;
    LW_ATOMIC(mark *) segments[SEGMENTS];
    /* Written by appenders. */
    alignas(LW_CACHE_LINE) LW_ATOMIC(size_t) reserved;
    /* Written by readers. Never more than the complete prefix. */
    alignas(LW_CACHE_LINE) LW_ATOMIC(size_t) complete;
};

/* An element, and how many there are from it to the end of its segment. */
struct list_run {
    mark *marks;
    char *elements;
    size_t room;
};

static unsigned segment_of(size_t index)
{
    return (unsigned)(63 - FIRST_BITS - __builtin_clzll(index + FIRST_LENGTH));
}

/* marks is NULL if there is no segment for index yet. */
static inline struct list_run locate(lw_list *list, size_t index)
{
    unsigned segment = segment_of(index);
    size_t length = (size_t)FIRST_LENGTH << segment;
    size_t offset = index + FIRST_LENGTH - length;
    /* Acquire: pairs with the release in add_segment(), so that the marks are zero. */
    mark *marks = lw_load(&list->segments[segment], LW_ACQUIRE);
    struct list_run run = {NULL, NULL, length - offset};
    if (marks) {
        lw_sanitizer_acquire(&list->segments[segment]);
        run.marks = marks + offset;
        run.elements = (char *)(marks + length) + offset * list->element_size;
    }
    return run;
}

static bool add_segment(lw_list *list, unsigned segment)
{
    mark *fresh =
        (mark *)calloc((size_t)FIRST_LENGTH << segment, sizeof(mark) + list->element_size);
    mark *none = NULL;
    if (!fresh)
        return lw_load(&list->segments[segment], LW_RELAXED) != NULL;
    lw_sanitizer_release(&list->segments[segment]);
    /* Release: pairs with locate(), through which every use of a segment goes. */
    if (!lw_cas(&list->segments[segment], &none, fresh, LW_RELEASE, LW_RELAXED))
        free((void *)fresh);
    return true; /* NOLINT(clang-analyzer-unix.Malloc): the compare-and-set stored it */
}

static bool make_room(lw_list *list, size_t first, size_t count)
{
    if (count > MOST_ELEMENTS - first)
        return false;
    /* The largest first, so that a hopeless request takes nothing. */
    for (unsigned segment = segment_of(first + count - 1) + 1; segment-- > segment_of(first);)
        if (lw_unlikely(!lw_load(&list->segments[segment], LW_RELAXED)) &&
            !add_segment(list, segment))
            return false;
    return true;
}

static bool reserve_indices(lw_list *list, size_t count, size_t *first)
{
    for (;;) {
        *first = lw_load(&list->reserved, LW_RELAXED);
        if (!make_room(list, *first, count))
            return false;
        if (lw_cas(&list->reserved, first, *first + count, LW_RELAXED, LW_RELAXED))
            return true;
        /* Leaves the cache line with the winner for a run of appends. Against backing off from 1
         * us, two appenders gain 8%, or half when their cores are far apart. */
        lw_spin(LW_LULL_NS);
    }
}

static void copy_in(lw_list *list, size_t index, const char *elements, size_t count)
{
    while (count > 0) {
        struct list_run run = locate(list, index);
        size_t part = count < run.room ? count : run.room;
        /* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): make_room() saw to it */
        memcpy(run.elements, elements, part * list->element_size);
        lw_sanitizer_release(&list->complete);
        /* Release: pairs with the acquire in lw_list_count. */
        for (size_t at = 0; at < part; at += UINT8_MAX)
            lw_store(&run.marks[at], (uint8_t)(part - at < UINT8_MAX ? part - at : UINT8_MAX),
                     LW_RELEASE);
        elements += part * list->element_size;
        index += part;
        count -= part;
    }
}

lw_list *lw_list_new(size_t element_size)
{
    if (element_size == 0 || element_size > SIZE_MAX / 2)
        return NULL;
    lw_list *list = (lw_list *)lw_lines_alloc(sizeof *list);
    if (list)
        list->element_size = element_size;
    return list;
}

void lw_list_free(lw_list *list)
{
    for (unsigned segment = 0; list && segment < SEGMENTS; segment++)
        free((void *)lw_load(&list->segments[segment], LW_RELAXED));
    free(list);
}

lw_status lw_list_append_many(lw_list *list, const void *elements, size_t count, size_t *index)
{
    if (!list || (!elements && count > 0))
        return LW_INVALID;
    size_t first = 0;
    if (count == 0)
        first = lw_load(&list->reserved, LW_RELAXED);
    else if (!reserve_indices(list, count, &first))
        return LW_NO_MEMORY;
    copy_in(list, first, (const char *)elements, count);
    if (index)
        *index = first;
    return LW_OK;
}

lw_status lw_list_append(lw_list *list, const void *element, size_t *index)
{
    return lw_list_append_many(list, element, 1, index);
}

/* How many elements the mark at index covers; 0 if there is none. */
static size_t marked_at(lw_list *list, size_t index)
{
    mark *marks = index < MOST_ELEMENTS ? locate(list, index).marks : NULL;
    return marks ? lw_load(marks, LW_ACQUIRE) : 0;
}

size_t lw_list_count(lw_list *list)
{
    if (!list)
        return 0;
    /* Acquire: pairs with the release below, which passes on what another reader saw. */
    size_t known = lw_load(&list->complete, LW_ACQUIRE);
    /* Fixed now, so that appenders cannot keep us here. */
    size_t end = lw_load(&list->reserved, LW_RELAXED);
    size_t count = known;
    for (size_t step = 1; step > 0 && count < end; count += step)
        step = marked_at(list, count);
    while (count > known && !lw_cas(&list->complete, &known, count, LW_RELEASE, LW_RELAXED))
        continue;
    lw_sanitizer_acquire(&list->complete);
    return count;
}

void *lw_list_span(lw_list *list, size_t index, size_t *adjacent)
{
    size_t end = list ? lw_load(&list->reserved, LW_RELAXED) : 0;
    struct list_run run = {NULL, NULL, 0};
    if (index < end) {
        run = locate(list, index);
        run.room = run.room < end - index ? run.room : end - index;
    }
    if (adjacent)
        *adjacent = run.room;
    return run.elements;
}

void *lw_list_at(lw_list *list, size_t index)
{
    return lw_list_span(list, index, NULL);
}

size_t lw_list_element_size(const lw_list *list)
{
    return list ? list->element_size : 0;
}

void lw_list_clear(lw_list *list)
{
    if (!list)
        return;
    size_t end = lw_load(&list->reserved, LW_RELAXED);
    for (size_t index = 0; index < end;) {
        struct list_run run = locate(list, index);
        size_t part = run.room < end - index ? run.room : end - index;
        for (size_t at = 0; at < part; at++)
            lw_store(&run.marks[at], 0, LW_RELAXED);
        index += part;
    }
    lw_store(&list->reserved, 0, LW_RELAXED);
    lw_store(&list->complete, 0, LW_RELAXED);
}
