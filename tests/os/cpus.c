/* The default pool size, on made-up /proc and cgroup trees and made-up affinity masks. */
#include "os/cpus.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <filch.h>
#include <ftw.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define V2_MOUNT "30 25 0:26 / /cg rw,nosuid shared:4 master:1 - cgroup2 cgroup2 rw,nsdelegate\n"

static char root[] = "/tmp/filch-cpus-XXXXXX";

static struct {
    int possible, allowed, error;
} made_up_cpus;

int __real_sched_getaffinity(pid_t pid, size_t size, cpu_set_t *set);

int __wrap_sched_getaffinity(pid_t pid, size_t size, cpu_set_t *set)
{
    if (made_up_cpus.error || size * CHAR_BIT < (size_t)made_up_cpus.possible) {
        errno = made_up_cpus.error ? made_up_cpus.error : EINVAL;
        return -1;
    }
    if (!made_up_cpus.possible)
        return __real_sched_getaffinity(pid, size, set);
    CPU_ZERO_S(size, set);
    for (int i = 1; i <= made_up_cpus.allowed; i++)
        CPU_SET_S(made_up_cpus.possible - i, size, set);
    return 0;
}

static void make_root(void)
{
    cr_assert_not_null(mkdtemp(root));
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static void remove_root(void)
{
    nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void put(const char *name, const char *text)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "w");
    cr_assert_not_null(file, "%s", path);
    fputs(text, file);
    fclose(file);
}

static void put_proc(const char *cgroup, const char *mountinfo)
{
    put("proc/self/cgroup", cgroup);
    put("proc/self/mountinfo", mountinfo);
}

static unsigned quota(void)
{
    return filch_cpus_quota_under(root);
}

TestSuite(cpus, .init = make_root, .fini = remove_root, .timeout = 30);

Test(cpus, no_proc_means_no_quota)
{
    cr_expect_eq(quota(), UINT_MAX);
    put("proc/self/mountinfo", V2_MOUNT);
    put("cg/cpu.max", "100000 100000\n");
    cr_expect_eq(quota(), UINT_MAX);
}

Test(cpus, quota_is_rounded_up_and_nonsense_is_no_quota)
{
    static const struct {
        const char *text;
        unsigned cpus;
    } cases[] = {
        {"1000 100000\n", 1},       {"100000 100000\n", 1}, {"100001 100000\n", 2},
        {"250000 50000\n", 5},      {"100000\n", UINT_MAX}, {"", UINT_MAX},
        {"max 100000\n", UINT_MAX}, {"5 0\n", UINT_MAX},    {"9223372036854775807 2\n", UINT_MAX},
    };
    put_proc("0::/\n", V2_MOUNT);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        put("cg/cpu.max", cases[i].text);
        cr_expect_eq(quota(), cases[i].cpus, "cpu.max: %s", cases[i].text);
    }
}

Test(cpus, tightest_ancestor_up_to_the_mount_point_wins)
{
    put_proc("0::/a/b/c\n", V2_MOUNT);
    put("cpu.max", "100000 100000\n");
    put("cg/a/sibling/cpu.max", "100000 100000\n");
    put("cg/a/b/c/cpu.max", "800000 100000\n");
    cr_expect_eq(quota(), 8);
    put("cg/a/b/cpu.max", "max 100000\n");
    put("cg/a/cpu.max", "600000 100000\n");
    cr_expect_eq(quota(), 6);
    put("cg/cpu.max", "700000 100000\n");
    cr_expect_eq(quota(), 6);
    put("cg/cpu.max", "300000 100000\n");
    cr_expect_eq(quota(), 3);
}

Test(cpus, version_1_uses_the_cpu_controller_only)
{
    put_proc("5:cpuset:/other\n4:cpuacct,cpu:/job\n0::/\n",
             "31 25 0:27 / /set rw - cgroup cgroup rw,cpuset\n"
             "32 25 0:28 / /cpu rw - cgroup cgroup rw,cpuacct,cpu\n" V2_MOUNT);
    put("set/job/cpu.cfs_quota_us", "100000\n");
    put("set/job/cpu.cfs_period_us", "100000\n");
    put("cpu/job/cpu.cfs_quota_us", "-1\n");
    put("cpu/job/cpu.cfs_period_us", "100000\n");
    cr_expect_eq(quota(), UINT_MAX);
    put("cpu/job/cpu.cfs_quota_us", "350000\n");
    cr_expect_eq(quota(), 4);
}

Test(cpus, container_mounts_only_its_own_part)
{
    const char *mount = "32 25 0:28 /docker/abc /cg ro - cgroup2 cgroup2 rw\n";
    put("cg/cpu.max", "400000 100000\n");
    put("cg/inner/cpu.max", "200000 100000\n");
    put_proc("0::/docker/abc\n", mount);
    cr_expect_eq(quota(), 4);
    put_proc("0::/docker/abc/inner\n", mount);
    cr_expect_eq(quota(), 2);
    put_proc("0::/docker/abcdef\n", mount);
    cr_expect_eq(quota(), UINT_MAX);
}

Test(cpus, namespace_that_we_have_left_does_not_count)
{
    put("cg/cpu.max", "400000 100000\n");
    put_proc("0::/../elsewhere\n", V2_MOUNT);
    cr_expect_eq(quota(), UINT_MAX);
    put_proc("0::/..dots\n", V2_MOUNT);
    cr_expect_eq(quota(), 4);
}

Test(cpus, paths_may_hold_spaces_colons_and_backslashes)
{
    put_proc("0::/a\\x2db/pod:1 x\n",
             "32 25 0:28 /a\\134x2db /my\\040cg rw - cgroup2 cgroup2 rw\n");
    put("my cg/pod:1 x/cpu.max", "300000 100000\n");
    cr_expect_eq(quota(), 3);
}

Test(cpus, malformed_lines_are_skipped)
{
    put_proc("\nnonsense\n1:cpu\n0::/\n",
             "\nnonsense\n1 2 - cgroup2\n1 2 3 / /x rw - cgroup\n - \n" V2_MOUNT);
    put("cg/cpu.max", "300000 100000\n");
    cr_expect_eq(quota(), 3);
}

static unsigned available(void)
{
    struct traits own;
    filch_traits_read(&own);
    return filch_cpus_available_under(root, &own);
}

Test(cpus, smaller_of_a_large_mask_and_the_quota)
{
    made_up_cpus.possible = 8192;
    made_up_cpus.allowed = 3000;
    cr_expect_eq(available(), 3000);
    put_proc("0::/\n", V2_MOUNT);
    put("cg/cpu.max", "1200000 100000\n");
    cr_expect_eq(available(), 12);
    made_up_cpus.allowed = 5;
    cr_expect_eq(available(), 5);
}

Test(cpus, refused_mask_means_every_online_cpu)
{
    made_up_cpus.error = EPERM;
    cr_expect_eq(available(), sysconf(_SC_NPROCESSORS_ONLN));
}

Test(cpus, pinned_thread_has_one)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    cr_assert_eq(sched_setaffinity(0, sizeof one, &one), 0);
    cr_expect_eq(filch_cpu_count(), 1);
}
