"""The `contacts` table. A row is never deleted, and each change gives it the mission's next revision."""

from ...schemas import serialization
from ...schemas.contact import Contact
from .connection import Store


def insert_contact(store: Store) -> int:
    """Allocates a contact id. The caller must call `update_contact` in the same transaction."""
    return store.execute("INSERT INTO contacts DEFAULT VALUES RETURNING id").fetchall()[0][0]


def update_contact(store: Store, contact: Contact) -> None:
    row = contact.revision, serialization.encode(contact), contact.id
    store.execute("UPDATE contacts SET (revision, record) = (?, ?) WHERE id = ?", row)


def read_next_revision(store: Store) -> int:
    return store.execute("SELECT coalesce(max(revision), 0) + 1 FROM contacts").fetchone()[0]


def read_contacts(store: Store, since: int = 0) -> list[Contact]:
    """Returns the contacts whose `revision` exceeds `since`, in order of id.

    A decision raises a contact's revision too. If `since` is not 0 the list includes withdrawn contacts, so that a
    follower can remove them.
    """
    rows = store.execute("SELECT record FROM contacts WHERE revision > ? ORDER BY +id", (since,))
    contacts = (serialization.decode(record, Contact) for (record,) in rows)
    return [contact for contact in contacts if since or not contact.is_withdrawn]


def read_contact(store: Store, contact_id: int) -> Contact | None:
    """Returns the contact, even if it is withdrawn."""
    row = store.execute("SELECT record FROM contacts WHERE id = ?", (contact_id,)).fetchone()
    return row and serialization.decode(row[0], Contact)


def count_active_contacts(store: Store) -> int:
    """Counts the contacts that are not withdrawn."""
    return store.execute("SELECT count(DISTINCT contact) FROM tracks").fetchone()[0]
