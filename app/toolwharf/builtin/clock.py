"""The time, and arithmetic on dates. Each reply repeats the dates as they were understood."""

from datetime import datetime, timedelta

from dateutil.relativedelta import relativedelta

from toolwharf.builtin.dates import read_date, read_zone
from toolwharf.core.errors import ToolError


def get_current_time(timezone: str = "UTC") -> dict[str, str]:
    """Get the time and date now.

    Args:
        timezone: Such as Asia/Tokyo.
    """
    now = datetime.now(read_zone(timezone))
    time = now.isoformat(timespec="seconds")
    return {"time": time, "weekday": f"{now:%A}", "timezone": str(now.tzinfo)}


def get_current_date(timezone: str = "UTC") -> dict[str, str]:
    """Get today's date and weekday.

    Args:
        timezone: Such as Asia/Tokyo.
    """
    now = datetime.now(read_zone(timezone))
    return {"date": str(now.date()), "weekday": f"{now:%A}", "timezone": str(now.tzinfo)}


def add_days_to_date(date: str, days: int) -> dict[str, str]:
    """Get the date some days after a date, or before it if days is negative.

    Args:
        date: YYYY-MM-DD or "today".
    """
    start = read_date(date)
    try:
        end = start + timedelta(days)
    except OverflowError:
        message = "That date is outside the years 1 to 9999. Use fewer days."
        raise ToolError(message, type="invalid_arguments") from None
    return {"date": str(end), "weekday": f"{end:%A}", "counted_from": str(start)}


def calculate_date_difference(date1: str, date2: str) -> dict[str, int | str]:
    """Count the days from date1 to date2.

    Args:
        date1: YYYY-MM-DD or "today".
    """
    start, end = read_date(date1), read_date(date2)
    gap = relativedelta(max(start, end), min(start, end))
    counts = {"year": gap.years, "month": gap.months, "day": gap.days}
    span = ", ".join(f"{n} {unit}{'s' * (n > 1)}" for unit, n in counts.items() if n)
    return {
        "days": (end - start).days,
        "span": span or "the same day",
        "from": str(start),
        "to": str(end),
    }
