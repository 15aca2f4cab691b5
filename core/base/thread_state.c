#include "base/thread_state.h"
#include "base/annotated_atomics.h"

LW_THREAD_LOCAL struct lw_thread lw_this_thread;

/* One more than the key; 0 until there is one. */
static LW_ATOMIC(uint64_t) exit_key;

static void clean_up_thread(void *unused)
{
    (void)unused;
    uint64_t key = lw_load(&exit_key, LW_RELAXED);
    if (lw_this_thread.lingers && key) {
        lw_this_thread.lingers = false;
        if (pthread_setspecific((pthread_key_t)(key - 1), &lw_this_thread) == 0)
            return;
    }
    lw_this_thread.cleans_up_at_exit = false;
    lw_this_thread.is_exiting = true;
    if (lw_this_thread.at_exit)
        lw_this_thread.at_exit();
    lw_blocks_flush();
}

/* A plugin that holds the static library is being unloaded, or the process is ending. No thread may
 * be sent into our code when it ends. The priority puts this after the plugin's own destructors. */
__attribute__((destructor(101))) static void leave_no_destructor(void)
{
    uint64_t key = lw_exchange(&exit_key, 0, LW_ACQUIRE);
    if (key)
        (void)pthread_key_delete((pthread_key_t)(key - 1));
    lw_blocks_trim();
}

/* Not pthread_once, which would make a passing shortage of keys permanent. */
static uint64_t find_exit_key(void)
{
    /* Acquire and release, here and below: the key is created before it is used. */
    uint64_t found = lw_load(&exit_key, LW_ACQUIRE);
    pthread_key_t made;
    if (found || pthread_key_create(&made, clean_up_thread) != 0)
        return found;
    if (lw_cas(&exit_key, &found, (uint64_t)made + 1, LW_ACQ_REL, LW_ACQUIRE))
        return (uint64_t)made + 1;
    (void)pthread_key_delete(made);
    return found;
}

bool lw_thread_clean_up_at_exit(void)
{
    if (!lw_this_thread.cleans_up_at_exit && !lw_this_thread.is_exiting) {
        uint64_t key = find_exit_key();
        lw_this_thread.cleans_up_at_exit =
            key && pthread_setspecific((pthread_key_t)(key - 1), &lw_this_thread) == 0;
    }
    return lw_this_thread.cleans_up_at_exit;
}
