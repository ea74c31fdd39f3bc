#!/usr/bin/env python3
"""Checks the README and the manual. Each ```c block must compile alone, at file scope."""
import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
README = TOP / "README.md"
LIBRARY = Path(os.environ["LIBRARY"])
COMPILE = [*os.environ["COMPILER"].split(), "-Wall", "-Wextra", "-Wpedantic", "-Werror",
           "-I", str(TOP / "runtime/include")]
CHECK_ONLY = ["-include", "filch.h", "-S", "-o", os.devnull]


def samples(page: Path) -> list[str]:
    """Each begins with a #line, so that the compiler's errors point into the page."""
    text = page.read_text(encoding="utf-8")
    found = []
    for block in re.finditer(r"^ *```c\n(.*?)^ *```", text, re.MULTILINE | re.DOTALL):
        line = text.count("\n", 0, block.start(1)) + 1
        found.append(f'#line {line} "{page.relative_to(TOP)}"\n{block[1]}')
    return found


def compile_c(source: str, arguments: list[str]) -> subprocess.CompletedProcess[str]:
    return subprocess.run([*COMPILE, "-x", "c", "-", "-x", "none", *arguments],
                          input=source, capture_output=True, encoding="utf-8")


def read_all(pattern: str) -> str:
    return "".join(path.read_text(encoding="utf-8") for path in TOP.glob(pattern))


class Docs(unittest.TestCase):
    def test_every_sample_compiles(self) -> None:
        found = [sample for page in [README, *TOP.glob("docs/*.md")] for sample in samples(page)]
        self.assertGreater(len(found), 1)
        for sample in found:
            with self.subTest(sample.partition("\n")[0]):
                # filch.h is included first, so the sample's own definition would come too late.
                features = ["-D_GNU_SOURCE="] if "#define _GNU_SOURCE" in sample else []
                result = compile_c(sample, features + CHECK_ONLY)
                self.assertEqual(result.returncode, 0, result.stderr)

    def test_every_header_compiles_alone(self) -> None:
        headers = sorted(TOP.glob("runtime/include/filch/*.h"))
        self.assertGreater(len(headers), 1)
        for header in headers:
            with self.subTest(header.name):
                # C forbids a file that declares nothing.
                source = f"#include <filch/{header.name}>\nextern int something;\n"
                result = compile_c(source, ["-fsyntax-only"])
                self.assertEqual(result.returncode, 0, result.stderr)

    def test_a_call_that_the_header_lacks_does_not_compile(self) -> None:
        result = compile_c("void f(void) { filch_no_such_call(); }", CHECK_ONLY)
        self.assertNotEqual(result.returncode, 0)
        self.assertIn("filch_no_such_call", result.stderr)

    def test_the_readmes_program_prints_what_it_says(self) -> None:
        (promised,) = re.findall(r"# prints (.*\n)", README.read_text(encoding="utf-8"))
        with tempfile.TemporaryDirectory() as folder:
            program = f"{folder}/app"
            result = compile_c(samples(README)[0],
                               [str(LIBRARY), f"-Wl,-rpath,{LIBRARY.parent}", "-o", program])
            self.assertEqual(result.returncode, 0, result.stderr)
            self.assertEqual(subprocess.check_output(program, text=True), promised)

    def test_the_guarantees_cite_tests_that_exist(self) -> None:
        page = read_all("docs/guarantees.md")
        cited = {*re.findall(r"`(?!tests/)(\w+)/(\w+)`", page)}
        cited_programs = {*re.findall(r"`(host-[\w-]+)`", page)}
        self.assertTrue(cited and cited_programs)
        defined = re.findall(r"^\w+\((\w+),\s*(\w+)", read_all("tests/*/*.c"), re.MULTILINE)
        programs = re.findall(r"test\('([\w-]+)'", read_all("tests/*/meson.build"))
        self.assertEqual(cited - {*defined}, set())
        self.assertEqual(cited_programs - {*programs}, set())


if __name__ == "__main__":
    unittest.main()
