"""Calls both archives with boto3, and prints their answers as JSON: client.py ENDPOINT PHOTO.jpg TEXT..."""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

import boto3
import numpy as np
from tritonclient.http import InferenceServerClient, InferInput, InferRequestedOutput

BINARY = "application/vnd.sagemaker-triton.binary+json;json-header-size="


def classify(runtime: Any, endpoint: str, jpeg: bytes) -> Any:
    """The file's bytes go as a JSON list, and come back as the three likeliest classes."""
    request = {
        "inputs": [{"name": "jpeg", "datatype": "UINT8", "shape": [1, len(jpeg)], "data": list(jpeg)}],
        "outputs": [{"name": "probabilities", "parameters": {"classification": 3}}],
    }
    reply = runtime.invoke_endpoint(
        EndpointName=endpoint,
        TargetModel="images.tar.gz",
        ContentType="application/octet-stream",
        Body=json.dumps(request),
    )
    return json.load(reply["Body"])["outputs"][0]["data"]


def embed(runtime: Any, endpoint: str, texts: list[str]) -> Any:
    """Tensors go in binary, both ways."""
    tensor = InferInput("text", [len(texts), 1], "BYTES").set_data_from_numpy(np.array([texts], object).T)
    body, size = InferenceServerClient.generate_request_body([tensor], outputs=[InferRequestedOutput("embedding")])
    reply = runtime.invoke_endpoint(
        EndpointName=endpoint, TargetModel="texts.tar.gz", ContentType=f"{BINARY}{size}", Body=body
    )
    result = InferenceServerClient.parse_response_body(
        reply["Body"].read(), header_length=int(reply["ContentType"][len(BINARY) :])
    )
    return result.as_numpy("embedding").tolist()


if __name__ == "__main__":
    client, (name, photo, *sentences) = boto3.client("sagemaker-runtime"), sys.argv[1:]
    print(
        json.dumps(
            {"classes": classify(client, name, Path(photo).read_bytes()), "embeddings": embed(client, name, sentences)}
        )
    )
