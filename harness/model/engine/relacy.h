/* Relacy, without the macros by which it takes over new, malloc and the memory orders. */
#ifndef HARNESS_MODEL_RELACY_H
#define HARNESS_MODEL_RELACY_H

#include <relacy/context.hpp>

#include <relacy/atomic.hpp>
#include <relacy/context_base_impl.hpp>
#include <relacy/stdlib/condition_variable.hpp>
#include <relacy/stdlib/event.hpp>
#include <relacy/stdlib/mutex.hpp>
#include <relacy/var.hpp>

#endif
