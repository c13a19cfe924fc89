"""Guesses the tags of a tree's images from the references that its other files would pull."""

import re
from collections.abc import Mapping, Sequence

from multidf.base.gocompat import paths
from multidf.base.oci.reference import Reference
from multidf.tools.init.entry import Said, listed
from multidf.tools.init.survey import Pull

_STEMS = ("dockerfile", "containerfile")
# Docker's official images that a folder is often named after.
_OFFICIAL = """
adminer almalinux alpine amazoncorretto amazonlinux archlinux bash buildpack-deps busybox caddy cassandra centos
clickhouse clojure composer consul couchbase couchdb dart debian docker drupal eclipse-mosquitto eclipse-temurin
elasticsearch elixir erlang fedora flink fluentd gcc ghost golang gradle groovy haproxy haskell httpd influxdb java
jenkins jetty joomla jruby julia kibana kong logstash mariadb matomo maven mediawiki memcached mongo mono mysql nats
neo4j nextcloud nginx node odoo openjdk oraclelinux percona perl php phpmyadmin postgres pypy python r-base rabbitmq
redis redmine registry rockylinux ros ruby rust solr sonarqube spark swift telegraf tomcat traefik ubuntu varnish
vault wordpress zookeeper
"""
_TAGS_OF_ONES_OWN = ("latest", "local", "dev")


def variant(path: str) -> str:
    """The `dev` of Dockerfile.dev or dev.Dockerfile."""
    return ".".join(part for part in paths.base(path).split(".") if part.lower() not in _STEMS)


def guess(
    pulls: Mapping[str, Sequence[Pull]], names: Mapping[str, str], root_name: str, said: Said
) -> dict[str, list[str]]:
    """The mappings are by the path of a Dockerfile."""
    uses: dict[Reference, list[Pull]] = {}
    for pull in (pull for each in pulls.values() for pull in each):
        # A reference with a digest never links.
        if not pull.reference.digest:
            uses.setdefault(pull.reference, []).append(pull)
    matcher = _Matcher(pulls, root_name)
    candidates: dict[str, list[list[Pull]]] = {}
    for pulled, its_uses in uses.items():
        first = its_uses[0]
        makers = sorted(matcher.makers(pulled), key=lambda path: ("." in paths.base(path), path.count("/")))
        if makers and _is_official(pulled) and not matcher.is_named_after_root(pulled):
            advice = f"If {names[makers[0]]} is meant, add -t {first.written} to its line"
            said.guesses.append(f"{first.written}, at {first.place}, is not taken: it is an official image. {advice}")
        elif makers:
            candidates.setdefault(makers[0], []).append(its_uses)
            if makers[1:]:
                said.warnings.append(f"{first.written} could also mean {listed([names[path] for path in makers[1:]])}")
    return {path: _most_used(names[path], candidates[path], said) for path in pulls if path in candidates}


class _Matcher:
    """Finds the files whose paths spell a reference, ignoring case, `-` and `_`."""

    def __init__(self, pulls: Mapping[str, Sequence[Pull]], root_name: str) -> None:
        self._pulled = {path: [pull.reference for pull in each] for path, each in pulls.items()}
        self._root_name = root_name
        # By the last word of the path, and by its last two or more words joined.
        self._by_word: dict[str, list[str]] = {}
        self._by_words: dict[str, list[str]] = {}
        folders = [paths.folder(path) for path in pulls]
        for path, folder in zip(pulls, folders, strict=True):
            words = [root_name] if folder == "." else folder.split("/")
            own = variant(path)
            single = [own, words[-1] + own] if own else []
            if not own or folders.count(folder) == 1:
                single.append(words[-1])
            for word in dict.fromkeys(map(_folded, single)):
                self._by_word.setdefault(word, []).append(path)
            words += filter(None, [own])
            for start in range(len(words) - 1):
                self._by_words.setdefault(_folded("".join(words[start:])), []).append(path)
        # The repositories whose tags spell folders here, as `deps:bookworm-curl` does bookworm/curl.
        pulled = (each for references in self._pulled.values() for each in references)
        self._tagged_by_folder = {each.name for each in pulled if _folded(each.tag) in self._by_words}

    def is_named_after_root(self, pulled: Reference) -> bool:
        """As in the repository of an official image, whose folders are its tags."""
        return _folded(paths.base(pulled.path)) == _folded(self._root_name) and pulled.name in self._tagged_by_folder

    def makers(self, pulled: Reference) -> list[str]:
        name, tag = _folded(paths.base(pulled.path)), _folded(pulled.tag)
        by_tag = self._by_words.get(name + tag) or self._by_words.get(tag)
        if not by_tag and pulled.name in self._tagged_by_folder:
            by_tag = self._by_word.get(tag)
        if by_tag:
            return [path for path in by_tag if pulled not in self._pulled[path]]
        # postgres/Dockerfile with `FROM postgres` builds on that image, and does not make it.
        by_name = self._by_word.get(name, [])
        return [path for path in by_name if all(each.name != pulled.name for each in self._pulled[path])]


def _folded(word: str) -> str:
    return re.sub(r"[-_]", "", word).lower()


def _is_official(pulled: Reference) -> bool:
    return pulled.name.removeprefix("docker.io/library/") in _OFFICIAL.split() and pulled.tag not in _TAGS_OF_ONES_OWN


def _most_used(name: str, candidates: Sequence[Sequence[Pull]], said: Said) -> list[str]:
    """A rarer spelling is most often an old release, which someone pinned on purpose."""
    most = max(map(len, candidates))
    tags = []
    for first, *others in candidates:
        where = f"{first.place} and {len(others)} more" if others else str(first.place)
        if len(others) + 1 == most:
            tags.append(first.written)
            said.guesses.append(f"{name}: the tag is {first.written}, as used at {where}")
        else:
            said.guesses.append(f"{name}: {first.written}, at {where}, is another image. If not, add it with -t")
    return tags
