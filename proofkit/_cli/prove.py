"""proofkit prove"""

import ast
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from proofkit import effects
from proofkit._builds.build import copied_secrets
from proofkit._builds.git import repository_root
from proofkit._cli import run, terminal
from proofkit._cli.gates import command_words
from proofkit._cli.options import seconds
from proofkit._cli.settings import or_from_settings
from proofkit._engine.request import Invocation
from proofkit._engine.result import Result
from proofkit._engine.run import prove
from proofkit._errors import UsageError
from proofkit._exits import ExitCode
from proofkit._processes.scratch import owned_scratch
from proofkit._scenario.command import words
from proofkit._scenario.fault import Fault
from proofkit._scenario.proof import proof
from proofkit._secrets import Redactor, environment_secrets, secrets_in, secrets_in_settings
from proofkit._setup.sample import SCENARIO
from proofkit._words import listed

_SCENARIO = '''\
import proofkit as pk
from proofkit.effects import {effect}

FAULTS = [
{faults}]


@pk.proof({options})
def {name}(run: pk.Run) -> None:
    """{claim}"""
    run.tests({command!r})
'''
_LITERAL = re.compile(r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\"""")


@click.command("prove", options_metavar="[OPTIONS] --")
@click.argument("command", nargs=-1)
@click.option(
    "--fault", "targets", metavar="TARGET", multiple=True, required=True, help="A function that fails. Repeatable."
)
@click.option("--raise", "error", metavar="ERROR", help="The error that it raises, such as ConnectionError.")
@click.option("--effect", metavar="EFFECT", help="What it does instead, such as 'Return(None)' or 'Delay(5)'.")
@click.option("--when", metavar="EXPRESSION", help="Count only the calls for whose arguments this is true.")
@click.option("--caller", metavar="NAME", help="Count only the calls that come from this function.")
@click.option("--skip", metavar="N", type=click.IntRange(min=0), help="Let this many calls pass first.")
@click.option("--at", type=click.Choice(["entry", "exit"]), help="Fail before the function's work, or after it.")
@click.option("--claim", type=click.Choice(["fix", "unchanged"]), help="What head does about the defect. Default: fix.")
@click.option("--build", metavar="COMMAND", multiple=True, help="Run this once in each checkout first. Repeatable.")
@click.option("--copy", metavar="PATH", multiple=True, help="An untracked file that both checkouts need. Repeatable.")
@click.option(
    "--timeout", metavar="SECONDS", type=seconds, default="3600", help="For each run of COMMAND. Default: 3600."
)
def command(
    command: tuple[str, ...],
    targets: tuple[str, ...],
    error: str | None,
    effect: str | None,
    as_json: bool,
    **options: Any,
) -> ExitCode:
    """Prove a fix with the tests that the project already has.

    COMMAND starts pytest, unittest, Playwright Test, Vitest, Jest, Mocha, AVA, tap or `node --test`, or writes JUnit
    XML to {junit}.
    Both sides run head's tests. The equivalent scenario is saved in the evidence folder. Exit codes are as for `run`.

    \b
    proofkit prove --fault app.py:read_price --raise ConnectionError -- {python} -m pytest tests/test_price.py
    """
    command, options["build"], options["copy"] = or_from_settings(
        options["repo"], command, options["build"], options["copy"]
    )
    argv = command_words(command)
    of_faults = {name: value for name in ("when", "caller", "skip", "at") if (value := options.pop(name))}
    of_proof = {
        name: value for name in ("claim", "defects", "build", "copy", "timeout") if (value := options.pop(name))
    }
    text = scenario(argv, targets, _effect(error, effect), of_faults, of_proof)
    commands = [list(argv), *(list(words("--build", each)) for each in of_proof.get("build", ()))]
    saved: list[str] = []

    def prove_and_save(invocation: Invocation) -> Result:
        result = prove(invocation)
        redactor = _redactor(commands, of_proof.get("copy", ()), invocation.repo)
        published, variables = secrets_from_environment(text, redactor)
        (result.out / SCENARIO).write_text(published, encoding="utf-8")
        saved.append(f"The scenario, to keep or extend: {result.out / SCENARIO}")
        if variables:
            saved.append(f"It holds no secret, and takes {listed(variables)} from the environment instead.")
        return result

    with owned_scratch() as scratch:
        (scratch / SCENARIO).write_text(text, encoding="utf-8")
        code = run.run_and_show((str(scratch / SCENARIO),), prove_and_save, as_json=as_json, each_cell=True, **options)
    (terminal.say if as_json else terminal.show)("\n".join(saved))
    return code


command.params += [option for option in run.command.params if option.name not in ("scenarios", "guard")]


def scenario(
    argv: tuple[str, ...], targets: tuple[str, ...], effect: str, of_faults: dict[str, Any], of_proof: dict[str, Any]
) -> str:
    # Declared here first, so that a mistake is not reported at a line of a file that the user never wrote.
    proof(faults=[Fault(target, _made(effect), **of_faults) for target in targets], **of_proof)
    functions = [re.sub(r'["\\]', "", target.rpartition(":")[2]) for target in targets]
    fault_options = "".join(f", {name}={value!r}" for name, value in of_faults.items())
    lists = {name: list(value) if isinstance(value, tuple) else value for name, value in of_proof.items()}
    return _SCENARIO.format(
        effect=type(_made(effect)).__name__,
        faults="".join(f"    pk.Fault({target!r}, {effect}{fault_options}),\n" for target in targets),
        options=", ".join(["faults=FAULTS", *(f"{name}={value!r}" for name, value in lists.items())]),
        name="survives_" + re.sub(r"[^A-Za-z0-9]+", "_", functions[0]).strip("_")[:40],
        claim=f"The tests pass although {' and '.join(functions)} {'fail' if functions[1:] else 'fails'}.",
        command=list(argv),
    )


def _redactor(commands: list[list[str]], copy: Sequence[str], repo: Path) -> Redactor:
    settings = [word.partition("=")[::2] for command in commands for word in command if re.match(r"\w+=", word)]
    copied = copied_secrets(repository_root(repo), copy) if copy else []
    return Redactor([*environment_secrets(), *copied, *secrets_in_settings(settings), *secrets_in(commands)])


def secrets_from_environment(source: str, redactor: Redactor) -> tuple[str, list[str]]:
    """The scenario with a variable in place of each secret, so that it still runs, and those variables' names."""
    redactor.learn(source)
    variables: dict[str, str] = {}  # by the secret

    def variable(secret: str, called: str) -> str:
        name = next((name for name, value in os.environ.items() if value == secret), None)
        name = name or re.sub(r"\W+", "_", called).strip("_").upper()
        return variables.setdefault(secret, f"{name}_{len(variables) + 1}" if name in variables.values() else name)

    def without_secrets(literal: re.Match[str]) -> str:
        text, parts, done = ast.literal_eval(literal[0]), [], 0
        for start, end, called in sorted(redactor.spans(text), key=lambda span: (span[0], -span[1])):
            if end > done:
                parts += [repr(text[done:start]), f"os.environ[{variable(text[max(start, done) : end], called)!r}]"]
                done = end
        return " + ".join(part for part in [*parts, repr(text[done:])] if part != "''") if parts else literal[0]

    rewritten = _LITERAL.sub(without_secrets, source)
    return f"import os\n\n{rewritten}" if variables else source, list(variables.values())


def _effect(error: str | None, effect: str | None) -> str:
    if error is not None and effect is not None:
        raise UsageError("--raise and --effect each say what the fault does. Pass only one of them.")
    if effect is None:
        return "Raise()" if error is None else f"Raise({error!r})"
    effect = f"{effect.strip()}()" if effect.strip().isidentifier() else effect.strip()
    _made(effect)
    return ast.unparse(ast.parse(effect))  # with its texts spelt as repr() does


def _made(effect: str) -> Any:
    try:
        match ast.parse(effect, mode="eval").body:
            case ast.Call(func=ast.Name(id=name), args=args, keywords=keywords) if name in effects.__all__:
                named = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in keywords}
                return getattr(effects, name)(*map(ast.literal_eval, args), **named)
    except (SyntaxError, ValueError, TypeError) as error:
        raise UsageError(
            f"--effect {effect!r} cannot be read ({error}). Write it as in a scenario: 'Delay(5)'."
        ) from None
    raise UsageError(
        f"--effect {effect!r} is none of {', '.join(effects.__all__)}. Write it as in a scenario: 'Delay(5)'."
    )
