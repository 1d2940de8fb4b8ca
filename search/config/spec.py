"""The keys of a search space outside its `space` block: their types, limits and defaults."""

from contextlib import suppress
from dataclasses import fields
from typing import Annotated, Any, Literal, Self, TypeVar, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    InstanceOf,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_core import ErrorDetails

from search.config import tuners
from trainables.data.images import LARGEST_SIZE, SMALLEST_SIZE
from trainables.data.readers.conduct.workers import Screening
from trainables.data.readers.form import (
    COMMON_ROLES,
    LISTS,
    MEANINGS,
    ROLE_SETS,
    Choice,
    Form,
)
from trainables.data.readers.layouts import FILE, HEADERLESS, VOTES, Question, Unit
from trainables.data.readers.study_files import without_suffixes
from trainables.data.readers.tables.frames import Frame
from trainables.data.sources.colour_mnist import ColourMnist
from trainables.data.sources.simulate import Simulation
from trainables.errors import listing, suggest
from trainables.stats.metrics import Metric


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Texts = Annotated[list[str], BeforeValidator(_as_list), Field(min_length=1)]


class Section(BaseModel):
    """A block of keys. A validator's ValueError completes the sentence "<key> ..."."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def _simulation(given: Any) -> type[Simulation] | type[ColourMnist]:
    """Return the class that parses a `data.simulate` block, which depends on its kind."""
    kind = given.get("kind", "crowd") if isinstance(given, dict) else "crowd"
    if kind not in ("crowd", "colour_mnist"):
        raise ValueError(f"must have the kind crowd or colour_mnist, got {shown(kind)}")
    return Simulation if kind == "crowd" else ColourMnist


class ScreenSpec(Section):
    min_seconds: float | None = Field(default=None, ge=0)
    min_pass_rate: float | None = Field(default=None, ge=0, le=1)
    min_answers: int | None = Field(default=None, ge=0)
    min_median_seconds: float | None = Field(default=None, ge=0)
    max_side_bias: float | None = Field(default=None, ge=0, le=0.67)


def _as_cells(column: str | None, values: list[str]) -> list[str]:
    """Return the values to look for in a column. A file's name is matched without its suffix."""
    return [*map(without_suffixes, values)] if column == FILE else values


class OwnRows(Section):
    column: str
    values: Texts

    @field_validator("values")
    @classmethod
    def _of_its_column(cls, values: list[str], info: ValidationInfo) -> list[str]:
        return _as_cells(info.data.get("column"), values)


class ChecksSpec(OwnRows):
    answer: str | None = None


class FeatureModel(Section):
    model: str


#: The keys of `data` that concern files of answers.
_READING = ("columns", "where", *(each.name for each in fields(Form)), "exclude_workers", "screen")
_AS_UNSET: tuple[Any, ...] = (None, False, {}, [], "more_alike", "refuse")

NO_SOURCE = "data names no answers. Set data.path, data.dataset or data.simulate, or pass --data."


class DataSpec(Section):
    path: Texts | None = None
    dataset: Literal["food", "scene"] | None = None
    simulate: Simulation | ColourMnist | None = None
    columns: dict[str, str | list[str]] = {}
    where: dict[str, Texts] = {}
    layout: str | None = None
    header: bool | None = None
    sheet: Texts | None = None
    choice: Choice | dict[str, str] | None = None
    time_unit: Unit | None = None
    question: Question | None = None
    checks: ChecksSpec | None = None
    bad_rows: Literal["refuse", "skip"] | None = None
    exclude_workers: Annotated[list[str] | None, BeforeValidator(_as_list)] = None
    screen: ScreenSpec | None = None
    objects: str | InstanceOf[Frame] | None = None
    images: str | None = None
    image_size: int | None = Field(default=None, ge=SMALLEST_SIZE, le=LARGEST_SIZE)
    features: str | FeatureModel | InstanceOf[Frame] | None = None
    workers: str | InstanceOf[Frame] | None = None

    @property
    def has_source(self) -> bool:
        """Whether the block names a source of answers. With a data frame, it need not."""
        return bool(self.path or self.dataset or self.simulate)

    @property
    def form(self) -> Form:
        return Form(**self.model_dump(include={each.name for each in fields(Form)}))

    @property
    def reading_keys(self) -> list[str]:
        """The keys that are set and that control how a file or data frame of answers is read."""
        return [key for key in _READING if getattr(self, key) not in _AS_UNSET]

    @property
    def in_memory(self) -> set[str]:
        """The keys that hold a data frame from Python instead of a path."""
        return {key for key, value in self if isinstance(value, Frame)}

    @property
    def screening(self) -> Screening:
        return Screening(tuple(self.exclude_workers or ()), **dict(self.screen or {}))

    @field_validator("simulate", mode="before")
    @classmethod
    def _of_its_kind(cls, given: Any) -> Any:
        if given is None or isinstance(given, Simulation | ColourMnist):
            return given
        return _simulation(given).model_validate(given)

    @field_validator("objects", "workers", mode="before")
    @classmethod
    def _file_or_frame(cls, given: Any) -> Any:
        if isinstance(given, str | Frame | None):
            return given
        raise ValueError(f"must be the path of one file, got {shown(given)}")

    @field_validator("features", mode="before")
    @classmethod
    def _file_or_model(cls, given: Any) -> Any:
        name = given.get("model") if isinstance(given, dict) and len(given) == 1 else None
        if isinstance(given, str | FeatureModel | Frame | None) or (name and isinstance(name, str)):
            return given or None
        raise ValueError(
            "must be the path of a file, or a pretrained model as in "
            f"{{model: facebook/dinov2-small}}, got {shown(given)}"
        )

    @field_validator("columns", mode="before")
    @classmethod
    def _known_roles(cls, columns: Any) -> Any:
        if not isinstance(columns, dict):
            return columns
        roles = columns.keys() - set(COMMON_ROLES)
        if not any(roles <= set(each) for each in ROLE_SETS):
            legal = " or ".join(f"({listing(each)})" for each in ROLE_SETS)
            raise ValueError(
                f"must take its keys from {legal}, with worker and time, got {listing(columns)}"
            )
        if len(roles & set(VOTES)) in (1, 3):
            raise ValueError(f"must have two of {listing(VOTES)}, got {listing(columns)}")
        for role, given in columns.items():
            names = given if isinstance(given, list) and role in LISTS else [given]
            if not (names and all(isinstance(name, str) for name in names)):
                legal = "a column or a list of columns" if role in LISTS else "one column"
                raise ValueError(f"must give {role} {legal}, got {shown(given)}")
        if isinstance(pair := columns.get("pair"), list) and len(pair) > 2:
            raise ValueError(f"must give pair two columns, got {shown(pair)}")
        return columns

    @field_validator("where")
    @classmethod
    def _of_their_columns(cls, where: dict[str, list[str]]) -> dict[str, list[str]]:
        return {column: _as_cells(column, values) for column, values in where.items()}

    @field_validator("layout")
    @classmethod
    def _known_layout(cls, layout: str | None) -> str | None:
        if layout is None or layout in HEADERLESS:
            return layout
        raise ValueError(
            f"must be one of {listing(HEADERLESS)}, got {layout}. A file with a header needs none"
        )

    @field_validator("choice", mode="before")
    @classmethod
    def _word_or_map(cls, choice: Any) -> Any:
        meanings = list(dict.fromkeys(word for each in MEANINGS.values() for word in each))
        mapped = (
            isinstance(choice, dict) and choice and all(to in meanings for to in choice.values())
        )
        if mapped or choice in (None, *get_args(Choice)):
            return choice
        raise ValueError(
            f"must be {listing(get_args(Choice))}, or a map from the file's answers to "
            f"{listing(meanings)}, as in {{f: left, j: right}}, got {shown(choice)}"
        )

    @model_validator(mode="after")
    def _one_way_to_read(self) -> Self:
        roles = self.columns.keys() - set(COMMON_ROLES)
        if self.layout and (roles or self.header):
            raise ValueError(
                f"has the layout {self.layout}, which stands for header: false and the columns of "
                "the objects. Keep the layout, or header and columns"
            )
        if "choice" in roles and roles & {"a", "b", "c"} and self.question != "most_central":
            raise ValueError(
                "has the columns a, b, c and choice, which do not say what was chosen. If workers "
                "chose the odd one, write odd instead of choice. Otherwise add question: "
                "most_central"
            )
        if self.header is False and not (self.layout or roles):
            raise ValueError(
                "has header: false, and nothing says what the columns are. Set data.layout, or "
                "number them from 1, as in columns: {anchor: 1, left: 2, right: 3, choice: 4}"
            )
        return self

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        sources = [key for key in ("path", "dataset", "simulate") if getattr(self, key)]
        if len(sources) > 1:
            raise ValueError(
                f"has both {sources[0]} and {sources[1]}. Keep one, or replace both with --data"
            )
        own = self.objects or self.images or self.image_size
        if own and isinstance(self.simulate, ColourMnist):
            raise ValueError(
                "has objects, images or image_size, and colour_mnist provides its own. Pass your "
                "answers with --data"
            )
        return self


class SplitSpec(Section):
    by: Literal["auto", "triplet", "worker", "object"] | list[str] = "auto"
    test: float | OwnRows = 0.2
    folds: int = Field(default=5, ge=1, le=1000)

    @field_validator("by", mode="before")
    @classmethod
    def _unit(cls, by: Any) -> Any:
        if by in ("auto", "triplet", "worker", "object"):
            return by
        if not (isinstance(by, list) and by and all(isinstance(name, str) for name in by)):
            raise ValueError(
                "must be auto, triplet, worker, object or a list of columns such as [rater], "
                f"got {shown(by)}"
            )
        return sorted(set(by))

    @field_validator("test", mode="before")
    @classmethod
    def _share_or_rows(cls, test: Any) -> Any:
        try:
            if isinstance(test, dict):
                return OwnRows.model_validate(test)
            if 0 <= float(test) < 1:
                return float(test)
        except (TypeError, ValueError):
            pass
        raise ValueError(
            "must be a share from 0 to below 1, or rows as in "
            f"{{column: sampleSet, values: [test]}}, got {shown(test)}"
        )


#: The most trials that `search.trials: auto` runs.
MOST_IN_RACE = 720


class SearchSpec(Section):
    sampler: str = "tpe"
    pruner: str = "hyperband"
    trials: Literal["auto"] | int | None = None
    timeout: float | None = None
    metric: Metric = "log_loss"
    select: Literal["best", "one_se", "fewest_views"] = "best"
    seed: int = Field(default=0, ge=0, lt=2**32)
    refit: bool = True
    diagnostics: bool = True
    skip_slow: bool = False

    @field_validator("sampler", "pruner")
    @classmethod
    def _known_tuner(cls, given: str, info: ValidationInfo) -> str:
        return tuners.short_name(str(info.field_name), given)

    @field_validator("trials", mode="before")
    @classmethod
    def _auto_or_count(cls, trials: Any) -> Any:
        if trials in (None, "auto"):
            return trials
        try:
            count = TypeAdapter(int).validate_python(trials)
        except ValidationError:
            raise ValueError(f"must be a whole number or auto, got {shown(trials)}") from None
        if count < 1:
            raise ValueError(f"must be at least 1, got {count}")
        return count

    @property
    def is_race(self) -> bool:
        """Whether the search runs until no variant improves, instead of for a fixed budget."""
        return self.trials == "auto"

    @property
    def most_trials(self) -> int | None:
        return MOST_IN_RACE if self.trials == "auto" else self.trials

    @field_validator("timeout", mode="before")
    @classmethod
    def _seconds(cls, timeout: Any) -> Any:
        with suppress(TypeError, ValueError):
            if timeout is None or float(timeout) > 0:
                return timeout
        raise ValueError(f"must be a number of seconds above 0, got {shown(timeout)}")


class Resources(Section):
    cpus: float = Field(default=1, ge=0.01)
    gpus: Literal["auto"] | float = "auto"
    slots: int | None = Field(default=None, ge=1)

    @field_validator("gpus", mode="before")
    @classmethod
    def _auto_or_share(cls, gpus: Any) -> Any:
        try:
            if gpus == "auto" or float(gpus) == 0 or 0.01 <= float(gpus) <= 1:
                return gpus
        except (TypeError, ValueError):
            pass
        raise ValueError(f"must be auto, 0, or a share of a GPU from 0.01 to 1, got {shown(gpus)}")


Model = TypeVar("Model", bound=BaseModel)


def parse_section(model: type[Model], key: str, given: Any, faults: list[str]) -> Model | None:
    """Return the parsed section, or add a message for each error to `faults` and return None."""
    try:
        return model.model_validate(given)
    except ValidationError as error:
        faults += [_sentence(model, key, given, details) for details in error.errors()]
        return None


def shown(value: Any) -> str:
    """Format a value from a document roughly as the user wrote it."""
    if isinstance(value, dict):
        return "{" + listing(f"{key}: {shown(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{listing(map(shown, value))}]"
    return "nothing" if value in (None, "") else str(value)


_RULES = {
    "greater_than_equal": "must be at least {ge:,}",
    "less_than_equal": "must be at most {le:,}",
    "less_than": "must be below {lt:,}",
    "multiple_of": "must be a multiple of {multiple_of}",
    "literal_error": "must be {expected}",
    "too_short": "must have at least one value",
    "finite_number": "must be a finite number",
    "int": "must be a whole number",
    "float": "must be a number",
    "bool": "must be true or false",
    "string": "must be a single value",
    "list": "must be a value or a list of values",
    "dict": "must be a mapping of keys to values",
    "model": "must be a mapping of keys to values",
}


def _sentence(model: type[BaseModel], section: str, given: Any, details: ErrorDetails) -> str:
    path, kind = [str(part) for part in details["loc"]], details["type"]
    key = ".".join([section, *path])
    if kind == "value_error":
        return f"{key} {details['ctx']['error']}."
    if kind == "missing":
        return f"{key} is missing. Add it."
    if kind == "extra_forbidden":
        if path[:-1] == ["simulate"]:
            model = _simulation(given["simulate"])
        inner: dict[str, type[BaseModel]] = {"screen": ScreenSpec, "checks": ChecksSpec}
        model = inner.get(".".join(path[:-1]), model)
        return f"{key} is not a known key. {suggest(path[-1], model.model_fields)}"
    rule = _RULES.get(kind) or _RULES.get(kind.partition("_")[0])
    rule = rule.format(**details.get("ctx", {})).replace("'", "") if rule else "is not valid"
    return f"{key} {rule}, got {shown(details['input'])}."
