"""The GPUs that CuPy can use."""

from typing import NamedTuple

from pydn.backends.cuda.installation import brief, import_cupy, no_gpu
from pydn.errors import PydnError


class Card(NamedTuple):
    number: int
    name: str
    memory: int  # in bytes
    capability: tuple[int, int]

    @property
    def has_tf32(self) -> bool:
        return self.capability >= (8, 0)  # Ampere


def find_cards() -> list[Card]:
    """All of them. If there is none, this is an error that says why."""
    runtime = import_cupy().cuda.runtime
    try:
        cards = [runtime.getDeviceProperties(number) for number in range(runtime.getDeviceCount())]
    except RuntimeError as error:
        raise no_gpu(f"CUDA says {brief(error).partition(':')[0]}") from None
    if not cards:
        raise no_gpu("CUDA finds no card")
    return [
        Card(number, card["name"].decode(), card["totalGlobalMem"], (card["major"], card["minor"]))
        for number, card in enumerate(cards)
    ]


def find_card(number: int) -> Card:
    cards = find_cards()
    if number >= len(cards):
        raise PydnError(
            f"there is no GPU {number}: the last is {len(cards) - 1}", fix="`pydn devices` lists them."
        )
    return cards[number]
