/* Starting and stopping a trace, and the thread that writes it. */
#include "trace/trace.h"

#include "base/lock.h"
#include "lane/lane.h"
#include "runtime/runtime.h"
#include "trace/json.h"

#include <laneway/clock.h>
#include <laneway/park.h>

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define PERIOD_NS LW_MS(4)

struct writer {
    struct lw_rings *rings;
    pthread_t thread;
    bool owns_file;
    uint64_t reloads_seen;
    uint64_t depths[LW_MOST_LANES + 1]; /* as last written, plus one; by the lanes' order */
    struct lw_json json;
};

struct tracer {
    struct lw_service service;
    pthread_mutex_t lock; /* covers these three */
    struct writer *writer;
    struct lw_trace_state latest;
    bool is_unclaimed; /* it has ended, and lw_trace_stop has yet to say how */
    struct lw_rings rings;
};

/* The writer */

static void write_lanes(struct writer *writer)
{
    struct lw_domain *domain = writer->rings->domain;
    uint64_t reloads = lw_runtime_totals(lw_runtime_of(domain)).reloads + 1;
    size_t index = 0;
    LW_EACH_LANE (lane, domain) {
        if (reloads != writer->reloads_seen && lw_lane_is_configured(lane)) {
            struct lw_lane_settings settings;
            lw_lane_read_settings(lane, &settings);
            lw_json_settings(&writer->json, &settings);
        }
        /* Only after many reloads are there more lanes than places, and then they share. */
        uint64_t *written = &writer->depths[index++ % (LW_MOST_LANES + 1)];
        uint64_t depth = lw_lane_pulse(lane).queued;
        if (*written != depth + 1)
            lw_json_depth(&writer->json, lane, depth);
        *written = depth + 1;
    }
    writer->reloads_seen = reloads;
}

struct lane_of_trace {
    struct lw_json *json;
    lw_lane *lane;
};

static void write_running(unsigned index, const struct lw_running *running, void *arg)
{
    (void)index;
    const struct lane_of_trace *of = arg;
    lw_json_running(of->json, of->lane, running);
}

static void *write_trace(void *arg)
{
    struct writer *writer = arg;
    struct lw_json *json = &writer->json;
    struct lw_domain *domain = writer->rings->domain;
    for (bool is_last = false; !is_last && !lw_load(&json->output.error, LW_RELAXED);) {
        /* Acquire: pairs with end_trace(), so this pass finds all that came before the stop.
         * Unmodelled: no check records a trace. */
        is_last = lw_load(&json->output.is_ending, LW_ACQUIRE);
        write_lanes(writer);
        struct lw_harvest harvest = lw_rings_drain(writer->rings, lw_json_event, json);
        if (harvest.lost)
            lw_json_lost(json, harvest.lost);
        if (is_last || harvest.is_behind)
            continue;
        lw_output_flush(&json->output);
        (void)lw_park(&json->output.is_ending, 0, lw_deadline(PERIOD_NS));
    }
    lw_domain_set_recorder(domain, NULL); /* if the file has failed */
    LW_EACH_LANE (lane, domain)
        lw_lane_each_running(lane, write_running, &(struct lane_of_trace){json, lane});
    lw_json_end(json);
    return NULL;
}

/* The service */

static struct tracer *tracer_of(struct lw_service *service)
{
    return LW_CONTAINER(service, struct tracer, service);
}

static struct lw_trace_state state_of(struct writer *writer)
{
    return (struct lw_trace_state){true, lw_load(&writer->json.events, LW_RELAXED),
                                   lw_load(&writer->json.lost, LW_RELAXED),
                                   lw_load(&writer->json.output.error, LW_RELAXED)};
}

/* Hold the lock, for these two. */
static lw_status begin_trace(struct tracer *tracer, FILE *out, bool owns_file)
{
    struct lw_domain *domain = tracer->service.domain;
    if (lw_domain_phase(domain) != LW_PHASE_RUNNING)
        return LW_CLOSED;
    if (tracer->writer)
        return LW_REJECTED;
    struct writer *writer = calloc(1, sizeof *writer);
    if (!writer)
        return LW_NO_MEMORY;
    writer->rings = &tracer->rings;
    writer->owns_file = owns_file;
    (void)lw_rings_drain(&tracer->rings, NULL, NULL);
    lw_json_begin(&writer->json, out);
    lw_domain_set_recorder(domain, &tracer->rings.recorder);
    struct lw_thread_plan plan = {.name = "lw-trace", .opener = lw_domain_opener(domain)};
    if (lw_thread_spawn(&writer->thread, &plan, write_trace, writer, NULL) != LW_OK) {
        lw_domain_set_recorder(domain, NULL);
        free(writer);
        return LW_NO_MEMORY;
    }
    tracer->writer = writer;
    tracer->is_unclaimed = false;
    return LW_OK;
}

static void end_trace(struct tracer *tracer)
{
    struct writer *writer = tracer->writer;
    struct lw_output *output = &writer->json.output;
    lw_domain_set_recorder(tracer->service.domain, NULL);
    /* Release: pairs with write_trace(). Unmodelled: as there. */
    lw_store(&output->is_ending, 1, LW_RELEASE);
    (void)lw_unpark(&output->is_ending, 1);
    (void)pthread_join(writer->thread, NULL);
    tracer->latest = state_of(writer);
    tracer->latest.is_on = false;
    if (writer->owns_file && fclose(output->file) != 0 && !tracer->latest.error)
        tracer->latest.error = errno;
    tracer->is_unclaimed = !writer->owns_file;
    tracer->writer = NULL;
    free(writer);
}

static void report_ending(struct lw_trace_state state)
{
    if (state.error == ETIMEDOUT)
        lw_log(LW_LOG_ERROR, "the trace is cut off: its file took nothing for two seconds");
    else if (state.error)
        lw_log(LW_LOG_ERROR, "the trace is cut off: %s", strerror(state.error));
    else if (state.lost)
        lw_log(LW_LOG_WARNING,
               "the trace lacks %" PRIu64 " of %" PRIu64
               " events, which came faster than they could be written",
               state.lost, state.lost + state.events);
}

static lw_status stop_tracer(struct tracer *tracer, bool claims)
{
    LW_NO_CANCEL_IN_SCOPE;
    lw_lock(&tracer->lock, LW_RANK_SERVICE);
    bool was_on = tracer->writer != NULL;
    if (was_on)
        end_trace(tracer);
    bool has_news = was_on || (claims && tracer->is_unclaimed);
    tracer->is_unclaimed &= !claims;
    struct lw_trace_state state = tracer->latest;
    lw_unlock(&tracer->lock, LW_RANK_SERVICE);
    if (was_on)
        report_ending(state);
    return !has_news ? LW_INVALID : state.error ? LW_CANCELLED : LW_OK;
}

static void init_tracer(struct lw_service *service)
{
    tracer_of(service)->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    lw_rings_init(&tracer_of(service)->rings, service->domain);
}

static void destroy_tracer(struct lw_service *service)
{
    lw_rings_free(&tracer_of(service)->rings);
}

static void stop_at_shutdown(struct lw_service *service, struct lw_worklist *list)
{
    (void)list;
    (void)stop_tracer(tracer_of(service), false);
}

static const struct lw_service_kind tracer_kind = {.size = sizeof(struct tracer),
                                                   .init = init_tracer,
                                                   .destroy = destroy_tracer,
                                                   .stop = stop_at_shutdown};

/* Calls */

static lw_status start(lw_runtime *runtime, FILE *out, bool owns_file)
{
    if (!runtime || !out)
        return LW_INVALID;
    if (lw_domain_is_forked(lw_domain_of(runtime)))
        return LW_CLOSED;
    LW_NO_CANCEL_IN_SCOPE;
    struct tracer *tracer = lw_service_get(lw_domain_of(runtime), &tracer_kind);
    if (!tracer)
        return LW_NO_MEMORY;
    lw_lock(&tracer->lock, LW_RANK_SERVICE);
    lw_status status = begin_trace(tracer, out, owns_file);
    lw_unlock(&tracer->lock, LW_RANK_SERVICE);
    return status;
}

static lw_status stop(lw_runtime *runtime, bool claims)
{
    if (runtime && lw_domain_is_forked(lw_domain_of(runtime)))
        return LW_CLOSED;
    struct tracer *tracer = runtime ? lw_service_find(lw_domain_of(runtime), &tracer_kind) : NULL;
    return tracer ? stop_tracer(tracer, claims) : LW_INVALID;
}

lw_status lw_trace_start(lw_runtime *runtime, FILE *out)
{
    return start(runtime, out, false);
}

lw_status lw_trace_start_owning(lw_runtime *runtime, FILE *out)
{
    return start(runtime, out, true);
}

lw_status lw_trace_stop(lw_runtime *runtime)
{
    return stop(runtime, true);
}

lw_status lw_trace_end(lw_runtime *runtime)
{
    return stop(runtime, false);
}

struct lw_trace_state lw_trace_state(lw_runtime *runtime)
{
    struct tracer *tracer = lw_service_find(lw_domain_of(runtime), &tracer_kind);
    if (!tracer)
        return (struct lw_trace_state){0};
    lw_lock(&tracer->lock, LW_RANK_SERVICE);
    struct lw_trace_state state = tracer->writer ? state_of(tracer->writer) : tracer->latest;
    lw_unlock(&tracer->lock, LW_RANK_SERVICE);
    return state;
}
