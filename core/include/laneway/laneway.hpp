/* Laneway for C++17 and later. It needs exceptions, and adds coroutines under C++20.
 *
 * Each call is the C call of the same name, with the same rules. Every handle has get(), for the
 * rest of the C interface. A call that takes a function moves or copies it, and throws if that
 * does, or std::bad_alloc if there is no memory to keep it. */
#ifndef LANEWAY_LANEWAY_HPP
#define LANEWAY_LANEWAY_HPP

#if __cplusplus < 201703L
#error "laneway.hpp needs C++17 or later; laneway.h serves older C++"
#endif

#include <laneway/cxx/context.hpp>
#include <laneway/cxx/group.hpp>
#include <laneway/cxx/lane.hpp>
#include <laneway/cxx/later.hpp>
#include <laneway/cxx/pipeline.hpp>
#include <laneway/cxx/runtime.hpp>
#include <laneway/cxx/scatter.hpp>

#if defined(__cpp_impl_coroutine) && __has_include(<coroutine>)
#define LW_HAS_COROUTINES 1
#include <laneway/cxx/coroutine.hpp>
#endif

#endif
