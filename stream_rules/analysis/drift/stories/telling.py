"""Drafts as finished stories, in the order of their money."""

from collections.abc import Sequence

from msgspec.structs import replace

from stream_rules.analysis.drift.comparison import MAX_BASKET_SIZE, with_stories
from stream_rules.analysis.drift.findings import key_of, rank
from stream_rules.analysis.drift.model import DriftReport, Finding, Story
from stream_rules.analysis.drift.stories.actions import actions_for
from stream_rules.analysis.drift.stories.compared import Compared, Draft, Reason
from stream_rules.analysis.drift.stories.demand import one_customers
from stream_rules.analysis.drift.stories.grouping import drafts_of
from stream_rules.analysis.drift.stories.money import best_sellers, money_of, partners_taken_along
from stream_rules.base.times import format_time


def explained(report: DriftReport, set_aside: Sequence[Finding], compared: Compared) -> DriftReport:
    """One customer's changes come last among the stories, and stay out of the findings."""
    drafts = drafts_of(compared, report.stories) + one_customers(compared, set_aside)
    writer, currency = _StoryWriter(compared, drafts), compared.totals.currency

    def order(story: Story) -> tuple[bool, float, tuple[float, str]]:
        money = 0 if currency is None else story.money.get(currency, 0)
        return story.why == "one_customer", -abs(money), rank(story)

    stories = sorted(map(writer.story, drafts), key=order)
    told = {finding.key: finding for story in stories for finding in story.findings}
    findings = [told[finding.key] for finding in report.findings]
    report = replace(report, findings=findings, ranked_in=currency)
    return with_stories(report, stories, compared.words)


class _StoryWriter:
    def __init__(self, compared: Compared, drafts: list[Draft]) -> None:
        self._compared, self._best_sellers = compared, best_sellers(compared)
        self._told = {code for draft in drafts for code in draft.items}

    def story(self, draft: Draft) -> Story:
        compared = self._compared
        reason = draft.reason = draft.reason or Reason("unknown")
        main, *others = map(self._with_left_out, draft.findings)
        items = compared.ids[draft.items].tolist()
        is_association = draft.is_bundle
        item = (main.subject == "rule" and draft.hub) or next(iter(main.consequent), None)
        partners = (
            {} if is_association or not items else partners_taken_along(compared, draft, self._told)
        )
        self._told.update(partners)
        gained = main.gained
        if is_association:
            gained = round(compared.gained(compared.holding(draft.items[: draft.together])), 1)
        is_dated = reason.since is not None and compared.is_timed
        return Story(
            key=key_of("story", main.rose, items if is_association else items[:1]),
            item=item,
            name=item and compared.words.name(item),
            change=main.change,
            cause="association" if is_association else "popularity",
            gained=gained,
            p_adjusted=min(finding.p_adjusted for finding in draft.findings),
            sentence=self._sentence(draft, reason, main, list(partners)),
            findings=[main, *sorted(others, key=rank)],
            items=items,
            title=compared.listed(draft.items) or "The whole shop",
            why=reason.why,
            evidence=reason.evidence,
            since=format_time(compared.time_at(reason.since or 0)) if is_dated else None,
            money=money_of(compared, draft, partners),
            partners=compared.ids[list(partners)].tolist(),
            actions=actions_for(compared, draft),
            urgent=is_association or (reason.is_stop and self._matters(draft)),
        )

    def _matters(self, draft: Draft) -> bool:
        return not self._best_sellers.isdisjoint(draft.items)

    def _sentence(self, draft: Draft, reason: Reason, main: Finding, partners: list[int]) -> str:
        compared = self._compared
        parts, named = [reason.sentence, main.sentence], draft.items[: draft.together]
        if draft.is_bundle:
            if set(named) == set(compared.codes(main.items)):  # the rule's sentence says it all
                parts[0] = f"{reason.sentence.partition(':')[0]}."
            else:
                parts[1] = _left_out_text(*self._left_out(named))
        elif reason.sentence and main.subject == "item" and len(named) == 1:
            parts[1] = "It" + main.sentence.removeprefix(compared.words.name(main.consequent[0]))
        if others := draft.items[draft.together :]:
            parts.append(f"{compared.listed(others)} changed with it.")
        if partners:
            parts.append(f"It took {compared.listed(partners)} along.")
        if reason.why == "unknown":
            parts.append("The cause is not known.")
        return " ".join(filter(None, parts))

    def _with_left_out(self, finding: Finding) -> Finding:
        if finding.subject == "shop":
            return finding
        recent, reference = self._left_out(self._compared.codes(finding.items))
        sentence = f"{finding.sentence} {_left_out_text(recent, reference)}".rstrip()
        return replace(
            finding, sentence=sentence, left_out_recent=recent, left_out_reference=reference
        )

    def _left_out(self, codes: list[int]) -> tuple[int, int]:
        recent, reference = self._compared.sides(self._compared.holding(codes, tested=False))
        return len(recent), len(reference)


def _left_out_text(recent: int, reference: int) -> str:
    if not (recent or reference):
        return ""
    counts = f"{recent:,} recently and {reference:,} before"
    return f"Baskets of over {MAX_BASKET_SIZE} items, which are left out, add {counts}."
