/* Many threads use one runtime as hard as they can, while others freeze them at random moments,
 * reload it, cancel their work and at last shut it down. Then the books must balance:
 *
 *   each task ran or was discarded, once     each argument and value was freed, once
 *   each callback fired, once                the lanes' counters match what the tasks recorded
 *
 * Rounds take turns at three plays: chains that are cancelled at random (producers.c), work that
 * makes work (jobs.c, groups.c, order.c, owners.c), and sustained overload (overload.c). */
#ifndef LW_TESTS_TORTURE_H
#define LW_TESTS_TORTURE_H

#include "support.h"

#include <laneway/scatter.h>

enum { TOKENS = 1 << 15, MAILBOXES = 16, USER_ERROR = 7 };

enum use { PLAIN_POST, LANED_WORK, CALLBACK, UNCOUNTED, USES };

struct tally {
    uint64_t ran[USES], discarded[USES];
    uint64_t refused_posts, refused_callbacks;
    uint64_t late_links; /* added to chains once the round was ending */
};

/* An argument or a value. Its producer reuses it once it has been freed. */
struct token {
    LW_ATOMIC(uint8_t) state;
    uint8_t use;
};

/* One producer's tokens. */
struct purse {
    struct token tokens[TOKENS];
    size_t next;
    struct tally tally;
};

struct token *token_take(struct purse *purse, enum use use);
/* For a token that the library refused. */
void token_return(struct token *token);
void token_run(void *token);
void token_free(void *token);
/* Asserts that it has not been freed. */
void token_touch(void *token);
/* Asserts that every token has been freed, and adds the purse to total. */
void purse_audit(struct purse *purse, struct tally *total);

/* The first two finish all that was accepted. */
enum drain { ENDLESS_DRAIN, AUTO_DRAIN, SHORT_DRAIN, NO_DRAIN, DRAINS };

/* Those from REQUESTS on must keep rising under overload. */
enum success {
    JOBS,
    GROUPS,
    STRANDS,
    PIPELINES,
    TICKABLES,
    REQUESTS,
    HANDLERS,
    REPOSTS,
    MEMBERS,
    ITEMS,
    BLOCKED_POSTS,
    STRAND_POSTS,
    WATCHED_POSTS,
    SUCCESSES
};

/* The life of one runtime. Lane "plain" gets only posts, and reloads sometimes remove it. */
struct round {
    lw_runtime *runtime;
    lw_lane *plain, *chained[2], *main;
    lw_lane *aside; /* for work that has no token of its own, and so is not in the books */
    lw_scatter *pool;
    enum drain drain;
    bool is_overloaded;
    counter ending, ended, successes[SUCCESSES];
    LW_ATOMIC(lw_later *) to_cancel[MAILBOXES];
    uint64_t reloads, freezes, cancels; /* each written by one thread */
};

extern struct round this_round;

struct actor {
    uint64_t random;
    struct purse *purse;
    pthread_t thread;
    void *(*role)(void *actor);
    struct probe context; /* freed with the context that some actors work in */
};

uint32_t roll(struct actor *actor, uint32_t sides);
lw_priority any_priority(struct actor *actor);
lw_lane *any_lane(struct actor *actor);
/* The caller closes it. */
lw_lane *any_strand(struct actor *actor);
/* True if it has cancelled later, or given it a deadline. */
bool disturb_sometimes(struct actor *actor, lw_later *later);

/* Thread bodies, given an actor. */
void *post_plainly(void *arg);
void *build_chains(void *arg);
void *cancel_chains(void *arg);
void *reload_constantly(void *arg);
void *freeze_threads(void *arg);
void *run_jobs(void *arg);
void *crowd_the_lanes(void *arg);
void *grow_trees(void *actor);
void *serve_connections(void *actor);
void *run_streams(void *actor);
void *come_and_go_as_tickables(void *arg);
void *flood_with_requests(void *arg);
void *stand_in_line(void *arg);
void *stand_in_line_for_a_strand(void *arg);
void *watch_for_room(void *arg);

void sum_in_parallel(lw_scatter *pool);

lw_config *overload_config(uint64_t *random);
/* Call it while the lanes are still empty. */
void start_endless_jobs(void);
/* The main thread calls it too, so that the backlog never clears while other threads sleep. */
void top_up_requests(void);
void audit_overload(void);

lw_config *random_config(uint64_t *random, bool with_plain);
void prepare_freezing(void);
void become_freezable(void);
/* For a thread that joins others: ThreadSanitizer can deadlock on a signal in pthread_join. */
void become_freezable_unless_instrumented(void);

#endif
