/* Laneway: named lanes of work, with bounded priority queues and explicit backpressure. */
#ifndef LANEWAY_LANEWAY_H
#define LANEWAY_LANEWAY_H

#include <laneway/clock.h>
#include <laneway/command.h>
#include <laneway/config.h>
#include <laneway/context.h>
#include <laneway/foreign.h>
#include <laneway/group.h>
#include <laneway/lane.h>
#include <laneway/later.h>
#include <laneway/log.h>
#include <laneway/main_lane.h>
#include <laneway/metrics.h>
#include <laneway/pipeline.h>
#include <laneway/runtime.h>
#include <laneway/scatter.h>
#include <laneway/strand.h>
#include <laneway/tickable.h>
#include <laneway/timer.h>
#include <laneway/trace.h>

#endif
