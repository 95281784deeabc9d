"""Observed sprites as rows of integers."""

from enum import IntEnum

GONE = 1 << 30  # in place of a position
UNKNOWN = -1


class Record(IntEnum):
    """The columns for one sprite in one frame. All of them are observed, so every theory shares them."""

    KIND = 0
    POS = 1
    PREV = 2  # for the avatar, where it stood before the last key
    HEADING = 3  # the way it last moved or was aimed, or UNKNOWN
    IDLE = 4  # frames since it last moved or appeared
    AGE = 5
    SPAWNED = 6  # sprites that have appeared on top of it
    WAS_NEAR = 7  # last frame's NEAR, with its own bit set if it was by the edge
    TOUCHING = 8  # a bit for each kind that it overlaps, if it has ever moved
    LAST_MOVE = 9  # as HEADING, but with no drop taken for a turn
    BRED = 10  # whether a spawner seems to have made it
    # What it then did:
    NEXT = 11  # its next position, or GONE
    MOVE = 12  # the direction of its move, or UNKNOWN if it showed none
    ROLE = 13  # in a scene
    CHILD = 14  # the kind that appeared on top of it, or UNKNOWN
    NEAR = 15  # a bit for each kind within reach


class Role(IntEnum):
    """A sprite's part in a scene. The first two stayed put, so a replay does not update them."""

    BACKDROP = 0
    BYSTANDER = 1  # it must stay as it is
    EXTRA = 2  # it acts, but its own event is another scene's
    PARTNER = 3  # it may have met the subject in a move that nobody saw, and must fare as it did
    SUBJECT = 4
