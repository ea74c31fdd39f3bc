#!/usr/bin/env python3
"""filch-bench and bench/chart, as their users run them. version-1.json holds made-up figures."""

import json
import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any, Callable, Union
from xml.etree import ElementTree

HERE = Path(__file__).resolve().parent
BENCH = Path(os.environ["FILCH_BENCH"])
CHART = HERE.parents[1] / "bench/chart"
FIXTURE = HERE / "version-1.json"
BRIEFLY = ("--repeats", "1", "--scale", "0.002")
# The mutex pool has no priorities and no promises. These peers do.
BEYOND_THE_BASELINE = {
    "promises": {"jdk-tpe", "jdk-fjp"},
    "levels": {"tbb", "dispatch", "jdk-tpe"},
    "levels-each": {"jdk-tpe"},
    "urgent": {"tbb", "dispatch", "jdk-tpe"},
}

Argument = Union[str, Path]


class BenchCase(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def finish(self, *command: Argument, status: int = 0) -> "subprocess.CompletedProcess[str]":
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def report(self, *options: Argument) -> str:
        return self.finish(BENCH, *options).stdout

    def results(self, *options: Argument) -> Any:
        return json.loads(self.report(*options, "--json"))

    def rows(self, *options: Argument) -> dict[str, Any]:
        return {row["name"]: row for row in self.results(*BRIEFLY, *options)["rows"]}

    def assert_refused(self, message: str, *command: Argument) -> None:
        with self.subTest(message):
            done = self.finish(*command, status=2)
            self.assertEqual(done.stdout, "")
            self.assertEqual(len(done.stderr.splitlines()), 1, done.stderr)
            self.assertIn(message, done.stderr)

    def altered(self, change: Callable[[Any], object]) -> Path:
        results = json.loads(FIXTURE.read_text())
        change(results)
        path = self.folder / f"{len(list(self.folder.iterdir()))}.json"
        path.write_text(json.dumps(results))
        return path


class Workloads(BenchCase):
    def test_every_default_workload_passes_its_check_beside_another_pool(self) -> None:
        rows = self.rows("--workers", "2")
        listed = re.findall(r"^  (\S+)", self.report("--list").split("Pools:")[0], re.M)
        self.assertEqual(list(dict.fromkeys(name.split(":")[0] for name in rows)), listed)
        for name, row in rows.items():
            self.assertIn("filch", row["pools"], name)
            if name.split(":")[0] not in BEYOND_THE_BASELINE:
                self.assertGreater(len(row["pools"]), 1, name)

    def test_urgent_gives_the_waits_and_the_batch_with_and_without_them(self) -> None:
        for workers in ("1", "3"):
            rows = self.rows("--workload", "urgent", "--workers", workers)
            parts = ("p50", "p99", "batch", "alone")
            self.assertEqual(list(rows), [f"urgent:{part}" for part in parts])
            for name, row in rows.items():
                self.assertGreater(row["pools"]["filch"]["samples"][0], 0, name)

    def test_every_wide_workload_passes_its_check(self) -> None:
        rows = self.rows("--wide")
        parts = {"calls", "shapes", "memory", "queues", "threads", "sizes", "busy"}
        self.assertEqual({name.split("/")[0] for name in rows}, parts)
        self.assertEqual([name for name, row in rows.items() if "filch" not in row["pools"]], [])

    def test_the_sweep_spans_its_sizes_and_has_an_answer_for_each_pool(self) -> None:
        results = self.results(*BRIEFLY, "--sweep")
        sizes = [row["settings"]["task_ns"] for row in results["rows"]]
        self.assertEqual((sizes[0], sizes[-1], sizes), (10, 100000, sorted(sizes)))
        self.assertEqual(set(results["half_speed_task_ns"]), {"filch", "mutex"})


class CommandLine(BenchCase):
    def test_bad_options_get_one_line_and_status_2(self) -> None:
        for message, *options in [
            ("--nonsense", "--nonsense"),
            ("requires an argument", "--workers"),
            ("--workers needs a whole number from 1 to 32767, not '0'", "--workers", "0"),
            ("not '2x'", "--producers", "2x"),
            ("not ''", "--repeats", ""),
            ("not '99999999999999999999'", "--task-ns", "99999999999999999999"),
            ("not 'nan'", "--scale", "nan"),
            ("no workload matches 'emty'", "--workload", "tree,emty"),
            ("no pool is called ''", "--pool", "filch,"),
            ("no part called 'cals'", "--wide", "cals"),
            ("unexpected argument 'empty'", "empty"),
            ("--driver needs filch, mutex or serial", "--driver", "tbb"),
            ("--load runs nothing", "--sweep", "--load", str(FIXTURE)),
            ("cannot write", "--json", str(self.folder / "absent/results.json")),
        ]:
            self.assert_refused(message, BENCH, *options)

    def test_the_manual_and_the_guide_name_every_option(self) -> None:
        options = set(re.findall(r"--[a-z-]+", self.report("--help")))
        self.assertIn("--task-ns", options)
        for page in ("bench/filch-bench.1", "docs/benchmark.md"):
            text = (HERE.parents[1] / page).read_text().replace("\\-", "-")
            self.assertEqual(options - set(re.findall(r"--[a-z-]+", text)), set(), page)

    def test_options_reach_the_workloads_that_they_apply_to(self) -> None:
        options = "--workers 3 --producers 5 --task-ns 70 --repeats 4 --pool mutex".split()
        rows = self.rows("--workload", "empty,single,tree", *options)
        settings = {
            name: [row["settings"][key] for key in ("workers", "producers", "task_ns")]
            for name, row in rows.items()
        }
        self.assertEqual(settings, {"empty": [3, 5, 70], "single": [1, 5, 70], "tree": [3, 1, 0]})
        self.assertEqual(list(rows["tree"]["pools"]), ["mutex"])
        self.assertEqual(len(rows["tree"]["pools"]["mutex"]["samples"]), 4)
        self.assertEqual(len(rows["tree"]["line_round_trip_ns"]), 4)

    @unittest.skipIf(len(os.sched_getaffinity(0)) < 2, "it pins threads to the first two CPUs")
    def test_more_than_1024_cpus_are_counted_and_used(self) -> None:
        cpus = len(os.sched_getaffinity(0)) + 1500
        preloaded = ("env", f"LD_PRELOAD={os.environ['MANY_CPUS']}", BENCH)
        for workers in ((), ("--workers", str(cpus))):
            done = self.finish(*preloaded, *BRIEFLY, *workers, "--workload", "empty", "--json")
            results = json.loads(done.stdout)
            self.assertEqual(results["machine"]["cpus"], cpus)
            self.assertEqual(results["rows"][0]["settings"]["workers"], cpus)
            self.assertIn("filch", results["rows"][0]["pools"])

    def test_a_pattern_stays_within_its_part(self) -> None:
        rows = self.rows("--workload", "*loop*,shapes/tiny-*", "--pool", "serial")
        self.assertEqual(list(rows), ["loop-4us", "loop-1ms", "loop-uneven", "shapes/tiny-loop"])


class Drivers(BenchCase):
    """Shell scripts stand in for peers that work, lie, crash and hang."""

    def with_peer(self, each_turn: str, pool: str = "tbb") -> tuple[Argument, ...]:
        script = self.folder / f"peer-{pool}"
        script.write_text(f"#!/bin/sh\necho ready 9.9\nwhile read -r _; do {each_turn}; done\n")
        script.chmod(0o755)
        return ("--peer-dir", self.folder, "--workload", "empty", "--pool", pool, *BRIEFLY)

    def test_a_missing_peer_is_a_line_and_no_failure(self) -> None:
        report = self.report(*self.with_peer("echo ok 7 8 0 0 0 0"), "--pool", "glib")
        self.assertRegex(report, r"glib +missing: not installed")
        self.assertRegex(report, r"tbb +9\.9")

    def test_turns_alternate_and_the_warm_up_is_left_out(self) -> None:
        log = self.folder / "log"
        turn = f'echo "$2" >>{log}; n=$((n + 1)); echo ok $n 1$n 0 0 0 0.5'
        results = self.results(*self.with_peer(turn), *self.with_peer(turn, "glib"), "--repeats=3")
        self.assertEqual(log.read_text().split(), ["tbb", "glib", "glib", "tbb"] * 2)
        self.assertEqual(
            results["rows"][0]["pools"]["tbb"],
            {"samples": [2, 3, 4], "cpu": [12, 13, 14], "inline_share": 0.5},
        )

    def test_a_peer_that_skips_has_no_figures(self) -> None:
        self.assertEqual(self.results(*self.with_peer("echo skip"))["rows"][0]["pools"], {})

    def test_a_failure_is_named_and_the_others_go_on(self) -> None:
        for each_turn, reason in [
            ("echo fail wrong result", "wrong result"),
            ("kill -USR1 $$", "died: User defined signal 1"),
            ("exit 3", "exited with status 3"),
            ("echo ok nan 1 0 0 0 0", "ok nan 1 0 0 0 0"),
        ]:
            options = (*self.with_peer(each_turn), "--pool", "mutex", "--json")
            done = self.finish(BENCH, *options, status=1)
            results = json.loads(done.stdout)
            self.assertIn(f"tbb failed on empty: {reason}\n", done.stderr)
            self.assertEqual([failure["reason"] for failure in results["failures"]], [reason])
            self.assertEqual(list(results["rows"][0]["pools"]), ["mutex"])

    def test_a_hang_times_out(self) -> None:
        done = self.finish(BENCH, *self.with_peer(":"), "--timeout", "1", status=1)
        self.assertIn("no answer within 1 s", done.stdout)

    def test_the_result_check_can_fail(self) -> None:
        drops_tasks = (
            "kernel=burst count=100000 size=1 rounds=1000 workers=1 producers=1 queue=fifo "
            "capacity=1 reject=discard hooks=0 shape=even least_ns=0 sampling=0\n"
        )
        command = (BENCH, "--driver", "mutex")
        done = subprocess.run(command, input=drops_tasks, capture_output=True, text=True)
        self.assertRegex(done.stdout, r"fail wrong result: the number of tasks run is \d+, not")
        self.assertEqual(done.returncode, 1)


def set_samples(row: int, pool: str, samples: object) -> Callable[[Any], object]:
    return lambda results: results["rows"][row]["pools"][pool].update(samples=samples)


class SavedResults(BenchCase):
    def changes(self, change: Callable[[Any], object]) -> str:
        report = self.report("--compare", FIXTURE, "--load", self.altered(change))
        return " ".join(report.split("Changes since")[1].split())

    def test_version_1_gives_the_right_table(self) -> None:
        report = " ".join(self.report("--load", FIXTURE).split())
        for expected in [
            "empty ns/task 81 | 10.0 10% 20.0 | tbb 60.0* 17% 120 6.00x |",
            "| | mutex 130 8% 260 13.0x |",
            "fib ns/fork 81 | 8.00 0% 16.0 | tbb 4.00 0% 8.00 0.50x! | 1.00 0.12x!",
            "90% of its tasks ran inline",
            "ideal speed: filch 100 ns mutex 10000 ns tbb none of these",
        ]:
            self.assertIn(expected, report)

    def test_a_run_has_the_fields_of_version_1_and_reads_back(self) -> None:
        path = self.folder / "new.json"
        report = self.report(*BRIEFLY, "--workload", "sweep/1us", "--pool", "mutex", "--json", path)
        new, old = json.loads(path.read_text()), json.loads(FIXTURE.read_text())
        for keys in [(), ("machine",), ("rows", 0), ("rows", 0, "settings")]:
            new_part, old_part = new, old
            for key in keys:
                new_part, old_part = new_part[key], old_part[key]
            self.assertEqual(list(new_part), list(old_part))
        self.assertEqual(self.report("--load", path).splitlines()[:4], report.splitlines()[:4])

    def test_only_changes_beyond_the_noise_are_flagged(self) -> None:
        for samples, expected in [
            ([20, 19, 21], "WORSE empty filch 10.0 -> 20.0 ns/task 2.00x 1 worse, 0 better, 5"),
            ([4, 5, 6], "better empty filch 10.0 -> 5.00 ns/task 2.00x 0 worse, 1 better, 5"),
            ([10.5, 20, 30], "0 worse, 0 better, 6 within the noise, 9 not judged"),
            ([50], "0 worse, 0 better, 5 within the noise, 10 not judged"),
        ]:
            self.assertIn(expected, self.changes(set_samples(0, "filch", samples)))
        self.assertIn("0 worse", self.changes(set_samples(1, "filch", [8.2, 8.2, 8.2])))

    def test_unlike_runs_are_pointed_out(self) -> None:
        def move_line(results: Any) -> None:
            set_samples(0, "filch", [30, 30, 30])(results)
            results["rows"][0]["line_round_trip_ns"] = [300]

        self.assertIn("round trip went from 81 to 300 ns", self.changes(move_line))
        self.assertIn("another machine", self.changes(lambda r: r["machine"].update(cpus=4)))
        self.assertIn(
            "empty is not compared: its settings differ",
            self.changes(lambda r: r["rows"][0]["settings"].update(workers=8)),
        )

    def test_an_unusable_file_is_explained_before_anything_runs(self) -> None:
        cut = self.folder / "cut"
        cut.write_text('{\n"format": ')
        for message, path in [
            ("No such file", self.folder / "absent"),
            ("Is a directory", self.folder),
            ("cut:2:10: not JSON", cut),
            ("not results from filch-bench", self.altered(lambda r: r.pop("format"))),
            ("format version 2, but", self.altered(lambda r: r.update(version=2))),
            ("top level: Object item not found: rows", self.altered(lambda r: r.pop("rows"))),
            ("row 2: Object item not found", self.altered(lambda r: r["rows"][1].pop("unit"))),
            ("row 'fib', pool 'tbb': 'samples'", self.altered(set_samples(1, "tbb", ["4"]))),
            ("row 'fib', pool 'tbb': 'samples'", self.altered(set_samples(1, "tbb", []))),
            ("control character", self.altered(lambda r: r.update(date="\x1b[2J"))),
        ]:
            self.assert_refused(message, BENCH, "--compare", path)

    def test_a_refused_run_leaves_saved_results_alone(self) -> None:
        saved = self.altered(lambda results: results.update(version=2))
        before = saved.read_text()
        self.assert_refused("format version 2", BENCH, "--json", saved, "--compare", saved)
        self.assertEqual(saved.read_text(), before)


class Charts(BenchCase):
    def test_the_table_shows_wins_losses_and_inline_peers(self) -> None:
        table = self.finish(CHART, FIXTURE, "--table").stdout.splitlines()
        self.assertEqual(
            table[2:],
            [
                "| empty | ns/task | 10.0 ±10% | 20.0 | 130 | 13.0x | tbb 60.0\\*; mutex 130 "
                "| 120; 260 | 6.00x; 13.0x |  |",
                "| fib | ns/fork | 8.00 ±0% | 16.0 |  |  | tbb 4.00 | 8.00 | **0.50x (loss)** "
                "| 1.00 |",
            ],
        )

    def test_names_stay_text(self) -> None:
        name = "<b>$x^$|&"
        results = self.altered(lambda r: r["rows"][0].update(name=name))
        self.finish(CHART, results, "--svg", self.folder)
        for chart, expected in [("ratios", {name, "6.00x  tbb*"}), ("sweep", {"filch", "tbb"})]:
            texts = set(ElementTree.parse(self.folder / f"{chart}.svg").getroot().itertext())
            self.assertLessEqual(expected, texts)
        self.assertIn(r"| \<b\>\$x^\$\|\& |", self.finish(CHART, results, "--table").stdout)

    def test_an_unusable_file_is_explained(self) -> None:
        for message, path in [
            ("No such file", self.folder / "absent"),
            ("'rows' is missing", self.altered(lambda r: r.pop("rows"))),
            ("format version 2", self.altered(lambda r: r.update(version=2))),
        ]:
            self.assert_refused(message, CHART, path, "--table")


class Peers(BenchCase):
    def test_every_peer_that_was_built_passes_its_checks(self) -> None:
        results = self.results(*BRIEFLY, "--peers", "--peer-dir", BENCH.parent / "peers")
        present = {name for name, pool in results["pools"].items() if "version" in pool}
        self.assertEqual({name for row in results["rows"] for name in row["pools"]}, present)
        self.assertGreater(len(present), 3)

    def test_priorities_and_promises_run_on_the_peers_that_have_them(self) -> None:
        chosen = ("--workload", ",".join(BEYOND_THE_BASELINE), "--scale", "0.012", "--repeats", "1")
        results = self.results(*chosen, "--peers", "--peer-dir", BENCH.parent / "peers")
        present = {name for name, pool in results["pools"].items() if "version" in pool}
        for row in results["rows"]:
            expected = BEYOND_THE_BASELINE[row["name"].split(":")[0]] & present
            self.assertEqual(set(row["pools"]), expected | {"filch"}, row["name"])


if __name__ == "__main__":
    unittest.main()
