import json
import subprocess
import sys

import pytest

ALL = "index.html\nabout.html\ncafé/index.html\ncss/site.css\ncafé/menu.pdf\ncss/site.css.map\n"
CHANGED = "café/index.html\ncss/site.css\n"
PATHS = ["/caf%C3%A9", "/caf%C3%A9/", "/caf%C3%A9/index.html", "/css/site.css"]


@pytest.fixture
def plan(tmp_path):
    def run(*arguments):
        command = [sys.executable, "-m", "sluice_cli", "plan", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)

    return run


@pytest.fixture
def plan_list(plan, tmp_path):
    def run(changed, *options):
        (tmp_path / "all").write_text(ALL, encoding="utf-8")
        (tmp_path / "changed").write_bytes(changed.encode() if type(changed) is str else changed)
        return plan("--changed", "changed", "--all", "all", *options)

    return run


def write(folder, files):
    for key, text in files.items():
        (folder / key).parent.mkdir(parents=True, exist_ok=True)
        (folder / key).write_text(text)


def test_two_folders_are_compared_by_content(plan, tmp_path):
    write(tmp_path / "old", {"same": "1", "edited": "1", "gone": "1", ".git/HEAD": "1"})
    write(tmp_path / "new", {"same": "1", "edited": "2", "a/added": "1", ".git/HEAD": "2"})
    (tmp_path / "new/a/loop").symlink_to(tmp_path / "new")
    (tmp_path / "new/broken").symlink_to("nowhere")
    result = plan("old", "new", "--json")
    assert json.loads(result.stdout)["paths"] == ["/a/added", "/edited", "/gone"]
    assert result.stderr.count("Skipping") == 2


def test_it_prints_paths_evictions_and_cost(plan_list):
    assert plan_list(CHANGED, "--max-paths", "2").stdout.splitlines() == [
        "2 paths for 2 changed keys:",
        "  /caf%C3%A9*",
        "  /css/site.css",
        "Evictions: 1 of 4 unchanged objects",
        "Cost: $0.010, once the month's 1,000 free paths are spent",
    ]


@pytest.mark.parametrize(
    ("changed", "option", "paths"),
    [
        ("about.html", "--clean-urls", ["/about*"]),
        ("index.html", "--single-page-app", ["/*"]),
        (CHANGED, "--ignore=caf*", ["/css/site.css"]),
        ("", "--max-wildcards=1", []),
    ],
)
def test_options(plan_list, changed, option, paths):
    assert json.loads(plan_list(changed, option, "--json").stdout)["paths"] == paths


@pytest.mark.parametrize(
    "changed",
    [
        "\ufeffcafé/index.html\r\n\r\ncss/site.css ",
        ".\n./café/index.html\n/css/site.css\n",
        '"caf\\303\\251/index.html"\ncss/site.css\ncss/site.css\n',
    ],
    ids=["from Windows", "from find", "from git"],
)
def test_a_list_as_people_make_it(plan_list, changed):
    assert json.loads(plan_list(changed, "--json").stdout)["paths"] == PATHS


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        (CHANGED.encode("utf-16"), "line 1: not UTF-8"),
        ("a\0b\0", "line 1: it holds a NUL"),
        ("a\nM\tb", "line 2: 'M\\tb' has several columns"),
        ("s3://bucket/a", "is a URL"),
    ],
)
def test_a_list_that_is_not_keys_is_refused_in_one_line(plan_list, changed, cause):
    result = plan_list(changed)
    assert result.returncode == 1
    assert result.stdout == ""
    assert result.stderr.count("\n") == 1
    assert cause in result.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "Give either"),
        ([".", "[red]\x1b[2J"], "[red]\\x1b[2J is not a folder"),
        (["--changed", "missing", "--all", "missing"], "No such file"),
    ],
)
def test_bad_arguments(plan, arguments, cause):
    result = plan(*arguments)
    assert result.returncode == 1
    assert cause in result.stderr
