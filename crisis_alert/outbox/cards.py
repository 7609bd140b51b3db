"""What has been posted in the chat channels, and which posts must be drawn again."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timedelta
from functools import partial

from sqlalchemy import ColumnElement, bindparam, exists, func, insert, select, update

from crisis_alert.outbox.deliveries import Delivery, Event, Outgoing, Rank, enqueue
from crisis_alert.outbox.routes import Route
from crisis_alert.store.database import Database, Record, Transaction
from crisis_alert.store.prepared import Prepared
from crisis_alert.store.schema import alerts, cards, cases, channels, deliveries, messages

_BETWEEN_REPOSTS = timedelta(minutes=5)


@dataclass(frozen=True, slots=True)
class Place:
    channel_id: str
    ts: str
    thread_ts: str | None = None
    """None for the card that heads a case's thread."""


_in_channel = (channels.c.name == cards.c.channel) | (channels.c.name == cards.c.channel_id)


def in_channel_of(route: Route) -> ColumnElement[bool]:
    """Whether a card can still be used, and is in a channel that the route has now."""
    return ~cards.c.lost & exists().where(channels.c.route == route, _in_channel).correlate(cards)


def has_card(route: Route) -> ColumnElement[bool]:
    """Whether an alert's card is in its case's thread on the route, or on its way there."""
    posted = exists().where(cards.c.alert_id == alerts.c.id, cards.c.case_id == alerts.c.case_id, in_channel_of(route))
    return posted | exists().where(*unsent_card(route))


def reposted_lately(tx: Transaction, route: Route) -> ColumnElement[bool]:
    """Whether an alert's card has just been replaced. Where no card can be edited, that would never end."""
    sent = (
        deliveries.c.alert_id == alerts.c.id,
        deliveries.c.event == Event.ALERT_CREATED,
        deliveries.c.route == route,
    )
    lately = select(func.count()).where(*sent, deliveries.c.sent_at > tx.now - _BETWEEN_REPOSTS).correlate(alerts)
    return lately.scalar_subquery() > 1


def unsent_card(route: Route) -> tuple[ColumnElement[bool], ...]:
    of_alert = (deliveries.c.alert_id == alerts.c.id, deliveries.c.event == Event.ALERT_CREATED)
    return *of_alert, deliveries.c.route == route, deliveries.c.sent_at.is_(None)


_THREAD = Prepared(
    select(cards.c.channel_id, cards.c.ts)
    .where(cards.c.case_id == bindparam("case"), cards.c.thread_ts.is_(None), ~cards.c.lost)
    .where((cards.c.channel == bindparam("channel")) | (cards.c.channel_id == bindparam("channel")))
    .order_by(cards.c.id.desc())
    .limit(1)
)
_LATEST_THERE = Prepared(
    select(cards.c.channel_id).where(cards.c.channel == bindparam("channel")).order_by(cards.c.id.desc()).limit(1)
)
_UNRESOLVED = cards.c.case_id.in_(select(cases.c.id).where(cases.c.resolved_at.is_(None)))
_ADD = insert(cards)
_POSTED = update(alerts).where(alerts.c.id.in_(bindparam("ids", expanding=True)), alerts.c.posted_at.is_(None))
_ERASED = select(messages.c.id).where(
    messages.c.id.in_(bindparam("ids", expanding=True)), messages.c.erased_at.is_not(None)
)
_PLACES = select(*cards.c["id", "channel_id", "ts", "alert_id", "case_id"])
_heads = (cards.c.case_id == bindparam("case")) & cards.c.thread_ts.is_(None)
_named = cards.c.alert_id.in_(bindparam("alerts", expanding=True))
_OF_CASE = _PLACES.where(_heads | _named, ~cards.c.lost)


def thread_of(tx: Transaction, case_id: int, channel: str) -> Place | None:
    return next((Place(*row) for row in tx.run(_THREAD, case=case_id, channel=channel)), None)


def channels_of(tx: Transaction, case_id: int, route: Route) -> list[str]:
    """Those of the route's channels in which the case has a thread, the latest first."""
    heads = (
        select(channels.c.name)
        .join_from(cards, channels, _in_channel)
        .where(_heads, ~cards.c.lost, channels.c.route == route)
    )
    return list(tx.execute(heads.order_by(cards.c.id.desc()), {"case": case_id}).scalars())


def channel_id_of(tx: Transaction, channel: str) -> str:
    """Where the latest post to a configured channel went. With none, it may be an id itself."""
    return next((row.channel_id for row in tx.run(_LATEST_THERE, channel=channel)), channel)


def last_channel_id(db: Database, channel: str) -> str:
    with db.read() as tx:
        return channel_id_of(tx, channel)


def _at(place: Place) -> tuple[ColumnElement[bool], ...]:
    return cards.c.ts == place.ts, cards.c.channel_id == place.channel_id


def posted_at(tx: Transaction, place: Place) -> Sequence[Record]:
    """The rows of one post."""
    return tx.execute(select(cards).where(*_at(place)).order_by(cards.c.id)).all()


def place_of(tx: Transaction, card_id: int) -> Place:
    return Place(*tx.execute(select(*cards.c["channel_id", "ts", "thread_ts"]).where(cards.c.id == card_id)).one())


def record_post(
    tx: Transaction, channel: str, place: Place, case_id: int, alert_ids: Sequence[int], quotes: list[int]
) -> None:
    """With no `alert_ids` it is a post of further messages."""
    if (former := channel_id_of(tx, channel)) not in (channel, place.channel_id):
        # Another channel has taken the name. Escalation posts the unresolved cases there.
        tx.execute(update(cards).where(cards.c.channel_id == former, _UNRESOLVED).values(lost=True))
    row = {"case_id": case_id, "channel": channel, "quotes": quotes, **asdict(place)}
    tx.execute(_ADD, [row | {"alert_id": alert_id} for alert_id in alert_ids] or row)
    note_posted(tx, alert_ids)
    _redraw_if_erased(tx, place, quotes)


def note_posted(tx: Transaction, alert_ids: Sequence[int]) -> None:
    tx.execute(_POSTED, {"ids": alert_ids, "posted_at": tx.now})


def record_update(tx: Transaction, place: Place, quotes: list[int]) -> None:
    tx.execute(update(cards).where(*_at(place)).values(quotes=quotes))
    _redraw_if_erased(tx, place, quotes)


def _redraw_if_erased(tx: Transaction, place: Place, quotes: list[int]) -> None:
    """An erasure that ran while the post was being sent could not know what it quotes."""
    if tx.scalar(_ERASED, {"ids": quotes}):
        redraw_post(tx, place)


def queue_search_for_twin(tx: Transaction, place: Place, original: Delivery) -> None:
    """An earlier attempt at this post may have been stored too. Erasure could not reach it."""
    card, searched = posted_at(tx, place)[0], {"key": original.key, "since": original.created_at.timestamp()}
    search = Outgoing(Route.CHAT_UPDATE, Event.CARD_CHANGED, f"twin:{card.id}", case_id=card.case_id)
    enqueue(tx, replace(search, payload={"card": card.id, "twin": searched}))


def record_twin(tx: Transaction, place: Place, twin: Place) -> None:
    """As a lost card, which heads no thread but is redrawn on erasure."""
    if not posted_at(tx, twin):
        copies = [row._asdict() | asdict(twin) | {"lost": True} for row in posted_at(tx, place)]
        tx.execute(_ADD, [{name: value for name, value in copy.items() if name != "id"} for copy in copies])
        redraw_post(tx, twin)


def record_loss(tx: Transaction, place: Place) -> None:
    """Escalation then posts a new card, if the case is unresolved."""
    tx.execute(update(cards).where(*_at(place)).values(lost=True))


def record_broken_channel(tx: Transaction, name: str, case_id: int) -> None:
    there = (cards.c.channel == name) | (cards.c.channel_id == name)
    tx.execute(update(cards).where(cards.c.case_id == case_id, there).values(lost=True))


def redraw(tx: Transaction, case_id: int, alert_ids: Iterable[int] = ()) -> None:
    """Update the card that heads the case's thread, and these alerts' cards."""
    _queue(tx, tx.execute(_OF_CASE, {"case": case_id, "alerts": list(alert_ids)}))


def redraw_every_card(tx: Transaction, case_id: int) -> None:
    of_case = cards.c.alert_id.in_(select(alerts.c.id).where(alerts.c.case_id == case_id))
    _queue(tx, tx.execute(_PLACES.where(of_case, ~cards.c.lost)))


def redraw_post(tx: Transaction, place: Place) -> None:
    _queue(tx, tx.execute(_PLACES.where(*_at(place))))


def redraw_quoting(tx: Transaction, patient_ids: Collection[str], message_ids: set[int]) -> None:
    """Update every post, lost ones too, that may show the text of one of these patients' messages."""
    theirs = _PLACES.add_columns(cards.c.quotes).join_from(cards, cases).where(cases.c.patient_id.in_(patient_ids))
    quoting = (card for card in tx.execute(theirs) if card.quotes is None or message_ids.intersection(card.quotes))
    _queue(tx, quoting, Rank.ERASURE)


def redraw_channel(tx: Transaction, channel_id: str, delay: timedelta, *, every_post: bool) -> None:
    """Update the unresolved cases' posts in a channel, or every one, the newest first."""
    there = _PLACES.where(cards.c.channel_id == channel_id).order_by(cards.c.id.desc())
    stale, rank = (there, Rank.ERASURE) if every_post else (there.where(_UNRESOLVED, ~cards.c.lost), Rank.OTHER)
    _queue(tx, tx.execute(stale), rank, tx.now + delay)


def _queue(tx: Transaction, stale: Iterable[Record], rank: Rank = Rank.OTHER, due_at: datetime | None = None) -> None:
    posts = {f"card:{card.channel_id}:{card.ts}": card for card in stale}
    change = partial(Outgoing, Route.CHAT_UPDATE, Event.CARD_CHANGED, due_at=due_at)
    enqueue(tx, *(change(lane, rank, it.alert_id, it.case_id, {"card": it.id}) for lane, it in posts.items()))
