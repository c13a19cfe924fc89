"""Bake targets that all build through the entry file. No image's Dockerfile is read, and no edge is named."""

import csv
import io
from collections.abc import Sequence

from multidf.files import globs
from multidf.link.catalogue import Catalogue
from multidf.link.targets import Selected
from multidf.tools.bake import document as bake_file
from multidf.tools.bake.document import Names, Request, Target

FRONTEND = "myorg/multi-df"


def targets(request: Request, wanted: Sequence[Selected]) -> tuple[dict[str, Target], list[str]]:
    compiler = request.compiler
    spelled = [_as_target(compiler.catalogue, each) for each in wanted]
    # MULTIDF_SHARE would take a path with brackets for a glob, so such a target has a transfer of its own.
    arguments = {"MULTIDF_SHARE": _csv([name for name in spelled if name and globs.is_literal(name)])}
    if not compiler.program.files[0].parsed.syntax:
        arguments["BUILDKIT_SYNTAX"] = FRONTEND
    names = Names(compiler)
    by_name: dict[str, Target] = {
        names.new(selected): {
            "context": bake_file.folder(request.context),
            "dockerfile": request.entry_in_context,
            "target": target,
            "tags": bake_file.tags(compiler, selected),
            "args": arguments | compiler.options.build_args,
            "platforms": list(map(str, compiler.options.platforms)),
        }
        for selected, target in zip(wanted, spelled, strict=True)
    }
    return by_name, list(by_name)


def _as_target(catalogue: Catalogue, selected: Selected) -> str:
    if not selected.image:
        return selected.target
    # A stage of the same name would win over the bare name.
    needs_colon = selected.target or selected.image.lower() in catalogue.by_name
    return f"{selected.image}:{selected.target}" if needs_colon else selected.image


def _csv(fields: Sequence[str]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(fields)
    return line.getvalue().removesuffix("\r\n")
