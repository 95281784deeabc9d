"""Reading the SpriteSet, whose types may nest and inherit."""

import re
from dataclasses import dataclass, field, replace

from ppl.errors import InputError

from ..rules.catalogue import records_of
from ..rules.classes import IMMOVABLE
from ..rules.dialects import DIALECTS
from ..rules.parameters import COMMON, Form
from ..rules.records import SpriteClass
from .game import EDGE, MAX_DECLARATIONS, MAX_TYPES, SpriteType
from .lines import NAME, Line, Slips, Value, suggestion

_LOOKS = ("img", "color")
_IGNORED = ("cons", "frameRate", "autotiling")  # usual in files, and without effect in every engine
_COSMETIC = ("randomtiling", "invisible", "hidden", "shrinkfactor", "draw_arrow", "rotateInPlace", "portal")
_IMPLIED = {"wall": "wall > Immovable color=DARKGRAY", "avatar": "avatar > MovingAvatar"}


@dataclass
class Declaration:
    line: Line
    name: str
    cls: SpriteClass | None
    values: dict[str, Value]
    parents: tuple[str, ...] = ()
    children: list["Declaration"] = field(default_factory=list)


class SpriteSet:
    """The declared types. Those that can have sprites are the leaves, and parents that something creates.

    `unplayable` has the fault in each type that a forgiving dialect lets stand, so long as it has no sprites.
    """

    def __init__(self, lines: list[Line], source: str, slips: Slips) -> None:
        self.declared: dict[str, Declaration] = {}
        self.unplayable: dict[str, InputError] = {}
        self._slips, self._dialect = slips, slips.dialect
        self._created: set[str] = set()
        every_class = [
            cls for dialect in DIALECTS.values() for cls in records_of(SpriteClass, dialect).values()
        ]
        keys = [parameter.key for cls in every_class for parameter in (*COMMON, *cls.parameters)]
        self._keys = (*keys, *_LOOKS, *_IGNORED, *_COSMETIC)
        parents: list[Declaration] = []
        for line in lines:
            while parents and parents[-1].line.indent >= line.indent:
                parents.pop()
            parents.append(self._declare(line, parents[-1] if parents else None))
        if self._dialect.forgiving:
            implied = ["wall"] if self.default_avatar() else ["wall", "avatar"]
            for name in (name for name in implied if name not in self.declared):
                self._declare(Line(source, 1, 0, _IMPLIED[name]), None)
        for declaration in list(self.declared.values()):
            self._note_offspring(declaration)

    def _declare(self, line: Line, parent: Declaration | None) -> Declaration:
        name, rest = line.sides("name > Class key=value ...")
        if not NAME.fullmatch(name) or name.upper() == EDGE:
            raise line.error(f"{name!r} cannot be the name of a type")
        if name in self.declared:
            raise line.error(f"{name!r} is already declared on line {self.declared[name].line.number}")
        if len(self.declared) == MAX_DECLARATIONS:
            raise line.error(f"more types than the limit of {MAX_TYPES}")
        word, classes = class_word(rest), records_of(SpriteClass, self._dialect)
        cls = line.choose("class", word, classes) if word else None
        declaration = Declaration(line, name, cls, line.values(rest, self._keys, self._slips))
        if parent:
            declaration.cls, declaration.parents = cls or parent.cls, (*parent.parents, parent.name)
            declaration.values = parent.values | declaration.values
            parent.children.append(declaration)
        self.declared[name] = declaration
        return declaration

    def _find(self, line: Line, name: str) -> Declaration:
        if name == "wall" and name not in self.declared:
            self._declare(Line(line.source, line.number, 0, _IMPLIED[name]), None)
        if name not in self.declared:
            raise line.error(f"the type {name!r} is not in the SpriteSet{suggestion(name, self.declared)}")
        return self.declared[name]

    def create(self, line: Line, name: str) -> str:
        """Note that something makes sprites of this very type."""
        declaration = self._find(line, name)
        if declaration.children and self._dialect.rounds:
            raise line.error(f"{name!r} is a parent, so it cannot be created; name a type under it")
        if declaration.cls is None:
            raise line.error(f"{name!r} has no class, so it cannot be created; name a type under it")
        self._created.add(name)
        return name

    def family(self, line: Line, name: str) -> list[str]:
        """The types with sprites that a name stands for. Call it once every creation is noted."""
        declaration = self._find(line, name)
        own = [name] if name in self._created or not declaration.children else []
        return own + [kin for child in declaration.children for kin in self.family(line, child.name)]

    def _note_offspring(self, declaration: Declaration) -> None:
        parameter = declaration.cls.parameter(Form.CHILD, Form.TARGET) if declaration.cls else None
        if parameter and (value := declaration.values.get(parameter.key)):
            try:
                (self.create if parameter.form is Form.CHILD else self._find)(value.line, value.text)
            except InputError as error:
                self._slips.forgive(error, "passed over")
                if parameter.form is Form.CHILD:
                    self.unplayable[declaration.name] = error

    def default_avatar(self) -> str | None:
        avatars = [name for name, entry in self.declared.items() if entry.cls and entry.cls.keys]
        return "avatar" if "avatar" in avatars else next(iter(avatars), None)

    def types(self) -> list[SpriteType]:
        leaves = [
            entry for name, entry in self.declared.items() if name in self._created or not entry.children
        ]
        # A parent has a list of sprites of its own, which matters only where rules go in rounds.
        return [replace(self._build(entry), parents=entry.parents * self._dialect.rounds) for entry in leaves]

    def _build(self, declaration: Declaration) -> SpriteType:
        line, name, cls, values = declaration.line, declaration.name, declaration.cls, declaration.values
        if fault := self._fault(declaration):
            self._slips.forgive(line.error(fault), "harmless while it has no sprites")
            self.unplayable[name] = line.error(fault)
        if cls is None or name in self.unplayable:
            return SpriteType(name, IMMOVABLE.name, _color(values))
        parameters = {parameter.key: parameter for parameter in (*COMMON, *cls.parameters)}
        for key in (key for key in values if key not in (*parameters, *_LOOKS, *_IGNORED)):
            self._slips.warnings.append(values[key].line.says(f"{key} has no effect on {name!r}"))
        given = {
            p.field: values[key].read_as(p.form, self._dialect)
            for key, p in parameters.items()
            if key in values
        }
        fields = cls.complete(given)
        for parameter in (p for p in cls.parameters if p.form is Form.TARGET and p.field in fields):
            fields[parameter.field] = self._sought(line, fields[parameter.field])
        return SpriteType(name, cls.name, _color(values), **fields)

    def _fault(self, declaration: Declaration) -> str:
        if (cls := declaration.cls) is None:
            return f"{declaration.name!r} has no class"
        needed = cls.parameter(Form.CHILD, *[Form.TARGET] * (not self._dialect.forgiving))
        if needed and needed.key not in declaration.values:
            return f"a {cls.name} needs {needed.key}=TYPE"
        return "" if cls.runs else f"a {cls.name} cannot be played"

    def _sought(self, line: Line, name: str) -> str | None:
        if self._dialect.rounds:
            return name if name in self.declared else None
        if len(family := self.family(line, name)) > 1:
            raise line.error(f"stype must be one type, but {name!r} covers {', '.join(family)}")
        return family[0]


def class_word(text: str) -> str:
    """The class in what follows the `>` of a declaration, if it names one."""
    word = re.split(r"\s+(?!=)", text.strip())[0]
    return "" if "=" in word else word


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
