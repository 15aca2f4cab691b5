/* An intrusive doubly linked list. Zeroed memory is an empty list, or a node that is in none. */
#ifndef LW_BASE_DLIST_H
#define LW_BASE_DLIST_H

#include <stdbool.h>
#include <stddef.h>

struct lw_node {
    struct lw_node *previous, *next;
};

struct lw_dlist {
    struct lw_node *first, *last;
};

#define LW_CONTAINER(pointer, type, member)                                                        \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

static inline void lw_dlist_append(struct lw_dlist *list, struct lw_node *node)
{
    *node = (struct lw_node){.previous = list->last};
    *(list->last ? &list->last->next : &list->first) = node;
    list->last = node;
}

static inline void lw_dlist_prepend(struct lw_dlist *list, struct lw_node *node)
{
    *node = (struct lw_node){.next = list->first};
    *(list->first ? &list->first->previous : &list->last) = node;
    list->first = node;
}

/* With a NULL before, node goes first. */
static inline void lw_dlist_insert_after(struct lw_dlist *list, struct lw_node *before,
                                         struct lw_node *node)
{
    struct lw_node *after = before ? before->next : list->first;
    *node = (struct lw_node){before, after};
    *(before ? &before->next : &list->first) = node;
    *(after ? &after->previous : &list->last) = node;
}

/* node must be in this list or in none. */
static inline bool lw_dlist_has(const struct lw_dlist *list, const struct lw_node *node)
{
    return node->previous || list->first == node;
}

static inline void lw_dlist_remove(struct lw_dlist *list, struct lw_node *node)
{
    *(node->previous ? &node->previous->next : &list->first) = node->next;
    *(node->next ? &node->next->previous : &list->last) = node->previous;
    *node = (struct lw_node){0};
}

/* The same, for a node that may be in no list. Returns whether it was in this one. */
static inline bool lw_dlist_remove_if_there(struct lw_dlist *list, struct lw_node *node)
{
    bool there = lw_dlist_has(list, node);
    if (there)
        lw_dlist_remove(list, node);
    return there;
}

#endif
