/* primes [PORT]: the tutorial's server, in C++17. Run it in the folder that holds primes.yml. */
#include <laneway/laneway.hpp>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <netinet/in.h>
#include <poll.h>
#include <sys/signalfd.h>

using namespace std::literals;

static void require(bool holds, const char *complaint)
{
    if (!holds)
        throw std::runtime_error(complaint);
}

struct peer {
    int socket;
    sockaddr_in address;

    void send_line(std::string text) const
    {
        text += '\n';
        sendto(socket, text.data(), text.size(), 0, reinterpret_cast<const sockaddr *>(&address),
               sizeof address);
    }
};

static bool is_prime(unsigned long number)
{
    for (unsigned long factor = 2; factor <= number / factor; factor++)
        if (number % factor == 0)
            return false;
    return true;
}

static unsigned long count_primes(unsigned long limit)
{
    unsigned long primes = 0;
    for (unsigned long number = 2; number < limit; number++) {
        if (lw_cancelled())
            throw lw::error(LW_CANCELLED);
        primes += is_prime(number);
    }
    return primes;
}

/* Returns the reply. */
static std::string write_journal(unsigned long limit, unsigned long primes)
{
    require(std::printf("%lu %lu\n", limit, primes) >= 0 && std::fflush(stdout) == 0,
            "cannot write the journal");
    return std::to_string(primes) + " primes below " + std::to_string(limit);
}

struct server {
    lw::runtime runtime{lw::config::load("primes.yml")};
    lw::lane compute = runtime.lane("compute");
    lw::lane journal = runtime.lane("journal");
    lw::lane main_lane = runtime.lane("main");
    std::map<unsigned, lw::strand> strands;

    void begin(peer client, unsigned long limit, lw::duration patience);
    void receive(int socket);
    void serve(int socket, int stop);
};

void server::begin(peer client, unsigned long limit, lw::duration patience)
{
    unsigned place = ntohs(client.address.sin_port) % 256;
    lw::lane strand = strands.try_emplace(place, compute).first->second;
    lw::context(limit < 1000000 ? "small" : "large", limit).run([&] {
        strand.submit([limit] { return count_primes(limit); })
            .map(journal, [limit](unsigned long primes) { return write_journal(limit, primes); })
            .timeout(patience)
            .finally(main_lane, [client](lw::result<std::string> reply) {
                client.send_line(reply ? reply.value() : "error: "s + reply.message());
            });
    });
}

void server::receive(int socket)
{
    peer client{socket, {}};
    auto *from = reinterpret_cast<sockaddr *>(&client.address);
    socklen_t size = sizeof client.address;
    char text[128] = "", *rest;
    if (recvfrom(socket, text, sizeof text - 1, 0, from, &size) < 0)
        return;
    unsigned long limit = std::strtoul(text, &rest, 10), patience = std::strtoul(rest, nullptr, 10);
    if (rest != text)
        return begin(client, limit, patience ? patience * 1ms : 1s);

    /* With this permission, all the output has come when the call returns. */
    lw_output_fn output = [](const char *line, void *to) {
        static_cast<peer *>(to)->send_line(line);
    };
    [[maybe_unused]] lw_status told =
        lw_command(runtime.get(), text, LW_PERMISSION_USE, output, &client, nullptr);
}

void server::serve(int socket, int stop)
{
    runtime.main_bind();
    pollfd watched[] = {
        {socket, POLLIN, 0}, {lw_main_fd(runtime.get()), POLLIN, 0}, {stop, POLLIN, 0}};
    require(watched[1].fd >= 0, "cannot serve the main lane");
    while (!watched[2].revents) {
        if (poll(watched, 3, -1) < 0)
            continue;
        if (watched[0].revents)
            receive(socket);
        if (watched[1].revents)
            runtime.main_drain();
    }
}

static int open_socket(const char *port)
{
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_port = htons(static_cast<uint16_t>(std::strtoul(port, nullptr, 10)));
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    auto *name = reinterpret_cast<sockaddr *>(&address);
    socklen_t size = sizeof address;
    int opened = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0);
    require(bind(opened, name, size) == 0 && getsockname(opened, name, &size) == 0,
            "cannot listen on that port");
    std::fprintf(stderr, "listening on port %u\n", ntohs(address.sin_port));
    return opened;
}

static int watch_signals()
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, nullptr);
    int stop = signalfd(-1, &signals, 0);
    require(stop >= 0, "cannot watch for signals");
    return stop;
}

int main(int argc, char **argv)
{
    try {
        int stop = watch_signals(); /* before the runtime's threads inherit the mask */
        server primes;
        primes.serve(open_socket(argc > 1 ? argv[1] : "7070"), stop);
        std::fprintf(stderr, "stopping\n");
        lw_status status = primes.runtime.shutdown(); /* the destructor would not say how it went */
        require(status == LW_OK, lw_status_text(status));
        return EXIT_SUCCESS;
    } catch (const std::exception &error) {
        std::fprintf(stderr, "primes: %s\n", error.what());
        return EXIT_FAILURE;
    }
}
