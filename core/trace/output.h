/* A trace's text on its way to the file. */
#ifndef LW_TRACE_OUTPUT_H
#define LW_TRACE_OUTPUT_H

#include <laneway/atomics.h>

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum { LW_LONGEST_EVENT = 8192, LW_OUTPUT_SIZE = 1 << 16 };

struct lw_output {
    FILE *file;
    int fd;          /* negative if the stream has none */
    bool is_regular; /* so it takes what it is given without a reader */
    LW_ATOMIC(uint32_t) is_ending;
    LW_ATOMIC(int) error; /* the first errno; ETIMEDOUT if an ending trace gave up waiting */
    char *end;
    char text[LW_OUTPUT_SIZE];
};

/* Of zeroed memory. It flushes what the stream holds. */
void lw_output_open(struct lw_output *output, FILE *file);
/* After an error this discards the text. */
void lw_output_flush(struct lw_output *output);
/* Flushes, and leaves the stream ready for its owner. */
void lw_output_close(struct lw_output *output);

/* Where to write up to LW_LONGEST_EVENT bytes. Then move output->end. */
static inline char *lw_output_room(struct lw_output *output)
{
    if (output->end > output->text + (LW_OUTPUT_SIZE - LW_LONGEST_EVENT))
        lw_output_flush(output);
    return output->end;
}

#endif
