"""Units, descriptions, UCDs and the flags' meanings, as FITS and Parquet hold them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

from photzplug.contracts import OutputColumn
from photzplug.model.descriptions import FLAG_MEANINGS
from photzplug.storage.names import OUTPUT_FORMAT_VERSION

_FLAGS = {f"FLAG{flag.value}": f"{flag.name}: {text}" for flag, text in FLAG_MEANINGS.items()}
_VOTABLE_TYPES = {
    "bool": "boolean", "int8": "short", "uint8": "unsignedByte", "int16": "short", "uint16": "int",
    "int32": "int", "uint32": "long", "int64": "long", "uint64": "long", "halffloat": "float",
    "float": "float", "double": "double",
}  # fmt: skip


def add_to_header(header: Any, names: Sequence[str], described: Mapping[str, OutputColumn]) -> None:
    """Describe the columns of a FITS table, which has them in the order of `names`."""
    header["LONGSTRN"] = "OGIP 1.0", "long text goes on in CONTINUE cards"
    for place, name in enumerate(names, 1):
        column = described.get(name, OutputColumn(name))
        for key, text in (
            ("TUNIT", column.unit),
            ("TCOMM", column.description),
            ("TUCD", column.ucd),
        ):
            if text:
                header[f"{key}{place}"] = text.encode("unicode_escape").decode()
    header.update(_FLAGS)


def described_schema(schema: Any, described: Mapping[str, OutputColumn]) -> Any:
    """An Arrow schema with each field's metadata, and the same again as VOParquet."""
    import pyarrow as pa

    root = Element("VOTABLE", version="1.4", xmlns="http://www.ivoa.net/xml/VOTable/v1.3")
    table, fields = SubElement(SubElement(root, "RESOURCE"), "TABLE", name="PHOTOZ"), []
    for name, text in _FLAGS.items():
        SubElement(table, "PARAM", name=name, datatype="char", arraysize="*", value=text)
    for field in schema:
        column = described.get(field.name, OutputColumn(field.name))
        facts = {key: text for key in ("unit", "ucd") if (text := getattr(column, key))}
        attributes = {"name": field.name, **_votable_type(field.type), **facts}
        element = SubElement(table, "FIELD", {k: _printable(v) for k, v in attributes.items()})
        if column.description:
            facts["description"] = column.description
            SubElement(element, "DESCRIPTION").text = _printable(column.description)
        fields.append(field.with_metadata(facts))
    return pa.schema(fields).with_metadata(
        {
            "photzplug_format_version": str(OUTPUT_FORMAT_VERSION),
            **_FLAGS,
            "IVOA.VOTable-Parquet.version": "1.0",
            "IVOA.VOTable-Parquet.content": tostring(root, "utf-8", xml_declaration=True),
        }
    )


def _votable_type(kind: Any) -> dict[str, str]:
    if hasattr(kind, "value_type"):
        return _votable_type(kind.value_type) | {"arraysize": "*"}
    if str(kind) in _VOTABLE_TYPES:
        return {"datatype": _VOTABLE_TYPES[str(kind)]}
    return {"datatype": "unicodeChar", "arraysize": "*"}


def _printable(text: str) -> str:
    """XML has no way to hold control characters."""
    return "".join(letter if letter.isprintable() else " " for letter in text)
