/* Configurations, runtimes and promises. A call that fails throws lw::error. */
#ifndef LANEWAY_CXX_RUNTIME_HPP
#define LANEWAY_CXX_RUNTIME_HPP

#include <laneway/cxx/later.hpp>

#include <algorithm>
#include <string>
#include <thread>

namespace lw
{

class config
{
public:
    config() : raw_(detail::allocated(lw_config_new()))
    {
    }

    static config load(const std::string &path)
    {
        return config(lw_config_load, path);
    }

    static config parse(const std::string &yaml)
    {
        return config(lw_config_parse, yaml);
    }

    config &set(const std::string &key, const std::string &value)
    {
        lw_error why;
        detail::check(lw_config_set(get(), key.c_str(), value.c_str(), &why), why.message);
        return *this;
    }

    lw_config *get() const noexcept
    {
        return raw_.get();
    }

private:
    config(lw_config *(*read)(const char *, lw_error *), const std::string &text)
    {
        lw_error why;
        raw_.reset(read(text.c_str(), &why));
        if (!raw_)
            throw error(why.status, why.message);
    }

    detail::owner<lw_config, lw_config_free> raw_;
};

namespace detail
{

/* A task that is still running may be borrowing from the scope, so this outwaits it. Each try logs
 * the stall, hence the pauses. */
inline void close_runtime(lw_runtime *runtime)
{
    using std::chrono::milliseconds;
    for (milliseconds pause(10); lw_close(runtime) == LW_TIMED_OUT;
         pause = std::min(2 * pause, milliseconds(2000)))
        std::this_thread::sleep_for(pause);
}

} // namespace detail

/* The destructor waits for every task, so declare a runtime after whatever its tasks borrow. */
class runtime
{
public:
    runtime() : runtime(nullptr)
    {
    }

    explicit runtime(const config &settings) : runtime(settings.get())
    {
    }

    lw::lane lane(const std::string &name) const
    {
        lw_lane *found = lw_lane_get(get(), name.c_str());
        if (!found)
            throw error(LW_INVALID, ("there is no lane \"" + name + '"').c_str());
        return lw::lane(found);
    }

    /* Reads the runtime's file again. */
    void reload() const
    {
        reload_from(nullptr);
    }

    void reload(const config &settings) const
    {
        reload_from(settings.get());
    }

    void main_bind() const
    {
        detail::check(lw_main_bind(get()));
    }

    void main_unbind() const
    {
        detail::check(lw_main_unbind(get()));
    }

    void main_drain() const
    {
        detail::check(lw_main_drain(get()));
    }

    void tick() const
    {
        detail::check(lw_tick(get()));
    }

    /* Its status says whether everything finished. */
    lw_status shutdown() const
    {
        return lw_shutdown(get());
    }

    lw_runtime *get() const noexcept
    {
        return raw_.get();
    }

private:
    explicit runtime(const lw_config *settings)
    {
        lw_error why;
        raw_.reset(lw_open(settings, &why));
        if (!raw_)
            throw error(why.status, why.message);
    }

    void reload_from(const lw_config *settings) const
    {
        lw_error why;
        detail::check(lw_reload(get(), settings, &why), why.message);
    }

    detail::owner<lw_runtime, detail::close_runtime> raw_;
};

namespace detail
{

inline void break_promise(lw_promise *promise)
{
    lw_promise_settle(promise,
                      lw_fail_with(LW_CANCELLED, "its promise was dropped", nullptr, nullptr));
}

} // namespace detail

/* Settles a Later from outside. One that is destroyed first cancels it. Each call that settles is
 * false if the Later had settled already. */
template <class T>
class promise
{
public:
    explicit promise(const runtime &owner)
    {
        lw_promise *raw;
        later_ = lw::later<T>(lw_promise_new(owner.get(), &raw));
        raw_.reset(raw);
    }

    /* Once only. */
    lw::later<T> later() noexcept
    {
        return std::move(later_);
    }

    /* Makes the T from args, of which void has none. */
    template <class... Args>
    bool set_value(Args &&...args)
    {
        return settle(detail::result_of([&] { return T(std::forward<Args>(args)...); }));
    }

    bool set_exception(const std::exception_ptr &exception)
    {
        return settle(detail::failure(exception));
    }

private:
    bool settle(lw_result settled)
    {
        return lw_promise_settle(raw_.release(), settled);
    }

    lw::later<T> later_;
    detail::owner<lw_promise, detail::break_promise> raw_;
};

} // namespace lw

#endif
