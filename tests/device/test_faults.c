/* Every operation, with each allocation refused in turn and each report of progress cancelled.
 *
 * With the full effort all operands get every turn. With the usual one, small ones do on the CPU.
 */
#include "support/trial.h"

#include <string.h>

static void strike_at_each_turn(const operation *op, trial_setup setup, int64_t most_turns)
{
    trial *calm = trial_run(op, (trial_setup){setup.variant, .large = setup.large});
    int64_t turns = trial_turns(calm, setup.fault);
    int64_t step = test_effort() == FULL_EFFORT ? 1 : turns / most_turns + 1;
    for (setup.turn = random_below(&calm->seed, step); setup.turn < turns; setup.turn += step) {
        trial *t = trial_run(op, setup);
        if (setup.fault != EXHAUSTION || t->failures == 0)
            assert_same_results(t, calm);
        trial_close(t);
    }
    trial_close(calm);
}

static void strike_small(const operation *op, fault kind, uint64_t variants)
{
    bool on_cpu = test_device() == NZ_CPU;
    bool all = test_effort() >= (on_cpu ? USUAL_EFFORT : FULL_EFFORT);
    int64_t most_turns = all ? INT64_MAX : on_cpu ? 25 : test_samples(3, 10);
    for (uint64_t variant = 0; variant < (all ? variants : 1); variant++)
        strike_at_each_turn(op, (trial_setup){variant, .fault = kind}, most_turns);
}

static void a_call_may_be_repeated_after_a_refusal(void **op)
{
    strike_small(*op, ONE_REFUSAL, 4);
}

static void memory_may_run_out_for_good(void **op)
{
    strike_small(*op, EXHAUSTION, 2);
}

static void threads_may_be_refused_memory(void **op)
{
    strike_at_each_turn(*op, (trial_setup){.large = true, .fault = ONE_REFUSAL}, 2);
}

static void a_call_may_be_repeated_after_a_cancellation(void **op)
{
    strike_small(*op, CANCELLATION, 3);
    if (test_effort() > LOW_EFFORT)
        strike_at_each_turn(*op, (trial_setup){.large = true, .fault = CANCELLATION}, 2);
}

static void a_context_may_lack_memory(void **state)
{
    (void)state;
    for (int64_t allowed = 0, refused = true; refused; allowed++) {
        test_budget budget = {.left = allowed};
        nz_context_options options = test_options_on(&budget);
        nz_context *ctx = NULL;
        nz_status status = nz_context_create(&options, &ctx);
        refused = budget.left < 0;
        assert_status(ctx, refused ? NZ_ERR_MEMORY : NZ_OK, status);
        assert_true(!refused || strstr(nz_context_message(ctx), "memory"));
        nz_context_destroy(ctx);
        assert_int_equal(budget.live, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_context_may_lack_memory)};
    int result = RUN_TESTS(tests);
    if (result)
        return result;
    result |= FOR_EACH_OPERATION(a_call_may_be_repeated_after_a_refusal);
    result |= FOR_EACH_OPERATION(memory_may_run_out_for_good);
    result |= FOR_EACH_OPERATION(a_call_may_be_repeated_after_a_cancellation);
    return result ||
           (test_effort() > LOW_EFFORT && FOR_EACH_OPERATION(threads_may_be_refused_memory));
}
