"""`tag` sets the tags of one or more plans. It checks everything first, so that a refusal moves nothing.

Plans of `--only-platform` each give some platforms of an image. These are joined into one index, whose bytes depend on
nothing but the manifests in it.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from multidf.base.diagnostics.errors import BuildError
from multidf.base.oci import platform as platforms
from multidf.base.oci import reference
from multidf.tools.parallel import parallel_map
from multidf.tools.publish.plan import Action
from multidf.tools.publish.planfile import Planned
from multidf.tools.publish.record import Record, RecordTag, key_of
from multidf.tools.publish.store import Store
from multidf.tools.publish.survey import read_record
from multidf.tools.registry.images import Missing
from multidf.tools.registry.manifests import ATTESTS, Descriptor, Manifest, is_attestation, platform_of


class _Joined(NamedTuple):
    # The entry of each plan that gives a platform of the image.
    parts: Sequence[Planned]
    manifest: Manifest

    @property
    def is_new(self) -> bool:
        return any(each.digest != self.manifest.digest for each in self.parts)


def tag(store: Store, plans: Sequence[Mapping[str, Planned]], *, force: bool) -> dict[str, Planned]:
    """What was done about each image."""
    entries: dict[str, list[Planned]] = {}
    for plan in plans:
        for name, each in plan.items():
            entries.setdefault(name, []).append(each)
    joined = parallel_map(lambda name: _join(store, name, entries[name]), entries)
    wanted = _digests_by_tag(joined)
    held = parallel_map(store.destinations.digest, (tag for each in entries.values() for tag in each[0].tags))
    for name, listed in entries.items():
        for tag in listed[0].tags:
            expected = (None, wanted[_full(tag)], *(each.current[tag] for each in listed))
            if held[tag] not in expected and not force:
                problem = f"{tag} has gone to {held[tag]} since {name} was planned, so no tag was moved"
                raise BuildError(f"{problem}. Publish again, or pass --force")

    parallel_map(lambda name: _store(store, name, joined, plans), (name for name in joined if joined[name].is_new))
    done = {}
    for name, (parts, manifest) in joined.items():
        first, stale = parts[0], [tag for tag in parts[0].tags if held[tag] != manifest.digest]
        done[name] = first._replace(
            action=(Action.RETAG if stale else Action.KEEP).value,
            digest=manifest.digest,
            reference=f"{first.repositories[0]}@{manifest.digest}",
            platforms=first.declared_platforms,
            current=dict.fromkeys(first.tags, manifest.digest),
            why="the plan says so" if stale else None,
            record=None if joined[name].is_new else first.record,
        )
    store.set_tags(
        (each.level, wanted[_full(tag)], [tag])
        for each in done.values()
        for tag in each.tags
        if held[tag] != each.digest
    )
    for tag, digest in parallel_map(store.destinations.digest, held).items():
        if digest != wanted[_full(tag)]:
            raise BuildError(f"{tag} holds {digest or 'nothing'} after it was set. Is another run publishing it?")
    return dict(sorted(done.items(), key=lambda item: (item[1].level, item[0])))


def _full(tag: str) -> str:
    return str(reference.parse(tag).with_default_tag())


def _digests_by_tag(joined: Mapping[str, _Joined]) -> dict[str, str]:
    digests: dict[str, str] = {}
    for name, (parts, manifest) in joined.items():
        for tag in parts[0].tags:
            if digests.setdefault(_full(tag), manifest.digest) != manifest.digest:
                raise BuildError(f"the plans give {tag} both to {name} and to another image")
    return digests


def _join(store: Store, name: str, entries: Sequence[Planned]) -> _Joined:
    first = entries[0]
    for field in ("declared_platforms", "fingerprint", "tags"):
        if any(getattr(each, field) != getattr(first, field) for each in entries):
            what = field.removeprefix("declared_")
            advice = "make all from one commit, with the same flags and umask, and with .git in .dockerignore"
            raise BuildError(f"the plans differ in the {what} of {name}: {advice}")
    givers: dict[str, Planned] = {}
    given = {platform for each in entries for platform in each.platforms}
    if missing := ",".join(platform for platform in first.declared_platforms if platform not in given):
        raise BuildError(f"no plan has {name} for {missing}: add that of `publish --only-platform {missing}`")
    for platform in first.declared_platforms:
        listed = [each for each in entries if platform in each.platforms]
        if any(each.digest != listed[0].digest for each in listed):
            raise BuildError(f"the plans have two different builds of {name} for {platform}")
        givers[platform] = listed[0]
    parts = list({each.digest: each for each in givers.values()}.values())
    manifests = {each.digest: _whole(store, name, each) for each in parts}
    if len(parts) == 1:
        return _Joined(parts, manifests[parts[0].digest])
    images, attestations = [], list[Descriptor]()
    for platform, giver in givers.items():
        children, wanted = manifests[giver.digest].children, platforms.parse(platform).normalized()[:3]
        own = [each for each in children if not is_attestation(each) and platform_of(each["platform"])[:3] == wanted]
        if not own:
            raise BuildError(f"{giver.reference} has no manifest for {platform}")
        images += own
        attestations += (
            each for each in children if is_attestation(each) and each["annotations"][ATTESTS] == own[0]["digest"]
        )
    return _Joined(parts, Manifest.of({**manifests[parts[0].digest].document, "manifests": [*images, *attestations]}))


def _whole(store: Store, name: str, image: Planned) -> Manifest:
    assert image.digest
    try:
        for repository in image.repositories:
            manifest = store.manifest(repository, image.digest)
            for child in (f"{repository}@{each['digest']}" for each in manifest.children):
                if not store.destinations.digest(child):
                    raise Missing(f"the registry does not have {child}")
    except Missing as error:
        raise error.within(f"{name} is missing, so no tag was moved") from None
    return manifest


def _store(store: Store, name: str, joined: Mapping[str, _Joined], plans: Sequence[Mapping[str, Planned]]) -> None:
    """Pushes a new index, with a record that is made of those of its parts."""
    parts, manifest = joined[name]
    home = parts[0].repositories[0]
    tags = [RecordTag.parse(each.record or "") for each in parts]
    records = [record for tag in tags if tag and (record := read_record(store.destinations, tag, home))]
    inputs = records and records[0].inputs and store.destinations.registry.document(home, records[0].inputs["digest"])
    store.remember(parts[0].repositories, manifest)
    for repository in parts[0].repositories:
        store.put(f"{repository}@{manifest.digest}", manifest)
    if len(records) < len(parts) or not parts[0].fingerprint:
        return

    def was_used_by_all(used: str) -> bool:
        """A runner that had no platform of that image has built a copy for itself."""
        its_builds = {joined[used].manifest.digest, *(plan[used].digest for plan in plans if used in plan)}
        return all(its_builds.intersection((record.uses or {}).values()) for record in records)

    times = [record.uncached for record in records]
    record = Record(
        parts[0].fingerprint,
        manifest.digest,
        manifest.platforms(),
        {used: joined[used].manifest.digest for used in parts[0].uses if used in joined and was_used_by_all(used)},
        None if None in times else min(filter(None, times)),
        max(record.serial for record in records),
        key_of(name),
        any(record.is_rebuild for record in records),
    )
    for repository in parts[0].repositories:
        store.add_record(repository, record, inputs or b"{}")
        store.mark(repository, record, ())
