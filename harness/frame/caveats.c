#include "frame/caveats.h"
#include "frame/names.h"

const char *const caveat_words[CAVEAT_COUNT] = {[CAVEAT_OVERSUBSCRIBED] = "oversubscribed",
                                                [CAVEAT_ADAPTER] = "through the adapter",
                                                [CAVEAT_HANDLES] = "short of handles",
                                                [CAVEAT_WEAK_ORDER] = "not FIFO",
                                                [CAVEAT_BOUND] = "not a queue",
                                                [CAVEAT_DISTURBED] = "disturbed"};

const char *const caveat_columns[COUNTED_CAVEATS] = {[CAVEAT_OVERSUBSCRIBED] = "oversubscribed",
                                                     [CAVEAT_ADAPTER] = "pointer_adapter",
                                                     [CAVEAT_HANDLES] = "handle_shortages"};

enum caveat caveat_of_order(const char *order)
{
    if (!*order || names_match(order, "fifo"))
        return CAVEAT_COUNT;
    return names_match(order, "none") ? CAVEAT_BOUND : CAVEAT_WEAK_ORDER;
}
