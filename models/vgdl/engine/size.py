"""Size classes, so that a few compilations serve every game."""

from typing import NamedTuple

from ..rules.catalogue import Vocabulary
from ..syntax.game import MAX_TYPES

EDGE_ROW = 2 * MAX_TYPES  # stands for the partner in a rule about the edge; the rings' markers come before it
FIRST_ROW = EDGE_ROW + 1
LEAST_SLOTS = 4


class Size(NamedTuple):
    """Everything that a compilation depends on."""

    vocabulary: Vocabulary
    rows: int
    cells: int
    slots: int  # for resources

    @staticmethod
    def fitting(vocabulary: Vocabulary, num_sprites: int, num_cells: int, num_resources: int) -> "Size":
        def grown(size: int, needed: int, factor: int) -> int:
            return size if size >= needed else grown(size * factor, needed, factor)

        rows, cells = grown(512, FIRST_ROW + num_sprites, 4), grown(1024, num_cells, 4)
        return Size(vocabulary, rows, cells, grown(LEAST_SLOTS, num_resources, 2))

    def covering(self, other: "Size") -> "Size":
        return Size(self.vocabulary, *map(max, self[1:], other[1:]))
