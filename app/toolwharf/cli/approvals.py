"""`toolwharf approvals`."""

from typing import Annotated

import typer

from toolwharf.cli.client import Client, path_of
from toolwharf.cli.command import command, group, names_at
from toolwharf.cli.output import Exit, brief, moment, say, show_json, show_table
from toolwharf.cli.tools import show_outcome

ApprovalId = Annotated[
    str, typer.Argument(metavar="ID", autocompletion=names_at("/v1/approvals", status="pending"))
]


@command
def list_approvals(
    client: Client,
    show_all: Annotated[
        bool, typer.Option("--all", help="The newest 100, decided ones too.")
    ] = False,
) -> None:
    """List the calls that wait."""
    status, limit = (None, 100) if show_all else ("pending", None)
    approvals = client.every("/v1/approvals", status=status, limit=limit)
    if not client.shown_as_json(approvals):
        rows = [
            (a["id"], a["status"], moment(a["created_at"]), a["tool"], brief(a["arguments"]))
            for a in approvals
        ]
        show_table(
            ("ID", "STATUS", "ASKED", "TOOL", "ARGUMENTS"),
            rows,
            empty="No call waits for approval.",
        )


app = group("approvals", "See and decide the calls that wait for a person.", list_approvals)


@app.command()
@command
def show(client: Client, approval_id: ApprovalId) -> None:
    """Show a call whole."""
    show_json(client.send("GET", path_of("approvals", approval_id)))


@app.command()
@command
def approve(client: Client, approval_id: ApprovalId) -> None:
    """Run a call, and print its result."""
    approval = client.send("POST", path_of("approvals", approval_id), json={"decision": "approve"})
    if not client.shown_as_json(approval):
        show_outcome(client, approval["outcome"])
    elif not approval["outcome"]["ok"]:
        raise typer.Exit(Exit.FAILED)


@app.command()
@command
def deny(client: Client, approval_id: ApprovalId) -> None:
    """Refuse a call for good."""
    approval = client.send("POST", path_of("approvals", approval_id), json={"decision": "deny"})
    if not client.shown_as_json(approval):
        say(f"Denied {approval['tool']}.")
