#!/usr/bin/env python3
"""Gives each public call of filch-sim a wrapper, in which time passes and threads may change.

The library's sources are compiled with the header, which renames the calls. So their calls of one
another take no time, and a new call needs nothing but its declaration.
"""

import argparse
import re
from pathlib import Path

COMMENT_OR_DIRECTIVE = re.compile(r"/\*.*?\*/|^#(?:\\\n|[^\n])*", re.DOTALL | re.MULTILINE)
DECLARATION = re.compile(r"^(?!typedef)(\w[\w ]*[ *])filch_(\w+)\(([^()]*)\);", re.MULTILINE)
HANDLE = re.compile(r"filch_(pool|group) \*\w+")

# Without linkage.h the renamed calls stay hidden.
HEADER_TOP = """#define FILCH_PUBLIC_LINKAGE_H
#define FILCH_BEGIN_DECLS
#define FILCH_END_DECLS
"""


def argument(parameter: str) -> str:
    name: str = re.findall(r"\w+", parameter)[-1]
    if parameter.strip() == "filch_pool *const *pools":
        return "filch_sim_own_pools(pools, count)"
    handle = HANDLE.fullmatch(parameter.strip())
    return f"filch_sim_own_{handle[1]}({name})" if handle else name


def wrapper(result: str, name: str, parameters: str) -> str:
    arguments = "" if parameters == "void" else ", ".join(map(argument, parameters.split(",")))
    keep, give = ("", "") if result == "void " else (f"{result}returned = ", " returned")
    return f"""
{result}filch_inner_{name}({parameters});
{result}filch_{name}({parameters})
{{
    filch_sim_call_begins();
    {keep}filch_inner_{name}({arguments});
    filch_sim_call_ends();
    return{give};
}}
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("header", type=Path)
    parser.add_argument("source", type=Path)
    parser.add_argument("public_headers", type=Path, nargs="+")
    options = parser.parse_args()
    text = "".join(path.read_text(encoding="utf-8") for path in options.public_headers)
    calls = DECLARATION.findall(COMMENT_OR_DIRECTIVE.sub("", text))
    renames = (f"#define filch_{name} filch_inner_{name}\n" for _, name, _ in calls)
    options.header.write_text(HEADER_TOP + "".join(renames))
    wrappers = (wrapper(*call) for call in calls)
    options.source.write_text('#include "sim/calls.h"\n' + "".join(wrappers))


if __name__ == "__main__":
    main()
