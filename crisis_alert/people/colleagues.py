"""The people to whom a case can be handed from the pages or by REST."""

from crisis_alert.errors import ConflictError
from crisis_alert.people import directory, tokens
from crisis_alert.people.actor import Actor
from crisis_alert.people.tokens import TokenKind
from crisis_alert.store.database import Transaction


def colleagues(tx: Transaction) -> dict[str, Actor]:
    """By name, the specialists and admins who have a way in: an email address, a token, a link or a session."""
    holding = {row.name for kind in TokenKind for row in tokens.in_use(tx, kind)}
    able = (person for person in directory.everyone(tx) if person.works_cases)
    return {person.name: person.actor for person in able if person.email or person.name in holding}


def colleague(tx: Transaction, name: str) -> Actor:
    if found := colleagues(tx).get(directory.stored_name(tx, name)):
        return found
    raise ConflictError("A case can go only to a specialist or an admin who can sign in.")
