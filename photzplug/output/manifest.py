"""What a run rests on. An interrupted run is resumed only if none of it has changed."""

from __future__ import annotations

import hashlib
import json
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from photzplug.config.sections import Output
from photzplug.inputs.joined_catalog import Partition
from photzplug.model import saving
from photzplug.model.encoding import encode
from photzplug.model.model import Model
from photzplug.plugin_host import options
from photzplug.plugin_host.registry import registry
from photzplug.storage.stamps import stamps


def describe_run(
    output: Output, partitions: Sequence[Partition], chunk_rows: int | None
) -> dict[str, Any]:
    """Each key completes the sentence "it cannot be resumed because the ... changed"."""
    return {
        "version of photzplug": saving.package_versions()["photzplug"],
        "choice of outputs": options.dump(output),
        "plugin file": stamps(registry.files),
        "chunk size": chunk_rows,
        "input": [_identify(partition) for partition in partitions],
    }


def model_digest(model: Model) -> str:
    arrays: list[np.ndarray] = []
    digest = hashlib.sha256(json.dumps(encode(model, arrays)).encode())
    for array in arrays:
        digest.update(array.tobytes())
    return digest.hexdigest()


def _identify(partition: Partition) -> Any:
    """What is in memory cannot be compared with an earlier run's, so it never matches one."""

    def name(source: Any) -> str | None:
        if isinstance(source, Path):
            return str(source.absolute())
        return None if source is None else uuid.uuid4().hex

    members = {
        member: [[name(entry.source), entry.to_dict()] for entry in candidates]
        for member, candidates in partition.external.items()
    }
    return [name(partition.catalog), members]
