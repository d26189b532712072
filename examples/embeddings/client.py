"""Embeds the texts on the command line, with boto3 and tritonclient's binary bodies, and prints them as JSON."""

from __future__ import annotations

import json
import sys
from typing import Any

import boto3
import numpy as np
from tritonclient.http import InferenceServerClient, InferInput, InferRequestedOutput

BINARY = "application/vnd.sagemaker-triton.binary+json;json-header-size="


def embed(endpoint: str, texts: list[str]) -> Any:
    text = InferInput("text", [len(texts), 1], "BYTES")
    text.set_data_from_numpy(np.array(texts, dtype=object).reshape(-1, 1))
    body, json_size = InferenceServerClient.generate_request_body([text], outputs=[InferRequestedOutput("embedding")])

    runtime = boto3.client("sagemaker-runtime")
    reply = runtime.invoke_endpoint(EndpointName=endpoint, ContentType=f"{BINARY}{json_size}", Body=body)
    json_size = int(reply["ContentType"][len(BINARY) :])
    return InferenceServerClient.parse_response_body(reply["Body"].read(), header_length=json_size).as_numpy(
        "embedding"
    )


if __name__ == "__main__":
    print(json.dumps(embed(sys.argv[1], sys.argv[2:]).tolist()))
