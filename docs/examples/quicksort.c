/* A parallel quicksort by fork-join, checked by a reduction. */
#include <laneway/laneway.h>

#include <stdio.h>
#include <stdlib.h>

enum { COUNT = 1000000, TOO_FEW_TO_SHARE = 1000 };

struct part {
    lw_scatter *pool;
    unsigned *numbers;
    size_t count;
};

/* Returns how many come first: at least one, and not all. */
static size_t partition(unsigned *numbers, size_t count)
{
    unsigned pivot = numbers[(count - 1) / 2];
    for (size_t low = 0, high = count - 1;; low++, high--) {
        while (numbers[low] < pivot)
            low++;
        while (numbers[high] > pivot)
            high--;
        if (low >= high)
            return high + 1;
        unsigned swapped = numbers[low];
        numbers[low] = numbers[high];
        numbers[high] = swapped;
    }
}

static void sort(void *arg)
{
    const struct part *part = arg;
    if (part->count < 2)
        return;
    size_t first = partition(part->numbers, part->count);
    struct part low = {part->pool, part->numbers, first};
    struct part high = {part->pool, part->numbers + first, part->count - first};
    if (part->count > TOO_FEW_TO_SHARE) {
        lw_scatter_join(part->pool, sort, &low, sort, &high);
    } else {
        sort(&low);
        sort(&high);
    }
}

struct summary {
    uint64_t sum, descents;
};

static void summarise(size_t from, size_t to, void *partial, void *arg)
{
    const unsigned *numbers = arg;
    struct summary *summary = partial;
    for (size_t i = from; i < to; i++) {
        summary->sum += numbers[i];
        summary->descents += i > 0 && numbers[i] < numbers[i - 1];
    }
}

static void add(void *into, const void *from, void *arg)
{
    (void)arg;
    ((struct summary *)into)->sum += ((const struct summary *)from)->sum;
    ((struct summary *)into)->descents += ((const struct summary *)from)->descents;
}

int main(void)
{
    static unsigned numbers[COUNT];
    uint64_t sum = 0;
    for (unsigned i = 0, state = 1; i < COUNT; i++) {
        numbers[i] = state = state * 1664525 + 1013904223;
        sum += state;
    }

    lw_error error;
    lw_scatter *pool = lw_scatter_open(NULL, &error);
    if (!pool) {
        fprintf(stderr, "%s\n", error.message);
        return EXIT_FAILURE;
    }
    sort(&(struct part){pool, numbers, COUNT});
    struct summary sorted = {0, 0};
    lw_status status =
        lw_scatter_reduce(pool, 0, COUNT, &sorted, sizeof sorted, summarise, add, numbers, NULL);
    lw_scatter_close(pool);

    bool right = status == LW_OK && sorted.sum == sum && sorted.descents == 0;
    printf("%d numbers %s\n", COUNT, right ? "sorted" : "NOT sorted");
    return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
