/* A copy of a queue whose counters start just below their maximum. Each aged_*.c includes a
 * backend's source, and says how to age a new queue. */
#ifndef LW_QUEUES_TESTS_AGED_H
#define LW_QUEUES_TESTS_AGED_H

#include <laneway/registry.h>

enum { PUSHES_BEFORE_WRAP = 5 };

/* Registers the copy before main runs. */
#define REGISTER_AGED(backend, age)                                                                \
    static void *create_aged(size_t most_entries)                                                  \
    {                                                                                              \
        void *queue = NULL;                                                                        \
        if (lw_queue_create(&(backend), &(lw_queue_setup){.most_entries = most_entries}, &queue,   \
                            NULL) == LW_OK)                                                        \
            age(queue);                                                                            \
        return queue;                                                                              \
    }                                                                                              \
    __attribute__((constructor)) static void register_aged(void)                                   \
    {                                                                                              \
        static lw_queue_backend copy;                                                              \
        copy = backend;                                                                            \
        copy.name = "aged " #backend;                                                              \
        copy.create = create_aged;                                                                 \
        if (lw_register(&(lw_module){LW_BACKEND_ABI, &copy, NULL}, NULL) != LW_OK)                 \
            __builtin_trap();                                                                      \
    }

#endif
