/* How objects and exceptions travel through C: as a void pointer, and as a failure's payload. */
#ifndef LANEWAY_CXX_RESULT_HPP
#define LANEWAY_CXX_RESULT_HPP

#include <laneway/laneway.h>

#include <cstddef>
#include <cstring>
#include <exception>
#include <functional>
#include <memory>
#include <new>
#include <stdexcept>
#include <type_traits>
#include <utility>

namespace lw
{

/* A failure that did not begin as an exception, such as a refusal or a cancel. A task may throw one
 * to fail with that code. */
class LW_API error : public std::runtime_error
{
public:
    explicit error(int code, const char *message = nullptr)
        : std::runtime_error(message ? message : lw_status_text(code)), code_(code)
    {
    }

    int code() const noexcept
    {
        return code_;
    }

private:
    int code_;
};

/* The code of a failure that is any exception but lw::error and std::bad_alloc. */
inline constexpr int exception_code = LW_EXCEPTION;

namespace detail
{

inline void check(lw_status status, const char *message = nullptr)
{
    if (status != LW_OK)
        throw error(status, message);
}

template <class T>
T *allocated(T *pointer)
{
    if (!pointer)
        throw std::bad_alloc();
    return pointer;
}

template <auto End>
struct ends_with {
    template <class T>
    void operator()(T *handle) const noexcept
    {
        (void)End(handle);
    }
};

template <class T, auto End>
using owner = std::unique_ptr<T, ends_with<End>>;

/* Objects. make gives the pointer that stands for one, free is its free function, and an instance
 * reaches the object from that pointer. */

/* The pointer's own bits are the object. */
template <class T>
class in_word
{
public:
    static constexpr lw_free_fn free = nullptr;

    static void *make(T object) noexcept
    {
        void *word = nullptr;
        if constexpr (!std::is_empty_v<T>)
            std::memcpy(&word, std::addressof(object), sizeof(T));
        return word;
    }

    explicit in_word(void *word) noexcept
    {
        std::memcpy(bytes_, &word, sizeof word);
    }

    T &operator*() noexcept
    {
        return *std::launder(reinterpret_cast<T *>(bytes_));
    }

private:
    alignas(void *) unsigned char bytes_[sizeof(void *)];
};

/* In a cell if it fits, and otherwise from new. */
template <class T>
class in_box
{
    static constexpr bool fits_cell =
        sizeof(T) <= LW_CELL_SIZE && alignof(T) <= alignof(std::max_align_t);

    static void destroy(void *box) noexcept
    {
        if constexpr (fits_cell) {
            static_cast<T *>(box)->~T();
            lw_cell_free(box);
        } else {
            delete static_cast<T *>(box);
        }
    }

public:
    static constexpr lw_free_fn free =
        fits_cell && std::is_trivially_destructible_v<T> ? lw_cell_free : destroy;

    template <class... Args>
    static void *make(Args &&...args)
    {
        if constexpr (fits_cell) {
            owner<void, lw_cell_free> cell(allocated(lw_cell_alloc()));
            ::new (cell.get()) T(std::forward<Args>(args)...);
            return cell.release();
        } else {
            return new T(std::forward<Args>(args)...);
        }
    }

    explicit in_box(void *box) noexcept : object_(static_cast<T *>(box))
    {
    }

    T &operator*() noexcept
    {
        return *object_;
    }

private:
    T *object_;
};

template <class T>
inline constexpr bool
    fits_word = std::is_trivially_copyable_v<T> &&std::is_copy_constructible_v<T> &&
                sizeof(T) <= sizeof(void *);

template <>
inline constexpr bool fits_word<void> = true;

template <class T, bool InWord = fits_word<std::decay_t<T>>>
using stored = std::conditional_t<InWord, in_word<std::decay_t<T>>, in_box<std::decay_t<T>>>;

/* Exceptions */

/* Visible, so that it has one address in a program of many shared objects. */
LW_API inline void free_exception(void *payload) noexcept
{
    delete static_cast<std::exception_ptr *>(payload);
}

/* In a handler: the exception as a failure. pthread_exit's unwinding is none, and goes on. */
[[gnu::cold]] inline lw_result caught()
{
    std::exception_ptr exception = std::current_exception();
    if (!exception)
        throw;
    auto fail = [&](int code, const char *message) {
        return lw_fail_with(code, message, new (std::nothrow) std::exception_ptr(exception),
                            free_exception);
    };
    try {
        throw;
    } catch (const error &thrown) {
        return fail(thrown.code(), thrown.what());
    } catch (const std::bad_alloc &thrown) {
        return fail(LW_NO_MEMORY, thrown.what());
    } catch (const std::exception &thrown) {
        return fail(exception_code, thrown.what());
    } catch (...) {
        return fail(exception_code, "an exception that is not a std::exception");
    }
}

template <class T, class Store = stored<T>>
lw_result success(T &&value)
{
    return lw_ok(Store::make(std::forward<T>(value)), Store::free);
}

/* What fn returns or throws. */
template <class F>
lw_result result_of(F &&fn)
{
    try {
        if constexpr (std::is_void_v<decltype(fn())>) {
            fn();
            return lw_ok(nullptr, nullptr);
        } else {
            return success(fn());
        }
    } catch (...) {
        return caught();
    }
}

inline lw_result failure(const std::exception_ptr &exception)
{
    return result_of([&] {
        if (!exception)
            throw error(LW_INVALID, "the exception_ptr is null");
        std::rethrow_exception(exception);
    });
}

/* For work that has no Later. An exception is logged, as a failure that nobody observed. */
template <class F>
void run_unobserved(F &&fn)
{
    static_assert(std::is_void_v<decltype(fn())>, "nothing would get this function's value");
    try {
        fn();
    } catch (...) {
        lw_unref(lw_settled(caught()));
    }
}

/* Each function that C calls has the Store of the user's function as its first template argument.
 * Traces and commands show that in place of the whole name. */

template <class Store>
void run(void *fn)
{
    run_unobserved(*Store(fn));
}

template <class Store>
lw_result task(void *fn)
{
    return result_of(*Store(fn));
}

/* For a C call that takes its argument only on LW_OK. */
template <class Store>
lw_status free_unless_taken(lw_status status, void *arg) noexcept
{
    lw_free_fn free_arg = Store::free;
    if (status != LW_OK && free_arg)
        free_arg(arg);
    return status;
}

/* Calls fn with the T that value stands for: as an rvalue if fn accepts one. */
template <class T, class Store = stored<T>, class F>
auto call_with(F &fn, [[maybe_unused]] void *value)
{
    if constexpr (std::is_void_v<T>) {
        return fn();
    } else {
        Store store(value);
        T &object = *store;
        if constexpr (std::is_invocable_v<F &, T &&>)
            return std::invoke(fn, std::move(object));
        else
            return std::invoke(fn, object);
    }
}

template <class T, class F>
using call_result = decltype(call_with<T>(std::declval<std::decay_t<F> &>(), nullptr));

template <class Store, class T>
lw_result map_value(void *value, void *fn)
{
    return result_of([&] { return call_with<T>(*Store(fn), value); });
}

template <class Store, class T>
lw_later *flat_map_value(void *value, void *fn)
{
    try {
        return call_with<T>(*Store(fn), value).release();
    } catch (...) {
        return lw_settled(caught());
    }
}

} // namespace detail

/* How a Later ended, without its value. It is lent, for the call that it is given to. */
class outcome
{
public:
    explicit outcome(lw_result lent) noexcept : raw_(lent)
    {
    }

    /* 0 on success. */
    int code() const noexcept
    {
        return raw_.error;
    }

    explicit operator bool() const noexcept
    {
        return !raw_.error;
    }

    const char *message() const noexcept
    {
        return lw_result_message(raw_);
    }

    /* On failure, throws what the task threw, or else lw::error. */
    void rethrow() const
    {
        if (!raw_.error)
            return;
        if (void *payload = lw_result_payload(raw_, detail::free_exception))
            std::rethrow_exception(*static_cast<std::exception_ptr *>(payload));
        throw error(raw_.error, message());
    }

    lw_result get() const noexcept
    {
        return raw_;
    }

private:
    lw_result raw_;
};

/* The same, with its value. */
template <class T>
class result : public outcome
{
public:
    using outcome::outcome;

    /* Moves the value out, or copies it if T is const. Throws as rethrow does. */
    std::remove_const_t<T> value() const
    {
        rethrow();
        if constexpr (!std::is_void_v<T>)
            return static_cast<T &&>(*detail::stored<T>(get().value));
    }
};

namespace detail
{

template <class Store, class T>
lw_result recover_failure(lw_result failure, void *fn)
{
    return result_of([&]() -> std::remove_const_t<T> { return (*Store(fn))(outcome(failure)); });
}

template <class Store, class T>
void end_chain(lw_result settled, void *fn)
{
    run_unobserved([&] { return (*Store(fn))(result<T>(settled)); });
}

} // namespace detail

} // namespace lw

#endif
