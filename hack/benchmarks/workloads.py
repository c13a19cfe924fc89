"""Generated builds. The same arguments always give the same files."""

import hashlib
import random
from typing import NamedTuple

TARGET = "final"


class Workload(NamedTuple):
    # In an order in which they can be joined into one Dockerfile.
    files: dict[str, str]
    # What /result must hold.
    result: str

    def joined(self) -> str:
        return "".join(self.files.values())


def crates(count: int, size: int, mounts: int = 24, seed: object = 0) -> Workload:
    """A stage per compiled crate: one RUN, padded with random hex, that mounts up to `mounts` earlier crates.

    Each writes a checksum of its own number and its dependencies' checksums, so the result proves that all ran.
    """
    rng, files, sums = random.Random(str(seed)), {}, list[str]()
    for number in range(count):
        # Every crate is used by a later one, without making the graph as deep as it is large.
        users = {number - 1} if number % 10 else set(range(max(number - 10, 0), number))
        others = rng.sample(range(number - number % 10), min(mounts, number - number % 10))
        used = sorted([*(users - {-1}), *(each for each in others if each not in users)][:mounts])
        text = f"FROM busybox AS crate-{number:05}\nWORKDIR /work\nRUN \\\n"
        text += "".join(f"  --mount=from=crate-{each:05},source=/out,target=/deps/{each:05} \\\n" for each in used)
        text += f"  mkdir /out && (echo {number}; cat /deps/*/sum 2>/dev/null) | md5sum > /out/sum"
        padding = rng.randbytes(max(size // count - len(text), 0) // 2).hex()
        text += "".join(f" \\\n  && : {padding[start : start + 1000]}" for start in range(0, len(padding), 1000))
        files[f"crate-{number:05}.Dockerfile"] = text + "\n"
        sums.append(
            hashlib.md5("".join([f"{number}\n", *(sums[each] for each in used)]).encode()).hexdigest() + "  -\n"
        )
    files["final.Dockerfile"] = f"FROM scratch AS {TARGET}\nCOPY --from=crate-{count - 1:05} /out/sum /result\n"
    return Workload(files, sums[-1])


def chain(count: int, seed: object = 0) -> Workload:
    """`count` files, each a stage on the one before. Every hundredth adds its number to a file."""
    files, base = {}, "busybox"
    for number in range(count - 1):
        step = f"RUN : {seed} && echo $N >> /result\n" if number % 100 == 99 else ""
        files[f"{number // 100}/{number}.Dockerfile"] = f"FROM {base} AS link-{number}\nENV N={number}\n{step}"
        base = f"link-{number}"
    files["final.Dockerfile"] = f"FROM scratch AS {TARGET}\nCOPY --from={base} /result /\n"
    return Workload(files, "".join(f"{number}\n" for number in range(99, count - 1, 100)))
