from pathlib import Path

from tests.cli.orders import cafe_file, events_file, orders, random_baskets

PLANTED = ("i1", "i2")
PERIODS = ["--recent", 600, "--reference", 1200]


def shop_file(recent_pair):
    baskets = random_baskets(1200, seed=1) + random_baskets(600, seed=2, together=recent_pair)
    return events_file(orders(baskets))


def planted(rows):
    return [row for row in rows if {*row["antecedent"], *row["consequent"]} == set(PLANTED)]


def test_drift_is_the_same_from_files_and_from_the_store(cli, any_store):
    file = shop_file(PLANTED)
    findings = cli.rows("drift", file, *PERIODS)
    assert {(row["change"], row["cause"]) for row in planted(findings)} == {
        ("emerged", "association")
    }
    assert cli.rows("drift", file, "--recent", "25d", "--reference", "50d") == findings
    cli("ingest", file)
    assert cli.rows("drift", *PERIODS) == findings
    assert "What changed" in cli("drift", *PERIODS).out
    flat = cli("drift", *PERIODS, "--format", "csv").csv
    assert [int(row["recent_together"]) for row in flat] == [
        row["recent"]["together"] for row in findings
    ]


def test_minimums_keep_the_findings_that_meet_them_on_either_side(cli):
    drift = ["drift", shop_file(PLANTED), *PERIODS]
    (found,) = planted(cli.rows(*drift))
    sides = found["recent"], found["reference"]
    for option, field in {"count": "together", "support": "support", "lift": "lift"}.items():
        best = max(side[field] for side in sides)
        below, above = (best, best + 1) if option == "count" else (best * 0.999, best * 1.001)
        assert planted(cli.rows(*drift, f"--min-{option}", below)) == [found]
        assert not planted(cli.rows(*drift, f"--min-{option}", above))
    assert found["recent"]["confidence"] == 1
    assert planted(cli.rows(*drift, "--min-confidence", 1)) == [found]
    assert "leave 0" in cli(*drift, "--min-count", 5000, "--exit-code", code=0).err


def test_exit_codes_for_cron(cli):
    cli("drift", shop_file(PLANTED), *PERIODS, "--exit-code", code=3)
    cli("drift", shop_file(PLANTED), "--end", "2024-02-15", "--exit-code", code=0)
    quiet = cli("drift", shop_file(()), *PERIODS, "--exit-code", code=0)
    assert not quiet.out
    assert "no difference beyond chance" in quiet.err
    assert "Too little data" in cli("drift", cafe_file(), "--exit-code", code=4).err
    assert "change,cause" in cli("drift", cafe_file(), "--format", "csv").out


def test_compare_labels_each_basket_with_its_own_segment(cli):
    north, south = random_baskets(600, 1, together=PLANTED), random_baskets(900, 2)
    regions = [("south", [["postage"]] * 70), ("north", north), ("south", south)]
    baskets = [(region, basket) for region, baskets in regions for basket in baskets]
    lines = [f"{at},{item},{region}\n" for at, (region, one) in enumerate(baskets) for item in one]
    Path("lines.csv").write_text("order_id,sku,Region\n" + "".join(lines))
    compare = ["compare", "lines.csv", "--by", "region", "--ignore", "postage"]
    finding = planted(cli.rows(*compare))[0]
    assert (finding["segment"], finding["against"]) == ("north", "south")
    for side, of_side in (("recent", north), ("reference", south)):
        assert finding[side]["baskets"] == len(of_side)
        assert finding[side]["together"] == sum(set(PLANTED) <= set(one) for one in of_side)
    assert "in north" in cli(*compare).out


def test_evaluate(cli):
    file = events_file(orders(random_baskets(1000, seed=1, together=PLANTED)))
    evaluate = ["evaluate", file, "--cases", 150, "--limit", 1]
    rows = cli.rows(*evaluate)
    assert {row["comparison"] for row in rows} == {"method", "refresh", "window"}
    assert all(row["cases"] == 150 and row["hit_rate"] == row["mrr"] for row in rows)
    run = cli(*evaluate)
    assert "best sellers" in run.out
    assert f"{rows[0]['hit_rate']:.1%} ±" in run.out
    few = cli("evaluate", cafe_file(), "--format", "csv")
    assert not few.csv
    assert "oo little" in few.err
