/* What the service and its client share. */
#ifndef SERVICE_H
#define SERVICE_H

#include <laneway/laneway.h>

#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_UNANSWERED = 1024 }; /* on one connection; past it, the service stops reading */

/* Asks for seed to be hashed so many times in its connection's order, and then so many more. */
struct request {
    uint32_t id, timeout_ms;
    uint64_t seed, rounds, more_rounds;
};

struct reply {
    uint32_t id;
    int32_t error;
    uint64_t hash;
    uint64_t previous_id; /* of the request that ran before it on its connection */
};

struct client {
    struct sockaddr_in server;
    double load; /* as a multiple of the service's capacity */
    double seconds;
    unsigned connections;
    bool is_uneven, is_chained;
    uint64_t sent, rejected; /* counted by the client */
};

/* A thread, given a client: loads the service, checks every reply, and prints what succeeded. */
void *run_client(void *arg);

/* A timeout cancels a task, but only the task can stop early. */
static inline uint64_t hash_of(uint64_t seed, uint64_t rounds)
{
    for (uint64_t round = 0; round < rounds && (round % 4096 || !lw_cancelled()); round++)
        seed = (seed ^ seed >> 29) * 0xbf58476d1ce4e5b9 + 1;
    return seed;
}

static inline void require(bool condition, const char *what)
{
    if (condition)
        return;
    fprintf(stderr, "service: failed: %s\n", what);
    exit(EXIT_FAILURE);
}

static inline void *allocate(size_t size)
{
    void *memory = calloc(1, size);
    require(memory != NULL, "out of memory");
    return memory;
}

#endif
