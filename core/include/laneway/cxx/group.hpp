/* Groups. */
#ifndef LANEWAY_CXX_GROUP_HPP
#define LANEWAY_CXX_GROUP_HPP

#include <laneway/cxx/later.hpp>

namespace lw
{

/* Names a group, and owns nothing. Members capture one by value, to post more members. */
class group_ref
{
public:
    explicit group_ref(lw_group *raw) noexcept : raw_(raw)
    {
    }

    /* As lane::post, but if fn throws, the group fails with that. */
    template <class F>
    [[nodiscard]] lw_status post(F &&fn) const
    {
        static_assert(std::is_void_v<detail::call_result<void, F>>,
                      "nothing would get a member's value; to wait for a later, add it");
        using store = detail::stored<F>;
        void *arg = store::make(std::forward<F>(fn));
        return detail::free_unless_taken<store>(
            lw_group_post(raw_, detail::task<store>, arg, store::free), arg);
    }

    /* Consumes member only on LW_OK. */
    template <class T>
    [[nodiscard]] lw_status add(later<T> &&member) const
    {
        return add(member);
    }

    template <class T>
    [[nodiscard]] lw_status add(later<T> &member) const
    {
        lw_status status = lw_group_add(raw_, member.get());
        if (status == LW_OK)
            member.release();
        return status;
    }

    void cancel() const
    {
        lw_group_cancel(raw_);
    }

    lw_group *get() const noexcept
    {
        return raw_;
    }

private:
    lw_group *raw_;
};

class group : public group_ref
{
public:
    explicit group(const lane &on, lw_priority priority = LW_NORMAL)
        : group_ref(lw_group_new(on.get(), priority))
    {
        if (!on.get() || priority < LW_IDLE || priority > LW_CRITICAL)
            throw error(LW_INVALID, "a group needs a lane and a priority");
        detail::allocated(get());
    }

    group(const group &) = delete;
    group &operator=(const group &) = delete;

    /* A group that is left open, as by an exception, is cancelled. Its members may be borrowing
     * from the scope, so this waits for those that are running. */
    ~group()
    {
        if (!is_closed_)
            lw_group_abandon(get());
    }

    group_ref ref() const noexcept
    {
        return *this;
    }

    /* From here on only members may post, add or cancel. */
    later<void> close()
    {
        return later<void>(lw_group_close(std::exchange(is_closed_, true) ? nullptr : get()));
    }

private:
    bool is_closed_ = false;
};

} // namespace lw

#endif
