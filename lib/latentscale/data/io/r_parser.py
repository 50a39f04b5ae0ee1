"""rdata's parser, taught to get past what fitted models hold. Delete this when rdata can."""

from pathlib import Path
from typing import Any
from unittest.mock import patch

from rdata.parser import RData, RObject, _xdr, parse_file
from rdata.parser._parser import BYTECODE_SPECIAL_SET, parse_r_object_info

_IN_BYTECODE = {kind.value for kind in BYTECODE_SPECIAL_SET}
_RAW, _BASE_NAMESPACE, _UNBOUND, _NULL = 24, 250, 252, 254  # R's codes for kinds of object


class _Parser(_xdr.ParserXDR):
    def parse_R_object(
        self, reference_list: Any = None, bytecode_rep_list: Any = None, info_int: int | None = None
    ) -> RObject:
        if info_int in _IN_BYTECODE:
            return super().parse_R_object(reference_list, bytecode_rep_list, info_int)
        kind = (flags := self.file.read(4))[-1]
        if kind not in (_RAW, _BASE_NAMESPACE, _UNBOUND):
            self.file.seek(-4, 1)
            return super().parse_R_object(reference_list)  # no part of any bytecode around it
        if kind == _RAW:
            self.file.read(self.parse_int())
            if parse_r_object_info(int.from_bytes(flags)).attributes:
                self.parse_R_object(reference_list)
        return RObject(parse_r_object_info(_NULL), None, None)


def parse(file: Path) -> RData:
    """The tree of a file's objects, with NULL for those that no data frame needs."""
    with patch.object(_xdr, "ParserXDR", _Parser):
        return parse_file(file, extension=file.suffix.lower())
