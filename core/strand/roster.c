/* Keeping a lane's roster of strands, and finding a strand in it. */
#include "lane/roster.h"
#include "strand/state.h"

static struct lw_roster *enter_roster(lw_lane *root)
{
    struct lw_roster *roster = lw_lane_roster(root);
    lw_latch_enter(&roster->latch);
    return roster;
}

static struct lw_strand *strand_at(struct lw_node *node)
{
    return node ? LW_CONTAINER(node, struct lw_strand, in_roster) : NULL;
}

/* NULL if it is in no list. */
static struct lw_dlist *list_of(struct lw_roster *roster, const struct lw_strand *strand)
{
    if (strand->is_filed_as_waited_on)
        return &roster->waited_on;
    return strand->filed_level == LW_NO_LEVEL ? NULL : &roster->evictable[strand->filed_level];
}

static void count_filed(struct lw_roster *roster, const struct lw_strand *strand, int change)
{
    if (strand->is_filed_as_waited_on)
        lw_store(&roster->waited_on_count,
                 lw_load(&roster->waited_on_count, LW_RELAXED) + (size_t)change, LW_RELAXED);
    unsigned level = strand->filed_level;
    if (level == LW_NO_LEVEL)
        return;
    roster->holding[level] += (unsigned)change;
    uint32_t others = lw_load(&roster->levels, LW_RELAXED) & ~(UINT32_C(1) << level);
    lw_store(&roster->levels, others | (uint32_t)(roster->holding[level] > 0) << level, LW_RELAXED);
}

void lw_roster_file(struct lw_strand *strand)
{
    bool is_waited_on = lw_strand_first_waiter(strand) != NULL;
    /* Other lanes are spared the latch. After a reload, a strand is filed when it next moves. */
    unsigned level = lw_lane_evicts(strand->head.root) ? strand->lowest_level : LW_NO_LEVEL;
    if (is_waited_on == strand->is_filed_as_waited_on && level == strand->filed_level)
        return;
    struct lw_roster *roster = enter_roster(strand->head.root);
    lw_store(&roster->kind, &lw_strand_kind, LW_RELAXED);
    struct lw_dlist *from = list_of(roster, strand);
    count_filed(roster, strand, -1);
    strand->is_filed_as_waited_on = is_waited_on;
    strand->filed_level = level & 7;
    count_filed(roster, strand, 1);
    struct lw_dlist *to = list_of(roster, strand);
    if (from && from != to)
        lw_dlist_remove(from, &strand->in_roster);
    if (to && from != to)
        lw_dlist_append(to, &strand->in_roster);
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): no list of a roster is at NULL */
    if (!roster->waited_on.first)
        lw_store(&roster->room_wanted, 0, LW_RELAXED);
    lw_latch_leave(&roster->latch);
}

/* The latch orders this with lw_roster_begin_round(): that sees the wish, or we see the room. */
void lw_roster_want_room(struct lw_strand *strand, int64_t room)
{
    struct lw_roster *roster = enter_roster(strand->head.root);
    int64_t wanted = lw_load(&roster->room_wanted, LW_RELAXED);
    if (!wanted || room < wanted)
        lw_store(&roster->room_wanted, room, LW_RELAXED);
    lw_latch_leave(&roster->latch);
}

size_t lw_roster_begin_round(lw_lane *root, bool is_closed)
{
    struct lw_roster *roster = enter_roster(root);
    int64_t wanted = lw_load(&roster->room_wanted, LW_RELAXED);
    bool is_due = is_closed || (wanted && lw_lane_free_room(root) >= wanted);
    size_t count = is_due ? lw_load(&roster->waited_on_count, LW_RELAXED) : 0;
    /* Each that still lacks a place will wish again. */
    if (is_due)
        lw_store(&roster->room_wanted, 0, LW_RELAXED);
    lw_latch_leave(&roster->latch);
    return count;
}

static struct lw_strand *first_of_level(struct lw_roster *roster, int level)
{
    if (roster->evictable[level].first || !roster->holding[level])
        return strand_at(roster->evictable[level].first);
    struct lw_node *node = roster->waited_on.first;
    while (strand_at(node)->filed_level != level)
        node = node->next;
    return strand_at(node);
}

/* The strand goes to the back of its list, so that all take turns. Only a round moves those that
 * are waited on, or it could miss one. */
static struct lw_strand *take_next(lw_lane *root, int level)
{
    for (unsigned attempts = 0;; lw_back_off(&attempts)) {
        struct lw_roster *roster = enter_roster(root);
        struct lw_strand *strand = level == LW_NO_LEVEL ? strand_at(roster->waited_on.first)
                                                        : first_of_level(roster, level);
        bool is_ours = strand && lw_try_latch(&strand->latch, LW_RANK_STRAND);
        if (is_ours && (level == LW_NO_LEVEL || !strand->is_filed_as_waited_on)) {
            lw_dlist_remove(list_of(roster, strand), &strand->in_roster);
            lw_dlist_append(list_of(roster, strand), &strand->in_roster);
        }
        lw_latch_leave(&roster->latch);
        if (is_ours || !strand)
            return strand;
    }
}

struct lw_strand *lw_roster_next_waited_on(lw_lane *root)
{
    return take_next(root, LW_NO_LEVEL);
}

struct lw_strand *lw_roster_find_evictable(lw_lane *root, int level)
{
    return take_next(root, level);
}
