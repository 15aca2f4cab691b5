/* The program that `harness model` becomes once it has compiled a queue. */
#ifndef HARNESS_MODEL_RUNNER_H
#define HARNESS_MODEL_RUNNER_H

#include "engine/engine.h"

#include <string>

namespace model
{

enum Status { passed = 0, faulty = 1, unusable = 2 };

struct Request {
    const char *command; /* what the user typed, up to the options that say what to run */
    uint64_t seed;       /* of the one execution to run; 0 for a search */
    uint64_t executions, duration_ns;
    bool weaken;
    int line; /* the only one to weaken; 0 for all */
};

/* What a search found. */
struct Finding {
    End end = End::passed;
    std::string failure;
    uint64_t seed = 0, steps = 0; /* of the last execution */
    uint64_t left_out = 0;        /* as too large */
};

/* search.cpp */
/* Runs seeds first to last, up to a failure or the deadline. */
Finding search(uint64_t first, uint64_t last, uint64_t deadline);
/* Looks a little further for a shorter execution that fails, prints it and returns it. */
Finding show_shortest(Finding finding);

/* weaken.cpp */
Status weaken(const Request &request, uint64_t deadline);

} // namespace model

#endif
