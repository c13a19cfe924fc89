import subprocess
from pathlib import Path

REPO = Path(__file__).resolve().parents[2]


def test_the_message_classes_match_the_protos(tmp_path):
    subprocess.run([REPO / "hack/generate", tmp_path], check=True)
    generated = sorted((tmp_path / "multidf/base/pb").iterdir())
    assert len(generated) == 4
    for path in generated:
        assert path.read_text() == (REPO / "frontend/multidf/base/pb" / path.name).read_text(), "run hack/generate"
