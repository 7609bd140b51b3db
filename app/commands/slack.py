import json
from typing import Annotated

import typer

from app.settings import load_settings
from crisis_alert.integrations.slack.manifest import manifest as app_manifest

app = typer.Typer()


@app.command()
def manifest(
    socket_mode: Annotated[bool, typer.Option("--socket-mode", help="Use Socket Mode even with a PUBLIC_URL.")] = False,
) -> None:
    """Print the Slack app's manifest. With no PUBLIC_URL, the app uses Socket Mode."""
    # The app is made before its tokens exist, so half-filled Slack settings must not stand in the way.
    public_url = None if socket_mode else load_settings(slack=None).public_url
    typer.echo(json.dumps(app_manifest(public_url), indent=2))
