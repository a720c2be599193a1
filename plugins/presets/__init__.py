"""The surveys that `init` knows. Each is a file in surveys/."""

from pathlib import Path

from photzplug import Preset, hookimpl


@hookimpl
def photzplug_presets() -> list[type[Preset]]:
    return [Preset.from_file(path) for path in Path(__file__).parent.glob("surveys/*.toml")]
