"""The content of a file argument."""

import base64
import mimetypes
import re
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from gateway.config.settings import need
from gateway.errors import Refusal
from gateway.jsontext import Json

MAX_UPLOAD_BYTES = 256 * 2**20
_MEDIA_TYPE = re.compile(r"[\w.+-]+/[\w.+-]+(;[ -~]*)?", re.ASCII)


class File(Struct, frozen=True):
    content: bytes
    name: str | None = None
    media_type: str | None = None


def read_upload(value: Json, folders: Sequence[str] | None) -> File:
    """A path must be inside one of `folders`, unless that is None. Raises `ValueError` for a bad value."""
    if isinstance(value, str):
        return File(value.encode())
    if not isinstance(value, dict) or len(value.keys() & {"text", "base64", "path"}) != 1:
        raise ValueError("a file needs exactly one of text, base64 and path")
    name = value.get("filename")
    if "text" in value:
        content = value["text"].encode()
    elif "base64" in value:
        try:
            content = base64.b64decode("".join(value["base64"].split()), validate=True)
        except ValueError:
            raise ValueError("base64 is not valid Base64") from None
    else:
        content, name = _read(value["path"], folders), name or Path(value["path"]).name
    media_type = value.get("content_type")
    if media_type and not _MEDIA_TYPE.fullmatch(media_type):
        raise ValueError("content_type must be a media type, such as text/plain")
    return File(content, name, media_type)


def guessed_type(file: File) -> str | None:
    return mimetypes.guess_type(file.name)[0] if file.name else None


def _read(name: str, folders: Sequence[str] | None) -> bytes:
    try:
        if folders is None:
            path = Path(name).expanduser()
        else:
            roots = [Path(need(folder)).resolve() for folder in folders]
            # Links are resolved first, so that none leads out of an allowed folder.
            candidates = [(start / name).resolve() for start in (Path(), *roots)]
            inside = [path for path in candidates if any(map(path.is_relative_to, roots))]
            if not inside:
                raise Refusal(
                    f"{name} is outside upload_folders, so it cannot be read. Send the content itself."
                )
            path = next(filter(Path.is_file, inside), inside[0])
        if not path.is_file():
            raise ValueError(f"there is no file {name}")
        if path.stat().st_size > MAX_UPLOAD_BYTES:
            raise ValueError(f"{name} is over the limit of {MAX_UPLOAD_BYTES // 2**20} MiB")
        return path.read_bytes()
    except (OSError, RuntimeError) as error:
        raise ValueError(f"{name} cannot be read ({error})") from None
