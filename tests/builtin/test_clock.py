from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolwharf.builtin.clock import (
    add_days_to_date,
    calculate_date_difference,
    get_current_date,
    get_current_time,
)
from toolwharf.core.errors import ToolError


def understood(written):
    return add_days_to_date(written, 0)["date"]


@pytest.mark.parametrize(
    "written",
    [
        "2026-03-04",
        "2026/3/4",
        "2026.03.04",
        "20260304",
        "2026-W10-3",
        "2026年3月4日",
        "\ufeff '2026–03–04'\r\n",
        "2026-03-04T23:30:00-08:00",
        "Wednesday, 2026-03-04",
        "March 4, 2026",
        "Mar. 4th 2026",
        "4\u00a0MARCH 2026",
        "the 4th of March, 2026",
        "04-Mar-26",
        "2026-Mar-04",
        "Wed, 04 Mar 2026 10:00:00 GMT",
    ],
)
def test_dates_are_read_as_people_write_them(written):
    assert understood(written) == "2026-03-04"


@pytest.mark.parametrize("written", ["25/12/2026", "12/25/2026", "25.12.2026", "12/25/26 9:00"])
def test_digits_with_one_possible_order_are_read(written):
    assert understood(written) == "2026-12-25"


def test_an_ambiguous_date_names_both_readings():
    with pytest.raises(ToolError, match=r"ambiguous.*2026-03-04 \(4 March 2026\) or 2026-04-03"):
        understood("03/04/2026")
    with pytest.raises(ToolError, match="ambiguous"):
        understood("25/12/26")
    assert understood("04/04/2026") == "2026-04-04"


@pytest.mark.parametrize(
    "written",
    ["", "soon", "2026-02-30", "2026-13-01", "March 2026", "2026", "Friday", "10:30", "9" * 500],
)
def test_what_is_not_one_day_is_refused(written):
    with pytest.raises(ToolError, match="YYYY-MM-DD"):
        understood(written)


def test_words_and_missing_years_count_from_today():
    before = datetime.now(UTC).date()
    tomorrow, march = understood("Tomorrow"), understood("March 4")
    days = (before, datetime.now(UTC).date())
    assert tomorrow in [str(day + timedelta(1)) for day in days]
    assert march in [f"{day.year}-03-04" for day in days]


@settings(derandomize=True, deadline=None)
@given(st.dates(date(1000, 1, 1)), st.sampled_from(["%d/%m/%Y", "%m-%d-%Y", "%d %B %Y", "%Y%m%d"]))
def test_a_date_is_read_rightly_or_called_ambiguous(day, form):
    try:
        assert understood(day.strftime(form)) == str(day)
    except ToolError as error:
        assert "ambiguous" in str(error) and str(day) in str(error)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.text("0123456789-/.:+ ,tzmayhe") | st.text())
def test_anything_gives_a_date_or_a_refusal(written):
    with suppress(ToolError):
        assert date.fromisoformat(understood(written))


def test_days_are_added_across_a_leap_day():
    assert add_days_to_date("2028-02-28", 2) == {
        "date": "2028-03-01",
        "weekday": "Wednesday",
        "counted_from": "2028-02-28",
    }
    assert add_days_to_date("2028-03-01", -1)["date"] == "2028-02-29"
    with pytest.raises(ToolError, match="fewer days"):
        add_days_to_date("2028-03-01", 10**30)


def test_a_difference_has_a_sign_and_a_span():
    assert calculate_date_difference("2027-02-25", "1 Jan 2026") == {
        "days": -420,
        "span": "1 year, 1 month, 24 days",
        "from": "2027-02-25",
        "to": "2026-01-01",
    }


@pytest.mark.parametrize(
    ("written", "zone"),
    [
        ("", "UTC"),
        ("asia/tokyo", "Asia/Tokyo"),
        ("New York", "America/New_York"),
        ("São Paulo", "America/Sao_Paulo"),
        ("PST", "America/Los_Angeles"),
        ("GMT+2", "UTC+02:00"),
        ("-03:30", "UTC-03:30"),
    ],
)
def test_zones_are_read_as_people_write_them(written, zone):
    assert get_current_date(written)["timezone"] == zone


def test_the_time_is_now_in_the_zone():
    before = datetime.now(UTC).replace(microsecond=0)
    time = datetime.fromisoformat(get_current_time("Asia/Tokyo")["time"])
    assert before <= time <= datetime.now(UTC)
    assert time.utcoffset() == timedelta(hours=9)
    assert get_current_time()["time"].endswith("+00:00")


def test_an_unknown_zone_gets_a_suggestion():
    with pytest.raises(ToolError, match="such as Europe/Berlin"):
        get_current_time("Europe/Berln")
