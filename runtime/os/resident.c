#include "os/resident.h"

#include <dlfcn.h>
#include <sys/auxv.h>

/* A program that lacks these can unload nothing, and need not link them for us. */
#pragma weak dladdr
#pragma weak dlopen

void filch_stay_loaded(void)
{
    static const char inside_us = 0;
    Dl_info ours, program;
    if (dladdr && dlopen && dladdr(&inside_us, &ours) &&
        dladdr((void *)getauxval(AT_ENTRY), &program) && ours.dli_fbase != program.dli_fbase)
        dlopen(ours.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}
