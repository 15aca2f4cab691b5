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
} // namespace shop

extern "C" {
extern void (*const mangled_task)(void *);
void (*const mangled_task)(void *) = shop::fetch<int>;
}
