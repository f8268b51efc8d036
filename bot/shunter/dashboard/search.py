"""Finding changes by number, SHA, title or author, at a cost that does not grow with history."""

import re

from shunter.ci import views
from shunter.ci.views import Card, Section
from shunter.dashboard.grid import Listing
from shunter.dashboard.reading import Reader
from shunter.lanes import Lane

NUMBER = r"[1-9][0-9]{0,9}"
SHA = r"[0-9a-fA-F]{4,64}"

_PULL = re.compile(rf"(?:\S*#|(?:pr|pull(?: request)?) ?[#/-]?|\S*/pull/)?({NUMBER})(?:[/#?]\S*)?")
_COMMIT = re.compile(rf"(?:\S*/commits?/)?({SHA})(?:[/#?]\S*)?")
_SECTIONS: tuple[Section, ...] = ("pulls", "queue", "trunk")
_ROWS = 50
_RECENT = 100  # cards of each section, in which parts of words are found too
_MAX_WORDS = 6
_MAX_COMMITS = 10


def pull_named(query: str) -> int | None:
    """Takes `12`, `#12`, `PR 12` or the pull request's address on GitHub."""
    found = _PULL.fullmatch(query.casefold())
    return int(found[1]) if found else None


async def search(reader: Reader, query: str, after: str = "") -> Listing[Card]:
    words = views.words_in(query)[:_MAX_WORDS]
    indexed = await _by_index(reader, words, after)
    cards = list(indexed.items)
    if not after:
        # Older stores have no index, and the newest changes are the ones most looked for.
        recent = [card for card in await _recent(reader) if words and _has_all(card, words)]
        cards += [card for card in recent if card.position >= (indexed.older or "")]
    cards.sort(key=lambda card: card.position, reverse=True)
    if not after and (commit := _COMMIT.fullmatch(query)):
        cards[:0] = await with_commit(reader, commit[1])
    if not after and (number := pull_named(query)):
        cards[:0] = await _cards_of(reader, [Lane.of_pull(reader.id, number)])
    return Listing(
        list({(each.section, each.path): each for each in cards}.values()), indexed.older
    )


async def with_commit(reader: Reader, sha: str) -> list[Card]:
    """The commits that begin so, and the pull requests that have had such a head."""
    sha, store = sha.lower(), reader.store
    prefix = views.snapshot_key(Lane.of_commit(reader.id, sha))
    commits = await store.scan(prefix, views.Snapshot, limit=_MAX_COMMITS)
    heads = await store.scan(views.key(reader.id, "head", sha), int, limit=_MAX_COMMITS)
    lanes = dict.fromkeys(Lane.of_pull(reader.id, number) for _, number in heads)
    cards = [snapshot.card for _, snapshot in commits] + await _cards_of(reader, list(lanes))
    return cards or [card for card in await _recent(reader) if card.change.head.startswith(sha)]


async def _by_index(reader: Reader, words: list[str], after: str) -> Listing[Card]:
    """Go by the rarest word, and test its cards for the others."""
    pages = [await reader.page(f"word/{word}", str, _ROWS, after=after) for word in words]
    if not pages:
        return Listing([])
    rarest = min(pages, key=lambda page: (page.older or "", len(page.items)))
    cards = [
        await reader.store.get(views.key(reader.id, "card", section, position), Card)
        for position, section in rarest.items
    ]
    return Listing([card for card in cards if card and _has_all(card, words)], rarest.older)


async def _recent(reader: Reader) -> list[Card]:
    return [card for each in _SECTIONS for card in (await reader.cards(each, _RECENT)).items]


async def _cards_of(reader: Reader, lanes: list[Lane]) -> list[Card]:
    return [snapshot.card for lane in lanes if (snapshot := await reader.snapshot(lane))]


def _has_all(card: Card, words: list[str]) -> bool:
    text = f"{card.change.author} {card.change.title}".casefold()
    return all(word in text for word in words)
