import numpy as np


def load(directory: str) -> dict[str, np.ndarray]:
    return dict(np.load(f"{directory}/index.npz"))


def run(embedding: np.ndarray, state: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {"passages": state["passages"][np.argsort(-state["embeddings"] @ embedding.squeeze(0))[:40]]}
