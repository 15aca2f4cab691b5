/* harness check: a verdict on each backend's correctness, and on the guarantee that it declares. */
#include "check/crew.h"
#include "check/verdict.h"
#include "frame/command.h"
#include "frame/plugins.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const struct option_spec check_options[] = {
    {"duration", "TIME", "about how long to give each queue; longer also goes deeper",
     OPTION_DURATION, .fallback = "6s", .least = LW_MS(1)},
    {"freezes", "N", "how often to freeze a thread; 0 leaves that test out", OPTION_COUNT,
     .fallback = "400", .most = 1000000},
    {"threads", "N", "threads in a history; auto is more than there are cores", OPTION_COUNT,
     .fallback = "auto", .least = 2, .most = MOST_CHECK_THREADS, .keyword = "auto"},
    {"seed", "N", "for the choice of operations and interruptions", OPTION_COUNT, .fallback = "1"},
    {"time-limit", "TIME", "how long a check may overrun before it has hung", OPTION_DURATION,
     .fallback = "20s", .least = LW_MS(1)},
    {"save", "FOLDER", "where a failing queue's NAME.history.txt goes", OPTION_TEXT,
     .fallback = "."},
    {"markdown", NULL, "print the tables as Markdown", .kind = OPTION_FLAG},
    {0}};

static bool is_named(const struct arguments *arguments, const char *name)
{
    for (size_t i = 0; i < arguments->operand_count; i++)
        if (strcmp(arguments->operands[i], name) == 0)
            return true;
    return false;
}

static bool is_wanted(const struct arguments *arguments, const char *name, bool is_peer)
{
    return is_named(arguments, name) ||
           (is_peer ? is_named(arguments, "peers")
                    : is_named(arguments, "all") || arguments->operand_count == 0);
}

/* Registers the peers that are wanted, and refuses any name that is unknown. */
static bool resolve_names(const struct arguments *arguments)
{
    lw_error error;
    const char *name;
    for (size_t i = 0; (name = peer_name("queues", i)); i++) {
        if (is_wanted(arguments, name, true) && !peer_choose("queues", name, &error)) {
            complain("%s", error.message);
            return false;
        }
    }
    if (is_named(arguments, "peers") && !peer_name("queues", 0)) {
        complain("this build has no peer queues");
        return false;
    }
    for (size_t i = 0; i < arguments->operand_count; i++) {
        lw_error pool_error;
        name = arguments->operands[i];
        if (strcmp(name, "all") != 0 && strcmp(name, "peers") != 0 &&
            !lw_queue_find(name, &error) && !lw_pool_find(name, &pool_error)) {
            complain("%s;%s; \"harness list\" shows the peers", error.message,
                     strrchr(pool_error.message, ';') + 1);
            return false;
        }
    }
    return true;
}

static void print_tables(struct session *session)
{
    void (*print)(struct table *, FILE *) =
        argument_given(session->arguments, "markdown") ? table_print_markdown : table_print;
    bool both = session->queues.count && session->pools.count;
    if (session->queues.count)
        print(&session->queues, stdout);
    if (both)
        printf("\n");
    if (session->pools.count)
        print(&session->pools, stdout);
}

static int run_checks(const struct arguments *arguments)
{
    const char *folder = argument_text(arguments, "save");
    struct stat status;
    int cause = stat(folder, &status) != 0 ? errno : S_ISDIR(status.st_mode) ? 0 : ENOTDIR;
    if (cause)
        complain("--save %s: %s", folder, strerror(cause));
    if (cause || !resolve_names(arguments))
        return EXIT_USAGE;
    char *notes = NULL;
    size_t notes_size = 0;
    struct session session = {arguments, .notes = must(open_memstream(&notes, &notes_size))};
    const lw_queue_backend *queue;
    for (size_t i = 0; !session.interrupted && (queue = lw_queue_at(i)); i++)
        if (is_wanted(arguments, queue->name, peer_exists("queues", queue->name)))
            verdict_on_queue(&session, queue);
    const lw_pool_backend *pool;
    for (size_t i = 0; !session.interrupted && (pool = lw_pool_at(i)); i++)
        if (is_wanted(arguments, pool->name, false))
            verdict_on_pool(&session, pool);

    print_tables(&session);
    if (fclose(session.notes) == 0 && notes_size)
        printf("\n%s", notes);
    free(notes);
    if (session.interrupted)
        return EXIT_INTERRUPTED;
    return session.failed ? EXIT_FAILED : EXIT_OK;
}

const struct command check_command = {
    .name = "check",
    .summary = "Check that queues and pools are correct, and as lock-free as they declare",
    .details =
        "A BACKEND is a queue, a pool or a peer queue; \"all\" (the default) or \"peers\".\n"
        "A queue is filled, has its histories checked against the order that it declares, and has\n"
        "a thread frozen inside it while the others go on. The histories are of mixed calls, "
        "crowds,\n"
        "a ping-pong, bursts, threads that come and go, a deep backlog and a long life.\n"
        "A pass is evidence, not proof.\n",
    .operands = "[BACKEND]...",
    .most_operands = SIZE_MAX,
    .options = check_options,
    .run = run_checks};
