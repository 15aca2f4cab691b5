/* Copies of queues, with parameters that make their rare paths common. */
#include <laneway/registry.h>

#include <string.h>

static struct variant {
    const char *name, *original, *parameter;
    uint64_t value;
    lw_queue_backend backend;
    lw_queue_parameter parameters[LW_MOST_PARAMETERS + 1];
} variants[] = {
    {.name = "lprq in small rings", .original = "lprq", .parameter = "ring_size", .value = 8},
    {.name = "bbq in two blocks", .original = "bbq", .parameter = "blocks", .value = 2},
    {.name = "cc with short passes", .original = "cc", .parameter = "combine", .value = 2},
    {.name = "sharded in short turns", .original = "sharded", .parameter = "turn", .value = 1},
};

__attribute__((constructor)) static void register_variants(void)
{
    for (size_t each = 0; each < sizeof variants / sizeof *variants; each++) {
        struct variant *variant = &variants[each];
        const lw_queue_backend *original = lw_queue_find(variant->original, NULL);
        bool changed = false;
        for (size_t i = 0; original->parameters[i].name; i++) {
            variant->parameters[i] = original->parameters[i];
            if (strcmp(original->parameters[i].name, variant->parameter) == 0) {
                variant->parameters[i].fallback = variant->value;
                changed = true;
            }
        }
        variant->backend = *original;
        variant->backend.name = variant->name;
        variant->backend.parameters = variant->parameters;
        if (!changed ||
            lw_register(&(lw_module){LW_BACKEND_ABI, &variant->backend, NULL}, NULL) != LW_OK)
            __builtin_trap();
    }
}
