"""Classifies the texts of several requests in one call of a pipeline."""

from __future__ import annotations

from typing import Any, Callable, Hashable

from smserve_worker.handlers.joining import Joiner

#: In these architectures the attention mask hides padding completely. In some others, such as FNet, it does not.
_ARCHITECTURES = frozenset(
    [
        "albert",
        "bert",
        "camembert",
        "deberta",
        "deberta-v2",
        "distilbert",
        "electra",
        "modernbert",
        "mpnet",
        "roberta",
        "xlm-roberta",
    ]
)
#: Other parameters change the form of the result, and differently for one text and for a list.
_PARAMETERS = frozenset(("truncation", "max_length"))

#: Below this many characters, a text's length adds little to the time of a call.
_SHORT_TEXT = 64


def text_joiner(pipeline: Any, decode: Callable[[Any, str | None], Any]) -> Joiner | None:
    is_classifier = type(pipeline).__name__ == "TextClassificationPipeline"
    if not is_classifier or pipeline.model.config.model_type not in _ARCHITECTURES:
        return None
    if pipeline.tokenizer.padding_side != "right" or pipeline.tokenizer.pad_token is None:
        return None

    def read(body: Any, content_type: str | None) -> tuple[Hashable, Any] | None:
        data = decode(body, content_type)
        text, parameters = data["inputs"], data.get("parameters") or {}
        is_plain = isinstance(text, str) and _PARAMETERS.issuperset(parameters)
        return (repr(parameters), (text, parameters)) if is_plain else None

    def predict(requests: list[Any]) -> list[Any]:
        results: dict[int, Any] = {}
        for group in _of_like_length([text for text, _ in requests]):
            texts = [requests[index][0] for index in group]
            results.update(zip(group, pipeline(texts, batch_size=len(texts), **requests[0][1])))
        return [[results[index]] for index in range(len(requests))]

    return Joiner(read, predict, {"maxBytes": 2**13, "maxMs": 500})


def _of_like_length(texts: list[str]) -> list[list[int]]:
    """Groups the texts' indices, so that none is padded to much more than twice its length."""
    groups: list[list[int]] = []
    for index in sorted(range(len(texts)), key=lambda each: len(texts[each])):
        if not groups or len(texts[index]) > 2 * max(len(texts[groups[-1][0]]), _SHORT_TEXT):
            groups.append([])
        groups[-1].append(index)
    return groups
