/* Tells ThreadSanitizer about a FIFO's hand-overs, in a program that has it when we do not. */
#ifndef LW_REGISTRY_ANNOTATED_H
#define LW_REGISTRY_ANNOTATED_H

#include <laneway/registry.h>

/* In any other program it does nothing. False without memory, with *fifo as it was. */
bool lw_fifo_annotate(lw_fifo *fifo);

#endif
