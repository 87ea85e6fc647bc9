"""Every example in the README and the manual runs, and every link between files leads somewhere.

A page's blocks run in order, in one process and one namespace, in a folder that holds the output of
`colds demo`: all of a ```python block, and the lines of a ```sh or ```console block that start with
`colds `. A block marked ```python skip or ```sh skip is left out.
"""

import re
import shlex
import shutil
import subprocess
import sys
import textwrap
import types
from pathlib import Path
from unittest.mock import patch

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^( *)```(?P<info>[^\n]*)\n(?P<code>.*?)^\1```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^(?:\$ )?(colds (?:.*\\\n)*.*)", re.MULTILINE)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def run_page(page):
    text = page.read_text(encoding="utf-8")
    module = sys.modules["__main__"] = types.ModuleType("__main__")  # as in a user's script
    for block in FENCED.finditer(text):
        code = textwrap.dedent(block["code"])
        if block["info"].strip() in ("python", "py"):
            lines_above = "\n" * text.count("\n", 0, block.start("code"))
            exec(compile(lines_above + code, page, "exec"), vars(module))
        elif block["info"].strip() in ("sh", "bash", "console"):
            for command in COMMAND.findall(code):
                run_command(command)


def run_command(command):
    from colds.cli import main

    print("$", command, flush=True)
    if re.search(r"[|<>*;&$]", re.sub(r"""'[^']*'|"[^"]*"|#.*""", "", command)):
        program = shlex.join([sys.executable, "-c", "from colds.cli import main; main()"])
        shell = f'colds() {{ {program} "$@"; }}\n{command}'
        subprocess.run(["bash", "-eo", "pipefail", "-c", shell], check=True)
        return
    # Most commands need no shell, and so no second start of Python.
    words = shlex.split(command.replace("\\\n", ""), comments=True)
    with patch("sys.argv", words), pytest.raises(SystemExit) as end:
        main()
    assert not end.value.code, f"{command} exits with {end.value.code}"


def outcome(page, folder):
    """In a process of its own, since a page may register kinds or change the environment."""
    command = [sys.executable, "-P", "-W", "error", __file__, page]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    from colds.jobs.demo import write_demo

    folder = tmp_path_factory.mktemp("demo")
    write_demo(folder)
    return folder


@each_page
def test_examples_run(page, demo, tmp_path):
    shutil.copytree(demo, tmp_path / "colds-demo")
    result = outcome(page, tmp_path)
    assert result.returncode == 0, result.stdout[-2000:] + result.stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("```python\nx = 1\n```\n\n- List\n  ```python\n  assert x == 2\n  ```\n", 'md", line 7'),
        ("```python skip\n1 / 0\n```\n```console\n$ colds hed\n```\n", "colds hed exits with 2"),
        ("```sh\ncolds hed | cat\n```\n", "exit status 2"),
    ],
)
def test_a_broken_example_is_noticed(write, tmp_path, text, message):
    result = outcome(write(text, "page.md"), tmp_path)
    assert result.returncode and message in result.stderr


@each_page
def test_links_lead_to_files(page):
    prose = re.sub("`[^`]*`", "", FENCED.sub("", page.read_text(encoding="utf-8")))
    links = re.findall(r"\]\(([^)#:]+)[)#]", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []


if __name__ == "__main__":
    run_page(Path(sys.argv[1]))
