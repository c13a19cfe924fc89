"""The secrets, ssh sockets and entitlements that a bake target needs for the images under it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from multidf.compiler.inputs.record import GoalInputs
from multidf.tools.project import Project

# The daemon asks for these when it fetches a git repository or a URL. No instruction names them.
_IMPLIED_SECRETS = ("GIT_AUTH_", "HTTP_AUTH_")


class Grants(NamedTuple):
    # Both are by id, in the form that bake prints.
    secrets: Mapping[str, Mapping[str, Any]] = {}
    ssh: Mapping[str, Mapping[str, Any]] = {}
    entitlements: frozenset[str] = frozenset()

    def joined(self, other: "Grants") -> "Grants":
        """Where both have an id, this one's counts."""
        secrets, ssh = {**other.secrets, **self.secrets}, {**other.ssh, **self.ssh}
        return Grants(secrets, ssh, self.entitlements | other.entitlements)

    def as_settings(self) -> dict[str, Any]:
        secrets, ssh = list(self.secrets.values()), list(self.ssh.values())
        return {"secret": secrets, "ssh": ssh, "entitlements": sorted(self.entitlements)}


def declared(settings: Mapping[str, Any]) -> Grants:
    secrets = {each.get("id", ""): each for each in settings.get("secret", ())}
    ssh = {each.get("id", ""): each for each in settings.get("ssh", ())}
    return Grants(secrets, ssh, frozenset(settings.get("entitlements", ())))


def of_goals(project: Project, goals: Sequence[GoalInputs]) -> Grants:
    """What the steps of these goals need. Where two have a secret of one id, the first counts."""
    grants = Grants()
    for each in goals:
        grants = grants.joined(_own(each, project.spec(each.goal.image).settings if each.goal.image else {}))
    return grants


def _own(goal: GoalInputs, settings: Mapping[str, Any]) -> Grants:
    stages = goal.stages.values()
    mounted = {name for stage in stages for name in stage.secrets}
    sockets = {"default", *(name for stage in stages for name in stage.ssh)}
    given = declared(settings)
    entitlements = given.entitlements.union(*(stage.entitlements for stage in stages))
    if settings.get("network") == "host":
        entitlements |= {"network.host"}
    return Grants(
        {name: each for name, each in given.secrets.items() if name in mounted or name.startswith(_IMPLIED_SECRETS)},
        {name: each for name, each in given.ssh.items() if name in sockets},
        entitlements,
    )
