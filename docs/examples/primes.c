#include <laneway/laneway.h>

#include <errno.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>

struct request {
    struct sockaddr_in client;
    unsigned long limit, patience_ms, primes;
};

static lw_runtime *runtime;
static int server;

static void require(bool holds, const char *complaint)
{
    if (!holds) {
        fprintf(stderr, "primes: %s\n", complaint);
        exit(EXIT_FAILURE);
    }
}

static void *copy_of(const void *object, size_t size)
{
    void *copy = malloc(size);
    require(copy != NULL, "out of memory");
    return memcpy(copy, object, size);
}

static void open_socket(const char *port)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)strtoul(port, NULL, 10)),
                                  .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    server = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0);
    require(bind(server, (struct sockaddr *)&address, size) == 0 &&
                getsockname(server, (struct sockaddr *)&address, &size) == 0,
            "cannot listen on that port");
    fprintf(stderr, "listening on port %u\n", ntohs(address.sin_port));
}

static void send_line(const char *text, void *client)
{
    char line[1024];
    int length = snprintf(line, sizeof line, "%.1000s\n", text);
    sendto(server, line, (size_t)length, 0, client, sizeof(struct sockaddr_in));
}

static bool is_prime(unsigned long number)
{
    for (unsigned long factor = 2; factor <= number / factor; factor++)
        if (number % factor == 0)
            return false;
    return true;
}

static lw_result count_primes(void *arg)
{
    struct request *request = arg;
    for (unsigned long number = 2; number < request->limit; number++) {
        if (lw_cancelled())
            return lw_fail(LW_CANCELLED, NULL);
        request->primes += is_prime(number);
    }
    return lw_ok(request, NULL); /* returning the argument hands it to the Later */
}

static void answer(lw_result result, void *client)
{
    const struct request *request = result.value;
    char text[256];
    if (result.error)
        snprintf(text, sizeof text, "error: %s", lw_result_message(result));
    else
        snprintf(text, sizeof text, "%lu primes below %lu", request->primes, request->limit);
    send_line(text, client);
}

enum { STRANDS = 256 };
static lw_lane *strands[STRANDS];

static lw_lane *strand_of(const struct sockaddr_in *client)
{
    lw_lane **strand = &strands[ntohs(client->sin_port) % STRANDS];
    if (!*strand)
        *strand = lw_strand_new(lw_lane_get(runtime, "compute"), 1);
    return *strand; /* if this is NULL, the submit fails and the client is told */
}

static lw_result write_journal(void *value, void *journal)
{
    struct request *request = value;
    if (fprintf(journal, "%lu %lu\n", request->limit, request->primes) < 0 || fflush(journal) != 0)
        return lw_fail(errno, "cannot write the journal");
    return lw_ok(request, NULL); /* returning the input passes it on */
}

static lw_later *start_job(struct request *request)
{
    lw_later *counted = lw_submit(strand_of(&request->client), LW_NORMAL, count_primes,
                                  copy_of(request, sizeof *request), free);
    return lw_map(counted, lw_lane_get(runtime, "journal"), write_journal, stdout, NULL);
}

static void begin(struct request *request)
{
    const char *label = request->limit < 1000000 ? "small" : "large";
    lw_context *context = lw_context_new(label, request->limit, NULL, NULL);
    lw_context *before = lw_context_swap(context);

    uint64_t patience = request->patience_ms ? LW_MS(request->patience_ms) : LW_SECONDS(1);
    lw_finally(lw_timeout(start_job(request), patience), lw_lane_get(runtime, "main"), answer,
               copy_of(&request->client, sizeof request->client), free);

    lw_context_swap(before);
    lw_context_unref(context); /* the work keeps it alive */
}

static void handle_text(const char *text, struct sockaddr_in *client)
{
    void *copy = copy_of(client, sizeof *client);
    if (lw_command(runtime, text, LW_PERMISSION_USE, send_line, copy, free) != LW_OK)
        free(copy); /* a call that returns a status takes its argument only on LW_OK */
}

static void receive(void)
{
    struct request request = {0};
    socklen_t size = sizeof request.client;
    char text[128] = "", *rest;
    if (recvfrom(server, text, sizeof text - 1, 0, (struct sockaddr *)&request.client, &size) < 0)
        return;
    request.limit = strtoul(text, &rest, 10);
    request.patience_ms = strtoul(rest, NULL, 10);
    if (rest == text)
        handle_text(text, &request.client);
    else
        begin(&request);
}

/* Returns when stop, a descriptor or -1, is readable. */
static void serve(int stop)
{
    struct pollfd watched[] = {
        {server, POLLIN, 0}, {lw_main_fd(runtime), POLLIN, 0}, {stop, POLLIN, 0}};
    require(watched[1].fd >= 0 && lw_main_bind(runtime) == LW_OK, "cannot serve the main lane");
    while (!watched[2].revents) {
        if (poll(watched, 3, -1) < 0)
            continue;
        if (watched[0].revents)
            receive();
        if (watched[1].revents)
            lw_main_drain(runtime);
    }
}

static void open_runtime(void)
{
    lw_error error;
    lw_config *config = lw_config_load("primes.yml", &error);
    runtime = config ? lw_open(config, &error) : NULL;
    lw_config_free(config);
    require(runtime != NULL, error.message);
}

int main(int argc, char **argv)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    int stop = signalfd(-1, &signals, 0);
    require(stop >= 0, "cannot watch for signals");

    open_runtime();
    open_socket(argc > 1 ? argv[1] : "7070");
    serve(stop);

    fprintf(stderr, "stopping\n");
    for (size_t i = 0; i < STRANDS; i++)
        lw_strand_close(strands[i]); /* its work goes on */
    lw_status status = lw_close(runtime);
    require(status == LW_OK, lw_status_text(status));
    return EXIT_SUCCESS;
}
