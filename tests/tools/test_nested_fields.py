"""An unknown field is refused at any depth, as an unknown argument is."""

from dataclasses import dataclass
from typing import Annotated, Literal

import pydantic
import pytest
from calling import results_of
from pydantic import AliasChoices, BaseModel, Field, RootModel, model_validator
from typing_extensions import TypedDict

from toolring import Tool


class Newest(BaseModel):
    kind: Literal["newest"]


class Page(BaseModel):
    kind: Literal["page"]
    start: int = 0


class Loose(BaseModel):
    size: int = 1


class Keys(TypedDict):
    size: int


@dataclass
class Plain:
    size: int


@pydantic.dataclasses.dataclass
class Checked:
    size: int


class Holder(BaseModel):
    default: Keys | None = None
    metadata: Plain | None = None
    type: list["Holder"] = []


class Open(BaseModel, extra="allow"):
    inner: Loose | None = None


class Lenient(BaseModel, extra="ignore"):
    size: int


class Aliased(BaseModel):
    size: int = Field(1, validation_alias=AliasChoices("n", "count"))


class Renaming(BaseModel):
    size: int

    @model_validator(mode="before")
    @classmethod
    def rename(cls, data):
        return {"size": data["length"]}


def result(serve, hint, sent):
    def take(x: hint):
        return x

    return results_of(serve, [take], ("take", {"x": sent}))[0]


MIXED, EXTRA = {"kind": "newest", "start": 40}, {"size": 1, "z": 2}


@pytest.mark.parametrize(
    ("hint", "sent", "place"),
    [
        (Newest | Page, MIXED, "x.start"),
        (Annotated[Newest | Page, Field(discriminator="kind")], MIXED, "x.start"),
        (dict[str, list[Newest | Page]], {"a": [MIXED]}, "x.a[0].start"),
        (Loose | Page, {"kind": "page", "start": "late"}, "x.start"),
        *((hint, EXTRA, "x.z") for hint in (Loose, Keys, Plain, Checked)),
        (RootModel[list[Loose]], [EXTRA], "x[0].z"),
        (Holder, {"type": [{"default": EXTRA}]}, "x.type[0].default.z"),
        (Holder, {"metadata": EXTRA}, "x.metadata.z"),
        (Open, {"inner": EXTRA}, "x.inner.z"),
        (Aliased, {"size": 5}, "x.size"),
    ],
)
def test_an_unknown_field_is_refused(serve, hint, sent, place):
    assert f"{place}: no such argument" in result(serve, hint, sent).text


@pytest.mark.parametrize(
    ("hint", "sent", "text"),
    [
        (Loose | Page, {"kind": "page", "start": "4"}, '{"kind":"page","start":4}'),
        (list[Open], [{"z": {"y": 1}}], '[{"inner":null,"z":{"y":1}}]'),
        (Lenient, EXTRA, '{"size":1}'),
        (Aliased, {"count": 5}, '{"size":5}'),
        (Renaming, {"length": 5}, '{"size":5}'),
    ],
)
def test_what_a_type_accepts_still_arrives(serve, hint, sent, text):
    assert result(serve, hint, sent).text == text


def test_the_class_itself_is_not_changed(serve):
    assert result(serve, Loose, EXTRA).is_error
    assert Loose(**EXTRA) == Loose()


def test_the_function_gets_instances_of_the_class_itself_made_as_pydantic_makes_them(serve):
    subclasses, got = [], []

    class Order(BaseModel, frozen=True):
        size: int
        note: str = ""
        _double: int = 0

        def __init_subclass__(cls, **options):
            subclasses.append(cls)

        def model_post_init(self, _):
            self._double = self.size * 2

    class OwnInit(BaseModel):
        size: int

        def __init__(self, length):
            super().__init__(size=length)

    @pydantic.dataclasses.dataclass(slots=True)
    class Slotted:
        size: int

        def __post_init__(self):
            self.size += 1

    ready = Annotated[Loose, pydantic.BeforeValidator(lambda sent: Loose(size=sent["size"] * 10))]

    def take(order: Order, own: OwnInit, slotted: Slotted, made: ready):
        got.extend([order, own, slotted, made])

    sent = {"order": {"size": 2}, "own": {"length": 3}, "slotted": {"size": 4}, "made": {"size": 5}}
    results_of(serve, [take], ("take", sent))
    assert got == [Order(size=2), OwnInit(3), Slotted(4), Loose(size=50)]
    assert (got[0]._double, got[0].model_fields_set, subclasses) == (4, {"size"}, [])


def test_a_raw_schema_refuses_a_field_or_passes_it_on(serve):
    def raw(name, **more):
        branches = [model.model_json_schema() | more for model in (Newest, Page)]
        return Tool(name=name, schema={"properties": {"x": {"oneOf": branches}}}, function=lambda x: x)

    tools = [raw("open"), raw("closed", additionalProperties=False)]
    passed, refused = results_of(serve, tools, ("open", {"x": MIXED}), ("closed", {"x": MIXED}))
    assert passed.text == '{"kind":"newest","start":40}'
    assert refused.is_error and "'start' was unexpected" in refused.text
