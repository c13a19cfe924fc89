"""`multi-df init`."""

import argparse

SUMMARY = "Print an entry file that declares the images of a repository"
EXAMPLE = "multi-df init > images.Dockerfile"


def configure(parser: argparse.ArgumentParser) -> None:
    pass


def run(arguments: argparse.Namespace) -> int:
    return 1
