"""A unit is a program together with what it is built from: its build-args, its context, and the images it may use."""

from collections.abc import Mapping
from typing import NamedTuple

from multidf.compiler.link.catalogue import Catalogue
from multidf.compiler.link.images import Images
from multidf.compiler.program.model import Folder, Program
from multidf.compiler.program.spec import ImageSpec
from multidf.compiler.request.contexts import Declares, NamedContext
from multidf.compiler.request.options import Options


class Unit(NamedTuple):
    catalogue: Catalogue
    options: Options
    images: Images
    # Both are None for the main program, whose context is the whole build context.
    image: ImageSpec | None = None
    folder: Folder | None = None

    @property
    def program(self) -> Program:
        return self.catalogue.program

    @property
    def name(self) -> str:
        return self.image.name if self.image else ""

    @property
    def contexts(self) -> Mapping[str, NamedContext]:
        """What its image's line names, and the libraries. Unlike such a context, a library never replaces a stage."""
        own = self.image.contexts if self.image else {}
        if not self.program.libraries:
            return own
        libraries = {
            name: NamedContext(name, name, url.value, unpacks=True)
            for name, url in self.program.libraries.items()
            if name not in self.catalogue.by_name
        }
        return {**libraries, **own}

    def tagged(self, full_name: str) -> NamedContext | None:
        """The declared image with this tag. A name with a digest equals no tag, and an image never links to itself."""
        image = self.images.by_tag.get(full_name)
        if image is None or image.name == self.name:
            return None
        return NamedContext(full_name, full_name, image.name, Declares.IMAGE, platforms=image.platforms)
