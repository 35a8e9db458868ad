"""What limits an audit's figures, in words."""

import math
from collections.abc import Iterator

from hetnet.analysis.audit.figures import AuditFigures
from hetnet.analysis.audit.intervals import Z
from hetnet.analysis.html.jinja import counted
from hetnet.errors import listing
from hetnet.methods.audit.sample import Sample, reached
from hetnet.methods.audit.verdicts import Verdicts
from hetnet.methods.base import Method

MARGIN = 0.05  # An accuracy is known well enough once its interval reaches this far to each side.


def notes(found: AuditFigures, verdicts: Verdicts, sample: Sample, model: Method) -> Iterator[str]:
    """Yield a sentence or two for each limit."""
    size, right = len(verdicts), int(verdicts.right.sum())
    if not size:
        yield "The sample has no answers yet. Fill in its sheet from the top, and hand it in (--answers)."
        return
    if found.needed is None:
        yield (
            f"No confidence is safe for a precision of {found.precision:g}, and more answers are unlikely to change "
            "that. Ask for a lower precision, or improve the model."
        )
    elif found.needed:
        yield (
            f"The sample is too small to show a threshold for a precision of {found.precision:g}. "
            f"About {found.needed:,} more answers are needed, {size + found.needed:,} in all."
        )
    accuracy = (right + 2) / (size + 4)
    wanted = min(10 * math.ceil(accuracy * (1 - accuracy) * (Z / MARGIN) ** 2 / 10), found.documents)
    if wanted >= 2 * size:
        yield f"About {wanted - size:,} more answers are needed to know the accuracy within {100 * MARGIN:.0f} points."
    skipped = f"{counted(found.skipped, 'row')} above the last answer {'is' if found.skipped == 1 else 'are'} blank"
    if verdicts.skipped_hard:
        yield f"{skipped}. They are harder than the others, so leaving them out would flatter the model."
    elif found.skipped:
        yield (
            f"{skipped} and left out, which is fair only if no row was skipped for being hard. If all of those labels "
            f"are wrong, the accuracy is {right / (size + found.skipped):.1%}. Answer them, or write ? for a hard one."
        )
    if found.undecided:
        yield (
            f"For {counted(found.undecided, 'document')}, the answer is missing or ?, or a change of classes has left "
            "it open, or it names a class that has subclasses. Such a label counts as wrong, except at the upper end "
            "of an interval. The next sheet asks again."
        )
    entries = [sample["entries"][row] for row in verdicts.rows.tolist()]
    if added := sorted({model.taxonomy_.ids[c] for entry in entries for c in entry["unoffered"]}):
        yield (
            f"Some answers were given before {listing(added, 3)} could be chosen. Draw the sheet again, check its "
            "labels, and hand it in."
        )
    if found.frozen:
        yield (
            f"Since the draw, {counted(found.frozen, 'document')} of the sample became examples or were edited. They "
            "are scored by the labels that they had before, so the model may be better than the estimates say."
        )
    if new := sample["sizes"][-1] - verdicts.size:
        yield (
            f"The figures don't cover the {counted(new, 'document')} added since the draw. "
            f"Draw a sheet of {len(reached(model, sample)):,}, and answer its blank rows."
        )
    if len(getattr(model, "frozen_", ())):
        yield (
            "Frozen labels are measured as they are output. Other documents are labelled by the latest fit, for which "
            "the figures and the threshold hold only as far as it agrees with the fit that was frozen."
        )
    if outside := sum(not true and not unknown for true, unknown in zip(verdicts.true, verdicts.unknown, strict=True)):
        yield f"No class fits {outside:,} of the {size:,} documents, so the shares add up to less than 100%."
