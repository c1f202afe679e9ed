"""Where things go in the HTML report's charts of the timeline. Lengths are in the SVG's own units."""

from dataclasses import dataclass
from itertools import groupby

from culprit_mcp.results import State

_WIDTH = 860
_LABEL_WIDTH = 46
_LABEL_AND_GAP = _LABEL_WIDTH * 1.3
_ROOM_FOR_A_NUMBER = 26
_ROOM_FOR_A_COMMIT = 80
_ROUND_NUMBERS = (1, 2, 5, 10, 20, 25, 50, 100, 200, 1000)
_READABLE_STATES = 60  # A longer timeline gets a second chart,
_DETAIL = 12  # with this many states on either side of the likeliest one.


@dataclass(frozen=True)
class Band:
    """The background of one turn's states."""

    x: float
    width: float
    label: str  # Empty where there is no room for it.


class Chart:
    """Some states, side by side."""

    def __init__(self, title: str, states: list[State]) -> None:
        self.title = title
        self.states = states
        self.width = _WIDTH
        self.step = _WIDTH / len(states)
        self.has_intervals = any(state.interval for state in states)
        self.values = [(index, state.value) for index, state in enumerate(states) if state.value is not None]
        self.lowest = min((0, *(value for _, value in self.values)))
        self.highest = max((0, *(value for _, value in self.values)))
        self.peak = max(range(len(states)), key=lambda index: states[index].probability)
        self.bands = _bands(states, self.step)
        room = _ROOM_FOR_A_COMMIT if states[0].edit is None else _ROOM_FOR_A_NUMBER
        self.tick_every = next(number for number in _ROUND_NUMBERS if number * self.step >= room)

    def x(self, index: int) -> float:
        """The middle of a state's column."""
        return round((index + 0.5) * self.step, 1)

    def height(self, value: float) -> float:
        """Of a measured number, from 0 at the bottom of its plot to 1 at the top."""
        return (value - self.lowest) / (self.highest - self.lowest or 1)


def charts_of(timeline: list[State]) -> list[Chart]:
    if len(timeline) <= 1:
        return []
    whole = Chart("Timeline", timeline)
    if len(timeline) <= _READABLE_STATES or not whole.peak:
        return [whole]
    nearby = timeline[max(whole.peak - _DETAIL, 0) : whole.peak + _DETAIL + 1]
    return [whole, Chart(f"Around {timeline[whole.peak].name}", nearby)]


def _bands(states: list[State], step: float) -> list[Band]:
    bands = []
    first = 0
    labelled_to = 0.0
    for turn, own in groupby(states, lambda state: state.turn):
        count = len(list(own))
        x = first * step
        label = ""
        if turn is not None and labelled_to <= x <= _WIDTH - _LABEL_WIDTH:
            label = f"turn {turn}"
            labelled_to = x + _LABEL_AND_GAP
        bands.append(Band(x, count * step, label))
        first += count
    return bands
