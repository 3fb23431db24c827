"""JSON, YAML, Base64, digests and random text."""

import base64
import hashlib
import hmac
import io
import json
import re
import string
import uuid
from collections.abc import Callable
from typing import Any

from roost.formats.templates.calls import Functions
from roost.formats.templates.context import Context, TemplateError
from roost.formats.templates.values import Struct, from_bytes, to_bytes, weigh

_FOR_HTML = str.maketrans({each: f"\\u{ord(each):04x}" for each in "<>&\u2028\u2029"})
_YAML_STEPS_PER_BYTE = 4
# To a reader of YAML 1.1 too.
_LOOKS_LIKE_NO_TEXT = re.compile(r"(?i)|~|null|y|n|yes|no|on|off|true|false|[-+]?[0-9][0-9_:.]*")


def _plain(value: Any) -> Any:
    """As Go encodes it: a map's keys in order, and a whole number without a point."""
    match value:
        case Struct(text=None):
            return {name: _plain(item) for name, item in value.fields.items()}
        case Struct():
            return value.text
        case dict():
            return {key: _plain(value[key]) for key in sorted(value)}
        case list():
            return list(map(_plain, value))
        case float() if value.is_integer() and abs(value) < 1e21:
            return int(value)
    return str(value) if isinstance(value, str) else value


def _json(indent: int | None, escaped: bool) -> Callable[[Any], str]:
    def encode(value: Any) -> str:
        separators = (",", ": " if indent else ":")
        text = json.dumps(
            _plain(value), ensure_ascii=False, allow_nan=False, indent=indent, separators=separators
        )
        return text.translate(_FOR_HTML) if escaped else text

    return encode


def _parse_json(text: str) -> Any:
    """Every number is a float64, as in Go."""
    try:
        return json.loads(text or "{}", parse_int=float)
    except json.JSONDecodeError as error:
        raise TemplateError(f"the text is not JSON, at its line {error.lineno}") from None


def _to_yaml(context: Context, value: Any) -> str:
    # Few templates need it, and it is slow to import.
    from ruamel.yaml import YAML
    from ruamel.yaml.representer import SafeRepresenter

    class Representer(SafeRepresenter):
        pass

    def represent_text(representer: SafeRepresenter, text: str) -> Any:
        style = "|" if "\n" in text else '"' if _LOOKS_LIKE_NO_TEXT.fullmatch(text) else None
        return representer.represent_scalar("tag:yaml.org,2002:str", text, style=style)

    Representer.add_representer(str, represent_text)
    context.spend(weigh(value))
    yaml, output = YAML(typ="safe", pure=True), io.StringIO()
    yaml.Representer, yaml.default_flow_style = Representer, False
    yaml.dump(_plain(value), output)
    return output.getvalue().removesuffix("\n...\n").strip()


def _parse_yaml(context: Context, text: str) -> Any:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    context.spend(len(text) * _YAML_STEPS_PER_BYTE)
    try:
        value = YAML(typ="safe", pure=True).load(text or "{}")
    except YAMLError:
        raise TemplateError("the text is not YAML") from None
    weigh(value)  # Aliases can make it huge.
    return json.loads(json.dumps(value, default=str))


def _base64_encoder(marks: bytes) -> Callable[[str], str]:
    def encode(text: str) -> str:
        return base64.b64encode(to_bytes(text), marks).decode()

    return encode


def _base64_decoder(marks: bytes) -> Callable[[str], str]:
    def decode(text: str) -> str:
        try:
            unbroken = text.replace("\n", "").replace("\r", "")
            return from_bytes(base64.b64decode(unbroken, marks, validate=True))
        except ValueError:
            raise TemplateError("the text is not Base64") from None

    return decode


def _digest(algorithm: str) -> Callable[[str], str]:
    def digest(text: str) -> str:
        return hashlib.new(algorithm, to_bytes(text), usedforsecurity=False).hexdigest()

    return digest


def _hmac(message: str, key: str) -> str:
    return hmac.new(to_bytes(key), to_bytes(message), "sha256").hexdigest()


def _uuid(context: Context) -> str:
    return str(uuid.UUID(bytes=context.surroundings.randomness().randbytes(16), version=4))


def _random(alphabet: str) -> Callable[[Context, int], str]:
    def draw(context: Context, length: int) -> str:
        context.spend(max(length, 0))
        choose = context.surroundings.randomness().choice
        return "".join(choose(alphabet) for _ in range(length))

    return draw


FUNCTIONS: Functions = {
    "toJSON": _json(None, escaped=True),
    "toJSONPretty": _json(2, escaped=True),
    "toUnescapedJSON": _json(None, escaped=False),
    "toUnescapedJSONPretty": _json(2, escaped=False),
    "parseJSON": _parse_json,
    "toYAML": _to_yaml,
    "parseYAML": _parse_yaml,
    "base64Encode": _base64_encoder(b"+/"),
    "base64Decode": _base64_decoder(b"+/"),
    "base64URLEncode": _base64_encoder(b"-_"),
    "base64URLDecode": _base64_decoder(b"-_"),
    "md5sum": _digest("md5"),
    "sha256Hex": _digest("sha256"),
    "hmacSHA256Hex": _hmac,
    "sprig_toJson": _json(None, escaped=True),
    "sprig_toPrettyJson": _json(2, escaped=True),
    "sprig_toRawJson": _json(None, escaped=False),
    "sprig_fromJson": _parse_json,
    "sprig_b64enc": _base64_encoder(b"+/"),
    "sprig_b64dec": _base64_decoder(b"+/"),
    "sprig_sha1sum": _digest("sha1"),
    "sprig_sha256sum": _digest("sha256"),
    "sprig_sha512sum": _digest("sha512"),
    "sprig_randAlphaNum": _random(string.ascii_letters + string.digits),
    "sprig_randAlpha": _random(string.ascii_letters),
    "sprig_randNumeric": _random(string.digits),
    "sprig_uuidv4": _uuid,
}
