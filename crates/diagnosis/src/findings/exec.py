import os
from pathlib import Path

from kubernetes import client, stream

config = client.Configuration()
config.host = os.environ["KUBE_SERVER"]
config.ssl_ca_cert = os.environ["KUBE_CA_FILE"]
token = Path(os.environ["KUBE_TOKEN_FILE"]).read_text().strip()
# The WebSocket gets this header only if its name is in lower case.
api_client = client.ApiClient(config, "authorization", f"Bearer {token}")
output = stream.stream(
    client.CoreV1Api(api_client).connect_get_namespaced_pod_exec,
    name="POD",
    namespace="NAMESPACE",
    container="",
    command=["sh", "-c", "echo it works"],
    stdout=True,
    stderr=True,
)
print(output)
