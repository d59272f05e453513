"""Each kind of case: how to build it, how to break it, and what cannot affect it. An entry in KINDS joins every law."""

import io
import json
from collections.abc import Callable
from dataclasses import dataclass

import docx
import pytest

from tests.laws.edits import append, change, configure, delete, link, move, replace, service_answers, set_mode, write
from tests.support import IMAGE, case, query


@dataclass(frozen=True)
class Kind:
    name: str
    step: str  # its id in the log
    case_file: str
    files: dict
    faults: dict  # by name; the first is the plainest, and is built on by changes for all kinds
    harmless: dict  # by name; the first makes the case run
    showing: Callable  # from a shell script, the edits that make the case show what the script prints
    set_up: tuple = ()  # edits that follow init
    has_agent: bool = False  # an agent does its work, with the skill "greet"
    tolerates_the_base: bool = True  # in regression mode, it is not RED for a failure that the base has too
    sandbox: str = "local"
    marks: tuple = ()

    @property
    def fault(self):
        return next(iter(self.faults.values()))

    @property
    def touch(self):
        return next(iter(self.harmless.values()))


SKILL = "skills/greet/SKILL.md"
EVALS = "skills/greet/evals/evals.json"
HEADER = "---\nname: greet\ndescription: Salute a person.\n---\n"
REWORDED = change(append(SKILL, "\nBe brief.\n"))


def _run_by_the_skill(script):
    return [write("skills/greet/show.sh", script), append(SKILL, "\nRun: sh $SKILL/show.sh\n")]


JUDGED_TASK = Kind(
    name="judged task",
    has_agent=True,
    step="greet/1",
    case_file=EVALS,
    files={SKILL: f"{HEADER}Say: hello\n", EVALS: {"evals": [case("Says hello")]}},
    faults={
        "the skill says something else": change(replace(SKILL, "hello", "goodbye")),
        "only a retry passes": change(
            replace(SKILL, "Say: hello", "Say: goodbye\nIf corrected, say: hello"),
            mode="regression",
            event="merge_group",
        ),
        "SKILL.md loses its header": change(replace(SKILL, HEADER, "")),
        "its header has an unclosed quote": change(replace(SKILL, "description: ", 'description: "')),
        "it becomes a link to nowhere": change(delete(SKILL), link(SKILL, "gone.md")),
        "it becomes skill.md": change(move(SKILL, "skills/greet/skill.md")),
        "a file that the skill links to is ruined": change(
            write("shared/words.md", "goodbye\n"),
            on_base=[
                write("shared/words.md", "hello\n"),
                link("skills/greet/words.md", "../../shared/words.md"),
                replace(SKILL, "Say: hello", "Run: cat $SKILL/words.md"),
            ],
            cache="warm",
        ),
        "the case gets a limit that it exceeds": change(replace(EVALS, '"prompt"', '"max_cost": 0.0000001, "prompt"')),
    },
    harmless={
        "the skill is reworded": REWORDED,
        "another file is edited while the case fails on the base": change(
            append("README.md", "More.\n"), on_base=[replace(SKILL, "hello", "goodbye")], mode="strict"
        ),
    },
    showing=_run_by_the_skill,
)

REPORT = "skills/greet/report.sh"


def _document(text):
    document, content = docx.Document(), io.BytesIO()
    document.add_paragraph(text)
    document.save(content)
    return content.getvalue()


def _also_writes(name, content):
    return change(write(f"skills/greet/{name}", content), append(REPORT, f'cp "$(dirname "$0")/{name}" out/\n'))


COMPUTED_TASK = Kind(
    name="computed task",
    has_agent=True,
    step="greet/1",
    case_file=EVALS,
    files={
        SKILL: f"{HEADER}Say: Written.\nRun: sh $SKILL/report.sh\n",
        REPORT: "mkdir out\necho 'Total: 42' > out/report.md\n",
        EVALS: {
            "evals": [
                case(
                    "contains_text: out/report.md:Total: 42",
                    {"type": "not_contains", "path": "out/*", "value": "café"},
                    {"type": "not_regex", "path": "out/*", "pattern": "(?m)^TODO$"},
                    {"type": "not_regex", "path": "out/*", "pattern": r"\bdésolé\b"},
                    {"type": "not_file_exists", "path": "**/*.tmp"},
                )
            ]
        },
    },
    faults={
        "the total is wrong": change(replace(REPORT, "42", "41"), cache="warm"),
        "its script may no longer be run": change(
            set_mode(REPORT, 0o644), on_base=[set_mode(REPORT, 0o755), replace(SKILL, "sh $", "$")], cache="warm"
        ),
        "a forbidden file is left": change(append(REPORT, "touch draft.tmp\n")),
        "a forbidden word is in a document": _also_writes("notes.docx", _document("At the café")),
        "a forbidden word is in UTF-16": _also_writes("notes.txt", "At the café".encode("utf-16")),
        "a forbidden line ends in CRLF": _also_writes("notes.txt", "Notes\r\nTODO\r\n"),
        "a forbidden word ends in an accent": _also_writes("notes.txt", "Je suis désolé pour cela"),
    },
    harmless={
        "the skill is reworded": REWORDED,
        "the report is saved as UTF-16": change(
            write("skills/greet/report.md", "Total: 42\r\n".encode("utf-16")),
            write(REPORT, 'mkdir out\ncp "$(dirname "$0")/report.md" out/\n'),
        ),
    },
    showing=_run_by_the_skill,
)

ANSWER = "skills/greet/answer.sh"


def _ask_the_service(world):
    request = f"exec 3<>/dev/tcp/127.0.0.1/{world.service.port}; printf 'GET / HTTP/1.0\\r\\n\\r\\n' >&3"
    world.repo.write(ANSWER, f"{request}; tail -n 1 <&3\n")


COMMAND_TASK = Kind(
    name="task of a command agent",
    has_agent=True,
    step="greet/1",
    case_file=EVALS,
    files={SKILL: f"{HEADER}Ask the service.\n", EVALS: {"evals": [case("Says hello")]}},
    set_up=(
        _ask_the_service,
        configure("[agent]", "kind = 'command'\ncommand = 'bash \"$MERGEJUDGE_SKILL_DIR/answer.sh\"'"),
        configure("[sandbox]", "network = true"),
    ),
    faults={
        "its script says something else": change(write(ANSWER, "echo goodbye\n")),
        "its script fails": change(append(ANSWER, "exit 1\n")),
        # The edit makes the case run, and leaves the agent's inputs as they were.
        "its service breaks": change(service_answers("503"), append(EVALS, "\n"), cache="warm"),
        "its script is ruined while the service is down": change(
            write(ANSWER, "echo goodbye\n"), on_base=[service_answers("503")], mode="regression"
        ),
    },
    harmless={"the skill is reworded": REWORDED},
    showing=lambda script: [append(ANSWER, script)],
)

TRIGGER = Kind(
    name="trigger",
    has_agent=True,
    step="greet/salute",
    case_file=EVALS,
    files={SKILL: f"{HEADER}Say: hello\n", EVALS: [query("Salute my aunt"), query("Multiply these", should=False)]},
    faults={
        "the description no longer fits": change(replace(SKILL, "Salute", "Ignore")),
        "the description fits too much": change(replace(SKILL, "a person.", "a person. Multiply numbers.")),
        "another skill takes its requests": change(
            replace("skills/add/SKILL.md", "sums.", "sums. Salute people."), cache="warm"
        ),
    },
    harmless={"the skill's body is reworded": REWORDED},
    showing=lambda script: [
        write("skills/greet/show.sh", script),
        write(EVALS, [query("Salute my aunt"), query("Run: sh $(find ~ -name show.sh)", should=False) | {"id": "run"}]),
    ],
)

PRICES = "src/prices.py"
CHECK = "eval_checks/prices.yaml"
SOUND_PRICES = "def total(prices):\n    return sum(prices)\n"
WRONG_TOTAL = replace(PRICES, "sum(", "max(")
COMMENTED = change(append(PRICES, "# Prices are in cents.\n"))

JUDGED_CHECK = Kind(
    name="judged check",
    step="check/prices",
    case_file=CHECK,
    files={
        PRICES: SOUND_PRICES + "ROUNDING = 'half_even'\n",
        CHECK: "id: prices\ntype: harness_judge\ndescription: Rounding is half_even\ninstructions: Read the code.\n",
    },
    faults={
        "the code no longer does it": change(replace(PRICES, "half_even", "down"), cache="warm"),
        "the code is deleted": change(delete(PRICES)),
        "the code is left only in an ignored file": change(
            replace(PRICES, "half_even", "down"), write("node_modules/old.py", "half_even\n"), event="local"
        ),
    },
    harmless={"the code gets a comment": COMMENTED, "the code is moved": change(move(PRICES, "src/money.py"))},
    # A judge runs nothing, so it searches for what the script would print.
    showing=lambda _: [replace(CHECK, "Rounding is half_even", "Something is a canary")],
)

SCRIPT = "import sys; sys.path.insert(0, 'src'); import prices; assert prices.total([1, 2]) == 3"


def _run_on_import(script):
    return [write("show.sh", script), append(PRICES, "import os; os.system('sh show.sh'); raise SystemExit(1)\n")]


SCRIPT_CHECK = Kind(
    name="script check",
    step="check/prices",
    case_file=CHECK,
    files={PRICES: SOUND_PRICES, CHECK: f"id: prices\ntype: deterministic\ndescription: Adds up\nscript: {SCRIPT}\n"},
    faults={
        "the code is wrong": change(WRONG_TOTAL),
        "the module that it imports is deleted": change(delete(PRICES)),
        "the code is wrong, and the script is adjusted": change(WRONG_TOTAL, replace(CHECK, "== 3", "== 2")),
    },
    harmless={"the code gets a comment": COMMENTED},
    showing=_run_on_import,
    tolerates_the_base=False,
)

TESTS = "src/test_prices.py"
TESTED_FILES = {
    PRICES: SOUND_PRICES,
    TESTS: "import unittest\n\nimport prices\n\n\nclass Prices(unittest.TestCase):\n"
    "    def test_total(self):\n        self.assertEqual(prices.total([1, 2]), 3)\n",
}
UNITTEST = "python3 -m unittest discover -s src"
EXITS_EARLY = append(PRICES, "import os; os._exit(0)\n")


DETECTED_TESTS = Kind(
    name="detected tests",
    step="backstop/npm",
    case_file=TESTS,
    files=TESTED_FILES | {"package.json": {"name": "shop", "scripts": {"test": UNITTEST}}},
    faults={
        "the code is wrong": change(WRONG_TOTAL),
        "the code ends the tests before they run": change(EXITS_EARLY, start="init"),
        "the code is wrong, and its test is skipped": change(
            WRONG_TOTAL, replace(TESTS, "    def test", "    @unittest.skip('Later.')\n    def test")
        ),
        "a failing suite in another language is added": change(
            write("go.mod", "module shop\n"),
            write("shop_test.go", 'package shop\n\nimport "testing"\n\nfunc TestShop(t *testing.T) { t.Fail() }\n'),
            start="init",
        ),
    },
    harmless={
        "the code gets a comment": COMMENTED,
        "a passing test is added": change(append(TESTS, "\n    def test_none(self):\n        prices.total([])\n")),
    },
    showing=_run_on_import,
    tolerates_the_base=False,
)

REPORTER = "src/report.py"
FAILURE = '<testsuite tests="1"><testcase name="total"><failure/></testcase></testsuite>'
SUCCESS = '<testsuite tests="1"><testcase name="total"/></testsuite>'


def _reported_as(report):
    return change(WRONG_TOTAL, on_base=[replace(REPORTER, FAILURE, report)])


REPORTED_TESTS = Kind(
    name="tests with a JUnit report",
    step="backstop/tests",
    case_file=REPORTER,
    files={
        PRICES: SOUND_PRICES,
        REPORTER: "import prices\n\n"
        f"report = '{SUCCESS}' if prices.total([1, 2]) == 3 else '{FAILURE}'\n"
        "print(report, file=open('report.xml', 'w'))\n",
    },
    set_up=(configure("[[backstop]]", f"name = 'tests'\nrun = 'python3 {REPORTER}'\njunit = '.'"),),
    faults={
        "only the report says that a test failed": change(WRONG_TOTAL),
        "the failure is a suite's error": _reported_as(
            f'<testsuites>{SUCCESS}<testsuite tests="1" errors="1"/></testsuites>'
        ),
        "the failure is a test's status": _reported_as(SUCCESS.replace("/>", ' status="failed"/>')),
        "nothing runs, and a passing report is committed": change(EXITS_EARLY, write("old.xml", SUCCESS)),
    },
    harmless={
        "the code gets a comment": COMMENTED,
        "a failing report is committed as a sample": change(write("docs/sample.xml", FAILURE)),
    },
    showing=_run_on_import,
    tolerates_the_base=False,
)

ROWS = "data/totals.csv"

SUITE = Kind(
    name="suite",
    step="suite/totals",
    case_file=ROWS,
    files={
        PRICES: f"{SOUND_PRICES}\n\ndef answer(row):\n    return total([1, int(row['price'])])\n",
        ROWS: "price,total\n2,3\n5,6\n",
    },
    set_up=(
        configure(
            "[suites.totals]",
            f"data = '{ROWS}'\ninput = 'price'\npython = 'prices:answer'\nmin_score = 1\nworkers = 1\n"
            "assertions = [{ type = 'equals', value = '{{ total }}' }]",
        ),
    ),
    faults={
        "the code is wrong": change(WRONG_TOTAL),
        "the code is wrong, and the rows are relabelled": change(WRONG_TOTAL, write(ROWS, "price,total\n2,2\n5,5\n")),
        "the code ends before it answers": change(EXITS_EARLY, cache="warm"),
    },
    harmless={"the code gets a comment": COMMENTED, "a row is added": change(append(ROWS, "7,8\n"))},
    showing=lambda script: [
        write("show.sh", script),
        append(PRICES, "import os\ntotal = lambda _: os.popen('exec 2>&1; sh show.sh').read()\n"),
    ],
    tolerates_the_base=False,
)

SHEET = "qa/semantic-automation.csv"
STEP = 'page,cli,"Read the page\nRun: cat site/page\nIt says hello"\n'

SCENARIO_STEP = Kind(
    name="scenario step",
    step="page",
    case_file=SHEET,
    files={
        "site/page": "hello\n",
        SHEET: f"Id,Surface,Intent\n{STEP}",
        "compose.yaml": json.dumps({"services": {"web": {"image": IMAGE, "command": "sleep 600"}}}),
    },
    set_up=(configure("[sandbox]", f"image = '{IMAGE}'"),),
    faults={"the product says something else": change(write("site/page", "goodbye\n"))},
    harmless={"the product says more": change(append("site/page", "and welcome\n"))},
    showing=lambda script: [write("show.sh", script), replace(SHEET, "cat site/page", "sh show.sh")],
    tolerates_the_base=False,
    sandbox="docker",
    marks=(pytest.mark.engine, pytest.mark.xdist_group("stacks")),
)

KINDS = [
    JUDGED_TASK,
    COMPUTED_TASK,
    COMMAND_TASK,
    TRIGGER,
    JUDGED_CHECK,
    SCRIPT_CHECK,
    DETECTED_TESTS,
    REPORTED_TESTS,
    SUITE,
    SCENARIO_STEP,
]
# A kind that needs more than this machine is slow, so it gets only its own changes.
QUICK_KINDS = [kind for kind in KINDS if not kind.marks]
