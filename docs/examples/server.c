/* A 20 Hz game server on the default configuration. It reads a world of 5,000 files on "io",
 * decodes them on "compute" and applies them on "main", cancelling some on the way. Between ticks
 * it simulates what has loaded, in parallel. At shutdown it saves everything, and checks the files.
 *
 * Standard input is its console: try "help". It stops when that has ended and the world is loaded.
 */
#include <laneway/laneway.h>

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { CHUNKS = 5000, CANCEL_EVERY = 10, TEXT_SIZE = 32 };
#define TICK_NS LW_MS(50)

struct chunk {
    int id;
    long height;
    long steps; /* of simulation since it was loaded */
};

static char folder[] = "/tmp/laneway-world-XXXXXX";
static lw_runtime *runtime;
static lw_lane *io_lane, *compute_lane, *main_lane;

/* The main thread's own. */
static struct chunk *chunks[CHUNKS]; /* in order of arrival */
static int requested, loaded, cancelled, failed;

/* The tickable's own: so many of the chunks are in the simulation. */
static int simulated;

static void require(bool condition, const char *what)
{
    if (condition)
        return;
    fprintf(stderr, "server: failed: %s\n", what);
    exit(EXIT_FAILURE);
}

/* Files */

struct path {
    char text[sizeof folder + 16];
};

static struct path path_of(int id)
{
    struct path path;
    snprintf(path.text, sizeof path.text, "%s/%d", folder, id);
    return path;
}

static bool write_chunk(int id, long height, const char *mode)
{
    FILE *file = fopen(path_of(id).text, mode);
    if (!file)
        return false;
    bool written = fprintf(file, "%20ld\n", height) > 0;
    return fclose(file) == 0 && written;
}

static bool read_text(int id, char text[TEXT_SIZE])
{
    FILE *file = fopen(path_of(id).text, "r");
    if (!file)
        return false;
    bool read = fgets(text, TEXT_SIZE, file) != NULL;
    return fclose(file) == 0 && read;
}

/* Loading: one chain for each chunk. Laneway frees each value, wherever the chain stops. */

static lw_result read_chunk(void *id) /* on io */
{
    char *text = malloc(TEXT_SIZE);
    if (text && read_text((int)(intptr_t)id, text))
        return lw_ok(text, free);
    free(text);
    return lw_fail(EIO, "cannot read %s", path_of((int)(intptr_t)id).text);
}

static lw_result decode_chunk(void *text, void *id) /* on compute */
{
    struct chunk *chunk = malloc(sizeof *chunk);
    if (!chunk)
        return lw_fail(ENOMEM, NULL);
    *chunk = (struct chunk){.id = (int)(intptr_t)id, .height = strtol(text, NULL, 10)};
    return lw_ok(chunk, free);
}

static void apply_chunk(lw_result result, void *unused) /* on main */
{
    (void)unused;
    struct chunk *copy = result.error ? NULL : malloc(sizeof *copy);
    if (copy) {
        *copy = *(struct chunk *)result.value; /* the value is only lent */
        chunks[loaded++] = copy;
    } else if (result.error == LW_CANCELLED) {
        cancelled++;
    } else {
        fprintf(stderr, "server: %s\n", lw_result_message(result));
        failed++;
    }
}

/* The main thread must not wait for room, so it asks for what fits, and for more next tick. */
static void request_chunks(void)
{
    for (; requested < CHUNKS; requested++) {
        void *id = (void *)(intptr_t)requested;
        lw_later *chunk;
        if (lw_try_submit(io_lane, LW_NORMAL, read_chunk, id, NULL, &chunk) != LW_OK)
            return;
        chunk = lw_map(chunk, compute_lane, decode_chunk, id, NULL);
        chunk = lw_on_done(chunk, main_lane, apply_chunk, NULL, NULL);
        if (requested % CANCEL_EVERY == 0)
            lw_cancel(chunk); /* the player has walked away; too late, if it is decoded already */
        lw_unref(chunk);
    }
}

/* Simulation */

static void admit_arrivals(void *unused) /* on main, never during simulate */
{
    (void)unused;
    simulated = loaded;
}

static void grow(size_t from, size_t to, void *unused)
{
    (void)unused;
    for (size_t i = from; i < to; i++) {
        chunks[i]->height += 3;
        chunks[i]->steps++;
    }
}

static void simulate(lw_scatter *pool, void *unused) /* while the main thread carries on */
{
    require(lw_scatter_for(pool, 0, (size_t)simulated, grow, unused, NULL) == LW_OK, "simulation");
}

/* The console */

static void print_line(const char *line, void *unused)
{
    (void)unused;
    puts(line);
}

/* Runs the commands that have been typed. False once the input has ended. */
static bool serve_console(void)
{
    static char line[LW_COMMAND_MOST_BYTES + 2];
    static size_t length;
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    for (size_t bytes = 0; bytes < sizeof line && poll(&input, 1, 0) == 1; bytes++) {
        char byte;
        bool ended = read(STDIN_FILENO, &byte, 1) != 1;
        if (ended || byte == '\n') {
            line[length] = '\0';
            length = 0;
            if (lw_command(runtime, line, LW_PERMISSION_ADMIN, print_line, NULL, NULL) != LW_OK)
                puts("try \"help\"");
        } else if (length + 1 < sizeof line) {
            line[length++] = byte;
        }
        if (ended)
            return false;
    }
    return true;
}

/* Running and stopping */

static void sleep_until(uint64_t ns)
{
    struct timespec time = {(time_t)(ns / LW_SECONDS(1)), (long)(ns % LW_SECONDS(1))};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
}

static void run(void)
{
    bool console_open = true;
    for (uint64_t due = lw_now(); console_open || loaded + cancelled + failed < CHUNKS;) {
        request_chunks();
        console_open = console_open && serve_console();
        require(lw_tick(runtime) == LW_OK, "tick");
        sleep_until(due += TICK_NS);
    }
}

static int wait_for(lw_later *later)
{
    lw_result result;
    lw_status status = lw_await(later, LW_FOREVER, &result);
    lw_unref(later);
    return status == LW_OK ? result.error : status;
}

static lw_result save_chunk(void *arg) /* on io */
{
    const struct chunk *chunk = arg;
    return write_chunk(chunk->id, chunk->height, "r+")
               ? lw_ok(NULL, NULL)
               : lw_fail(EIO, "cannot write %s", path_of(chunk->id).text);
}

/* Waits for the saves itself: a slow disk could outlast the shutdown's drain. */
static void save_world(void)
{
    static lw_later *saves[CHUNKS];
    for (int i = 0; i < loaded; i++)
        while (lw_try_submit(io_lane, LW_HIGH, save_chunk, chunks[i], NULL, &saves[i]) != LW_OK)
            require(wait_for(lw_lane_has_room(io_lane)) == 0, "waiting for room");
    require(wait_for(lw_all(saves, (size_t)loaded)) == 0, "saving");
}

static long first_height(int id)
{
    return 1000L * id;
}

static void check_and_remove_world(void)
{
    static long growth[CHUNKS];
    long steps = 0;
    for (int i = 0; i < loaded; i++) {
        growth[chunks[i]->id] += 3 * chunks[i]->steps;
        steps += chunks[i]->steps;
        free(chunks[i]);
    }
    for (int id = 0; id < CHUNKS; id++) {
        char text[TEXT_SIZE];
        require(read_text(id, text) && strtol(text, NULL, 10) == first_height(id) + growth[id],
                "a saved chunk is wrong");
        unlink(path_of(id).text);
    }
    rmdir(folder);
    printf("%d chunks loaded, %d cancelled, %ld steps simulated, all saved\n", loaded, cancelled,
           steps);
    require(!failed && cancelled <= CHUNKS / CANCEL_EVERY && steps > 0, "a chunk was lost");
}

int main(void)
{
    require(mkdtemp(folder) != NULL, "making a folder");
    for (int id = 0; id < CHUNKS; id++)
        require(write_chunk(id, first_height(id), "w"), "making the world");

    lw_error error;
    runtime = lw_open(NULL, &error);
    require(runtime != NULL, error.message);
    io_lane = lw_lane_get(runtime, "io");
    compute_lane = lw_lane_get(runtime, "compute");
    main_lane = lw_lane_get(runtime, "main");
    lw_tickable *world = NULL;
    require(lw_main_bind(runtime) == LW_OK &&
                lw_tickable_add(runtime, admit_arrivals, simulate, NULL, NULL, &world) == LW_OK,
            "starting");

    run();

    lw_main_unbind(runtime); /* this thread may block from here on */
    require(wait_for(lw_tickable_remove(world)) == 0, "stopping the simulation");
    save_world();
    require(lw_close(runtime) == LW_OK, "closing");
    check_and_remove_world();
    return EXIT_SUCCESS;
}
