"""The answer to `frontend.lookup`: the digests and configs of images, as the daemon sees them.

The command asks this for a registry that only the builder can reach, as through a mirror.
"""

from multidf.base.diagnostics.errors import BuildError
from multidf.base.oci import platform, reference
from multidf.compiler.facts.needs import ImageFact, ImageNeed
from multidf.compiler.views.report import Inquiry, Report

# Words of the form `REFERENCE,PLATFORM`.
ARGUMENT = "MULTIDF_LOOKUP"


def report(inquiry: Inquiry) -> Report:
    needs = {}
    for word in inquiry.compiler.options.build_args.get(ARGUMENT, "").split():
        name, _, machine = word.partition(",")
        needs[word] = ImageNeed(str(reference.parse(name)), platform.parse(machine), f"[internal] look up {name}")
    knowledge = inquiry.compiler.knowledge
    knowledge.learn(needs.values())
    document = {}
    for word, need in needs.items():
        fact = knowledge.known[need]
        if isinstance(fact, BuildError):
            raise fact
        if not isinstance(fact, ImageFact) or fact.config is None:
            raise BuildError(f"a source policy has made {need.reference} something that is no image")
        document[word] = {"digest": fact.digest, "config": fact.config}
    return Report(lambda: document)
