"""`ecbm people`: the accounts of a shared app."""

from contextlib import closing
from datetime import datetime
from typing import Annotated

import typer

from ecbm_core.errors import MissingError
from ecbm_core.records.names import spellings_of
from ecbm_core.store.people.accounts import Accounts

commands = typer.Typer(help="Invite people to a shared app, and end their sessions.")
Name = Annotated[str, typer.Argument(help="With OpenID, their email address.")]


@commands.command("list")
def list_people() -> None:
    """Each account, with its sessions, invitations and API tokens."""
    with closing(Accounts()) as accounts:
        keys = accounts.live_keys()
        for account in accounts.all():
            print(account.name, *["(lead)"] * account.is_lead)
            for key in (each for each in keys if each.name == account.name):
                print(f"  {key.kind}, until {datetime.fromtimestamp(key.until):%Y-%m-%d %H:%M}")


@commands.command()
def invite(
    name: Name, lead: Annotated[bool, typer.Option("--lead", help="Make them a lead.")] = False
) -> None:
    """Print a link that signs this person in once."""
    from ecbm_core.server.sign_in.links import link_to  # loads Starlette

    with closing(Accounts()) as accounts:
        print(link_to(accounts.address or "/", accounts.invite(name, as_lead=lead)))


@commands.command()
def token(name: Name) -> None:
    """Print a new API token, which has this person's rights."""
    with closing(Accounts()) as accounts:
        print(accounts.new_token(name))


@commands.command("sign-out")
def sign_out(name: Name) -> None:
    """End all of this person's sessions, invitations and API tokens, at once."""
    with closing(Accounts()) as accounts:
        if not accounts.find(name):
            raise MissingError(f"Nobody named '{name}' has an account.")
        keys = [key for key in accounts.live_keys() if spellings_of(name, [key.name])]
        for key in keys:
            accounts.end(key.id)
    print(f"Ended: {len(keys)}")
