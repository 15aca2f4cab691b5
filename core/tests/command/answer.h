/* A sink that keeps what a command says. */
#ifndef LW_TESTS_COMMAND_ANSWER_H
#define LW_TESTS_COMMAND_ANSWER_H

#include "support.h"

/* Read text only once ends is 1, or after a failure. */
struct answer {
    char text[65536];
    unsigned lines;
    counter ends;
};

void answer_line(const char *line, void *arg);
void answer_end(void *answer);

/* Clears *answer first. */
lw_status ask(lw_runtime *runtime, const char *line, lw_permission permission,
              struct answer *answer);
void wait_for_end(struct answer *answer);

#define assert_says(text, part) check_says(text, part, __FILE__, __LINE__)
void check_says(const char *text, const char *part, const char *file, int line);

#endif
