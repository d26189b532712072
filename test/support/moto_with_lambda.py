"""Starts moto so that it runs a Lambda function's uploaded code in a Node process, where it would need Docker."""

import io
import json
import os
import subprocess
import sys
import tempfile
import threading
import zipfile

from moto.awslambda.models import LambdaFunction
from moto.sagemaker.models import FakeEndpoint
from moto.server import ThreadedMotoServer

CALL = """
const [event, seconds] = process.argv.slice(1).map(JSON.parse);
const deadline = Date.now() + seconds * 1000;
require('./index.js').handler(event, { getRemainingTimeInMillis: () => deadline - Date.now() });
"""


def invoke(function, event):
    address = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    event["ResponseURL"] = address + "/" + event["ResponseURL"].split("/", 3)[3]
    variables = {**os.environ, **function.environment_vars, "AWS_ENDPOINT_URL": address}
    with tempfile.TemporaryDirectory() as folder:
        zipfile.ZipFile(io.BytesIO(function.code_bytes)).extractall(folder)
        command = ["node", "-e", CALL, json.dumps(event), str(function.timeout)]
        status = subprocess.run(command, cwd=folder, env=variables, stderr=sys.stdout).returncode
    return "", status != 0, ""


LambdaFunction._invoke_lambda = invoke
# moto would give an endpoint a name of its own making.
FakeEndpoint.cloudformation_name_type = staticmethod(lambda: "EndpointName")
server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
server.start()
print(f"Running on http://127.0.0.1:{server.get_host_and_port()[1]}", file=sys.stderr, flush=True)
threading.Event().wait()
