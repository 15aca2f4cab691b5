/* A host that knows nothing of the library, and loads and unloads plugins that use it. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static void *load_use_and_unload(void *path)
{
    void *plugin = dlopen(path, RTLD_NOW);
    if (!plugin)
        return print_error("%s\n", dlerror()), NULL;
    int (*work)(void);
    *(void **)&work = dlsym(plugin, "plugin_work");
    int calls = work();
    return dlclose(plugin) == 0 && calls == 1 ? path : NULL;
}

static unsigned free_keys(void)
{
    pthread_key_t keys[PTHREAD_KEYS_MAX];
    unsigned count = 0;
    while (count < PTHREAD_KEYS_MAX && pthread_key_create(&keys[count], NULL) == 0)
        count++;
    for (unsigned i = 0; i < count; i++)
        assert_int_equal(pthread_key_delete(keys[i]), 0);
    return count;
}

static void use_on_a_thread_that_then_ends(void *path)
{
    pthread_t thread;
    void *worked = NULL;
    assert_int_equal(pthread_create(&thread, NULL, load_use_and_unload, path), 0);
    assert_int_equal(pthread_join(thread, &worked), 0);
    assert_non_null(worked);
}

static void a_plugin_is_really_unloaded_and_leaves_no_handler_behind(void **path)
{
    use_on_a_thread_that_then_ends(*path);
    unsigned keys = free_keys();
    for (int round = 0; round < 3; round++) {
        use_on_a_thread_that_then_ends(*path);
        assert_non_null(load_use_and_unload(*path));
    }
    assert_int_equal(free_keys(), keys);

    pid_t child = fork();
    if (child == 0)
        _exit(0);
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test_prestate(
        a_plugin_is_really_unloaded_and_leaves_no_handler_behind, argv[argc - 1])};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
