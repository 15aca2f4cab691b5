/* The service's client. It finds the service's capacity by keeping it just busy, and then offers a
 * multiple of that, whatever comes back. It checks each reply's order and value, but no rate. */
#include "service.h"

#include <inttypes.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

/* Work comes in units of a quarter of a millisecond. Nine uneven requests in ten are short. */
enum { UNIT_NS = 250000, MEAN_UNITS = 8, SHORT_UNITS = 4, LONG_UNITS = 44 };
enum { TIMEOUT_MS = 50, PATIENT_MS = 600000, MOST_AT_ONCE = 64, SEED = 1 };
enum { KEPT_BUSY_BY = 8, CAPACITY_TRIES = 3 };

struct line {
    int socket;
    uint32_t sent, answered, last_success; /* ids count from 1 */
    struct {
        uint64_t due;
        unsigned units;
    } asked[MOST_UNANSWERED];
    struct reply input[MOST_AT_ONCE];
    size_t received; /* bytes of input */
};

/* Successes count only if they reach the client within their timeout, and before the end. */
struct tally {
    uint64_t end, sent, successes, units, late, timed_out;
};

static struct client *client;
static struct line *lines;
static struct tally tally;
static int replies; /* an epoll set */
static uint64_t unanswered, rounds_in_a_unit, hash_after[LONG_UNITS + 1];

static void calibrate(void)
{
    uint64_t least = LW_FOREVER;
    for (int i = 0; i < 20; i++) {
        uint64_t began = lw_now();
        volatile uint64_t hash = hash_of(began, 100000);
        (void)hash;
        uint64_t took = lw_now() - began;
        least = took < least ? took : least;
    }
    rounds_in_a_unit = UINT64_C(100000) * UNIT_NS / least + 1;
    hash_after[0] = SEED;
    for (int units = 1; units <= LONG_UNITS; units++)
        hash_after[units] = hash_of(hash_after[units - 1], rounds_in_a_unit);
}

static struct request next_request(struct line *line, uint32_t timeout_ms)
{
    unsigned units = !client->is_uneven ? MEAN_UNITS : random() % 10 ? SHORT_UNITS : LONG_UNITS;
    uint32_t id = ++line->sent;
    line->asked[id % MOST_UNANSWERED].due = lw_deadline(LW_MS(timeout_ms));
    line->asked[id % MOST_UNANSWERED].units = units;
    client->sent++, tally.sent++, unanswered++;
    uint64_t rounds = units * rounds_in_a_unit, more = client->is_chained ? rounds / 2 : 0;
    return (struct request){id, timeout_ms, SEED, rounds - more, more};
}

static void transmit(const struct line *line, const struct request *requests, size_t count)
{
    size_t size = count * sizeof *requests;
    require(send(line->socket, requests, size, MSG_NOSIGNAL) == (ssize_t)size, "send");
}

/* Sends fewer rather than pass the service's limit, so that it never blocks. */
static void ask(struct line *line, uint64_t wanted, uint32_t timeout_ms)
{
    struct request requests[MOST_AT_ONCE];
    size_t count = 0;
    while (count < wanted && count < MOST_AT_ONCE && line->sent - line->answered < MOST_UNANSWERED)
        requests[count++] = next_request(line, timeout_ms);
    transmit(line, requests, count);
}

static void check(struct line *line, const struct reply *reply)
{
    require(reply->id == ++line->answered && reply->id <= line->sent, "a reply out of order");
    unanswered--;
    if (reply->error) {
        require(reply->error == LW_REJECTED || reply->error == LW_TIMED_OUT, "a strange error");
        ++*(reply->error == LW_REJECTED ? &client->rejected : &tally.timed_out);
        return;
    }
    unsigned units = line->asked[reply->id % MOST_UNANSWERED].units;
    require(reply->hash == hash_after[units], "a wrong hash");
    require(line->last_success <= reply->previous_id && reply->previous_id < reply->id,
            "requests ran out of order");
    line->last_success = reply->id;
    uint64_t now = lw_now();
    if (now > line->asked[reply->id % MOST_UNANSWERED].due) {
        tally.late++;
    } else if (now <= tally.end) {
        tally.successes++;
        tally.units += units;
    }
}

static void take_replies(int wait_ms)
{
    struct epoll_event ready[MOST_AT_ONCE];
    int count = epoll_wait(replies, ready, MOST_AT_ONCE, wait_ms);
    for (int i = 0; i < count; i++) {
        struct line *line = ready[i].data.ptr;
        ssize_t got = recv(line->socket, (char *)line->input + line->received,
                           sizeof line->input - line->received, 0);
        require(got > 0, "recv");
        line->received += (size_t)got;
        size_t whole = line->received / sizeof(struct reply);
        for (size_t j = 0; j < whole; j++)
            check(line, &line->input[j]);
        line->received %= sizeof(struct reply);
        memmove(line->input, line->input + whole, line->received);
    }
}

static void take_all_replies(void)
{
    while (unanswered)
        take_replies(-1);
}

/* The request behind an endless one has to wait until that has timed out and stopped. */
static void check_a_timeout(void)
{
    tally = (struct tally){.end = LW_FOREVER};
    struct request pair[2];
    pair[0] = next_request(lines, TIMEOUT_MS);
    pair[0].rounds = UINT64_MAX;
    pair[1] = next_request(lines, PATIENT_MS);
    transmit(lines, pair, 2);
    take_all_replies();
    require(tally.timed_out == 1 && lines->last_success == 2, "one timeout, and then a success");
}

/* In units a second: the best of a few tries, since a disturbance can only lower it. */
static double find_capacity(void)
{
    double seconds = client->seconds / CAPACITY_TRIES;
    uint64_t most = 0;
    for (int i = 0; i < CAPACITY_TRIES; i++) {
        tally = (struct tally){.end = lw_deadline(LW_SECONDS(seconds))};
        for (; lw_now() < tally.end; take_replies(1))
            while (unanswered < KEPT_BUSY_BY)
                ask(&lines[client->sent % client->connections], 1, PATIENT_MS);
        take_all_replies();
        most = tally.units > most ? tally.units : most;
    }
    return (double)most / seconds;
}

/* Each millisecond, all that has fallen due goes down one connection, chosen at random. */
static void overload(double a_second)
{
    uint64_t began = lw_now();
    tally = (struct tally){.end = began + LW_SECONDS(client->seconds)};
    for (uint64_t now; (now = lw_now()) < tally.end; usleep(1000)) {
        uint64_t due = (uint64_t)(a_second * (double)(now - began) / 1e9);
        if (due > tally.sent)
            ask(&lines[random() % client->connections], due - tally.sent, TIMEOUT_MS);
        take_replies(0);
    }
    take_all_replies();
}

static void connect_line(struct line *line)
{
    line->socket = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct epoll_event event = {EPOLLIN, {.ptr = line}};
    require(line->socket >= 0 &&
                setsockopt(line->socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0 &&
                connect(line->socket, (struct sockaddr *)&client->server, sizeof client->server) ==
                    0 &&
                epoll_ctl(replies, EPOLL_CTL_ADD, line->socket, &event) == 0,
            "connecting");
}

void *run_client(void *arg)
{
    client = arg;
    lines = allocate(client->connections * sizeof *lines);
    replies = epoll_create1(EPOLL_CLOEXEC);
    for (unsigned i = 0; i < client->connections; i++)
        connect_line(&lines[i]);
    calibrate();
    check_a_timeout();

    /* In requests of the mean length. Successes count by their length too, so that favouring short
     * requests gains nothing. */
    double capacity = find_capacity() / MEAN_UNITS, possible = capacity * client->seconds;
    overload(client->load * capacity);
    printf("capacity %.0f a second; offered %.1fx; %" PRIu64 " in time, %" PRIu64 " late, %" PRIu64
           " timed out, %" PRIu64 " rejected; %.1f%% of capacity\n",
           capacity, (double)tally.sent / possible, tally.successes, tally.late, tally.timed_out,
           client->rejected, 100 * (double)tally.units / MEAN_UNITS / possible);

    for (unsigned i = 0; i < client->connections; i++)
        close(lines[i].socket);
    close(replies);
    free(lines);
    return NULL;
}
