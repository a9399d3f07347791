"""Runs commands with the unmodified Kubernetes client, and prints what came back as JSON."""

import json
import sys

from kubernetes import client, config
from kubernetes.stream import stream


def run(
    script: str, stdin: str | None = None, *, eof: bool = False
) -> dict[str, object]:
    """Run `script` in the test pod, perhaps with input and an end to it."""
    socket = stream(
        client.CoreV1Api().connect_get_namespaced_pod_exec,
        "test-pod",
        "test-ns",
        command=["sh", "-c", script],
        stdin=stdin is not None,
        stdout=True,
        stderr=True,
        _preload_content=False,
    )
    if stdin is not None:
        socket.write_stdin(stdin)
    if eof:
        socket.close_channel(0)
    socket.run_forever(timeout=60)
    return {
        "stdout": socket.read_stdout(0),
        "stderr": socket.read_stderr(0),
        "code": socket.returncode,
    }


config.load_kube_config(sys.argv[1])
print(
    json.dumps(
        [run("echo out; echo err >&2; exit 7"), run("wc -c", "x" * 200_000, eof=True)]
    )
)
