/* Links have no counts, so a reused node passes for the old one (ABA). */
#define FAULT ABA
#include "../sound/nodes.c" // NOLINT(bugprone-suspicious-include)
