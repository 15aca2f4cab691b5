/* What a flat_map lends must outlive its inner work, whichever part of the inner chain cannot be
 * made. That work is queued behind a gate until the function has returned. */
#include "faults.h"

static struct {
    struct rig rig;
    struct probe value, arg, extra;
    lw_later *(*build)(void);
    counter returned;
} loan;

static lw_result borrow(void *arg)
{
    (void)arg;
    probe_run(&loan.value);
    probe_run(&loan.arg);
    return give(NULL);
}

static lw_later *start_borrower(void)
{
    return lw_submit(loan.rig.lane, LW_NORMAL, borrow, NULL, NULL);
}

static lw_later *build_inner_chain(void *value, void *arg)
{
    (void)value, (void)arg;
    begin_faults();
    return loan.build();
}

static void lend(void)
{
    struct gate gate = {0};
    loan.rig = open_rig(1, 1, LW_REJECT);
    hold_workers(loan.rig.lane, &gate, 1);
    lw_later *later = lw_flat_map(lw_settled(probe_as_value(&loan.value)), NULL, build_inner_chain,
                                  &loan.arg, probe_free);
    assert_true(refusals_so_far() || !lw_poll(later, NULL));
    lw_unref(later);
    gate_open(&gate);
    EVENTUALLY(count_of(&loan.value.frees));
    lw_status closed = lw_close(loan.rig.runtime);
    assert_true(closed == LW_OK || closed == LW_CANCELLED);
    assert_int_equal(count_of(&loan.value.frees), 1);
    assert_int_equal(count_of(&loan.arg.frees), 1);
    assert_true(refusals_so_far() || count_of(&loan.value.runs));
}

static lw_later *pass_value_on(void *value, void *arg)
{
    (void)arg;
    return lw_settled(give(value));
}

static lw_later *with_stages(void)
{
    lw_later *chain = lw_map(start_borrower(), loan.rig.other, add, NULL, NULL);
    chain = lw_recover(chain, NULL, probe_recover, &loan.extra, NULL);
    return lw_flat_map(lw_with_priority(chain, LW_HIGH), NULL, pass_value_on, NULL, NULL);
}

static lw_later *with_callbacks(void)
{
    lw_later *chain = lw_on_done(start_borrower(), loan.rig.other, probe_done, &loan.extra, NULL);
    return lw_on_cancel(chain, NULL, do_nothing, NULL, NULL);
}

static lw_later *with_a_timeout(void)
{
    return lw_timeout(start_borrower(), HOURS(1));
}

static lw_later *with_a_shield(void)
{
    return lw_shield(start_borrower());
}

static lw_later *gathered_alone(void)
{
    return lw_all((lw_later *[]){lw_settled(give(NULL)), start_borrower()}, 2);
}

static lw_later *gathered_with_others(void)
{
    return lw_all((lw_later *[]){start_borrower(), start_borrower(), start_borrower()}, 3);
}

static lw_later *in_a_group(void)
{
    lw_group *group = lw_group_new(loan.rig.lane, LW_NORMAL);
    if (!group)
        return lw_settled(fail_with(as_pointer((uintptr_t)LW_NO_MEMORY)));
    (void)survived(lw_group_post(group, borrow, NULL, NULL));
    return lw_map(lw_group_close(group), loan.rig.lane, add, NULL, NULL);
}

static lw_later *in_a_pipeline(void)
{
    return lw_timeout(lw_pipeline(loan.rig.lane, borrow, NULL, 0, 1, NULL, NULL), HOURS(1));
}

TEST(a_loan_outlives_inner_work_whose_chain_cannot_be_made)
{
    static lw_later *(*const builders[])(void) = {with_stages,   with_callbacks, with_a_timeout,
                                                  with_a_shield, gathered_alone, in_a_group,
                                                  in_a_pipeline};
    for (size_t i = 0; i < COUNT_OF(builders); i++) {
        loan.build = builders[i];
        sweep(lend);
    }
}

TEST(a_loan_outlives_several_pieces_of_inner_work_that_cannot_be_gathered)
{
    loan.build = gathered_with_others;
    sweep(lend);
}
