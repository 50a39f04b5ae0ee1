"""The words in which surveys label a non-answer."""

import re
from collections.abc import Sequence

_SURE = re.compile(
    r"""
    refus(al|ed|es)(\ to\ \w+)? | (do|does|did)\ ?n(\S{0,3}|o)t\ (know|remember|apply|answer).*
    | (can\S{0,3}t|can\ ?not|could\ ?n\S{0,3}t)\ (choose|say|tell|remember|answer)
    | (prefer(s|red)?|rather|chose|would\ rather)\ not\ .* | declined?s?\ to\ .*
    | not\ (applicable|asked|ascertained|answered|in\ universe).* | inap(plicable)?\b.*
    | not\ (available|stated|reported|recorded|specified|given|provided|known)
    | no\ (answer|response|reply|data|information) | (item\ )?non-?response
    | (system\ |other\ )?missing(\ (data|values?))? | (valid\ )?skip(ped)?(\ on\ web)? | \#?n[/.]a
    | wei(ss|ß)\ (ich\ )?nicht | keine\ (angabe|antwort) | verweigert | trifft\ nicht\ zu
    | ne\ sai[st]\ pas | refus | sans\ réponse | no\ (sabe|contesta|responde)
    | non\ (sa|so|risponde) | não\ (sabe|respondeu?)
    | weet\ (het\ )?niet | geen\ antwoord | vet\ (ej|inte|ikke) | ved\ ikke
    """,
    re.VERBOSE,
)
_OR_MIDPOINT = re.compile(r"not sure|unsure|no opinion|unknown|hard to say")
_SHORT = {"dk", "na", "dkna", "nap", "iap", "niu", "nsp"}
_PLACEHOLDER = re.compile(r"[-‐‑‒–—−_?./ …]+")
_CODE = re.compile(r"^\W*(\d+|\.[a-z]\b)[\s.:)=\]-]*")
_PARTS = re.compile(r"(?<!\bn)/|[,;:()\[\]]| - | or ")


def non_answers(labels: Sequence[str], *, ordered: bool) -> list[str]:
    """Those of a column's labels that say that no answer was given.

    "Not sure" is an answer in the middle of an `ordered` scale, and "DK" is one among other codes
    in capitals, where it may be Denmark.
    """
    parts = {label: _parts(label) for label in labels}
    others = [label for label in labels if not _SHORT & parts[label]]
    codes = 2 * sum(label.isupper() and len(label) < 6 for label in others) >= max(len(others), 1)
    found = [
        label
        for label, own in parts.items()
        if any(map(_SURE.fullmatch, own)) or (not codes and _SHORT & own and max(map(len, own)) < 5)
    ]
    rest = [label for label in labels if label not in found]
    for at, label in enumerate(rest):
        if any(map(_OR_MIDPOINT.fullmatch, parts[label])):
            found += [] if ordered and 2 * at + 1 == len(rest) else [label]
    return found


def placeholders(labels: Sequence[str]) -> list[str]:
    """Those that only fill a cell, as "-" and "?" do. A minus beside a plus is an answer."""
    signs = any(set(label) == {"+"} for label in labels)
    found = filter(_PLACEHOLDER.fullmatch, labels)
    return [label for label in found if not (signs and set(label) <= set("-–−"))]


def _parts(label: str) -> set[str]:
    """`-9. Don't know/Refused (vol.)` as its three phrases."""
    text = _CODE.sub("", " ".join(label.casefold().replace("_", " ").split()))
    return {part.strip(" .*<>") for part in _PARTS.split(text)} - {""}
