"""Resolves what a stage starts from: scratch, an image, or a named context of any kind."""

import binascii
import json

from multidf.diagnostics.errors import BuildError
from multidf.gocompat.text import quote
from multidf.link.facts import Facts, IgnoreNeed, ImageFact, ImageNeed
from multidf.link.nodes import SCRATCH, Base, Node
from multidf.llb import imported, sources
from multidf.llb.ops import Label, Output
from multidf.oci import image as images
from multidf.oci import reference
from multidf.oci.platform import Platform
from multidf.request import contexts
from multidf.request.contexts import NamedContext
from multidf.request.options import Options

_MOST_REDIRECTS = 10


class LookupFailed(BuildError):
    """An image that could not be resolved; perhaps a mistyped stage."""


class Bases:
    def __init__(self, options: Options, facts: Facts, requested: Platform | None) -> None:
        self._options, self._facts, self._requested = options, facts, requested
        self._target = requested or options.build_platform
        self._inputs: dict[str, Output | None] = {}
        self._configs: dict[bytes, images.Image] = {}

    def of(self, node: Node) -> Base:
        if node.context:
            base = self.load(node.context, node.platform or self._requested)
            platform = base.process_platform and base.image and base.image.platform
            return base._replace(platform=platform or node.platform)
        if node.base_name == SCRATCH:
            return Base(None, platform=self._target)
        platform = node.platform or self._target
        name = str(reference.parse(node.base_name).with_default_tag())
        if context := contexts.named(self._options, name, platform):
            base = self.load(context, platform)
            image = base.image or images.scratch(platform)
            return base._replace(image=image, platform=platform, process_platform=platform.normalized())
        return self._pull(node.base_name, name, platform)

    def _config(self, data: bytes) -> images.Image:
        if data not in self._configs:
            self._configs[data] = images.parse(data)
        return self._configs[data]

    def _pull(self, written: str, name: str, platform: Platform) -> Base:
        prefix = f"{platform} " if self._options.multi_platform else ""
        try:
            fact = self._facts.image(ImageNeed(name, platform, f"[{prefix}internal] load metadata for {name}"))
            if fact and fact.config is None:
                raise BuildError(f"ref mutated by policy to non-image: {name} -> {fact.identifier}")
        except BuildError as error:
            raise LookupFailed(f"{written}: {error.message}", code=error.code, details=error.details) from None
        if fact is None or fact.config is None:
            op = sources.image(name, platform, Label(name=f"FROM {name}"))
            return Base(Output(op), images.scratch(platform), platform, platform.normalized(), is_unknown=True)
        image = self._config(fact.config)
        if not image.has_layers():
            return Base(None, image, platform)
        resolved = _reference(fact)
        pinned = str(resolved._replace(digest=fact.digest or resolved.digest).with_default_tag())
        op = sources.image(pinned, platform, Label(name=f"FROM {pinned}"), self._options.resolve_mode)
        return Base(Output(op), image, platform, platform.normalized(), is_pulled=True)

    def load(self, context: NamedContext, platform: Platform | None) -> Base:
        for _ in range(_MOST_REDIRECTS + 1):
            loaded = self._load(context, platform)
            if isinstance(loaded, Base):
                return loaded
            context = context._replace(value=loaded.replace("://", ":", 1) if loaded.startswith("local") else loaded)
        cause = "this may indicate a cycle in the provided source policies"
        raise BuildError(f"context recursion limit exceeded; {cause}: {context.value}")

    def _load(self, context: NamedContext, platform: Platform | None) -> Base | str:
        """The context, or the value to which a source policy has redirected it."""
        kind, colon, rest = context.value.partition(":")
        if not colon:
            raise BuildError(f"invalid context specifier {context.value} for {context.key}")
        if kind in ("docker-image", "oci-layout"):
            return self._image(context, kind, rest.removeprefix("//"), platform)
        if kind in ("git", "http", "https") or kind.startswith("git@"):
            if repository := contexts.git_context(self._options, context.value):
                return Base(repository)
            if not contexts.is_http(context.value):
                raise BuildError(f"invalid git context {context.value}")
            label = Label(f"[context {context.key}] ", context.value)
            return Base(Output(sources.http(context.value, contexts.DOWNLOAD, label)))
        if kind == "local":
            rules = self._facts.rules(IgnoreNeed(rest, context.key))
            return Base(Output(contexts.named_local(self._options, context, rest, rules)), local_key=context.key)
        if kind == "input":
            return self._input(context, rest)
        raise BuildError(f"unsupported context source {kind} for {context.key}")

    def _image(self, context: NamedContext, kind: str, written: str, platform: Platform | None) -> Base | str:
        prefix, store = f"[context {context.key}] ", ""
        if kind == "oci-layout":
            written, store = _layout_reference(context, written)
            name = written
        elif written == SCRATCH:
            return Base(None)
        else:
            name = str(reference.parse(written).with_default_tag())
        fact = self._facts.image(ImageNeed(name, platform, f"{prefix}load metadata for {written}", store))
        if fact is None:
            return Base(None, is_unknown=True)
        if fact.config is None:
            return fact.identifier
        if store:
            label = Label(f"{prefix}OCI load from client")
            op = sources.oci_layout(name, self._options.session, store, platform or self._target, label)
        else:
            name = str(_reference(fact).with_default_tag())
            op = sources.image(name, platform or self._target, Label(prefix, written))
        base = self._with_config(Output(op), fact.config, platform)
        return base if store or not base.image else base._replace(image=base.image.undated())

    def _with_config(self, root: Output | None, config: bytes, platform: Platform | None) -> Base:
        image = self._config(config)
        platform = image.platform if image.platform.os and image.platform.architecture else platform
        return Base(root, image, process_platform=platform and platform.normalized())

    def _input(self, context: NamedContext, name: str) -> Base:
        if name not in self._facts.inputs:
            raise BuildError(f"invalid input {name} for {context.key}")
        if name not in self._inputs:
            self._inputs[name] = imported.load(self._facts.inputs[name])
        metadata = self._options.opts.get(f"input-metadata:{name}", "{}")
        try:
            encoded = (json.loads(metadata) or {}).get("containerimage.config")
            config = encoded and binascii.a2b_base64(encoded)
        except (ValueError, TypeError, AttributeError):
            raise BuildError(f"failed to parse input metadata {metadata}") from None
        return self._with_config(self._inputs[name], config, None) if config else Base(self._inputs[name])


def _reference(fact: ImageFact) -> reference.Reference:
    return reference.parse(fact.identifier.partition("://")[2])


def _layout_reference(context: NamedContext, written: str) -> tuple[str, str]:
    """The op is named after the context, and the name in the reference is the store's."""
    try:
        parsed = reference.parse_literal(written)
    except BuildError as error:
        raise error.within(f"could not parse oci-layout reference {quote(written)}") from None
    if not parsed.digest:
        raise BuildError(f"oci-layout reference {quote(written)} has no digest")
    return str(reference.parse(context.name)._replace(digest=parsed.digest)), parsed.name
