/* harness list: the names that the other commands take. */
#include "frame/command.h"
#include "frame/plugins.h"

#include <laneway/config.h>
#include <laneway/registry.h>

#include <inttypes.h>

static const char *origin(const char *family, const char *name, bool is_default)
{
    return is_default ? " (default)" : plugin_hash(family, name) ? " (plugin)" : "";
}

static void list_queues(void)
{
    struct table table = {0};
    printf("Queues (--queue)\n");
    for (size_t i = 0; lw_queue_at(i); i++) {
        const lw_queue_backend *queue = lw_queue_at(i);
        table_left(&table, "  %s%s", queue->name,
                   origin("queues", queue->name, queue == lw_queue_find(NULL, NULL)));
        table_left(&table, queue->progress == LW_PROGRESS_LOCK_FREE ? "lock-free" : "blocking");
        table_left(&table, "%s", lw_order_name(queue->order));
        table_left(&table, "%s", lw_roles_name(queue->roles));
        char parameters[256] = "";
        for (const lw_queue_parameter *next = queue->parameters; next && next->name; next++)
            add_to_list(parameters, sizeof parameters, " ", "%s=%" PRIu64 "%s", next->name,
                        next->fallback, next->is_duration ? "ns" : "");
        table_left(&table, "%s%s%s", queue->summary ? queue->summary : "",
                   *parameters ? "; --param " : "", parameters);
        table_end_row(&table);
    }
    table_print(&table, stdout);
}

static void list_pools(void)
{
    struct table table = {0};
    printf("\nPools (--pool)\n");
    for (size_t i = 0; lw_pool_at(i); i++) {
        const lw_pool_backend *pool = lw_pool_at(i);
        table_left(&table, "  %s%s", pool->name,
                   origin("pools", pool->name, pool == lw_pool_find(NULL, NULL)));
        table_left(&table, "%s", pool->summary ? pool->summary : "");
        table_end_row(&table);
    }
    table_print(&table, stdout);
}

static void list_peers(void)
{
    static const char *const families[] = {"queues", "pools", "loops", "patterns"};
    printf("\nPeers (other libraries, measured for comparison)\n");
    for (size_t family = 0; family < COUNT_OF(families); family++) {
        printf("  %-8s", families[family]);
        for (size_t i = 0; peer_name(families[family], i); i++)
            printf(" %s", peer_name(families[family], i));
        printf("%s\n", peer_name(families[family], 0) ? "" : " none built");
        for (size_t i = 0; missing_peer(families[family], i); i++)
            printf("%11s%s is missing: it needs %s\n", "", missing_peer(families[family], i),
                   peer_package(families[family], missing_peer(families[family], i)));
    }
}

static int list(const struct arguments *arguments)
{
    (void)arguments;
    list_queues();
    list_pools();
    printf("\nPolicies (--policy)\n ");
    for (lw_policy policy = LW_REJECT; lw_policy_name(policy); policy++)
        printf(" %s", lw_policy_name(policy));
    printf("\n");
    list_peers();
    return EXIT_OK;
}

const struct command list_command = {.name = "list",
                                     .summary =
                                         "Show the queues, pools, policies and peers of this build",
                                     .run = list};
