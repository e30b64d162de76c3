"""darknet's style of flags on top of Click: one dash or two, anywhere on the line, and the first counts."""

import functools
import inspect
import logging
import math
import re
from collections.abc import Callable, Container, Iterator, Sequence
from pathlib import Path
from typing import Any

import click

from pydn.cli.support.flag_names import EVERYWHERE, canonical
from pydn.errors import PydnError, did_you_mean

log = logging.getLogger(__name__)

Function = Callable[..., Any]
Decorator = Callable[[Function], Function]

HELP_FLAGS = ["-help", "-h", "--help"]
_FLAG = re.compile(r"(?:--?|[–—])([A-Za-z][\w-]*)(=.*)?", re.DOTALL)  # word processors make a dash longer


class Command(click.Command):
    """A command that checks its flags first, since Click would read `-tresh` as `-t resh`."""

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        own = {canonical(name) for one in self.params if isinstance(one, click.Option) for name in one.opts}
        for reason, usages in EVERYWHERE.items():
            for usage in usages.split(", "):
                if canonical(usage.split()[0]) not in own:
                    ignored(reason, usage)(self)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing:
            args = self._tidied(ctx, iter(args))
        return super().parse_args(ctx, args)

    def _tidied(self, ctx: click.Context, words: Iterator[str]) -> list[str]:
        options = [parameter for parameter in self.get_params(ctx) if isinstance(parameter, click.Option)]
        known = {canonical(name): option for option in options for name in option.opts}
        given: dict[click.Option, list[str]] = {}
        positional: list[str] = []
        for word in words:
            if word == "--":
                positional += words
            elif flag := _FLAG.fullmatch(word):
                option = known.get(canonical(flag[1]))
                if option is None:
                    names = (name.lstrip("-") for one in options for name in one.opts)
                    guess = did_you_mean(flag[1].lower(), names, "-{}")
                    fix = guess or f"`{ctx.command_path} -help` lists them."
                    raise PydnError(f"{ctx.command_path} has no flag -{flag[1]}", fix=fix)
                spelled = [option.opts[0], *_value(option, flag[2], words, known)]
                if given.setdefault(option, spelled) != spelled:
                    log.warning("%s is given twice; as in darknet, the first counts.", option.opts[0])
            else:
                positional.append(word)
        return [*(word for spelled in given.values() for word in spelled), "--", *positional]


def _value(
    option: click.Option, attached: str | None, words: Iterator[str], flags: Container[str]
) -> list[str]:
    if option.is_flag:
        if attached:
            raise PydnError(f"{option.opts[0]} takes no value")
        return []
    value = attached[1:] if attached else next(words, None)
    if value is None or (not attached and value.startswith("-") and canonical(value) in flags):
        raise PydnError(f"{option.opts[0]} needs a value")
    return [value]


class Number(click.FloatRange):
    """A finite number in a range. Click's own lets a NaN through."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        return number if math.isfinite(number) else self.fail(f"{value} is not a finite number.", param, ctx)


FRACTION = Number(0, 1)
POSITIVE = click.IntRange(1)
COUNT = click.IntRange(0, 2**31 - 1)
SEED = click.IntRange(0, 2**63 - 1)
LISTS = click.Choice(["train", "valid", "test"], case_sensitive=False)


def command(name: str, *flags: Decorator) -> Callable[[Function], Command]:
    """A command that takes its positional arguments as `words`, to be recognised by kind.

    The first paragraph of the function's docstring is its usage, and the rest its help.
    """

    def make(function: Function) -> Command:
        usage, _, description = (function.__doc__ or "").partition("\n\n")
        words = click.argument("words", nargs=-1, metavar=usage, type=click.Path(readable=False))
        made = click.command(name, cls=Command, help=description, options_metavar="[FLAGS]")
        return made(combined(words, *flags)(function))

    return make


def expect_none(words: Sequence[str]) -> None:
    """Raise an error if a command has positional arguments left over."""
    if words:
        raise PydnError(f"this command has no use for the argument {words[0]}")


def switch(name: str, help: str, parameter: str | None = None) -> Decorator:
    """A flag that takes no value."""
    return click.option(name, parameter or name.lstrip("-"), is_flag=True, help=help)


def option(
    usage: str, kind: Any, help: str, default: Any = None, *, parameter: str | None = None
) -> Decorator:
    """A flag that takes a value. `usage` is the flag and what the help calls its value: "-thresh X"."""
    name, _, metavar = usage.partition(" ")
    shown: dict[str, Any] = {"help": help, "metavar": metavar or None, "show_default": default is not None}
    return click.option(name, parameter or name.lstrip("-"), type=kind, default=default, **shown)


def report_flag(what: str = "the model's mistakes") -> Decorator:
    """The -report flag, for a page that shows `what`."""
    return option("-report DIR", Path, f"Write a web page of {what} in this folder.")


def size_flags(usual: str) -> Decorator:
    """The -width and -height flags. `usual` says what the size is without them."""
    return combined(
        option("-width N", POSITIVE, f"The network's input width, in place of {usual}."),
        option("-height N", POSITIVE, "Its height. Either alone makes a square."),
    )


def obeyed(name: str) -> Decorator:
    """Accept one of darknet's switches that asks for what the command does anyway."""
    return click.option(name, is_flag=True, hidden=True, expose_value=False)


def unused(reason: str, **values: Any) -> None:
    """Give a notice for each of the running command's flags that is set among `values`."""
    for flag in click.get_current_context().command.params:
        value = values.get(flag.name or "")
        if value is not None and value is not False:
            log.warning("%s is ignored: %s.", flag.opts[0], reason)


def ignored(reason: str, usages: str) -> Decorator:
    """Accept some of darknet's flags, such as "-fullscreen, -fps N", with a notice that they do nothing."""

    def notice(ctx: click.Context, parameter: click.Parameter, value: Any) -> None:
        if value:
            log.warning("%s is ignored: %s.", parameter.opts[0], reason)

    def add(function: Function) -> Function:
        for usage in usages.split(", "):
            name, _, metavar = usage.partition(" ")
            # With is_flag=False, Click would take the value for optional, and `-i -1` for two flags.
            settings: dict[str, Any] = {"is_flag": None if metavar else True, "expose_value": False}
            parameter = f"ignored_{name.lstrip('-').lower()}"
            function = click.option(name, parameter, callback=notice, hidden=True, **settings)(function)
        return function

    return add


def combined(*decorators: Decorator) -> Decorator:
    """Several flags as one decorator, listed in this order."""

    def add(function: Function) -> Function:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return add


def gathered(parameter: str, record: Function, *decorators: Decorator) -> Decorator:
    """Flags that a command gets as one argument: what `record` makes of them."""

    def add(function: Function) -> Function:
        @functools.wraps(function)
        def with_record(**flags: Any) -> Any:
            given = {name: flags.pop(name) for name in inspect.signature(record).parameters}
            return function(**{parameter: record(**given)}, **flags)

        return combined(*decorators)(with_record)

    return add
