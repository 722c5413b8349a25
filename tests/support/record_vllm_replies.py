"""Sends the requests of `vllm_replies.json` to a real server again, and writes its replies there.

    vllm serve HuggingFaceTB/SmolVLM-256M-Instruct --host 127.0.0.1 --dtype float32 --max-model-len 1024 \\
        --mm-processor-kwargs '{"do_image_splitting": false}'
    vllm serve google/siglip-base-patch16-224 --host 127.0.0.1 --dtype float32 --runner pooling
    python tests/support/record_vllm_replies.py http://127.0.0.1:8000

Run it with each of the two servers. `git diff` then shows what another release of vLLM does otherwise.
"""

import json
import sys
from pathlib import Path

import httpx2

FILE = Path(__file__).with_name("vllm_replies.json")
_OF_ONE_MOMENT = {"created": 0, "system_fingerprint": "", "permission": []}


def _lasting(reply):
    """One object of a reply, without what differs each time, and with its vector cut to eight numbers."""
    reply |= {name: blank for name, blank in _OF_ONE_MOMENT.items() if name in reply}
    if "usage" in reply:
        reply["id"] = reply["id"].partition("-")[0]
    if "embedding" in reply:
        del reply["embedding"][8:]
    return reply


def main(url):
    recorded = json.loads(FILE.read_bytes())
    with httpx2.Client(base_url=url, timeout=600) as client:
        served = client.get("/v1/models").json()["data"][0]["id"]
        for each in recorded.values():
            if isinstance(each, dict) and each["server"] == served:
                reply = client.request(
                    "POST" if each["request"] else "GET", each["path"], json=each["request"]
                )
                each |= {"status": reply.status_code, "body": reply.json(object_hook=_lasting)}
    lines = [f"{json.dumps(name)}: {json.dumps(each)}" for name, each in recorded.items()]
    FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(sys.argv[1])
