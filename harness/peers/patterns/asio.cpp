/* Boost.Asio: a thread_pool with strands, and timers on a context that the caller owns and runs,
 * which is its quickest arrangement. */
#include "lane/peer_pool.h"
#include "pattern/workload.h"

#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/thread_pool.hpp>

#include <vector>

namespace asio = boost::asio;

namespace
{

/* Naming the executor's type spares each timer a polymorphic one. */
using timer = asio::steady_timer::rebind_executor<asio::io_context::executor_type>::other;

} // namespace

void *pattern_open(unsigned threads)
{
    return new asio::thread_pool(threads);
}

void pattern_tasks(void *self, const workload *work)
{
    work->start();
    for (size_t unit = 1; unit <= work->count; unit++)
        asio::post(*static_cast<asio::thread_pool *>(self), [work, unit] { work->task(unit); });
    work->stop();
}

void pattern_strands(void *self, const workload *work)
{
    std::vector<asio::strand<asio::thread_pool::executor_type>> strands;
    strands.reserve(work->keys);
    for (size_t key = 0; key < work->keys; key++)
        strands.emplace_back(static_cast<asio::thread_pool *>(self)->get_executor());
    const size_t key_count = strands.size();
    work->start();
    for (size_t unit = 1; unit <= work->count; unit++)
        asio::post(strands[unit % key_count], [work, unit] { work->message(unit); });
    work->stop();
}

/* A cancelled wait still owes its handler a call, which frees it. */
void pattern_timers(void *, const workload *work)
{
    asio::io_context context(1);
    work->start();
    {
        std::vector<timer> timers;
        timers.reserve(work->count);
        for (size_t unit = 1; unit <= work->count; unit++) {
            std::chrono::milliseconds delay(timer_delay_ms(static_cast<uint32_t>(unit)));
            timers.emplace_back(context, delay).async_wait([work, unit](auto error) {
                if (error == asio::error::operation_aborted)
                    work->task(unit);
            });
        }
        work->weigh();
        for (timer &armed : timers)
            armed.cancel();
        context.run();
    }
    work->stop();
}

void pattern_lateness(void *, const workload *work)
{
    asio::io_context context(1);
    std::vector<timer> timers;
    timers.reserve(work->count);
    work->start();
    for (size_t unit = 1; unit <= work->count; unit++) {
        timer::time_point due{std::chrono::nanoseconds(work->due(unit))};
        timers.emplace_back(context, due).async_wait([work, unit](auto) { work->fire(unit); });
    }
    context.run();
    work->stop();
}
