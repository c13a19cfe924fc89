"""The lint rules that need nothing but one file's text."""

from collections.abc import Iterator

from multidf.compiler.lint import rules
from multidf.compiler.syntax.instructions import Arg, From, Instruction, ParsedStage
from multidf.compiler.syntax.scanner import Statement


def of_statement(statement: Statement) -> Iterator[rules.Finding]:
    keyword, arguments = statement.line.keyword, statement.line.arguments
    place, comments = statement.place, statement.comments
    if keyword.upper() == "MAINTAINER":
        yield rules.MAINTAINER_DEPRECATED.at(place, comments=comments)
    if keyword.upper() == "FROM" and len(arguments) >= 3:
        joiner, name = arguments[1:3]
        if len(arguments) == 3 and name != name.lower():
            yield rules.STAGE_NAME_CASING.at(place, name, comments=comments)
        if joiner != {"from": joiner.lower(), "FROM": joiner.upper()}.get(keyword, joiner):
            yield rules.FROM_AS_CASING.at(place, joiner, keyword, comments=comments)


def of_description(instruction: Instruction) -> Iterator[rules.Finding]:
    command, comments = instruction.command, instruction.comments
    if isinstance(command, From):
        names = [command.name] if command.name else []
    else:
        names = [name for name, _ in command.pairs] if isinstance(command, Arg) else []
    if names and comments and comments[-1].partition(" ")[0] not in names:
        example = names[0] if len(names) == 1 else "<arg_key>"
        yield rules.INVALID_DEFINITION_DESCRIPTION.at(instruction.place, instruction.kind, example, comments=comments)


def of_stages(stages: tuple[ParsedStage, ...]) -> Iterator[rules.Finding]:
    seen = set()
    for head, opening, _ in stages:
        if head.name in ("context", "scratch"):
            yield rules.RESERVED_STAGE_NAME.at(opening.place, head.name)
        if head.name and head.name in seen:
            yield rules.DUPLICATE_STAGE_NAME.at(opening.place, head.name)
        seen.add(head.name)
    instructions = [instruction for stage in stages for instruction in (stage.opening, *stage.body)]
    lower_case = sum(each.keyword.islower() - each.keyword.isupper() for each in instructions) > 0
    for each in instructions:
        if not (each.keyword.islower() if lower_case else each.keyword.isupper()):
            yield rules.CONSISTENT_INSTRUCTION_CASING.at(
                each.place, each.keyword, "lowercase" if lower_case else "uppercase"
            )
