"""Puts a call into a payload: its code, its tensors, and what each tensor is to the op."""

from __future__ import annotations

import os
import pickle
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from ..tolerance import registered_rules
from . import naming, operators, settings
from .api import Options
from .declared import Declared
from .matching import Weight, are_equal, are_named_alike, copy_form, pair, weights_of
from .payload import ARGUMENT, HELD, WEIGHT, Call, Copy, Names, Place, Shared
from .pickling import PLAIN_TENSORS, Sender, is_strided
from .regions import Layout, Member
from .wrappers import unwrapped

KERNEL, REFERENCE = "kernel", "reference"


class Packed(NamedTuple):
    call: Call
    layout: Layout


class Tensors:
    """Numbers the tensors that are pickled. One that is both an argument and part of a function
    has two numbers, since new inputs replace only the argument."""

    def __init__(self) -> None:
        self.found: list[tuple[Any, bool]] = []
        self.numbers: dict[tuple[int, bool], int] = {}
        self.among_arguments = False

    def number(self, tensor: Any) -> int:
        key = id(tensor), self.among_arguments
        if key not in self.numbers:
            self.numbers[key] = len(self.found)
            self.found.append((tensor, self.among_arguments))
        return self.numbers[key]

    def send(self, what: str, arguments: object, function: object) -> Sender:
        """A global that cannot be pickled, such as a lock, makes the worker import its module."""
        count = len(self.found)
        for by_value in True, False:
            sender = Sender(self.number, by_value)
            try:
                self.among_arguments = True
                sender.dump(arguments)
                self.among_arguments = False
                sender.dump(function)
                return sender
            except (pickle.PickleError, TypeError, ValueError, RuntimeError, AttributeError) as e:
                trouble = f"{type(sender.last).__name__}: {e}"
            del self.found[count:]
            self.numbers = {key: n for key, n in self.numbers.items() if n < count}
        raise TypeError(
            f"{what} cannot be sent to the worker, because of a {trouble}. Make that object inside "
            "the function, or put the function in a module that can be imported"
        )


def device_of(tensors: Sequence[Any]) -> Any:
    """Tensors on the CPU may go with those on a GPU, as scalars and lengths do."""
    devices = {tensor.device for tensor in tensors} - {torch.device("cpu")}
    if len(devices) > 1 or any(device.type != "cuda" for device in devices):
        named = " and ".join(sorted(map(str, devices)))
        raise ValueError(f"the tensors are on {named}, and kzoo runs on the CPU or on one GPU")
    return devices.pop() if devices else torch.device("cpu")


def require_ordinary(name: str, tensor: Any) -> None:
    if type(tensor) not in PLAIN_TENSORS:
        kind = f"a {type(tensor).__name__}"
    elif tensor.is_complex():
        kind = "complex"
    elif not is_strided(tensor):
        kind = "sparse, nested, quantised, lazily negated or without values"
    else:
        return
    raise TypeError(
        f"`{name}` is {kind}, and kzoo takes plain tensors of real numbers; "
        "pass those that it consists of, and put it together inside the functions"
    )


def without_outputs(
    reference: Any, arguments: tuple[Any, ...], keywords: Mapping[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any], list[Any]]:
    """The reference's arguments, and the further tensors that only the kernel takes."""
    signature = naming.signature_of(reference)
    for dropped in range(len(arguments) + 1) if signature else ():
        assert signature
        count = len(arguments) - dropped
        takes_any = any(p.kind == p.VAR_KEYWORD for p in signature.parameters.values())
        kept = {k: v for k, v in keywords.items() if takes_any or k in signature.parameters}
        rest = [*arguments[count:], *(v for k, v in keywords.items() if k not in kept)]
        spare = [value for _, value in naming.leaves("", rest)]
        if not all(isinstance(value, torch.Tensor) for value in spare):
            break
        try:
            signature.bind(*arguments[:count], **kept)
        except TypeError:
            continue
        return arguments[:count], kept, spare
    return arguments, dict(keywords), []


class Roles:
    """Decides what each pickled tensor is. `of` gives the same Member for tensors that are one."""

    def __init__(
        self,
        tensors: Tensors,
        named: Mapping[str, Any],
        senders: Mapping[str, Sender],
        options: Options,
    ) -> None:
        self.options = options
        self.device = device_of([t for t, given in tensors.found if given])
        if self.device.type == "cpu":
            self.device = device_of([tensor for tensor, _ in tensors.found])
        self.hints: list[str] = []
        self.weights: dict[int, Member] = {}
        self.arguments: dict[int, Member] = {}
        self.ours, self.theirs = (weights_of(senders[side].modules) for side in (KERNEL, REFERENCE))
        self.pairs = pair(self.ours, self.theirs)
        self.declared = Declared(options, named, self.theirs)
        self.add_weights(self.ours, self.theirs)
        self.add_arguments([tensor for tensor, given in tensors.found if given])

    def add_weights(self, ours: Sequence[Weight], theirs: Sequence[Weight]) -> None:
        """A module's buffer that the other side lacks is its own state, and is held."""
        pairs = self.pairs
        paired = {id(weight.tensor) for weight in pairs.values()}
        for name, tensor, is_parameter, _ in theirs:
            if is_parameter or id(tensor) in paired:
                wanted = self.options.backward and tensor.requires_grad
                member = Member(tensor, name, WEIGHT, is_parameter, True, f"{name}.grad" * wanted)
                self.weights[id(tensor)] = member
        differing = []
        for name, tensor, is_parameter, _ in ours:
            other = self.weights[id(pairs[id(tensor)].tensor)] if id(tensor) in pairs else None
            if other and (other.tensor is tensor or are_equal(tensor, other.tensor)):
                self.weights[id(tensor)] = other
                continue
            if other and not torch.equal(tensor, other.tensor.to(tensor)):
                differing.append(f"`{name}`")
            if is_parameter:
                gradient = other.gradient if other else ""
                own = Member(tensor, f"the kernel's {name}", WEIGHT, True, True, gradient)
                self.weights[id(tensor)] = own
        if differing:
            self.hints.append(f"the two modules differ in the values of {', '.join(differing[:5])}")

    def add_arguments(self, found: Sequence[Any]) -> None:
        own = [tensor for tensor in found if id(tensor) not in self.weights]
        chosen = any(tensor.requires_grad for tensor in own)
        for tensor in own:
            name = self.declared.names.get(id(tensor), f"tensor{len(self.arguments)}")
            wanted = tensor.requires_grad if chosen else tensor.is_floating_point()
            wanted &= self.options.backward and tensor.itemsize > 1
            is_parameter = type(tensor) is torch.nn.Parameter
            is_fixed = id(tensor) in self.declared.fixed
            self.arguments[id(tensor)] = Member(
                tensor, name, ARGUMENT, is_parameter, is_fixed, f"{name}.grad" * wanted
            )

    def shared(self, places: Mapping[int, Place], held: Sequence[Any]) -> list[Shared]:
        """`places` go by their tensors' ids. `held` are the tensors that are no arguments."""
        weights = [w.tensor for w in self.theirs if id(w.tensor) in self.weights]
        members = {id(self.weights[id(weight)]) for weight in weights}
        others = [t for t in held if id(self.weights.get(id(t))) not in members]
        by_name = are_named_alike(self.ours, self.theirs)
        partners = {id(w.tensor) for key, w in self.pairs.items() if key != id(w.tensor)}
        shared = []
        for weight in weights:
            place = places.get(id(weight))
            if not place or not weight.is_floating_point() or id(weight) in self.declared.fixed:
                continue
            copies = []
            for tensor in others:
                is_paired = id(tensor) in self.pairs and self.pairs[id(tensor)].tensor is weight
                if (is_transposed := copy_form(tensor, weight, is_paired)) is not None:
                    copies.append(Copy(places[id(tensor)], is_transposed))
            shared.append(Shared(place, copies, by_name or id(weight) not in partners))
        return shared

    def of(self, tensor: Any, among_arguments: bool) -> Member:
        member = self.weights.get(id(tensor))
        member = member or (self.arguments[id(tensor)] if among_arguments else None)
        if member is None:
            return Member(tensor, "held", HELD, type(tensor) is torch.nn.Parameter)
        if tensor.device != self.device or tensor.is_complex():
            return member._replace(role=HELD, is_fixed=True, gradient="")
        return member


def pack(
    kernel: Callable[..., Any],
    reference: Callable[..., Any],
    arguments: tuple[Any, ...],
    keywords: Mapping[str, Any],
    options: Options,
) -> Packed:
    kernel, reference = unwrapped(kernel), unwrapped(reference)
    op, variant = naming.op_and_variant(kernel, reference, options.name)
    names = naming.argument_names([reference, kernel], len(arguments))
    named = dict(zip(names, arguments))
    for name, value in keywords.items():
        named[naming.unique(name, named)] = value
    for argument, value in named.items():
        for name, leaf in naming.leaves(argument, value):
            if isinstance(leaf, torch.Tensor):
                require_ordinary(name, leaf)
    *taken, spare = without_outputs(reference, arguments, keywords)
    tensors = Tensors()
    senders = {
        KERNEL: tensors.send("the kernel", (arguments, dict(keywords)), kernel),
        REFERENCE: tensors.send("the reference", tuple(taken), reference),
    }
    rules = tensors.send("a rule", ((registered_rules,), {}), operators.add_rules)
    roles = Roles(tensors, named, senders, options)
    members = [roles.of(*found) for found in tensors.found]
    distinct = list({id(member): member for member in members}.values())
    layout = Layout(distinct)
    place_of = {id(member): place for member, place in zip(distinct, layout.places)}
    places = [place_of[id(member)] for member in members]
    by_tensor = {id(tensor): place for (tensor, _), place in zip(tensors.found, places)}
    held = [t for t, given in tensors.found if not given and id(t) not in roles.arguments]

    def given_at(key: int) -> Place:
        return places[tensors.numbers[key, True]]

    declared = roles.declared
    files = [file for side in senders.values() for file in side.files if os.path.isfile(file)]
    call = Call(
        Names(
            op,
            variant,
            naming.axes_of(named, reference, options.backward),
            senders[KERNEL].digest.hexdigest()[:16],
            senders[REFERENCE].digest.hexdigest()[:16],
            home_of(files),
        ),
        senders[KERNEL].code(),
        senders[REFERENCE].code(),
        rules.code(),
        layout.regions,
        places,
        [given_at(id(tensor)) for tensor in spare if id(tensor) not in declared.overwritten],
        [given_at(key) for key in declared.overwritten],
        {given_at(key): domain for key, domain in declared.domains.items()},
        # An array may have been made from any weight.
        [] if senders[KERNEL].holds_arrays else roles.shared(by_tensor, held),
        str(roles.device),
        options.timed,
        options.backward,
        options.precision,
        settings.capture(),
        roles.hints,
    )
    return Packed(call, layout)


def home_of(files: Sequence[str]) -> str:
    """The file whose commit the result gets. A notebook's is one that no commit holds."""
    sources = [file for file in files if file.endswith(".py")]
    return os.path.realpath(sources[0] if sources else "<interactive>")
