"""One event with all that a replay of it needs: the sprites around it, and those around them."""

from enum import IntEnum

import numpy as np

from ..rules.grid import CELL, Action, unpack
from ..syntax.game import MAX_TYPES
from .events import Event, Fate, Frame
from .records import UNKNOWN, Record, Role

MAX_CAST = 48  # sprites in a scene; the farthest of any more are left out
UNSEEN_REWARD = 1 << 30


class Header(IntEnum):
    START = 0
    COUNT = 1
    NUM_BIRTHS = 2  # their records follow those of the sprites
    FATE = 3
    SUBJECT = 4
    WIDTH = 5
    HEIGHT = 6
    TIME = 7
    ACTION = 8
    REWARD = 9  # or UNSEEN_REWARD
    ENDED = 10
    AVATAR = 11
    PRESENT = 12  # a bit for each kind on the whole board
    CAST = 13  # the same, for those that may have had a part in the event
    FIRST_LEVEL = 14
    LAST_LEVEL = 15
    TIMES = 16  # that the event has happened
    LEDGER = 17  # for a rest, its row of idle times and pursuits; or UNKNOWN
    PURSUED = 18  # how many of the rests are in those pursuits
    BUSTLE = 19  # whether anything at all moved, at any of those times
    CONTACT = 20  # whether the subject touched anything, or may have
    HELD = 21
    NEXT_HELD = HELD + MAX_TYPES


HEADER_LENGTH = Header.NEXT_HELD + MAX_TYPES


def scene_of(frame: Frame, event: Event, level: int) -> tuple[np.ndarray, np.ndarray]:
    """The header and the records."""
    change, subject = frame.change, event.subject
    roles = _roles(frame, subject)
    cast = np.flatnonzero(roles != UNKNOWN)
    records = frame.records[cast]
    records[:, Record.ROLE] = roles[cast]
    records[(change.jumped | frame.pushed)[cast], Record.MOVE] = UNKNOWN
    births = np.zeros((len(change.births), len(Record)), np.int32)
    births[:, [Record.KIND, Record.POS]] = change.births
    births[:, Record.ROLE] = np.where(
        frame.count + np.arange(len(births)) == subject, Role.SUBJECT, Role.EXTRA
    )
    nearest = [frame.gaps(*unpack(pos))[cast].min(initial=CELL) for pos in births[:, Record.POS]]
    order = np.lexsort((nearest, -births[:, Record.ROLE]))[:MAX_CAST]
    records = np.concatenate([records, births[order]])
    shots = np.flatnonzero(frame.tallies.shots & (change.action == Action.SHOOT))
    involved = [*records[records[:, Record.ROLE] != Role.BACKDROP, Record.KIND].tolist(), *shots]
    header = np.zeros(HEADER_LENGTH, np.int32)
    header[Header.COUNT : Header.PURSUED] = [
        len(cast),
        len(order),
        event.fate,
        (records[:, Record.ROLE] == Role.SUBJECT).argmax(),
        *change.before.shape,
        change.before.time,
        change.action,
        UNSEEN_REWARD if event.reward is None else event.reward,
        change.after.won or change.after.lost,
        np.searchsorted(cast, change.avatar) if change.avatar in cast else UNKNOWN,
        np.bitwise_or.reduce(np.int32(1) << frame.kinds, initial=np.int32(0)),
        np.bitwise_or.reduce(np.int32(1) << np.array(involved, np.int32)) | np.int32(event.company),
        level,
        level,
        0,
        UNKNOWN,
    ]
    header[Header.CONTACT] = _is_contact(frame, event)
    header[Header.HELD :] = np.concatenate(change.held)
    return header, records


def _is_contact(frame: Frame, event: Event) -> bool:
    subject, action = event.subject, frame.change.action
    if event.fate == Fate.BORN:
        return bool(event.company)
    if event.fate == Fate.STEERED and action == Action.SHOOT:
        return bool(frame.context.under[subject] or frame.change.gone[subject])
    if event.fate <= Fate.JOSTLED and not frame.moves_itself[frame.kinds[subject]]:
        return bool(frame.context.under[subject] or frame.in_line[subject])
    return bool(event.company or (frame.edges[subject].any() and event.fate != Fate.STEPPED))


def _roles(frame: Frame, subject: int) -> np.ndarray:
    """For each sprite of the frame; UNKNOWN if it is left out."""
    change, index = frame.change, np.arange(frame.count)
    still, is_avatar = ~change.moved & ~change.gone, index == change.avatar
    lively = frame.moves_itself[frame.kinds]
    is_birth = subject >= frame.count
    if is_birth:
        apart = frame.gaps(*unpack(change.births[subject - frame.count, 1]))
        parents = frame.records[:, Record.CHILD] == change.births[subject - frame.count, 0]
        first = apart <= np.where(parents | change.gone, CELL, 0)
        first |= is_avatar & change.shots[subject - frame.count]
    else:
        apart, first = frame.gaps(frame.x[subject], frame.y[subject]), _neighbours(frame, subject)
    cast = first | (index == subject)
    waiting, done = np.flatnonzero(first & ((frame.reach > 0) | change.gone)).tolist(), {subject}
    while waiting and cast.sum() < MAX_CAST:
        done.add(sprite := waiting.pop(0))
        more = _neighbours(frame, sprite)
        # A push passes along any number of sprites.
        waiting += [n for n in np.flatnonzero(more & ~cast & frame.pushed).tolist() if n not in done]
        cast |= more
    if (cast & (frame.in_line | is_avatar)).any():
        cast |= frame.in_line | is_avatar
        if change.action == Action.SHOOT and change.avatar != UNKNOWN:
            cast |= frame.tallies.shots[frame.kinds] | _neighbours(frame, change.avatar)
    if not is_birth and change.jumped[subject]:
        landing = frame.gaps(*unpack(frame.records[subject, Record.NEXT])) == 0
        cast |= np.isin(frame.kinds, frame.kinds[landing]) & (change.counts[frame.kinds] <= MAX_CAST // 4)
    breeds = frame.records[:, Record.CHILD] != UNKNOWN
    roles = np.where(still & ~is_avatar & ~breeds, Role.BACKDROP, Role.EXTRA)
    roles[first & still & ~lively & ~is_avatar & ~breeds] = Role.BYSTANDER
    steady = lively & (frame.tallies.straight_moves > 0.8 * frame.tallies.own_moves)[frame.kinds]
    roles[first & steady] = Role.EXTRA  # there is no guessing which way it went
    ended = is_birth or change.gone[subject]  # else one that vanished is judged in its own scene
    unseen = np.flatnonzero(first & ~change.moved & ~is_avatar & lively & ~steady & (~change.gone | ended))
    if len(unseen):
        idle, beat = (
            frame.records[unseen, Record.IDLE],
            np.maximum(frame.tallies.beat[frame.kinds[unseen]], 1),
        )
        roles[unseen[np.lexsort((apart[unseen], (idle + 1) % beat != 0, ~change.gone[unseen]))[0]]] = (
            Role.PARTNER
        )
    roles[index == subject] = Role.SUBJECT
    ranked = np.lexsort((apart, ~first, index != subject, ~cast))
    roles[ranked[min(cast.sum(), MAX_CAST) :]] = UNKNOWN
    return roles


def _neighbours(frame: Frame, sprite: int) -> np.ndarray:
    """Flags for all that it may have touched, allowing each a move that was undone."""
    change, records = frame.change, frame.records
    straight = change.moved & ~change.jumped & (records[:, Record.MOVE] == records[:, Record.HEADING])
    straight[change.avatar] |= (
        change.avatar != UNKNOWN and change.action == Action.NOOP and not change.jumped[change.avatar]
    )
    slack = np.where(straight, 0, frame.reach)
    own = 0 if straight[sprite] and not frame.pushed[sprite] else frame.reach[sprite] or CELL
    hidden = slack * (
        frame.moves_itself[frame.kinds] | change.gone | (np.arange(frame.count) == change.avatar)
    )
    found = np.zeros(frame.count, bool)
    for mine, theirs in ((0, 0), (0, 1), (1, 0), (1, 1)):
        dx = np.abs(frame.x + theirs * change.dx - frame.x[sprite] - mine * change.dx[sprite]) - (CELL - 1)
        dy = np.abs(frame.y + theirs * change.dy - frame.y[sprite] - mine * change.dy[sprite]) - (CELL - 1)
        dx, dy = np.maximum(dx, 0), np.maximum(dy, 0)
        found |= (dx + dy <= own * (not mine) + hidden * (not theirs)) & (
            (np.minimum(dx, dy) == 0) | (hidden > 0)
        )
    found[sprite] = False
    return found
