"""Reads an exported OCI layout."""

import json


def blob(layout, digest):
    return json.loads((layout / "blobs" / digest.replace(":", "/")).read_bytes())


def top_digest(layout):
    return json.loads((layout / "index.json").read_text())["manifests"][0]["digest"]


def manifests(layout):
    top = blob(layout, top_digest(layout))
    return [blob(layout, each["digest"]) for each in top["manifests"]] if "manifests" in top else [top]


def predicates(layout, kind):
    """Those of the attestations whose type has `kind` in it."""
    layers = (layer for manifest in manifests(layout) for layer in manifest["layers"])
    statements = (blob(layout, layer["digest"]) for layer in layers if "in-toto" in layer["mediaType"])
    return [statement["predicate"] for statement in statements if kind in statement["predicateType"]]


def materials(layout):
    provenances = predicates(layout, "slsa")
    return sorted(each["uri"] for one in provenances for each in one["buildDefinition"]["resolvedDependencies"])
