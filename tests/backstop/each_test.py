"""What the tests of the reporters look at in a run."""

STRICT = "mode = 'strict'\n"  # one run, with no reruns


def results(ran):
    return {test["id"]: test for test in ran.json("backstop/tests/tests.json")["tests"]}


def outcomes(ran):
    return {id_: test["outcome"] for id_, test in results(ran).items()}


def reason(ran):
    return ran.steps["backstop/tests"]["reason"]


def log(ran):
    return ran.text("backstop/tests/output.log")
