"""A daemon's log: text, or a JSON object a line. What a record has as `extra` becomes fields.

No code logs a secret on purpose. One could still be quoted by an error, so those that the process
was started with are struck out, and so is whatever looks like a password or a token's header.
"""

import json
import logging
import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime

_HIDDEN = "[hidden]"
_SHORTEST_SECRET = 8  # A shorter one would strike out ordinary words, and be given away by that.
_SECRET_NAME = re.compile(r"(^|_)(token|password|secret|passphrase|join)$", re.IGNORECASE)
_SECRET_PLACES = (
    re.compile(r"(://[^\s/:@]*:)[^\s/]+(?=@)"),
    re.compile(r"((?:X-Nomad-Token|Authorization)['\"]?[:=] ?['\"]?(?:Bearer |Basic )?)[^\s'\"]+"),
)
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_BUILT_IN = {*vars(logging.makeLogRecord({})), "message", "asctime"}


def secrets_among(settings: Mapping[str, object]) -> list[str]:
    named = (value for name, value in settings.items() if _SECRET_NAME.search(name))
    texts = (value.strip() for value in named if isinstance(value, str))
    return [text for text in texts if len(text) >= _SHORTEST_SECRET]


def start_log(form: str, level: int, secrets: Iterable[str]) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(Lines(form, secrets))
    # Libraries' debugging lines quote requests whole.
    logging.basicConfig(level=max(level, logging.INFO), handlers=[handler])
    logging.getLogger("roost").setLevel(level)
    logging.captureWarnings(True)


class Lines(logging.Formatter):
    def __init__(self, form: str, secrets: Iterable[str]) -> None:
        super().__init__()
        self._form = form
        self._secrets = sorted(secrets, key=len, reverse=True)

    def format(self, record: logging.LogRecord) -> str:
        message = self._hide(record.getMessage())
        fields = {
            name: value if isinstance(value, int | float) else self._hide(str(value))
            for name, value in vars(record).items()
            if name not in _BUILT_IN
        }
        trace = self._hide(self.formatException(record.exc_info)) if record.exc_info else ""
        if self._form == "json":
            at = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
            known = {"time": at, "level": record.levelname.lower(), "logger": record.name}
            more = {"traceback": trace} if trace else {}
            return json.dumps(known | {"message": message} | fields | more)
        words = [message, *(f"{name}={value}" for name, value in fields.items())]
        # Users' text must not pass for a line of the log, or steer a terminal.
        said = _CONTROL.sub(lambda found: ascii(found[0])[1:-1], " ".join(words))
        line = f"{self.formatTime(record)} {record.levelname} {record.name}: {said}"
        return f"{line}\n{trace}" if trace else line

    def _hide(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, _HIDDEN)
        for place in _SECRET_PLACES:
            text = place.sub(rf"\1{_HIDDEN}", text)
        return text
