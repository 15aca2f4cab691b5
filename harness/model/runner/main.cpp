/* runner SUBJECT COMMAND SEED EXECUTIONS DURATION_NS WEAKEN LINE, as in struct Request. */
#include "runner.h"

#include <laneway/registry.h>

#include <cinttypes>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <unistd.h>

namespace model
{
namespace
{

/* Of the time for --weaken, what goes to the queue as it is written. */
constexpr uint64_t baseline_one_in = 5;

void explain_load_failure(const char *reason)
{
    static const char undefined[] = "undefined symbol: ";
    const char *symbol = strstr(reason, undefined);
    if (!symbol)
        (void)fprintf(stderr, "harness: cannot load the queue: %s\n", reason);
    else if (strcmp(symbol += sizeof undefined - 1, "lw_plugin") == 0)
        (void)fputs("harness: the file exports no queue; end it with LW_EXPORT_QUEUE(backend)\n",
                    stderr);
    else
        (void)fprintf(stderr,
                      "harness: the queue uses %s, which is not in its files or the C library; the "
                      "model must compile all the code that it runs, so name that file too\n",
                      symbol);
}

/* NULL, with a message, if the subject has no valid queue. */
const lw_queue_backend *load(const char *path)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const auto *module = library ? static_cast<lw_module *>(dlsym(library, "lw_plugin")) : nullptr;
    if (!module) {
        explain_load_failure(dlerror());
        return nullptr;
    }
    if (!module->queue) {
        (void)fputs("harness: the file exports no queue; `harness check` takes pools\n", stderr);
        return nullptr;
    }
    /* The registry judges it, under a name that no built-in queue has. */
    static lw_queue_backend renamed = *module->queue;
    static lw_module just_the_queue = *module;
    static const std::string name = std::string(renamed.name ? renamed.name : "") + " (modelled)";
    if (renamed.name && lw_queue_find(renamed.name, nullptr))
        renamed.name = name.c_str();
    just_the_queue.queue = &renamed;
    just_the_queue.pool = nullptr;
    lw_error error;
    if (lw_register(&just_the_queue, &error) == LW_OK)
        return module->queue;
    (void)fprintf(stderr, "harness: %s\n", error.message);
    return nullptr;
}

void report_pass(const lw_queue_backend &queue, const Request &request, const Finding &finding)
{
    if (request.seed)
        printf("ok: queue \"%s\" has no fault under seed %" PRIu64 "\n", queue.name, request.seed);
    else
        printf("ok: queue \"%s\" (%s, %s, %s) has no fault in %" PRIu64 " executions\n", queue.name,
               queue.progress == LW_PROGRESS_LOCK_FREE ? "lock-free" : "blocking",
               lw_order_name(queue.order), lw_roles_name(queue.roles),
               finding.seed - finding.left_out);
    if (finding.left_out)
        printf("%" PRIu64 " more were too large for the model, and were left out.\n",
               finding.left_out);
    if (!request.weaken)
        printf("Executions are sampled: a pass is evidence, not proof.\n");
}

Status check(const lw_queue_backend &queue, const Request &request)
{
    uint64_t start = real_now();
    uint64_t share = request.duration_ns / (request.weaken ? baseline_one_in : 1);
    Finding finding = request.seed ? search(request.seed, request.seed, LW_FOREVER)
                                   : search(1, request.executions, start + share);
    if (finding.end == End::passed) {
        report_pass(queue, request, finding);
        return request.weaken ? weaken(request, start + request.duration_ns) : passed;
    }
    if (finding.end != End::fault) {
        (void)fprintf(
            stderr, "harness: cannot model queue \"%s\": %s%s\n", queue.name,
            finding.failure.c_str(),
            finding.end == End::too_large ? "; make its segments smaller, as with --define" : "");
        return unusable;
    }
    if (request.seed)
        explain(all_checks().front(), finding.seed);
    else
        finding = show_shortest(finding);
    printf("\nFAILED: queue \"%s\": %s\nTo replay it: %s --seed %" PRIu64 "\n", queue.name,
           finding.failure.c_str(), request.command, finding.seed);
    return faulty;
}

} // namespace
} // namespace model

using namespace model;

int main(int argc, char **argv)
{
    if (argc != 8) {
        (void)fputs("This program is a part of `harness model`.\n", stderr);
        return unusable;
    }
    auto number = [argv](int index) { return strtoull(argv[index], nullptr, 10); };
    const Request request = {argv[2],   number(3),      number(4),
                             number(5), number(6) != 0, static_cast<int>(number(7))};
    const lw_queue_backend *queue = load(argv[1]);
    int status = unusable;
    if (queue) {
        static char folder[PATH_MAX];
        prepare(getcwd(folder, sizeof folder) ? folder : "");
        status = check(*queue, request);
    }
    if (fflush(stdout) != 0) {
        perror("harness: cannot write the output");
        status = 3;
    }
    _exit(status); /* the subject's destructors expect the model around them */
}
