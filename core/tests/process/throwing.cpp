#include <stdexcept>

extern "C" void throw_exception()
{
    throw std::runtime_error("from users' code");
}

extern "C" bool catches(void (*body)())
{
    try {
        body();
    } catch (const std::runtime_error &) {
        return true;
    }
    return false;
}
