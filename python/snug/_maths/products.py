"""Matrix products and Einstein sums."""

import string
from collections import Counter
from collections.abc import Hashable, Sequence

from .. import _builder as b
from .._builder import Tensor

Labels = Sequence[Hashable]


def matmul(left: Tensor, right: Tensor) -> Tensor:
    """As NumPy's."""
    inner = -min(right.rank, 2)
    if not left.rank or not right.rank or not b.may_equal(left.shape[-1], right.shape[inner]):
        raise b.RefusalError(f"cannot multiply {left} by {right}")
    b.require_equal(left.shape[-1], right.shape[inner])
    rows, columns = ["row"] * (left.rank > 1), ["column"] * (right.rank > 1)
    return b.contract(
        left,
        [*range(-left.rank, -2), *rows, "inner"],
        right,
        [*range(-right.rank, -2), "inner", *columns],
        [*range(-max(left.rank, right.rank), -2), *rows, *columns],
    )


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`weight` is (outputs, inputs)."""
    b.unify(x, weight)  # Widening would hide that their types differ.
    total = matmul(b.widen(x), b.move_axis(b.widen(weight), 0, -1))
    if bias is None:
        return b.cast(total, x.dtype)
    return b.compute(lambda total, bias: total + bias, total, bias, result=x.dtype)


def _parse_term(term: str, rank: int) -> list[Hashable]:
    """The axes of an ellipsis are numbered from its end."""
    before, dots, after = term.partition("...")
    hidden = rank - len(before + after)
    if hidden < 0 or (hidden and not dots) or not set(before + after) <= set(string.ascii_letters):
        raise b.RefusalError(f"the term {term!r} does not fit a tensor of rank {rank}")
    return [*before, *range(-hidden, 0), *after]


def _parse_equation(equation: str, ranks: Sequence[int]) -> tuple[list[Labels], Labels]:
    left, arrow, right = equation.replace(" ", "").partition("->")
    if left.count(",") + 1 != len(ranks):
        raise b.RefusalError(f"the equation {equation!r} does not have {len(ranks)} operands")
    terms: list[Labels] = [*map(_parse_term, left.split(","), ranks)]
    counts = Counter(label for term in terms for label in term)
    hidden = sum(isinstance(label, int) for label in counts)
    if not arrow:
        right = "..." + "".join(sorted(k for k in counts if isinstance(k, str) and counts[k] == 1))
    result = _parse_term(right, len(right.replace("...", "")) + hidden * ("..." in right))
    if len(set(result)) != len(result) or not set(result) <= set(counts):
        raise b.RefusalError(f"the result of {equation!r} has a repeated or an unknown label")
    return terms, result


def _keep_labels(x: Tensor, labels: Labels, wanted: Labels) -> Tensor:
    """Take the diagonal of repeated labels, sum over those not wanted, and order the rest."""
    distinct = list(dict.fromkeys(labels))
    if len(distinct) != len(labels):
        shape = [x.shape[labels.index(label)] for label in distinct]
        for size, label in zip(x.shape, labels, strict=True):
            if not b.is_static(pair := (size, shape[distinct.index(label)])):
                b.require_equal(*pair)
        x = b.gather(x, shape, [distinct.index(label) for label in labels])
    x = b.reduce(x, "sum", [axis for axis, label in enumerate(distinct) if label not in wanted])
    left = [label for label in distinct if label in wanted]
    return b.transpose(x, [left.index(label) for label in wanted])


def einsum(equation: str, operands: Sequence[Tensor]) -> Tensor:
    """Multiplies from left to right, and sums over each label as early as it can."""
    terms, result = _parse_equation(equation, [each.rank for each in operands])
    total, labels = b.widen(b.unify(*operands)[0]), terms[0]
    for position in range(1, len(operands)):
        term = terms[position]
        later = {k for each in (result, *terms[position + 1 :]) for k in each}
        ours, theirs = (
            [label for label in dict.fromkeys(own) if label in later or label in other]
            for own, other in ((labels, term), (term, labels))
        )
        left = _keep_labels(total, labels, ours)
        right = _keep_labels(b.widen(operands[position]), term, theirs)
        is_last = position == len(operands) - 1
        labels = result if is_last else [k for k in dict.fromkeys(ours + theirs) if k in later]
        total = b.contract(left, ours, right, theirs, labels)
    return b.cast(_keep_labels(total, labels, result), operands[0].dtype)
