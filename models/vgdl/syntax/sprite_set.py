"""Reading the SpriteSet, whose types may nest and inherit."""

import re
from dataclasses import dataclass, field

from .game import (
    AVATARS,
    CELL,
    EDGE,
    MAX_SPEED,
    MAX_TYPES,
    NEEDS_STYPE,
    SPAWNERS,
    Class,
    Direction,
    SpriteType,
)
from .lines import NAME, Line, Value, suggestion

MAX_DECLARATIONS = 4 * MAX_TYPES

_USED_BY = {
    "stype": NEEDS_STYPE,
    "orientation": (Class.Missile, Class.Bomber, Class.ShootAvatar),
    "prob": SPAWNERS,
    "total": (*SPAWNERS, Class.Flicker),
    "spawnCooldown": SPAWNERS,
    "limit": (Class.Flicker, Class.ResourcePack),
    "fleeing": (Class.Chaser,),
}
_COMMON = ("speed", "cooldown", "singleton", "img", "color")
_IGNORED = ("cons", "frameRate", "autotiling")  # usual in files, and without effect in every engine
_COSMETIC = ("randomtiling", "invisible", "hidden", "shrinkfactor", "draw_arrow", "rotateInPlace", "portal")
_KEYS = (*_COMMON, *_USED_BY, *_IGNORED, *_COSMETIC)


@dataclass
class Declaration:
    line: Line
    name: str
    cls: Class | None
    values: dict[str, Value]
    children: list["Declaration"] = field(default_factory=list)


class SpriteSet:
    """The declared types. Those that can have sprites are the leaves, and parents that something creates."""

    def __init__(self, lines: list[Line], warnings: list[str]) -> None:
        self.declared: dict[str, Declaration] = {}
        self._warnings = warnings
        self._created: set[str] = set()
        parents: list[Declaration] = []
        for line in lines:
            while parents and parents[-1].line.indent >= line.indent:
                parents.pop()
            parents.append(self._declare(line, parents[-1] if parents else None))

    def _declare(self, line: Line, parent: Declaration | None) -> Declaration:
        name, rest = line.sides("name > Class key=value ...")
        if not NAME.fullmatch(name) or name.upper() == EDGE:
            raise line.error(f"{name!r} cannot be the name of a type")
        if name in self.declared:
            raise line.error(f"{name!r} is already declared on line {self.declared[name].line.number}")
        if len(self.declared) == MAX_DECLARATIONS:
            raise line.error(f"more types than the limit of {MAX_TYPES}")
        word = re.split(r"\s+(?!=)", rest)[0]
        cls = line.choose("class", word, Class.__members__) if word and "=" not in word else None
        declaration = Declaration(line, name, cls, line.call(rest, _KEYS)[1])
        if parent:
            declaration.cls = parent.cls if cls is None else cls
            declaration.values = parent.values | declaration.values
            parent.children.append(declaration)
        self.declared[name] = declaration
        return declaration

    def _find(self, line: Line, name: str) -> Declaration:
        if name == "wall" and name not in self.declared:
            self._declare(Line(line.source, line.number, 0, "wall > Immovable color=DARKGRAY"), None)
        if name not in self.declared:
            raise line.error(f"the type {name!r} is not in the SpriteSet{suggestion(name, self.declared)}")
        return self.declared[name]

    def create(self, line: Line, name: str) -> str:
        """Note that something makes sprites of this very type."""
        if self._find(line, name).cls is None:
            raise line.error(f"{name!r} has no class, so it cannot be created; name a type under it")
        self._created.add(name)
        return name

    def family(self, line: Line, name: str) -> list[str]:
        """The types with sprites that a name stands for. Call it once every creation is noted."""
        declaration = self._find(line, name)
        own = [name] if name in self._created or not declaration.children else []
        return own + [kin for child in declaration.children for kin in self.family(line, child.name)]

    def note_offspring(self) -> None:
        for declaration in list(self.declared.values()):
            stype = declaration.values.get("stype")
            if stype and declaration.cls in (*SPAWNERS, Class.ShootAvatar, Class.FlakAvatar):
                self.create(stype.line, stype.text)
            elif stype and declaration.cls in NEEDS_STYPE:
                self._find(stype.line, stype.text)

    def types(self) -> list[SpriteType]:
        return [
            self._build(declaration)
            for name, declaration in self.declared.items()
            if name in self._created or not declaration.children
        ]

    def default_avatar(self) -> str | None:
        avatars = [name for name, declaration in self.declared.items() if declaration.cls in AVATARS]
        return "avatar" if "avatar" in avatars else next(iter(avatars), None)

    def _build(self, declaration: Declaration) -> SpriteType:
        line, name, cls = declaration.line, declaration.name, declaration.cls
        if cls is None:
            raise line.error(f"{name!r} has no class")
        values = {}
        for key, value in declaration.values.items():
            if key in _COMMON or cls in _USED_BY.get(key, ()):
                values[key] = value
            elif key not in _IGNORED:
                self._warnings.append(value.line.says(f"{key} has no effect on {name!r}"))

        def integer(key: str) -> int | None:
            return values[key].integer(0) if key in values else None

        cooldown = integer("cooldown")
        if cls in SPAWNERS:
            cooldown = cooldown or 1
        spawn_cooldown = (integer("spawnCooldown") or cooldown or 1) if cls in SPAWNERS else 1
        limit, total = integer("limit"), integer("total") or None
        if cls == Class.Flicker:  # the paper calls the lifetime `total`
            limit, total = (limit if "limit" in values else total) or 1, None
        facing = values.get("orientation")
        return SpriteType(
            name,
            cls,
            _color(values),
            step=_step(values["speed"]) if "speed" in values else CELL,
            cooldown=spawn_cooldown if cls == Class.SpawnPoint else cooldown or 0,
            spawn_cooldown=spawn_cooldown,
            orientation=(
                facing.line.choose("orientation", facing.text, Direction.__members__)
                if facing
                else Direction.RIGHT
            ),
            stype=self._stype(declaration, cls) if cls in NEEDS_STYPE else None,
            prob=values["prob"].number(0, 1) if "prob" in values else 1.0,
            total=total,
            limit=limit,
            singleton="singleton" in values and values["singleton"].flag(),
            fleeing="fleeing" in values and values["fleeing"].flag(),
        )

    def _stype(self, declaration: Declaration, cls: Class) -> str:
        if "stype" not in declaration.values:
            raise declaration.line.error(f"a {cls.name} needs stype=TYPE")
        stype = declaration.values["stype"]
        if cls not in (Class.Chaser, Class.Portal):
            return stype.text
        family = self.family(stype.line, stype.text)
        if len(family) > 1:
            raise stype.line.error(f"stype must be one type, but {stype.text!r} covers {', '.join(family)}")
        return family[0]


def _step(speed: Value) -> int:
    return int((speed.number(0, MAX_SPEED) or 1) * CELL)


def _color(values: dict[str, Value]) -> str:
    """Empty where the file names none; any other picture is cosmetic."""
    if "color" in values:
        value, name = values["color"], values["color"].text
    elif "img" in values and values["img"].text.lower().startswith("colors/"):
        value, name = values["img"], values["img"].text[len("colors/") :]
    else:
        return ""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,39}", name):
        raise value.line.error(f"{name!r} is not a colour name such as RED")
    return name.upper()
