/* What a binding to another language needs: functions to stand in for its own, and small memory. */
#include "later/later.h"

#include <laneway/foreign.h>

_Static_assert(LW_CELL_SIZE <= LW_SMALL_BLOCK_SIZE, "a cell fits its block");

lw_result lw_ok(void *value, lw_free_fn free_value)
{
    return (lw_result){0, value, free_value};
}

static lw_result call_foreign(lw_result input, const lw_foreign *foreign)
{
    if (!foreign || !foreign->fn)
        return lw_fail_with(LW_INVALID, "the lw_foreign or its function is NULL", NULL, NULL);
    lw_result out = {0};
    foreign->fn(&input, foreign->arg, &out);
    return out;
}

lw_result lw_foreign_task(void *foreign)
{
    return call_foreign((lw_result){0}, foreign);
}

lw_result lw_foreign_map(void *value, void *foreign)
{
    return call_foreign((lw_result){.value = value}, foreign);
}

lw_result lw_foreign_recover(lw_result failure, void *foreign)
{
    return call_foreign(failure, foreign);
}

void lw_foreign_done(lw_result result, void *foreign)
{
    lw_result out = call_foreign(result, foreign);
    /* A failure is then logged, as one that nobody observed. */
    if (out.error || out.free_value)
        lw_unref(lw_settled(out));
}

void *lw_cell_alloc(void)
{
    return lw_block_alloc(LW_SMALL_BLOCK);
}

void lw_cell_free(void *cell)
{
    if (cell)
        lw_block_free(cell, LW_SMALL_BLOCK);
}
