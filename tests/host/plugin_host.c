/*
 * A program that does not link filch.
 * plugin-host load PLUGIN: a thread loads the plug-in, uses it, and ends.
 * plugin-host unload PLUGIN: the thread closes the plug-in before it ends.
 */
#include "support/kit.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static bool unloads, worked;

static void use_plugin(void *path)
{
    void *plugin = dlopen(path, RTLD_NOW);
    bool (*use_a_pool)(void) = plugin ? dlsym(plugin, "plugin_use_a_pool") : NULL;
    worked = use_a_pool && use_a_pool() && (!unloads || dlclose(plugin) == 0);
    if (!worked) {
        const char *error = dlerror();
        fprintf(stderr, "%s\n", error ? error : "the plug-in's pool failed");
    }
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    unloads = strcmp(argv[1], "unload") == 0;
    kit_join(kit_spawn(use_plugin, argv[2]));
    return !worked;
}
