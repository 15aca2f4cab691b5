// A task whose name needs demangling, in a program that has the C++ runtime.
#include <memory>

extern "C" void gate_pass(void *gate);

namespace shop
{
template <class Item>
void fetch(void *gate)
{
    auto kept = std::make_shared<void *>(gate);
    gate_pass(*kept);
}

// The symbol that gcc 12 gives to the body of a coroutine shop::serve(int).
void serve(void *gate) __asm__("_ZN4shop5serveEPZNS_5serveEiE22_ZN4shop5serveEi.Frame.actor");
void serve(void *gate)
{
    auto kept = std::make_unique<void *>(gate);
    gate_pass(*kept);
}
} // namespace shop

extern "C" {
extern void (*const mangled_task)(void *);
void (*const mangled_task)(void *) = shop::fetch<int>;
extern void (*const coroutine_task)(void *);
void (*const coroutine_task)(void *) = shop::serve;
}
