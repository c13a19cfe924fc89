"""Ops that bring in a filesystem: images, client folders, git and HTTP."""

import json
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from typing import NamedTuple

from multidf.base.gocompat import jsonfmt, paths, urls
from multidf.base.llb.giturl import GitUrl
from multidf.base.llb.ops import Label, Op, embed, header
from multidf.base.oci.platform import Platform
from multidf.base.pb import ops_pb2 as pb

_CAP_OF_ATTRIBUTE = {
    "local.session": "local.sessionid",
    "local.includepattern": "local.includepatterns",
    **{name: name for name in ("local.followpaths", "local.excludepatterns", "local.sharedkeyhint", "http.checksum")},
    **{f"git.{name}": f"git.{name}" for name in ("keepgitdir", "fullurl", "mountsshsock", "checksum", "mtime")},
    **{f"git.{name}": f"git.{name}" for name in ("skipsubmodules", "fetchbycommit")},
}


class Filter(NamedTuple):
    """What to transfer of a local: the paths to follow through links, and patterns in .dockerignore syntax."""

    follow: tuple[str, ...] = ()
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()


EVERYTHING = Filter()


class SourceOp(Op):
    def __init__(
        self,
        identifier: str,
        attributes: Mapping[str, str],
        label: Label,
        caps: Iterable[str],
        platform: Platform | None = None,
    ) -> None:
        super().__init__(label)
        self.identifier, self._platform = identifier, platform
        self.attributes: dict[str, str] = {}
        self._own_caps = tuple(caps)
        self._set(attributes)

    def _set(self, attributes: Mapping[str, str]) -> None:
        self.attributes |= {name: value for name, value in attributes.items() if value}
        self.caps = _caps(self._own_caps, tuple(self.attributes))

    @property
    def is_local(self) -> bool:
        return self.identifier.startswith("local://")

    def again(self) -> "SourceOp":
        """The same files under another cache key, since the daemon gives ops with one key one outcome."""
        excluded = json.loads(self.attributes.get("local.excludepatterns", "[]"))
        attributes = self.attributes | {"local.excludepatterns": _json_list((*excluded, "no such file, to ask again"))}
        return SourceOp(self.identifier, attributes, self.label, ["local"])

    def narrow(self, wanted: Filter) -> None:
        """Gives a local its filter. That depends on every reader, so it comes last, but before the op is sealed."""
        names = ("local.followpaths", "local.includepattern", "local.excludepatterns")
        self._set(dict(zip(names, map(_json_list, wanted), strict=True)))

    def leave_out_contents(self) -> None:
        """A local then gives only a list of what it would transfer."""
        self._set({"local.metadatatransfer": "true"})

    def encode(self) -> bytes:
        return _encoded(self.identifier, tuple(sorted(self.attributes.items())), self._platform)


# Each stage has an op of its own for its base, and thousands of stages may have one base.
@lru_cache(maxsize=64)
def _encoded(identifier: str, attributes: tuple[tuple[str, str], ...], platform: Platform | None) -> bytes:
    # One entry at a time: Python would sort the map differently from Go.
    entries = (pb.SourceOp(attrs={name: value}) for name, value in attributes)
    source = b"".join(part.SerializeToString() for part in (pb.SourceOp(identifier=identifier), *entries))
    return header((), platform) + embed(pb.Op.SOURCE_FIELD_NUMBER, source)


@cache
def _caps(own: tuple[str, ...], attributes: tuple[str, ...]) -> frozenset[str]:
    names = (*own, *(_CAP_OF_ATTRIBUTE[name] for name in attributes if name in _CAP_OF_ATTRIBUTE))
    return frozenset(f"source.{name}" for name in names)


@cache
def _json_list(items: tuple[str, ...]) -> str:
    """The ops of a pool have one filter, which may be long, so they share its text."""
    return jsonfmt.dumps(items) if items else ""


def image(reference: str, platform: Platform, label: Label, resolve_mode: str = "default") -> SourceOp:
    attributes = {} if resolve_mode == "default" else {"image.resolvemode": resolve_mode}
    caps = ["image", "image.resolvemode"] if resolve_mode == "pull" else ["image"]
    return SourceOp(f"docker-image://{reference}", attributes, label, caps, platform)


def oci_layout(reference: str, session: str, store: str, platform: Platform, label: Label) -> SourceOp:
    attributes = {"oci.session": session, "oci.store": store}
    return SourceOp(f"oci-layout://{reference}", attributes, label, ["ocilayout"], platform)


def local(
    name: str, session: str, shared_key: str, label: Label, wanted: Filter = EVERYTHING, *, by_content: bool = False
) -> SourceOp:
    """`by_content` resends files whose size and time are unchanged, so that no edit is missed."""
    attributes = {
        "local.session": session,
        "local.sharedkeyhint": shared_key,
        "local.differ": "none" if by_content else "",
    }
    op = SourceOp(f"local://{name}", attributes, label, ["local"])
    op.narrow(wanted)
    return op


def http(url: str, filename: str, label: Label, checksum: str = "") -> SourceOp:
    return SourceOp(url, {"http.filename": filename, "http.checksum": checksum}, label, ["http"])


def download_name(url: str) -> str:
    """The name under which ADD saves a download."""
    parsed = urls.parse(url)
    name = paths.base(parsed.path) if parsed else "."
    return "__unnamed__" if name in (".", "/") else name


def git(url: GitUrl, label: Label, switches: Mapping[str, str]) -> SourceOp:
    fragment = f"#{url.ref}:{url.subdir}" if url.subdir else f"#{url.ref}" if url.ref else ""
    attributes = {
        "git.fullurl": url.remote,
        "git.authheadersecret": "GIT_AUTH_HEADER",
        "git.authtokensecret": "GIT_AUTH_TOKEN",
        "git.mountsshsock": "default" if url.over_ssh else "",
        "git.keepgitdir": "true" if url.keep_git_dir else "",
        "git.skipsubmodules": "true" if url.submodules is False else "",
        "git.fetchbycommit": "true" if url.fetch_by_commit else "",
        "git.checksum": url.checksum,
        "git.mtime": url.mtime,
        **switches,
    }
    caps = ["git", "git.knownsshhosts"] if url.over_ssh else ["git"]
    return SourceOp(f"git://{url.repository}{fragment}", attributes, label, caps)
