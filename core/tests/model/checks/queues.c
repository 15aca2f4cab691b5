/* Bare queues against the contract in backend.h. ck, ms and urcu are missing, since their atomics
 * are in other libraries' assembly. */
#include "check.h"
#include "contract/contract.h"

#include <laneway/registry.h>

#include <string.h>

/* The contract tries each parameter at its least, which for these two is 0 and means "choose". */
static void check_with(const char *queue, const char *parameter, uint64_t value)
{
    static lw_queue_backend backend;
    static lw_queue_parameter parameters[LW_MOST_PARAMETERS + 1];
    backend = *lw_queue_find(queue, NULL);
    for (size_t i = 0; backend.parameters[i].name; i++) {
        parameters[i] = backend.parameters[i];
        if (strcmp(parameters[i].name, parameter) == 0)
            parameters[i].least = parameters[i].fallback = value;
    }
    backend.parameters = parameters;
    model_check_queue(&backend);
}

CHECK(lprq_keeps_its_contract)
{
    check_with("lprq", "ring_size", maybe() ? 0 : 2);
}

CHECK(cc_keeps_its_contract)
{
    check_with("cc", "combine", model_choose(3));
}

CHECK(ring_keeps_its_contract)
{
    model_check_queue(lw_queue_find("ring", NULL));
}

CHECK(vyukov_keeps_its_contract)
{
    model_check_queue(lw_queue_find("vyukov", NULL));
}

CHECK(scq_keeps_its_contract)
{
    model_check_queue(lw_queue_find("scq", NULL));
}

CHECK(bbq_keeps_its_contract)
{
    model_check_queue(lw_queue_find("bbq", NULL));
}

CHECK(sharded_keeps_its_contract)
{
    model_check_queue(lw_queue_find("sharded", NULL));
}
