"""`multi-df bake`."""

import argparse

SUMMARY = "Print a bake file for the images of an entry file"
EXAMPLE = "multi-df bake images.Dockerfile > docker-bake.json"


def configure(parser: argparse.ArgumentParser) -> None:
    pass


def run(arguments: argparse.Namespace) -> int:
    return 1
