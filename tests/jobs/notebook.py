"""Runs the cells on stdin, a JSON list, in a real Jupyter kernel, and prints what each put out."""

import json
import sys

from jupyter_client import KernelManager

manager = KernelManager(transport="ipc", ip="kernel")
manager.start_kernel()
client = manager.client()
client.start_channels()
client.wait_for_ready(timeout=120)
outputs = []
try:
    for cell in json.load(sys.stdin):
        outputs.append({})

        def collect(message):
            content, output = message["content"], outputs[-1]
            if message["msg_type"] == "stream":
                output[content["name"]] = output.get(content["name"], "") + content["text"]
            output.update(content.get("data", {}))
            if message["msg_type"] == "error":
                output["error"] = content["ename"] + ": " + content["evalue"]

        client.execute_interactive(cell, output_hook=collect, timeout=300, stop_on_error=False)
finally:
    manager.shutdown_kernel()
print(json.dumps(outputs))
