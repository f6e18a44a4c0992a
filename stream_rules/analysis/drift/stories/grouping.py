"""Findings into one draft for each change, with its reason."""

from dataclasses import replace

from stream_rules.analysis.drift.model import Finding, Story
from stream_rules.analysis.drift.shop import size_gain
from stream_rules.analysis.drift.stories import availability, demand
from stream_rules.analysis.drift.stories.bundles import (
    Associations,
    bundle_of,
    bundle_reason,
    is_range,
)
from stream_rules.analysis.drift.stories.compared import Compared, Draft, Reason
from stream_rules.analysis.drift.stories.replacements import find_replacements

_AS_LARGE = 0.6  # of the leading item's change: another item's reason may then be the story's


def drafts_of(compared: Compared, stories: list[Story]) -> list[Draft]:
    """`stories` each gather the findings of one item, the largest first."""
    drafts = [_draft(compared, story) for story in stories if story.item is not None]
    associations: Associations = {
        frozenset(compared.codes(finding.items)): finding.rose
        for draft in drafts
        for finding in draft.findings
        if finding.cause == "association"
    }
    if drafts:
        compared.find_sales(sorted({code for draft in drafts for code in draft.items}))
    drafts = _gathered(compared, drafts, associations)
    drafts = _with_replacements(compared, drafts)
    for story in stories:
        if story.item is None:
            _add_shop(compared, drafts, story.findings[0])
    return drafts


def _draft(compared: Compared, story: Story) -> Draft:
    moved = [found.consequent[0] for found in story.findings if found.subject == "item"]
    items = list(dict.fromkeys(story.findings[0].items + moved))
    return Draft(compared.codes(items), list(story.findings), hub=story.item)


def _gathered(compared: Compared, drafts: list[Draft], associations: Associations) -> list[Draft]:
    """Each draft gets its reason. That of a bundle takes in the others about its items."""
    kept: list[Draft] = []
    bundles: dict[int, Draft] = {}  # by item
    for draft in drafts:
        if (owner := _bundle_with(bundles, draft)) is None:
            bundle = _explain(compared, draft, associations)
            owner = next((one for one in kept if _overlap(one, draft)), None) if bundle else None
            bundles |= dict.fromkeys(bundle, owner or draft)
        if owner:
            owner.findings += draft.findings
        else:
            kept.append(draft)
    for draft in [draft for draft in kept if not draft.is_bundle]:
        if (owner := _bundle_with(bundles, draft)) and _may_be_part(draft):
            owner.findings += draft.findings
            kept.remove(draft)
    return kept


def _bundle_with(bundles: dict[int, Draft], draft: Draft) -> Draft | None:
    for code in draft.items[: len(draft.main.items)]:
        if (owner := bundles.get(code)) and owner.main.rose == draft.main.rose:
            return owner
    return None


def _overlap(earlier: Draft, bundle: Draft) -> bool:
    """Whether they are one change that was come upon from two of its pairs."""
    shared = set(earlier.items[: earlier.together]) & set(bundle.items[: bundle.together])
    return len(shared) >= 2 and earlier.is_bundle and earlier.main.rose == bundle.main.rose


def _may_be_part(draft: Draft) -> bool:
    return not draft.reason or draft.reason.why in ("unknown", "launched")


def _explain(compared: Compared, draft: Draft, associations: Associations) -> list[int]:
    """Sets its reason. Returns the items whose other changes are part of it, if it is a bundle."""
    if draft.main.subject == "item":
        draft.reason = _item_reason(compared, draft)
        if not _may_be_part(draft) or (draft.reason and draft.reason.is_stop):
            return []
    elif _is_of_stock(compared, draft):
        return []
    main = draft.main
    codes = bundle_of(compared, main, associations)
    if len(codes) == 1 or (draft.reason and is_range(compared, codes)):
        return []
    draft.reason = bundle_reason(compared, codes, main.rose)
    draft.items, draft.together = codes, len(codes)
    if main.subject == "item":
        return codes
    if not main.rose:  # an item that leaves a family breaks a pair with each of its members
        broken = (one for one in draft.findings if one.cause == "association" and not one.rose)
        others = compared.codes([item for found in broken for item in found.items])
        draft.items = list(dict.fromkeys(codes + others))
    return [code for code in codes if compared.item_gains[code] / main.gained >= 0.5] or codes


def _is_of_stock(compared: Compared, draft: Draft) -> bool:
    """An item that is seldom bought alone takes its rule with it when it goes or comes back."""
    rose = draft.main.rose
    for code in compared.codes(draft.main.items):
        if compared.item_gains[code] / draft.main.gained >= _AS_LARGE:
            listed = None if rose else availability.listed_stop(compared, code)
            if reason := listed or availability.pause(compared, code, rose):
                draft.items, draft.hub, draft.reason = [code], compared.ids[code], reason
                return True
    return False


def _item_reason(compared: Compared, draft: Draft) -> Reason | None:
    """The first that fits the leading item, or else one that changed about as much."""
    rose, gains = draft.main.rose, compared.item_gains
    for code in [one for one in draft.items if gains[one] / draft.main.gained >= _AS_LARGE]:
        reason = (
            (availability.launch if rose else availability.listed_stop)(compared, code)
            or demand.season(compared, code, rose)
            or availability.pause(compared, code, rose)
            or demand.price_change(compared, code, rose)
        )
        if reason:
            draft.items.sort(key=lambda one: one != code)
            draft.findings.sort(key=lambda found: found.items != [compared.ids[code]])
            return reason
    return None


def _with_replacements(compared: Compared, drafts: list[Draft]) -> list[Draft]:
    open_to = (None, "launched", "sold_out", "discontinued", "unknown")
    candidates = [
        draft
        for draft in drafts
        if draft.main.subject == "item" and (draft.reason and draft.reason.why) in open_to
    ]
    for old, new, reason in find_replacements(compared, candidates):
        old.items = [old.items[0], new.items[0], *old.items[1:], *new.items[1:]]
        old.findings += new.findings
        old.together = 2
        # While the old item is listed as sold out, the new one is only a substitute.
        is_out = compared.availability(old.items[0]) == "sold_out"
        old.reason = replace(reason, is_stop=is_out)
        drafts.remove(new)
    return drafts


def _add_shop(compared: Compared, drafts: list[Draft], finding: Finding) -> None:
    """A change in basket size is part of the story whose items make most of it."""
    now, before = compared.sizes[compared.recent], compared.sizes[compared.reference]
    if round(size_gain(now, before), 1) != finding.gained:  # it is the volume that changed
        drafts.append(Draft([], [finding], demand.shop_season(compared)))
        return
    for draft in drafts:
        if compared.item_gains[draft.items].sum() / before.mean() / finding.gained >= 0.5:
            draft.findings.append(finding)
            return
    drafts.append(Draft([], [finding]))
