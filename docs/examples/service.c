/* service [LOAD [even|uneven|chained [SECONDS [CONNECTIONS [TRACE]]]]]: an epoll service on the
 * default configuration. Each connection has a strand of "compute", so its requests run in order,
 * each under its own timeout. What cannot be done in time is answered with an error, and costs
 * little.
 *
 * It listens on the loopback interface, and brings a client that offers LOAD times its capacity.
 * Given the name of a TRACE, it records its tasks there. */
#include "service.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

/* A request may time out before the one ahead of it, so each has a place kept for its reply. */
struct place {
    struct connection *connection;
    bool is_ready;
    struct reply reply;
};

/* Only the strand's tasks touch last_id, and only the loop's thread touches the rest. */
struct connection {
    lw_lane *strand;
    uint32_t last_id;

    int socket; /* -1 once it has broken */
    bool input_ended;
    uint32_t awaited_events;
    struct request input[64];
    size_t received; /* bytes of input */
    struct place places[MOST_UNANSWERED];
    size_t begun, ended; /* requests given a place, and replies moved from there to output */
    struct reply output[MOST_UNANSWERED];
    size_t unsent; /* bytes of output */
};

struct job {
    struct connection *connection;
    struct request request;
    struct reply reply;
};

static lw_lane *compute_lane, *main_lane;
static int events;
static unsigned connections_ended;

static lw_result hash_in_order(void *arg) /* on the strand */
{
    struct job *job = arg;
    job->reply.previous_id = job->connection->last_id;
    job->reply.hash = hash_of(job->request.seed, job->request.rounds);
    job->connection->last_id = job->request.id;
    return lw_ok(job, NULL);
}

static lw_result hash_more(void *value, void *unused) /* on compute */
{
    (void)unused;
    struct job *job = value;
    job->reply.hash = hash_of(job->reply.hash, job->request.more_rounds);
    return lw_ok(job, NULL);
}

static void plan_next_step(struct connection *connection);

static void answer(lw_result result, void *arg) /* on the loop */
{
    struct place *place = arg;
    if (!result.error)
        place->reply = ((struct job *)result.value)->reply;
    place->reply.error = result.error;
    place->is_ready = true;

    struct connection *connection = place->connection;
    while ((place = &connection->places[connection->ended % MOST_UNANSWERED])->is_ready) {
        memcpy((char *)connection->output + connection->unsent, &place->reply, sizeof place->reply);
        connection->unsent += sizeof place->reply;
        connection->ended++;
        place->is_ready = false;
    }
    plan_next_step(connection);
}

/* A full lane or strand fails the Later with LW_REJECTED, which is answered like any error. */
static void begin(struct connection *connection, struct request request, uint64_t arrived)
{
    struct place *place = &connection->places[connection->begun++ % MOST_UNANSWERED];
    *place = (struct place){connection, false, {.id = request.id}};
    struct job *job = allocate(sizeof *job);
    *job = (struct job){connection, request, place->reply};

    lw_later *later = lw_submit(connection->strand, LW_NORMAL, hash_in_order, job, free);
    if (request.more_rounds)
        later = lw_map(later, compute_lane, hash_more, NULL, NULL);
    later = lw_timeout_at(later, arrived + LW_MS(request.timeout_ms));
    lw_finally(later, main_lane, answer, place, NULL);
}

/* How many more requests it has room to answer. */
static size_t room(const struct connection *connection)
{
    size_t unsent = (connection->unsent + sizeof(struct reply) - 1) / sizeof(struct reply);
    return MOST_UNANSWERED - (connection->begun - connection->ended) - unsent;
}

static void take_requests(struct connection *connection)
{
    size_t most = room(connection) * sizeof(struct request);
    most = most < sizeof connection->input ? most : sizeof connection->input;
    ssize_t got = recv(connection->socket, (char *)connection->input + connection->received,
                       most - connection->received, 0);
    if (got <= 0) {
        connection->input_ended = got == 0 || errno != EAGAIN;
        return;
    }
    connection->received += (size_t)got;
    size_t count = connection->received / sizeof(struct request);
    uint64_t now = lw_now();
    for (size_t i = 0; i < count; i++)
        begin(connection, connection->input[i], now);
    connection->received %= sizeof(struct request);
    memmove(connection->input, connection->input + count, connection->received);
}

static bool send_replies(struct connection *connection)
{
    ssize_t sent = send(connection->socket, connection->output, connection->unsent, MSG_NOSIGNAL);
    if (sent < 0)
        return errno == EAGAIN;
    connection->unsent -= (size_t)sent;
    memmove(connection->output, (char *)connection->output + sent, connection->unsent);
    return true;
}

static void hang_up(struct connection *connection)
{
    close(connection->socket);
    connection->socket = -1;
}

static void free_connection(lw_result idle, void *arg) /* on the loop */
{
    (void)idle;
    struct connection *connection = arg;
    lw_strand_close(connection->strand);
    free(connection);
    connections_ended++;
}

static void plan_next_step(struct connection *connection)
{
    bool all_answered = connection->begun == connection->ended;
    if (connection->socket >= 0 && connection->input_ended && all_answered && !connection->unsent)
        hang_up(connection);
    if (connection->socket < 0) {
        if (all_answered) /* a task that has timed out may still be using the connection */
            lw_finally(lw_lane_idle(connection->strand), main_lane, free_connection, connection,
                       NULL);
        return;
    }
    uint32_t wanted = (!connection->input_ended && room(connection) ? EPOLLIN : 0) |
                      (connection->unsent ? EPOLLOUT : 0);
    struct epoll_event event = {wanted, {.ptr = connection}};
    if (wanted != connection->awaited_events)
        require(epoll_ctl(events, EPOLL_CTL_MOD, connection->socket, &event) == 0, "epoll_ctl");
    connection->awaited_events = wanted;
}

static void serve(struct connection *connection, uint32_t ready)
{
    if (ready & (EPOLLERR | EPOLLHUP) || (ready & EPOLLOUT && !send_replies(connection)))
        hang_up(connection);
    else if (ready & EPOLLIN)
        take_requests(connection);
    plan_next_step(connection);
}

static void watch(int descriptor, void *owner)
{
    struct epoll_event event = {EPOLLIN, {.ptr = owner}};
    require(epoll_ctl(events, EPOLL_CTL_ADD, descriptor, &event) == 0, "epoll_ctl");
}

static void accept_connection(int listener)
{
    int accepted = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (accepted < 0)
        return;
    struct connection *connection = allocate(sizeof *connection);
    connection->socket = accepted;
    connection->awaited_events = EPOLLIN;
    connection->strand = lw_strand_new(compute_lane, 1);
    require(connection->strand != NULL, "out of memory");
    watch(accepted, connection);
} // NOLINT(clang-analyzer-unix.Malloc): the epoll set holds it

/* One event at a time, since handling one may free the owner of another. */
static void run_loop(lw_runtime *runtime, int listener, unsigned connections)
{
    watch(listener, &listener);
    watch(lw_main_fd(runtime), runtime);
    while (connections_ended < connections) {
        struct epoll_event event;
        if (epoll_wait(events, &event, 1, -1) != 1)
            continue;
        if (event.data.ptr == runtime)
            lw_main_drain(runtime);
        else if (event.data.ptr == &listener)
            accept_connection(listener);
        else
            serve(event.data.ptr, event.events);
    }
}

static int listen_on_loopback(struct sockaddr_in *address)
{
    *address = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof *address;
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    require(listener >= 0 &&
                setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0 &&
                bind(listener, (struct sockaddr *)address, size) == 0 &&
                getsockname(listener, (struct sockaddr *)address, &size) == 0 &&
                listen(listener, SOMAXCONN) == 0,
            "listening");
    return listener;
}

static struct client client_from(int argc, char **argv)
{
    const char *shape = argc > 2 ? argv[2] : "even";
    struct client client = {.load = argc > 1 ? strtod(argv[1], NULL) : 2,
                            .is_uneven = strcmp(shape, "uneven") == 0,
                            .is_chained = strcmp(shape, "chained") == 0,
                            .seconds = argc > 3 ? strtod(argv[3], NULL) : 1,
                            .connections = argc > 4 ? (unsigned)strtoul(argv[4], NULL, 10) : 16};
    require(client.load > 0 && client.seconds > 0 && client.connections > 0 &&
                (client.is_uneven || client.is_chained || strcmp(shape, "even") == 0),
            "usage: service [LOAD [even|uneven|chained [SECONDS [CONNECTIONS [TRACE]]]]]");
    return client;
}

int main(int argc, char **argv)
{
    struct client client = client_from(argc, argv);
    lw_error error;
    lw_runtime *runtime = lw_open(NULL, &error);
    require(runtime != NULL, error.message);
    require(lw_main_bind(runtime) == LW_OK, "binding the main thread");
    compute_lane = lw_lane_get(runtime, "compute");
    main_lane = lw_lane_get(runtime, "main");
    events = epoll_create1(EPOLL_CLOEXEC);
    require(events >= 0, "epoll_create1");
    int listener = listen_on_loopback(&client.server);

    FILE *trace = argc > 5 ? fopen(argv[5], "w") : NULL;
    require(argc <= 5 || (trace && lw_trace_start(runtime, trace) == LW_OK), "starting the trace");

    pthread_t thread;
    require(pthread_create(&thread, NULL, run_client, &client) == 0, "starting the client");
    run_loop(runtime, listener, client.connections);
    pthread_join(thread, NULL);
    close(listener);
    close(events);

    lw_lane_metrics counted;
    require(lw_shutdown(runtime) == LW_OK, "shutting down");
    require(!trace || (lw_trace_stop(runtime) == LW_OK && fclose(trace) == 0), "writing the trace");
    require(
        lw_lane_read_metrics(compute_lane, &counted) == LW_OK && counted.pending == 0 &&
            counted.rejected == client.rejected &&
            (client.is_chained ? counted.offered > client.sent : counted.offered == client.sent),
        "the lane's counts differ from the client's");
    require(lw_close(runtime) == LW_OK, "closing");
    return EXIT_SUCCESS;
}
