"""Running a gate without the command line around it."""

from proofkit._builds.sides import resolve
from proofkit._engine.background import FrontEnd
from proofkit._gates import GateRequest, gate
from proofkit._scenario.command import words

PYTEST = "{python} -m pytest -p no:cacheprovider --junitxml={junit}"
NODE = "node --test --test-reporter=junit --test-reporter-destination={junit}"
JEST = "env JEST_JUNIT_OUTPUT_FILE={junit} node_modules/.bin/jest --reporters=jest-junit"
VITEST = "node_modules/.bin/vitest run --reporter=junit --outputFile={junit}"


def compared(repo, command, **options):
    return gate(resolve(repo), GateRequest(command=words("a command", command), **options), FrontEnd())


def statuses(gate):
    return {failure.test: failure.status for failure in gate.failures}


def on_base(gate):
    return {test.test: test.on_base for test in gate.new_tests}
