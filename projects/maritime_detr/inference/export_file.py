"""An export: one ONNX file, whose metadata says all that is needed to run it."""

import base64
import hashlib
import json
import os
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from ..core.errors import InputError
from ..core.model_files import fails_checksum
from ..labels.people import people_among
from .card import ModelCard
from .engines import ENGINES, Network, engines_for, hardware_of, load_network
from .pipeline import Pipeline
from .windows import BLOCK

FORMAT_VERSION = 2
PRECISIONS = ("fp32", "bf16", "fp16", "int8")
_KEY, _SCOUT_KEY = "maritime_detr", "maritime_detr.scout"
_TRIAL_HW = (3 * BLOCK, 3 * BLOCK)
_METADATA_FIELD = 14  # of ModelProto
_BLANK = "0" * 64  # stands for the checksum in the bytes that it is taken of
_INPUT = "images: (batch, height, width, 3) uint8 RGB; the graph normalises it"


def _fields(message: bytes, number: int) -> list[bytes]:
    fields: Any = UnknownFieldSet(Empty.FromString(message))
    return [each.data for each in fields if each.field_number == number]


def _properties(model: bytes) -> dict[str, bytes]:
    """Returns an ONNX model's metadata, without the half second that importing onnx takes."""
    entries = _fields(model, _METADATA_FIELD)
    return {b"".join(_fields(each, 1)).decode(): b"".join(_fields(each, 2)) for each in entries}


def _swap_checksum(model: bytes, old: str, new: str) -> bytes:
    return model.replace(f'"checksum": "{old}"'.encode(), f'"checksum": "{new}"'.encode())


@dataclass(frozen=True)
class Export:
    """The content of the file.

    Attributes:
        graph: The detector as ONNX, or its file, from which an engine loads it in less memory.
        scout: A full-resolution model's scout, as ONNX.
        checks: For each engine that it may run on, how it compared there with its checkpoint
            and, in a reduced precision, its `speed` beside fp32.
    """

    card: ModelCard
    precision: str
    graph: bytes | Path
    scout: bytes | None = None
    checks: dict[str, Any] = field(default_factory=dict)

    def model(self) -> Any:
        """Returns the detector's graph as an ONNX `ModelProto`."""
        import onnx

        graph = self.graph
        return onnx.load_from_string(graph.read_bytes() if isinstance(graph, Path) else graph)

    def to_bytes(self) -> bytes:
        """Returns the file, whose checksum covers all its other bytes."""
        metadata = {
            "format_version": FORMAT_VERSION,
            **replace(self.card, checksum=_BLANK).to_dict(),
            "input": _INPUT,
            "resize": "bilinear, to exactly size_hw" if self.card.size_hw else "as the search says",
            "precision": self.precision,
            "checks": self.checks,
        }
        properties = {_KEY: json.dumps(metadata)}
        if self.scout:
            properties[_SCOUT_KEY] = base64.b64encode(self.scout).decode()
        model = self.model()
        del model.metadata_props[:]
        for key, value in properties.items():
            model.metadata_props.add(key=key, value=value)
        blank = model.SerializeToString()
        return _swap_checksum(blank, _BLANK, hashlib.sha256(blank).hexdigest())

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "Export":
        """Opens a file. It holds data and standard operators, so nothing in it is executed."""
        try:
            graph = Path(path)
            properties = _properties(content := graph.read_bytes())
            if _KEY not in properties:
                raise InputError(f"{path} is cut short, or is not from maritime-detr export")
            metadata = json.loads(properties[_KEY])
            if (version := metadata["format_version"]) > FORMAT_VERSION:
                raise InputError(f"{path} has export format {version}; upgrade maritime-detr")
            if version == 1:  # it has the classes, the input size and the search
                metadata |= {"name": graph.stem, "people": people_among(metadata["classes"])}
            else:
                blank = _swap_checksum(content, metadata["checksum"], _BLANK)
                if metadata["checksum"] != hashlib.sha256(blank).hexdigest():
                    raise fails_checksum(path)
            card = ModelCard.from_dict(metadata)
            scout = base64.b64decode(properties.get(_SCOUT_KEY, b"")) or None
            return cls(card, metadata["precision"], graph, scout, metadata["checks"])
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from error
        except InputError:
            raise
        except (DecodeError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path} is damaged or cut short, or is not an ONNX file") from error

    def _fastest_first(self, device: str | None) -> list[str]:
        """Returns the engines that passed, by `export`'s timing if it was on such hardware."""
        # Untimed, OpenVINO is the faster on fixed shapes and in reduced precisions.
        varies = self.card.search and self.precision == "fp32"
        passed = [name for name in (ENGINES[::-1] if varies else ENGINES) if name in self.checks]
        speeds = {name: self.checks[name].get("speed", {}) for name in passed}
        if all(speed.get("hardware") == hardware_of(device) for speed in speeds.values()):
            passed.sort(key=lambda name: speeds[name]["ms"])
        return passed

    def choose_engine(self, wanted: str | None, device: str | None) -> str:
        """Returns the wanted engine, or else the fastest installed, of those that passed."""
        if wanted not in (None, *ENGINES):
            raise InputError(f"engine is {' or '.join(ENGINES)}, not {wanted!r}")
        allowed = self._fastest_first(device)
        wanted = wanted or (None if len(able := engines_for(device)) > 1 else able[0])
        if wanted and wanted not in allowed:
            raise InputError(
                f"this {self.precision} export passed its check on {' and '.join(allowed)} only, "
                f"not on {wanted}"
            )
        return wanted or next(filter(find_spec, allowed), allowed[0])

    def network(self, engine: str, device: str = "cpu") -> Network:
        """Compiles the detector: for any shape if it searches, as windows have too many."""
        size_hw = self.card.size_hw
        fixed = device == "cpu" and bool(size_hw)
        return load_network(self.graph, engine, device, self.precision, fixed, size_hw or _TRIAL_HW)

    def scout_network(self, engine: str, device: str = "cpu") -> Network | None:
        """Compiles the scout, if there is one. It stays in fp32, as it was calibrated."""
        if self.scout is None:
            return None
        return load_network(self.scout, engine, device, "fp32", device == "cpu", _TRIAL_HW)

    def open(
        self,
        engine: str,
        device: str | None = None,
        mode: str | None = None,
        scale: float | None = None,
    ) -> Pipeline:
        """Returns a pipeline that is ready to run. `mode` and `scale` are as for `Pipeline`."""
        device = (device or "cpu").lower()
        networks = self.network(engine, device), self.scout_network(engine, device)
        return Pipeline(self.card, *networks, device == "cpu", mode, scale)
