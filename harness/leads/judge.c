#include "leads/judge.h"
#include "frame/plugins.h"

#include <laneway/registry.h>

#include <stdlib.h>
#include <string.h>

/* A distance at which some contender has fewer trials than this is shown only if none is better. */
#define FEWEST_TRIALS 3

static bool is_lane(const struct race *race)
{
    return !strcmp(race->contest->arena->command, "lane");
}

static const char *name_in(const struct race *race, const struct sweep_case *measured)
{
    return row_text(&measured->row, race->contest->arena->setting);
}

static bool is_a_lanes_own(const struct race *race, const struct sweep_case *measured)
{
    return is_lane(race) && *row_text(&measured->row, "queue");
}

static bool is_ours(const struct race *race, const struct sweep_case *measured)
{
    const struct row *row = &measured->row;
    const char *queue = race->entrant.queue ? race->entrant.queue : lw_queue_find(NULL, NULL)->name;
    const char *pool = race->entrant.pool ? race->entrant.pool : lw_pool_find(NULL, NULL)->name;
    if (race->goal->ours)
        return !strcmp(name_in(race, measured), race->goal->ours);
    if (!is_listed(row->columns, "queue"))
        return !strcmp(name_in(race, measured), "laneway");
    return row_is(row, "queue", queue) &&
           (!is_lane(race) || row_is(row, "pool", pool) || row_is(row, "pool", ""));
}

static bool is_bound(const struct race *race, const struct sweep_case *measured)
{
    return race->contest->bound && !strcmp(name_in(race, measured), race->contest->bound);
}

static bool has_no_rivals(const struct goal *goal)
{
    return goal->rivals == RIVALS_CAPACITY || goal->rivals == RIVALS_LIMIT;
}

static bool is_rival(const struct race *race, const struct sweep_case *measured)
{
    if (is_ours(race, measured) || is_bound(race, measured))
        return false;
    if (race->goal->rivals == RIVALS_ALL)
        return true;
    if (has_no_rivals(race->goal))
        return false;
    if (race->goal->rivals == RIVALS_C)
        return !is_listed("crossbeam rayon tokio", name_in(race, measured));
    if (race->goal->rivals == RIVALS_SLEEPING)
        return is_listed("asio glib libuv tokio", name_in(race, measured));
    const lw_queue_backend *queue = lw_queue_find(name_in(race, measured), NULL);
    return race->goal->rivals == RIVALS_RELAXED
               ? queue->order != LW_ORDER_FIFO
               : queue->order == LW_ORDER_FIFO && queue->progress == LW_PROGRESS_LOCK_FREE;
}

/* A lane goes by its plugin, if it has one. */
static const char *display_name(const struct race *race, const struct sweep_case *measured)
{
    if (!is_a_lanes_own(race, measured))
        return is_lane(race) && row_is(&measured->row, "pool", "null") ? "plain"
                                                                       : name_in(race, measured);
    if (race->entrant.queue && row_is(&measured->row, "queue", race->entrant.queue))
        return race->entrant.queue;
    if (race->entrant.pool && row_is(&measured->row, "pool", race->entrant.pool))
        return race->entrant.pool;
    return "laneway";
}

typedef bool side(const struct race *race, const struct sweep_case *measured);

/* NULL if none of that side has the figure at that distance. */
static const struct sweep_case *best_of(const struct race *race, side *belongs,
                                        struct distance distance)
{
    const struct sweep_case *best = NULL;
    double best_score = -INFINITY;
    for (size_t i = 0; i < race->sweep->case_count; i++) {
        const struct sweep_case *next = &race->sweep->cases[i];
        double score = sweep_median_at(next, race->goal->figure, distance) *
                       (race->goal->unit == UNIT_RATE ? 1 : -1);
        if (belongs(race, next) && !next->failure && score > best_score) {
            best = next;
            best_score = score;
        }
    }
    return best;
}

struct distances race_distances(const struct race *race)
{
    if (race->contest->is_slow)
        return (struct distances){{ANY_DISTANCE}, 1};
    struct distances all = sweep_distances(race->sweep), kept = {0};
    size_t best = 0, best_fewest = 0, best_total = 0;
    for (size_t at = 0; at < all.count; at++) {
        size_t fewest = SIZE_MAX, total = 0;
        for (size_t i = 0; i < race->sweep->case_count; i++) {
            const struct sweep_case *next = &race->sweep->cases[i];
            if (next->failure || !(is_ours(race, next) || is_rival(race, next)))
                continue;
            size_t trials = sweep_trials_at(next, all.at[at]);
            fewest = trials < fewest ? trials : fewest;
            total += is_ours(race, next) ? trials : 0;
        }
        if (fewest >= FEWEST_TRIALS)
            kept.at[kept.count++] = all.at[at];
        if (fewest > best_fewest || (fewest == best_fewest && total > best_total)) {
            best = at;
            best_fewest = fewest;
            best_total = total;
        }
    }
    return kept.count ? kept : (struct distances){{all.at[best]}, 1};
}

/* With no rival, the goal's amount stands for each of a rival's trials. */
static struct estimate lead_of(const struct goal *goal, const struct sweep_case *ours,
                               const struct sweep_case *rival, struct distance distance)
{
    double *our_values, *their_values;
    struct sample our = sweep_sample(ours, goal->figure, distance, &our_values);
    struct sample their = sweep_sample(rival ? rival : ours, goal->figure, distance, &their_values);
    for (size_t i = 0; !rival && i < their.count; i++)
        their_values[i] = goal->amount;
    struct estimate ratio =
        goal->unit == UNIT_RATE ? stats_ratio(our, their) : stats_ratio(their, our);
    free(our_values);
    free(their_values);
    return stats_second_run(ratio, USUAL_DRIFT);
}

/* A question mark says that a second run might find otherwise. */
static const char *verdict(struct estimate lead, double target)
{
    if (!target)
        return "";
    if (lead.value >= target)
        return lead.low >= target ? "met" : "met?";
    return lead.high < target ? "missed" : "missed?";
}

static void set_side(struct row *row, const char *side_name, const char *suffix, double value)
{
    char column[COLUMN_NAME_SIZE];
    (void)snprintf(column, sizeof column, "%s_%s", side_name, suffix);
    row_set_real(row, column, value);
}

/* Its figure, and what that cost in tail, fairness and CPU. */
static void describe_side(const struct race *race, const struct sweep_case *measured,
                          struct distance distance, const char *side_name, struct row *row)
{
    const struct arena *arena = race->contest->arena;
    row_set_text(row, side_name, display_name(race, measured));
    set_side(row, side_name, "value", sweep_median_at(measured, race->goal->figure, distance));
    set_side(row, side_name, "p999_ns", sweep_median_at(measured, arena->tail, distance));
    set_side(row, side_name, "cpus", sweep_median_at(measured, arena->cpus, distance));
    if (is_listed(measured->row.columns, "slowest_share"))
        set_side(row, side_name, "share", sweep_median_at(measured, "slowest_share", distance));

    char caveats[128] = "", notes[400];
    sweep_caveats(measured, caveats, sizeof caveats);
    (void)snprintf(notes, sizeof notes, "%s", row_text(row, "notes"));
    if (*caveats)
        add_to_list(notes, sizeof notes, "; ", "%s: %s", display_name(race, measured), caveats);
    row_set_text(row, "notes", notes);
}

/* Who was raced, and who should have been. */
static void describe_field(const struct race *race, struct distance distance, struct row *row)
{
    char rivals[512] = "", missing[512] = "";
    for (size_t i = 0; i < race->sweep->case_count; i++) {
        const struct sweep_case *next = &race->sweep->cases[i];
        if (!is_rival(race, next))
            continue;
        if (next->failure || !sweep_trials_at(next, distance))
            add_to_list(missing, sizeof missing, ", ", "%s (%s)", display_name(race, next),
                        next->failure ? next->failure : "no trial at this distance");
        else
            add_to_list(rivals, sizeof rivals, ", ", "%s", display_name(race, next));
    }
    const char *family = race->contest->arena->family;
    for (size_t i = 0; race->contest->contenders && missing_peer(family, i); i++)
        add_to_list(missing, sizeof missing, ", ", "%s (not built)", missing_peer(family, i));
    row_set_text(row, "rivals", rivals);
    row_set_text(row, "missing", missing);

    const struct sweep_case *bound = best_of(race, is_bound, distance);
    if (bound) {
        row_set_text(row, "bound", display_name(race, bound));
        row_set_real(row, "bound_value", sweep_median_at(bound, race->goal->figure, distance));
    }
}

static void judge_goal(const struct race *race, struct distance distance, struct row *row)
{
    const struct goal *goal = race->goal;
    const struct sweep_case *ours = best_of(race, is_ours, distance);
    const struct sweep_case *rival = best_of(race, is_rival, distance);
    double target = race->entrant.queue || race->entrant.pool ? 1 : goal->target;
    row_set_real(row, "target", target ? target : NAN);
    row_set_real(row, "core_to_core_ns", round(distance.median));
    describe_field(race, distance, row);
    row_set_text(row, "verdict", ours ? "no rival" : "not measured");
    if (!ours)
        return;
    describe_side(race, ours, distance, "ours", row);
    row_set_count(row, "reps", sweep_trials_at(ours, distance));
    row_set_count(row, "cores", row_count(&ours->row, "cores"));
    if (rival) {
        describe_side(race, rival, distance, "peer", row);
        row_set_count(row, "peer_reps", sweep_trials_at(rival, distance));
    } else if (has_no_rivals(goal)) {
        row_set_text(row, "peer", goal->rivals == RIVALS_CAPACITY ? "capacity" : "limit");
        row_set_real(row, "peer_value", goal->amount);
    } else {
        return;
    }
    if (!target && goal->amount) {
        target = row_real(row, "peer_value") / goal->amount;
        row_set_real(row, "target", target);
    }
    struct estimate lead = lead_of(goal, ours, rival, distance);
    row_set_real(row, "lead", lead.value);
    row_set_real(row, "low", lead.low);
    row_set_real(row, "high", lead.high);
    row_set_text(row, "verdict", verdict(lead, target));
}

static bool is_met(struct race race, size_t goal, struct distance distance)
{
    struct row row = {.columns = LEAD_COLUMNS};
    race.goal = &race.contest->goals[goal];
    judge_goal(&race, distance, &row);
    return !strncmp(row_text(&row, "verdict"), "met", 3);
}

static bool is_met_the_other_way(const struct race *race, struct distance distance)
{
    const struct goal *goals = race->contest->goals;
    if (race->goal != goals)
        return is_met(*race, 0, distance);
    for (size_t i = 1; i < MOST_GOALS && goals[i].name; i++)
        if (!is_met(*race, i, distance))
            return false;
    return true;
}

void race_judge(const struct race *race, struct distance distance, struct row *row)
{
    judge_goal(race, distance, row);
    if (race->contest->is_either_or && !strncmp(row_text(row, "verdict"), "missed", 6) &&
        is_met_the_other_way(race, distance))
        row_set_text(row, "verdict", "not needed");
}
