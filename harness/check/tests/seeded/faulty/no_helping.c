/* Nobody helps a lagging tail, yet it is declared lock-free. */
#define FAULT NO_HELPING
#include "../sound/nodes.c" // NOLINT(bugprone-suspicious-include)
