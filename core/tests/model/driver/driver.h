/* The program that runs the library's own checks. */
#ifndef LW_TESTS_MODEL_DRIVER_H
#define LW_TESTS_MODEL_DRIVER_H

#include "engine/engine.h"

#include <string>

namespace model
{

bool is_long_run();

/* As passes, for the check's share of those executions. */
bool passes_its_share(const Check &check, uint64_t first, uint64_t last);

/* Weakens each ordering in the files whose paths hold any of places. True if every weakening fails
 * a check or is excused. A single place of the form file:line also prints the failure. */
bool mutate(const std::vector<std::string> &places);

/* Judges as the long form of mutate does, but only as many orderings as a fixed number of steps
 * allows, in an order drawn from key. */
bool mutate_part(const std::string &key, const std::vector<std::string> &places);

} // namespace model

#endif
