"""Which App a store belongs to.

To another App's credentials GitHub shows none of the store's installations, which looks just
like an uninstall. So a server with such credentials must not start at all.
"""

from dataclasses import dataclass

from shunter.repositories import RECORDS
from shunter.store.database import StoreError
from shunter.store.documents import Store

_OWNER = "owner"


@dataclass(frozen=True, slots=True)
class Owner:
    app_id: str
    host: str  # each GitHub numbers its Apps by itself

    def __str__(self) -> str:
        return f"App {self.app_id} on {self.host}"


async def claim(store: Store, claimant: Owner) -> None:
    """Raise `StoreError` if the store holds another App's work. Makes no API call."""
    owner = await store.get(_OWNER, Owner)
    if owner == claimant:
        return
    if owner is not None and (
        await store.scan(RECORDS, object, limit=1) or await store.inbox.totals()
    ):
        raise StoreError(
            f"This store belongs to {owner}, but the settings name {claimant}. "
            "Check SHUNTER_APP_ID, SHUNTER_GITHUB_API_URL and SHUNTER_DATABASE_URL. "
            "If the change is meant, run `shunter store disown` first."
        )
    await store.put(_OWNER, claimant)


async def disown(store: Store) -> Owner | None:
    """Let the next server that starts have the store. Returns whose it was."""
    owner = await store.get(_OWNER, Owner)
    await store.delete(_OWNER)
    return owner
