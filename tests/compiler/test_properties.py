"""What must hold for any set of files. MULTIDF_TEST_EXAMPLES runs more examples than the quick default."""

import os
from collections import Counter

from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

from multidf.base.diagnostics.errors import BuildError
from tests.support.programs import FILE_COUNT, programs

EXAMPLES = int(os.environ.get("MULTIDF_TEST_EXAMPLES", "60"))
QUICK = settings(max_examples=EXAMPLES, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow])
ANY_PROGRAM = st.one_of(programs(), programs(duplicates=True))


@seed(1)
@QUICK
@given(ANY_PROGRAM, st.permutations(["x/Dockerfile", "m.Dockerfile", "Z"]))
def test_renaming_and_reordering_files_changes_nothing(program, names):
    assert program.result(program.files(names)) == program.result()


@seed(1)
@QUICK
@given(programs(uniform=True))
def test_moving_stages_to_other_files_changes_nothing(program):
    together = program._replace(stages=[stage._replace(file=0) for stage in program.stages], heads=program.heads[:1])
    expected = together.result()
    assert expected and program.result() == expected


@seed(1)
@QUICK
@given(programs(uniform=True), st.data())
def test_a_twin_in_any_other_file_changes_nothing(program, data):
    chosen = data.draw(st.lists(st.sampled_from(program.stages), min_size=1, unique=True))
    twins = [each._replace(file=(each.file + data.draw(st.integers(1, 2))) % FILE_COUNT) for each in chosen]
    assert program._replace(stages=(*program.stages, *twins)).result() == program.result()


@seed(1)
@QUICK
@given(programs(), st.integers(0, FILE_COUNT - 1), st.sampled_from(["abcd", "bcda"]))
def test_a_copy_of_a_whole_file_changes_nothing(program, number, names):
    twins = [stage._replace(file=FILE_COUNT) for stage in program.stages if stage.file == number]
    doubled = program._replace(stages=(*program.stages, *twins), heads=(*program.heads, program.heads[number]))
    assert doubled.result(doubled.files(names)) == program.result()


def test_the_assembled_file_compiles_to_the_same_ops():
    outcomes = Counter()

    @seed(1)
    @QUICK
    @given(ANY_PROGRAM)
    def check(program):
        if not program.result():
            return
        try:
            text = program.compiled().assembled()
        except BuildError as refusal:
            assert refusal.places and "cannot be expressed in one Dockerfile" in refusal.message
            outcomes["refused"] += 1
            return
        outcomes["assembled"] += 1
        files = {"f": text, ".dockerignore": program.files()[".dockerignore"]}
        for path, rules in program.files().items():
            if f"It needs a copy of {path} " in text:
                files["f.dockerignore"] = rules
        for platform in {program.opts.get("platform", each) for each in ("", "linux/arm64")}:
            expected = program.result(platform=platform)
            assert not expected or program.result(files, platform=platform) == expected, text

    check()
    assert outcomes["assembled"] > max(3 * outcomes["refused"], EXAMPLES // 3), outcomes
