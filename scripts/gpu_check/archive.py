"""Packs what the checks recorded, so that one run on a card leaves samples."""

import zipfile
import zlib
from pathlib import Path

from .whole_file import MARK, refuse_another_kind, whole_file

LIMIT = 16 << 20
ROOM_FOR_A_NAME = 1024


def packed_size(file: Path) -> int:
    """Gives up at the limit, so that a huge trace takes no time."""
    packer, size = zlib.compressobj(), ROOM_FOR_A_NAME
    with file.open("rb") as source:
        while size < LIMIT and (piece := source.read(1 << 20)):
            size += len(packer.compress(piece))
    return size + len(packer.flush())


class Archive:
    def __init__(self, findings: Path, folder: Path) -> None:
        self.path = findings.with_name(f"{findings.stem}-traces.zip")
        refuse_another_kind(self.path)
        self.left_out: list[str] = []
        self._findings = findings
        self._folder = folder
        self._sizes: dict[Path, int] = {}

    def rewrite(self) -> None:
        """The smallest traces go first, so that one long job cannot crowd out the rest."""
        for trace in self._folder.glob("traces-*/**/*.vramtrace"):
            self._sizes[trace] = self._sizes.get(trace) or packed_size(trace)
        room, self.left_out = LIMIT - packed_size(self._findings), []
        with whole_file(self.path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.comment = MARK
            archive.write(self._findings, self._findings.name)
            for file in sorted(self._folder.glob("figures/*")):
                room -= packed_size(file)
                archive.write(file, file.relative_to(self._folder))
            for trace, size in sorted(self._sizes.items(), key=lambda item: item[1]):
                name = str(trace.relative_to(self._folder)).removeprefix("traces-")
                room -= size
                if room > 0:
                    archive.write(trace, name)
                else:
                    self.left_out.append(name)
