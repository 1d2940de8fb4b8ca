"""The `space` block: a domain for each hyperparameter, and the variants that these define."""

import itertools
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from search.config import custom
from search.config.document import put
from search.config.domains import Choices, Domain, Range, SameAs, parse_domain
from search.config.spec import shown
from trainables.contract import Description, Family
from trainables.errors import InputError, listing, suggest, unknown_keys
from trainables.registry import CUSTOM, FAMILIES
from trainables.settings import Configuration, Setting, Value

#: The domains by block and hyperparameter. A block belongs to a family, or to a custom entry such
#: as `custom.soe`. Hyperparameters that the file omits are included, at their defaults.
Space = dict[str, dict[str, Domain]]
Key = frozenset[tuple[str, Value]]


@dataclass(frozen=True, eq=False)
class Variant:
    """One row of the leaderboard, and its part of the search space.

    A variant fixes the `switches`, which are the hyperparameters that define a model's structure.
    Its hyperparameters are the keys of `domains`, and the keys of `ties`, which each copy another.
    """

    name: str
    family: Family
    switches: Configuration
    domains: Mapping[str, Choices | Range]
    ties: Mapping[str, str]

    @property
    def block(self) -> str:
        """The key of its block in the `Space`."""
        return custom.PREFIX + self.name if self.family.name == CUSTOM.name else self.family.name

    @property
    def is_baseline(self) -> bool:
        return self.family.describe(self.switches).is_baseline

    @cached_property
    def description(self) -> Description:
        """The description of its models, by the hyperparameters that are constant in it."""
        constants = {
            name: domain.extremes[0] for name, domain in self.domains.items() if domain.size == 1
        }
        return self.family.describe(constants)

    @property
    def sampled(self) -> dict[str, Choices | Range]:
        return {name: domain for name, domain in self.domains.items() if domain.size > 1}

    @property
    def ranges(self) -> dict[str, Range]:
        return {name: domain for name, domain in self.sampled.items() if isinstance(domain, Range)}

    @property
    def has_ranges(self) -> bool:
        return bool(self.ranges)

    def point_of(self, configuration: Configuration) -> Configuration:
        """Return a configuration's values that this variant samples and that lie in its domains."""
        return {
            name: configuration[name]
            for name, domain in self.sampled.items()
            if name in configuration and configuration[name] in domain
        }

    def is_similar_to(self, other: "Variant") -> bool:
        """Return True if the two variants are of one family and differ in exactly one switch."""
        differences = other.switches.items() - self.switches.items()
        return other.family is self.family and len(differences) == 1

    @cached_property
    def size(self) -> float:
        """The number of distinct configurations, ignoring hyperparameters that have no effect."""
        sampled = self.sampled
        words = [
            setting.name
            for setting in self.family.settings
            if setting.name in sampled and not setting.number
        ]
        numbers = {name: sampled[name].extremes[0] for name in sampled.keys() - words}
        keys = {
            self.key(numbers | dict(zip(words, values, strict=True)))
            for values in itertools.product(*map(self.values, words))
        }
        return sum(
            math.prod(sampled[name].size for name, _ in key if name in numbers) for key in keys
        )

    @property
    def reads_images(self) -> bool:
        """Whether any of its models reads images."""
        return any(map(self.family.reads_images, self._encoders))

    @property
    def reads_features(self) -> bool:
        """Whether any of its models reads features."""
        return any(map(self.family.reads_features, self._encoders))

    @property
    def any_embeds_new(self) -> bool:
        """Whether any of its models can embed an object that training never saw."""
        return self.reads_images or self.reads_features

    @property
    def all_embed_new(self) -> bool:
        reads = self.family.reads_images, self.family.reads_features
        return bool(self._encoders) and all(
            any(test(encoder) for test in reads) for encoder in self._encoders
        )

    @cached_property
    def _encoders(self) -> list[Configuration]:
        """Each value of the hyperparameters that decide what a model reads of the objects."""
        return [
            {setting.name: value}
            for setting in self.family.settings
            if setting.reads_images or setting.reads_features
            for value in self.values(setting.name)
        ]

    def values(self, name: str) -> tuple[Value, ...]:
        """Return a hyperparameter's choices or bounds, or () if the variant lacks it."""
        domain = self.domains.get(self.ties.get(name, name))
        return domain.extremes if domain else ()

    def key(self, point: Configuration) -> Key:
        """Return a point's values that have an effect. Equal keys are one configuration."""
        values = self._filled(point)
        present = (setting.name for setting in self.family.settings if setting.applies(values))
        counting = {self.ties.get(name, name) for name in present}
        return frozenset(item for item in point.items() if item[0] in counting)

    def configuration(self, point: Configuration) -> Configuration:
        """Return the full configuration for a point, which sets each sampled hyperparameter."""
        values = self._filled(point)
        settings = (setting for setting in self.family.settings if setting.name in values)
        return self.family.resolve(
            {setting.name: setting.parse(values[setting.name]) for setting in settings}
        )

    def largest(self) -> list[Configuration]:
        """Return a configuration for each combination of categories, with all numbers maximal."""
        words = {setting.name for setting in self.family.settings if not setting.number}
        values = {
            name: domain.extremes if name in words else domain.extremes[-1:]
            for name, domain in self.sampled.items()
        }
        return self.configurations(values)

    def configurations(self, values: Mapping[str, Iterable[Value]]) -> list[Configuration]:
        """Return a configuration for each combination of the sampled hyperparameters' values."""
        points = itertools.product(*values.values())
        return [self.configuration(dict(zip(values, point, strict=True))) for point in points]

    def most_steps(self) -> int:
        """Return the largest number of steps that any of its fits reports."""
        return max(self.family.describe(largest).steps for largest in self.largest())

    def _filled(self, point: Configuration) -> Configuration:
        values = {name: domain.extremes[0] for name, domain in self.domains.items()} | dict(point)
        return values | {name: values[other] for name, other in self.ties.items()}


def parse_space(given: Any, faults: list[str], grid: bool = False) -> Space:
    """Parse the `space` block. The result is complete only if nothing is added to `faults`."""
    if not isinstance(given, dict) or not given:
        faults.append(
            f"space must have a block for a model family ({listing(FAMILIES)}), got {shown(given)}."
        )
        return {}
    space = {}
    for name, block in given.items():
        if name not in FAMILIES:
            faults.append(f"space.{name} is not a model family. {suggest(name, FAMILIES)}")
        elif name == CUSTOM.name:
            for key, entry in custom.entries(block, switches_by_name(), faults).items():
                space[key] = _parse_block(
                    custom.family_of_entry(key, entry), key, entry, faults, grid
                )
        elif not isinstance(block, dict | None):
            faults.append(f"space.{name} must map hyperparameters to values, got {shown(block)}.")
        else:
            space[name] = _parse_block(FAMILIES[name], name, block or {}, faults, grid)
    return {key: space[key] for name in FAMILIES for key in space if key.partition(".")[0] == name}


def family_of(key: str, domains: Mapping[str, Domain]) -> Family:
    """Return the family that declares the hyperparameters of one block of a `Space`."""
    if not key.startswith(custom.PREFIX):
        return FAMILIES[key]
    return custom.family_of_entry(key, {name: domains[name].document() for name in domains})


def space_document(space: Space) -> dict[str, Any]:
    """Return the `space` block in the form that `parse_space` reads back."""
    document: dict[str, Any] = {}
    for key, domains in space.items():
        put(document, key.split("."), {name: domains[name].document() for name in domains})
    return document


def variants_of(space: Space) -> list[Variant]:
    """List every variant of a search space, in the order of its family's hyperparameters."""
    variants = []
    for name, domains in space.items():
        family = family_of(name, domains)
        switches = {
            setting.name: domains[setting.name] for setting in family.settings if setting.switch
        }
        choices = [domain.values for domain in switches.values() if isinstance(domain, Choices)]
        for values in itertools.product(*choices):
            variants.append(_variant(family, domains, dict(zip(switches, values, strict=True))))
    return variants


def switches_by_name() -> dict[str, tuple[Family, Configuration]]:
    """Return every built-in variant, as its family and its switches."""
    found = {}
    for family in (family for family in FAMILIES.values() if family is not CUSTOM):
        switches = {
            each.name: each.words or range(int(each.least), int(each.most) + 1)
            for each in family.settings
            if each.switch
        }
        for values in itertools.product(*switches.values()):
            own: Configuration = dict(zip(switches, values, strict=True))
            found[family.variant(own)] = family, own
    return found


def _variant(family: Family, given: Mapping[str, Domain], switches: Configuration) -> Variant:
    known = {
        name: domain.values[0]
        for name, domain in given.items()
        if isinstance(domain, Choices) and domain.size == 1
    } | dict(switches)
    present = [setting.name for setting in family.settings if setting.applies(known)]
    domains: dict[str, Choices | Range] = {}
    ties: dict[str, str] = {}
    # If a hyperparameter copies another that this variant lacks, the copy itself is sampled.
    stand_ins: dict[str, str] = {}
    for name in present:
        source, domain = _follow(given, name)
        holder = source if source in present else stand_ins.setdefault(source, name)
        if holder != name:
            ties[name] = holder
        elif not isinstance(domain, SameAs):
            domains[name] = Choices((switches[name],)) if name in switches else domain
    return Variant(family.variant(switches), family, switches, domains, ties)


def _follow(domains: Mapping[str, Domain], name: str) -> tuple[str, Domain]:
    """Follow a chain of `same_as` to its end. A circular or broken chain ends in a SameAs."""
    domain = domains[name]
    for _ in domains:
        if isinstance(domain, SameAs) and domain.other in domains:
            name, domain = domain.other, domains[domain.other]
    return name, domain


def _parse_block(
    family: Family, key: str, block: Mapping[str, Any], faults: list[str], grid: bool
) -> dict[str, Domain]:
    settings = {setting.name: setting for setting in family.settings}
    prefix = f"space.{key}"
    faults += unknown_keys(f"{prefix}.", block, settings)
    domains = {}
    for name, setting in settings.items():
        try:
            domains[name] = parse_domain(
                setting, f"{prefix}.{name}", block.get(name, setting.default)
            )
        except InputError as error:
            faults += error.faults
    for name, domain in domains.items():
        if isinstance(domain, SameAs) and (fault := _tie_fault(settings, domains, name, domain)):
            faults.append(f"{prefix}.{name}.same_as {fault}")
        if grid and isinstance(domain, Range):
            faults.append(
                f"{prefix}.{name} is a range, and search.sampler is grid. "
                "Give it a number of points, as in points: 5, or use choices."
            )
    return domains


def _tie_fault(
    settings: Mapping[str, Setting], domains: Mapping[str, Domain], name: str, tie: SameAs
) -> str | None:
    if tie.other not in settings:
        remedy = suggest(tie.other, settings)
        return f'names "{tie.other}", which is not a hyperparameter. {remedy}'
    source, domain = _follow(domains, name)
    if isinstance(domain, SameAs):  # A broken chain has been reported where it breaks.
        circle = domain.other in domains
        fault = "leads in a circle. Give one of the hyperparameters its own values."
        return fault if circle else None
    setting, other = settings[name], settings[source]
    if setting.switch or other.switch or (setting.number is int and other.number is float):
        return f"names {source}, whose values {name} cannot take. Give {name} its own values."
    try:
        for value in domain.extremes:
            setting.parse(value)
    except ValueError as error:
        return f"names {source}, but {name} {error}."
    return None
