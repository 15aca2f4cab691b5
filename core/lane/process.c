/* What outlasts any one domain: forks, and the threads that post to domains or are their main
 * threads. */
#include "lane/internal.h"

static pthread_mutex_t process_lock = PTHREAD_MUTEX_INITIALIZER;
static struct lw_dlist domains;
static LW_ATOMIC(bool) watches_forks;

/* Threads beyond these post by the slow path. Those never used take no memory. */
#ifdef LW_ATOMICS_SHIM
static struct lw_poster posters[16];
#else
static struct lw_poster posters[LW_MOST_POSTERS];
#endif
static struct lw_poster *free_posters;
static size_t posters_used;

#define EACH_DOMAIN(domain)                                                                        \
    for (struct lw_domain * (domain) = domain_at(domains.first); (domain);                         \
         (domain) = domain_at((domain)->node.next))

static struct lw_domain *domain_at(struct lw_node *node)
{
    return node ? LW_CONTAINER(node, struct lw_domain, node) : NULL;
}

void lw_process_lock(void)
{
    lw_lock(&process_lock, LW_RANK_PROCESS);
}

void lw_process_unlock(void)
{
    lw_unlock(&process_lock, LW_RANK_PROCESS);
}

/* Hold the process lock. */
static void set_main_thread(struct lw_domain *domain, struct lw_thread *thread)
{
    struct lw_thread *former = lw_load(&domain->main_thread, LW_RELAXED);
    if (former)
        lw_fetch_sub(&former->main_of, 1, LW_RELAXED);
    if (thread)
        lw_fetch_add(&thread->main_of, 1, LW_RELAXED);
    domain->former_main_thread = former;
    lw_store(&domain->main_thread, thread, LW_RELAXED);
    lw_worker *worker = lw_worker_after(domain->main_lane, NULL); /* NULL if the open failed */
    if (worker)
        lw_store(&worker->tid, thread ? lw_thread_id() : 0, LW_RELAXED);
}

/* Sends every post and take of the parent's lanes to the slow path, which looks at forked. */
static void after_fork_in_child(void)
{
    EACH_DOMAIN (domain) {
        domain->forked = true;
        domain->guard->reset_after_fork();
        lw_store(&domain->main_thread, NULL, LW_RELAXED);
        domain->former_main_thread = NULL;
        LW_EACH_LANE (lane, domain) {
            lw_fetch_or(&lane->admission.admitted, LW_ADMIT_LOCKED, LW_RELAXED);
            lw_fetch_or(&lane->take_flags, LW_TAKE_LOCKED, LW_RELAXED);
        }
    }
    lw_store(&lw_this_thread.main_of, 0, LW_RELAXED);
    lw_this_thread.role = (struct lw_role){.context = lw_this_thread.role.context};
    lw_this_thread.traced_id = 0;
    lw_this_thread.poster = free_posters = NULL;
    for (; posters_used > 0; posters_used--)
        lw_store(&posters[posters_used - 1].posting_to, NULL, LW_RELAXED);
    lw_worklist_abandon_all();
    lw_process_unlock();
}

/* Not under the process lock, which a fork takes while it holds the C library's. */
static bool watch_forks_of_domains(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (lw_load(&watches_forks, LW_RELAXED))
        return true;
    pthread_mutex_lock(&lock);
    bool watches = lw_load(&watches_forks, LW_RELAXED) ||
                   pthread_atfork(lw_process_lock, lw_process_unlock, after_fork_in_child) == 0;
    lw_store(&watches_forks, watches, LW_RELAXED);
    pthread_mutex_unlock(&lock);
    return watches;
}

lw_status lw_process_add(struct lw_domain *domain, lw_error *error)
{
    if (!watch_forks_of_domains())
        return lw_error_set(error, LW_NO_MEMORY, "out of memory for the fork handlers");
    lw_process_lock();
    lw_dlist_append(&domains, &domain->node);
    lw_process_unlock();
    return LW_OK;
}

void lw_process_remove(struct lw_domain *domain)
{
    lw_process_lock();
    if (lw_dlist_remove_if_there(&domains, &domain->node))
        set_main_thread(domain, NULL);
    for (size_t i = 0; i < posters_used; i++) {
        unsigned attempts = 0;
        /* Acquire: pairs with the stores in post.c. */
        while (lw_load(&posters[i].posting_to, LW_ACQUIRE) == domain)
            lw_back_off(&attempts);
    }
    lw_process_unlock();
}

struct lw_domain *lw_process_any_domain(void)
{
    struct lw_domain *found = NULL;
    lw_process_lock();
    EACH_DOMAIN (domain)
        if (!found && !domain->forked && lw_domain_phase(domain) == LW_PHASE_RUNNING)
            found = lw_domain_ref(domain);
    lw_process_unlock();
    return found;
}

static void forget_thread(void)
{
    lw_process_lock();
    if (lw_this_thread.poster) {
        lw_this_thread.poster->next_free = free_posters;
        free_posters = lw_this_thread.poster;
    }
    lw_this_thread.poster = NULL;
    EACH_DOMAIN (domain) {
        if (lw_domain_is_on_main_thread(domain))
            set_main_thread(domain, NULL);
        if (domain->former_main_thread == &lw_this_thread)
            domain->former_main_thread = NULL;
    }
    lw_process_unlock();
}

static bool forget_thread_at_exit(void)
{
    lw_this_thread.at_exit = forget_thread;
    return lw_thread_clean_up_at_exit();
}

void lw_process_list_thread(void)
{
    if (lw_this_thread.found_no_poster || !forget_thread_at_exit())
        return;
    lw_process_lock();
    lw_this_thread.poster = free_posters;
    if (free_posters)
        free_posters = free_posters->next_free;
    else if (posters_used < sizeof posters / sizeof *posters)
        lw_this_thread.poster = &posters[posters_used++];
    if (lw_this_thread.poster)
        lw_this_thread.poster->number = (unsigned)(lw_this_thread.poster - posters);
    lw_this_thread.found_no_poster = !lw_this_thread.poster;
    lw_process_unlock();
}

bool lw_domain_was_last_main(struct lw_domain *domain)
{
    lw_process_lock();
    bool was = lw_domain_is_on_main_thread(domain) || domain->former_main_thread == &lw_this_thread;
    lw_process_unlock();
    return was;
}

lw_status lw_domain_bind_main(struct lw_domain *domain)
{
    /* It may tick, or close the runtime, from a destructor: perhaps one that follows ours. */
    lw_this_thread.lingers = !lw_this_thread.is_exiting;
    lw_this_thread.is_exiting = false;
    if (!forget_thread_at_exit())
        return LW_NO_MEMORY;
    lw_process_lock();
    /* The former main thread may be draining the lane in a shutdown. */
    bool taken = lw_domain_has_main_thread(domain);
    bool closed = lw_domain_phase(domain) != LW_PHASE_RUNNING && domain->former_main_thread &&
                  domain->former_main_thread != &lw_this_thread;
    if (!taken && !closed)
        set_main_thread(domain, &lw_this_thread);
    lw_process_unlock();
    if (taken)
        return LW_INVALID;
    return closed ? LW_CLOSED : LW_OK;
}

void lw_domain_unbind_main(struct lw_domain *domain)
{
    lw_process_lock();
    if (lw_domain_is_on_main_thread(domain))
        set_main_thread(domain, NULL);
    lw_process_unlock();
}
