"""Lines through a history. A number is compared along one line at a time."""

from culprit_mcp.search.view import View


def line_to(view: View, tip: int, base: int) -> list[int]:
    """From where it leaves the history of `base`, up to `tip`. Changes that make no difference are left out."""
    graph = view.graph
    shared = graph.ancestors(base)
    nodes = [tip]
    while not shared[nodes[-1]] and (parents := graph.parents[nodes[-1]]):
        if len(parents) > 1:
            parents = sorted(parents, key=lambda parent: -int((graph.ancestors(parent) & shared).sum()))
        nodes.append(parents[0])
    start, *changes = reversed(nodes)
    return _without_round_trips(view, [start, *(node for node in changes if view.clues.weights[node] > 0)])


def lines_merged_by(view: View, before: int, merge: int) -> list[list[int]]:
    """What a merge brought, which the state `before` it lacks."""
    parents = view.graph.parents[merge]
    if len(parents) < 2:
        return []
    lines = [line_to(view, parent, base=before) for parent in parents if not view.graph.contains(before, parent)]
    return [line for line in lines if len(line) > 1]


def _without_round_trips(view: View, line: list[int]) -> list[int]:
    """When a tree comes back, all that led away from it was taken back."""
    kept: list[int] = []
    places: dict[str, int] = {}
    for node in line:
        identity = view.space.identity(node)
        if identity not in places:
            places[identity] = len(kept)
            kept.append(node)
            continue
        for dropped in kept[places[identity] + 1 :]:
            del places[view.space.identity(dropped)]
        del kept[places[identity] + 1 :]
    return kept
