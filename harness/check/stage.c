#include "check/stage.h"

#include "check/crew.h"

#include <inttypes.h>

enum {
    LEAST_ROUND_EVENTS = 32768,
    EVENTS_A_THREAD = 2048,
    ROUND_NS = 20000000, /* a queue that spins behind a preempted thread can be very slow */
    DOZES_A_LONG_ONE = 32,
    LONGEST_DOZE_NS = 1000000
};

/* What the scenarios need not see. Thread 0 writes it, between rounds. */
struct production {
    struct stage stage;
    lw_queue_backend backend;
    char form[96]; /* how the queue differs from its default, in words */
    uint64_t seed;
    bool goes_on;
    enum stage_end end;
};

void doze(void)
{
    static _Thread_local uint64_t random;
    if (!random)
        random = lw_ticks();
    bool is_long = random_up_to(&random, DOZES_A_LONG_ONE) == 0;
    nap(1000 + (is_long ? (long)random_up_to(&random, LONGEST_DOZE_NS) : 0));
}

static void interrupt_actor(unsigned thread, uintptr_t instruction, void *arg)
{
    struct stage *stage = &((struct production *)arg)->stage;
    stack_take_if_overdue();
    if (inside_a_call && stage->scene.interrupted)
        stage->scene.interrupted(stage, thread, instruction);
    else if (inside_a_call)
        doze();
}

static bool has_one_producer(const struct production *production)
{
    return production->stage.scene.one_producer || production->backend.roles & LW_ROLES_SPMC;
}

static struct actor cast(struct production *production, unsigned thread)
{
    struct stage *stage = &production->stage;
    struct actor actor = {
        .pen = {&stage->recorder, .thread = (uint16_t)thread},
        .stage = stage,
        .random = (production->seed * 1000003 + stage->rounds) * MOST_CHECK_THREADS + thread,
        .pushes = true,
        .pops = true};
    if (has_one_producer(production)) {
        actor.pushes = thread == 1;
        actor.pops = thread != 1;
    } else if (production->backend.roles == LW_ROLES_MPSC) {
        actor.pushes = thread != 0;
        actor.pops = thread == 0;
    }
    return actor;
}

static void keep_excerpt(const struct production *production, const struct history *history,
                         const struct witness *witness, struct excerpt *excerpt)
{
    const struct stage *stage = &production->stage;
    if (!witness->length || (excerpt->length && excerpt->length <= witness->length))
        return;
    excerpt_take(excerpt, history, witness, stage->entries);
    excerpt->garbled = stage->recorder.first_garbled;
    unsigned threads = stage->alone ? 1 : stage->scene.threads;
    (void)snprintf(excerpt->setting, sizeof excerpt->setting,
                   "From \"%s\", with %u thread%s on a queue of size %" PRIu32 "%s:",
                   stage->examination->scenario->name, threads, threads > 1 ? "s" : "",
                   stage->scene.size, production->form);
}

static void end_round(struct production *production)
{
    static struct witness witnesses[FAULT_COUNT];
    struct stage *stage = &production->stage;
    struct examination *examination = stage->examination;
    struct history history = {.order = production->backend.order};
    recorder_end(&stage->recorder, 0, &history);
    uint64_t earlier_pushes = examination->findings.pushes;
    if (!judge(&history, &examination->findings, witnesses))
        production->end = STAGE_FAULTY;
    for (enum fault fault = 0; fault < FAULT_COUNT; fault++)
        keep_excerpt(production, &history, &witnesses[fault], &examination->excerpts[fault]);
    stage->rounds++;
    stage->entries += examination->findings.pushes - earlier_pushes;
    if (stage->entries > examination->longest_life)
        examination->longest_life = stage->entries;
}

/* Plays the rounds that thread 0 has to itself. Returns whether one for all has then begun. */
static bool begin_round(struct production *production)
{
    struct stage *stage = &production->stage;
    while (production->end == STAGE_SOUND && stage->scene.plan(stage)) {
        recorder_begin(&stage->recorder, stage->most_events, stage->most_inside,
                       lw_deadline(stage->round_ns));
        lw_store(&stage->guests, 0, LW_RELAXED);
        lw_store(&stage->burst, 0, LW_RELAXED);
        stage->recorder.alone = stage->alone;
        if (!stage->alone)
            return true;
        struct actor actor = cast(production, 0);
        stage->scene.act(&actor);
        end_round(production);
    }
    return false;
}

/* The same threads stay for the queue's life, as one with a single producer or consumer needs. */
static void perform(unsigned thread, void *arg)
{
    struct production *production = arg;
    for (bool first = true;; first = false) {
        crew_meet();
        if (thread == 0) {
            if (!first)
                end_round(production);
            production->goes_on = begin_round(production);
        }
        crew_meet();
        if (!production->goes_on)
            return;
        crew_resume();
        struct actor actor = cast(production, thread);
        production->stage.scene.act(&actor);
    }
}

static void choose_pointers(struct production *production)
{
    lw_queue_backend *backend = &production->backend;
    backend->create = NULL;
    backend->push = NULL;
    backend->pop = NULL;
    backend->push_many = NULL;
    backend->pop_many = NULL;
    add_to_list(production->form, sizeof production->form, "", ", through its pointer functions");
}

static bool open_queue(struct production *production, lw_error *error)
{
    const struct scene *scene = &production->stage.scene;
    const lw_queue_backend *backend = &production->backend;
    lw_fifo *fifo = &production->stage.recorder.fifo;
    lw_queue_setup setup = {.most_entries = scene->size};
    for (unsigned thread = 0; !scene->as_a_lane && thread < scene->threads; thread++) {
        struct actor actor = cast(production, thread);
        setup.threads++;
        setup.producers += actor.pushes;
        setup.consumers += actor.pops;
    }
    /* The periods are odd and coprime, so that each form meets each size of a scenario. */
    if (scene->variant % 5 >= 3 && backend->push && backend->push_pointer)
        choose_pointers(production);
    if (scene->variant % 7 % 2 && backend->parameters) {
        uint64_t least[LW_MOST_PARAMETERS] = {0};
        for (size_t i = 0; backend->parameters[i].name; i++)
            least[i] = backend->parameters[i].least;
        lw_queue_setup small = setup;
        small.parameters = least;
        /* A queue may refuse parameters that are each in range but do not go together. */
        if (lw_fifo_open_with(backend, &small, fifo, NULL) == LW_OK) {
            add_to_list(production->form, sizeof production->form, "",
                        ", with each parameter at its least");
            return true;
        }
    }
    return lw_fifo_open_with(backend, &setup, fifo, NULL) == LW_OK ||
           failure(error, "it could not be created for %" PRIu32 " entries%s", scene->size,
                   production->form);
}

enum stage_end stage_play(struct examination *examination, struct scene scene, lw_error *error)
{
    static uint64_t lives;
    static struct production production; /* after a failure, threads may be left using it */
    lw_roles roles = examination->queue->roles;
    scene.size = (uint32_t)size_within(examination->queue, scene.size);
    if (roles == LW_ROLES_SPSC || (roles == LW_ROLES_MPSC && scene.one_producer))
        scene.threads = 2;
    scene.threads = scene.threads < MOST_CHECK_THREADS ? scene.threads : MOST_CHECK_THREADS;
    uint32_t events = scene.threads * EVENTS_A_THREAD;
    production = (struct production){
        .stage = {.examination = examination,
                  .scene = scene,
                  .most_events = events > LEAST_ROUND_EVENTS ? events : LEAST_ROUND_EVENTS,
                  .most_inside = scene.size,
                  .round_ns = ROUND_NS},
        .backend = *examination->queue,
        .seed = examination->seed * 1000003 + lives++};
    struct recorder *recorder = &production.stage.recorder;
    if (!open_queue(&production, error))
        return STAGE_FAILED;
    production.stage.began = lw_now();
    if (!crew_run(
            &(struct crew){scene.threads, production.seed, perform, interrupt_actor, &production},
            error))
        return STAGE_FAILED;
    if (production.end == STAGE_SOUND)
        recorder->fifo.destroy(recorder->fifo.self);
    recorder_free(recorder);
    return production.end;
}
