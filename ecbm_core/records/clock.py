"""The present moment, as the record writes it."""

from datetime import UTC, datetime, timedelta


def now(seconds_ago: float = 0) -> str:
    moment = datetime.now(UTC) - timedelta(seconds=seconds_ago)
    return moment.isoformat(timespec="milliseconds")
