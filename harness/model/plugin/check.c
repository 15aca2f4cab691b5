/* This folder is what a user's queue is linked with, besides subject/ and contract/. */
#include "subject/stand_in.h"

#include "contract/contract.h"

static void check_plugin(void)
{
    model_check_queue(lw_plugin.queue);
}

__attribute__((constructor)) static void add_check(void)
{
    model_add_check("queue", check_plugin, NULL, 1);
}
