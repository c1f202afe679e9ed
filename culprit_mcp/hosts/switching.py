"""What `install` and `uninstall` do to the switch of automatic searches, and what they say about it."""

from collections.abc import Collection

from shadow.auto.board import boards_of_repository
from shadow.auto.switch import choices, save_choices
from shadow.project import Project

_WARNING = (
    "When a check of the agent's breaks, it is run again in the background, on earlier states, "
    "outside the host's sandbox and without its permission prompts."
)


class Switching:
    """A change to one switch, which is worked out before it is applied. `project` is None for the user's own."""

    def __init__(self, project: Project | None) -> None:
        self._project = project
        self._inherited = choices(None) if project else {}
        self._chosen = choices(project)
        self._hosts_on_before = self.hosts_on
        self._was_told_off = False

    @property
    def hosts_on(self) -> list[str]:
        return [host for host, is_on in (self._inherited | self._chosen).items() if is_on]

    def turn_on(self, hosts: Collection[str]) -> None:
        self._chosen |= dict.fromkeys(hosts, True)

    def turn_off(self, hosts: Collection[str]) -> None:
        """A project keeps its "no", so that it holds against `install --user --auto`."""
        self._was_told_off = True
        if self._project:
            self._chosen |= dict.fromkeys(hosts, False)
        else:
            self.withdraw(hosts)

    def withdraw(self, hosts: Collection[str]) -> None:
        """Take back each "yes". A "no" stays, since to uninstall must never turn anything on."""
        self._chosen = {host: is_on for host, is_on in self._chosen.items() if not (is_on and host in hosts)}

    def apply(self) -> None:
        """Save it, and end the searches that it no longer allows. Those of other projects notice by themselves."""
        save_choices(self._project, self._chosen)
        if not self._project:
            return
        for board in boards_of_repository(self._project):
            running = board.searches().get(board.running() or "")
            if not running or running.host not in self.hosts_on:
                board.stop()
            board.remove(lambda search: search.host not in self.hosts_on)

    def notes(self, dry_run: bool) -> list[str]:
        now_on = self.hosts_on
        turned_off = [host for host in self._hosts_on_before if host not in now_on]
        are_now = "would be" if dry_run else "are now"
        notes = []
        if turned_off:
            notes.append(f"Automatic searches {are_now} off for {', '.join(turned_off)}.")
        elif self._was_told_off and not now_on:
            notes.append("Automatic searches stay off.")
        if (turned_off or self._was_told_off) and not self._project:
            notes.append("A project in which you ran `install --auto` keeps them.")
        if now_on:
            state = "stay" if set(now_on) <= set(self._hosts_on_before) else are_now
            command = "culprit-mcp install --no-auto" if self._project else "culprit-mcp install --user --no-auto"
            notes.append(f"Automatic searches {state} on for {', '.join(now_on)}; `{command}` turns them off.")
            notes.append(_WARNING)
        return notes
