"""The values that labels and column names can be, beyond those that JSON has, each as a list of simpler ones."""

import datetime as dt
import decimal
import fractions
import pathlib
import uuid
import zoneinfo
from collections.abc import Callable
from typing import Any, NamedTuple


class Scalar(NamedTuple):
    """How to take a value apart, and how to put it together from its parts."""

    parts: Callable[[Any], list[Any]]
    build: Callable[..., Any]


def _pandas() -> Any:
    try:
        import pandas
    except ModuleNotFoundError as error:
        message = "This file has pandas values as column names or labels. Run: pip install pandas"
        raise ModuleNotFoundError(message, name="pandas") from error
    return pandas


def _zone(moment: Any) -> Any:
    """The name of a moment's time zone; or its offset, if it has no name; or `None`."""
    return getattr(moment.tzinfo, "key", None) or getattr(moment.tzinfo, "zone", None) or moment.utcoffset()


def _tzinfo(zone: Any) -> dt.tzinfo | None:
    return None if zone is None else zoneinfo.ZoneInfo(zone) if isinstance(zone, str) else dt.timezone(zone)


def _timestamp(moment: Any, zone: Any) -> Any:
    stamp = _pandas().Timestamp(moment)
    return stamp if zone is None else stamp.tz_localize("UTC").tz_convert(_tzinfo(zone))


def _text(build: Callable[[str], Any]) -> Scalar:
    return Scalar(lambda value: [str(value)], build)


# Each is known by its package and its class, so that saving imports nothing.
SCALARS = {
    "float": _text(float),  # NaN and the infinities
    "complex": _text(complex),
    "bytes": Scalar(lambda value: [value.hex()], bytes.fromhex),
    "frozenset": Scalar(list, lambda *items: frozenset(items)),
    "decimal.Decimal": _text(decimal.Decimal),
    "fractions.Fraction": Scalar(lambda value: [value.numerator, value.denominator], fractions.Fraction),
    "pathlib.PosixPath": _text(pathlib.Path),
    "pathlib.WindowsPath": _text(pathlib.Path),
    "uuid.UUID": _text(uuid.UUID),
    "datetime.date": _text(dt.date.fromisoformat),
    "datetime.time": _text(dt.time.fromisoformat),
    "datetime.timedelta": Scalar(lambda value: [value.days, value.seconds, value.microseconds], dt.timedelta),
    "datetime.datetime": Scalar(
        lambda value: [value.replace(tzinfo=None).isoformat(), _zone(value), value.fold],
        lambda text, zone, fold: dt.datetime.fromisoformat(text).replace(tzinfo=_tzinfo(zone), fold=fold),
    ),
    "pandas.Timestamp": Scalar(lambda value: [value.asm8, _zone(value)], _timestamp),
    "pandas.Timedelta": Scalar(lambda value: [value.asm8], lambda span: _pandas().Timedelta(span)),
    "pandas.Period": Scalar(
        lambda value: [value.ordinal, value.freqstr], lambda ordinal, freq: _pandas().Period(ordinal=ordinal, freq=freq)
    ),
    "pandas.Interval": Scalar(
        lambda value: [value.left, value.right, value.closed], lambda *parts: _pandas().Interval(*parts)
    ),
    "pandas.NAType": Scalar(lambda value: [], lambda: _pandas().NA),
    "pandas.NaTType": Scalar(lambda value: [], lambda: _pandas().NaT),
}


def scalar_name(value: Any) -> str:
    """The key that `value` has in `SCALARS`, if it has one."""
    return f"{type(value).__module__.partition('.')[0]}.{type(value).__name__}".removeprefix("builtins.")
