/* A Later is a result that settles once: a value, a failure or a cancellation.
 *
 * Any thread may call any function here. Only lw_await waits, and lw_submit as lw_post does.
 *
 * - A call that returns a Later never returns NULL (on error the Later is a failed one), and always
 *   takes arg. free_arg runs once, after the last use of arg, whether or not the work ran.
 * - A Later owns its value, and lends it to stages, callbacks and waiters with free_value NULL.
 * - Combinators consume the Later that they are given and observers return it, so a chain needs one
 *   lw_unref, at its end. A Later may outlive its runtime.
 * - A stage or callback runs on its lane at the priority of its source. It is never refused for
 *   want of room: it goes on the lane's waiting list. With a NULL lane it runs wherever the source
 *   settles, and should not block. */
#ifndef LANEWAY_LATER_H
#define LANEWAY_LATER_H

#include <laneway/lane.h>

LW_BEGIN_DECLS

/* error is 0 on success. On failure, value is NULL or a message made by lw_fail or lw_fail_with. */
typedef struct lw_result {
    int error;
    void *value;
    lw_free_fn free_value;
} lw_result;

/* A success. It is inlined, and exported too. */
LW_API lw_result lw_ok(void *value, lw_free_fn free_value);

extern __inline __attribute__((gnu_inline, always_inline)) lw_result lw_ok(void *value,
                                                                           lw_free_fn free_value)
{
    lw_result result = {0, value, free_value};
    return result;
}

/* As lw_ok, for a function that returns a new reference to its own reference-counted argument or
 * input. With lw_ok that pointer would count as handed over or passed on, and be released once. */
LW_API LW_MUST_USE lw_result lw_ok_new_ref(void *value, lw_free_fn free_value);

/* A failure that owns a message; format may be NULL. error 0 becomes LW_INVALID. */
LW_API LW_MUST_USE lw_result lw_fail(int error, const char *format, ...) LW_PRINTF(2, 3);

/* A failure that owns a copy of message (may be NULL) and a payload, which goes wherever the
 * failure does and is freed once, with it. Without memory the payload is freed now, and the failure
 * has only its error. The payload must be the caller's to give: not an argument or a lent input. */
LW_API LW_MUST_USE lw_result lw_fail_with(int error, const char *message, void *payload,
                                          lw_free_fn free_payload);

/* A failure's payload, lent, if it was given with this free function, which so stands for its type.
 * Otherwise NULL. */
LW_API void *lw_result_payload(lw_result result, lw_free_fn free_payload);

/* A failure's message, or else the text of its status. Lives as long as the result. */
LW_API const char *lw_result_message(lw_result result);

typedef lw_result (*lw_task_fn)(void *arg);
typedef lw_result (*lw_map_fn)(void *value, void *arg);
typedef lw_later *(*lw_flat_map_fn)(void *value, void *arg);
typedef lw_result (*lw_recover_fn)(lw_result failure, void *arg);
typedef void (*lw_value_fn)(void *value, void *arg);
typedef void (*lw_done_fn)(lw_result result, void *arg);

/* Sources */

/* As lw_post, but with a result. A refusal settles the Later with that status. A task that returns
 * arg itself as its value hands it to the Later, free_arg included. What a lw_flat_map function
 * submits is part of its job, and waits for room rather than meet the policy. */
LW_API LW_MUST_USE lw_later *lw_submit(lw_lane *lane, lw_priority priority, lw_task_fn run,
                                       void *arg, lw_free_fn free_arg);

/* As lw_submit, but a full lane is LW_REJECTED whatever its policy: it never blocks, drops or runs
 * inline. Only on LW_OK does it take arg and write *later. */
LW_API LW_MUST_USE lw_status lw_try_submit(lw_lane *lane, lw_priority priority, lw_task_fn run,
                                           void *arg, lw_free_fn free_arg, lw_later **later);

/* A Later that has already settled with result, which it takes. */
LW_API LW_MUST_USE lw_later *lw_settled(lw_result result);

typedef struct lw_promise lw_promise;

/* A Later for outside code to settle, by passing *promise to lw_promise_settle exactly once, even
 * after a cancel. Shutdown cancels it if it is still open. */
LW_API LW_MUST_USE lw_later *lw_promise_new(lw_runtime *runtime, lw_promise **promise);

/* Takes result and ends the promise. False if the Later had already settled; result is then
 * freed. */
LW_API bool lw_promise_settle(lw_promise *promise, lw_result result);

/* Combinators. Failures and cancellations pass through a stage that does not handle them. */

/* Settles with fn(value, arg). Returning the pointer that fn was given passes it on intact. */
LW_API LW_MUST_USE lw_later *lw_map(lw_later *source, lw_lane *lane, lw_map_fn fn, void *arg,
                                    lw_free_fn free_arg);

/* Settles as the Later that fn returns, which it consumes. value and arg live until the work behind
 * that Later has stopped, so it may borrow them. fn does not start while earlier submits of its job
 * wait for room. LW_WOULD_DEADLOCK if what fn returns waits for this very stage. */
LW_API LW_MUST_USE lw_later *lw_flat_map(lw_later *source, lw_lane *lane, lw_flat_map_fn fn,
                                         void *arg, lw_free_fn free_arg);

/* Turns a failure into fn(failure, arg). Values and cancellations pass through. */
LW_API LW_MUST_USE lw_later *lw_recover(lw_later *source, lw_lane *lane, lw_recover_fn fn,
                                        void *arg, lw_free_fn free_arg);

/* Settle as source does, or with LW_TIMED_OUT after ns or at that lw_now time, which cancels as
 * lw_cancel does. That is the deadline of the work that it would cancel: on a lane with a backlog,
 * such work fails with LW_TIMED_OUT, unrun, if it is unlikely to finish in time. */
LW_API LW_MUST_USE lw_later *lw_timeout(lw_later *source, uint64_t ns);
LW_API LW_MUST_USE lw_later *lw_timeout_at(lw_later *source, uint64_t time);

/* Settles as source does. The stages and callbacks that follow it run at this priority. */
LW_API LW_MUST_USE lw_later *lw_with_priority(lw_later *source, lw_priority priority);

/* Settles as source does, but cancelling it leaves source alone: for a Later that others share. */
LW_API LW_MUST_USE lw_later *lw_shield(lw_later *source);

/* The value of lw_all and lw_all_settled: each source's result, lent, in the order given. */
typedef struct lw_results {
    size_t count;
    const lw_result *items;
} lw_results;

/* Each consumes the count Laters; the caller keeps the array.
 *   lw_all          every value, or the first failure or cancellation
 *   lw_all_settled  every result, whatever it is
 *   lw_any          the first value, or else the last failure; LW_INVALID if count is 0
 * Settling early cancels the remaining sources, as lw_cancel does. */
LW_API LW_MUST_USE lw_later *lw_all(lw_later *const *sources, size_t count);
LW_API LW_MUST_USE lw_later *lw_all_settled(lw_later *const *sources, size_t count);
LW_API LW_MUST_USE lw_later *lw_any(lw_later *const *sources, size_t count);

/* Observers. Each returns source. The callback fires once if the outcome matches, at once if source
 * has settled, and is never evicted. If its lane has closed it runs where source settles, except
 * that a main-lane callback is then dropped. If it cannot be added (no memory, a NULL fn, or its
 * lane is at a limit on the callbacks of refused work), source is consumed and a failed Later comes
 * back in its place. */

LW_API lw_later *lw_on_value(lw_later *source, lw_lane *lane, lw_value_fn fn, void *arg,
                             lw_free_fn free_arg);
/* Any failure but LW_CANCELLED. */
LW_API lw_later *lw_on_error(lw_later *source, lw_lane *lane, lw_done_fn fn, void *arg,
                             lw_free_fn free_arg);
LW_API lw_later *lw_on_done(lw_later *source, lw_lane *lane, lw_done_fn fn, void *arg,
                            lw_free_fn free_arg);
/* For interrupting work, which may still be running. Clean-up belongs in a free function. */
LW_API lw_later *lw_on_cancel(lw_later *source, lw_lane *lane, lw_run_fn fn, void *arg,
                              lw_free_fn free_arg);

/* Consumers */

/* Ends a chain: as lw_on_done, but consumes source, so that lw_take_input cannot lose a race with
 * the caller's lw_unref. If it cannot be added, arg is freed and that is logged. */
LW_API void lw_finally(lw_later *source, lw_lane *lane, lw_done_fn fn, void *arg,
                       lw_free_fn free_arg);

/* Waits for later to settle. On LW_OK, *out (may be NULL) is its result, lent until the last
 * lw_unref: see out->error. Any other status leaves later as it is:
 *   LW_TIMED_OUT            timeout_ns passed
 *   LW_MAIN_THREAD_BLOCKED  this is a main thread, whether or not later has settled
 *   LW_WOULD_DEADLOCK       this is a worker, and later needs its lane or a cycle of stuck lanes */
LW_API LW_MUST_USE lw_status lw_await(lw_later *later, uint64_t timeout_ns, lw_result *out);
/* The same, until that lw_now time. */
LW_API LW_MUST_USE lw_status lw_await_until(lw_later *later, uint64_t time, lw_result *out);

/* True if later has settled; *out (may be NULL) is then its result, lent. */
LW_API bool lw_poll(lw_later *later, lw_result *out);

/* Moves the result, with its free_value, to *out, leaving a NULL value behind. False, with nothing
 * moved, unless later has settled and the caller's reference is all that can read the value. */
LW_API LW_MUST_USE bool lw_take(lw_later *later, lw_result *out);

/* As lw_take, from inside a stage or callback, for the result that it was lent. */
LW_API LW_MUST_USE bool lw_take_input(lw_result *out);

/* Settles later as LW_CANCELLED, and likewise each unfinished stage behind it that no other stage
 * or lw_await is waiting for. Queued work is skipped; running work goes on, and its result is
 * freed. True if this call settled it. The caller keeps its reference. */
LW_API bool lw_cancel(lw_later *later);

/* As lw_cancel, but only if no function that it would cancel has started. True if it did, and then
 * none of them will. Always false for many sources, a group or a pipeline. */
LW_API bool lw_cancel_unstarted(lw_later *later);

/* From inside a task, stage, repeat, member or pipeline: has its Later been cancelled? False
 * anywhere else. */
LW_API bool lw_cancelled(void);

/* From inside the same: the nanoseconds until its deadline, stopping at 0. LW_FOREVER if it has
 * none, and anywhere else. */
LW_API uint64_t lw_time_left(void);

/* Add and drop a reference, of which a Later may have a hundred million. Dropping the last does not
 * cancel. Both accept NULL. */
LW_API lw_later *lw_ref(lw_later *later);
LW_API void lw_unref(lw_later *later);

LW_END_DECLS
#endif
