import json
import os
from typing import Any
from urllib.request import Request, urlopen


def post(path: str, body: object) -> Any:
    headers = {"Authorization": f"Bearer {os.environ['TOKEN']}"}
    request = Request(os.environ["URL"] + path, json.dumps(body).encode(), headers)
    with urlopen(request) as response:
        return json.load(response)


results: list[dict[str, str]] = []
while True:  # One call reports what is done, and waits for more.
    claim = {"queue": "shout", "count": 10, "lease": "60s", "wait": "30s"}
    cards = post("/v1/completions", {"results": results, "claim": claim})["claims"]
    results = [{"token": c["token"], "summary": c["title"].upper()} for c in cards]
