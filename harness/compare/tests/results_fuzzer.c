/* Reads the input as a result file, and compares it with itself in each way. */
#include "compare/page.h"

#include <stdlib.h>
#include <string.h>

static const char *settings_of(const char *kind)
{
    return strcmp(kind, "lead") ? "queue pool loop policy cores capacity rate" : NULL;
}

static void compare(struct comparison comparison, FILE *out)
{
    lw_error error;
    if (comparison_pair(&comparison, &error)) {
        comparison_test(&comparison);
        for (size_t i = 0; i < comparison.pair_count * comparison.layout->series_count; i++)
            if (comparison.p_values[i] < 0 || comparison.p_values[i] > 1)
                abort();
        for (enum format format = FORMAT_TEXT; format < FORMAT_CSV; format++)
            comparison_print(&comparison, format, &(struct values){0}, out, out);
    }
    comparison_free(&comparison);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    FILE *in = must(fmemopen((void *)data, size, "r")), *out = must(fopen("/dev/null", "we"));
    struct layout layout = {.settings_of = settings_of};
    struct results results;
    lw_error error;
    if (results_read(&results, in, "input", &layout, &error)) {
        struct comparison comparison = {.layout = &layout, .first = &results, .by = 7};
        compare(comparison, out);
        comparison.second = &results;
        comparison.by_given = true;
        compare(comparison, out);
    } else if (strncmp(error.message, "input", 5) != 0) {
        abort(); /* a refusal names the file */
    }
    results_free(&results);
    (void)fclose(in);
    (void)fclose(out);
    return 0;
}
