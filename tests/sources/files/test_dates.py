import pytest

from stream_rules.base.errors import BadInput
from tests.sources.files.reading import NOW, places_of, times_of


def dated(*times, column="date"):
    return f"order;sku;{column}\n" + "".join(f"{at};tea;{time}\n" for at, time in enumerate(times))


@pytest.mark.parametrize(
    "spelling",
    [
        "2026-03-13T21:15:00Z",
        "2026-03-13 21:15",
        "2026-03-13 21:15:00.000 UTC",
        "2026-03-13 16:15:00 -0500",
        "2026-03-14T02:45:00+05:30",
        "2026-03-13 14:15:00 PDT",
        "2026/3/13 21:15",
        "13/03/2026 21:15",
        "13.03.26 21:15",
        "3/13/2026 9:15:00 PM",
        "13-Mar-2026 21:15",
        "March 13th, 2026 at 9:15 p.m.",
        "Fri, 13 Mar 2026 21:15:00 GMT",
        "Fri Mar 13 2026 22:15:00 GMT+0100 (Central European Standard Time)",
        "20260313211500",
        "1773436500",
        "1773436500000",
        "1773436500000000",
        "46094,8854166667",
    ],
)
def test_spelling(read, spelling):
    assert times_of(read(dated(spelling))) == ["2026-03-13T21:15:00Z"]


def test_date_and_clock_in_two_columns(read):
    reading = read("Time,Date,Transaction,Item\n9:15 PM,13/03/2026,1,tea\n,14/03/2026,2,tea\n")
    assert times_of(reading) == ["2026-03-13T21:15:00Z", "2026-03-14T00:00:00Z"]


def test_ambiguous_date_stops_unless_the_order_is_given_or_time_does_not_matter(read):
    text = dated("01/02/2026", "03/02/2026")
    with pytest.raises(BadInput, match=r"line 2: '01/02/2026'.*--date-order"):
        read(text)
    assert times_of(read(text, date_order="day-first"))[0] == "2026-02-01T00:00:00Z"
    assert times_of(read(text, date_order="month-first"))[0] == "2026-01-02T00:00:00Z"
    assert len(read(text, needs_time=False).parsed.batch) == 2


def test_one_date_in_any_file_settles_the_order(read):
    assert times_of(read(dated("01/02/2026"), dated("01/13/2026")))[0] == "2026-01-02T00:00:00Z"
    assert times_of(read(dated("01/02/2026"), dated("13/01/2026")))[0] == "2026-02-01T00:00:00Z"


def test_dates_that_contradict_each_other_or_the_option(read):
    with pytest.raises(BadInput, match="has the day first, but"):
        read(dated("13/01/2026", "01/13/2026"))
    with pytest.raises(BadInput, match="cannot be month-first"):
        read(dated("13/01/2026", "02/01/2026"), date_order="month-first")


@pytest.mark.parametrize("time", ["2026-02-30", "2026-03-01 25:00", "0000-00-00", "12", "1e400"])
def test_impossible_time_is_rejected(read, time):
    assert places_of(read(dated("2026-03-01", time))) == [3]


def test_column_of_dates_is_found_under_any_name(read):
    assert times_of(read(dated("2026-03-01", column="Kaufzeit"))) == ["2026-03-01T00:00:00Z"]


@pytest.mark.parametrize(
    "text", [dated("1990-03-01", column="Date of birth"), dated("Monday", column="day")]
)
def test_basket_without_a_time_has_the_present_one(read, text):
    reading = read(text)
    assert (reading.timed, reading.parsed.batch.times.tolist()) == (False, [NOW])
    assert "no times" in reading.summary


def test_time_column_option(read):
    text = "order,sku,date,shipped\n1,tea,2026-03-01,2026-03-05\n"
    assert times_of(read(text, time_column="Shipped")) == ["2026-03-05T00:00:00Z"]
    assert not read(text, time_column="none").timed
