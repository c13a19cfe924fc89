"""Stock's 22 rules, and two of ours. Names, descriptions and messages are an output format: tools match on them."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from multidf.base.diagnostics.places import Notice, Place


class Rule(NamedTuple):
    name: str
    description: str
    template: str
    experimental: bool = False
    documented: bool = True
    # It never fails `check=error=true`, nor `multi-df check`.
    is_warning_only: bool = False

    @property
    def url(self) -> str:
        slug = re.sub(r"(?<=.)(?=[A-Z][a-z])", "-", self.name).lower()
        return f"https://docs.docker.com/go/dockerfile/rule/{slug}/" if self.documented else ""

    def at(self, place: Place, *values: str, comments: tuple[str, ...] = ()) -> "Finding":
        return Finding(self, self.template.format(*values), place, comments)


class Finding(NamedTuple):
    rule: Rule
    message: str
    place: Place
    # The comments above the instruction: a `check=` among them adjusts the rules for it.
    comments: tuple[str, ...]


STAGE_NAME_CASING = Rule("StageNameCasing", "Stage names should be lowercase", "Stage name '{}' should be lowercase")
FROM_AS_CASING = Rule(
    "FromAsCasing",
    "The 'as' keyword should match the case of the 'from' keyword",
    "'{}' and '{}' keywords' casing do not match",
)
NO_EMPTY_CONTINUATION = Rule(
    "NoEmptyContinuation", "Empty continuation lines will become errors in a future release", "Empty continuation line"
)
CONSISTENT_INSTRUCTION_CASING = Rule(
    "ConsistentInstructionCasing",
    "All commands within the Dockerfile should use the same casing (either upper or lower)",
    "Command '{}' should match the case of the command majority ({})",
)
DUPLICATE_STAGE_NAME = Rule(
    "DuplicateStageName", "Stage names should be unique", 'Duplicate stage name "{}", stage names should be unique'
)
RESERVED_STAGE_NAME = Rule(
    "ReservedStageName",
    "Reserved words should not be used as stage names",
    'Stage name should not use the same name as reserved stage "{}"',
)
JSON_ARGS_RECOMMENDED = Rule(
    "JSONArgsRecommended",
    "JSON arguments recommended for ENTRYPOINT/CMD to prevent unintended behavior related to OS signals",
    "JSON arguments recommended for {} to prevent unintended behavior related to OS signals",
)
MAINTAINER_DEPRECATED = Rule(
    "MaintainerDeprecated",
    "The MAINTAINER instruction is deprecated, use a label instead to define an image author",
    "Maintainer instruction is deprecated in favor of using label",
)
UNDEFINED_ARG_IN_FROM = Rule(
    "UndefinedArgInFrom", "FROM command must use declared ARGs", "FROM argument '{}' is not declared{}"
)
WORKDIR_RELATIVE_PATH = Rule(
    "WorkdirRelativePath",
    "Relative workdir without an absolute workdir declared within the build can have unexpected results "
    "if the base image changes",
    "Relative workdir {} can have unexpected results if the base image changes",
)
UNDEFINED_VAR = Rule(
    "UndefinedVar", "Variables should be defined before their use", "Usage of undefined variable '${}'{}"
)
MULTIPLE_INSTRUCTIONS_DISALLOWED = Rule(
    "MultipleInstructionsDisallowed",
    "Multiple instructions of the same type should not be used in the same stage",
    "Multiple {} instructions should not be used in the same stage because only the last one will be used",
)
LEGACY_KEY_VALUE_FORMAT = Rule(
    "LegacyKeyValueFormat",
    "Legacy key/value format with whitespace separator should not be used",
    '"{0} key=value" should be used instead of legacy "{0} key value" format',
)
INVALID_BASE_IMAGE_PLATFORM = Rule(
    "InvalidBaseImagePlatform",
    "Base image platform does not match expected target platform",
    'Base image {} was pulled with platform "{}", expected "{}" for current build',
    documented=False,
)
REDUNDANT_TARGET_PLATFORM = Rule(
    "RedundantTargetPlatform",
    "Setting platform to predefined $TARGETPLATFORM in FROM is redundant as this is the default behavior",
    "Setting platform to predefined {} in FROM is redundant as this is the default behavior",
)
SECRETS_USED_IN_ARG_OR_ENV = Rule(
    "SecretsUsedInArgOrEnv",
    "Sensitive data should not be used in the ARG or ENV commands",
    "Do not use ARG or ENV instructions for sensitive data ({} {})",
)
INVALID_DEFAULT_ARG_IN_FROM = Rule(
    "InvalidDefaultArgInFrom",
    "Default value for global ARG results in an empty or invalid base image name",
    "Default value for ARG {} results in empty or invalid base image name",
)
FROM_PLATFORM_FLAG_CONST_DISALLOWED = Rule(
    "FromPlatformFlagConstDisallowed",
    "FROM --platform flag should not use a constant value",
    'FROM --platform flag should not use constant value "{}"',
)
COPY_IGNORED_FILE = Rule(
    "CopyIgnoredFile",
    "Attempting to Copy file that is excluded by .dockerignore",
    "Attempting to {} file {} that is excluded by .dockerignore",
)
INVALID_DEFINITION_DESCRIPTION = Rule(
    "InvalidDefinitionDescription",
    "Comment for build stage or argument should follow the format: `# <arg/stage name> <description>`. "
    "If this is not intended to be a description comment, add an empty line or comment between the instruction "
    "and the comment.",
    "Comment for {} should follow the format: `# {} <description>`",
    experimental=True,
)
EXPOSE_PROTO_CASING = Rule(
    "ExposeProtoCasing",
    "Protocol in EXPOSE instruction should be lowercase",
    "Defined protocol '{}' in EXPOSE instruction should be lowercase",
)
EXPOSE_INVALID_FORMAT = Rule(
    "ExposeInvalidFormat",
    "IP address and host-port mapping should not be used in EXPOSE instruction. "
    "This will become an error in a future release",
    "EXPOSE instruction should not define an IP address or host-port mapping, found '{}'",
)
NEARLY_DECLARED_IMAGE = Rule(
    "NearlyDeclaredImage",
    "A reference that just misses the tag of a declared image is pulled, not built",
    "{} is pulled: it is not the tag {} of the image {}, declared at {}",
    documented=False,
    is_warning_only=True,
)
INCLUDE_OUTSIDE_FOLDER = Rule(
    "IncludeOutsideFolder",
    "An included path should stay within the folders that a plain build sends",
    "{} is outside {}, so plain `docker buildx bake` and `docker build -f` cannot read it. {}",
    documented=False,
    is_warning_only=True,
)


def near_misses(findings: Iterable[Finding]) -> list[Notice]:
    """The findings of `NearlyDeclaredImage`, for a tool that shows no others."""
    own = (each for each in findings if each.rule is NEARLY_DECLARED_IMAGE)
    return [Notice(f"{each.message} ({each.rule.name})", each.place) for each in own]
