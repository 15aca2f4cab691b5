/* What the C++ tests share. */
#ifndef LW_TESTS_CXX_CHECKS_HPP
#define LW_TESTS_CXX_CHECKS_HPP

#include <laneway/laneway.hpp>

/* These have C++ in them, so they come before support.h includes them as C. */
#include <laneway/park.h>
#include <laneway/registry.h>

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wshadow" /* in C, a function may share a struct's name */
extern "C" {
#include "support.h"
}
#pragma GCC diagnostic pop

#undef fail

using namespace std::chrono_literals;

/* Declare it after what its tasks borrow. */
struct lanes {
    explicit lanes(unsigned threads = 2, size_t capacity = 64, const char *policy = "REJECT")
        : runtime(lw::config::parse("lanes: {work: {}, other: {threads: 1}}")
                      .set("lanes.work.threads", std::to_string(threads))
                      .set("lanes.work.queue-capacity", std::to_string(capacity))
                      .set("lanes.work.backpressure", policy))
    {
    }

    lw::runtime runtime;
    lw::lane work = runtime.lane("work"), other = runtime.lane("other");
};

/* Move-only. Its probe counts its end, and asserts that there is only one. */
using token = std::unique_ptr<probe, lw::detail::ends_with<probe_free>>;

/* Not a std::exception, and with nothing that a worker would free. */
struct oops {
    int number;
};

template <class F>
int number_thrown_by(F &&fn)
{
    try {
        fn();
    } catch (const oops &thrown) {
        return thrown.number;
    }
    return 0;
}

template <class F>
int code_thrown_by(F &&fn)
{
    try {
        fn();
    } catch (const lw::error &thrown) {
        return thrown.code();
    }
    return LW_OK;
}

template <class T>
int code_of(lw::later<T> later)
{
    return code_thrown_by([&] { (void)later.await(); });
}

template <class F>
std::string trace_of(const lw::runtime &runtime, F &&fn)
{
    lw::detail::owner<std::FILE, std::fclose> file(std::tmpfile());
    lw::trace trace(runtime, file.get());
    fn();
    wait_until_idle(runtime.lane("work").get());
    assert_ok(trace.stop());
    std::rewind(file.get());
    std::string text;
    for (int byte; (byte = std::fgetc(file.get())) != EOF;)
        text += char(byte);
    return text;
}

/* A build without libdw gives offsets for them. */
inline bool names_private_functions(const std::string &trace)
{
    return trace.find("+0x") == trace.npos;
}

#ifdef LW_HAS_COROUTINES
/* The least that another library's coroutine type could be. */
struct stranger {
    struct promise_type {
        stranger get_return_object()
        {
            return {};
        }
        std::suspend_never initial_suspend()
        {
            return {};
        }
        std::suspend_never final_suspend() noexcept
        {
            return {};
        }
        void return_void()
        {
        }
        void unhandled_exception()
        {
            std::terminate();
        }
    };
};
#endif

#endif
