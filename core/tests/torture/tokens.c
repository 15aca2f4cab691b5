#include "torture.h"

enum state { UNUSED, LENT, RAN, FREED_UNRUN, FREED_AFTER_RUN };

/* False if the library still has it. */
static bool collect(struct purse *purse, struct token *token)
{
    /* Acquire: pairs with token_free(). */
    uint8_t state = lw_load(&token->state, LW_ACQUIRE);
    if (state == FREED_AFTER_RUN)
        purse->tally.ran[token->use]++;
    else if (state == FREED_UNRUN)
        purse->tally.discarded[token->use]++;
    return state != LENT && state != RAN;
}

struct token *token_take(struct purse *purse, enum use use)
{
    struct token *token;
    do {
        token = &purse->tokens[purse->next++ % TOKENS];
    } while (!collect(purse, token));
    token->use = (uint8_t)use;
    lw_store(&token->state, LENT, LW_RELAXED);
    return token;
}

void token_return(struct token *token)
{
    assert_int_equal(lw_exchange(&token->state, UNUSED, LW_RELAXED), LENT);
}

void token_run(void *token)
{
    if (lw_exchange(&((struct token *)token)->state, RAN, LW_RELAXED) != LENT)
        fail_msg("%s", "a task ran twice, or after its argument was freed");
}

void token_free(void *token)
{
    /* Release: pairs with collect(). */
    uint8_t state = lw_fetch_add(&((struct token *)token)->state, FREED_UNRUN - LENT, LW_RELEASE);
    if (state != LENT && state != RAN)
        fail_msg("%s", "an argument or value was freed twice");
}

void token_touch(void *token)
{
    assert_in_range(lw_load(&((struct token *)token)->state, LW_RELAXED), LENT, RAN);
}

void purse_audit(struct purse *purse, struct tally *total)
{
    for (size_t i = 0; i < TOKENS; i++)
        if (!collect(purse, &purse->tokens[i]))
            fail_msg("an argument or value (use %d) was never freed", purse->tokens[i].use);
    for (int use = 0; use < USES; use++) {
        total->ran[use] += purse->tally.ran[use];
        total->discarded[use] += purse->tally.discarded[use];
    }
    total->refused_posts += purse->tally.refused_posts;
    total->refused_callbacks += purse->tally.refused_callbacks;
    total->late_links += purse->tally.late_links;
}
