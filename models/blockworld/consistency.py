"""Contradictions that show on a program's face. People seldom write one, so it marks a wrong reading."""

from collections import defaultdict

from ppl.models.blockworld.conditions import OPERATORS, Group, Program

_EXCLUSIVE = [{"red", "yellow"}, {"tall", "short"}, {"very_tall", "short"}, {"left_half", "right_half"}]
_EXCLUSIVE += [{"left", "right"}, *({a, b} for a in ("middle", "center") for b in ("left", "right", "edge"))]
_COUNTS = range(200)


def contradicts_itself(program: Program) -> bool:
    """Whether some group is left with no size that it could have."""
    sizes: defaultdict[Group, set[int]] = defaultdict(lambda: set(_COUNTS))
    within = []  # pairs of groups of one size
    for left, op, right in ((c.left, c.op, c.right) for c, *others in program.conditions if not others):
        if left.group and left.factor == 1 and right.group is None:
            sizes[left.group] &= {n for n in _COUNTS if OPERATORS[op](n + left.constant, right.constant)}
        elif (
            left.group
            and right.group
            and op == "="
            and (left.factor, left.constant) == (right.factor, right.constant)
        ):
            within.append((left.group, right.group))
    for group in [*sizes, *(group for pair in within for group in pair)]:
        if any(pair <= group.properties for pair in _EXCLUSIVE):
            sizes[group] &= {0}
    for first, second in within:
        sizes[first] = sizes[second] = sizes[first] & sizes[second]
    return not all(sizes.values()) or any(
        part.unit == whole.unit
        and part.properties > whole.properties
        and min(sizes[part]) > max(sizes[whole])
        for part in sizes
        for whole in sizes
    )
