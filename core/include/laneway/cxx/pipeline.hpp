/* Pipelines, whose items may change type at each stage. */
#ifndef LANEWAY_CXX_PIPELINE_HPP
#define LANEWAY_CXX_PIPELINE_HPP

#include <laneway/cxx/later.hpp>

#include <array>
#include <optional>

namespace lw
{

template <class F>
struct stage {
    lane on;
    F fn;
    bool is_in_order;
};

/* A stage whose one function object is called for several items at once. */
template <class F>
stage<std::decay_t<F>> side_by_side(const lane &on, F &&fn)
{
    return {on, std::forward<F>(fn), false};
}

/* A stage that sees one item at a time, in the source's order. */
template <class F>
stage<std::decay_t<F>> in_order(const lane &on, F &&fn)
{
    return {on, std::forward<F>(fn), true};
}

namespace detail
{

/* Functions is a tuple: the source's, and then each stage's. A source's items are boxed even if
 * they are small, since a null value would end the pipeline. Named is only for traces and commands.
 */

template <class Named, class Functions>
lw_result pull_item(void *functions)
{
    try {
        auto item = std::get<0>(*in_box<Functions>(functions))();
        using type = typename decltype(item)::value_type;
        return item ? success<type, in_box<type>>(std::move(*item)) : lw_ok(nullptr, nullptr);
    } catch (...) {
        return caught();
    }
}

template <class Named, class Functions, size_t Index, class Item>
lw_result run_stage(void *item, void *functions)
{
    using store = stored<Item, (Index > 1 && fits_word<Item>)>;
    auto &fn = std::get<Index>(*in_box<Functions>(functions));
    return result_of([&] { return call_with<Item, store>(fn, item); });
}

template <class Functions, size_t Index, class Item>
void fill_stages([[maybe_unused]] lw_stage *stages)
{
    if constexpr (Index < std::tuple_size_v<Functions>) {
        using function = std::tuple_element_t<Index, Functions>;
        stages[Index - 1].fn = run_stage<in_box<function>, Functions, Index, Item>;
        using next_item = call_result<Item, function>;
        fill_stages<Functions, Index + 1, next_item>(stages);
    }
}

} // namespace detail

/* next() gives a std::optional, and an empty one ends the pipeline. Each stage gets what the one
 * before returned. */
template <class Next, class... F>
later<void> pipeline(const lane &on, size_t window, Next &&next, stage<F>... stages)
{
    using functions = std::tuple<std::decay_t<Next>, F...>;
    using store = detail::in_box<functions>;
    std::array<lw_stage, sizeof...(F)> table{{{stages.on.get(), nullptr, stages.is_in_order}...}};
    detail::fill_stages<functions, 1, typename detail::call_result<void, Next>::value_type>(
        table.data());
    void *arg = store::make(std::forward<Next>(next), std::move(stages.fn)...);
    return later<void>(lw_pipeline(on.get(),
                                   detail::pull_item<detail::in_box<std::decay_t<Next>>, functions>,
                                   table.data(), table.size(), window, arg, store::free));
}

} // namespace lw

#endif
