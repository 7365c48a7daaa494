"""snug-plan as its users see it: files in, files and messages out."""

import csv
import itertools
import random

import pytest

from harness import tool

HEADER = "id,lower,upper,size\n"
PLAIN = HEADER + "007,0,3,1024\nconv é,1,9,2048\nb,3,9,512\n"
PLANNERS = ["best", "none", "greedy", "nnvm", "executorch", "nntrainer"]


def run(folder, content, *flags, check=True):
    source = folder / "in.csv"
    source.write_bytes(content.encode() if isinstance(content, str) else content)
    return tool("snug-plan", source, "-o", folder / "out.csv", *flags, check=check)


def plan(folder, content, *flags):
    """Returns the summary and the rows, having checked that they form a valid plan."""
    done = run(folder, content, *flags)
    summary = dict(line.split(": ") for line in done.stdout.splitlines())
    with (folder / "out.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    boxes = []
    for row in rows:
        offset = int(row["offset"])
        boxes.append((int(row["lower"]), int(row["upper"]), offset, offset + int(row["size"])))
        assert offset % int(row.get("alignment") or 1) == 0
        assert boxes[-1][3] <= int(summary["arena_bytes"])
    for a, b in itertools.combinations(boxes, 2):
        assert max(a[0], b[0]) >= min(a[1], b[1]) or max(a[2], b[2]) >= min(a[3], b[3])
    return summary, rows


def random_table(count):
    dice = random.Random(0)
    starts = [dice.randrange(count) for _ in range(count)]
    return HEADER + "".join(
        f"{name},{start},{start + dice.randint(1, 40)},{dice.randint(1, 999)}\n"
        for name, start in enumerate(starts)
    )


def test_prints_arena_bound_and_proof(tmp_path):
    summary, rows = plan(tmp_path, PLAIN)
    assert summary == {
        "buffers": "3",
        "arena_bytes": "3072",
        "lower_bound_bytes": "3072",
        "optimal": "true",
    }
    assert [row["id"] for row in rows] == ["007", "conv é", "b"]


def test_each_planner_gives_its_own_total(tmp_path):
    sizes = [512, 16, 128, 512, 128, 64, 256]
    chain = HEADER + "".join(f"{k},{k},{k + 2},{size}\n" for k, size in enumerate(sizes))
    totals = [plan(tmp_path, chain, f"--planner={name}")[0]["arena_bytes"] for name in PLANNERS]
    assert totals == ["640", "1616", "656", "720", "656", "960"]


@pytest.mark.parametrize("planner", PLANNERS)
def test_honours_alignment(tmp_path, planner):
    table = "id,lower,upper,size,alignment\na,0,2,100,64\nb,0,2,7,\nc,1,3,50,48\n"
    summary, _ = plan(tmp_path, table, f"--planner={planner}")
    assert summary["lower_bound_bytes"] == "157"


def test_effort_zero_skips_the_search(tmp_path):
    quick, _ = plan(tmp_path, random_table(100), "--effort=0")
    full, _ = plan(tmp_path, random_table(100))
    assert (quick["optimal"], full["optimal"]) == ("false", "true")
    assert int(full["arena_bytes"]) < int(quick["arena_bytes"])


def test_planning_its_own_output_changes_nothing(tmp_path):
    run(tmp_path, random_table(100))
    first = (tmp_path / "out.csv").read_bytes()
    run(tmp_path, first)
    assert (tmp_path / "out.csv").read_bytes() == first


@pytest.mark.parametrize(
    "content",
    [
        pytest.param("\ufeff" + PLAIN, id="bom"),
        pytest.param(PLAIN.replace("\n", "\r\n"), id="crlf"),
        pytest.param(PLAIN.replace("\n", "\r"), id="cr"),
        pytest.param(PLAIN.rstrip(), id="no-last-newline"),
        pytest.param("sep=;\n" + PLAIN.replace(",", ";"), id="semicolons"),
        pytest.param(PLAIN.replace(",", "\t"), id="tabs"),
        pytest.param(PLAIN.replace(",", " , "), id="spaces"),
        pytest.param(PLAIN.replace(",", "\t").encode("utf-16"), id="utf-16"),
        pytest.param(("\ufeff" + PLAIN).encode("utf-16-be"), id="utf-16-be"),
        pytest.param(PLAIN.replace(HEADER, '"ID",Lower,UPPER,Size\n'), id="letter-case"),
        pytest.param(PLAIN.replace("\n", ",,\n\n,,,\n"), id="blank-cells-and-rows"),
        pytest.param('"Buffers; by id, size\n\n' + PLAIN, id="title"),
        pytest.param(PLAIN.replace("1024", "1KiB").replace("512", "512.0"), id="numbers"),
        pytest.param(
            "size,upper,id,lower\n1024,3,007,0\n2048,9,conv é,1\n512,9,b,3\n", id="column-order"
        ),
    ],
)
def test_reads_a_table_however_it_was_saved(tmp_path, content):
    assert plan(tmp_path, content) == plan(tmp_path, PLAIN)


def test_carries_other_columns_over(tmp_path):
    _, rows = plan(tmp_path, 'Note;id;lower;upper;size\n"a; ""b"",\nc";" 1,0 ";-5;1;8\n')
    assert [(row["Note"], row["id"]) for row in rows] == [('a; "b",\nc', " 1,0 ")]


def test_accepts_a_table_without_rows(tmp_path):
    summary, rows = plan(tmp_path, HEADER)
    assert (summary["arena_bytes"], rows) == ("0", [])


def test_warns_of_a_buffer_that_is_never_live(tmp_path):
    assert "line 5: lower equals upper" in run(tmp_path, PLAIN + "c,4,4,8\n").stderr


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no line names the columns"),
        ("title\nid,lower,end,size\n", "line 2: the header has no column 'upper'"),
        ("id,lower,upper,size,SIZE\n", "line 1: two columns are named 'size'"),
        (PLAIN + "c,5,4,8\n", "line 5: upper 4 is below lower 5"),
        (PLAIN + "\r\n\r\nc,0,1,-8\n", "line 7: size '-8' is negative"),
        (PLAIN + '"c\nd",0,1,8\ne,x,1,8\n', "line 7: lower 'x' is not a whole number"),
        (PLAIN + "c,0,1,1.000\n", "line 5: size '1.000' is not a whole number"),
        (PLAIN + "c,0,1,1.05E+06\n", "line 5: size '1.05E+06' is not a whole number"),
        (PLAIN + "c,0,1,1,024\n", "line 5: the row has 5 cells"),
        (PLAIN + "c,0,1\n", "line 5: size is missing"),
        (PLAIN + ",0,1,8\n", "line 5: id is missing"),
        (PLAIN + "b,0,1,8\n", "line 5: id 'b' is already on line 4"),
        (PLAIN + '"c,0,1,8\n', "line 5: a quote is never closed"),
        (PLAIN + "Total,4,21,3584\n", "line 5: this row holds the totals"),
        (PLAIN + f"c,0,1,{2**64}\n", f"line 5: size '{2**64}' overflows 64 bits"),
        (PLAIN + f"c,0,1,{2**34}GiB\n", "overflows 64 bits"),
        (HEADER + f"a,0,1,{2**63}\nb,0,1,{2**63}\n", "live at once overflow 64 bits"),
        (
            HEADER + f"early,0,2,{2**63 + 1}\na,2,4,{2**63}\nsmall,0,9,8\nb,3,4,{2**63}\n",
            f"at step 3 the largest rows are 'a' on line 3 (size {2**63}), "
            f"'b' on line 5 (size {2**63})\n",
        ),
        (HEADER + "".join(f"r{i},0,1,{2**61}\n" for i in range(8)), f"{2**61}), and 3 more\n"),
        (
            "id,lower,upper,size,alignment\n" + "".join(f"{i},0,1,8,{2**63}\n" for i in "abc"),
            f"64 bits; the largest rows are 'a' on line 2 (size 8, alignment {2**63})",
        ),
        ("id,lower,upper,size,alignment\na,0,1,8,0\n", "line 2: alignment is 0"),
        (PLAIN.encode("utf-16")[:-1], "in.csv: the UTF-16 text is damaged at byte"),
    ],
)
def test_refuses_bad_input_and_leaves_no_output(tmp_path, content, message):
    done = run(tmp_path, content, check=False)
    assert done.returncode == 1
    assert message in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


@pytest.mark.parametrize(
    ("flag", "message"),
    [("--planner=fast", "unknown planner 'fast'"), ("--effort=-1", "--effort"), ("-x", "-x")],
)
def test_refuses_a_bad_flag(tmp_path, flag, message):
    done = run(tmp_path, PLAIN, flag, check=False)
    assert done.returncode == 1
    assert message in done.stderr


def test_names_a_file_that_it_cannot_read_or_write(tmp_path):
    absent = tmp_path / "absent" / "file.csv"
    (tmp_path / "in.csv").write_text(HEADER)
    for arguments in ([absent], [tmp_path / "in.csv", "-o", absent]):
        done = tool("snug-plan", *arguments, check=False)
        assert done.returncode == 1
        assert str(absent) in done.stderr


def test_has_help():
    assert "--planner" in tool("snug-plan", "--help").stdout
