"""A group of commands that imports a command's module only when that command is run."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import typer
from typer.core import TyperGroup

from crisis_alert.errors import CrisisAlertError

_EXTRA_OF_PACKAGE = {
    **dict.fromkeys(("onnx", "torch", "transformers"), "train"),
    **dict.fromkeys(("empath", "vaderSentiment", "xgboost"), "notes"),
    **dict.fromkeys(("matplotlib", "statsmodels"), "nowcast"),
}


def _load(module_name: str, name: str, summary: str) -> Any:
    """The module's `app` of further commands, or else its function of this name."""
    module, holder = import_module(module_name), typer.Typer()
    if hasattr(module, "app"):
        holder.add_typer(module.app, name=name, help=summary, no_args_is_help=True)
    else:
        holder.command(name, help=summary)(getattr(module, name))
    return typer.main.get_group(holder).commands[name]


def lazy_group(panels: dict[str, dict[str, str]], module_of: Callable[[str], str], **options: Any) -> typer.Typer:
    """`panels` holds each command's summary by its name, under the headings that `--help` shows."""
    summaries = {name: summary for panel in panels.values() for name, summary in panel.items()}

    class LazyGroup(TyperGroup):
        def resolve_command(self, ctx: Any, args: list[str]) -> tuple[str | None, Any, list[str]]:
            name, _, rest = super().resolve_command(ctx, args)
            return name, name and _load(module_of(name), name, summaries[name]), rest

        def invoke(self, ctx: Any) -> Any:
            try:
                return super().invoke(ctx)
            except ModuleNotFoundError as error:
                if not (extra := _EXTRA_OF_PACKAGE.get(str(error.name).partition(".")[0])):
                    raise
                raise CrisisAlertError(
                    f"This command needs the {extra} extra: pip install 'crisis-alert[{extra}]'"
                ) from None

    group = typer.Typer(cls=LazyGroup, **options)
    for heading, panel in panels.items():
        for name, summary in panel.items():
            # `--help` lists this placeholder, and the real command runs in its place.
            group.command(name, help=summary, rich_help_panel=heading)(lambda: None)
    return group
