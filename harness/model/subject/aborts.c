/* The ways in which code gives up, each of which is a fault with a trace. */
#include "stand_in.h"

#include <stdlib.h>

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

void abort(void)
{
    model_fault(CALLER, "abort was called");
}

void exit(int status)
{
    model_fault(CALLER, "exit(%d) was called", status);
}

void __assert_fail(const char *text, const char *file, unsigned line, const char *function);
void __assert_fail(const char *text, const char *file, unsigned line, const char *function)
{
    (void)function;
    model_fail(file, (int)line, text);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
