"""The manual's examples run against an installed snug, its links resolve, and it is current.

A page's `python` and `sh` blocks run in order, in one folder. A `text` block holds lines that the
block before it prints. The comment `<!-- file: NAME -->` saves the next block under that name, and
`<!-- not run: WHY -->` skips it.
"""

import os
import re
import subprocess
import sys
from collections import Counter

import pytest

from harness import BUILD, ROOT

BLOCK = re.compile(r"(?:^<!-- ([^\n]*) -->\n)?^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
PAGES = [
    "algorithms.md",
    "architecture.md",
    "install.md",
    "language-models.md",
    "python.md",
    "sizes.md",
    "tutorial-c.md",
    "tutorial-mlir.md",
    "tutorial-models.md",
]


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installation, moved after it was made."""
    folder = tmp_path_factory.mktemp("installed")
    subprocess.run(["cmake", "--install", BUILD, "--prefix", folder / "first"], check=True)
    return (folder / "first").rename(folder / "prefix")


@pytest.mark.parametrize("page", PAGES)
def test_examples_run(page, prefix, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    env = os.environ | {
        "PREFIX": str(prefix),
        "PATH": os.pathsep.join([f"{prefix}/bin", f"{sys.prefix}/bin", os.environ["PATH"]]),
        "PYTHONPATH": str(ROOT / "python"),
        "CC": "clang-22",
        "CXX": "clang++-22",
    }
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    variables, printed = {}, None
    for note, language, code in BLOCK.findall((ROOT / "docs" / page).read_text()):
        if note.startswith("file: "):
            path = tmp_path / note.removeprefix("file: ")
            path.parent.mkdir(exist_ok=True)
            path.write_text(code)
        elif note.startswith("not run: "):
            continue
        elif language == "text":
            for line in code.splitlines():
                assert line in printed
        elif language == "python":
            exec(compile(code, page, "exec"), variables)
            printed = "".join(capfd.readouterr())
        else:
            assert language == "sh", f"{page} has a block that is neither run nor saved:\n{code}"
            subprocess.run(["bash", "-euo", "pipefail", "-c", code], env=env, check=True)
            printed = "".join(capfd.readouterr())
    assert printed is not None


def test_package_files_hold_no_path_of_the_build(prefix):
    files = [*prefix.rglob("*.cmake"), *prefix.rglob("*.pc")]
    assert files
    for path in files:
        assert not any(f"{folder}/" in path.read_text() for folder in (ROOT, BUILD)), path


def test_only_the_stable_headers_and_their_includes_are_installed(prefix):
    include = prefix / "include"
    wanted = set(re.findall(r"`(snug/[\w/]+\.h)`", (ROOT / "docs/stability.md").read_text()))
    # Released headers included this one.
    wanted.add("snug/Format/Result.h")
    pending = list(wanted)
    for header in pending:
        included = re.findall(r'#include "(snug/[^"]+)"', (include / header).read_text())
        pending += set(included) - wanted
        wanted.update(included)
    assert {str(path.relative_to(include)) for path in include.rglob("*.*")} == wanted


def test_reference_is_current():
    subprocess.run([sys.executable, ROOT / "utils/generate_reference.py", "--check"], check=True)


def list_anchors(page):
    """As GitHub makes them from headings, with a number after each that repeats."""
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    counts = Counter(re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings)
    return [f"{name}-{n}" if n else name for name, count in counts.items() for n in range(count)]


def test_relative_links_resolve():
    broken = []
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
        prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text()))
        for link in re.findall(r"\]\((?!\w+://)([^)]*)\)", prose):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not link or not target.exists() or (anchor and anchor not in list_anchors(target)):
                broken.append(f"{page.name}: ({link})")
    assert not broken, "\n".join(broken)
