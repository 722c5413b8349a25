"""From `--model` to a `Model` and its fingerprint, without loading weights."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from dataclasses import dataclass

from vl_tasks._base.errors import HarnessError, UsageError, option_problem, unknown_name, wanted_by
from vl_tasks._base.files import HashedFiles, hash_value
from vl_tasks._base.networks import autocast_dtypes
from vl_tasks._base.options import Options
from vl_tasks._base.progress import log
from vl_tasks._base.secrets import for_the_record, opaque_options, without_credentials
from vl_tasks._data.sources import DataFolders
from vl_tasks._engine.store import OutputStore
from vl_tasks._interfaces.model import PROTOCOLS, Model
from vl_tasks._registry import Registry, owner_of
from vl_tasks._spec.document import from_dotted
from vl_tasks._spec.schema import validate
from vl_tasks._types.json import Json


@dataclass(frozen=True)
class ChosenModel:
    """The model of a run, with what identifies it."""

    model: Model
    name: str
    identity: Mapping[str, Json]
    fingerprint: str | None
    """`None` if the model cannot say what it is, so that its outputs must not outlive the run."""
    files: HashedFiles


def choose_model(
    choice: object, arguments: Mapping[str, object], registry: Registry, offered: Mapping[str, object]
) -> ChosenModel:
    """Makes the model that a user has named or passed.

    `offered` are the run's own values, passed to a factory that has parameters of those names.
    """
    options: dict[str, object] = {}
    files = HashedFiles()
    if isinstance(choice, str):
        plugin = choice.partition(":")[0]
        with files.noting():
            model, name, given = _from_plugin(choice, dict(arguments), registry, offered)
        package = registry.models[plugin].dist
        version = model.version or (package.version if package else None)
        # A stranger's fingerprint may forget an option, and one model's outputs would then answer for another.
        if not (package and package.name == "vl-harness"):
            options = given
    else:
        model = _from_object(choice, arguments, registry)
        plugin, name = f"{type(choice).__module__}.{type(choice).__qualname__}", type(choice).__name__
        version = model.version
    if not model.protocols:
        raise UsageError(f"The model {name} has none of the methods {', '.join(PROTOCOLS)}.")
    if model.dialect not in registry.parsers:
        raise UsageError(f"The model {name}: {unknown_name('dialect', model.dialect, registry.parsers)}")
    with files.noting():
        own = _with_options(model.fingerprint(), options, name)
    if own is not None and model.uses_device and (rounding := autocast_dtypes()):
        own["autocast"] = rounding
    settings = None if own is None else for_the_record(own)
    identity: dict[str, Json] = {"plugin": plugin, "plugin_version": version, "settings": settings}
    fingerprint = None if own is None else hash_value([plugin, version, own])
    return ChosenModel(model, name, identity, fingerprint, files)


def _with_options(
    fingerprint: Mapping[str, object] | None, options: Mapping[str, object], name: str
) -> dict[str, object] | None:
    """The model's own fingerprint, with the options that it has no key for."""
    if fingerprint is None:
        return None
    if opaque := [option for option in opaque_options(options) if option not in fingerprint]:
        log.warning(
            "%s: the option '%s' is a Python object, and the model's fingerprint has no key for it.",
            *(name, opaque[0]),
        )
        return None
    return without_credentials(options) | dict(fingerprint)


def _from_plugin(
    choice: str, arguments: dict[str, object], registry: Registry, offered: Mapping[str, object]
) -> tuple[Model, str, dict[str, object]]:
    """The model, its label, and all that the user gave its factory."""
    plugin, _, name = choice.partition(":")
    if plugin not in registry.models:
        hint = f" For a Hugging Face checkpoint, write hf:{choice}." if ":" not in choice else ""
        raise UsageError(f"--model: {unknown_name('model plugin', plugin, registry.models)}{hint}")
    entry = registry.models[plugin]
    try:
        factory = entry.load()
    except Exception as error:
        raise HarnessError(
            f"The model plugin '{plugin}' of {owner_of(entry)} is broken: {type(error).__name__}: {error}"
        ) from error
    # A factory whose first parameter is positional-only gets NAME there, and `pretrained` is then its own.
    takes_name = any(p.kind is p.POSITIONAL_ONLY for p in inspect.signature(factory).parameters.values())
    if takes_name and not name:
        raise UsageError(f"--model: write {plugin}:NAME.")
    if name and not takes_name and arguments.setdefault("pretrained", name) != name:
        raise UsageError(f"--model names '{name}', but --model_args names '{arguments['pretrained']}'.")
    names = [name] if takes_name else []
    label = ":".join([plugin, *names])
    if "pretrained" in arguments:
        label += f":{arguments['pretrained']}"
    given = arguments | ({"NAME": name} if takes_name else {})
    arguments = _with_declared_options(factory, arguments, plugin)
    if wanted_by(factory, {"model_families": None}):
        arguments["model_families"] = registry.model_families
    arguments = wanted_by(factory, offered) | arguments
    if problem := option_problem(factory, arguments, skip=len(names)):
        raise UsageError(f"--model_args for {plugin}: {problem}")
    return _as_model(factory(*names, **arguments)), label, given


def _with_declared_options(factory: object, arguments: dict[str, object], plugin: str) -> dict[str, object]:
    """A factory that declares its `Options` gets them as one checked object, beside `pretrained`."""
    declared = getattr(factory, "Options", None)
    if not (isinstance(declared, type) and issubclass(declared, Options)):
        return arguments
    rest = dict(arguments)
    name = {"pretrained": rest.pop("pretrained")} if "pretrained" in rest else {}
    return name | {"options": validate(declared, from_dotted(rest, f"--model_args for {plugin}"))}


def _from_object(choice: object, arguments: Mapping[str, object], registry: Registry) -> Model:
    if isinstance(choice, type):
        raise UsageError(f"The model is the class {choice.__name__}. Pass an object of it.")
    if not isinstance(choice, Model):
        wrapped = registry.manager.hook.vl_wrap_model(
            model=choice, model_args=arguments, model_families=registry.model_families
        )
        if wrapped is not None:
            return wrapped
    if arguments:
        raise UsageError("model_args cannot apply to this model, which is already made.")
    return _as_model(choice)


def _as_model(candidate: object) -> Model:
    """Any object with a protocol's method will do; `Model` supplies the rest."""
    if isinstance(candidate, Model):
        return candidate
    model = Model()
    for name in PROTOCOLS:
        if hasattr(candidate, name):
            setattr(model, name, getattr(candidate, name))
    # Not `load` and the like: an unrelated class may mean something else by them.
    model.dialect = getattr(candidate, "dialect", model.dialect)
    return model


def open_store(data_folders: DataFolders, chosen: ChosenModel, no_cache: bool) -> OutputStore:
    """The store of this model's outputs. Without a fingerprint or a cache it lasts only for the run."""
    if chosen.fingerprint and not no_cache:
        description = {"name": chosen.name, **chosen.identity}
        return OutputStore.open(data_folders.cache_dir, chosen.fingerprint, description, chosen.files)
    if not no_cache:
        log.info("%s has no fingerprint, so its outputs are not cached.", chosen.name)
    return OutputStore(None, {}, chosen.files)
