"""Cuts a Dockerfile into one file per stage."""

import random
import re

from multidf.compiler.syntax.parser import parse


def cut(text, seed=0):
    """The files, under shuffled names, and the target. None if a cut would change what the text means."""
    file = parse("Dockerfile", text.encode(errors="surrogateescape"))
    names = [stage.head.name for stage in file.stages]
    if file.error or not names or not all(names) or len(set(names)) < len(names) or "scratch" in names:
        return None
    lines = text.removeprefix("\ufeff").split("\n")
    ends = [file.args[-1].place.last if file.args else file.stages[0].opening.place.first - 1]
    ends += [(stage.body[-1] if stage.body else stage.opening).place.last for stage in file.stages]
    pieces = ["\n".join(lines[start:end]) + "\n" for start, end in zip([0, *ends], ends, strict=False)]
    for number, stage in enumerate(file.stages):
        written = " ".join(instruction.text for instruction in stage.body)
        used = {stage.head.base, *re.findall(r"from=([\w.+-]+)", re.sub(r"[\"'\\`]", "", written).lower())}
        if used & set(names[number + 1 :]) or any(name.strip("+-").isdigit() for name in used):
            return None
    header = "# escape=`\n" if file.escape == "`" else ""
    pieces[1:] = [header + piece for piece in pieces[1:]]
    random.Random(seed).shuffle(pieces)
    return {f"{number:02}.Dockerfile": piece for number, piece in enumerate(pieces)}, names[-1]
