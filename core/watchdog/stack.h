/* Names and stacks of this process's threads, read without disturbing them. */
#ifndef LW_WATCHDOG_STACK_H
#define LW_WATCHDOG_STACK_H

#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

/* The code that is mapped at this moment. One thread at a time may use it. */
struct lw_symbols;

/* NULL if symbols cannot be read. The other calls accept NULL, and then print less. */
struct lw_symbols *lw_symbols_open(void);
void lw_symbols_close(struct lw_symbols *symbols);

/* The name of the function at address, or else the address. */
void lw_symbols_print_function(struct lw_symbols *symbols, uintptr_t address, FILE *out);

/* names.c: a symbol as its source has it, so far as the program can demangle it. */
void lw_symbol_print(const char *symbol, FILE *out);

/* The frames of a thread that is blocked in the kernel, or why there are none. Each line starts
 * with a newline. */
void lw_symbols_print_stack(struct lw_symbols *symbols, pid_t thread, FILE *out);

#endif
