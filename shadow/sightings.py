"""The agent's own checks and builds, as the hook saw them come out."""

from typing import NamedTuple

from shadow.timeline import Timeline

_KEPT_IN_A_SESSION = 500  # Each may hold some kilobytes of output, so older ones are dropped.


class Sighting(NamedTuple):
    """One run of a check or a build by the agent."""

    session: str
    typed: str  # The command, redacted.
    check: str  # The same without what only trims its result. Two sightings are of one check when this is equal.
    folder: str  # Where it ran, from the project's root.
    snapshot: int  # What was on disk when it ended.
    passed: bool | None  # None when that could not be told, or when it only builds.
    output: str  # Of a failure: its end and the lines that name failing tests, redacted.
    began: float
    ended: float


def note_sighting(timeline: Timeline, sighting: Sighting) -> None:
    database = timeline.database
    database.execute("INSERT INTO sightings VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", sighting)
    database.execute(
        "DELETE FROM sightings WHERE rowid IN"
        " (SELECT rowid FROM sightings WHERE session = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
        (sighting.session, _KEPT_IN_A_SESSION),
    )


def is_noted(timeline: Timeline, sighting: Sighting, seconds: float) -> bool:
    """Whether the latest one of a call that began has the same facts, and ended within those seconds."""
    for latest in sightings(timeline, session=sighting.session, check=sighting.check)[:1]:
        facts = [(own.typed, own.snapshot, own.passed, own.output) for own in (latest, sighting)]
        return facts[0] == facts[1] and latest.began < latest.ended and sighting.ended - latest.ended < seconds
    return False


def sightings(timeline: Timeline, *, session: str | None = None, check: str | None = None) -> list[Sighting]:
    """Latest first."""
    query = "SELECT * FROM sightings WHERE (?1 IS NULL OR session = ?1) AND (?2 IS NULL OR bare = ?2)"
    found = []
    for row in timeline.database.execute(f"{query} ORDER BY rowid DESC", (session, check)):
        seen = Sighting(*row)
        if seen.passed is not None:  # SQLite has only 0 and 1.
            seen = seen._replace(passed=bool(seen.passed))
        found.append(seen)
    return found


def last_failure(timeline: Timeline) -> Sighting | None:
    """The latest failure of a check that has not passed since."""
    mended = set()
    for seen in sightings(timeline):
        if seen.passed:
            mended.add((seen.check, seen.folder))
        elif seen.passed is False and (seen.check, seen.folder) not in mended:
            return seen
    return None
