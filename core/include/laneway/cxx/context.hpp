/* Contexts and traces. */
#ifndef LANEWAY_CXX_CONTEXT_HPP
#define LANEWAY_CXX_CONTEXT_HPP

#include <laneway/cxx/runtime.hpp>

#include <cstdio>

namespace lw
{

/* A reference to a context, or to none. Copy it freely. */
class context
{
public:
    context() noexcept = default;

    explicit context(const std::string &name, uint64_t number = 0)
        : raw_(detail::allocated(lw_context_new(name.c_str(), number, nullptr, nullptr)))
    {
    }

    /* Owns object, which ends with the last reference, on any thread. */
    template <class T>
    context(const std::string &name, uint64_t number, std::unique_ptr<T> object)
    {
        lw_free_fn destroy = [](void *owned) { delete static_cast<T *>(owned); };
        raw_ = detail::allocated(lw_context_new(name.c_str(), number, object.release(), destroy));
    }

    context(const context &other) noexcept : raw_(lw_context_ref(other.raw_))
    {
    }

    context(context &&other) noexcept : raw_(std::exchange(other.raw_, nullptr))
    {
    }

    context &operator=(context other) noexcept
    {
        std::swap(raw_, other.raw_);
        return *this;
    }

    ~context()
    {
        lw_context_unref(raw_);
    }

    static context current() noexcept
    {
        context found;
        found.raw_ = lw_context_ref(lw_context_current());
        return found;
    }

    /* Gives fn(), during which this context is current. It is a call and not a guard, since a
     * coroutine could carry a guard to another thread. */
    template <class F>
    decltype(auto) run(F &&fn) const
    {
        struct swapped {
            context kept; /* fn may assign to the handle */
            lw_context *before = lw_context_swap(kept.raw_);

            ~swapped()
            {
                lw_context_swap(before);
            }
        } during{*this};
        return std::forward<F>(fn)();
    }

    explicit operator bool() const noexcept
    {
        return raw_;
    }

    const char *label() const noexcept
    {
        return lw_context_label(raw_);
    }

    uint64_t id() const noexcept
    {
        return lw_context_id(raw_);
    }

    void *pointer() const noexcept
    {
        return lw_context_pointer(raw_);
    }

    lw_context *get() const noexcept
    {
        return raw_;
    }

private:
    lw_context *raw_ = nullptr;
};

/* Records a trace until it is stopped or destroyed. Declare it after the runtime and the file. */
class trace
{
public:
    trace(const runtime &traced, std::FILE *out)
    {
        lw_status status = lw_trace_start(traced.get(), out);
        detail::check(status, status == LW_REJECTED ? "a trace is already being written" : nullptr);
        runtime_.reset(traced.get());
    }

    /* Its status says whether the file is whole. */
    lw_status stop() noexcept
    {
        return lw_trace_stop(runtime_.release());
    }

private:
    detail::owner<lw_runtime, lw_trace_stop> runtime_;
};

} // namespace lw

#endif
