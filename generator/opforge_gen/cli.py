"""The `opforge` command. Modules are imported where they are used, to keep start-up short."""

import gc
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from opforge_gen.generate import Outcome, Progress


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="opforge")
def main() -> None:
    """Turn YAML definitions of tensor ops into a compiled Python package."""


def _project_options(command: Callable[..., None]) -> Callable[..., None]:
    path = click.argument("path", required=False, type=click.Path(path_type=Path))
    package = click.option("--package", metavar="P", help="The name of the package.")
    out = click.option(
        "--out",
        metavar="DIR",
        type=click.Path(file_okay=False, path_type=Path),
        help="The folder that holds the package.",
    )
    return path(package(out(command)))


_DEFAULTS = (
    "PATH is a YAML file or a folder of them. Defaults come from [tool.opforge] in "
    "pyproject.toml, else PATH is opdefs, P is ops and DIR is generated."
)


@main.command(epilog=_DEFAULTS)
@_project_options
@click.option("--check", is_flag=True, help="Write nothing; print a diff and exit 1 if stale.")
def generate(path: Path | None, package: str | None, out: Path | None, check: bool) -> None:
    """Write the package DIR/P from the definitions in PATH."""
    from opforge_gen import generate as steps
    from opforge_gen.project import find_project

    with _reporting_errors():
        project = find_project(path, package, out)
        if not check:
            click.echo(_summary("Generated", project.folder, steps.generate(project)))
        elif diff := "\n".join(steps.differences(project)):
            click.echo(diff)
            click.echo(f"{project.folder} is stale: run `opforge generate`", err=True)
            sys.exit(1)
        else:
            click.echo(f"{project.folder} is up to date")


@main.command(epilog=_DEFAULTS)
@_project_options
@click.option(
    "--all-levels", is_flag=True, help="Build every instruction set, not just this CPU's."
)
@click.option(
    "--jobs", "-j", metavar="N", type=click.IntRange(min=1), help="Compile at most N ops at once."
)
def build(
    path: Path | None, package: str | None, out: Path | None, all_levels: bool, jobs: int | None
) -> None:
    """Generate the package DIR/P, and compile what changed."""
    started = time.monotonic()
    from opforge_gen import generate as steps
    from opforge_gen.build import runtime
    from opforge_gen.project import find_project

    with _reporting_errors(), _progress() as progress:
        project = find_project(path, package, out)
        levels = runtime.all_levels() if all_levels else None
        outcome = steps.build(project, levels, jobs, progress, one_shot=True)
    click.echo(f"{_summary('Built', project.folder, outcome)} ({time.monotonic() - started:.1f} s)")


@main.command(epilog=_DEFAULTS)
@_project_options
@click.option(
    "--op", "names", metavar="NAME", multiple=True, help="Check this op; may be repeated."
)
@click.option("--seed", default=0, metavar="N", type=click.IntRange(0), help="Draw other cases.")
@click.option(
    "--timeout",
    default=30,
    metavar="SECONDS",
    type=click.FloatRange(0, 86_400, min_open=True),
    help="Call it a hang when one case takes this long.  [default: 30]",
)
@click.option(
    "--jobs", "-j", metavar="N", type=click.IntRange(min=1), help="Work on at most N ops at once."
)
def check(
    path: Path | None,
    package: str | None,
    out: Path | None,
    names: tuple[str, ...],
    seed: int,
    timeout: float,
    jobs: int | None,
) -> None:
    """Build, and test each op against its own definition."""
    from opforge_gen import generate as steps
    from opforge_gen.check.command import check_and_report, select
    from opforge_gen.check.session import Session
    from opforge_gen.check.target import project_to_check

    with _reporting_errors():
        project = project_to_check(path, package, out)
        library, entries = select(project, names)
        with _progress() as progress:
            steps.build(project, None, jobs, progress)
        if not check_and_report(Session(project, library, seed, timeout), entries, jobs):
            sys.exit(1)


@contextmanager
def _reporting_errors() -> Iterator[None]:
    from opforge_gen.build import BuildError
    from opforge_gen.diagnostics import DefinitionError
    from opforge_gen.emit.writer import WriteError
    from opforge_gen.project import ProjectError

    try:
        yield
    except DefinitionError as error:
        from rich.console import Console

        from opforge_gen.report import render

        render(error, Console(stderr=True))
        sys.exit(1)
    except BrokenPipeError:
        raise  # click ends quietly
    except (BuildError, ProjectError, WriteError, OSError) as error:
        raise click.ClickException(str(error)) from None


@contextmanager
def _progress() -> Iterator["Progress"]:
    """A bar on a terminal; elsewhere, one line."""
    with ExitStack() as stack:
        bar = None

        def show(done: int, total: int) -> None:
            nonlocal bar
            title = f"Compiling {_count(total, 'extension')}"
            if done == 0 and total > 1 and sys.stderr.isatty():
                from rich import console, progress

                # No refresh thread and no redirection: the build forks.
                bar = progress.Progress(
                    console=console.Console(stderr=True),
                    transient=True,
                    auto_refresh=False,
                    redirect_stdout=False,
                    redirect_stderr=False,
                )
                stack.enter_context(bar).add_task(title, total=total)
            if bar:
                bar.update(bar.task_ids[0], completed=done, refresh=True)
            elif done == 0:
                click.echo(title, err=True)

        yield show


def _summary(verb: str, folder: Path, outcome: "Outcome") -> str:
    compiled = sorted({target.module.op for target in outcome.compiled})
    changes = {
        f"compiled {', '.join(compiled) if len(compiled) <= 3 else len(compiled)}": compiled,
        f"took {_count(len(outcome.restored), 'extension')} from the cache": outcome.restored,
        f"wrote {_count(len(outcome.written), 'file')}": outcome.written,
        f"removed {len(outcome.removed)}": outcome.removed,
    }
    done = "; ".join(text for text, items in changes.items() if items) or "up to date"
    return f"{verb} {_count(outcome.ops, 'op')} in {folder}: {done}"


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def run() -> None:
    """The entry point of a process that runs one command and exits."""
    # A command builds trees that live until it ends, so collecting only costs time.
    gc.disable()
    try:
        main(prog_name="opforge")
    finally:
        gc.freeze()  # the interpreter collects once more as it exits
