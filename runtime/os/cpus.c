/*
 * /proc/self/cgroup names our cgroup in each hierarchy, and /proc/self/mountinfo says which part
 * of that hierarchy is mounted where. A parent's quota throttles its children too, so every folder
 * from ours up to the mount point counts. Formats: cgroups(7), proc(5), and the kernel's
 * cgroup-v2 and sched-bwc pages.
 */
#include "os/cpus.h"

#include <limits.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NO_QUOTA UINT_MAX

enum cgroup_version {
    CGROUP_V1,
    CGROUP_V2,
    CGROUP_VERSIONS
};

struct cgroup_mount {
    enum cgroup_version version;
    const char *top;   /* the cgroup that is mounted: not "/" in some containers */
    const char *point; /* where */
};

static unsigned smaller(unsigned a, unsigned b)
{
    return a < b ? a : b;
}

static FILE *open_in(const char *folder, const char *name)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/%s", folder, name) >= (int)sizeof path)
        return NULL;
    return fopen(path, "rce"); /* no cancellation point, closed on exec */
}

/* Numbers that are missing or are words, such as "max", read as 0. */
static void read_numbers(const char *folder, const char *name, long long *numbers, size_t count)
{
    char line[64] = "";
    FILE *file = open_in(folder, name);
    if (file) {
        if (!fgets(line, sizeof line, file))
            line[0] = '\0';
        fclose(file);
    }
    char *rest = line;
    for (size_t i = 0; i < count; i++)
        numbers[i] = strtoll(rest, &rest, 10);
}

static unsigned folder_quota(const char *folder, enum cgroup_version version)
{
    long long numbers[2];
    if (version == CGROUP_V2) {
        read_numbers(folder, "cpu.max", numbers, 2);
    } else {
        read_numbers(folder, "cpu.cfs_quota_us", &numbers[0], 1);
        read_numbers(folder, "cpu.cfs_period_us", &numbers[1], 1);
    }
    long long quota = numbers[0];
    long long period = numbers[1];
    if (quota <= 0 || period <= 0)
        return NO_QUOTA;
    long long cpus = (quota - 1) / period + 1;
    return cpus < NO_QUOTA ? (unsigned)cpus : NO_QUOTA;
}

/* What follows `top` in `path`: "" or "/...". NULL unless path is top or lies below it. */
static const char *path_below(const char *path, const char *top)
{
    size_t length = strcmp(top, "/") == 0 ? 0 : strlen(top);
    if (strncmp(path, top, length) != 0 || (path[length] != '/' && path[length] != '\0'))
        return NULL;
    return path + length;
}

static unsigned mount_quota(const char *root, const struct cgroup_mount *mount, const char *cgroup)
{
    const char *below = path_below(cgroup, mount->top);
    /* A process that was moved out of its cgroup namespace sees a path that starts with "/..". */
    if (!below || path_below(below, "/.."))
        return NO_QUOTA;

    char folder[PATH_MAX];
    int length = snprintf(folder, sizeof folder, "%s%s%s", root, mount->point, below);
    if (length >= (int)sizeof folder)
        return NO_QUOTA;
    char *below_point = folder + length - strlen(below);

    unsigned tightest = NO_QUOTA;
    for (char *end = folder + length; end; end = strrchr(below_point, '/')) {
        *end = '\0';
        tightest = smaller(tightest, folder_quota(folder, mount->version));
    }
    return tightest;
}

static bool lists_cpu_controller(char *comma_separated)
{
    while (comma_separated) {
        if (strcmp(strsep(&comma_separated, ","), "cpu") == 0)
            return true;
    }
    return false;
}

/* mountinfo writes a space, tab, newline or backslash in a path as \ and three octal digits. */
static char *unescape(char *path)
{
    char *to = path;
    for (const char *from = path; *from; from++) {
        if (*from == '\\' && strspn(from + 1, "01234567") >= 3) {
            *to++ = (char)((from[1] - '0') * 64 + (from[2] - '0') * 8 + (from[3] - '0'));
            from += 3;
        } else {
            *to++ = *from;
        }
    }
    *to = '\0';
    return path;
}

/* "id parent device top point options [tags] - type source controllers". True for a mount that
 * can hold a CPU quota. */
static bool parse_mount(char *line, struct cgroup_mount *mount)
{
    char *rest = strstr(line, " - ");
    if (!rest)
        return false;
    *rest = '\0';
    rest += strlen(" - ");
    const char *type = strsep(&rest, " ");
    strsep(&rest, " ");
    if (strcmp(type, "cgroup2") == 0)
        mount->version = CGROUP_V2;
    else if (strcmp(type, "cgroup") == 0 && lists_cpu_controller(strsep(&rest, "\n")))
        mount->version = CGROUP_V1;
    else
        return false;

    for (int skipped = 0; skipped < 3; skipped++)
        strsep(&line, " ");
    char *top = strsep(&line, " ");
    char *point = strsep(&line, " ");
    if (!point)
        return false;
    mount->top = unescape(top);
    mount->point = unescape(point);
    return true;
}

/* Lines read "id:controllers:path", with no controllers for version 2. The caller frees. */
static void read_own_cgroups(const char *root, char *cgroups[CGROUP_VERSIONS])
{
    FILE *file = open_in(root, "proc/self/cgroup");
    if (!file)
        return;
    char *line = NULL;
    size_t size = 0;
    while (getline(&line, &size, file) > 0) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":");
        if (!rest)
            continue;
        enum cgroup_version version = *controllers ? CGROUP_V1 : CGROUP_V2;
        if (!cgroups[version] && (version == CGROUP_V2 || lists_cpu_controller(controllers)))
            cgroups[version] = strndup(rest, strcspn(rest, "\n"));
    }
    free(line);
    fclose(file);
}

unsigned filch_cpus_quota_under(const char *root)
{
    FILE *mounts = open_in(root, "proc/self/mountinfo");
    if (!mounts)
        return NO_QUOTA;
    char *cgroups[CGROUP_VERSIONS] = {NULL};
    read_own_cgroups(root, cgroups);

    unsigned tightest = NO_QUOTA;
    char *line = NULL;
    size_t size = 0;
    while (getline(&line, &size, mounts) > 0) {
        struct cgroup_mount mount;
        if (parse_mount(line, &mount) && cgroups[mount.version])
            tightest = smaller(tightest, mount_quota(root, &mount, cgroups[mount.version]));
    }
    free(line);
    free(cgroups[CGROUP_V1]);
    free(cgroups[CGROUP_V2]);
    fclose(mounts);
    return tightest;
}

unsigned filch_cpus_available_under(const char *root, const struct traits *thread)
{
    long count = CPU_COUNT_S(sizeof thread->affinity, thread->affinity);
    if (count == 0)
        count = sysconf(_SC_NPROCESSORS_ONLN);
    return smaller(count > 0 ? (unsigned)count : 1, filch_cpus_quota_under(root));
}

unsigned filch_cpus_available_to(const struct traits *thread)
{
    return filch_cpus_available_under("", thread);
}
