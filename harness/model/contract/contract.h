/* A queue against the contract in backend.h. */
#ifndef HARNESS_MODEL_CONTRACT_H
#define HARNESS_MODEL_CONTRACT_H

#include <laneway/backend.h>

/* One execution of a valid backend, within the roles, order and size that it declares. */
void model_check_queue(const lw_queue_backend *backend);

#endif
