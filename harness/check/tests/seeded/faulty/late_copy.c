/* An entry is copied after its node may have been reused. */
#define FAULT LATE_COPY
#include "../sound/nodes.c" // NOLINT(bugprone-suspicious-include)
