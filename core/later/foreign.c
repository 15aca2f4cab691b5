/* What a binding to another language needs: functions to stand in for its own, and small memory. */
#include "later/later.h"

#include <laneway/foreign.h>

#include <limits.h>

_Static_assert(LW_CELL_SIZE <= LW_SMALL_BLOCK_SIZE, "a cell fits its block");

lw_result lw_ok(void *value, lw_free_fn free_value)
{
    return (lw_result){0, value, free_value};
}

/* Neither a status nor one of a program's own errors, which are positive. */
enum { NO_RESULT = INT_MIN };

static lw_result call_foreign(lw_result input, const lw_foreign *foreign, int error_if_unset)
{
    if (!foreign || !foreign->fn)
        return lw_fail_with(LW_INVALID, "the lw_foreign or its function is NULL", NULL, NULL);
    lw_result out = {.error = error_if_unset};
    foreign->fn(&input, foreign->arg, &out);
    if (out.error != NO_RESULT)
        return out;
    if (out.free_value)
        out.free_value(out.value);
    return lw_fail_with(LW_INVALID, "the foreign function set no result", NULL, NULL);
}

lw_result lw_foreign_task(void *foreign)
{
    return call_foreign((lw_result){0}, foreign, NO_RESULT);
}

lw_result lw_foreign_map(void *value, void *foreign)
{
    return call_foreign((lw_result){.value = value}, foreign, NO_RESULT);
}

lw_result lw_foreign_recover(lw_result failure, void *foreign)
{
    return call_foreign(failure, foreign, NO_RESULT);
}

void lw_foreign_done(lw_result result, void *foreign)
{
    lw_result out = call_foreign(result, foreign, LW_OK);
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
