"""The build record, which is a stored format. docs/records.md has these very values."""

import hashlib
import json
from pathlib import Path

import pytest

from multidf.tools.publish.record import Record, RecordTag, key_of, read
from multidf.tools.registry.manifests import Manifest

A, B, C = (f"sha256:{digit * 64}" for digit in "abc")
TAG = "mdfr-1798761600000-2a0d5e56-ffffffffffffffff-aaaaaaaaaaaaaaaa-rebuild"
FIELDS = (
    f'{{"digest":"{A}","fingerprint":"{"f" * 64}","manifests":{{"{B}":"linux/amd64"}},'
    f'"uncached":1798761600,"uses":{{"base":"{C}"}},"version":1}}'
)
BLOB = {
    "digest": "sha256:44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a",
    "mediaType": "application/vnd.multi-df.record.v1+json",
    "size": 2,
}
RECORD = Record("f" * 64, A, {B: "linux/amd64"}, {"base": C}, 1798761600, 1798761600000, "2a0d5e56", True, BLOB)


def stored(fields):
    document = {
        "schemaVersion": 2,
        "mediaType": "application/vnd.oci.image.manifest.v1+json",
        "config": BLOB,
        "layers": [BLOB],
    }
    return Manifest.of(document | {"annotations": {"multi-df.record": fields}})


def test_the_stored_format_never_changes():
    assert key_of("web") == hashlib.sha256(b'["web"]').hexdigest()[:8] == "2a0d5e56"
    assert key_of("web", ["linux/arm64"]) == hashlib.sha256(b'["web","linux/arm64"]').hexdigest()[:8]
    assert str(RECORD.tag) == TAG and RECORD._replace(inputs=None).with_inputs(b"{}").manifest() == stored(FIELDS)
    assert read(RecordTag.parse(TAG), stored(FIELDS)) == RECORD
    assert TAG in (Path(__file__).parents[2] / "docs/records.md").read_text()


def test_a_further_field_is_passed_over():
    assert read(RECORD.tag, stored(json.dumps(json.loads(FIELDS) | {"later": 1}))) == RECORD


@pytest.mark.parametrize(
    "change",
    [
        {"version": 2},
        {"digest": B},
        {"digest": "sha256:aaaaaaaaaaaaaaaa/../x"},
        {"fingerprint": None},
        {"manifests": []},
        {"manifests": {B: 1}},
        {"uses": [C]},
        {"uses": {"base": 1}},
        {"uncached": "yesterday"},
        {"padding": " " * (1 << 20)},
    ],
)
def test_a_record_that_is_wrong_is_not_read(change):
    assert read(RECORD.tag, stored(json.dumps(json.loads(FIELDS) | change))) is None


@pytest.mark.parametrize("text", ["", "[]", "null", FIELDS[:-1], "[" * 100_000, 5])
def test_nor_is_one_that_is_damaged(text):
    assert read(RECORD.tag, stored(text)) is None
