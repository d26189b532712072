"""Exports both models to ONNX, and embeds passages.txt. It needs `pip install torch transformers onnx`."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer

HERE = Path(__file__).parent
INPUTS = ["input_ids", "attention_mask", "token_type_ids"]


class Positional(torch.nn.Module):  # type: ignore[misc]
    """The exporter passes inputs by position, and takes only tensors as outputs."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: Any) -> Any:
        return self.model(**dict(zip(INPUTS, inputs)))[0]


def export(name: str, kind: Any, folder: Path, output: str, axes: dict[int, str]) -> tuple[Any, Any]:
    tokenizer, model = AutoTokenizer.from_pretrained(name), kind.from_pretrained(name, attn_implementation="eager")
    tokenizer.save_pretrained(folder)
    sample = tokenizer(["one", "two of them"], padding=True, return_tensors="pt")
    torch.onnx.export(
        Positional(model).eval(),
        tuple(sample[each] for each in INPUTS),
        folder / "model.onnx",
        input_names=INPUTS,
        output_names=[output],
        dynamic_axes={**{each: {0: "batch", 1: "tokens"} for each in INPUTS}, output: axes},
        opset_version=17,
        dynamo=False,
    )
    return tokenizer, model


def main() -> None:
    reranker, embedder = "cross-encoder/ms-marco-MiniLM-L6-v2", "sentence-transformers/all-MiniLM-L6-v2"
    export(reranker, AutoModelForSequenceClassification, HERE / "reranker", "logits", {0: "batch"})
    tokenizer, model = export(embedder, AutoModel, HERE / "minilm", "last_hidden_state", {0: "batch", 1: "tokens"})

    passages = (HERE / "passages.txt").read_text(encoding="utf-8").splitlines()
    batch = tokenizer(passages, padding=True, truncation=True, max_length=256, return_tensors="pt")
    with torch.no_grad():
        sums = (model(**batch)[0] * batch["attention_mask"].unsqueeze(-1)).sum(1)
    np.savez(HERE / "index.npz", passages=passages, embeddings=torch.nn.functional.normalize(sums).numpy())
    print(f"Wrote minilm, reranker and index.npz, with {len(passages)} passages")


if __name__ == "__main__":
    main()
